//! Whose instances the files of the `static`, `local` and `sim` providers hold.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail};
use serde_json::Value;

use crate::admin::backup::contents::in_every_pool;
use crate::model::file_names::{LOCAL_INSTANCES, MACHINES, SIM_INSTANCES};
use crate::util::files::if_found;

const FILES: [&str; 3] = [MACHINES, LOCAL_INSTANCES, SIM_INSTANCES];

pub struct Records<'a> {
    root: &'a Path,
    owners: BTreeSet<String>,
}

impl<'a> Records<'a> {
    pub fn read(root: &'a Path) -> Result<Self> {
        let mut owners = BTreeSet::new();
        for path in in_every_pool(root, &FILES)?.iter().map(|name| root.join(name)) {
            let text = if_found(fs::read(&path)).with_context(|| format!("cannot read {}", path.display()))?;
            let entries =
                serde_json::Deserializer::from_slice(text.as_deref().unwrap_or_default()).into_iter::<Value>();
            entries.map_while(Result::ok).for_each(|entry| collect_owners(&entry, &mut owners));
        }
        Ok(Self { root, owners })
    }

    pub fn mention(&self, owner: Option<&str>) -> bool {
        owner.is_some_and(|owner| self.owners.contains(owner))
    }

    /// For a bare database, which brings no records of its own.
    pub fn refuse_if_only_anothers(&self, owner: Option<&str>) -> Result<()> {
        let Some(other) = self.owners.first().filter(|_| !self.mention(owner)) else { return Ok(()) };
        bail!(
            "the instances in {} are those of another fleet, {other}, so this one's would seem lost; \
             first move {} away, and put this fleet's own there if it has any; or restore a backup",
            self.root.display(),
            in_every_pool(self.root, &FILES)?
                .into_iter()
                .filter(|name| self.root.join(name).exists())
                .collect::<Vec<_>>()
                .join(" and "),
        )
    }
}

fn collect_owners(entry: &Value, owners: &mut BTreeSet<String>) {
    match entry {
        Value::Array(items) => items.iter().for_each(|item| collect_owners(item, owners)),
        // A lease or an instance. A machine's labels may have an `owner` too.
        Value::Object(fields) if fields.contains_key("token") && fields.contains_key("owner") => {
            owners.extend(entry["owner"].as_str().map(str::to_owned));
        }
        Value::Object(fields) => fields.values().for_each(|field| collect_owners(field, owners)),
        _ => {}
    }
}
