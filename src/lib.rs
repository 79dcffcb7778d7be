//! A Tor pluggable transport that defends against website fingerprinting.

pub mod cli;
pub mod defense;
pub mod model;
pub mod replay;
#[cfg(unix)]
pub mod testnet;
