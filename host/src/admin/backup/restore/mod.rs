//! Puts a backup into a data directory. Nothing that is there is deleted, and only the database is exchanged: any other
//! sound file of the same fleet is newer than the backup's.

mod inventories;
mod swap;

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use inventories::Records;
use serde::Serialize;
use swap::{Leftovers, swap_in};

use super::archive::{beginning_of, unpack};
use super::summary::{Summary, mark_copy, scratch_in};
use crate::config::data_dir::{DataDir, OWNER};
use crate::engine::store::{NewerFormat, SqliteStore};
use crate::model::file_names::{ADMIN_TOKEN, DATABASE};
use crate::server::tokens::FACT as TOKEN_FACT;
use crate::util::files::if_found;

/// How their files begin.
const COMPRESSORS: [(&[u8], &str); 4] =
    [(b"\x1f\x8b", "gzip"), (b"\x28\xb5\x2f\xfd", "zstd"), (b"\xfd7zXZ", "xz"), (b"BZh", "bzip2")];

pub struct Choices {
    pub may_replace: bool,
    pub keeps_tokens: bool,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum TokenSource {
    /// The database that was replaced, so no revocation is undone.
    Present,
    Backup,
    /// Nothing tells which have been revoked since.
    None,
}

#[derive(Serialize)]
pub struct Restored {
    #[serde(flatten)]
    pub summary: Summary,
    pub tokens_from: TokenSource,
    pub tokens_dropped: usize,
    /// Where the files that were in the way have gone.
    pub set_aside_in: Option<PathBuf>,
}

pub fn restore(backup: &Path, data_dir: &DataDir, choices: Choices) -> Result<Restored> {
    let (root, cannot_restore) = (&data_dir.0, || format!("cannot restore {}", backup.display()));
    let is_bare = is_database(backup).with_context(cannot_restore)?;
    let is_ours = if_found(fs::metadata(root))?.is_none_or(|about| about.uid() == rustix::process::geteuid().as_raw());
    ensure!(is_ours, "{} is another user's; run this as that user, or the server cannot read it", root.display());
    // A tar file is the way back from an upgrade, since it brings every file in the older format.
    let is_rollback = !is_bare && NewerFormat::is_cause_of(data_dir.check_format());
    let _lock = if is_rollback { data_dir.lock_whatever_its_format()? } else { data_dir.lock()? };
    ensure!(
        choices.may_replace || !data_dir.database().exists(),
        "{} has a database already; pass --replace to set it aside, or name another --data-dir",
        root.display()
    );

    let scratch = scratch_in(root).with_context(|| format!("cannot write to {}", root.display()))?;
    let (mut names, mut store) = stage(backup, is_bare, scratch.path()).with_context(cannot_restore)?;
    names.retain(|name| name != ADMIN_TOKEN || choices.keeps_tokens);
    let (summary, records) = (Summary::of(&store)?, Records::read(root)?);
    if is_bare {
        records.refuse_if_only_anothers(summary.owner.as_deref())?;
    }

    let present = SqliteStore::examine(&data_dir.database()).ok();
    let is_other_fleet = present.as_ref().is_some_and(|present| present.fact(OWNER).ok().flatten() != summary.owner);
    let present_tokens =
        present.filter(|_| !is_other_fleet).map(|present| present.facts_under(TOKEN_FACT)).transpose()?;
    let (tokens_from, tokens_dropped) = settle_tokens(&mut store, present_tokens, choices.keeps_tokens)?;
    drop(store);

    // A server that found no database has begun another fleet among this one's files. And a bare database brings
    // nothing to take their place.
    let are_another_fleets = is_other_fleet && !is_bare && !records.mention(summary.owner.as_deref());
    let leftovers = Leftovers { are_another_fleets, are_of_newer_format: is_rollback };
    let set_aside_in = swap_in(root, scratch.path(), &names, leftovers)?;
    Ok(Restored { summary, tokens_from, tokens_dropped, set_aside_in })
}

/// Checks the backup, and gives the names of what a tar file has put in `folder`, and the database there.
fn stage(backup: &Path, is_bare: bool, folder: &Path) -> Result<(Vec<String>, SqliteStore)> {
    let database = folder.join(DATABASE);
    if is_bare {
        return Ok((Vec::new(), mark_copy(&SqliteStore::salvage(backup)?, &database)?));
    }
    Ok((unpack(backup, Some(folder))?, SqliteStore::examine(&database)?))
}

fn is_database(path: &Path) -> Result<bool> {
    let start = beginning_of(path)?;
    if let Some((_, program)) = COMPRESSORS.iter().find(|(magic, _)| start.starts_with(magic)) {
        bail!("it is compressed; unpack it with `{program} -d` first");
    }
    Ok(start == b"SQLite format 3\0")
}

/// Also says how many of the backup's are lost.
fn settle_tokens(
    store: &mut SqliteStore,
    present: Option<Vec<(String, String)>>,
    keeps_tokens: bool,
) -> Result<(TokenSource, usize)> {
    if keeps_tokens {
        return Ok((TokenSource::Backup, 0));
    }
    let earlier = store.facts_under(TOKEN_FACT)?;
    earlier.iter().try_for_each(|(id, _)| store.forget_fact(&[TOKEN_FACT, id].concat()))?;
    let Some(present) = present else { return Ok((TokenSource::None, earlier.len())) };
    present.iter().try_for_each(|(id, token)| store.set_fact(&[TOKEN_FACT, id].concat(), token))?;
    Ok((TokenSource::Present, 0))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::admin::backup::contents::LOG_DATABASES;
    use crate::model::file_names::{FORMAT, LOCAL_INSTANCES, MACHINES};

    const BOOK: &str =
        r#"{"machines": [{"labels": {"owner": "ann"}}], "leases": {"a+1": {"token": "t", "owner": "us"}}}"#;

    /// With a backup of the fleet of "us", both as `saved.tar` and as `saved.db`.
    struct Backed(tempfile::TempDir, DataDir);

    impl Backed {
        fn new() -> Self {
            let folder = tempfile::tempdir().unwrap();
            let data_dir = DataDir(folder.path().join("state"));
            data_dir.create().unwrap();
            SqliteStore::open(&data_dir.database()).unwrap().set_fact(OWNER, "us").unwrap();
            fs::copy(data_dir.database(), folder.path().join("saved.db")).unwrap();
            crate::admin::backup::create(&data_dir, &folder.path().join("saved.tar"), false, false).unwrap();
            Self(folder, data_dir)
        }

        fn restore(&self, backup: &str) -> Result<(), String> {
            let choices = Choices { may_replace: true, keeps_tokens: false };
            restore(&self.0.path().join(backup), &self.1, choices).map(drop).map_err(|error| format!("{error:#}"))
        }
    }

    /// Where the database is that of "them". Gives the files that have stayed as they were.
    fn kept_by_restoring(backup: &str, book: &'static str, text: &str) -> Result<Vec<&'static str>, String> {
        let backed = Backed::new();
        let data_dir = &backed.1;
        SqliteStore::open(&data_dir.database()).unwrap().set_fact(OWNER, "them").unwrap();
        let names = [book, "spark.key", ADMIN_TOKEN];
        names.iter().for_each(|name| fs::write(data_dir.0.join(name), text).unwrap());

        let outcome = backed.restore(backup);
        assert_eq!(data_dir.owner().unwrap().unwrap(), if outcome.is_ok() { "us" } else { "them" });
        outcome.map(|()| names.into_iter().filter(|name| data_dir.0.join(name).exists()).collect())
    }

    #[test]
    fn a_bare_database_displaces_only_the_database_and_is_refused_among_anothers_records() {
        let kept = |text: &str| kept_by_restoring("saved.db", MACHINES, text);
        for text in ["{}", BOOK, &BOOK.replace("token", "released")] {
            assert_eq!(kept(text).unwrap(), [MACHINES, "spark.key", "token"]);
        }
        assert!(kept(&BOOK.replace("\"us\"", "\"them\"")).unwrap_err().contains("first move machines.json away"));
    }

    #[test]
    fn a_tar_file_displaces_the_other_files_unless_the_records_name_its_owner() {
        let log = "[]\n[{\"instance\":{\"id\":\"local-1\",\"instance\":{\"token\":\"t\",\"owner\":\"us\"}}}]\n[{\"torn";
        for (book, text) in [(LOCAL_INSTANCES, log), (MACHINES, BOOK)] {
            assert_eq!(kept_by_restoring("saved.tar", book, text).unwrap(), [book, "spark.key", "token"]);
            assert!(kept_by_restoring("saved.tar", book, &text.replace("\"us\"", "\"them\"")).unwrap().is_empty());
        }
    }

    #[test]
    fn a_tar_file_is_the_way_back_from_a_newer_version() {
        let backed = Backed::new();
        let path = |name: &str| backed.1.0.join(name);
        fs::write(path(FORMAT), "\0").unwrap();
        assert!(backed.restore("saved.tar").unwrap_err().contains("format: it is damaged"));
        fs::write(path(FORMAT), "2").unwrap();
        fs::write(path(ADMIN_TOKEN), "what clients have").unwrap();
        fs::write(path("spark.key"), "in a newer format").unwrap();
        assert!(backed.restore("saved.db").unwrap_err().contains("newer version"));
        backed.restore("saved.tar").unwrap();
        assert!(backed.1.lock().is_ok() && path("replaced-1/spark.key").exists() && !path("spark.key").exists());
        assert!(path(ADMIN_TOKEN).exists());
    }

    #[test]
    fn saved_logs_stay_unless_they_cannot_be_read() {
        for (backup, format) in [("saved.db", "1"), ("saved.tar", "2")] {
            let backed = Backed::new();
            let [sound, newer] = LOG_DATABASES.map(|name| backed.1.0.join(name));
            fs::write(backed.1.0.join(FORMAT), format).unwrap();
            fs::write(&sound, "").unwrap();
            let id = i32::from_be_bytes(*b"BRTL");
            let sql = format!("CREATE TABLE logs (x); PRAGMA application_id = {id}; PRAGMA user_version = 2");
            rusqlite::Connection::open(&newer).unwrap().execute_batch(&sql).unwrap();
            backed.restore(backup).unwrap();
            assert!(sound.exists() && !newer.exists());

            fs::write(&sound, "damaged").unwrap();
            backed.restore(backup).unwrap();
            assert!(!sound.exists());

            let lone_log = sound.with_extension("db-wal");
            fs::write(&lone_log, "what a crash has left").unwrap();
            fs::create_dir(&newer).unwrap();
            backed.restore(backup).unwrap();
            assert!(!lone_log.exists() && newer.exists(), "what merely cannot be opened stays");
        }
    }
}
