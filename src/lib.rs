//! A Tor pluggable transport that defends against website fingerprinting.

pub mod cli;
pub mod defense;
pub mod link;
pub mod managed;
pub mod model;
pub mod proxy;
pub mod pt;
pub mod replay;
pub mod settings;
pub mod status;
#[cfg(unix)]
pub mod testnet;
