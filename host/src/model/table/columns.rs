//! What columns are called, and the units that their names give.

use super::number::Mark;

#[derive(Clone, Debug)]
pub struct Column {
    pub name: String,
    pub(super) index: usize,
    /// The decimal mark, if the file shows which it is.
    pub(super) mark: Option<Mark>,
}

/// A column's name, and what turns its numbers into the component's units.
pub type Unit = (&'static str, f64);

pub const MEMORY: &[Unit] = &[("memory_mib", 1.0), ("memory_gib", 1024.0)];
pub const OTHERS: [(&str, &[Unit]); 3] = [
    ("cpus", &[("vcpus", 1000.0), ("vcpu", 1000.0), ("cpus", 1000.0), ("cpu", 1000.0), ("cpu_milli", 1.0)]),
    (
        "gpus",
        &[
            ("gpus", 1000.0),
            ("gpu", 1000.0),
            ("gpu_milli", 1.0),
            ("gpu_count", 1000.0),
            ("num_gpu", 1000.0),
            ("num_gpus", 1000.0),
            ("accelerator_count", 1000.0),
        ],
    ),
    ("disk", &[("disk_mib", 1.0), ("disk_gib", 1024.0)]),
];

pub fn is_size(column: &str) -> bool {
    OTHERS.iter().flat_map(|(_, units)| *units).chain(MEMORY).any(|(name, _)| *name == column)
}

/// Names that other programs write as one word, such as SkyPilot's `InstanceType`.
const COMPOUND_NAMES: [&str; 7] = [
    "accelerator_count",
    "accelerator_name",
    "availability_zone",
    "instance_type",
    "memory_gib",
    "memory_mib",
    "spot_price",
];

/// `Memory (MiB)` as `memory_mib`.
pub fn column_name(cell: &str) -> String {
    let words = cell.split(|character: char| !character.is_alphanumeric()).filter(|word| !word.is_empty());
    let name = words.collect::<Vec<_>>().join("_").to_lowercase();
    COMPOUND_NAMES.iter().find(|known| known.replace('_', "") == name).map_or(name, |known| (*known).to_owned())
}
