//! Passwords for registries.

use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result, bail, ensure};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE;
use bollard::auth::DockerCredentials;
use tokio::process::Command;

use super::config::RegistryConfig;
use crate::backends::runtimes::image::Image;
use crate::util::files::{locate, locate_program};

pub struct Credentials {
    accounts: Vec<Account>,
    folder: PathBuf,
}

struct Account {
    prefix: String,
    username: String,
    password: Source,
}

enum Source {
    File(PathBuf),
    Variable(String),
    Command(String, Vec<String>),
}

/// It has no `Debug`, so that it cannot reach a log.
pub struct Login {
    /// The value of `X-Registry-Auth`.
    pub header: String,
    password: String,
}

impl Login {
    /// An engine may quote what it was sent.
    pub fn conceal(&self, text: &str) -> String {
        text.replace(&self.header, "***").replace(&self.password, "***")
    }
}

impl Credentials {
    pub fn new(registries: &[RegistryConfig], folder: &Path) -> Result<Self> {
        let account = |registry: &RegistryConfig| {
            let RegistryConfig { prefix, username, password_file, password_env, password_command } = registry.clone();
            ensure!(
                Image::try_from(prefix.trim_end_matches('/').to_owned()).is_ok(),
                "runtime.registries: a prefix is the start of an image's name, such as \"registry.example.com\""
            );
            let password = match (password_file, password_env, password_command.as_deref()) {
                (Some(path), None, None) => Source::File(locate(folder, path)),
                (None, Some(name), None) => Source::Variable(name),
                (None, None, Some([program, arguments @ ..])) => Source::Command(program.clone(), arguments.to_vec()),
                _ => bail!("runtime.registries: give {prefix} one of password_file, password_env and password_command"),
            };
            Ok(Account { prefix, username, password })
        };
        Ok(Self { accounts: registries.iter().map(account).collect::<Result<_>>()?, folder: folder.to_owned() })
    }

    pub async fn login(&self, image: &Image) -> Result<Option<Login>> {
        let matching = self.accounts.iter().filter(|account| image.is_under(&account.prefix));
        let Some(Account { prefix, username, password }) = matching.max_by_key(|account| account.prefix.len()) else {
            return Ok(None);
        };
        let password = self.fetch(password).await.with_context(|| format!("cannot get the password for {prefix}"))?;
        let credentials = DockerCredentials {
            username: Some(username.clone()),
            password: Some(password.clone()),
            serveraddress: Some(image.registry().unwrap_or_default().to_owned()),
            ..Default::default()
        };
        let header = URL_SAFE.encode(serde_json::to_string(&credentials)?);
        Ok(Some(Login { header, password }))
    }

    async fn fetch(&self, source: &Source) -> Result<String> {
        let text = match source {
            Source::File(path) => crate::util::text::read(path)?,
            Source::Variable(name) => {
                std::env::var(name).ok().with_context(|| format!("{name} is not set in the server's environment"))?
            }
            Source::Command(program, arguments) => {
                let mut command = Command::new(locate_program(&self.folder, program));
                command.args(arguments).current_dir(&self.folder).stdin(Stdio::null()).kill_on_drop(true);
                let output = command.output().await.with_context(|| format!("cannot run {program}"))?;
                ensure!(output.status.success(), "{program} failed ({}); run it yourself to see why", output.status);
                String::from_utf8_lossy(&output.stdout).into_owned()
            }
        };
        let password = text.trim_end_matches(['\r', '\n']);
        ensure!(!password.is_empty(), "it is empty");
        Ok(password.to_owned())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[tokio::test]
    async fn the_longest_prefix_gives_the_password_and_other_images_get_none() {
        let registry = |prefix: &str, password: &str| {
            let fields = json!({"prefix": prefix, "username": "me", "password_command": ["echo", password]});
            serde_json::from_value(fields).unwrap()
        };
        let registries = [registry("r.example/team", "narrow"), registry("r.example", "wide")];
        let credentials = Credentials::new(&registries, Path::new(".")).unwrap();
        let login = async |image: &str| credentials.login(&image.to_owned().try_into().unwrap()).await.unwrap();
        assert_eq!(login("r.example/team/app").await.unwrap().password, "narrow");
        assert_eq!(login("r.example/app").await.unwrap().conceal("sent wide"), "sent ***");
        assert!(login("r.example.org/app").await.is_none());
    }
}
