//! Reads what `--requirements` names into the lines of one `requirements.txt` that needs no other file.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use crate::util::text;

const DEEPEST_INCLUDE: usize = 16;

/// `send` gets each local package file, and says what the driver should call it.
pub fn read(paths: &[PathBuf], send: &mut dyn FnMut(&Path) -> Result<String>) -> Result<Vec<String>> {
    let mut lines = Vec::new();
    paths.iter().try_for_each(|path| add(path, 0, send, &mut lines)).context("--requirements")?;
    Ok(lines)
}

fn is_package_file(name: &str) -> bool {
    [".whl", ".tar.gz", ".zip"].iter().any(|ending| name.ends_with(ending)) && !name.contains("://")
}

fn add(
    path: &Path,
    depth: usize,
    send: &mut dyn FnMut(&Path) -> Result<String>,
    lines: &mut Vec<String>,
) -> Result<()> {
    if is_package_file(&path.to_string_lossy()) {
        lines.push(send(path)?);
        return Ok(());
    }
    ensure!(depth < DEEPEST_INCLUDE, "{} includes itself", path.display());
    let folder = path.parent().unwrap_or(path);
    for line in text::read_with_comments(path, |line| line.trim_start().starts_with('#'))?.replace("\\\n", " ").lines()
    {
        let line = format!(" {}", line.replace('\t', " "));
        let line = line.split(" #").next().unwrap_or_default().trim();
        let argument = |names: [&str; 2]| {
            names.iter().find_map(|name| line.strip_prefix(name)).map(|rest| rest.trim_start_matches([' ', '=']))
        };
        let is_local = |place: &&str| !place.contains("://");
        if let Some(other) = argument(["--requirement", "-r"]).filter(is_local) {
            add(&folder.join(other), depth + 1, send, lines)?;
        } else if let Some(other) = argument(["--constraint", "-c"]).filter(is_local) {
            lines.push(format!("-c {}", send(&folder.join(other))?));
        } else if is_package_file(line) && !line.starts_with('-') {
            // pip looks in the current folder, and people write them beside the file.
            lines.push(send(&Some(folder.join(line)).filter(|beside| beside.exists()).unwrap_or(line.into()))?);
        } else if line.starts_with('.') || argument(["--editable", "-e"]).is_some() {
            bail!(
                "{}: {line:?} cannot be sent as it is; name a wheel of it, or give its package's folder to --py-files",
                path.display()
            );
        } else if !line.is_empty() {
            lines.push(line.to_owned());
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines_of(main: &[u8]) -> Result<Vec<String>> {
        let folder = tempfile::tempdir()?;
        for (name, content) in [("main.txt", main), ("base.txt", b"six"), ("own-1-py3-none-any.whl", b"")] {
            std::fs::write(folder.path().join(name), content)?;
        }
        read(&[folder.path().join("main.txt")], &mut |path| Ok(format!("./{}", path.file_name().unwrap().display())))
    }

    #[test]
    fn includes_are_read_and_local_files_are_sent_however_the_file_was_saved() {
        let text = "# pins\n-r base.txt\n\na==1 \\\n--hash=x\t# why\n./own-1-py3-none-any.whl\n-c base.txt\nb @ https://x/b.whl#sha256=1\n";
        let utf_16: Vec<u8> =
            format!("\u{feff}{}", text.replace('\n', "\r\n")).encode_utf16().flat_map(u16::to_le_bytes).collect();
        for saved in [text.as_bytes(), &utf_16] {
            let expected =
                ["six", "a==1  --hash=x", "./own-1-py3-none-any.whl", "-c ./base.txt", "b @ https://x/b.whl#sha256=1"];
            assert_eq!(lines_of(saved).unwrap(), expected);
        }
    }

    #[test]
    fn what_cannot_travel_is_refused_by_name() {
        for (text, cause) in [
            ("-e .", "--py-files"),
            ("./lib", "./lib"),
            ("-r main.txt", "includes itself"),
            ("-r gone.txt", "gone.txt"),
        ] {
            let error = format!("{:#}", lines_of(text.as_bytes()).unwrap_err());
            assert!(error.contains(cause), "{error}");
        }
    }
}
