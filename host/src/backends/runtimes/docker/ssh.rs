//! The command line of the system's `ssh`, and the host keys that were trusted on first use.

use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tokio::process::Command;

use super::config::{HostKeys, SshConfig};
use super::endpoint::SshTarget;
use crate::model::file_names;
use crate::util::files::locate;

/// They come first, so they win over the user's configuration.
const FIXED_OPTIONS: [&str; 13] = [
    "BatchMode=yes",
    "ClearAllForwardings=no",
    "ControlPath=none",
    "ExitOnForwardFailure=yes",
    "ForwardAgent=no",
    "ForwardX11=no",
    // The least at which it says why the engine's socket cannot be opened.
    "LogLevel=INFO",
    "RemoteCommand=none",
    "RequestTTY=no",
    "ServerAliveCountMax=3",
    "ServerAliveInterval=10",
    "StreamLocalBindMask=0177",
    "UpdateHostKeys=no",
];

/// A socket's whole path has about 100 bytes.
const MAX_SOCKET_FOLDER_BYTES: usize = 80;

pub struct Ssh {
    arguments: Vec<String>,
    /// Has a file for each instance, if keys are trusted on first use.
    first_keys: Option<PathBuf>,
    sockets: PathBuf,
}

impl Ssh {
    pub fn new(config: &SshConfig, folder: &Path, data_dir: &Path) -> Result<Self> {
        let existing = |key: &str, path: &Path| {
            let path = locate(folder, path);
            let found = fs::metadata(&path).with_context(|| format!("runtime.ssh.{key}: {}", path.display()));
            found.map(|_| path)
        };
        let mut arguments = Vec::from(FIXED_OPTIONS.map(|option| format!("-o{option}")));
        if let Some(path) = &config.config_file {
            arguments.extend(["-F".to_owned(), existing("config_file", path)?.display().to_string()]);
        }
        if let Some(path) = &config.identity_file {
            arguments.push(path_option("IdentityFile", &existing("identity_file", path)?)?);
            arguments.push("-oIdentitiesOnly=yes".to_owned());
        }
        if let Some(path) = &config.known_hosts_file {
            ensure!(
                config.host_keys == HostKeys::Known,
                "runtime.ssh: host_keys = \"first-use\" keeps its own files; leave out known_hosts_file"
            );
            arguments.extend(only_known_hosts(&existing("known_hosts_file", path)?)?);
        }
        let data_dir = std::path::absolute(data_dir)?;
        let sockets = data_dir.join(file_names::SSH_SOCKETS);
        // Those of a server that was killed.
        let _ = fs::remove_dir_all(&sockets);
        let first_keys = (config.host_keys == HostKeys::FirstUse).then(|| data_dir.join(file_names::SSH_HOST_KEYS));
        Ok(Self { arguments, first_keys, sockets })
    }

    /// The file that holds this instance's key, if keys are trusted on first use.
    pub fn key_file(&self, instance_id: &str) -> Option<PathBuf> {
        let escape = |byte: u8| match byte {
            b'a'..=b'z' | b'0'..=b'9' | b'-' => char::from(byte).to_string(),
            _ => format!("_{byte:02x}"),
        };
        Some(self.first_keys.as_ref()?.join(instance_id.bytes().map(escape).collect::<String>()))
    }

    pub fn forget_key(&self, instance_id: &str) {
        if let Some(file) = self.key_file(instance_id) {
            // Most instances have none.
            let _ = fs::remove_file(file);
        }
    }

    /// A new folder that only this user can enter: whoever reaches a socket in it is root on an instance.
    pub fn socket_folder(&self) -> io::Result<PathBuf> {
        let name = format!("berth-{:016x}", getrandom::u64().map_err(io::Error::other)?);
        let mut folder = self.sockets.join(&name);
        if folder.as_os_str().len() > MAX_SOCKET_FOLDER_BYTES {
            folder = std::env::temp_dir().join(name);
        } else {
            fs::create_dir_all(&self.sockets)?;
        }
        DirBuilder::new().mode(0o700).create(&folder).map(|()| folder)
    }

    /// Forwards `local_socket` to the engine's. The remote command is still to be added.
    pub fn command(&self, target: &SshTarget, key_file: Option<&Path>, local_socket: &str) -> io::Result<Command> {
        let mut command = Command::new("ssh");
        command.args(&self.arguments);
        match key_file {
            None => command.arg("-oStrictHostKeyChecking=yes"),
            Some(file) => {
                self.first_keys.iter().try_for_each(fs::create_dir_all)?;
                // Under one alias, an instance keeps its key when its address changes.
                command.args(["-oStrictHostKeyChecking=accept-new", "-oHostKeyAlias=instance", "-oCheckHostIP=no"]);
                command.args(only_known_hosts(file)?)
            }
        };
        command.args(target.user.iter().flat_map(|user| ["-l", user]));
        command.args(target.port.map(|port| format!("-p{port}")));
        command.args(["-L", &format!("{local_socket}:{}", target.socket), "--", &target.host]);
        Ok(command)
    }
}

fn only_known_hosts(file: &Path) -> io::Result<[String; 2]> {
    Ok([path_option("UserKnownHostsFile", file)?, "-oGlobalKnownHostsFile=/dev/null".to_owned()])
}

/// `ssh` splits an option's value at spaces, and expands what follows a `%`. Nothing keeps it from expanding `${...}`.
fn path_option(name: &str, path: &Path) -> io::Result<String> {
    let path = path.display().to_string();
    if path.contains("${") || path.contains(char::is_control) {
        return Err(io::Error::other(format!("ssh would misread the path {path:?}; move the file elsewhere")));
    }
    let path = path.replace('\\', "\\\\").replace('"', "\\\"").replace('%', "%%");
    Ok(format!("-o{name}=\"{path}\""))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_one_value_with_nothing_to_expand() {
        let option = |path| path_option("IdentityFile", Path::new(path));
        assert_eq!(option(r#"/a b/"%h\"#).unwrap(), r#"-oIdentityFile="/a b/\"%%h\\""#);
        assert!(option("/${HOME}").is_err() && option("/a\nb").is_err());
    }

    #[test]
    fn an_instances_id_cannot_name_a_file_elsewhere() {
        let data_dir = tempfile::tempdir().unwrap();
        let config = SshConfig { host_keys: HostKeys::FirstUse, ..SshConfig::default() };
        let ssh = Ssh::new(&config, data_dir.path(), data_dir.path()).unwrap();
        assert_eq!(ssh.key_file("../i-1").unwrap(), data_dir.path().join("ssh/host-keys/_2e_2e_2fi-1"));
    }
}
