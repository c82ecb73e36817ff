//! Generates `docs/reference/cli.md` from the grammar.

use clap::{Arg, Command};

use super::help::grammar;

const PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/reference/cli.md");

const INTRODUCTION: &str = "# Commands

Every command explains its own arguments and shows examples, as in `berth up --help`. This page is generated from
the program. It lists each command with its flags.
";

fn flag(argument: &Arg) -> Option<String> {
    Some(format!("`--{}`", argument.get_long().filter(|_| !argument.is_hide_set())?))
}

fn rows(path: &str, parent: &Command) -> String {
    let row = |command: &Command| {
        let path = format!("{path} {}", command.get_name());
        if command.has_subcommands() && command.is_subcommand_required_set() {
            return rows(&path, command);
        }
        let mut positional: Vec<_> = command.get_positionals().collect();
        positional.sort_by_key(|argument| argument.is_last_set());
        let positional = positional.into_iter().map(|argument| {
            let name = argument.get_value_names().map_or(argument.get_id().as_str(), |names| names[0].as_str());
            let dashes = if argument.is_last_set() { "-- " } else { "" };
            if argument.is_required_set() { format!(" {dashes}{name}") } else { format!(" [{dashes}{name}]") }
        });
        let (positional, about) = (positional.collect::<String>().to_uppercase(), command.get_about().unwrap());
        let flags: Vec<_> = command.get_arguments().filter_map(flag).collect();
        format!("| `{path}{positional}` | {about} | {} |\n", flags.join(" ")) + &rows(&path, command)
    };
    parent.get_subcommands().filter(|command| !command.is_hide_set()).map(row).collect()
}

#[test]
fn the_reference_is_current() {
    let grammar = grammar();
    let global = grammar.get_arguments().filter_map(|argument| Some((flag(argument)?, argument.get_help()?)));
    let global: String = global.map(|(flag, help)| format!("| {flag} | {help} |\n")).collect();
    let page = format!(
        "{INTRODUCTION}\n| Command | What it does | Flags |\n|---|---|---|\n{}\n\
         ## Flags of every command\n\n| Flag | Meaning |\n|---|---|\n{global}",
        rows("berth", &grammar)
    );
    if std::env::var_os("BERTH_UPDATE").is_some() {
        std::fs::write(PATH, &page).unwrap();
    }
    assert!(std::fs::read_to_string(PATH).unwrap() == page, "write it again with BERTH_UPDATE=1");
}
