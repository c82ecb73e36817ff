//! What Berth needs of this machine.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use rustix::fs::{Access, access, statvfs};
use tokio::process::Command;

use super::finding::Finding;
use crate::admin::backup::{LOG_DATABASES, check_file, essentials, files_among};
use crate::config::data_dir::DataDir;
use crate::config::store::StoreConfig;
use crate::engine::store::shared::{KEY_VARIABLE, Member};
use crate::engine::store::{NewerFormat, SqliteStore};
use crate::model::file_names;
use crate::model::units::Size;
use crate::spark::{SparkSpec, find_java};
use crate::util::damage::Damaged;

/// Below the first a few commits may fill the disk, and below the second one upload can.
const TOO_LITTLE: Size = Size(64);
const LITTLE: Size = Size::gib(1);

/// What Spark 4 needs.
const OLDEST_JAVA: u32 = 17;
const JAVA_TIMEOUT: Duration = Duration::from_secs(30);
const ONLY_FOR_SPARK: &str = "Only Spark clusters need it.";

pub fn store(store: &StoreConfig) -> Finding {
    match store.access().and_then(|access| Member::check(&access).map(|()| access.describe())) {
        Ok(database) => Finding::ok("store", format!("{database} answers, and the key fits")),
        Err(error) => Finding::problem("store", format!("{error:#}"), format!("Check store.url and {KEY_VARIABLE}.")),
    }
}

pub fn data_directory(path: &Path) -> Vec<Finding> {
    const SUBJECT: &str = "data directory";
    let (shown, advice) = (path.display(), "Choose another with data_dir or --data-dir.");
    let nearest = path.ancestors().find(|folder| folder.exists()).unwrap_or(path);
    if !nearest.is_dir() {
        return vec![Finding::problem(SUBJECT, format!("{} is not a folder", nearest.display()), advice)];
    }
    if let Err(error) = access(nearest, Access::WRITE_OK | Access::EXEC_OK) {
        let detail = format!("this user cannot write to {}: {error}", nearest.display());
        return vec![Finding::problem(SUBJECT, detail, format!("Run this as the server's user. Or else: {advice}"))];
    }
    if let Err((error, if_damaged)) = read_contents(&DataDir(path.to_owned())) {
        let advice = match &error {
            _ if error.is::<Damaged>() => if_damaged,
            _ if error.is::<NewerFormat>() => {
                "Or go back to this version's state with `berth restore BACKUP --replace`."
            }
            _ => "No server can use it as it is.",
        };
        return vec![Finding::problem(SUBJECT, format!("{error:#}"), advice)];
    }
    let is_exposed = |name: &str| path.join(name).metadata().is_ok_and(|file| file.permissions().mode() & 0o077 != 0);
    let folder = match [file_names::ADMIN_TOKEN, file_names::DATABASE].into_iter().find(|name| is_exposed(name)) {
        Some(name) => {
            let command = crate::util::shell::line(["chmod", "600", &path.join(name).to_string_lossy()]);
            Finding::warning(SUBJECT, format!("other users may read {shown}/{name}"), format!("Run `{command}`."))
        }
        None if nearest == path => Finding::ok(SUBJECT, shown),
        None => Finding::ok(SUBJECT, format!("{shown}, which the first server creates")),
    };
    let free = statvfs(nearest).map(|disk| Size(disk.f_bavail.saturating_mul(disk.f_frsize) >> 20));
    [folder].into_iter().chain(free.map(free_space)).collect()
}

/// Gives the first failure, with what to do if it is damage.
fn read_contents(data_dir: &DataDir) -> Result<(), (anyhow::Error, &'static str)> {
    let (root, advise) = (&data_dir.0, |advice| move |error| (error, advice));
    data_dir.check_format().map_err(advise("Delete that file, unless a newer Berth has used this folder."))?;
    SqliteStore::check(&data_dir.database()).map_err(advise("`berth restore` brings back a backup."))?;
    essentials(root)
        .and_then(|names| files_among(root, &names))
        .and_then(|names| names.iter().try_for_each(|name| check_file(root, name)))
        .map_err(advise("If a backup has that file, `berth restore` brings it back, with the database."))?;
    LOG_DATABASES
        .iter()
        .try_for_each(|name| check_file(root, name))
        .map_err(advise("It holds only saved logs. Stop the server, and delete it and its -wal file."))
}

fn free_space(free: Size) -> Finding {
    const SUBJECT: &str = "free space";
    const ADVICE: &str = "Free some, or move the data directory. On a full disk the server refuses all changes.";
    match free {
        _ if free < TOO_LITTLE => Finding::problem(SUBJECT, format!("only {free}"), ADVICE),
        _ if free < LITTLE => Finding::warning(SUBJECT, format!("only {free}"), ADVICE),
        _ => Finding::ok(SUBJECT, Size::gib(free.0 >> 10)),
    }
}

/// From the `process` runtime's warnings.
pub fn cgroups(warnings: Vec<String>) -> Finding {
    const ADVICE: &str = "Containers run all the same. For limits, leave enforce_limits on, and run the server on \
        Linux as root or in a systemd unit with Delegate=yes.";
    match warnings.is_empty() {
        true => Finding::ok("cgroups", "memory and CPU limits can be enforced"),
        false => Finding::warning("cgroups", warnings.join("; "), ADVICE),
    }
}

pub async fn java() -> Finding {
    let advice = format!("Install Java {OLDEST_JAVA} or later, and put it in PATH or set JAVA_HOME. {ONLY_FOR_SPARK}");
    let home = std::env::var("JAVA_HOME").ok().filter(|home| !home.is_empty());
    let Some(java) = find_java(home.as_deref()) else {
        let detail =
            home.map_or("there is no java in PATH".to_owned(), |home| format!("JAVA_HOME, {home}, has no bin/java"));
        return Finding::warning("Java", detail, advice);
    };
    let asked = Command::new(&java).arg("-version").stdin(Stdio::null()).kill_on_drop(true).output();
    let answer = tokio::time::timeout(JAVA_TIMEOUT, asked).await.ok().and_then(Result::ok);
    match answer.and_then(|answer| major_version(&String::from_utf8_lossy(&answer.stderr))) {
        Some(version @ OLDEST_JAVA..) => Finding::ok("Java", format!("version {version}, at {}", java.display())),
        Some(version) => Finding::warning("Java", format!("{} is version {version}", java.display()), advice),
        None => Finding::warning("Java", format!("{} does not say its version", java.display()), advice),
    }
}

/// Up to 8, versions began with `1.`.
fn major_version(banner: &str) -> Option<u32> {
    let version = banner.split_once(" version \"")?.1;
    version.strip_prefix("1.").unwrap_or(version).split(|digit: char| !digit.is_ascii_digit()).next()?.parse().ok()
}

pub fn spark() -> Finding {
    let mut spec = SparkSpec::default();
    match spec.locate_home() {
        Ok(()) => Finding::ok("Spark", spec.home.unwrap_or_default()),
        Err(cause) => Finding::warning("Spark", cause, ONLY_FOR_SPARK),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cli::doctor::finding::Verdict;

    #[test]
    fn a_disk_that_is_nearly_full_is_reported() {
        let verdicts = [63, 64, 1023, 1024].map(|free| free_space(Size(free)).verdict);
        assert!(verdicts == [Verdict::Problem, Verdict::Warning, Verdict::Warning, Verdict::Ok]);
    }

    #[test]
    fn both_of_javas_numberings_are_read() {
        let banners = ["java version \"1.8.0_402\"", "Picked up X\nopenjdk version \"21\" 2023-09-19", "no runtime"];
        assert_eq!(banners.map(major_version), [Some(8), Some(21), None]);
    }
}
