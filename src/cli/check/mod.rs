//! `sad-pt check`: finds what would keep the transport from working, or from being used.

#[cfg(feature = "bridge")]
mod bridge;
mod client;
#[cfg(not(feature = "bridge"))]
mod no_bridge;
mod plugin;
#[cfg(feature = "bridge")]
mod ports;
mod report;
mod roles;
mod service;
#[cfg(feature = "bridge")]
mod settings;
mod slips;
mod torrc;
mod uncounted;

use std::error::Error;
use std::io::{self, Write};
use std::path::PathBuf;

use super::pasted::LineArgs;
use crate::proxy::client::Route;
use crate::pt::target::Target;
#[cfg(not(feature = "bridge"))]
use no_bridge::{self as bridge, self as settings};
use report::Report;

/// The flags of `sad-pt check`. With none it checks the embedded models and the backend.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    line: LineArgs,
    /// Reach the bridge through this proxy, such as socks5://127.0.0.1:1080
    #[arg(long, value_name = "URL", requires = "words")]
    proxy: Option<String>,
    #[command(flatten)]
    torrc: torrc::TorrcArgs,
    /// A bridge's settings file
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

/// Prints one line for each finding, and fails if any is a problem.
pub fn run(args: Args) -> Result<(), Box<dyn Error>> {
    let mut report = Report::default();
    let line = args.line.read()?;
    if let Some(line) = &line {
        let route = Route {
            proxy: args.proxy.as_deref().map(str::parse).transpose()?,
            ..Route::default()
        };
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        report.ok(format!("the line is whole: Bridge {line}"));
        match runtime.block_on(route.dial(&Target::Address(line.address), &line.arguments)) {
            Ok(_) => report.ok(format!(
                "the bridge holds this key and accepts {}",
                line.arguments.terms.profile
            )),
            Err(error) => report.problem(error),
        }
        client::check_profile(line, &mut report);
        client::doubt_fingerprint(line, &mut report);
    }
    args.torrc.check(&mut report);
    if args.config.is_some() || line.is_none() && args.torrc.torrc.is_none() {
        settings::check_file(args.config.as_deref(), &mut report);
    }
    write!(io::stdout(), "{report}")?;
    match report.problems() {
        0 => Ok(()),
        1 => Err("found a problem".into()),
        count => Err(format!("found {count} problems").into()),
    }
}
