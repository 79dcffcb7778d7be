//! A Tor pluggable transport that defends against website fingerprinting.

pub mod cli;
pub mod clock;
mod feature;
pub mod managed;
mod mutex;
pub mod proxy;
pub mod pt;
pub mod quota;
pub mod settings;
pub mod status;
mod tor_control;
