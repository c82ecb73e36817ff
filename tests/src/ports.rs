//! Ports for what a test starts and cannot hand a bound socket to.
//!
//! They lie above Berth's default range and below those that the system gives out, so nothing takes one by chance.

use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::ops::RangeInclusive;

const FIRST: u16 = 30_000;
const BLOCK: u16 = 40;
const BLOCKS: u16 = 69;

/// A listener on the port before the block marks it as taken, for other processes too, until this one ends.
fn claim_block() -> RangeInclusive<u16> {
    let claim = |port| Some((port, TcpListener::bind((Ipv4Addr::LOCALHOST, port)).ok()?));
    let (port, marker) = (0..BLOCKS).find_map(|block| claim(FIRST + block * BLOCK)).expect("a block is free");
    std::mem::forget(marker);
    port + 1..=port + BLOCK - 1
}

/// The line of configuration that gives a fleet's containers ports of their own.
pub fn own_fleet_ports() -> String {
    let block = claim_block();
    format!("fleet.ports = '{}-{}'\n", block.start(), block.end())
}

pub fn own_port() -> u16 {
    *claim_block().start()
}

pub fn own_address() -> SocketAddr {
    (Ipv4Addr::LOCALHOST, own_port()).into()
}
