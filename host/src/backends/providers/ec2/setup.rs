//! What a first fleet needs in an account: finding it, creating the rest, and removing that again.

use std::net::IpAddr;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use serde::Deserialize;
use serde::de::IgnoredAny;
use tokio::time::{Instant, sleep};

use super::client::Client;
use super::config::Config;
use super::query::{Action, Items, Query};
use super::tags::OWNER_TAG;
use super::{account, credentials};
use crate::model::fleet::Fleet;

pub const USER_DATA: &str = include_str!("user-data.sh");

const IMAGE_NAME: &str = "al2023-ami-2023.*-x86_64";
const FAMILIES: [&str; 2] = ["m6i", "m6a"];

/// With their vCPUs, and the GiB that the system leaves.
const SIZES: [(&str, u64, u64); 2] = [("xlarge", 4, 14), ("large", 2, 7)];
const MOST_INSTANCES: u64 = 4;

/// A new account's quota, and what is left of any for the server's own machine.
const LEAST_QUOTA: u64 = 5;
const SERVER_VCPUS: u64 = 2;

const BETWEEN_TRIES: Duration = Duration::from_secs(5);

/// What has been found. Nothing has been created yet.
pub struct Setup {
    client: Client,
    pub owner: String,
    pub region: String,
    pub address: IpAddr,
    pub vpc: String,
    pub subnets: Vec<String>,
    pub image: String,
    /// With their prices, or why those are not known.
    pub types: Vec<(String, Result<f64>)>,
    pub memory_gib: u64,
    pub max_instances: u64,
}

/// The fields of all replies here.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Reply {
    #[serde(alias = "subnetSet", alias = "networkInterfaceSet", alias = "imagesSet")]
    #[serde(alias = "securityGroupInfo", alias = "keySet")]
    list: Items<Item>,
    group_id: String,
    key_material: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Item {
    vpc_id: String,
    subnet_id: String,
    default_for_az: bool,
    image_id: String,
    creation_date: String,
    group_id: String,
    key_name: String,
}

async fn list(client: &Client, query: Query) -> Result<Vec<Item>> {
    Ok(client.call_with_retry::<Reply>(&query).await?.list.item)
}

impl Setup {
    /// Without `vpc`, it takes the one that this machine is in.
    pub async fn find(config: &Config, owner: String, vpc: Option<String>) -> Result<Self> {
        let client = Client::new(credentials::this_machine(), config).await?;
        let (region, address) = (client.region.clone(), client.own_address().await.context("cannot reach AWS")?);
        let own = Query::new(Action::DescribeNetworkInterfaces).filter(1, "private-ip-address", &[address.to_string()]);
        let own = if vpc.is_none() { list(&client, own).await?.pop() } else { None };
        let vpc = vpc.or(own.as_ref().map(|own| own.vpc_id.clone())).with_context(|| {
            format!(
                "this machine, {address}, is in no VPC of {region}, and Berth reaches instances by their private addresses; \
                 run it on an instance there, or name a VPC that is routed to this machine with --vpc"
            )
        })?;

        let mut subnets = list(&client, Query::new(Action::DescribeSubnets).filter(1, "vpc-id", &[&vpc])).await?;
        // Others may have no way out, and so to Docker's packages.
        let is_known =
            |subnet: &Item| subnet.default_for_az || own.as_ref().is_some_and(|own| own.subnet_id == subnet.subnet_id);
        if subnets.iter().any(is_known) {
            subnets.retain(is_known);
        }
        ensure!(!subnets.is_empty(), "{vpc} has no subnets in {region}");

        let images = Query::new(Action::DescribeImages).list("Owner", ["amazon"]).set("Filter.1.Name", "name");
        let images = list(&client, images.list("Filter.1.Value", [IMAGE_NAME])).await?.into_iter();
        let image = images.max_by(|one, other| one.creation_date.cmp(&other.creation_date));
        let image = image.with_context(|| format!("{region} has no image of Amazon Linux 2023"))?.image_id;

        let spare =
            account::vcpu_quota(&client, FAMILIES[0], false).await.unwrap_or(LEAST_QUOTA).saturating_sub(SERVER_VCPUS);
        let (size, vcpus, memory_gib) = SIZES[usize::from(spare < 2 * SIZES[0].1)];
        let mut types = Vec::new();
        for name in FAMILIES.map(|family| format!("{family}.{size}")) {
            types.push((name.clone(), account::price(&client, &name).await));
        }
        let (subnets, max_instances) =
            (subnets.into_iter().map(|subnet| subnet.subnet_id).collect(), (spare / vcpus).clamp(1, MOST_INSTANCES));
        Ok(Self { client, owner, region, address, vpc, subnets, image, types, memory_gib, max_instances })
    }

    /// Returns the security group's id and the private key. After a failure it removes what it has made.
    pub async fn create(&self) -> Result<(String, String)> {
        let created = self.create_each().await;
        if created.is_err() {
            let removed = remove(&self.client, &self.owner, Instant::now()).await;
            return removed
                .with_context(|| format!("what carries the tag {OWNER_TAG}={} may be left", self.owner))
                .and(created);
        }
        created
    }

    async fn create_each(&self) -> Result<(String, String)> {
        let tagged = |action, kind| {
            let query = Query::new(action).set("TagSpecification.1.ResourceType", kind);
            query.set("TagSpecification.1.Tag.1.Key", OWNER_TAG).set("TagSpecification.1.Tag.1.Value", &self.owner)
        };
        let group = tagged(Action::CreateSecurityGroup, "security-group").set("VpcId", &self.vpc);
        let group = group.set("GroupName", &self.owner).set("GroupDescription", "Instances of Berth");
        let group = self.client.call_with_retry::<Reply>(&group).await?.group_id;

        let (server, ports) = (format!("{}/32", self.address), Fleet::default().ports);
        let rules = [
            ("Groups.1.GroupId", &group, 0..=u16::MAX),
            ("IpRanges.1.CidrIp", &server, 22..=22),
            ("IpRanges.1.CidrIp", &server, ports),
        ];
        let mut allow = Query::new(Action::AuthorizeSecurityGroupIngress).set("GroupId", &group);
        for (number, (source, from, ports)) in (1..).zip(rules) {
            let field = |name| format!("IpPermissions.{number}.{name}");
            allow = allow.set(field("IpProtocol"), "tcp").set(field(source), from);
            allow = allow.set(field("FromPort"), ports.start()).set(field("ToPort"), ports.end());
        }
        // EC2 may not show a new group at once.
        persist(&self.client, &allow, "InvalidGroup.NotFound", Instant::now() + 12 * BETWEEN_TRIES).await?;

        let key = tagged(Action::CreateKeyPair, "key-pair").set("KeyName", &self.owner).set("KeyType", "ed25519");
        Ok((group, self.client.call_with_retry::<Reply>(&key).await?.key_material))
    }
}

async fn persist(client: &Client, query: &Query, passing: &str, give_up_at: Instant) -> Result<()> {
    loop {
        match client.call::<IgnoredAny>(query).await {
            Err(failure) if failure.is(passing) && Instant::now() < give_up_at => sleep(BETWEEN_TRIES).await,
            other => return other.map(drop).map_err(|failure| anyhow!(failure.error.message)),
        }
    }
}

/// Only what has both the owner's tag and its name. Returns what that was.
pub(super) async fn remove(client: &Client, owner: &str, give_up_at: Instant) -> Result<Vec<String>> {
    let own =
        |action, name| Query::new(action).filter(1, &format!("tag:{OWNER_TAG}"), &[owner]).filter(2, name, &[owner]);
    let mut removed = Vec::new();
    for Item { group_id, .. } in list(client, own(Action::DescribeSecurityGroups, "group-name")).await? {
        // Instances hold on to it until they have shut down.
        let delete = Query::new(Action::DeleteSecurityGroup).set("GroupId", &group_id);
        persist(client, &delete, "DependencyViolation", give_up_at).await?;
        removed.push(format!("the security group {group_id}"));
    }
    for Item { key_name, .. } in list(client, own(Action::DescribeKeyPairs, "key-name")).await? {
        client.call_with_retry::<IgnoredAny>(&Query::new(Action::DeleteKeyPair).set("KeyName", &key_name)).await?;
        removed.push(format!("the key pair {key_name}"));
    }
    Ok(removed)
}
