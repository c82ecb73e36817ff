//! The cap on a guest's memory.

use wasmtime::{ResourceLimiter, Result, bail};

pub struct MemoryCap {
    most_bytes: usize,
    pub used_bytes: usize,
}

impl MemoryCap {
    pub fn new(most_bytes: usize) -> Self {
        Self { most_bytes, used_bytes: 0 }
    }
}

impl ResourceLimiter for MemoryCap {
    /// It traps, since a guest that is merely refused would abort without saying why.
    fn memory_growing(&mut self, current: usize, desired: usize, _maximum: Option<usize>) -> Result<bool> {
        let wanted = (self.used_bytes - current).saturating_add(desired);
        if wanted > self.most_bytes {
            bail!("it needs more memory than component.memory = {}MiB", self.most_bytes >> 20);
        }
        self.used_bytes = wanted;
        Ok(true)
    }

    fn table_growing(&mut self, _current: usize, desired: usize, _maximum: Option<usize>) -> Result<bool> {
        Ok(desired <= self.most_bytes / size_of::<usize>())
    }
}
