//! Keeps text from acting on the terminal. Names, reasons and logs quote providers, containers and other users.

use std::fmt::Write;

const RESET: &str = "\x1b[0m";

/// Control codes, and whatever changes the direction of text or breaks a line unseen.
fn is_active(character: char) -> bool {
    character.is_control() && !matches!(character, '\n' | '\t')
        || matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

pub fn harmless(text: &str) -> String {
    text.replace(is_active, "\u{fffd}")
}

/// The same value. JSON itself demands escapes only for the first 32 codes.
pub fn harmless_json(json: &str) -> String {
    let mut escaped = String::with_capacity(json.len());
    for character in json.chars() {
        if is_active(character) {
            let _ = write!(escaped, "\\u{:04x}", u32::from(character));
        } else {
            escaped.push(character);
        }
    }
    escaped
}

/// A program's output keeps its colours, which end with the text, and the carriage returns of its progress bars.
pub fn harmless_output(text: &str) -> String {
    let (mut shown, mut rest, mut is_coloured) = (String::with_capacity(text.len()), text, false);
    while let Some(at) = rest.find(|character| character != '\r' && is_active(character)) {
        shown += &rest[..at];
        rest = &rest[at..];
        let colour = colour_code(rest);
        is_coloured |= colour.is_some();
        shown += colour.unwrap_or("\u{fffd}");
        rest = &rest[colour.map_or_else(|| rest.ceil_char_boundary(1), str::len)..];
    }
    shown + rest + if is_coloured { RESET } else { "" }
}

/// The "select graphic rendition" sequence that the text begins with.
fn colour_code(text: &str) -> Option<&str> {
    let after =
        text.strip_prefix("\x1b[")?.trim_start_matches(|part: char| part.is_ascii_digit() || ";:".contains(part));
    Some(&text[..text.len() - after.strip_prefix('m')?.len()])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_moves_the_cursor_or_turns_the_text_round() {
        assert_eq!(harmless("é\t\x1b[2J\r\u{9b}\u{202e}א\n"), "é\t�[2J���א\n");
    }

    #[test]
    fn output_keeps_only_colours_and_carriage_returns() {
        assert_eq!(harmless_output("1%\r2%\n"), "1%\r2%\n");
        assert_eq!(harmless_output("\x1b[1;31mé\x1b[2J\x1b]0;t\x07\u{202e}"), "\x1b[1;31mé�[2J�]0;t��\x1b[0m");
    }

    #[test]
    fn fuzz_text_for_a_terminal() {
        crate::util::fuzz::fuzz(&["plain\n", "é\t"], |text| {
            let json = harmless_json(&serde_json::to_string(text).unwrap());
            assert_eq!(serde_json::from_str::<String>(&json).unwrap(), text);
            assert!(!json.contains(is_active) && !harmless(text).contains(is_active));
            let output = harmless_output(text);
            let is_allowed = |(at, code)| code == "\r" || colour_code(&output[at..]).is_some();
            assert!(output.match_indices(is_active).all(is_allowed));
            harmless(text) == text
        });
    }
}
