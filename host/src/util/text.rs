//! Bytes as text. This is the one place where a user's file is decoded.

use std::path::Path;

use anyhow::{Context, Result, bail};

/// Reads UTF-8, or whatever a byte order mark announces. Every line end becomes `\n`.
pub fn read(path: &Path) -> Result<String> {
    read_with_comments(path, |_| false)
}

/// The same, but a comment may be in any encoding.
pub fn read_with_comments(path: &Path, is_comment: fn(&str) -> bool) -> Result<String> {
    let text = std::fs::read(path).map_err(Into::into).and_then(|bytes| decode(&bytes, is_comment));
    text.with_context(|| format!("cannot read {}", path.display()))
}

fn decode(bytes: &[u8], is_comment: fn(&str) -> bool) -> Result<String> {
    let (text, encoding, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    let text = normalize_lines(&text);
    for (line, number) in text.lines().zip(1..) {
        if line.contains('\0') {
            bail!(
                "line {number} has a zero byte, as in a workbook, an archive or UTF-16 with no byte order mark; \
                 save the file as plain text in UTF-8"
            );
        }
        if is_malformed && line.contains(char::REPLACEMENT_CHARACTER) && !is_comment(line) {
            bail!("line {number} is not valid {}; save the file as UTF-8", encoding.name());
        }
    }
    Ok(text)
}

/// Files that were joined together have a byte order mark in the middle, and DOS tools end theirs with Ctrl-Z.
pub fn normalize_lines(text: &str) -> String {
    let text = text.trim_end_matches('\x1a').replace("\r\n", "\n");
    text.split(['\n', '\r']).map(|line| line.trim_start_matches('\u{feff}')).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::util::fuzz::fuzz_bytes;

    fn strictly(bytes: &[u8]) -> Result<String> {
        decode(bytes, |_| false)
    }

    #[test]
    fn text_reads_the_same_however_it_was_saved() {
        for text in ["é\nb\n", "é\r\nb\r\n", "é\rb\r", "é\n\u{feff}b\r\n\x1a"] {
            let marked = format!("\u{feff}{text}");
            let utf16 = |unit: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(unit).collect::<Vec<_>>();
            for bytes in [utf16(u16::to_le_bytes), utf16(u16::to_be_bytes), marked.clone().into(), text.into()] {
                assert_eq!(strictly(&bytes).unwrap(), "é\nb\n", "{bytes:?}");
            }
        }
    }

    #[test]
    fn what_is_not_text_is_refused_with_its_line() {
        for (bytes, cause) in [
            (&b"a\r# caf\xe9"[..], "line 2 is not valid UTF-8"),
            (b"a\0\n\0b\0", "line 1 has a zero byte"),
            (b"\xff\xfea\0\n\0b", "line 2 is not valid UTF-16LE"),
            (b"PK\x03\x04\x14\0\x06\0", "workbook"),
            (b"\x1f\x8b\x08\0", "archive"),
        ] {
            let error = strictly(bytes).unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
        assert!(decode(b"a\n# caf\xe9", |line| line.starts_with('#')).is_ok());
    }

    #[test]
    fn fuzz_encodings() {
        fuzz_bytes(&["é = 1\r\nb\r".as_bytes(), b"\xff\xfea\0\r\0\n\0", b"\xef\xbb\xbfa\n"], |bytes| {
            let Ok(text) = strictly(bytes) else { return false };
            assert!(!text.contains(['\r', '\0']) && !text.starts_with('\u{feff}'));
            true
        });
    }
}
