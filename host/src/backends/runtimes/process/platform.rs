//! What only Linux offers. Elsewhere a container is just its process group.

pub use imp::*;
use rustix::process::{Pid, Signal, kill_process};

#[cfg(target_os = "linux")]
mod imp {
    use std::collections::HashMap;
    use std::path::PathBuf;
    use std::time::Duration;
    use std::{fs, io};

    use rustix::fs::{Mode, OFlags};
    use rustix::param::{clock_ticks_per_second, page_size};
    use rustix::process::{self, Signal};

    use crate::backends::runtimes::meter::Reading;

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

    /// Safe between fork and exec. It may be refused if the server's own is higher, and then that holds.
    pub fn adjust_oom_score(adjustment: &str) {
        let file = rustix::fs::open(c"/proc/self/oom_score_adj", OFlags::WRONLY | OFlags::CLOEXEC, Mode::empty());
        let _ = file.and_then(|file| rustix::io::write(file, adjustment.as_bytes()));
    }

    pub fn children() -> Vec<i32> {
        let own_pid = process::getpid().as_raw_pid();
        pids().filter(|pid| may_be_child(*pid, own_pid)).collect()
    }

    pub fn may_be_child(pid: i32, parent: i32) -> bool {
        Stat::read(pid).is_some_and(|stat| stat.parent == parent)
    }

    /// The processes that were started with this `NAME=value` in their environment.
    pub fn processes_with_variable(entry: &str) -> Vec<i32> {
        let has_entry = |environ: Vec<u8>| environ.split(|byte| *byte == 0).any(|found| found == entry.as_bytes());
        pids().filter(|pid| fs::read(format!("/proc/{pid}/environ")).is_ok_and(has_entry)).collect()
    }

    /// A supervisor adopts orphans, so these are all of its container's processes, with or without a cgroup.
    pub fn read_descendants(supervisor: i32) -> Option<Reading> {
        let mut families = HashMap::<i32, Vec<(i32, Stat)>>::new();
        for (pid, stat) in pids().filter_map(|pid| Some((pid, Stat::read(pid)?))) {
            families.entry(stat.parent).or_default().push((pid, stat));
        }
        let (mut ticks, mut memory_bytes) = (Stat::read(supervisor).map_or(0, |stat| stat.reaped_ticks), 0);
        let mut parents = vec![supervisor];
        while let Some(parent) = parents.pop() {
            for (pid, stat) in families.remove(&parent).unwrap_or_default() {
                ticks += stat.own_ticks + stat.reaped_ticks;
                memory_bytes += proportional_bytes(pid).unwrap_or(stat.resident_pages * page_size() as u64);
                parents.push(pid);
            }
        }
        Some(Reading { cpu_time: Duration::from_millis(ticks * 1000 / clock_ticks_per_second()), memory_bytes })
    }

    /// Counts a page that forked processes share, as Python's workers do, once in all.
    fn proportional_bytes(pid: i32) -> Option<u64> {
        let rollup = fs::read_to_string(format!("/proc/{pid}/smaps_rollup")).ok()?;
        let kib = rollup.lines().find_map(|line| line.strip_prefix("Pss:"))?.split_whitespace().next()?;
        kib.parse::<u64>().ok().map(|kib| kib << 10)
    }

    fn pids() -> impl Iterator<Item = i32> {
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
    }

    struct Stat {
        parent: i32,
        own_ticks: u64,
        /// Of the children that it has waited for.
        reaped_ticks: u64,
        resident_pages: u64,
    }

    impl Stat {
        fn read(pid: i32) -> Option<Self> {
            let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
            let stat = String::from_utf8_lossy(&stat);
            // The name, which is the second field, may itself hold brackets and spaces.
            let fields: Vec<&str> = stat.rsplit_once(')')?.1.split_whitespace().collect();
            let field = |number: usize| fields.get(number - 3)?.parse::<u64>().ok();
            Some(Self {
                parent: field(4)?.try_into().ok()?,
                own_ticks: field(14)? + field(15)?,
                reaped_ticks: field(16)? + field(17)?,
                resident_pages: field(24)?,
            })
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod imp {
    use std::io;
    use std::path::PathBuf;

    use crate::backends::runtimes::meter::Reading;

    pub fn own_executable() -> io::Result<PathBuf> {
        std::env::current_exe()
    }

    pub fn become_supervisor() -> io::Result<()> {
        Ok(())
    }

    pub fn die_with_parent() -> io::Result<()> {
        Ok(())
    }

    pub fn adjust_oom_score(_adjustment: &str) {}

    pub fn children() -> Vec<i32> {
        Vec::new()
    }

    pub fn may_be_child(_pid: i32, _parent: i32) -> bool {
        true
    }

    pub fn read_descendants(_supervisor: i32) -> Option<Reading> {
        None
    }

    pub fn processes_with_variable(_entry: &str) -> Vec<i32> {
        Vec::new()
    }
}

/// A process that has already gone is no error.
pub fn send_signal(pid: i32, signal: Signal) {
    if let Some(pid) = Pid::from_raw(pid.max(0)) {
        let _ = kill_process(pid, signal);
    }
}
