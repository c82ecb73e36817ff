//! Instance types from a CSV file.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::de::{self, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use crate::model::fleet::InstanceType;
use crate::model::table::{Column, ResourceColumns, Table};
use crate::util::files::locate;

const NAME: &[&str] = &["name", "instance_type", "type"];
const PRICE: &[&str] = &["price_per_hour", "price"];
const SPOT_PRICE: &[&str] = &["spot_price"];
const MAX_INSTANCES: &[&str] = &["max_instances"];

/// Written as a table, or as its path alone.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Catalog {
    pub path: PathBuf,
    /// Names, in which `*` stands for any text. Without any, every row is taken.
    #[serde(default)]
    pub include: Vec<String>,
    #[serde(default)]
    pub exclude: Vec<String>,
    /// For the rows that name no zone.
    #[serde(default)]
    pub zones: Vec<String>,
    /// Also offers, as spot, each row that has a `spot_price`.
    #[serde(default)]
    pub spot: bool,
    /// That of its rows. Without it, `default`.
    pub pool: Option<String>,
}

impl Catalog {
    /// Every row of a file.
    pub fn read(path: &Path) -> Result<Vec<InstanceType>> {
        Self::read_with(path, false)
    }

    fn read_with(path: &Path, takes_spot: bool) -> Result<Vec<InstanceType>> {
        read_types(&Table::read(path, NAME, &[PRICE, SPOT_PRICE, MAX_INSTANCES].concat())?, takes_spot)
    }

    /// The entries, completed by the rows of their names, and then the other rows that are included.
    /// No entry may have `zones` left.
    pub(super) fn add_to(&self, entries: &mut Vec<InstanceType>, folder: &Path) -> Result<()> {
        let path = locate(folder, &self.path);
        let mut rows = Self::read_with(&path, self.spot)?;
        rows.iter_mut().for_each(|row| row.pool.clone_from(&self.pool));
        let mut rows = spread(&rows, |_| self.zones.iter().cloned().map(Some).collect());
        *entries = spread(entries, |entry| {
            let replaced = rows.iter().filter(|row| row.name == entry.name && market(row) == market(entry));
            replaced.map(|row| row.zone.clone()).collect()
        });
        for entry in entries.iter_mut() {
            let namesakes = rows.iter().filter(|row| row.name == entry.name);
            let closest = namesakes.min_by_key(|row| (market(row) != market(entry), row.zone != entry.zone));
            closest.into_iter().for_each(|row| complete(entry, row));
        }
        keep_matching(&mut rows, &self.include).with_context(|| format!("catalog.include, in {}", path.display()))?;
        rows.retain(|row| !self.exclude.iter().any(|pattern| matches(pattern, &row.name)));
        ensure!(!rows.is_empty(), "catalog.exclude leaves none of the instance types in {}", path.display());

        rows.retain(|row| entries.iter().all(|entry| key(entry) != key(row)));
        entries.extend(rows);
        Ok(())
    }
}

/// Repeats a type that names no zone in each of its zones, if it has any, but for those that a namesake names.
fn spread(types: &[InstanceType], zones_of: impl Fn(&InstanceType) -> Vec<Option<String>>) -> Vec<InstanceType> {
    let named: HashSet<_> = types.iter().filter(|given| given.zone.is_some()).map(key).collect();
    let copies = |given: &InstanceType| {
        let zones = if given.zone.is_none() { zones_of(given) } else { Vec::new() };
        if zones.is_empty() {
            return vec![given.clone()];
        }
        let copies = zones.into_iter().map(|zone| InstanceType { zone, ..given.clone() });
        copies.filter(|copy| !named.contains(&key(copy))).collect()
    };
    types.iter().flat_map(copies).collect()
}

/// What tells one offering from another.
fn key(given: &InstanceType) -> (String, Option<String>, String) {
    (given.name.clone(), given.zone.clone(), market(given).to_owned())
}

fn market(given: &InstanceType) -> &str {
    given.market.as_deref().unwrap_or("on-demand")
}

/// Keeps the types whose names match a pattern, if there are patterns. One that matches nothing is a mistake.
pub fn keep_matching(types: &mut Vec<InstanceType>, patterns: &[String]) -> Result<()> {
    for pattern in patterns {
        ensure!(types.iter().any(|known| matches(pattern, &known.name)), "no instance type matches {pattern:?}");
    }
    types.retain(|known| patterns.is_empty() || patterns.iter().any(|pattern| matches(pattern, &known.name)));
    Ok(())
}

fn matches(pattern: &str, name: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == name };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = name.strip_prefix(start).and_then(|name| name.strip_suffix(end));
    between.and_then(|text| middle.split('*').try_fold(text, |text, part| Some(text.split_once(part)?.1))).is_some()
}

fn complete(entry: &mut InstanceType, row: &InstanceType) {
    entry.resources.0 = row.resources.0.clone().into_iter().chain(std::mem::take(&mut entry.resources.0)).collect();
    entry.labels = row.labels.clone().into_iter().chain(std::mem::take(&mut entry.labels)).collect();
    entry.arch = entry.arch.take().or(row.arch.clone());
    entry.price = entry.price.or(row.price);
    entry.max_instances = entry.max_instances.or(row.max_instances);
    if entry.market.is_none() && market(row) == market(entry) {
        // Or the row's instances would drift.
        entry.market.clone_from(&row.market);
    }
}

fn read_types(table: &Table, takes_spot: bool) -> Result<Vec<InstanceType>> {
    let (name, sizes) = (table.required(NAME)?, ResourceColumns::of(table)?);
    let (arch, price) = (table.column(&["arch", "architecture"])?, table.column(PRICE)?);
    let (zone, market) =
        (table.column(&["zone"])?.or(table.column(&["availability_zone"])?), table.column(&["market"])?);
    let (limit, spot_price) = (table.column(MAX_INSTANCES)?, table.column(SPOT_PRICE)?);
    let region = table.column(&["region"])?;
    let optional = [&arch, &price, &zone, &market, &limit, &spot_price].into_iter().flatten();
    let labels = table.other_columns(&optional.chain(sizes.columns()).chain([&name]).collect::<Vec<_>>());

    let mut lines = HashMap::new();
    let rows = table.map(|row| {
        let text = |column: &Option<Column>| Some(row.text(column.as_ref()?)?.to_owned());
        let label = |column: &Column| Some((column.name.clone(), row.text(column)?.to_owned()));
        let money = |column: &Option<Column>| {
            let millionths = column.as_ref().map(|price| row.amount(price, 1e6)).transpose()?.flatten();
            anyhow::Ok(millionths.map(|millionths| millionths as f64 / 1e6))
        };
        let read = InstanceType {
            name: row.text(&name).with_context(|| format!("{} is empty", name.name))?.to_owned(),
            zone: text(&zone),
            market: text(&market),
            arch: text(&arch).map(Into::into),
            labels: labels.iter().filter_map(label).collect(),
            resources: sizes.read(row)?,
            price: money(&price)?,
            max_instances: limit.as_ref().map(|limit| row.count(limit)).transpose()?.flatten(),
            ..InstanceType::default()
        };
        ensure!(read.resources.memory().is_some_and(|memory| memory.0 > 0), "{} has no memory", read.name);
        if let Some(first) = lines.insert(key(&read), row.line) {
            let advice = if region.is_some() { "; keep the rows of one region" } else { "" };
            bail!("{} is also on line {first}, with the same zone and market{advice}", read.name);
        }
        let spot_price = money(&spot_price)?;
        let spot = spot_price.filter(|_| takes_spot && self::market(&read) != "spot");
        let spot =
            spot.map(|price| InstanceType { market: Some("spot".to_owned()), price: Some(price), ..read.clone() });
        // One that has only a spot price cannot be had otherwise.
        let is_offered = read.price.is_some() || spot_price.is_none() || price.is_none();
        Ok(is_offered.then_some(read).into_iter().chain(spot))
    })?;
    Ok(rows.into_iter().flatten().collect())
}

pub(super) fn path_or_table<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Catalog>, D::Error> {
    input.deserialize_any(Catalog::default()).map(Some)
}

impl<'de> Visitor<'de> for Catalog {
    type Value = Self;

    fn expecting(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str("the path of a CSV file, or a table with `path` and `include`")
    }

    fn visit_str<E>(self, path: &str) -> Result<Self, E> {
        Ok(Self { path: path.into(), ..self })
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self, A::Error> {
        Self::deserialize(de::value::MapAccessDeserializer::new(map))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::file::ConfigFile;
    use crate::model::units::Size;

    const TYPES: &str = "name,vcpus,memory_mib,gpus,arch,price_per_hour,gpu_model
        m5.large,2,8192,0,x86_64,0.096,
        m5.metal,96,393216,0,x86_64,4.608,
        g5g.xlarge,4,8192,1,aarch64,0.42,T4G";

    fn resolve(settings: &str, csv: &str) -> Result<Vec<InstanceType>> {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("types.csv"), csv).unwrap();
        let file = ConfigFile::parse(&format!("data_dir = '.'\nprovider.kind = 'sim'\n{settings}"))?;
        Ok(ConfigFile { folder: folder.path().to_owned(), ..file }.resolve(Size(0))?.instance_types)
    }

    fn names(settings: &str, csv: &str) -> Vec<String> {
        let name = |read: InstanceType| [Some(read.name), read.zone, read.market].into_iter().flatten().collect();
        resolve(settings, csv).unwrap().into_iter().map(name).map(|parts: Vec<_>| parts.join("/")).collect()
    }

    #[test]
    fn a_row_becomes_a_type_and_its_other_columns_labels() {
        let read = resolve("catalog = 'types.csv'", TYPES).unwrap();
        let InstanceType { resources, price, arch, labels, .. } = &read[2];
        assert_eq!(serde_json::to_string(resources).unwrap(), r#"{"cpus":4,"gpus":1,"memory":"8GiB"}"#);
        assert_eq!((*price, arch.as_ref().unwrap().to_string()), (Some(0.42), "arm64".to_owned()));
        assert_eq!((labels.len(), &*labels["gpu_model"], read[0].labels.len()), (1, "T4G", 0));
    }

    #[test]
    fn skypilots_catalogue_keeps_its_gpus_zones_and_prices() {
        let csv =
            "InstanceType,AcceleratorName,AcceleratorCount,vCPUs,MemoryGiB,Price,SpotPrice,Region,AvailabilityZone
            plain,,,2.0,8.0,0.1,,north-1,north-1a
            fast,A10G,1.0,4.0,16.0,$0.384,0.2,north-1,north-1b";
        let fast = resolve("catalog = 'types.csv'", csv).unwrap().pop().unwrap();
        assert_eq!(serde_json::to_string(&fast.resources).unwrap(), r#"{"cpus":4,"gpus":1,"memory":"16GiB"}"#);
        assert_eq!((fast.price, &*fast.labels["accelerator_name"]), (Some(0.384), "A10G"));
        assert_eq!(names("catalog = 'types.csv'", csv), ["plain/north-1a", "fast/north-1b"]);
        let with_spot = resolve("catalog = { path = 'types.csv', spot = true }", csv).unwrap();
        assert_eq!((with_spot.len(), with_spot[2].market.as_deref(), with_spot[2].price), (3, Some("spot"), Some(0.2)));
    }

    #[test]
    fn a_column_that_may_count_gpus_is_no_label_and_only_a_price_is_money() {
        for (csv, cause) in [
            ("name,memory_gib,GPU cards\nt,1,2", "gpu_cards may count GPUs"),
            ("name,memory_gib\nt,$1", "this is no price"),
        ] {
            let error = format!("{:#}", resolve("catalog = 'types.csv'", csv).unwrap_err());
            assert!(error.contains(cause), "{error}");
        }
        assert_eq!(
            resolve("catalog = 'types.csv'", "name;memory_gib;price\nt;1;0,384 €").unwrap()[0].price,
            Some(0.384)
        );
    }

    #[test]
    fn patterns_choose_rows_and_zones_multiply_them() {
        let chosen = "[catalog]\npath = 'types.csv'\ninclude = ['m*.*']\nexclude = ['*.metal']\nzones = ['a', 'b']";
        assert_eq!(names(chosen, TYPES), ["m5.large/a", "m5.large/b"]);
        let markets = "name,memory_gib,zone,market,max_instances\nt,1,a,spot,3\nt,1,a,,";
        assert_eq!(names("catalog = 'types.csv'", markets), ["t/a/spot", "t/a"]);
        assert_eq!(resolve("catalog = 'types.csv'", markets).unwrap()[0].max_instances, Some(3));
        assert_eq!([matches("a*a", "a"), matches("a*b*c", "acbc"), matches("*b*b*", "abc")], [false, true, false]);
    }

    #[test]
    fn an_entry_takes_from_its_row_what_it_leaves_out() {
        let settings = "catalog = 'types.csv'\ninstance_types = [{ name = 'm5.metal', resources.memory = '1g' }]";
        let read = resolve(settings, TYPES).unwrap();
        assert_eq!(names(settings, TYPES), ["m5.metal", "m5.large", "g5g.xlarge"]);
        assert_eq!(serde_json::to_string(&read[0].resources).unwrap(), r#"{"cpus":96,"memory":"1GiB"}"#);
        assert_eq!(read[0].price, Some(4.608));
    }

    fn prices(entries: &str, csv: &str) -> Vec<String> {
        let settings = format!("catalog = {{ path = 'types.csv', zones = ['a', 'b'] }}\ninstance_types = [{entries}]");
        let priced = names(&settings, csv).into_iter().zip(resolve(&settings, csv).unwrap());
        priced.map(|(name, read)| format!("{name} {}", read.price.unwrap())).collect()
    }

    #[test]
    fn an_entry_replaces_the_rows_of_its_zones_or_inherits_theirs() {
        let general = "name,memory_gib,price\nt,1,1";
        assert_eq!(prices("{ name = 't', price = 5 }", general), ["t/a 5", "t/b 5"]);
        assert_eq!(prices("{ name = 't', zone = 'b', price = 5 }", general), ["t/b 5", "t/a 1"]);
        assert_eq!(prices("{ name = 't', zones = ['b', 'c'], price = 5 }", general), ["t/b 5", "t/c 5", "t/a 1"]);
        let both = "{ name = 't', price = 5 }, { name = 't', zone = 'a', price = 7 }";
        assert_eq!(prices(both, general), ["t/b 5", "t/a 7"]);

        let zoned = "name,memory_gib,zone,price\nt,1,,1\nt,1,b,2\nt,1,c,3";
        for entries in ["", "{ name = 't', taints = ['x'] }"] {
            assert_eq!(prices(entries, zoned), ["t/a 1", "t/b 2", "t/c 3"]);
        }
    }

    #[test]
    fn no_market_is_the_same_as_on_demand() {
        let markets = "name,memory_gib,zone,market,price\nt,1,a,spot,1\nt,1,a,on-demand,2";
        assert_eq!(prices("{ name = 't' }", markets), ["t/a/on-demand 2", "t/a/spot 1"]);
        let plain = "name,memory_gib,zone,price\nt,1,a,2";
        assert_eq!(prices("{ name = 't', market = 'on-demand' }", plain), ["t/a/on-demand 2"]);
        assert_eq!(prices("{ name = 't', market = 'spot', price = 1 }", plain), ["t/spot 1", "t/a 2"]);
    }

    #[test]
    fn a_mistake_is_named() {
        for (settings, csv, cause) in [
            ("catalog = 'other.csv'", TYPES, "other.csv"),
            ("catalog = { path = 'types.csv', includ = [] }", TYPES, "includ`"),
            ("catalog = { path = 'types.csv', include = ['m5'] }", TYPES, "no instance type matches \"m5\""),
            ("catalog = { path = 'types.csv', exclude = ['*'] }", TYPES, "leaves none"),
            ("catalog = 'types.csv'", "name,memory_mib\na,1\na,2", "line 3: a is also on line 2"),
            ("catalog = 'types.csv'", "name,memory_mib,market\na,1,\na,2,on-demand", "line 3: a is also on line 2"),
            ("catalog = 'types.csv'", "name,memory_mib\na,0", "line 2: a has no memory"),
            (
                "catalog = 'types.csv'",
                "name,memory_mib,max_instances\na,1,1.5",
                "line 2: max_instances: 1.5 is not a count",
            ),
        ] {
            let error = format!("{:#}", resolve(settings, csv).unwrap_err());
            assert!(error.contains(cause), "{error}");
        }
    }

    #[test]
    fn fuzz_catalogues_and_patterns() {
        crate::util::fuzz::fuzz(
            &[TYPES, "type;memory_gib;zone;market;max_instances;price\nt;1,5;a;spot;3;0,25"],
            |text| {
                let table = Table::parse("types.csv", text, NAME, &[PRICE, MAX_INSTANCES].concat());
                let Ok(types) = table.and_then(|table| read_types(&table, true)) else { return false };
                assert!(crate::config::pools::largest_memory(&types).is_ok());
                assert_eq!(types.iter().map(key).collect::<HashSet<_>>().len(), types.len());
                assert!(
                types
                    .iter()
                    .all(|read| matches(&read.name, &read.name) && matches(&format!("*{}*", read.name), &read.name))
            );
                true
            },
        );
    }
}
