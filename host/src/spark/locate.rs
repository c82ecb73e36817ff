//! Finds Spark on this machine.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::spec::SparkSpec;
use crate::util::files::find_program;

const HOW_TO_GET_SPARK: &str =
    "run `pip install pyspark`, or unpack a release from spark.apache.org and set SPARK_HOME to it";

/// Finds the package without importing it, which takes seconds.
const FIND_PYSPARK: &str = "import importlib.util, sys; print(importlib.util.find_spec('pyspark').submodule_search_locations[0]); print(sys.executable)";

impl SparkSpec {
    /// Fills in `home`, from `SPARK_HOME` or an installed pyspark, and `JAVA_HOME`. Checks that both can run.
    pub fn locate(&mut self) -> Result<(), String> {
        self.locate_home()?;
        if let Some(java_home) = variable("JAVA_HOME") {
            self.env.entry("JAVA_HOME".to_owned()).or_insert(java_home);
        }
        let advice = "Spark needs Java: install version 17 or later, and put it in PATH or set JAVA_HOME to it";
        find_java(self.env.get("JAVA_HOME").map(String::as_str)).map(drop).ok_or_else(|| advice.to_owned())
    }

    pub(crate) fn locate_home(&mut self) -> Result<(), String> {
        self.home = self.home.take().or_else(|| variable("SPARK_HOME"));
        if self.home.is_none() {
            let (home, python) = find_pyspark().ok_or_else(|| format!("cannot find Spark: {HOW_TO_GET_SPARK}"))?;
            self.home = Some(home);
            self.python_executable.get_or_insert(python);
        }
        if let Some(home) = &mut self.home {
            let absolute = std::path::absolute(&*home).ok().filter(|path| path.join("bin/spark-class").is_file());
            let absolute = absolute.ok_or_else(|| {
                format!("there is no Spark in {home}, which lacks bin/spark-class: {HOW_TO_GET_SPARK}")
            })?;
            *home = absolute.components().collect::<PathBuf>().to_string_lossy().into_owned();
        }
        Ok(())
    }

    /// Takes out all that `locate` can fill in, which differs from one shell to the next.
    pub(crate) fn forget_location(&mut self) {
        (self.home, self.python_executable) = (None, None);
        self.env.remove("JAVA_HOME");
    }
}

/// The one that Spark's scripts would run.
pub(crate) fn find_java(java_home: Option<&str>) -> Option<PathBuf> {
    find_program(if java_home.is_some() { "bin/java" } else { "java" }, Path::new(java_home.unwrap_or_default()))
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

/// The package's folder, and the Python that has it.
fn find_pyspark() -> Option<(String, String)> {
    let candidates = variable("PYSPARK_PYTHON").into_iter().chain(["python3".to_owned(), "python".to_owned()]);
    candidates.into_iter().find_map(|python| {
        let output = Command::new(python).args(["-c", FIND_PYSPARK]).stdin(Stdio::null()).output().ok()?;
        let text = String::from_utf8(output.stdout).ok()?;
        let (home, python) = text.trim().split_once('\n')?;
        Some((home.to_owned(), python.to_owned()))
    })
}
