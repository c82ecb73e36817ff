use super::*;
use crate::backends::provider::Provider;
use crate::model::fleet::InstanceType;

const TYPE: &str = "<R><instanceTypeSet><item><instanceType>g4dn.xlarge</instanceType>
    <processorInfo><supportedArchitectures><item>x86_64</item></supportedArchitectures></processorInfo>
    <vCpuInfo><defaultVCpus>4</defaultVCpus></vCpuInfo><memoryInfo><sizeInMiB>16384</sizeInMiB></memoryInfo>
    <gpuInfo><gpus><item><count>1</count></item></gpus></gpuInfo></item></instanceTypeSet></R>";
const IMAGE: &str = "<R><imagesSet><item><architecture>x86_64</architecture><rootDeviceName>/dev/xvda</rootDeviceName>
    <blockDeviceMapping><item><deviceName>/dev/xvda</deviceName><ebs><volumeSize>8</volumeSize></ebs></item>
    <item><deviceName>/dev/sdb</deviceName><virtualName>ephemeral0</virtualName></item>
    <item><deviceName>/dev/sdc</deviceName><ebs><volumeSize>20</volumeSize></ebs></item></blockDeviceMapping>
    </item></imagesSet></R>";

fn catalog(action: &str, before: usize, sent: &Fields) -> Reply {
    match action {
        "DescribeInstanceTypes" => (200, TYPE.to_owned()),
        "DescribeSubnets" => {
            let id = &sent["SubnetId.1"];
            let subnet =
                format!("<subnetId>{id}</subnetId><availabilityZone>eu-west-1{}</availabilityZone>", &id[7..8]);
            (200, format!("<R><subnetSet><item>{subnet}</item></subnetSet></R>"))
        }
        _ if sent["ImageId.1"] == "ami-a" => (200, IMAGE.replace("x86_64", "arm64")),
        _ if before == 0 => refusal(503, "RequestLimitExceeded"),
        _ => (200, IMAGE.to_owned()),
    }
}

async fn complete(ec2: &Ec2, text: &str) -> anyhow::Result<InstanceType> {
    let mut types = vec![toml::from_str::<InstanceType>(text).unwrap()];
    ec2.complete_types(&mut types).await.map(|()| types[0].clone())
}

#[tokio::test]
async fn a_types_own_figures_and_parameters_win() {
    let script = Script::serve(catalog).await;
    std::fs::write(script.folder.path().join("gpu.sh"), "drivers").unwrap();
    let ec2 = script.connect("image = 'ami-1'\nkey_name = 'k'\nuser_data = 'plain'\ntags = { a = '1', b = '2' }").await;
    let text = "name = 'gpu'\nresources = { memory = '14g' }\n[parameters]\ninstance_type = 'g4dn.xlarge'\n\
                key_name = ''\nuser_data_file = 'gpu.sh'\n'tags.b' = '3'";
    let completed = complete(&ec2, text).await.unwrap();

    let resources: Vec<_> = completed.resources.0.iter().map(|(name, amount)| (name.as_str(), *amount)).collect();
    assert_eq!(resources, [("cpus", 4000), ("disk", 8192), ("gpus", 1000), ("memory", 14 << 10)]);
    let parameter = |name| completed.parameters.get(name).map(String::as_str);
    assert_eq!(
        ["key_name", "user_data", "tags.a", "tags.b", "image_volumes"].map(parameter),
        [None, Some("drivers"), Some("1"), Some("3"), Some("/dev/xvda=8,/dev/sdc=20")]
    );
}

#[tokio::test]
async fn what_could_never_launch_is_refused_at_the_start() {
    let script = Script::serve(catalog).await;
    let ec2 = script.connect("image = 'ami-1'").await;
    for (parameters, cause) in [
        ("image = 'ami-a'", "is for arm64"),
        ("disk = '4g'", "at least 8GiB"),
        ("instance_type = 'big'", "cannot look up \"big\""),
        ("user_data_file = 'none.sh'", "none.sh"),
        ("user_data_file = 'a', user_data = 'b'", "not both"),
    ] {
        let error =
            complete(&ec2, &format!("name = 'g4dn.xlarge'\nparameters = {{ {parameters} }}")).await.unwrap_err();
        assert!(format!("{error:#}").contains(cause), "{error:#}");
    }
}

#[tokio::test]
async fn a_type_is_offered_in_each_zone_of_its_subnets() {
    let script = Script::serve(catalog).await;
    let ec2 = script.connect("image = 'ami-1'\nsubnets = ['subnet-b1', 'subnet-a1', 'subnet-a2']").await;
    let entries = [
        "",
        "market = 'spot'",
        "market = 'spot'\nzone = 'eu-west-1b'\nprice = 1",
        "market = 'spot'\nparameters.subnets = ''",
    ];
    let mut types = entries.map(|rest| toml::from_str(&format!("name = 'g4dn.xlarge'\n{rest}")).unwrap()).to_vec();
    ec2.complete_types(&mut types).await.unwrap();

    let describe = |InstanceType { zone, market, price, parameters, .. }: &InstanceType| {
        assert_eq!(market.as_ref(), parameters.get("market"));
        let words =
            [zone.clone(), market.clone(), parameters.get("subnets").cloned(), price.map(|price| format!("${price}"))];
        words.into_iter().flatten().collect::<Vec<_>>().join(" ")
    };
    let expected = [
        "eu-west-1a on-demand subnet-a1,subnet-a2",
        "eu-west-1b on-demand subnet-b1",
        "eu-west-1a spot subnet-a1,subnet-a2",
        "eu-west-1b spot subnet-b1 $1",
        "spot",
    ];
    assert_eq!(types.iter().map(describe).collect::<Vec<_>>(), expected);
    assert!(types.iter().all(|found| found.arch.as_ref().unwrap().to_string() == "x86_64"));
    assert_eq!(script.calls("DescribeSubnets").len(), 3);
}

#[tokio::test]
async fn a_zone_market_arch_or_limit_that_cannot_hold_is_refused() {
    let script = Script::serve(catalog).await;
    let ec2 = script.connect("image = 'ami-1'\nsubnets = ['subnet-a1', 'subnet-b1']").await;
    for (setting, cause) in [
        ("zone = 'eu-west-1c'", "they are in eu-west-1a, eu-west-1b"),
        ("zone = 'us-east-1a'", "such as \"eu-west-1a\""),
        ("market = 'cheap'", "\"on-demand\" or \"spot\""),
        ("parameters.market = 'spot'", "beside `name`"),
        ("arch = 'arm64'", "g4dn.xlarge is x86_64"),
        ("max_instances = 2", "once for each zone"),
    ] {
        let error = complete(&ec2, &format!("name = 'g4dn.xlarge'\n{setting}")).await.unwrap_err();
        assert!(format!("{error:#}").contains(cause), "{error:#}");
    }
}

#[tokio::test]
async fn the_cache_answers_for_its_own_region_and_damage_to_it_is_harmless() {
    let script = Script::serve(catalog).await;
    let calls_after_start = async |region: &str| {
        let ec2 = script.connect(&format!("image = 'ami-1'\nregion = {region:?}")).await;
        complete(&ec2, "name = 'g4dn.xlarge'").await.unwrap();
        script.calls("DescribeInstanceTypes").len()
    };
    for (region, calls) in [("us-east-1", 1), ("us-east-1", 1), ("us-east-2", 2)] {
        assert_eq!(calls_after_start(region).await, calls);
    }
    std::fs::write(script.folder.path().join("ec2-cache.json"), "{").unwrap();
    assert_eq!(calls_after_start("us-east-2").await, 3);
}

#[tokio::test]
async fn while_sts_is_down_the_account_is_known_only_for_the_same_key() {
    let script = Script::serve(|_, before, _| match before {
        0 => (200, "<R><GetCallerIdentityResult><Account>012345678901</Account></GetCallerIdentityResult></R>".into()),
        _ => refusal(503, "Unavailable"),
    })
    .await;
    for _ in 0..2 {
        let identity = script.connect("").await.identity().await.unwrap();
        assert_eq!(identity.as_deref(), Some("aws:012345678901:eu-west-1"));
    }
    assert!(script.connect_with_key("another", "").await.identity().await.is_err());
}
