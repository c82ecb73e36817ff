//! Prints a recommendation.

use anyhow::{Result, ensure};

use crate::cli::global::{Format, Global};
use crate::cli::print;
use crate::manager::sizing::{Advice, Estimate, Question, time};

const FASTEST_SHOWN: usize = 3;

/// Too little history is an error, and a goal that is out of reach is an answer.
pub fn show(advice: &Advice, question: &Question, global: &Global) -> Result<()> {
    advice.notes.iter().for_each(|note| print::note(&format!("note: {note}")));
    match global.output {
        Format::Json => print::json(advice)?,
        Format::Text if advice.candidates.is_empty() => {}
        Format::Text => describe(advice, question)?,
    }
    ensure!(!advice.candidates.is_empty(), "{}", advice.why_not());
    Ok(())
}

fn describe(advice: &Advice, question: &Question) -> Result<()> {
    let shown: Vec<_> = match &advice.choice {
        Some(choice) => {
            let goal = question.within.map(|within| format!(" within {within}")).unwrap_or_default();
            print::line(&format!("Cheapest for {}{goal} is {choice}.", question.workload))?;
            [choice].into_iter().chain(&advice.runners_up).collect()
        }
        None => {
            print::line(&format!("No choice: {}.", advice.reason.as_deref().unwrap_or_default()))?;
            advice.fastest().into_iter().take(FASTEST_SHOWN).collect()
        }
    };
    if !shown.is_empty() {
        print::line(if advice.choice.is_some() { "" } else { "The fastest are:\n" })?;
        let header = ["TYPE", "INSTANCES", "RUNTIME", "80% RANGE", "COST", "IN TIME", "RUNS"];
        print::table(header, shown.into_iter().map(row))?;
    }
    if !advice.next_runs.is_empty() {
        print::line(&format!("\nRuns that would teach most: {}.", advice.listed_next_runs()))?;
    }
    Ok(())
}

fn row(estimate: &Estimate) -> [String; 7] {
    [
        estimate.setup.instance_type.clone(),
        estimate.setup.instances.to_string(),
        time(estimate.runtime_s),
        estimate.range(),
        estimate.money().unwrap_or("-".to_owned()),
        estimate.percent_in_time().unwrap_or("-".to_owned()),
        estimate.completed_runs.to_string(),
    ]
}
