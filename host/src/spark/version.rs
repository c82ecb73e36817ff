//! Finds a cluster's version of Spark, and refuses what that cannot do.

use std::fs;
use std::path::Path;

use super::spec::SparkSpec;

/// Major and minor.
type Version = (u32, u32);

const OLDEST: Version = (3, 5);
/// Before it, the Connect server is no part of Spark's package, and lets anybody in.
const WITH_CONNECT: Version = (4, 0);

impl SparkSpec {
    /// With where that was read. `None` if it cannot be told without starting a container.
    fn version(&self, is_local: bool) -> Option<(Version, &String)> {
        match (self.home.as_ref().filter(|_| is_local), self.options.get("image")) {
            (Some(home), _) => of_installation(Path::new(home)).zip(Some(home)),
            (None, image) => image.and_then(|image| of_image(image)).zip(image),
        }
    }

    pub(super) fn is_spark_4(&self, is_local: bool) -> bool {
        self.version(is_local).is_some_and(|(version, _)| version.0 >= 4)
    }

    /// Whether the installation on this machine has a jar whose name starts so. Some builds leave some out.
    pub(super) fn has_jar(&self, start: &str) -> bool {
        self.home.iter().flat_map(|home| jars(Path::new(home))).any(|name| name.starts_with(start))
    }

    /// It passes a version that is unknown.
    pub(super) fn check_version(&self, is_local: bool) -> Result<(), String> {
        let Some((version @ (major, minor), place)) = self.version(is_local) else { return Ok(()) };
        let has = format!("{place} has Spark {major}.{minor}");
        if version < OLDEST {
            return Err(format!("Berth needs Spark 3.5 or later, and {has}"));
        }
        if self.connect && version < WITH_CONNECT {
            return Err(format!("Spark Connect needs Spark 4, and {has}; leave `connect` out, or upgrade"));
        }
        Ok(())
    }
}

/// By a name such as `jars/spark-core_2.13-4.0.1.jar`.
fn of_installation(home: &Path) -> Option<Version> {
    jars(home).find_map(|jar| parse(jar.strip_prefix("spark-core_")?.split_once('-')?.1))
}

fn jars(home: &Path) -> impl Iterator<Item = String> + use<> {
    fs::read_dir(home.join("jars")).into_iter().flatten().filter_map(|jar| jar.ok()?.file_name().into_string().ok())
}

/// Only the official images' tags are known to be Spark's version.
fn of_image(image: &str) -> Option<Version> {
    let (name, tag) = image.split('@').next()?.rsplit_once(':')?;
    let is_official = ["spark", "apache/spark", "library/spark"].contains(&name.trim_start_matches("docker.io/"));
    parse(tag).filter(|_| is_official)
}

fn parse(text: &str) -> Option<Version> {
    let mut numbers = text.split(['.', '-']).map(str::parse);
    Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_official_images_tag_gives_its_version_and_no_other_does() {
        let check = |image: &str| {
            let options = [("image".to_owned(), image.to_owned())].into();
            SparkSpec { connect: true, options, ..SparkSpec::default() }.check_version(false)
        };
        assert!(check("apache/spark:3.5.6-python3").unwrap_err().contains("Connect needs Spark 4"));
        assert!(check("docker.io/library/spark:3.4.1@sha256:1").unwrap_err().contains("3.5 or later"));
        for image in ["apache/spark:4.0.0", "spark:latest", "team/spark:1.2", "host:5000/spark"] {
            assert_eq!(check(image), Ok(()));
        }
    }
}
