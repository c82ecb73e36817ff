//! Holds the grammar to `released.txt`, since scripts rely on every command and flag in it.

use clap::{Arg, Command};

use super::help::grammar;

const PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/src/cli/grammar/released.txt");

/// A line for the command, and one for each of its arguments.
fn describe(path: &str, command: &Command) -> Vec<String> {
    let own = command.get_arguments().filter(|argument| !argument.is_hide_set());
    let mut lines = vec![path.to_owned()];
    lines.extend(own.map(|argument| format!("{path} {}", describe_argument(argument))));
    for inner in command.get_subcommands().filter(|inner| !inner.is_hide_set()) {
        lines.extend(describe(&format!("{path} {}", inner.get_name()), inner));
    }
    lines
}

fn describe_argument(argument: &Arg) -> String {
    let longs = argument.get_long().into_iter().chain(argument.get_all_aliases().unwrap_or_default());
    let mut words: Vec<_> = longs.map(|long| format!("--{long}")).collect();
    words.extend(argument.get_short().map(|short| format!("-{short}")));
    if argument.get_action().takes_values() {
        let choices: Vec<_> =
            argument.get_possible_values().iter().map(|choice| choice.get_name().to_owned()).collect();
        let name = argument.get_value_names().map_or(argument.get_id().as_str(), |names| names[0].as_str());
        let repeats = if matches!(argument.get_action(), clap::ArgAction::Append) { "..." } else { "" };
        words.push(format!("<{}>{repeats}", if choices.is_empty() { name.to_owned() } else { choices.join("|") }));
        words.extend(argument.get_default_values().iter().map(|value| format!("default={}", value.display())));
    }
    words.extend(argument.get_env().map(|variable| format!("env={}", variable.display())));
    words.extend(argument.is_required_set().then(|| "required".to_owned()));
    words.join(" ")
}

#[test]
fn every_released_command_and_flag_is_still_there() {
    let now = describe("berth", &grammar());
    if std::env::var_os("BERTH_UPDATE").is_some() {
        std::fs::write(PATH, now.join("\n") + "\n").unwrap();
    }
    let released = std::fs::read_to_string(PATH).unwrap();
    let lost: Vec<_> = released.lines().filter(|line| !now.iter().any(|own| own == line)).collect();
    assert!(lost.is_empty(), "scripts may rely on these, so keep them, if only as aliases: {lost:#?}");
    assert_eq!(released.lines().collect::<Vec<_>>(), now, "record what is new with BERTH_UPDATE=1");
}
