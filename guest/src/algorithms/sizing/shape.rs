//! Configurations as the model sees them, and the ways in which two can be alike.

use std::collections::BTreeMap;

use super::matrix::Matrix;
use crate::model::wit::{self, Configuration, Refusal};
use crate::model::{Offering, UNLIMITED};

/// For a type that names no CPUs: that of general-purpose machines.
const MIB_PER_CORE: f64 = 4096.0;

/// Before any history: twice the cores take 0.6 times as long.
const SCALING: f64 = -0.7;

/// One offering of each type: the cheapest, and on spot only if there is no other.
pub struct Catalog(BTreeMap<String, Offering>);

/// A configuration. `cores`, `memory` and `instances` are logarithms of its totals.
pub struct Shape {
    pub configuration: Configuration,
    family: String,
    cores: f64,
    pub memory: f64,
    instances: f64,
    /// Of all its instances, per hour, in millionths.
    pub price: Option<f64>,
    /// Whether that many can exist.
    pub is_available: bool,
}

impl Catalog {
    pub fn new(offerings: Vec<wit::Offering>) -> Result<Self, Refusal> {
        let mut offerings = offerings.into_iter().map(Offering::try_from).collect::<Result<Vec<_>, _>>()?;
        offerings
            .sort_by_key(|one| (one.label("market") == Some("spot"), one.price.unwrap_or(u64::MAX), one.key.clone()));
        let mut by_type = BTreeMap::<_, Offering>::new();
        for offering in offerings {
            let limit = offering.limit;
            // The first gives the price, and any may supply the instances.
            let first = by_type.entry(offering.key.instance_type.to_string()).or_insert(offering);
            first.limit = first.limit.zip(limit).map(|(one, other)| one.max(other));
        }
        Ok(Self(by_type))
    }

    pub fn has(&self, instance_type: &str) -> bool {
        self.0.contains_key(instance_type)
    }

    pub fn shape(&self, instance_type: &str, instances: u32) -> Option<Shape> {
        let offering = self.0.get(instance_type)?;
        let (count, memory) = (f64::from(instances), offering.capacity.memory as f64);
        let cores = match offering.capacity.get("cpus") {
            0 | UNLIMITED => memory / MIB_PER_CORE,
            thousandths => thousandths as f64 / 1000.0,
        };
        Some(Shape {
            configuration: Configuration { instance_type: instance_type.to_owned(), instances },
            family: offering.label("family").unwrap_or_else(|| family_of(instance_type)).to_owned(),
            cores: (cores * count).ln(),
            memory: (memory * count).ln(),
            instances: count.ln(),
            price: offering.price.map(|price| price as f64 * count),
            is_available: offering.limit.is_none_or(|limit| instances <= limit),
        })
    }
}

/// `m5` of `m5.large`, and `n2-standard` of `n2-standard-8`.
fn family_of(instance_type: &str) -> &str {
    instance_type.split_once('.').or(instance_type.rsplit_once('-')).map_or(instance_type, |(family, _)| family)
}

impl Shape {
    /// How its time compares with other shapes' before there is any history.
    pub fn expected_time(&self) -> f64 {
        SCALING * self.cores
    }

    fn cores_each(&self) -> f64 {
        self.cores - self.instances
    }

    fn memory_per_core(&self) -> f64 {
        self.memory - self.cores
    }
}

/// One way in which workloads differ.
pub struct Kernel {
    pub likeness: Matrix,
    /// Of log runtime, until the history shows otherwise.
    pub usual_variance: f64,
}

/// The last one is noise.
pub fn kernels(shapes: &[Shape]) -> Vec<Kernel> {
    let kernel = |usual_variance, likeness: &dyn Fn(&Shape, &Shape) -> f64| Kernel {
        usual_variance,
        likeness: Matrix::from_fn(shapes.len(), |row, column| likeness(&shapes[row], &shapes[column])),
    };
    let slope = |usual_variance, of: fn(&Shape) -> f64| {
        let mean = shapes.iter().map(of).sum::<f64>() / shapes.len() as f64;
        kernel(usual_variance, &|one, other| (of(one) - mean) * (of(other) - mean))
    };
    let same_family = |one: &Shape, other: &Shape| f64::from(one.family == other.family);
    let same_type =
        |one: &Shape, other: &Shape| f64::from(one.configuration.instance_type == other.configuration.instance_type);
    vec![
        slope(0.04, |shape| shape.cores),
        slope(0.01, Shape::memory_per_core),
        slope(0.003, Shape::cores_each),
        kernel(0.003, &same_family),
        kernel(0.02, &|one, other| nearness(one.cores - other.cores, 2.0)),
        kernel(0.02, &|one, other| nearness(one.memory - other.memory, 1.5)),
        kernel(0.005, &|one, other| nearness(one.instances - other.instances, 2.0)),
        kernel(0.005, &|one, other| {
            let apart = (one.cores - other.cores).hypot(one.cores_each() - other.cores_each());
            nearness(apart.hypot(one.memory_per_core() - other.memory_per_core()), 1.5)
        }),
        kernel(0.003, &|one, other| same_family(one, other) * nearness(one.cores - other.cores, 1.5)),
        kernel(0.002, &|one, other| same_type(one, other) * nearness(one.instances - other.instances, 1.5)),
        kernel(0.004, &|one, other| f64::from(one.configuration == other.configuration)),
    ]
}

/// The Matérn kernel of order 3/2, which allows bends as well as smooth curves.
fn nearness(distance: f64, reach: f64) -> f64 {
    let scaled = 3f64.sqrt() * distance.abs() / reach;
    (1.0 + scaled) * (-scaled).exp()
}
