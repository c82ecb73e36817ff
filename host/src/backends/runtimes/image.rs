//! The name of an image.

use std::fmt;

use serde::Deserialize;

/// Always with a tag or a digest, since an engine pulls every tag of a name that has neither.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(try_from = "String")]
pub struct Image(String);

impl TryFrom<String> for Image {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let is_part = |part: &str| {
            part.starts_with(|first: char| first.is_ascii_alphanumeric())
                && part.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
        };
        let has_version = text.rsplit('/').next().is_some_and(|last| last.contains(':'));
        let whole = if has_version { text.clone() } else { format!("{text}:latest") };
        if whole.len() > 512 || !text.split(['/', ':', '@']).all(is_part) {
            return Err(format!("{text:?} is not the name of an image, such as \"team/app:1.2\""));
        }
        Ok(Self(whole))
    }
}

impl Image {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// `None` for the engine's default registry.
    pub fn registry(&self) -> Option<&str> {
        let (first, _) = self.0.split_once('/')?;
        (first.contains(['.', ':']) || first == "localhost").then_some(first)
    }

    /// Only whole parts match, so that one registry's password never goes to another with a longer name or a port.
    pub fn is_under(&self, prefix: &str) -> bool {
        // A name with no path, such as `r.example:5000`, is an image of the default registry, whatever it looks like.
        let is_version = |rest: &str| rest.starts_with([':', '@']) && !rest.contains('/') && self.0.contains('/');
        self.0.strip_prefix(prefix.trim_end_matches('/')).is_some_and(|rest| rest.starts_with('/') || is_version(rest))
    }
}

impl fmt::Display for Image {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(out)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn image(text: &str) -> Image {
        text.to_owned().try_into().unwrap()
    }

    #[test]
    fn a_name_without_a_version_means_the_latest() {
        let names = ["a", "r.example:5000/a", "a:1", "a@sha256:00"].map(|name| image(name).0);
        assert_eq!(names, ["a:latest", "r.example:5000/a:latest", "a:1", "a@sha256:00"]);
        for name in ["", "a b", "a/../b", "a?x=1", "https://r.example/a", "a:", &"a".repeat(510)] {
            assert!(Image::try_from(name.to_owned()).is_err(), "{name}");
        }
    }

    #[test]
    fn a_prefix_matches_whole_parts() {
        let app = image("r.example/team/app:1");
        assert!(["r.example", "r.example/team/", "r.example/team/app"].iter().all(|prefix| app.is_under(prefix)));
        assert!(!["r", "r.example/te", "team", ""].iter().any(|prefix| app.is_under(prefix)));
        assert!(
            !["r.example:5000/app", "r.example", "r.example:5000"].iter().any(|name| image(name).is_under("r.example"))
        );
        assert_eq!((app.registry(), image("team/app").registry()), (Some("r.example"), None));
    }

    #[test]
    fn fuzz_images() {
        crate::util::fuzz::fuzz(&["r.example:5000/team/app:1.2", "a@sha256:00", "a"], |text| {
            let Ok(read) = Image::try_from(text.to_owned()) else { return false };
            assert_eq!(Image::try_from(read.to_string()).as_ref(), Ok(&read));
            assert!(read.registry().is_none_or(|registry| read.is_under(registry)));
            assert!(!read.as_str().contains(['?', '#', '%', ' ']) && !read.as_str().contains("/."));
            true
        });
    }
}
