//! A private Tor network on loopback, made of real tor processes, for the demo and the tests.
//!
//! [`Network::boot`] starts an authority and two relays. Bridges and clients join it, configured by
//! the lines of `torrc.example`. Dropping the network, or killing its process, ends them all.
#![cfg(unix)]

mod bridge;
mod client;
mod network;
mod node;
mod programs;
mod torrc;
pub mod web;
mod wire;

use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU16, Ordering};

pub use bridge::{Bridge, BridgeOptions};
pub use client::{Client, Route};
pub use network::{Authority, Network, NetworkOptions};
pub use programs::Programs;
pub use wire::{Shape, Sighting, Tap, Wire};

/// Why the private network, or a fetch through it, failed.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum TestnetError {
    #[error(
        "cannot find {0}; run scripts/demo, which unpacks Debian's tor, or name a tor that has tor-gencert beside it with --tor"
    )]
    NotFound(String),
    #[error("cannot use {folder}: {cause}; name an empty folder with no space in its path")]
    Folder { folder: String, cause: String },
    #[error("{node} {problem}; its log ends:\n{log}")]
    Node {
        node: String,
        problem: String,
        log: String,
    },
    #[error("this bridge does not serve obfs4; name obfs4proxy with --obfs4")]
    NoObfs4,
    #[error("fetching {path} failed: {cause}")]
    Fetch { path: String, cause: String },
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// A free loopback address, below the ports that the kernel hands to outgoing connections.
fn free_address() -> io::Result<SocketAddr> {
    const FIRST: u16 = 10_000;
    const COUNT: u16 = 16_384;
    static NEXT: LazyLock<AtomicU16> = LazyLock::new(|| AtomicU16::new(rand::random()));
    let mut ports = (0..COUNT).map(|_| FIRST + NEXT.fetch_add(1, Ordering::Relaxed) % COUNT);
    ports
        .find_map(|port| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).ok())
        .ok_or_else(|| {
            io::Error::other("no port is free on 127.0.0.1; is the loopback interface up?")
        })?
        .local_addr()
}
