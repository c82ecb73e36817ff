//! `berth serve`.

use std::process::ExitCode;

use anyhow::Result;

use super::args::fleet::{Serve, Setup};
use super::global::Global;
use crate::config::file::TlsFiles;
use crate::config::{Settings, machine_memory};
use crate::server;
use crate::util::logging::{self, LogConfig, LogFormat};

pub fn settings(setup: Setup, global: &Global) -> Result<Settings> {
    let mut file = global.config_file()?;
    file.provider = setup.provider.or(file.provider);
    file.container.memory = setup.container_memory.or(file.container.memory);
    file.fleet.max_instances = setup.max_instances.or(file.fleet.max_instances);
    if let Some(memory) = setup.instance_memory {
        file.set_instance_memory(memory)?;
    }
    file.resolve(machine_memory())
}

pub async fn serve(arguments: Serve, global: &Global) -> Result<ExitCode> {
    if arguments.detach {
        rustix::process::setsid()?;
    }
    let mut settings = settings(arguments.setup, global)?;
    settings.listen = arguments.listen.unwrap_or(settings.listen);
    let tls = arguments
        .tls_cert_file
        .zip(arguments.tls_key_file)
        .map(|(cert_file, key_file)| TlsFiles { cert_file, key_file });
    settings.tls = tls.or(settings.tls);
    settings.allow_plain_http |= arguments.allow_plain_http;
    settings.component = arguments.component.or(settings.component);
    settings.trusts_clock = arguments.trust_clock;
    let format = arguments.log_format.unwrap_or(settings.log.format);
    logging::start(LogConfig { format, level: arguments.log_level.unwrap_or(settings.log.level) });
    if arguments.detach {
        tokio::spawn(crate::server::own_log::keep_bounded(
            crate::config::data_dir::DataDir(settings.data_dir.clone()).log(),
        ));
    }
    let served = async {
        // A standby builds its providers and runtimes only when it is needed, which is too late to find a mistake.
        if settings.store.is_some() {
            crate::admin::dry_run::DryRun::offline(settings.clone()).await?;
        }
        server::serve(settings).await
    };
    match served.await {
        Err(error) if format == LogFormat::Json => {
            tracing::error!("{error:#}");
            Ok(ExitCode::FAILURE)
        }
        outcome => outcome.map(|()| ExitCode::SUCCESS),
    }
}
