//! What only Linux offers. Elsewhere a container is just its process group.

pub use imp::*;

#[cfg(target_os = "linux")]
mod imp {
    use std::path::PathBuf;
    use std::{fs, io};

    use rustix::process::{self, Signal};

    /// Works even after an upgrade has replaced the file.
    pub fn own_executable() -> io::Result<PathBuf> {
        Ok("/proc/self/exe".into())
    }

    /// Has orphaned descendants become our children, so that none escapes by leaving its process group.
    pub fn become_supervisor() -> io::Result<()> {
        // Not "berth", so that `pkill berth` ends the server and spares the containers.
        rustix::thread::set_name(c"supervisor")?;
        Ok(process::set_child_subreaper(Some(process::getpid()))?)
    }

    /// Safe between fork and exec.
    pub fn die_with_parent() -> io::Result<()> {
        Ok(process::set_parent_process_death_signal(Some(Signal::KILL))?)
    }

    pub fn children() -> Vec<i32> {
        let own_pid = std::process::id().to_string();
        // The parent is the second field after the name, which may itself hold brackets and spaces.
        processes_where("stat", |stat| {
            let stat = String::from_utf8_lossy(stat);
            stat.rsplit_once(')').and_then(|(_, fields)| fields.split_whitespace().nth(1)) == Some(&own_pid)
        })
    }

    /// The processes that were started with this `NAME=value` in their environment.
    pub fn processes_with_variable(entry: &str) -> Vec<i32> {
        processes_where("environ", |environ| environ.split(|byte| *byte == 0).any(|found| found == entry.as_bytes()))
    }

    fn processes_where(file: &str, matches: impl Fn(&[u8]) -> bool) -> Vec<i32> {
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        pids.filter(|pid| fs::read(format!("/proc/{pid}/{file}")).is_ok_and(|content| matches(&content))).collect()
    }
}

#[cfg(not(target_os = "linux"))]
mod imp {
    use std::io;
    use std::path::PathBuf;

    pub fn own_executable() -> io::Result<PathBuf> {
        std::env::current_exe()
    }

    pub fn become_supervisor() -> io::Result<()> {
        Ok(())
    }

    pub fn die_with_parent() -> io::Result<()> {
        Ok(())
    }

    pub fn children() -> Vec<i32> {
        Vec::new()
    }

    pub fn processes_with_variable(_entry: &str) -> Vec<i32> {
        Vec::new()
    }
}
