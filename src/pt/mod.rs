//! tor's side of a managed transport: version 1 of the pluggable transport
//! specification, as tor and arti really speak it.

pub mod args;
pub mod command_line;
pub mod control;
pub mod env;
pub mod extorport;
pub mod log;
mod name;
pub mod neighbours;
pub mod presence;
pub mod shutdown;
pub mod socks;
pub mod state;
pub mod target;
pub mod upstream;

pub use name::TRANSPORT;
