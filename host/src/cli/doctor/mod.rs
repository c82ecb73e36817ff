//! `berth doctor`: looks for what a new user trips on, and says what to do about it.

mod backends;
mod finding;
mod machine;
mod server;

use std::process::ExitCode;

use anyhow::Result;
use finding::{Finding, Verdict};
use serde_json::json;

use super::global::{Format, Global};
use super::{config, print};
use crate::admin::dry_run::DryRun;

pub async fn doctor(global: &Global) -> Result<ExitCode> {
    let findings = examine(global).await;
    let count = |verdict| findings.iter().filter(|finding| finding.verdict == verdict).count() as u32;
    let (problems, warnings) = (count(Verdict::Problem), count(Verdict::Warning));
    if global.output == Format::Json {
        print::json(&json!({"findings": findings, "problems": problems, "warnings": warnings}))?;
    } else {
        findings.iter().try_for_each(show)?;
        print::line(&format!("\n{}, {}.", print::counted(problems, "problem"), print::counted(warnings, "warning")))?;
    }
    Ok(if problems == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn show(Finding { subject, verdict, detail, advice }: &Finding) -> Result<()> {
    let verdict = match verdict {
        Verdict::Ok => "ok",
        Verdict::Warning => "warning",
        Verdict::Problem => "PROBLEM",
    };
    let lines: Vec<_> = detail.lines().chain(advice.as_deref()).collect();
    print::line(&format!("{verdict:9}{subject:16}{}", lines.join(&format!("\n{:25}", ""))))
}

async fn examine(global: &Global) -> Vec<Finding> {
    if global.server.is_some() && global.config.is_none() && global.data_dir.is_none() {
        // Nothing of this machine matters to a server elsewhere.
        return server::examine(global, None).await.0;
    }
    let source = global.config.as_ref().map(|file| file.display().to_string());
    let refused = |error: anyhow::Error| {
        Finding::problem("configuration", format!("{error:#}"), "Correct it, and run this again for the other checks.")
    };
    let checked = async { anyhow::Ok((config::settings(global)?, DryRun::offline(config::settings(global)?).await?)) };
    let (settings, dry_run) = match checked.await {
        Ok(both) => both,
        Err(error) => return vec![refused(error)],
    };
    let (provider, runtime) = settings.kinds();
    let source = source.unwrap_or("no file, so the defaults".to_owned());
    let mut findings = vec![Finding::ok("configuration", format!("{source}: provider {provider}, runtime {runtime}"))];
    let warnings = dry_run.assembly.settings.warnings();
    findings.extend(warnings.iter().map(|warning| Finding::warning("configuration", warning, "Check its spelling.")));
    findings.extend(machine::data_directory(&settings.data_dir));
    findings.extend(settings.store.as_ref().map(machine::store));

    let (of_server, status) = server::examine(global, Some(&settings)).await;
    findings.extend(of_server);
    // A server that was set up by flags is not the one that the defaults describe.
    if status.as_ref().map_or(&runtime, |status| &status.runtime).contains("process") {
        // A running server reports its own limits, and may be another user's.
        findings.extend(status.is_none().then(|| machine::cgroups(dry_run.assembly.backends.runtime.warnings())));
        findings.extend([machine::java().await, machine::spark()]);
    }
    for pool in &settings.pools {
        let own = match config::settings(global).and_then(|all| all.of_pool(&pool.name)) {
            Ok(own) => backends::examine(own).await,
            Err(error) => vec![refused(error)],
        };
        let about = if settings.names_pools { format!("pool {}: ", pool.name) } else { String::new() };
        findings
            .extend(own.into_iter().map(|finding| Finding { detail: format!("{about}{}", finding.detail), ..finding }));
    }
    findings
}
