//! Opens, checks, copies and migrates each of our SQLite files.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags};

use super::damage::{damaged, diagnose};
use super::newer::NewerFormat;
use crate::util::files::{open_private, sync_folder_of};

pub struct Schema<'a> {
    /// Tells the file from any other database.
    pub application_id: i32,
    /// Run at each opening, outside any transaction.
    pub settings: &'a str,
    /// Step `n` takes format `n` to `n + 1`, and an empty file has format 0. A released step never changes.
    pub steps: &'a [&'a str],
}

/// A file beside the database, such as SQLite's own `-wal`.
pub fn companion(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

pub fn has_content(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|about| about.len() > 0)
}

fn has_log(path: &Path) -> bool {
    has_content(&companion(path, "-wal"))
}

/// SQLite would delete the log, which may be all that is left.
pub fn refuse_lone_log(path: &Path) -> Result<()> {
    ensure!(!has_log(path) || has_content(path), damaged("it is empty or missing, and its write-ahead log is not"));
    Ok(())
}

/// Until [`allow_checkpoint_at_close`], closing the connection leaves the files as they were.
pub fn connect(path: &Path) -> Result<Connection> {
    refuse_lone_log(path)?;
    if !path.exists() {
        // Before SQLite would create it for all to read. Its other files copy this one's mode.
        open_private(path)?;
    }
    let connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, has_log(path))?;
    Ok(connection)
}

pub fn allow_checkpoint_at_close(connection: &Connection) -> Result<()> {
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false)?;
    Ok(())
}

/// Writes one moment's content to a new, private file. It holds up no writer.
pub fn copy(connection: &Connection, target: &Path) -> Result<()> {
    let write = || {
        open_private(target)?.set_len(0)?;
        connection.execute("VACUUM INTO ?1", [target.to_str().context("its path is not UTF-8")?])?;
        anyhow::Ok(File::open(target)?.sync_all()?)
    };
    let written = write().inspect_err(|_| drop(fs::remove_file(target)));
    written.with_context(|| format!("cannot copy it to {}", target.display()))
}

impl Schema<'_> {
    /// Refuses a file of another program or a newer version.
    pub fn format_of(&self, connection: &Connection) -> Result<usize> {
        let number = |query: &str| connection.query_row(query, [], |row| row.get::<_, i64>(0));
        if number("SELECT count(*) FROM sqlite_schema").map_err(diagnose)? == 0 {
            return Ok(0);
        }
        ensure!(number("PRAGMA application_id")? == i64::from(self.application_id), "it belongs to another program");
        let format = number("PRAGMA user_version")?;
        ensure!(format > 0, damaged("it has no format number"));
        NewerFormat::refuse(format as u64, self.steps.len() as u64)?;
        Ok(format as usize)
    }

    /// Reads every page, and requires the tables of that format.
    pub fn verify(&self, connection: &Connection, format: usize) -> Result<()> {
        let verdict: String = connection.query_row("PRAGMA quick_check(1)", [], |row| row.get(0)).map_err(diagnose)?;
        ensure!(verdict == "ok", damaged(verdict.lines().last().unwrap_or_default()));
        let model = Connection::open_in_memory()?;
        self.steps[..format].iter().try_for_each(|step| model.execute_batch(step))?;
        let is_alike = tables(connection).map_err(diagnose)? == tables(&model)?;
        ensure!(is_alike, damaged(format!("its tables are not those of format {format}")));
        Ok(())
    }

    /// Readies a connection for use. An older file is first copied, and then takes all the steps or none.
    pub fn migrate(&self, connection: &mut Connection, format: usize) -> Result<()> {
        let latest = self.steps.len();
        let path = connection.path().filter(|path| !path.is_empty()).map(PathBuf::from);
        if let Some(path) = path.filter(|_| (1..latest).contains(&format)) {
            self.verify(connection, format)?;
            let (backup, draft) = (companion(&path, &format!(".format-{format}")), companion(&path, ".new"));
            copy(connection, &draft).context("it must be backed up before it is migrated")?;
            fs::rename(draft, &backup)?;
            sync_folder_of(&backup)?;
            tracing::info!("migrating to format {latest}; {} is the database as it was", backup.display());
        }
        connection.execute_batch(self.settings)?;
        if format < latest {
            let change = connection.transaction()?;
            for (from, step) in self.steps.iter().enumerate().skip(format) {
                let failed = || format!("the step to format {} failed, so it is still of format {format}", from + 1);
                change.execute_batch(step).with_context(failed)?;
            }
            change.pragma_update(None, "application_id", self.application_id)?;
            change.pragma_update(None, "user_version", latest as i64)?;
            change.commit()?;
        }
        Ok(())
    }
}

/// Their definitions, white space aside.
fn tables(connection: &Connection) -> Result<Vec<String>> {
    let mut query = connection.prepare("SELECT sql FROM sqlite_schema WHERE name NOT LIKE 'sqlite%' ORDER BY name")?;
    let definitions = query.query_map([], |row| Ok(row.get::<_, String>(0)?.split_whitespace().collect()))?;
    Ok(definitions.collect::<Result<_, _>>()?)
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    const FIRST: &str = "CREATE TABLE pets (name TEXT); INSERT INTO pets VALUES ('rex')";
    const SECOND: &str = "ALTER TABLE pets ADD legs INTEGER DEFAULT 4";
    const THIRD: &str = "UPDATE pets SET name = name || legs";

    fn open(path: &Path, steps: &[&str]) -> Result<Connection> {
        let schema = Schema { application_id: 7, settings: "PRAGMA journal_mode = WAL", steps };
        let mut connection = connect(path)?;
        let format = schema.format_of(&connection)?;
        schema.migrate(&mut connection, format)?;
        schema.verify(&connection, steps.len())?;
        Ok(connection)
    }

    fn name(path: &Path, steps: &[&str]) -> String {
        open(path, steps).unwrap().query_row("SELECT name FROM pets", [], |row| row.get(0)).unwrap()
    }

    fn refusal(path: &Path, steps: &[&str]) -> String {
        format!("{:#}", open(path, steps).unwrap_err())
    }

    #[test]
    fn an_older_file_is_backed_up_with_its_log_and_takes_each_later_step_once() {
        let folder = tempfile::tempdir().unwrap();
        let [path, backup] = ["a.db", "a.db.format-1"].map(|name| folder.path().join(name));
        let crashed = open(&path, &[FIRST]).unwrap();
        crashed.execute_batch("UPDATE pets SET name = 'tom'").unwrap();
        crashed.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true).unwrap();
        drop(crashed);
        assert!(!backup.exists());

        assert_eq!([(); 2].map(|()| name(&path, &[FIRST, SECOND, THIRD])), ["tom4", "tom4"]);
        assert_eq!(name(&backup, &[FIRST]), "tom");
        assert_eq!(fs::metadata(&backup).unwrap().permissions().mode() & 0o077, 0);
        assert!(refusal(&path, &[FIRST, SECOND]).contains("newer version of Berth wrote it (format 3"));
    }

    #[test]
    fn a_step_that_fails_undoes_those_before_it() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a.db");
        open(&path, &[FIRST]).unwrap();
        let error = refusal(&path, &[FIRST, SECOND, THIRD, "DROP TABLE missing"]);
        assert!(error.contains("the step to format 4 failed, so it is still of format 1"), "{error}");
        assert_eq!(name(&path, &[FIRST]), "rex");
        assert_eq!(name(&path, &[FIRST, SECOND, THIRD]), "rex4");
    }

    #[test]
    fn a_file_that_is_locked_is_not_called_damaged() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a.db");
        let holder = connect(&path).unwrap();
        holder.execute_batch(&format!("{FIRST}; BEGIN EXCLUSIVE")).unwrap();
        let connection = connect(&path).unwrap();
        connection.busy_timeout(std::time::Duration::ZERO).unwrap();
        let error = Schema { application_id: 7, settings: "", steps: &[FIRST] }.format_of(&connection).unwrap_err();
        let error = format!("{error:#}");
        assert!(error.contains("locked") && !error.contains("damaged"), "{error}");
    }

    #[test]
    fn without_a_backup_there_is_no_migration() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a.db");
        open(&path, &[FIRST]).unwrap();
        let before = fs::read(&path).unwrap();
        fs::create_dir(folder.path().join("a.db.new")).unwrap();
        assert!(refusal(&path, &[FIRST, SECOND]).contains("must be backed up"));
        assert!(fs::read(&path).unwrap() == before);
    }
}
