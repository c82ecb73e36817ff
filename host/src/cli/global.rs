//! The flags that every command takes.

use std::path::PathBuf;

use clap::{Args, ValueEnum};

#[derive(Args, Clone)]
#[command(next_help_heading = "Options of every command")]
pub struct Global {
    /// The server's configuration file [default: ~/.config/berth/berth.toml, unless a server or a data directory is named]
    #[arg(long, global = true, env = "BERTH_CONFIG", value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// The server's data directory [default: ~/.local/state/berth]
    #[arg(long, global = true, env = "BERTH_DATA_DIR", value_name = "DIR")]
    pub data_dir: Option<PathBuf>,
    /// The URL of a server elsewhere, or several with commas; BERTH_TOKEN gives its token
    #[arg(long, global = true, env = "BERTH_SERVER", value_name = "URL")]
    pub server: Option<String>,
    /// Trust this authority's certificate, or the server's own [default: the system's authorities]
    #[arg(long, global = true, env = "BERTH_CA_FILE", value_name = "FILE")]
    pub ca_file: Option<PathBuf>,
    /// How to print the result
    #[arg(short, long, global = true, value_enum, default_value_t = Format::Text, value_name = "FORMAT")]
    pub output: Format,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    Text,
    Json,
}

impl Global {
    /// Whoever names a server or a data directory means another fleet than that file's.
    pub fn or_usual_config(mut self) -> Self {
        if self.config.is_none() && self.server.is_none() && self.data_dir.is_none() {
            self.config = usual_config().filter(|path| path.exists());
        }
        self
    }

    /// The configuration file, unless a command would find it without being told.
    pub fn named_config(&self) -> Option<&PathBuf> {
        let is_found = self.server.is_none() && self.data_dir.is_none() && self.config == usual_config();
        self.config.as_ref().filter(|_| !is_found)
    }
}

/// Where `berth init` writes, and where the configuration is looked for if none is named.
pub fn usual_config() -> Option<PathBuf> {
    let configured = std::env::var_os("XDG_CONFIG_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    Some(configured.or_else(|| Some(std::env::home_dir()?.join(".config")))?.join("berth/berth.toml"))
}

pub fn variable(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("write it as NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}
