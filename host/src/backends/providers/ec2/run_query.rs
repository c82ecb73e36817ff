//! The RunInstances call for a launch request.
//!
//! EC2 honours a client token only within one zone and with the same parameters, so this is a function of the
//! request alone, and what it gives for a request must not change between versions.

use anyhow::{Result, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use ring::digest;

use super::query::{Action, Query};
use super::shape::{Market, Shape, Volumes};
use super::tags::{OWNER_TAG, TOKEN_TAG};
use crate::model::contract::{LaunchRequest, from_properties};

/// The size of EC2's bucket of instances, so a larger call could never pass. The manager asks again for the rest.
pub const MAX_INSTANCES: u32 = 1000;

pub fn count_of(request: &LaunchRequest) -> u32 {
    request.count.min(MAX_INSTANCES)
}

pub fn build(request: &LaunchRequest) -> Result<Query> {
    let token = &request.token;
    ensure!(token.is_ascii() && (1..=64).contains(&token.len()), "its token must have 1 to 64 ASCII characters");
    let mut parameters = from_properties(request.parameters.clone());
    let volumes = Volumes::take_from(&mut parameters)?;
    let shape = Shape::parse(parameters)?;

    let is_arn = shape.instance_profile.as_ref().is_some_and(|profile| profile.starts_with("arn:"));
    let query = Query::new(Action::RunInstances)
        .set("ClientToken", token)
        .set("MinCount", 1)
        .set("MaxCount", count_of(request))
        .set("InstanceType", &shape.instance_type)
        .set("ImageId", &shape.image)
        // A stopped instance would be of no use, and its volumes would go on being billed.
        .set("InstanceInitiatedShutdownBehavior", "terminate")
        .set("MetadataOptions.HttpTokens", "required")
        // A subnet names its zone itself.
        .set_some("Placement.AvailabilityZone", request.zone.as_ref().filter(|_| shape.subnets.is_empty()))
        .set_some("LaunchTemplate.LaunchTemplateId", shape.launch_template.as_ref().map(|(id, _)| id))
        .set_some("LaunchTemplate.Version", shape.launch_template.as_ref().map(|(_, version)| version))
        .set_some("KeyName", shape.key_name.as_ref())
        .set_some(
            if is_arn { "IamInstanceProfile.Arn" } else { "IamInstanceProfile.Name" },
            shape.instance_profile.as_ref(),
        )
        .set_some("UserData", shape.user_data.as_ref().map(|text| BASE64_STANDARD.encode(text)));
    let query = with_network(query, &shape, token);
    let query = with_volumes(query, &shape, &volumes);
    let query = with_market(query, &shape.market);
    Ok(with_tags(query, &shape, request))
}

/// A retry keeps its token and so its subnet; after a refusal, the next token may fall on another.
fn subnet_for<'a>(shape: &'a Shape, token: &str) -> Option<&'a String> {
    let hash = digest::digest(&digest::SHA256, token.as_bytes());
    let number = hash.as_ref().iter().take(4).fold(0, |number, byte| number << 8 | usize::from(*byte));
    shape.subnets.iter().nth(number.checked_rem(shape.subnets.len())?)
}

fn with_network(query: Query, shape: &Shape, token: &str) -> Query {
    let subnet = subnet_for(shape, token);
    match shape.public_ip {
        None => query.set_some("SubnetId", subnet).list("SecurityGroupId", &shape.security_groups),
        // Only an interface can ask for a public address, and it must then name the subnet and groups itself.
        Some(wanted) => query
            .set("NetworkInterface.1.DeviceIndex", 0)
            .set("NetworkInterface.1.AssociatePublicIpAddress", wanted)
            .set("NetworkInterface.1.DeleteOnTermination", true)
            .set_some("NetworkInterface.1.SubnetId", subnet)
            .list("NetworkInterface.1.SecurityGroupId", &shape.security_groups),
    }
}

/// Names every volume of the image, since an image can ask for its volumes to outlive the instance.
fn with_volumes(mut query: Query, shape: &Shape, volumes: &Volumes) -> Query {
    let root = (&volumes.root_device, shape.disk_gib.as_ref().unwrap_or(&volumes.root_gib));
    for (number, (device, gib)) in (1..).zip(std::iter::once(root).chain(&volumes.others)) {
        let field = |name| format!("BlockDeviceMapping.{number}.{name}");
        query = query
            .set(field("DeviceName"), device)
            .set(field("Ebs.VolumeSize"), gib)
            .set(field("Ebs.DeleteOnTermination"), true)
            .set_some(field("Ebs.VolumeType"), (*device == volumes.root_device).then_some(&shape.disk_type))
            .set_some(field("Ebs.Throughput"), shape.disk_throughput.filter(|_| *device == volumes.root_device))
            // EC2 refuses `false` for an image that is encrypted.
            .set_some(field("Ebs.Encrypted"), shape.encrypt_disk.then_some(true));
    }
    query
}

fn with_market(query: Query, market: &Market) -> Query {
    let Market::Spot { max_price } = market else { return query };
    query
        .set("InstanceMarketOptions.MarketType", "spot")
        // A persistent request would launch again behind the manager's back.
        .set("InstanceMarketOptions.SpotOptions.SpotInstanceType", "one-time")
        .set("InstanceMarketOptions.SpotOptions.InstanceInterruptionBehavior", "terminate")
        .set_some("InstanceMarketOptions.SpotOptions.MaxPrice", max_price.as_ref())
}

fn with_tags(mut query: Query, shape: &Shape, request: &LaunchRequest) -> Query {
    let mut tags = vec![(OWNER_TAG, &request.owner), (TOKEN_TAG, &request.token)];
    tags.extend(shape.tags.iter().map(|(key, value)| (key.as_str(), value)));
    let spot_request = (shape.market != Market::OnDemand).then_some("spot-instances-request");
    for (number, resource) in (1..).zip(["instance", "volume", "network-interface"].into_iter().chain(spot_request)) {
        query = query.set(format!("TagSpecification.{number}.ResourceType"), resource);
        for (place, (key, value)) in (1..).zip(&tags) {
            let field = |name| format!("TagSpecification.{number}.Tag.{place}.{name}");
            query = query.set(field("Key"), key).set(field("Value"), value);
        }
    }
    query
}

#[cfg(test)]
mod tests {
    use super::super::tests::{fields, request};
    use super::*;

    #[test]
    fn the_subnet_follows_from_the_token_in_every_version() {
        let subnet = |token: &str| {
            let query = build(&request(token, 1, &[("subnets", "subnet-a,subnet-b,subnet-c")])).unwrap();
            fields(&query.encode())["SubnetId"].replace("subnet-", "")
        };
        assert_eq!((1..=8).map(|serial| subnet(&format!("berth-{serial}"))).collect::<String>(), "cbccbabb");
    }

    #[test]
    fn a_zone_is_asked_for_where_no_subnet_gives_it() {
        for (subnets, placement) in [("", Some("eu-west-1b")), ("subnet-1", None)] {
            let request = LaunchRequest { zone: Some("eu-west-1b".into()), ..request("t", 1, &[("subnets", subnets)]) };
            let sent = fields(&build(&request).unwrap().encode());
            assert_eq!(sent.get("Placement.AvailabilityZone").map(String::as_str), placement);
        }
    }

    #[test]
    fn every_volume_of_the_image_goes_with_its_instance() {
        let parameters = [("image_volumes", "/dev/xvda=8,/dev/sdb=20"), ("disk", "100g")];
        let sent = fields(&build(&request("t", 1, &parameters)).unwrap().encode());
        for (number, expected) in [(1, ["/dev/xvda", "100", "true"]), (2, ["/dev/sdb", "20", "true"])] {
            let field = |name| sent[&format!("BlockDeviceMapping.{number}.{name}")].as_str();
            assert_eq!(["DeviceName", "Ebs.VolumeSize", "Ebs.DeleteOnTermination"].map(field), expected);
        }
    }

    #[test]
    fn user_data_and_tags_arrive_as_they_were_written() {
        let text = "é &MaxCount=9 + %26 <b> $(id) ${BERTH_HOST} \"";
        let sent = fields(&build(&request("t", 1, &[("user_data", text), ("tags.a&b=c", text)])).unwrap().encode());
        assert_eq!(BASE64_STANDARD.decode(&sent["UserData"]).unwrap(), text.as_bytes());
        let tag = |part| sent[&format!("TagSpecification.1.Tag.3.{part}")].as_str();
        assert_eq!([tag("Key"), tag("Value"), &sent["MaxCount"]], ["a&b=c", text, "1"]);
    }

    #[test]
    fn a_profile_is_given_by_name_or_by_arn() {
        for (profile, field) in [("workers", "Name"), ("arn:aws:iam::1:instance-profile/workers", "Arn")] {
            let sent = fields(&build(&request("t", 1, &[("instance_profile", profile)])).unwrap().encode());
            assert_eq!(sent[&format!("IamInstanceProfile.{field}")], profile);
        }
    }
}
