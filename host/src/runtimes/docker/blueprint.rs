//! The request that creates a container.

use serde_json::{Value, json};

use super::client::{Dialect, Version};
use super::config::Config;
use super::containers::label;
use super::endpoint::is_plain_name;
use super::gpus::to_list;
use super::options::Options;
use super::volumes;
use crate::contract::{CallError, CallResult, ContainerRequest, from_properties};
use crate::runtimes::bounds::Bounds;
use crate::runtimes::scratch::{self, Mounted};
use crate::runtimes::{Output, Provisions};

/// Earlier versions accept a request for devices, and ignore it.
const PODMAN_WITH_GPUS: Version = Version(5, 4);

/// The kernel's smallest quota.
const LEAST_MILLI_CPUS: u64 = 10;

/// Docker refuses a smaller reservation, and takes 0 for none at all.
const LEAST_RESERVED_MIB: u64 = 6;

/// A container may have a process or thread for each MiB of its memory, within this range.
const PROCESSES: (u64, u64) = (4096, 65_536);

pub struct Blueprint {
    pub request: ContainerRequest,
    pub options: Options,
    pub provisions: Provisions,
    pub scratch: Option<Mounted>,
    instance_id: String,
}

impl Blueprint {
    pub fn new(
        instance_id: &str,
        mut request: ContainerRequest,
        provisions: Provisions,
        config: &Config,
    ) -> CallResult<Self> {
        if !is_plain_name(&request.id) {
            return Err(CallError::fatal(format!("{:?} cannot be the name of a container", request.id)));
        }
        let options = Options::parse(&request.options, &request.resources, config).map_err(CallError::fatal)?;
        let scratch = scratch::mount(&mut request);
        Ok(Self { request, options, provisions, scratch, instance_id: instance_id.to_owned() })
    }

    /// The engine refuses a second container of this name, whatever became of the request for the first.
    pub fn name(&self) -> String {
        format!("berth-{}", self.request.id)
    }

    pub fn asked_gpus(&self) -> &[u32] {
        self.request.devices.iter().find(|devices| devices.name == "gpus").map_or(&[], |devices| &devices.numbers)
    }

    fn env(&self) -> Vec<String> {
        let mut env = from_properties(self.request.env.clone());
        if let Some(options) = &self.options.java_options {
            let all = env.entry("JAVA_TOOL_OPTIONS".to_owned()).or_default();
            *all = format!("{options} {all}").trim_end().to_owned();
        }
        if self.options.gpus == 0 {
            // Images for CUDA ask for every device, and get them where NVIDIA's runtime is the default.
            env.entry("NVIDIA_VISIBLE_DEVICES".to_owned()).or_insert_with(|| "void".to_owned());
        } else {
            // A container sees only its own devices, and CUDA counts those from 0.
            env.insert("BERTH_DEVICES_GPUS".to_owned(), to_list(0..self.options.gpus as u32));
        }
        env.iter().map(|(name, value)| format!("{name}={value}")).collect()
    }

    pub fn limits_cpus(&self) -> bool {
        Bounds::new(&self.request.resources, &self.request.limits).cpu_limit.is_some()
    }

    /// `cores` are the machine's, in thousandths. Docker refuses a limit above them.
    pub fn body(&self, config: &Config, dialect: Dialect, gpus: &[u32], cores: Option<u64>) -> CallResult<Value> {
        let Self { request, options, provisions, scratch, instance_id } = self;
        let gpus: Vec<String> = gpus.iter().map(u32::to_string).collect();
        let bounds = Bounds::new(&request.resources, &request.limits);
        let reserved = bounds.memory_request.max(LEAST_RESERVED_MIB).min(bounds.memory_limit);
        let [memory, reserved] = [bounds.memory_limit, reserved].map(|mib| mib.saturating_mul(1 << 20));
        let mounts = options.mounts.iter().map(|mount| {
            json!({"Type": "bind", "Source": mount.source, "Target": mount.target, "ReadOnly": mount.read_only})
        });
        let volume = scratch.as_ref().map(|scratch| volumes::name(&request.owner, &scratch.id));
        let mounts = mounts.chain(scratch.iter().map(|scratch| {
            json!({"Type": "volume", "Source": volume, "Target": scratch.path, "VolumeOptions": {"NoCopy": true}})
        }));
        let leftovers = match &provisions.output {
            Some(Output::Forbidden(leftovers)) => serde_json::to_string(leftovers).map_err(CallError::fatal)?,
            _ => String::new(),
        };
        let cpu_limit = bounds.cpu_limit.map(|limit| limit.min(cores.unwrap_or(limit)).max(LEAST_MILLI_CPUS));
        Ok(without_nulls(json!({
            "Image": options.image.as_str(),
            "Cmd": Some(&request.command).filter(|command| !command.is_empty()),
            "Env": self.env(),
            "User": options.user,
            "WorkingDir": options.workdir,
            "StopTimeout": config.stop_seconds(),
            "Labels": {
                label::OWNER: request.owner,
                label::INSTANCE: instance_id,
                label::CONTAINER: request.id,
                label::CLUSTER: request.cluster,
                label::GROUP: request.group,
                label::TENANT: request.tenant,
                label::SCRATCH: volume.as_deref().unwrap_or_default(),
                label::SCRATCH_SIZE: scratch::size(request).map(|size| size.to_string()).unwrap_or_default(),
                label::LEFTOVERS: leftovers,
                label::GPUS: gpus.join(","),
                label::ASKED_GPUS: to_list(self.asked_gpus().iter().copied()),
            },
            "HostConfig": without_nulls(json!({
                "NetworkMode": "host",
                // On the machine's own network, raw sockets would show it its neighbours' traffic.
                "CapDrop": ["NET_RAW", "MKNOD"],
                "SecurityOpt": ["no-new-privileges"],
                "PidsLimit": bounds.memory_limit.clamp(PROCESSES.0, PROCESSES.1),
                // It counts towards the memory limit, so it needs no lower one of its own.
                "ShmSize": memory,
                "Memory": memory,
                "MemorySwap": memory,
                "MemoryReservation": reserved,
                "NanoCpus": cpu_limit.map(|limit| limit.saturating_mul(1_000_000)),
                "CpuShares": bounds.cpu_shares(),
                "OomScoreAdj": bounds.oom_score_adjustment(),
                "DeviceRequests": device_requests(dialect, &gpus)?,
                "Mounts": mounts.collect::<Vec<_>>(),
                "LogConfig": log_config(config, dialect, provisions),
                "Init": config.init.unwrap_or(dialect.podman.is_none()),
                "CgroupParent": config.cgroup_parent,
            })),
        })))
    }
}

fn device_requests(dialect: Dialect, gpus: &[String]) -> CallResult<Value> {
    match dialect.podman {
        _ if gpus.is_empty() => Ok(Value::Null),
        None => Ok(json!([{"DeviceIDs": gpus, "Capabilities": [["gpu"]]}])),
        Some(version) if version >= PODMAN_WITH_GPUS => {
            let names: Vec<_> = gpus.iter().map(|gpu| format!("nvidia.com/gpu={gpu}")).collect();
            Ok(json!([{"Driver": "cdi", "DeviceIDs": names}]))
        }
        Some(version) => Err(CallError::fatal(format!(
            "Podman {version} cannot attach GPUs through the Docker API; use Podman {PODMAN_WITH_GPUS} or Docker"
        ))),
    }
}

fn log_config(config: &Config, dialect: Dialect, provisions: &Provisions) -> Value {
    // Podman keeps a single file, whatever it is told.
    let files = if dialect.podman.is_some() { 1 } else { 2 };
    // An engine counts the time and the framing that it stores with each line.
    let kib = (config.log_size.0.max(1) << 10).max((4 * provisions.log_bytes) >> 10) / files;
    json!({"Type": "json-file", "Config": {"max-size": format!("{kib}k"), "max-file": files.to_string()}})
}

fn without_nulls(mut object: Value) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    object
}
