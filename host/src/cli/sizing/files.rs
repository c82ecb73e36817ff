//! A recommendation from files, with no server.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};

use crate::cli::global::Global;
use crate::config::file::{ConfigFile, ProviderConfig};
use crate::engine::component::Program;
use crate::manager::sizing::{Advice, PastRun, Question, read_catalog, read_history};

pub fn recommend(question: &Question, history: &Path, catalog: Option<&Path>, global: &Global) -> Result<Advice> {
    let runs = read_history(history)?;
    let mut file = global.config_file()?;
    let given = catalog.map(read_catalog).transpose()?;
    if given.is_some() {
        // Only the component's settings are wanted of it then.
        file = ConfigFile { folder: file.folder, component: file.component, ..Default::default() };
        file.provider = Some(ProviderConfig::Sim(Default::default()));
    }

    ensure!(
        given.is_some() || global.config.is_some(),
        "the instance types' sizes and prices are missing: pass --catalog FILE, or a --config that has them"
    );
    let settings = file.resolve_for_simulation()?;
    let offerings = given.unwrap_or_else(|| settings.for_component(String::new()).offerings);

    let program =
        Program::load(settings.component.as_deref(), settings.limits, settings.shared_cache_dir().as_deref())?;

    let trials = runs.iter().map(PastRun::to_trial).collect::<Result<Vec<_>, _>>().map_err(anyhow::Error::msg)?;
    let answer = program.recommend(&trials, &offerings, &question.to_goal()).context("cannot predict")?;
    let mut advice = Advice::from(answer.map_err(|refusal| anyhow!(refusal.message))?);
    advice.notes.extend(missing_workload(&runs, &question.workload, history));
    Ok(advice)
}

/// The name may just be misspelt, so those that begin most like it come first.
fn missing_workload(runs: &[PastRun], wanted: &str, history: &Path) -> Option<String> {
    const SHOWN: usize = 5;
    let names: BTreeSet<_> = runs.iter().map(|run| run.workload.as_str()).collect();
    if names.contains(wanted) {
        return None;
    }
    let mut names = Vec::from_iter(names);
    let alike = |name: &str| name.chars().zip(wanted.chars()).take_while(|(a, b)| a.eq_ignore_ascii_case(b)).count();
    names.sort_by_key(|name| std::cmp::Reverse(alike(name)));
    let rest = if names.len() > SHOWN { format!(" and {} more", names.len() - SHOWN) } else { String::new() };
    names.truncate(SHOWN);
    Some(format!("{} has no workload of that name, but has {}{rest}", history.display(), names.join(", ")))
}
