//! The request that creates a container.

use bollard::ClientVersion;
use bollard::models::{
    ContainerCreateBody, DeviceRequest, HostConfig, HostConfigLogConfig, Mount, MountType, MountVolumeOptions,
};

use super::client::{EngineInfo, version};
use super::config::Config;
use super::containers::label;
use super::endpoint::is_plain_name;
use super::gpus::to_list;
use super::options::Options;
use super::volumes;
use crate::backends::files::PlaceOptions;
use crate::backends::runtimes::bounds::Bounds;
use crate::backends::runtimes::scratch::{self, Mounted};
use crate::model::contract::{CallError, CallResult, ContainerRequest, from_properties};
use crate::model::output::Output;

/// Earlier versions accept a request for devices, and ignore it.
const PODMAN_WITH_GPUS: ClientVersion = version(5, 4);

/// The kernel's smallest quota.
const MIN_MILLI_CPUS: u64 = 10;

/// Docker refuses a smaller reservation, and takes 0 for none at all.
const MIN_RESERVED_MIB: u64 = 6;

/// A container may have a process or thread for each MiB of its memory, within this range.
const PROCESSES: (u64, u64) = (4096, 65_536);

pub struct ContainerSpec {
    pub request: ContainerRequest,
    pub options: Options,
    pub extras: PlaceOptions,
    pub scratch: Option<Mounted>,
    instance_id: String,
}

impl ContainerSpec {
    pub fn new(
        instance_id: &str,
        mut request: ContainerRequest,
        extras: PlaceOptions,
        config: &Config,
    ) -> CallResult<Self> {
        if !is_plain_name(&request.id) {
            return Err(CallError::fatal(format!("{:?} cannot be the name of a container", request.id)));
        }
        let options = Options::parse(&request.options, &request.resources, config).map_err(CallError::fatal)?;
        let scratch = scratch::mount(&mut request);
        Ok(Self { request, options, extras, scratch, instance_id: instance_id.to_owned() })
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
    pub fn body(
        &self,
        config: &Config,
        engine: &EngineInfo,
        gpus: &[u32],
        cores: Option<u64>,
    ) -> CallResult<ContainerCreateBody> {
        let Self { request, options, extras, scratch, instance_id } = self;
        let gpus: Vec<String> = gpus.iter().map(u32::to_string).collect();
        let bounds = Bounds::new(&request.resources, &request.limits);
        let reserved = bounds.memory_request.max(MIN_RESERVED_MIB).min(bounds.memory_limit);
        let [memory, reserved] = [bounds.memory_limit, reserved].map(|mib| signed(mib.saturating_mul(1 << 20)));
        let mounts = options.mounts.iter().map(|mount| Mount {
            typ: Some(MountType::BIND),
            source: Some(mount.source.display().to_string()),
            target: Some(mount.target.display().to_string()),
            read_only: Some(mount.read_only),
            ..Default::default()
        });
        let volume = scratch.as_ref().map(|scratch| volumes::name(&request.owner, &scratch.id));
        let mounts = mounts.chain(scratch.iter().map(|scratch| Mount {
            typ: Some(MountType::VOLUME),
            source: volume.clone(),
            target: Some(scratch.path.clone()),
            volume_options: Some(MountVolumeOptions { no_copy: Some(true), ..Default::default() }),
            ..Default::default()
        }));
        let leftovers = match &extras.output {
            Some(Output::Forbidden(leftovers)) => serde_json::to_string(leftovers).map_err(CallError::fatal)?,
            _ => String::new(),
        };
        let cpu_limit = bounds.cpu_limit.map(|limit| limit.min(cores.unwrap_or(limit)).max(MIN_MILLI_CPUS));
        let labels = [
            (label::OWNER, request.owner.clone()),
            (label::INSTANCE, instance_id.clone()),
            (label::CONTAINER, request.id.clone()),
            (label::CLUSTER, request.cluster.clone()),
            (label::GROUP, request.group.clone()),
            (label::TENANT, request.tenant.clone()),
            (label::SCRATCH, volume.clone().unwrap_or_default()),
            (label::SCRATCH_SIZE, scratch::size(request).map(|size| size.to_string()).unwrap_or_default()),
            (label::LEFTOVERS, leftovers),
            (label::ADOPTION, crate::backends::label::of(request)),
            (label::GPUS, gpus.join(",")),
            (label::ASKED_GPUS, to_list(self.asked_gpus().iter().copied())),
        ];
        let host_config = HostConfig {
            network_mode: Some("host".into()),
            // On the machine's own network, raw sockets would show it its neighbours' traffic.
            cap_drop: Some(vec!["NET_RAW".into(), "MKNOD".into()]),
            security_opt: Some(vec!["no-new-privileges".into()]),
            pids_limit: Some(signed(bounds.memory_limit.clamp(PROCESSES.0, PROCESSES.1))),
            // It counts towards the memory limit, so it needs no lower one of its own.
            shm_size: Some(memory),
            memory: Some(memory),
            memory_swap: Some(memory),
            memory_reservation: Some(reserved),
            nano_cpus: cpu_limit.map(|limit| signed(limit.saturating_mul(1_000_000))),
            cpu_shares: Some(signed(bounds.cpu_shares())),
            oom_score_adj: bounds.oom_score_adjustment().map(i64::from),
            device_requests: device_request(engine, gpus)?.map(|request| vec![request]),
            mounts: Some(mounts.collect()),
            log_config: Some(log_config(config, engine, extras)),
            init: Some(config.init.unwrap_or(engine.podman.is_none())),
            cgroup_parent: config.cgroup_parent.clone(),
            ..Default::default()
        };
        Ok(ContainerCreateBody {
            image: Some(options.image.to_string()),
            cmd: Some(request.command.clone()).filter(|command| !command.is_empty()),
            env: Some(self.env()),
            user: options.user.clone(),
            working_dir: options.workdir.clone(),
            stop_timeout: Some(signed(config.stop_seconds())),
            labels: Some(labels.map(|(name, value)| (name.to_owned(), value)).into()),
            host_config: Some(host_config),
            ..Default::default()
        })
    }
}

fn device_request(engine: &EngineInfo, gpus: Vec<String>) -> CallResult<Option<DeviceRequest>> {
    let (driver, ids, capabilities) = match engine.podman {
        _ if gpus.is_empty() => return Ok(None),
        None => (None, gpus, Some(vec![vec!["gpu".into()]])),
        Some(version) if version >= PODMAN_WITH_GPUS => {
            (Some("cdi".into()), gpus.iter().map(|gpu| format!("nvidia.com/gpu={gpu}")).collect(), None)
        }
        Some(version) => {
            return Err(CallError::fatal(format!(
                "Podman {version} cannot attach GPUs through the Docker API; use Podman {PODMAN_WITH_GPUS} or Docker"
            )));
        }
    };
    Ok(Some(DeviceRequest { driver, device_ids: Some(ids), capabilities, ..Default::default() }))
}

fn log_config(config: &Config, engine: &EngineInfo, extras: &PlaceOptions) -> HostConfigLogConfig {
    // Podman keeps a single file, whatever it is told.
    let files = if engine.podman.is_some() { 1 } else { 2 };
    // An engine counts the time and the framing that it stores with each line.
    let kib = (config.log_size.0.max(1) << 10).max((4 * extras.log_bytes) >> 10) / files;
    let settings = [("max-size".into(), format!("{kib}k")), ("max-file".into(), files.to_string())];
    HostConfigLogConfig { typ: Some("json-file".into()), config: Some(settings.into()) }
}

fn signed(number: u64) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}
