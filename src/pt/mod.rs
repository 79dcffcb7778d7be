//! tor's side of a managed transport: version 1 of the pluggable transport
//! specification, as tor and arti really speak it.

pub mod args;
pub mod control;
pub mod env;
pub mod extorport;
pub mod log;
pub mod shutdown;
pub mod socks;
pub mod state;
pub mod target;
pub mod upstream;

/// The transport's name in a torrc and on a bridge line.
pub const TRANSPORT: &str = "sad";
