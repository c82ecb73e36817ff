//! Folders of an instance that a container asks for, and those that the configuration allows.

use std::path::{Component, Path, PathBuf};

use serde::Deserialize;

#[derive(Debug, PartialEq)]
pub struct Mount {
    pub source: PathBuf,
    pub target: PathBuf,
    pub read_only: bool,
}

/// `/path`, then `/*` to include what is beneath it, then `:ro`.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct AllowedMount {
    path: PathBuf,
    and_beneath: bool,
    read_only: bool,
}

impl TryFrom<String> for AllowedMount {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let (path, read_only) = text.strip_suffix(":ro").map_or((&*text, false), |path| (path, true));
        let and_beneath = path.ends_with("/*");
        let path = plain_path(if and_beneath { path.trim_end_matches('*') } else { path })?;
        Ok(Self { path, and_beneath, read_only })
    }
}

impl AllowedMount {
    fn covers(&self, source: &Path) -> bool {
        if self.and_beneath { source.starts_with(&self.path) } else { source == self.path }
    }
}

/// The engine follows symbolic links, so no container may be able to write on the way to another's source.
pub fn check_list(allowed: &[AllowedMount]) -> Result<(), String> {
    for writable in allowed.iter().filter(|entry| !entry.read_only) {
        let is_exposed = |other: &&AllowedMount| {
            let is_beneath = other.path.starts_with(&writable.path) && other.path != writable.path;
            is_beneath || other.and_beneath && other.covers(&writable.path)
        };
        if let Some(other) = allowed.iter().find(is_exposed) {
            return Err(format!(
                "runtime.allowed_mounts: a container that writes to {} could put a link there, and another could then \
                 mount any folder through the entry for {}; add :ro, or list separate folders one by one",
                writable.path.display(),
                other.path.display(),
            ));
        }
    }
    Ok(())
}

pub fn parse(list: &str, allowed: &[AllowedMount]) -> Result<Vec<Mount>, String> {
    parse_within(list, allowed, "runtime.allowed_mounts")
}

/// Holds a group's mounts to a further list, which is the value of `setting`.
pub fn check_mounts(list: &str, allowed: &[AllowedMount], setting: &str) -> Result<(), String> {
    parse_within(list, allowed, setting).map(drop)
}

fn parse_within(list: &str, allowed: &[AllowedMount], setting: &str) -> Result<Vec<Mount>, String> {
    let mut mounts = Vec::<Mount>::new();
    for text in list.split(',').map(str::trim).filter(|text| !text.is_empty()) {
        let (source, target, read_only) = match text.split(':').collect::<Vec<_>>()[..] {
            [source, target] | [source, target, "rw"] => (source, target, false),
            [source, target, "ro"] => (source, target, true),
            _ => return Err(format!("{text:?} is not a mount; write it like /data:/data or /data:/data:ro")),
        };
        let mount = Mount { source: plain_path(source)?, target: free_target(target, &mounts)?, read_only };
        match allowed.iter().filter(|entry| entry.covers(&mount.source)).map(|entry| entry.read_only).min() {
            None => return Err(format!("{source} is not in the server's {setting}")),
            Some(true) if !read_only => {
                return Err(format!("{setting} allows {source} only for reading; add :ro"));
            }
            Some(_) => {}
        }
        mounts.push(mount);
    }
    Ok(mounts)
}

pub fn free_target(text: &str, others: &[Mount]) -> Result<PathBuf, String> {
    let target = plain_path(text)?;
    if target.parent().is_none() || others.iter().any(|other| other.target == target) {
        return Err(format!("{text} is taken; give each mount a target of its own, other than /"));
    }
    Ok(target)
}

/// Podman passes a mount on as a line of CSV, so what has a meaning there is refused too.
fn plain_path(text: &str) -> Result<PathBuf, String> {
    let path = Path::new(text);
    if !path.is_absolute() || path.components().any(|part| part == Component::ParentDir) {
        return Err(format!("{text:?} must be an absolute path without \"..\""));
    }
    match text.chars().find(|character| character.is_control() || "\",:*".contains(*character)) {
        Some(character) => Err(format!("the path {text:?} cannot hold {character:?}")),
        None => Ok(path.components().collect()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mounts(list: &str) -> Result<Vec<Mount>, String> {
        parse(list, &["/one", "/tree/*:ro", "/out"].map(|text| text.to_owned().try_into().unwrap()))
    }

    #[test]
    fn what_is_allowed_is_mounted() {
        let mount =
            |source: &str, target: &str, read_only| Mount { source: source.into(), target: target.into(), read_only };
        assert_eq!(
            mounts("/one/:/a, /tree//x/./y:/b:ro,/out:/c:rw").unwrap(),
            [mount("/one", "/a", false), mount("/tree/x/y", "/b", true), mount("/out", "/c", false)]
        );
    }

    #[test]
    fn a_list_that_a_link_could_escape_is_refused() {
        let is_safe = |list: &[&str]| {
            check_list(&list.iter().map(|text| (*text).to_owned().try_into().unwrap()).collect::<Vec<_>>()).is_ok()
        };
        assert!(is_safe(&["/a", "/a:ro", "/b", "/c/*:ro", "/d:ro", "/d/out"]));
        for list in [&["/a/*"][..], &["/a/*:ro", "/a/out"], &["/a", "/a/b:ro"], &["/a", "/a/*:ro"]] {
            assert!(!is_safe(list), "{list:?}");
        }
    }

    #[test]
    fn anything_else_is_refused_with_the_cause() {
        for (list, cause) in [
            ("/one/sub:/a", "allowed_mounts"),
            ("/trees:/a:ro", "allowed_mounts"),
            ("/tree/x:/a", "add :ro"),
            ("/tree/../etc:/a:ro", "\"..\""),
            ("one:/a", "absolute"),
            ("/one", "write it like"),
            ("/one:/a:z", "write it like"),
            ("/one:/a\"b", "cannot hold"),
            ("/one:/", "taken"),
            ("/one:/a,/one:/a/", "taken"),
        ] {
            let error = mounts(list).unwrap_err();
            assert!(error.contains(cause), "{list}: {error}");
        }
    }

    #[test]
    fn fuzz_mounts() {
        crate::util::fuzz::fuzz(&["/one/:/a, /tree//x/./y:/b:ro,/out:/c:rw"], |text| {
            let Ok(mounts) = mounts(text) else { return false };
            for Mount { source, read_only, .. } in mounts {
                let source = source.to_str().unwrap();
                let is_in_tree = format!("{source}/").starts_with("/tree/") && !format!("{source}/").contains("/../");
                assert!(["/one", "/out"].contains(&source) || is_in_tree && read_only, "{source}");
            }
            true
        });
    }
}
