//! Searches a container's working folder.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use crate::backends::files::{FileSearch, FoundFile};

/// So that a huge tree costs a bounded time.
const MOST_FOLDERS: usize = 10_000;

/// Follows no link, and passes over whatever cannot be read.
pub fn search(work: &Path, search: &mut FileSearch) {
    let mut folders = vec![search.folder.clone()];
    for _ in 0..MOST_FOLDERS {
        let Some(folder) = folders.pop() else { return };
        let mut entries: Vec<_> = fs::read_dir(work.join(&folder)).into_iter().flatten().flatten().collect();
        // Names that sort last tend to be the latest, and are taken first.
        entries.sort_by_key(fs::DirEntry::file_name);
        for entry in entries {
            let path = format!("{folder}/{}", entry.file_name().to_string_lossy());
            let Ok(about) = entry.metadata() else { continue };
            if about.is_dir() {
                folders.push(path);
            } else if about.is_file()
                && search.wants(&path, about.len())
                && let Ok(content) = read(&entry.path(), search.part.within(about.len()))
            {
                let modified = u64::try_from(about.mtime()).unwrap_or(0).saturating_mul(1000);
                search.add(FoundFile { path, modified, size: about.len(), content });
            }
        }
    }
}

fn read(path: &Path, (offset, length): (u64, u64)) -> io::Result<Vec<u8>> {
    let (mut file, mut content) = (File::open(path)?, Vec::new());
    file.seek(SeekFrom::Start(offset))?;
    file.take(length).read_to_end(&mut content)?;
    Ok(content)
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, UNIX_EPOCH};

    use super::*;

    #[test]
    fn the_ends_of_the_latest_files_are_found_and_links_are_not_followed() {
        let work = tempfile::tempdir().unwrap();
        for (path, text, second) in [
            ("apps/a/0/stderr", "oldest", 1),
            ("apps/a/1/stderr", "newest", 3),
            ("apps/b/0/stderr", "middle", 2),
            ("apps/b/0/app.jar", "other", 4),
            ("apps/b/1/stderr", "", 4),
            ("outside/stderr", "linked", 4),
        ] {
            let path = work.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(&path, text).unwrap();
            File::open(path).unwrap().set_modified(UNIX_EPOCH + Duration::from_secs(second)).unwrap();
        }
        std::os::unix::fs::symlink(work.path().join("outside"), work.path().join("apps/c")).unwrap();
        std::os::unix::fs::symlink(work.path().join("outside/stderr"), work.path().join("apps/stderr")).unwrap();

        let mut wanted = FileSearch {
            folder: "apps".into(),
            names: &["stderr"],
            most_files: 2,
            part: crate::backends::files::Part::Tail(3),
            found: Vec::new(),
        };
        search(work.path(), &mut wanted);
        let found: Vec<_> = wanted.found.iter().map(|file| (&*file.path, &*file.content)).collect();
        assert_eq!(found, [("apps/a/1/stderr", &b"est"[..]), ("apps/b/0/stderr", b"dle")]);
    }
}
