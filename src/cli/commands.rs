//! The list of commands, and the choice among them.

use std::env;
use std::error::Error;
use std::io::{self, Write};
use std::process::ExitCode;

use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{CommandFactory, Parser, Subcommand};

#[cfg(feature = "arti")]
use super::connect;
#[cfg(feature = "bridge")]
use super::rotate_key;
#[cfg(feature = "tools")]
use super::simulate;
#[cfg(feature = "bridge")]
use super::{bridge_line, infer};
use super::{check, manual, status};
#[cfg(all(unix, feature = "tools"))]
use super::{demo, testnet};
use crate::feature::MissingFeature;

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
    #[cfg(feature = "bridge")]
    BridgeLine(bridge_line::Args),
    /// Give this bridge a new key, and keep the old line working for a time
    #[cfg(feature = "bridge")]
    RotateKey(rotate_key::Args),
    /// Show the running transport's totals
    Status(status::Args),
    /// Open a local SOCKS port into Tor through a bridge, with no tor installed
    #[cfg(feature = "arti")]
    Connect(connect::Args),
    /// Load a page through a private Tor network, and show what an observer saw
    #[cfg(all(unix, feature = "tools"))]
    Demo(demo::Args),
    /// Run pages, other uses or recorded traces through the proxy's own engine, on virtual time
    #[cfg(feature = "tools")]
    Simulate(Box<simulate::Args>),
    /// Run a private Tor network on loopback until standard input closes
    #[cfg(all(unix, feature = "tools"))]
    Testnet(testnet::Args),
    /// Question or time a backend, for scripts/check-cuda
    #[cfg(feature = "bridge")]
    #[command(hide = true)]
    Infer(infer::Args),
    /// Write the man pages and shell completions
    #[command(hide = true)]
    Manual(manual::Args),
}

/// Does what the process's arguments and environment ask for.
pub fn main() -> ExitCode {
    let command = match Cli::try_parse() {
        Ok(cli) => cli.command,
        Err(error) => match left_out(&error) {
            Some(missing) => return fail(&missing),
            None => error.exit(),
        },
    };
    let outcome = match command {
        Some(Command::Check(args)) => check::run(args),
        #[cfg(feature = "bridge")]
        Some(Command::BridgeLine(args)) => bridge_line::run(args),
        #[cfg(feature = "bridge")]
        Some(Command::RotateKey(args)) => rotate_key::run(args),
        Some(Command::Status(args)) => status::run(args),
        #[cfg(feature = "arti")]
        Some(Command::Connect(args)) => connect::run(args),
        #[cfg(feature = "bridge")]
        Some(Command::Infer(args)) => infer::run(&args),
        Some(Command::Manual(args)) => manual::run(args, Cli::command()),
        #[cfg(feature = "tools")]
        Some(Command::Simulate(args)) => simulate::run(&args),
        #[cfg(all(unix, feature = "tools"))]
        Some(Command::Demo(args)) => demo::run(args),
        #[cfg(all(unix, feature = "tools"))]
        Some(Command::Testnet(args)) => testnet::run(args),
        None if env::var_os("TOR_PT_MANAGED_TRANSPORT_VER").is_some() => {
            return crate::managed::run();
        }
        None => explain(),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => fail(&*error),
    }
}

fn fail(error: &dyn Error) -> ExitCode {
    let _ = writeln!(io::stderr(), "sad-pt: {error}");
    ExitCode::FAILURE
}

/// What to build with, if the command that clap does not know is one of another build.
fn left_out(error: &clap::Error) -> Option<MissingFeature> {
    let ContextValue::String(name) = error.get(ContextKind::InvalidSubcommand)? else {
        return None;
    };
    let feature = match name.as_str() {
        "bridge-line" | "rotate-key" | "infer" => "bridge",
        "connect" => "arti",
        "simulate" => "tools",
        "demo" | "testnet" if cfg!(unix) => "tools",
        _ => return None,
    };
    let task = "this command";
    (error.kind() == ErrorKind::InvalidSubcommand).then_some(MissingFeature { task, feature })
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
         Bridge sad ADDRESS:PORT FINGERPRINT key=KEY\n"
    )?;
    if cfg!(feature = "bridge") {
        writeln!(
            out,
            "To run a bridge:\n\n  \
             BridgeRelay 1\n  \
             PublishServerDescriptor 0\n  \
             ORPort 127.0.0.1:auto\n  \
             AssumeReachable 1\n  \
             ExtORPort auto\n  \
             ServerTransportPlugin sad exec {program}\n  \
             ServerTransportListenAddr sad 0.0.0.0:8443"
        )?;
    } else {
        let (task, feature) = ("Running a bridge", "bridge");
        writeln!(out, "{}.", MissingFeature { task, feature })?;
    }
    if program.contains(char::is_whitespace) {
        writeln!(
            out,
            "\nMove this program first: tor cannot start one whose path holds a space, even in quotes."
        )?;
    }
    Ok(())
}
