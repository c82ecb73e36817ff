//! Hides secret values in text.

use std::ops::Range;

use serde::{Deserialize, Serialize};

/// To hide anything shorter would garble messages, and protect nothing.
pub const SHORTEST: usize = 4;

/// Line by line, so that a key is also hidden when only some of its lines are printed.
/// It has no `Debug`, so that it cannot reach a log.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Mask(Vec<String>);

impl Mask {
    pub fn new<'a>(values: impl IntoIterator<Item = &'a str>) -> Self {
        let lines = values.into_iter().flat_map(str::lines).map(str::trim);
        Self(lines.filter(|line| line.len() >= SHORTEST).map(str::to_owned).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The text may be a piece of a longer one, so part of a secret at either end is hidden too.
    pub fn hide(&self, text: String) -> String {
        if self.is_empty() {
            return text;
        }
        let mut is_hidden = vec![false; text.len()];
        self.0.iter().flat_map(|secret| places(secret, &text)).for_each(|place| is_hidden[place].fill(true));
        let (mut shown, mut at) = (String::with_capacity(text.len()), 0);
        for stretch in is_hidden.chunk_by(|one, next| one == next) {
            shown += if stretch[0] { "[secret]" } else { &text[at..at + stretch.len()] };
            at += stretch.len();
        }
        shown
    }
}

fn places<'a>(secret: &'a str, text: &'a str) -> impl Iterator<Item = Range<usize>> + 'a {
    let mut lengths = (SHORTEST..secret.len()).rev();
    let rest =
        lengths.clone().find(|length| secret.get(secret.len() - length..).is_some_and(|end| text.starts_with(end)));
    let start = lengths.find(|length| secret.get(..*length).is_some_and(|start| text.ends_with(start)));
    let middle = (text.len() >= SHORTEST && secret.contains(text)).then_some(0..text.len());
    let cut = [rest.map(|length| 0..length), start.map(|length| text.len() - length..text.len()), middle];
    text.match_indices(secret).map(|(at, found)| at..at + found.len()).chain(cut.into_iter().flatten())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_line_of_every_secret_is_hidden() {
        let mask = Mask::new(["abcd", "abcdefgh", "ghij", "first\r\nsecond\n", "", "1"]);
        assert_eq!(mask.hide("abcdefgh, abcd, second, 1".into()), "[secret], [secret], [secret], 1");
        assert_eq!(mask.hide("é abcdefghij é".into()), "é [secret] é", "two that overlap");
    }

    #[test]
    fn wherever_the_text_is_cut_no_piece_shows_four_bytes_of_a_secret() {
        let (mask, text) = (Mask::new(["ABCDÉFGHIJKL"]), "key=ABCDÉFGHIJKL;\n");
        let cuts: Vec<_> = (0..=text.len()).filter(|at| text.is_char_boundary(*at)).collect();
        for (from, to) in cuts.iter().flat_map(|from| cuts.iter().map(move |to| (*from, *to))) {
            let shown = mask.hide(text.get(from..to).unwrap_or_default().to_owned());
            assert!(shown.matches(char::is_uppercase).map(str::len).sum::<usize>() < SHORTEST, "{shown}");
        }
        assert_eq!(mask.hide("ABC and ABCD and JKL".into()), "ABC and ABCD and JKL");
    }

    #[test]
    fn fuzz_masks() {
        crate::util::fuzz::fuzz(
            &["ABCDÉFGH|key=ABCDÉFGH;", "ABAB|xABABABy", "FIRST\nSECOND|COND, FIRST, SECO"],
            |input| {
                let (secret, text) = input.split_once('|').unwrap_or((input, ""));
                let mask = Mask::new([secret]);
                let shown = mask.hide(text.to_owned());
                assert!(!shown.split("[secret]").any(|rest| mask.0.iter().any(|line| rest.contains(line))), "{shown}");
                shown != text
            },
        );
    }
}
