//! Memory and CPU limits through cgroups v1 or v2, wherever this user may create one.
//!
//! It is all plain files, so on a system without them it finds nothing, and limits go unenforced.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::backends::runtimes::bounds::Bounds;
use crate::util::files::if_found;

/// The unit beside the server's that is delegated to us for containers.
const CONTAINERS_UNIT: &str = "berth-containers.service";

/// In a unit that has them beside the server, its `DelegateSubgroup`.
const SERVER_SUBGROUP: &str = "berth-server";
const CPU_PERIOD_US: u64 = 100_000;

/// The kernel refuses a smaller quota.
const LEAST_CPU_QUOTA_US: u64 = 1000;
const MOST_CPU_WEIGHT: u64 = 10_000;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Version {
    V1,
    V2,
}

/// A cgroup under which we may create others.
#[derive(Debug, PartialEq)]
struct Parent {
    path: PathBuf,
    version: Version,
}

#[derive(Debug, Default, PartialEq)]
pub struct Cgroups {
    memory: Option<Parent>,
    cpu: Option<Parent>,
}

/// One container's cgroup in one hierarchy.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cgroup(PathBuf);

impl Cgroups {
    pub fn discover() -> Self {
        Self::discover_in(Path::new("/sys/fs/cgroup"), &fs::read_to_string("/proc/self/cgroup").unwrap_or_default())
    }

    fn discover_in(root: &Path, memberships: &str) -> Self {
        Self { memory: find_parent(root, memberships, "memory"), cpu: find_parent(root, memberships, "cpu") }
    }

    /// The limits that cannot be enforced.
    pub fn missing(&self) -> Vec<&'static str> {
        let controllers = [("memory", &self.memory), ("CPU", &self.cpu)];
        controllers.into_iter().filter(|(_, parent)| parent.is_none()).map(|(name, _)| name).collect()
    }

    /// Where [`Self::create`] will put the container's cgroups.
    pub fn paths(&self, container_id: &str, bounds: &Bounds) -> Vec<Cgroup> {
        let parents = self.parents(bounds).into_iter().flatten();
        let mut cgroups: Vec<_> = parents.map(|parent| parent.child(container_id)).collect();
        cgroups.dedup();
        cgroups
    }

    pub fn create(&self, container_id: &str, bounds: &Bounds) -> io::Result<()> {
        let [memory, cpu] = self.parents(bounds);
        memory.map_or(Ok(()), |parent| parent.bound_memory(container_id, bounds))?;
        cpu.map_or(Ok(()), |parent| parent.bound_cpu(container_id, bounds))
    }

    /// For memory, and for CPUs if there is anything to say of them.
    fn parents(&self, bounds: &Bounds) -> [Option<&Parent>; 2] {
        let cpu = self.cpu.as_ref().filter(|_| bounds.cpu_limit.is_some() || bounds.is_best_effort());
        match (self.memory.as_ref(), cpu) {
            // In v2 a process is in one cgroup only. The higher parent hands down all that the lower one does.
            (Some(memory), Some(cpu)) if [memory.version, cpu.version] == [Version::V2; 2] => {
                [Some(if memory.path.starts_with(&cpu.path) { cpu } else { memory }); 2]
            }
            (memory, cpu) => [memory, cpu],
        }
    }
}

impl Parent {
    fn child(&self, container_id: &str) -> Cgroup {
        Cgroup(self.path.join(format!("berth-{container_id}")))
    }

    fn bound_memory(&self, container_id: &str, bounds: &Bounds) -> io::Result<()> {
        let cgroup = self.child(container_id);
        let [most, requested] =
            [bounds.memory_limit, bounds.memory_request].map(|mib| mib.saturating_mul(1 << 20).to_string());
        let (limit, reservation, swap) = match self.version {
            Version::V1 => {
                ("memory.limit_in_bytes", "memory.soft_limit_in_bytes", ("memory.memsw.limit_in_bytes", most.as_str()))
            }
            Version::V2 => ("memory.max", "memory.low", ("memory.swap.max", "0")),
        };
        cgroup.set(limit, &most)?;
        // Not every kernel has these files.
        let _ = cgroup.set(swap.0, swap.1);
        let _ = cgroup.set(reservation, &requested);
        Ok(())
    }

    fn bound_cpu(&self, container_id: &str, bounds: &Bounds) -> io::Result<()> {
        let (cgroup, shares) = (self.child(container_id), bounds.cpu_shares());
        match self.version {
            Version::V1 => cgroup.set("cpu.shares", &shares.to_string())?,
            // What is 1024 in v1 is 100 here.
            Version::V2 => cgroup.set("cpu.weight", &(shares * 100).div_ceil(1024).min(MOST_CPU_WEIGHT).to_string())?,
        }
        let Some(milli_cpus) = bounds.cpu_limit else { return Ok(()) };
        let quota = (milli_cpus.saturating_mul(CPU_PERIOD_US) / 1000).max(LEAST_CPU_QUOTA_US);
        let set = match self.version {
            Version::V1 => cgroup.set("cpu.cfs_quota_us", &quota.to_string()),
            Version::V2 => cgroup.set("cpu.max", &format!("{quota} {CPU_PERIOD_US}")),
        };
        // A quota above the parent's is refused, and then the parent's holds.
        set.or_else(|error| if error.kind() == io::ErrorKind::InvalidInput { Ok(()) } else { Err(error) })
    }
}

impl Cgroup {
    /// A process joins by writing `0` to this.
    pub fn door(&self) -> io::Result<File> {
        File::options().write(true).open(self.0.join("cgroup.procs"))
    }

    pub fn members(&self) -> Vec<i32> {
        let pids = fs::read_to_string(self.0.join("cgroup.procs")).unwrap_or_default();
        pids.lines().filter_map(|pid| pid.parse().ok()).collect()
    }

    pub fn has_killed_for_memory(&self) -> bool {
        let counters = ["memory.oom_control", "memory.events"].map(|file| fs::read_to_string(self.0.join(file)));
        let mut kills =
            counters.iter().flatten().flat_map(|text| text.lines()).filter_map(|line| line.strip_prefix("oom_kill "));
        kills.any(|count| count != "0")
    }

    pub fn remove(&self) -> io::Result<()> {
        if_found(fs::remove_dir(&self.0)).map(drop)
    }

    fn set(&self, file: &str, value: &str) -> io::Result<()> {
        let path = self.0.join(file);
        let written = fs::create_dir_all(&self.0).and_then(|()| fs::write(&path, value));
        written.map_err(|error| io::Error::new(error.kind(), format!("cannot write {}: {error}", path.display())))
    }
}

/// `memberships` has a line `ID:CONTROLLERS:PATH` for each hierarchy; that of v2 names no controllers.
fn find_parent(root: &Path, memberships: &str, controller: &str) -> Option<Parent> {
    let hierarchies = || memberships.lines().filter_map(|line| line.split_once(':')?.1.split_once(":/"));
    if let Some((_, own)) = hierarchies().find(|(names, _)| names.split(',').any(|name| name == controller)) {
        // Inside a container, the mount starts at our own cgroup.
        let path = [root.join(controller).join(own), root.join(controller)].into_iter().find(|path| path.is_dir())?;
        return may_use(&path).then_some(Parent { path, version: Version::V1 });
    }
    // In v2 a cgroup with processes cannot hand controllers down, so ours becomes a sibling of the containers'.
    let own = root.join(hierarchies().find(|(names, _)| names.is_empty())?.1);
    let hands_down = |path: &Path| {
        let enabled = fs::read_to_string(path.join("cgroup.subtree_control")).unwrap_or_default();
        enabled.split_whitespace().any(|name| name == controller)
    };
    let unit = own.with_file_name(CONTAINERS_UNIT);
    // A process moves there only for whoever may write to the nearest cgroup above both.
    if hands_down(&unit) && may_use(&unit) && is_writable(&own.with_file_name("cgroup.procs")) {
        return Some(Parent { path: unit, version: Version::V2 });
    }
    if let Some(unit) = own.parent().filter(|_| own.ends_with(SERVER_SUBGROUP)) {
        // systemd leaves it to the service to hand its controllers down.
        let _ = File::options().append(true).open(unit.join("cgroup.subtree_control")).and_then(|mut file| {
            if hands_down(unit) { Ok(()) } else { file.write_all(format!("+{controller} ").as_bytes()) }
        });
    }
    let mut ancestors = own.ancestors().take_while(|path| path.starts_with(root));
    let path = ancestors.find(|path| hands_down(path)).filter(|path| may_use(path))?;
    Some(Parent { path: path.to_owned(), version: Version::V2 })
}

fn may_use(cgroup: &Path) -> bool {
    is_writable(cgroup) && is_writable(&cgroup.join("cgroup.procs"))
}

fn is_writable(path: &Path) -> bool {
    rustix::fs::access(path, rustix::fs::Access::WRITE_OK).is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backends::runtimes::bounds::tests::bounds;

    #[test]
    fn controllers_are_switched_on_only_in_our_own_unit() {
        let root = tree(&[("unit/cgroup.subtree_control", "")]);
        let enabled = |own: &str| {
            Cgroups::discover_in(root.path(), &format!("0::/unit/{own}"));
            fs::read_to_string(root.path().join("unit/cgroup.subtree_control")).unwrap()
        };
        assert_eq!([enabled("other"), enabled(SERVER_SUBGROUP)], ["", "+memory +cpu "]);
    }

    fn tree(files: &[(&str, &str)]) -> tempfile::TempDir {
        let root = tempfile::tempdir().unwrap();
        for (path, text) in files {
            fs::create_dir_all(root.path().join(path).parent().unwrap()).unwrap();
            fs::write(root.path().join(path), text).unwrap();
        }
        root
    }

    #[test]
    fn v2_limits_go_beside_our_own_cgroup_in_one_folder() {
        let root = tree(&[
            ("user/cgroup.procs", ""),
            ("user/cgroup.subtree_control", "cpuset cpu memory\n"),
            ("user/terminal/cgroup.subtree_control", ""),
        ]);
        let cgroups = Cgroups::discover_in(root.path(), "0::/user/terminal\n");
        cgroups.create("c", &bounds([32, 500], [64, 1500])).unwrap();

        let read = |file| fs::read_to_string(root.path().join("user/berth-c").join(file)).unwrap();
        assert_eq!(["memory.max", "memory.swap.max", "cpu.max"].map(read), ["67108864", "0", "150000 100000"]);
        assert_eq!(["memory.low", "cpu.weight"].map(read), ["33554432", "50"]);
        assert_eq!(cgroups.paths("c", &bounds([32, 500], [64, 1500])), [Cgroup(root.path().join("user/berth-c"))]);
    }

    #[test]
    fn v2_has_one_cgroup_for_a_container_even_if_cpu_is_handed_down_only_higher_up() {
        let root = tree(&[
            ("cgroup.procs", ""),
            ("cgroup.subtree_control", "cpu memory"),
            ("user/cgroup.procs", ""),
            ("user/cgroup.subtree_control", "memory"),
        ]);
        let (cgroups, best_effort) = (Cgroups::discover_in(root.path(), "0::/user/terminal"), bounds([0, 0], [64, 0]));
        cgroups.create("c", &best_effort).unwrap();

        let read = |file| fs::read_to_string(root.path().join("berth-c").join(file)).unwrap();
        assert_eq!(["memory.max", "memory.low", "cpu.weight"].map(read), ["67108864", "0", "1"]);
        assert_eq!(cgroups.paths("c", &best_effort), [Cgroup(root.path().join("berth-c"))]);
    }

    #[test]
    fn v1_limits_go_under_our_own_cgroup_in_each_hierarchy() {
        let root = tree(&[("memory/job/cgroup.procs", ""), ("cpu/cgroup.procs", "")]);
        let cgroups = Cgroups::discover_in(root.path(), "4:memory:/job\n3:cpuset:/\n1:cpu,cpuacct:/elsewhere\n0::/\n");
        cgroups.create("c", &bounds([1, 1], [1, 1])).unwrap();

        let read = |file| fs::read_to_string(root.path().join(file)).unwrap();
        assert_eq!(
            ["memory/job/berth-c/memory.limit_in_bytes", "cpu/berth-c/cpu.cfs_quota_us"].map(read),
            ["1048576", "1000"]
        );
        assert_eq!(
            ["memory/job/berth-c/memory.soft_limit_in_bytes", "cpu/berth-c/cpu.shares"].map(read),
            ["1048576", "20"]
        );
    }

    #[test]
    fn without_cgroups_both_limits_are_reported_missing() {
        assert_eq!(Cgroups::discover_in(tree(&[]).path(), "").missing(), ["memory", "CPU"]);
    }
}
