//! A private Tor network on loopback, made of real tor processes, for the demo and the tests.
//!
//! [`Network::boot`] starts an authority and two relays. Bridges and clients join it, configured by
//! the lines of `torrc.example`. Dropping the network, or killing its process, ends them all.
#![cfg(unix)]

mod bridge;
mod client;
mod error;
mod loopback;
mod network;
mod node;
#[cfg(target_os = "linux")]
pub mod packets;
mod programs;
mod shaper;
mod tap;
mod torrc;
pub mod web;

pub use bridge::{BridgeNode, BridgeOptions};
pub use client::{Access, ClientNode, ClientOptions};
pub use error::TestnetError;
pub use network::{Authority, Network, NetworkOptions};
pub use programs::Programs;
pub use shaper::{Shape, Shaper};
pub use tap::{Sighting, Tap};
