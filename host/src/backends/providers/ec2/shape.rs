//! Everything that shapes a launch, read from and written to an instance type's `parameters`.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, anyhow, bail, ensure};

use crate::model::units::Size;

pub type Parameters = BTreeMap<String, String>;

pub const TAG_PREFIX: &str = "tags.";
const KNOWN: &str = "instance_type, image, subnets, security_groups, public_ip, instance_profile, key_name, disk, \
                     disk_type, disk_throughput, encrypt_disk, launch_template, user_data, user_data_file, \
                     spot_max_price and tags.NAME";
const MAX_USER_DATA_BYTES: usize = 16 << 10;

/// EC2 allows 50, and two are ours.
const MAX_TAGS: usize = 48;

#[derive(Clone, Debug, PartialEq)]
pub struct Shape {
    pub instance_type: String,
    pub image: String,
    /// Sets, so that a new order in the configuration is no change.
    pub subnets: BTreeSet<String>,
    pub security_groups: BTreeSet<String>,
    /// `None` leaves it to the subnet.
    pub public_ip: Option<bool>,
    pub instance_profile: Option<String>,
    pub key_name: Option<String>,
    /// `None` keeps the image's size.
    pub disk_gib: Option<u64>,
    pub disk_type: String,
    /// In MiB a second. `None` leaves it at 125.
    pub disk_throughput: Option<u32>,
    /// Its id and its version.
    pub launch_template: Option<(String, u32)>,
    pub encrypt_disk: bool,
    pub user_data: Option<String>,
    pub market: Market,
    pub tags: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Market {
    OnDemand,
    Spot { max_price: Option<String> },
}

impl Market {
    pub fn name(&self) -> &'static str {
        match self {
            Self::OnDemand => "on-demand",
            Self::Spot { .. } => "spot",
        }
    }
}

impl Shape {
    /// An empty value counts as none, which lets a type undo a setting of the provider's.
    pub fn parse(mut parameters: Parameters) -> Result<Self> {
        let mut take = |name: &str| parameters.remove(name).filter(|value| !value.is_empty());
        let image = take("image").context("it has no image; set `image` under [provider] to an AMI's id")?;
        let shape = Self {
            instance_type: take("instance_type").context("it has no instance_type")?,
            image: checked_id("image", "ami-", &image)?,
            subnets: ids("subnets", "subnet-", take("subnets"))?,
            security_groups: ids("security_groups", "sg-", take("security_groups"))?,
            public_ip: flag("public_ip", take("public_ip"))?,
            instance_profile: take("instance_profile"),
            key_name: take("key_name"),
            disk_gib: take("disk").map(|size| whole_gib(&size)).transpose()?,
            disk_type: take("disk_type").unwrap_or_else(|| "gp3".to_owned()),
            disk_throughput: take("disk_throughput").map(|text| throughput(&text)).transpose()?,
            launch_template: take("launch_template").map(|text| template(&text)).transpose()?,
            encrypt_disk: flag("encrypt_disk", take("encrypt_disk"))?.unwrap_or(true),
            user_data: take("user_data"),
            market: market(take("market"), take("spot_max_price"))?,
            tags: tags(parameters)?,
        };
        let user_data_bytes = shape.user_data.as_ref().map_or(0, String::len);
        ensure!(
            user_data_bytes <= MAX_USER_DATA_BYTES,
            "the user data has {user_data_bytes} bytes, and EC2 takes {MAX_USER_DATA_BYTES}; let it download the rest"
        );
        ensure!(shape.public_ip.is_none() || !shape.subnets.is_empty(), "public_ip needs `subnets` too");
        ensure!(
            ["gp3", "gp2", "standard"].contains(&shape.disk_type.as_str()),
            "disk_type must be \"gp3\", \"gp2\" or \"standard\", not {:?}",
            shape.disk_type
        );
        ensure!(shape.disk_throughput.is_none() || shape.disk_type == "gp3", "disk_throughput is only for gp3");
        Ok(shape)
    }

    /// Spells out the defaults, so that a launch stays the same if a later version has others.
    pub fn into_parameters(self) -> Parameters {
        let list = |ids: BTreeSet<String>| (!ids.is_empty()).then(|| Vec::from_iter(ids).join(","));
        let market = self.market.name();
        let max_price = match self.market {
            Market::OnDemand => None,
            Market::Spot { max_price } => max_price,
        };
        let settings = [
            ("instance_type", Some(self.instance_type)),
            ("image", Some(self.image)),
            ("subnets", list(self.subnets)),
            ("security_groups", list(self.security_groups)),
            ("public_ip", self.public_ip.map(|wanted| wanted.to_string())),
            ("instance_profile", self.instance_profile),
            ("key_name", self.key_name),
            ("disk", self.disk_gib.map(|gib| format!("{gib}GiB"))),
            ("disk_type", Some(self.disk_type)),
            ("disk_throughput", self.disk_throughput.map(|mib| mib.to_string())),
            ("launch_template", self.launch_template.map(|(id, version)| format!("{id}:{version}"))),
            ("encrypt_disk", Some(self.encrypt_disk.to_string())),
            ("user_data", self.user_data),
            ("market", Some(market.to_owned())),
            ("spot_max_price", max_price),
        ];
        let tags = self.tags.into_iter().map(|(name, value)| (format!("{TAG_PREFIX}{name}"), value));
        settings.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).chain(tags).collect()
    }
}

/// The image's volumes. They are committed beside the shape, so that a launch has nothing to look up.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Volumes {
    pub root_device: String,
    pub root_gib: u64,
    /// Sizes in GiB, by device.
    pub others: BTreeMap<String, u64>,
}

impl Volumes {
    const PARAMETER: &str = "image_volumes";

    /// As `DEVICE=GIB,...`, the root first.
    pub fn add_to(&self, parameters: &mut Parameters) {
        let all = std::iter::once((&self.root_device, &self.root_gib)).chain(&self.others);
        let entries: Vec<_> = all.map(|(device, gib)| format!("{device}={gib}")).collect();
        parameters.insert(Self::PARAMETER.to_owned(), entries.join(","));
    }

    pub fn take_from(parameters: &mut Parameters) -> Result<Self> {
        let entry =
            |text: &str| text.split_once('=').and_then(|(name, gib)| Some((name.to_owned(), gib.parse().ok()?)));
        let volumes = parameters.remove(Self::PARAMETER).and_then(|text| {
            let mut entries = text.split(',').map(entry);
            let (root_device, root_gib) = entries.next()??;
            Some(Self { root_device, root_gib, others: entries.collect::<Option<_>>()? })
        });
        volumes.context("it does not name the image's volumes")
    }
}

fn checked_id(setting: &str, prefix: &str, id: &str) -> Result<String> {
    let is_id =
        id.strip_prefix(prefix).is_some_and(|rest| !rest.is_empty() && rest.bytes().all(|c| c.is_ascii_hexdigit()));
    ensure!(is_id, "{setting} has {id:?}, where an id such as \"{prefix}0123456789abcdef0\" belongs");
    Ok(id.to_owned())
}

fn ids(setting: &str, prefix: &str, list: Option<String>) -> Result<BTreeSet<String>> {
    list.iter().flat_map(|list| list.split(',')).map(|id| checked_id(setting, prefix, id.trim())).collect()
}

fn flag(setting: &str, text: Option<String>) -> Result<Option<bool>> {
    text.map(|text| text.parse().map_err(|_| anyhow!("{setting} must be true or false, not {text:?}"))).transpose()
}

/// More would take IOPS beyond the free 3,000.
fn throughput(text: &str) -> Result<u32> {
    let mib = text.parse().ok().filter(|mib| (125..=750).contains(mib));
    mib.with_context(|| format!("disk_throughput must be MiB a second, from 125 to 750, not {text:?}"))
}

/// A repeated launch must be the same, so `$Latest` will not do.
fn template(text: &str) -> Result<(String, u32)> {
    let parts = text.split_once(':').and_then(|(id, version)| Some((id, version.parse().ok()?)));
    let (id, version) =
        parts.context("launch_template must be an id and a version's number, such as \"lt-0123abcd:3\"")?;
    Ok((checked_id("launch_template", "lt-", id)?, version))
}

fn whole_gib(text: &str) -> Result<u64> {
    Ok(text.parse::<Size>().map_err(|error| anyhow!("disk: {error}"))?.0.div_ceil(1024))
}

fn market(name: Option<String>, max_price: Option<String>) -> Result<Market> {
    if let Some(price) = &max_price {
        let is_price = price.parse().is_ok_and(|price: f64| price.is_finite() && price > 0.001);
        ensure!(is_price, "spot_max_price must be dollars per hour, above 0.001, not {price:?}");
    }
    match name.as_deref() {
        // A price under [provider] is for those types that are spot.
        None | Some("on-demand") => Ok(Market::OnDemand),
        Some("spot") => Ok(Market::Spot { max_price }),
        Some(other) => bail!("market must be \"on-demand\" or \"spot\", not {other:?}"),
    }
}

/// Whatever is not a setting must be a tag.
fn tags(rest: Parameters) -> Result<BTreeMap<String, String>> {
    let mut tags = BTreeMap::new();
    for (parameter, value) in rest {
        let Some(name) = parameter.strip_prefix(TAG_PREFIX) else {
            bail!("the parameter {parameter:?} is unknown; ec2 has {KNOWN}")
        };
        let is_reserved = ["aws:", "berth:"].iter().any(|prefix| name.to_ascii_lowercase().starts_with(prefix));
        ensure!(!is_reserved, "the tag {name:?} has a reserved prefix; choose another name");
        ensure!(
            (1..=127).contains(&name.chars().count()) && value.chars().count() <= 256,
            "the tag {name:?} needs a name of 1 to 127 characters, and a value of at most 256"
        );
        // They come back in every listing, whose XML cannot hold these.
        ensure!(![name, &value].concat().contains(char::is_control), "the tag {name:?} has a control character");
        if !value.is_empty() {
            tags.insert(name.to_owned(), value);
        }
    }
    ensure!(tags.len() <= MAX_TAGS, "it has {} tags, and there is room for {MAX_TAGS}", tags.len());
    Ok(tags)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(given: &[(&str, &str)]) -> Result<Shape> {
        let all = [("instance_type", "m5.large"), ("image", "ami-1")].iter().chain(given);
        Shape::parse(all.map(|(name, value)| (name.to_string(), value.to_string())).collect())
    }

    #[test]
    fn a_shape_survives_being_committed() {
        let given = [
            ("subnets", "subnet-2,subnet-1"),
            ("security_groups", "sg-1"),
            ("public_ip", "false"),
            ("instance_profile", "workers"),
            ("key_name", "key"),
            ("launch_template", "lt-1:2"),
            ("disk", "1.5g"),
            ("disk_type", "gp2"),
            ("encrypt_disk", "false"),
            ("user_data", "#!/bin/sh\n"),
            ("market", "spot"),
            ("spot_max_price", "0.25"),
            ("tags.team", "data"),
        ];
        let committed = parse(&given).unwrap().into_parameters();
        assert_eq!((committed.len(), committed["disk"].as_str()), (given.len() + 2, "2GiB"));
        assert_eq!(Shape::parse(committed).unwrap(), parse(&given).unwrap());
    }

    #[test]
    fn another_way_to_write_the_same_settings_is_no_change() {
        let first = parse(&[("subnets", "subnet-2, subnet-1"), ("disk", "1t"), ("key_name", ""), ("tags.a", "")]);
        let second = parse(&[("subnets", "subnet-1,subnet-2"), ("disk", "1024g"), ("market", "on-demand")]);
        assert_eq!(first.unwrap().into_parameters(), second.unwrap().into_parameters());
    }

    #[test]
    fn a_mistake_is_named() {
        let long = "x".repeat(MAX_USER_DATA_BYTES + 1);
        for (name, value, cause) in [
            ("subnet", "subnet-1", "\"subnet\" is unknown"),
            ("image_volumes", "/dev/sda=1", "is unknown"),
            ("image", "", "no image"),
            ("image", "resolve:ssm:/latest", "ami-0123"),
            ("security_groups", "default", "sg-0123"),
            ("public_ip", "yes", "true or false"),
            ("public_ip", "true", "needs `subnets`"),
            ("disk", "100", "no unit"),
            ("disk_throughput", "9", "125 to 750"),
            ("launch_template", "lt-1:$Latest", "a version's number"),
            ("disk_type", "ssd", "gp3"),
            ("market", "cheap", "on-demand"),
            ("spot_max_price", "NaN", "dollars"),
            ("tags.berth:owner", "other", "reserved"),
            ("tags.team", "a\x1bb", "control character"),
            ("tags.long", &long, "at most 256"),
            ("user_data", &long, "16384"),
        ] {
            let error = parse(&[(name, value)]).unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }

    #[test]
    fn fuzz_parameters() {
        let seed = "subnets=subnet-2, subnet-1\npublic_ip=false\ndisk=1.5g\nmarket=spot\nspot_max_price=0.25\ntags.a=b";
        crate::util::fuzz::fuzz(&[seed], |text| {
            let Ok(shape) = parse(&Vec::from_iter(text.lines().filter_map(|line| line.split_once('=')))) else {
                return false;
            };
            assert_eq!(Shape::parse(shape.clone().into_parameters()).unwrap(), shape);
            true
        });
    }
}
