//! Measures the figures in `docs/performance.md`, on the real server over HTTP. Linux only.

mod boots;
mod compiling;
mod failover;
mod million;
mod peers;
mod requests;
mod scale;
mod server;
mod table;
mod tenants;

use std::path::PathBuf;

use clap::Parser;
use peers::Peers;

type Measurement = fn(&Peers);

const MEASUREMENTS: [(&str, Measurement); 18] = [
    ("place", scale::place),
    ("tenants", scale::place_for_tenants),
    ("one-more", requests::one_more),
    ("clients", requests::many_clients),
    ("restart", scale::restart),
    ("footprint", scale::footprint),
    ("measuring", scale::measuring),
    ("tenfold", scale::tenfold),
    ("million", million::million),
    ("compiling", compiling::compiling),
    ("during-plan", requests::during_a_plan),
    ("behind-queue", requests::behind_a_queue),
    ("scarce", tenants::scarce),
    ("flood", tenants::flood),
    ("boots", boots::overlapping_boots),
    ("plugin", boots::overlapping_launches),
    ("postgres", failover::placement),
    ("takeover", failover::takeover),
];

/// cargo bench --bench figures -- [OPTIONS] [NAME]...
#[derive(Parser)]
struct Arguments {
    /// Measure only these
    #[arg(value_parser = MEASUREMENTS.map(|(name, _)| name))]
    names: Vec<String>,
    /// A JSON report of Nomad or Kubernetes at the same size, from the workspace's root. Can be repeated
    #[arg(long, value_name = "FILE")]
    peer: Vec<PathBuf>,
    /// Configure this many tenants, with quotas, and spread the requests over them
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    tenants: Option<u32>,
    /// Cargo passes it.
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> anyhow::Result<()> {
    let Arguments { names, peer, tenants, .. } = Arguments::parse();
    if let Some(count) = tenants {
        tenants::TENANTS.get_or_init(|| count);
    }
    let peers = Peers::read(&peer)?;
    table::header();
    for (name, measure) in MEASUREMENTS {
        if names.is_empty() || names.iter().any(|wanted| wanted == name) {
            measure(&peers);
        }
    }
    Ok(())
}
