//! A Tor pluggable transport that defends against website fingerprinting.

pub mod cli;
pub mod defense;
pub mod model;
#[cfg(unix)]
pub mod testnet;
pub mod replay;
