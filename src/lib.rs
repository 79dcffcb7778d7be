//! A Tor pluggable transport that defends against website fingerprinting.

pub mod cli;
pub mod clock;
pub mod managed;
pub mod proxy;
pub mod pt;
pub mod settings;
pub mod status;
