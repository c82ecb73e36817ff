//! `berth completions`.

use anyhow::Result;
use clap::Command;
use clap_complete::Shell;
use serde_json::json;

use super::global::{Format, Global};
use super::grammar::help::grammar;
use super::print;

pub fn print(shell: Shell, global: &Global) -> Result<()> {
    // The scripts would offer hidden commands too.
    let whole = grammar();
    let mut shown = Command::new("berth")
        .version(env!("CARGO_PKG_VERSION"))
        .args(whole.get_arguments())
        .subcommands(whole.get_subcommands().filter(|command| !command.is_hide_set()));
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut shown, "berth", &mut script);
    let script = String::from_utf8(script)?;
    match global.output {
        Format::Json => print::json(&json!({"shell": shell.to_string(), "script": script})),
        Format::Text => print::line(script.trim_end()),
    }
}
