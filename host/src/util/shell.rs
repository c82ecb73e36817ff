//! Command lines for a user to paste into a shell.

/// A shell splits the line into exactly these words, and expands nothing in them.
pub fn line(words: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    words.into_iter().map(|word| quoted(word.as_ref())).collect::<Vec<_>>().join(" ")
}

/// Only where a shell needs it. `shlex` alone would also quote every `KEY=VALUE`.
fn quoted(word: &str) -> String {
    let is_plain = word.chars().all(|character| character.is_ascii_alphanumeric() || "-_=/.,:".contains(character));
    // zsh expands a word that starts with `=`.
    if is_plain && !word.is_empty() && !word.starts_with('=') {
        return word.to_owned();
    }
    // No argument can hold a zero byte, and nothing else is refused.
    shlex::try_quote(&word.replace('\0', "")).unwrap_or_default().into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shell_gets_each_word_as_it_was() {
        let words =
            ["a=b", "", "a b", "$(echo x)", "`echo x`", "a;b", "it's", "\"", "\\", "*", "~", "#", "!", "a\nb", "é"];
        let script = line(["printf", "[%s]"].iter().chain(&words));
        let printed = std::process::Command::new("sh").args(["-c", &script]).output().unwrap().stdout;
        assert_eq!(String::from_utf8(printed).unwrap(), words.map(|word| format!("[{word}]")).concat());
        assert_eq!(line(["--conf", "a.b=1"]), "--conf a.b=1");
    }

    #[test]
    fn fuzz_quoting() {
        crate::util::fuzz::fuzz(&["a b|it's|$x"], |text| {
            let words: Vec<_> = text.split('|').map(str::to_owned).collect();
            let is_possible = !text.contains('\0');
            assert_eq!(shlex::split(&line(&words)) == Some(words), is_possible);
            is_possible
        });
    }
}
