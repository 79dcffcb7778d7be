//! The command line. Each subcommand is a module with its `Args` and its `run`.

#[cfg(feature = "bridge")]
mod bridge_line;
mod check;
mod commands;
#[cfg(feature = "arti")]
mod connect;
#[cfg(all(unix, feature = "tools"))]
mod demo;
#[cfg(feature = "bridge")]
mod infer;
mod manual;
mod pasted;
#[cfg(feature = "bridge")]
mod profile_args;
#[cfg(feature = "bridge")]
mod rotate_key;
#[cfg(feature = "tools")]
mod simulate;
mod status;
#[cfg(all(unix, feature = "tools"))]
mod testnet;
mod tor;

pub use commands::main;
#[cfg(feature = "bridge")]
pub use profile_args::ProfileArgs;
