//! Reads a TOML file. An error names the line and the key, and does not quote the line, which may hold a secret.

use std::path::Path;

use anyhow::{Result, anyhow};
use serde::de::DeserializeOwned;
use serde_path_to_error::Segment;
use toml::Spanned;
use toml::de::{DeTable, DeValue, Deserializer, Error};

pub fn read_toml<T: DeserializeOwned>(path: &Path) -> Result<T> {
    read_with_kinds(path, &[])
}

/// Each of the `tagged` tables is an enum, and its key `kind` names the variant.
pub(super) fn read_with_kinds<T: DeserializeOwned>(path: &Path, tagged: &[&str]) -> Result<T> {
    parse(&crate::util::text::read(path)?, tagged).map_err(|error| anyhow!("{}, {error}", path.display()))
}

pub(super) fn parse<T: DeserializeOwned>(text: &str, tagged: &[&str]) -> Result<T, String> {
    let mut root = DeTable::parse(text).map_err(|error| describe_syntax(text, &error))?;
    nest_tagged(text, root.get_mut(), tagged)?;
    if let Some(DeValue::Table(pools)) = root.get_mut().get_mut("pools").map(Spanned::get_mut) {
        for (_, pool) in pools.iter_mut() {
            let DeValue::Table(pool) = pool.get_mut() else { continue };
            nest_tagged(text, pool, tagged)?;
        }
    }
    serde_path_to_error::deserialize(Deserializer::from(root)).map_err(|error| {
        let keys = error.path().iter().filter(|segment| matches!(segment, Segment::Map { .. }));
        let keys = keys.map(Segment::to_string).collect::<Vec<_>>().join(".");
        let line = line_at(text, error.inner().span().map_or(0, |span| span.start)).0;
        let colon = if keys.is_empty() { "" } else { ": " };
        format!("line {line}: {keys}{colon}{}", in_plain_words(error.inner().message()))
    })
}

fn nest_tagged(text: &str, parent: &mut DeTable, tagged: &[&str]) -> Result<(), String> {
    for (key, table) in parent.iter_mut().filter(|(key, _)| tagged.contains(&key.get_ref().as_ref())) {
        let line = line_at(text, key.span().start).0;
        nest_under_kind(table)
            .ok_or_else(|| format!("line {line}: [{key}] needs the key `kind`, with a value in quotes"))?;
    }
    Ok(())
}

/// `{ kind = "sim", .. }` as `{ sim = { .. } }`. With `#[serde(tag)]`, an error inside would lose its line and key.
fn nest_under_kind(value: &mut Spanned<DeValue>) -> Option<()> {
    let span = value.span();
    let DeValue::Table(table) = value.get_mut() else { return None };
    let kind = table.remove("kind")?;
    let kind = Spanned::new(kind.span(), kind.get_ref().as_str()?.to_owned().into());
    let rest = Spanned::new(span, DeValue::Table(std::mem::take(table)));
    table.insert(kind, rest);
    Some(())
}

/// serde speaks of Rust's types.
fn in_plain_words(message: &str) -> String {
    const WORDS: [(&str, &str); 7] = [
        (" field `", " key `"),
        ("unknown variant", "unknown value"),
        ("expected u16", "expected a whole number up to 65535, with no quotes"),
        ("expected u32", "expected a whole number from 0 to 4294967295, with no quotes"),
        ("expected i32", "expected a whole number, with no quotes"),
        ("expected f64", "expected a number, with no quotes"),
        ("expected a sequence", "expected a list in [ ]"),
    ];
    WORDS.iter().fold(message.to_owned(), |message, (rusts, plain)| message.replacen(rusts, plain, 1))
}

fn describe_syntax(text: &str, error: &Error) -> String {
    let (number, column, line) = line_at(text, error.span().map_or(0, |span| span.start));
    // What word processors and web pages put in, and what nobody sees in an editor.
    let hint = line.chars().skip(column - 1).chain(line.chars()).find_map(|character| match character {
        '“' | '”' | '„' | '‘' | '’' => {
            Some(format!("; replace the curly quote {character} with a straight one"))
        }
        '`' if line.starts_with("```") => Some("; remove Markdown's ``` lines".to_owned()),
        '–' | '—' | '−' => Some(format!("; replace the long dash {character} with -")),
        '\u{a0}' | '\u{2000}'..='\u{200f}' | '\u{202f}' | '\u{2060}' | '\u{3000}' | '\u{feff}' => {
            Some(format!("; remove the invisible character U+{:04X}", u32::from(character)))
        }
        _ => None,
    });
    format!("line {number}, column {column}: {}{}", error.message(), hint.unwrap_or_default())
}

/// The line's number, the column, and the line.
fn line_at(text: &str, offset: usize) -> (usize, usize, &str) {
    let before = &text[..text.floor_char_boundary(offset)];
    let start = before.rfind('\n').map_or(0, |end| end + 1);
    (before.split('\n').count(), before[start..].chars().count() + 1, text[start..].lines().next().unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use crate::config::file::ConfigFile;

    #[test]
    fn a_mistake_gets_its_own_line_and_key() {
        let machine =
            |memory| format!("[[provider.machines]]\nname = 'm'\naddress = 'a'\nresources.memory = {memory}\n");
        let machines = format!("provider.kind = 'static'\n{}{}", machine("'1g'"), machine("8"));
        for (text, start) in [
            ("\n[fleet]\nports = '1-2'\nmax_instance = 1", "line 4: fleet.max_instance: unknown key `max_instance`"),
            ("[provider]\nkind = 'sim'\nlist_lag = '1s'\nboot_time = 90", "line 4: provider.boot_time: \"90\" is not"),
            ("[runtime]\nkind = 'docker'\n\n[runtime.ssh]\nkey = 'k'", "line 5: runtime.ssh.key: unknown key `key`"),
            ("[runtime]\nkind = 'docker'\n\n[runtime.sh]\nkey = 'k'", "line 4: runtime.sh: unknown key `sh`"),
            ("[provider]\n\nkind = 'cloud'", "line 3: provider: unknown value `cloud`"),
            ("\n[provider]\nkind = 'exec'", "line 2: provider: missing key `command`"),
            ("\n[provider]\nboot_time = '1s'", "line 2: [provider] needs the key `kind`"),
            ("\nruntime = 'docker'", "line 2: [runtime] needs the key `kind`"),
            ("[runtime]\nkind = 'sim'\nimage = 'a'", "line 3: runtime: unexpected keys in table: image"),
            ("fleet.max_instances = '9'", "line 1: fleet.max_instances: invalid type: string \"9\", expected a whole"),
            (&machines, "line 9: provider.machines.resources.memory: the size 8 has no unit"),
        ] {
            let error = ConfigFile::parse(text).unwrap_err().to_string();
            assert!(error.starts_with(start), "{error}");
        }
    }

    #[test]
    fn what_a_word_processor_has_put_in_is_named() {
        for (line, hint) in [
            ("```toml", "remove Markdown's"),
            ("owner = “us”", "curly quote “"),
            ("owner\u{a0}= 'us'", "invisible character U+00A0"),
            ("tenants.a.max_priority = –1", "long dash –"),
        ] {
            let error = ConfigFile::parse(&format!("# One\n{line}")).unwrap_err().to_string();
            assert!(error.starts_with("line 2, column ") && error.contains(hint), "{error}");
        }
    }
}
