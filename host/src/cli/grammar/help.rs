//! `berth --help`, which lists the commands under headings. clap has headings only for flags.

use clap::{Command, CommandFactory};

use super::commands::Cli;

const GROUPS: [(&str, &[&str]); 6] = [
    ("Everyday", &["up", "submit", "status", "logs", "scale", "down", "ui"]),
    ("Runs and jobs", &["run", "wait", "cancel", "runs", "jobs", "schedules"]),
    ("Looking inside", &["events", "explain", "exec", "forward", "secret", "instances", "cost"]),
    ("Planning and sizing", &["plan", "profile", "recommend", "history", "simulate", "consolidate"]),
    (
        "The server",
        &["serve", "stop", "tenants", "tokens", "frameworks", "backup", "restore", "resume", "store", "destroy"],
    ),
    ("Setting up", &["init", "doctor", "config", "provider", "completions", "component"]),
];
const ENDING: &str = "To begin: berth up demo --count 2 -- sleep 600
More about a command: berth COMMAND --help
Exit status: 0 done, 1 error, 2 wrong usage, 3 accepted but not finished in time.";

/// The whole command line, with its help.
pub fn grammar() -> Command {
    let berth = Cli::command();
    let (header, literal) = (*berth.get_styles().get_header(), *berth.get_styles().get_literal());
    let mut page = "{about}\n\n{usage-heading} {usage}\n".to_owned();
    for (heading, names) in GROUPS {
        page += &format!("\n{header}{heading}:{header:#}\n");
        for command in names.iter().filter_map(|name| berth.find_subcommand(name)) {
            let about = command.get_about().map(ToString::to_string).unwrap_or_default();
            page += &format!("  {literal}{:13}{literal:#}{about}\n", command.get_name());
        }
    }
    page += &format!("\n{header}Options:{header:#}\n{{options}}\n\n{ENDING}");
    berth.help_template(page)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_grammar_is_consistent() {
        grammar().debug_assert();
    }

    #[test]
    fn every_command_is_under_one_heading() {
        for command in grammar().get_subcommands().filter(|command| !command.is_hide_set()) {
            let name = command.get_name();
            let headings = GROUPS.iter().filter(|(_, names)| names.contains(&name)).count();
            assert_eq!(headings, 1, "list `{name}` once in GROUPS");
        }
    }

    #[test]
    fn the_help_begins_with_the_everyday_commands() {
        let help = grammar().render_help().to_string();
        assert!(help.contains("<COMMAND>\n\nEveryday:\n  up           Create or resize a cluster"), "{help}");
        assert!(help.contains("--output") && !help.contains("supervise"), "{help}");
    }
}
