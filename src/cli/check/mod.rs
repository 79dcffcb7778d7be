//! `sad-pt check`: finds what would keep the transport from working, or from being used.

mod bridge;
mod client;
mod report;
mod roles;
mod service;
mod torrc;

use std::error::Error;
use std::io::{self, Write};
use std::path::PathBuf;

use super::pasted::{FullLine, LineArgs};
use crate::proxy::client::Route;
use crate::pt::target::Target;
use crate::settings::{BridgeSettings, SettingsError};
use report::Report;
use sad_infer::{Backend, ModelSettings, Models};
use sad_proto::defense::Profile;
use service::Service;
use torrc::Torrc;

/// The flags of `sad-pt check`. With none it checks the embedded models and the backend.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    line: LineArgs,
    /// Reach the bridge through this proxy, such as socks5://127.0.0.1:1080
    #[arg(long, value_name = "URL", requires = "words")]
    proxy: Option<String>,
    /// A client's or a bridge's torrc; this connects to nothing
    #[arg(long, value_name = "FILE")]
    torrc: Option<PathBuf>,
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
        check_profile(line, &mut report);
    }
    if let Some(path) = &args.torrc {
        roles::check(&Torrc::read(path)?, &Service::reading(path), &mut report);
    }
    match &args.config {
        Some(path) => check_settings(BridgeSettings::from_file(path), &mut report),
        None if line.is_none() && args.torrc.is_none() => {
            check_settings(Ok(BridgeSettings::default()), &mut report)
        }
        None => {}
    }
    write!(io::stdout(), "{report}")?;
    match report.problems() {
        0 => Ok(()),
        1 => Err("found a problem".into()),
        count => Err(format!("found {count} problems").into()),
    }
}

fn check_profile(line: &FullLine, report: &mut Report) {
    if matches!(line.arguments.terms.profile, Profile::Paper { .. }) {
        report
            .note("profile=paper does not stop an attacker who retrains; remove it for protection");
    }
}

fn check_settings(settings: Result<BridgeSettings, SettingsError>, report: &mut Report) {
    let settings = match settings {
        Ok(settings) => settings.models,
        Err(error) => return report.problem(error),
    };
    let models = match Models::load(&settings) {
        Ok(models) => models,
        Err(error) => return report.problem(error),
    };
    report.ok(format!(
        "{} models match their manifests and run on the {} backend",
        models.count(),
        models.backend()
    ));
    if let Err(error) = models.plan(Profile::default()) {
        report.problem(format!(
            "clients with a plain bridge line would be refused: {error}"
        ));
    }
    let library_passed_over = settings.backend == Backend::Auto
        && settings.onnxruntime.is_some()
        && models.backend() == Backend::Builtin;
    if library_passed_over
        && let Err(error) = Models::load(&ModelSettings {
            backend: Backend::Cpu,
            ..settings
        })
    {
        report.problem(error);
    }
}
