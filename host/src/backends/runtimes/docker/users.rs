//! Lets a container run as another user than its image expects.

use std::path::Path;

use super::client::Client;
use super::options::Options;
use crate::model::contract::CallResult;

const PASSWD: &str = "/etc/passwd";
const MAX_PASSWD_BYTES: u64 = 1 << 20;

impl Client {
    /// Before the start. The user can then write to the working folder, and has a name, without which Hadoop does not start.
    pub async fn add_user(&self, engine_id: &str, user: &str, options: &Options) -> CallResult<()> {
        let folder = self.working_folder(engine_id).await?;
        // What is mounted is the machine's, and not ours to change.
        let is_mounted = |path: &str| options.mounts.iter().any(|mount| Path::new(path).starts_with(&mount.target));
        if folder != "/" && !is_mounted(&folder) {
            self.open_to_all(engine_id, Path::new(&folder)).await?;
        }
        let (uid, gid) = user.split_once(':').unwrap_or((user, "0"));
        let (Ok(uid), false) = (uid.parse::<u32>(), is_mounted(PASSWD)) else { return Ok(()) };
        let found = self.get(engine_id, PASSWD, MAX_PASSWD_BYTES).await?;
        let Some((_, mut users)) = found.filter(|(header, users)| {
            header.entry_type().is_file() && header.entry_size().is_ok_and(|size| size == users.len() as u64)
        }) else {
            return Ok(());
        };
        if String::from_utf8_lossy(&users).lines().any(|line| line.split(':').nth(2) == Some(&uid.to_string())) {
            return Ok(());
        }
        users.truncate(users.trim_ascii_end().len());
        users.extend(format!("\nuser{uid}:x:{uid}:{}::/tmp:/bin/sh\n", gid.parse::<u32>().unwrap_or(0)).bytes());
        self.put(engine_id, Path::new(PASSWD), tar::EntryType::Regular, 0o644, &users).await
    }
}
