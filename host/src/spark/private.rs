//! Settings can hold credentials under any name. So only those that are known to be harmless are shown to readers, or put
//! on a command line, where every user of the machine sees them. The others travel in a file.

use super::conf::{self, Conf};
use crate::model::spec::GroupSpec;

const SECRET_WORDS: [&str; 9] =
    ["secret", "passw", "token", "credential", ".key.", "_key", "accesskey", "apikey", ".sas."];

/// For Spark's own pages and logs, whose default misses Azure's and Google's keys.
pub(super) const REDACTION: (&str, &str) =
    ("spark.redaction.regex", "(?i)secret|passw|token|credential|[._]key([._]|$)|accesskey|apikey|[.]sas[.]");

/// A number, a size or a time is harmless in these.
const OWN_PREFIXES: [&str; 20] = [
    "blockManager.",
    "broadcast.",
    "connect.",
    "cores.",
    "default.",
    "deploy.",
    "driver.",
    "dynamicAllocation.",
    "executor.",
    "locality.",
    "memory.",
    "network.",
    "port.",
    "rpc.",
    "shuffle.",
    "sql.",
    "storage.",
    "task.",
    "ui.",
    "worker.",
];

/// These hold names and paths, which are harmless unless a URL has a user or a query.
const NAMING_KEYS: [&str; 29] = [
    "app.name",
    "archives",
    "connect.grpc.binding.address",
    "connect.grpc.binding.port",
    "driver.bindAddress",
    "driver.blockManager.port",
    "driver.extraClassPath",
    "driver.extraLibraryPath",
    "driver.host",
    "driver.port",
    "eventLog.dir",
    "executor.extraClassPath",
    "executor.extraLibraryPath",
    "executorEnv.PYTHONPATH",
    "files",
    "io.compression.codec",
    "jars",
    "jars.ivy",
    "jars.packages",
    "network.crypto.cipher",
    "pyspark.driver.python",
    "pyspark.python",
    "scheduler.mode",
    "serializer",
    "sql.extensions",
    "sql.session.timeZone",
    "sql.warehouse.dir",
    "submit.pyFiles",
    "ui.port",
];

/// A driver insists on a secret among its settings, but then uses the variable.
pub(super) const PLACEHOLDER: (&str, &str) = ("spark.authenticate.secret", "from-environment");
const VARIABLE: &str = "BERTH_SPARK_SETTINGS";

/// Fills a file with what Spark would have read in its place, `$1`, and then the variable. The file has no name, and is
/// open as [`FILE`], so nothing else can read it and nothing stays behind.
const WRITE_FILE: &str = "file=$(mktemp) && exec 8>\"$file\" 9<\"$file\" && rm \"$file\" && \
    { cat \"${1:-$SPARK_CONF_DIR/spark-defaults.conf}\" 2>/dev/null; printf '\\n%s' \"$BERTH_SPARK_SETTINGS\"; } >&8 && \
    unset BERTH_SPARK_SETTINGS && shift && exec \"$@\" 8>&-";
const FILE: &str = "/dev/fd/9";

pub(crate) fn looks_secret(key: &str) -> bool {
    let key = format!("{}.", key.to_lowercase());
    SECRET_WORDS.iter().any(|word| key.contains(word))
}

fn is_harmless(key: &str, value: &str) -> bool {
    let name = key.strip_prefix("spark.").unwrap_or(key);
    let unit = value.trim_start_matches(|digit: char| digit.is_ascii_digit() || ".-".contains(digit));
    let is_amount =
        unit.len() < value.len() && unit.len() <= 3 && unit.chars().all(|letter| letter.is_ascii_alphabetic());
    [PLACEHOLDER, REDACTION].contains(&(key, value))
        || conf::boolean(value).is_ok()
        // In a file, Spark would trim it away.
        || value.trim().is_empty()
        || is_amount && !looks_secret(key) && OWN_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
        || NAMING_KEYS.contains(&name) && !value.contains(['@', '?'])
}

impl Conf {
    /// Takes out all that is not known to be harmless.
    pub(crate) fn take_private(&mut self) -> Self {
        Self(self.0.extract_if(.., |key, value| !is_harmless(key, value)).collect())
    }

    /// As the text of a properties file.
    pub(crate) fn to_properties(&self) -> String {
        let escape = |text: &str| text.replace('\\', "\\\\").replace('\n', "\\n").replace('\r', "\\r");
        let key = |key: &str| {
            [" ", "\t", "=", ":"].iter().fold(escape(key), |key, end| key.replace(end, &format!("\\{end}")))
        };
        self.0.iter().map(|(name, value)| format!("{}={}\n", key(name), escape(value))).collect()
    }
}

/// Has the group's program read these settings from a file, on top of the file `base`. The option that names
/// it becomes word `at` of the command.
pub(super) fn pass_in_file(group: &mut GroupSpec, settings: &Conf, at: usize, base: Option<&str>) {
    if settings.0.is_empty() && base.is_none() {
        return;
    }
    group.env.insert(VARIABLE.to_owned(), settings.to_properties());
    group.command.splice(at..at, ["--properties-file", FILE].map(str::to_owned));
    group.command.splice(..0, ["sh", "-c", WRITE_FILE, "sh", base.unwrap_or_default()].map(str::to_owned));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_known_to_be_harmless_is_shown() {
        let harmless = [
            ("spark.jars", "/opt/tokenizer.jar"),
            ("spark.executor.memory", "4g"),
            ("spark.sql.shuffle.partitions", "200"),
            ("spark.acme.enabled", "true"),
        ];
        let private = [
            ("spark.hadoop.fs.azure.account.key.lake.dfs.core.windows.net", "c2VzYW1l"),
            ("spark.jars.repositories", "https://ann:sesame@maven.example"),
            ("spark.files", "https://lake.example/a.csv?sig=sesame"),
            ("spark.sql.catalog.db.password", "1234"),
            ("spark.acme.pin", "1234"),
            ("spark.driver.extraJavaOptions", "-Dpw=sesame"),
        ];
        let mut all = Conf::of(harmless.into_iter().chain(private));
        assert_eq!((all.take_private(), all), (Conf::of(private), Conf::of(harmless)));
    }

    #[test]
    fn a_file_gives_back_what_was_written_to_it() {
        let settings = Conf::of([("spark.a b:c=d", "x\\y\n#z é"), ("spark.e", "=f")]);
        assert_eq!(crate::spark::properties::parse(&settings.to_properties()).unwrap(), settings.0);
    }
}
