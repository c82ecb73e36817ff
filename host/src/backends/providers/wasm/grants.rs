//! What a plugin may use, checked and made ready once.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use wasmtime_wasi::{FsPerms, WasiCtxBuilder};

use super::config::{Config, Folder};
use super::origin::OriginPattern;
use crate::model::mask::Mask;
use crate::model::units::{Size, Span};
use crate::util::files;

/// Above what the console keeps, whose end matters most.
const LONGEST_TEXT: usize = 32 << 10;

pub struct Grants {
    /// `provider` or `runtime`, for naming a setting.
    pub section: &'static str,
    pub http_hosts: Vec<OriginPattern>,
    pub memory: Size,
    pub deadline: Span,
    env: BTreeMap<String, String>,
    secrets: Mask,
    folders: Vec<Folder>,
}

impl Grants {
    pub fn resolve(config: &Config, section: &'static str, base: &Path) -> Result<Self> {
        for (key, span) in [("deadline", config.deadline), ("poll_every", config.poll_every)] {
            ensure!(!span.0.is_zero(), "{section}.{key} must be above zero");
        }
        let mut env = config.env.clone();
        for name in &config.secret_env {
            ensure!(!name.contains('='), "{section}.secret_env takes names only; set the values in the environment");
            ensure!(!config.env.contains_key(name), "{name} is in both {section}.env and {section}.secret_env");
            // Not the error itself, which can quote the value.
            let unset = |_| anyhow!("{section}.secret_env names {name}, which is not set in the server's environment");
            env.insert(name.clone(), std::env::var(name).map_err(unset)?);
        }
        let locate = |folder: &Folder| Folder { path: files::locate(base, &folder.path), ..folder.clone() };
        Ok(Self {
            section,
            http_hosts: config.http_hosts.clone(),
            memory: config.memory,
            deadline: config.deadline,
            secrets: Mask::new(config.secret_env.iter().map(|name| env[name].as_str())),
            env,
            folders: config.folders.iter().map(locate).collect(),
        })
    }

    /// Beyond what is granted, the plugin has clocks and random numbers.
    pub fn wasi(&self) -> Result<WasiCtxBuilder> {
        let mut wasi = WasiCtxBuilder::new();
        wasi.allow_tcp(false).allow_udp(false).allow_ip_name_lookup(false);
        for (name, value) in &self.env {
            wasi.env(name, value);
        }
        for Folder { path, at, writable } in &self.folders {
            let permissions = if *writable { FsPerms::ReadWrite } else { FsPerms::ReadOnly };
            let opened = wasi.preopened_dir(path, at, permissions).map_err(anyhow::Error::from);
            opened.with_context(|| format!("cannot open {}, which {}.folders names", path.display(), self.section))?;
        }
        Ok(wasi)
    }

    /// Such as "provider.folders grants only /keys (read-only)".
    pub fn describe_folders(&self) -> String {
        let describe = |folder: &Folder| format!("{}{}", folder.at, if folder.writable { "" } else { " (read-only)" });
        match &self.folders.iter().map(describe).collect::<Vec<_>>()[..] {
            [] => format!("{}.folders grants none", self.section),
            folders => format!("{}.folders grants only {}", self.section, folders.join(", ")),
        }
    }

    /// Makes what a plugin said fit to be logged and shown.
    pub fn scrub(&self, text: &str) -> String {
        let text = self.secrets.hide(text.to_owned());
        text[..text.floor_char_boundary(LONGEST_TEXT)]
            .replace(|letter: char| letter.is_control() && letter != '\n', " ")
    }
}
