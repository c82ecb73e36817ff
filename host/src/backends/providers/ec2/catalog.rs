//! Completes an instance type with what EC2 knows about its hardware, its image and its subnets.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::cache::Cache;
use super::client::Client;
use super::config::Defaults;
use super::query::{Action, Items, Query};
use super::shape::{Shape, Volumes};
use super::{account, zones};
use crate::model::fleet::InstanceType;
use crate::model::spec::Arch;

/// A private network may reach EC2 and not the price list, and a type can do without a price.
const PRICE_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(3);

#[derive(Serialize, Deserialize)]
struct Hardware {
    memory_mib: u32,
    cpus: u32,
    gpus: u32,
    architectures: Vec<String>,
}

#[derive(Serialize, Deserialize)]
struct Image {
    architecture: String,
    volumes: Volumes,
}

/// Gives one type for each of its zones.
pub async fn complete(
    client: &Client,
    cache: &Cache,
    defaults: &Defaults,
    given: &InstanceType,
) -> Result<Vec<InstanceType>> {
    let shape = Shape::parse(defaults.overridden_by(given)?)?;
    let (name, image_id) = (&shape.instance_type, &shape.image);
    let hardware = cache.get_or_fetch(&format!("type {name}"), fetch_hardware(client, name)).await?;
    let image = cache.get_or_fetch(&format!("image {image_id}"), fetch_image(client, image_id)).await?;
    ensure!(
        hardware.architectures.contains(&image.architecture),
        "the image {image_id} is for {}, and {name} is {}; give the type an `image` in its parameters",
        image.architecture,
        hardware.architectures.join(" or ")
    );
    // A Mac's is one of the usual two, with a suffix.
    let arch = Arch::from(image.architecture.trim_end_matches("_mac").to_owned());
    if let Some(claimed) = given.arch.as_ref().filter(|claimed| **claimed != arch) {
        bail!("its arch is {claimed}, but {name} is {arch}; leave `arch` out");
    }
    let min_gib = image.volumes.root_gib;
    let disk_gib = shape.disk_gib.unwrap_or(min_gib);
    ensure!(disk_gib >= min_gib, "the image {image_id} needs a disk of at least {min_gib}GiB; raise `disk`");

    let mut target = InstanceType { arch: Some(arch), market: Some(shape.market.name().to_owned()), ..given.clone() };
    if target.price.is_none() && shape.market.name() == "on-demand" {
        target.price = price(client, cache, name).await;
    }
    let thousandths = |count: u32| u64::from(count) * 1000;
    let sizes = [
        ("memory", hardware.memory_mib.into()),
        ("cpus", thousandths(hardware.cpus)),
        ("gpus", thousandths(hardware.gpus)),
        ("disk", disk_gib.saturating_mul(1024)),
    ];
    for (resource, amount) in sizes.into_iter().filter(|(_, amount)| *amount > 0) {
        target.resources.0.entry(resource.to_owned()).or_insert(amount);
    }
    let in_zone = |(zone, subnets)| {
        let mut parameters = Shape { subnets, ..shape.clone() }.into_parameters();
        image.volumes.add_to(&mut parameters);
        InstanceType { zone, parameters, ..target.clone() }
    };
    Ok(zones::subnets_by_zone(client, cache, given, &shape.subnets).await?.into_iter().map(in_zone).collect())
}

/// That of this month, or else the last that is known.
async fn price(client: &Client, cache: &Cache, name: &str) -> Option<f64> {
    let (key, month) = (format!("price {name}"), jiff::Timestamp::now().strftime("%Y-%m").to_string());
    let known: Option<(String, f64)> = cache.get(&key);
    if known.as_ref().is_none_or(|(of, _)| *of != month)
        && let Ok(Ok(price)) = tokio::time::timeout(PRICE_TIMEOUT, account::price(client, name)).await
    {
        cache.put(&key, &(month, price));
        return Some(price);
    }
    known.map(|(_, price)| price)
}

async fn fetch_hardware(client: &Client, name: &str) -> Result<Hardware> {
    let advice = || {
        let region = &client.region;
        format!("cannot look up {name:?} in {region} (the name, or else parameters.instance_type, must be EC2's)")
    };
    let query = Query::new(Action::DescribeInstanceTypes).list("InstanceType", [name]);
    let reply: Types = client.call_with_retry(&query).await.with_context(advice)?;
    let found =
        reply.instance_type_set.item.into_iter().find(|found| found.instance_type == name).with_context(advice)?;
    let gpus = found.gpu_info.into_iter().flat_map(|info| info.gpus.item);
    Ok(Hardware {
        memory_mib: found.memory_info.size_in_mi_b,
        cpus: found.v_cpu_info.default_v_cpus,
        gpus: gpus.fold(0, |sum, gpu| gpu.count.saturating_add(sum)),
        architectures: found.processor_info.supported_architectures.item,
    })
}

async fn fetch_image(client: &Client, id: &str) -> Result<Image> {
    let advice = || format!("cannot look up the image {id} in {} (each region has its own ids)", client.region);
    let reply: Images =
        client.call_with_retry(&Query::new(Action::DescribeImages).list("ImageId", [id])).await.with_context(advice)?;
    let found = reply.images_set.item.into_iter().next().with_context(advice)?;
    let mappings = found.block_device_mapping.item.into_iter();
    let mut others: BTreeMap<_, _> =
        mappings.filter_map(|mapping| Some((mapping.device_name, mapping.ebs?.volume_size?))).collect();
    let (root_device, root_gib) = others.remove_entry(&found.root_device_name).with_context(|| {
        format!("the image {id} has no EBS root volume; choose one that has, or wait until it is built")
    })?;
    Ok(Image { architecture: found.architecture, volumes: Volumes { root_device, root_gib, others } })
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Types {
    instance_type_set: Items<TypeInfo>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct TypeInfo {
    instance_type: String,
    memory_info: MemoryInfo,
    v_cpu_info: CpuInfo,
    processor_info: ProcessorInfo,
    gpu_info: Option<GpuInfo>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct MemoryInfo {
    size_in_mi_b: u32,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct CpuInfo {
    default_v_cpus: u32,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ProcessorInfo {
    supported_architectures: Items<String>,
}

#[derive(Deserialize)]
struct GpuInfo {
    #[serde(default)]
    gpus: Items<Gpu>,
}

#[derive(Deserialize)]
struct Gpu {
    #[serde(default)]
    count: u32,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Images {
    images_set: Items<ImageInfo>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ImageInfo {
    architecture: String,
    #[serde(default)]
    root_device_name: String,
    #[serde(default)]
    block_device_mapping: Items<Mapping>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Mapping {
    device_name: String,
    ebs: Option<Ebs>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Ebs {
    volume_size: Option<u64>,
}
