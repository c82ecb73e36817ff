//! Helpers for messages and for the size of texts.

/// Messages end up in records, reasons and events, so their size is bounded.
pub const LONGEST_MESSAGE: usize = 2000;

/// `1 instance`, `2 instances`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub fn bytes_of_texts<'a>(texts: impl Iterator<Item = &'a String>) -> usize {
    texts.map(|text| text.len() + size_of_val(text)).sum()
}

pub fn last_bytes(text: &str, limit: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(limit))..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_log_tail_is_cut_between_characters() {
        assert_eq!([last_bytes("aéé", 3), last_bytes("aéé", 4), last_bytes("a", 9)], ["é", "éé", "a"]);
    }
}
