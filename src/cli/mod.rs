//! The command line. Each subcommand is a module with its `Args` and its `run`.

mod bridge_line;
mod check;
mod commands;
#[cfg(feature = "arti")]
mod connect;
#[cfg(unix)]
mod demo;
mod manual;
mod pasted;
mod profile_args;
mod simulate;
mod status;
#[cfg(unix)]
mod testnet;

pub use commands::main;
pub use profile_args::ProfileArgs;
