//! The list of commands, and the choice among them.

use std::env;
use std::error::Error;
use std::io::{self, Write};
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

#[cfg(feature = "arti")]
use super::connect;
use super::{bridge_line, check, manual, simulate, status};
#[cfg(unix)]
use super::{demo, testnet};

/// A Tor pluggable transport that defends against website fingerprinting.
#[derive(Parser)]
#[command(name = "sad-pt", version)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// Check a bridge line by a real handshake, a torrc, or a bridge's settings and models
    Check(check::Args),
    /// Print this bridge's line for its users
    BridgeLine(bridge_line::Args),
    /// Show the running transport's totals
    Status(status::Args),
    /// Open a local SOCKS port into Tor through a bridge, with no tor installed
    #[cfg(feature = "arti")]
    Connect(connect::Args),
    /// Load a page through a private Tor network, and show what an observer saw
    #[cfg(unix)]
    Demo(demo::Args),
    /// Defend recorded traces with the proxy's own engine, on virtual time
    Simulate(simulate::Args),
    /// Run a private Tor network on loopback until standard input closes
    #[cfg(unix)]
    Testnet(testnet::Args),
    /// Write the man pages and shell completions
    #[command(hide = true)]
    Manual(manual::Args),
}

/// Does what the process's arguments and environment ask for.
pub fn main() -> ExitCode {
    let outcome = match Cli::parse().command {
        Some(Command::Check(args)) => check::run(args),
        Some(Command::BridgeLine(args)) => bridge_line::run(args),
        Some(Command::Status(args)) => status::run(args),
        #[cfg(feature = "arti")]
        Some(Command::Connect(args)) => connect::run(args),
        Some(Command::Manual(args)) => manual::run(args, Cli::command()),
        Some(Command::Simulate(args)) => simulate::run(args),
        #[cfg(unix)]
        Some(Command::Demo(args)) => demo::run(args),
        #[cfg(unix)]
        Some(Command::Testnet(args)) => testnet::run(args),
        None if env::var_os("TOR_PT_MANAGED_TRANSPORT_VER").is_some() => {
            return crate::managed::run();
        }
        None => explain(),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            let _ = writeln!(io::stderr(), "sad-pt: {error}");
            ExitCode::FAILURE
        }
    }
}

/// What someone who starts the transport by hand needs to know.
fn explain() -> Result<(), Box<dyn Error>> {
    let program = env::current_exe()?.display().to_string();
    let mut out = io::stdout().lock();
    writeln!(out, "{}", Cli::command().render_help())?;
    writeln!(
        out,
        "tor starts the transport itself. To use a bridge, add to your torrc:\n\n  \
         UseBridges 1\n  \
         ClientTransportPlugin sad exec {program}\n  \
         Bridge sad ADDRESS:PORT FINGERPRINT key=KEY\n\n\
         To run a bridge:\n\n  \
         BridgeRelay 1\n  \
         PublishServerDescriptor 0\n  \
         ORPort 127.0.0.1:auto\n  \
         AssumeReachable 1\n  \
         ExtORPort auto\n  \
         ServerTransportPlugin sad exec {program}\n  \
         ServerTransportListenAddr sad 0.0.0.0:8443"
    )?;
    if program.contains(char::is_whitespace) {
        writeln!(
            out,
            "\nMove this program first: tor cannot start one whose path holds a space, even in quotes."
        )?;
    }
    Ok(())
}
