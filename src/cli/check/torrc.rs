//! `check --torrc`: asks tor how it reads a torrc, and judges the answer.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use super::report::Report;
use super::{roles, slips};
use crate::cli::tor::{Config, Line, Tor, TorError, Version};

/// tor warns every relay of this, and a private bridge needs none.
const NO_CONTACT: &str = "ContactInfo config option is not set";

#[derive(clap::Args)]
pub(super) struct TorrcArgs {
    /// A client's or a bridge's torrc, which tor is asked to read; no tor starts
    #[arg(long, value_name = "FILE")]
    pub torrc: Option<PathBuf>,
    /// The tor to ask [default: Tor Browser's for its torrc, else the one on PATH]
    #[arg(long, value_name = "PROGRAM", requires = "torrc")]
    tor: Option<PathBuf>,
    /// The defaults file that tor is started with [default: that of its service or of Tor Browser]
    #[arg(long, value_name = "FILE", requires = "torrc")]
    defaults_torrc: Option<PathBuf>,
}

impl TorrcArgs {
    pub fn check(&self, report: &mut Report) {
        let Some(torrc) = &self.torrc else { return };
        for path in self.defaults_torrc.iter().chain([torrc]) {
            if let Err(error) = openable(path) {
                return report.problem(format!("cannot read {}: {error}", path.display()));
            }
        }
        match self.ask(torrc, report) {
            Ok(()) => {}
            Err(TorError::Refused { reasons, files }) => {
                let lines = Line::all_in(&files);
                let places = slips::blamed(&reasons, &lines);
                let reasons = reasons.join(" / ");
                report.problem(format!("{places}tor would not start. It says: {reasons}"));
                slips::explain(&lines, report);
            }
            Err(error) => report.problem(format!("{} is not verified: {error}", torrc.display())),
        }
    }

    fn ask(&self, torrc: &Path, report: &mut Report) -> Result<(), TorError> {
        let mut tor = Tor::find(torrc, self.tor.as_deref())?;
        if self.defaults_torrc.is_some() {
            tor.layout.defaults.clone_from(&self.defaults_torrc);
        }
        let version = tor.version()?;
        if version < Version::OLDEST_ACCEPTED {
            report.problem(format!(
                "{} is tor {version}, which the Tor network no longer accepts; install {} or later",
                tor.program.display(),
                Version::OLDEST_ACCEPTED
            ));
        }
        let config = tor.read(torrc)?;
        let files: Vec<_> = config
            .files
            .iter()
            .map(|file| file.to_string_lossy())
            .collect();
        report.ok(format!(
            "tor {version} accepts {}; `sad-pt status` shows what a running tor has in force",
            files.join(", ")
        ));
        for warning in (config.warnings.iter()).filter(|warning| !warning.contains(NO_CONTACT)) {
            report.note(format!("tor says: {warning}"));
        }
        if self.defaults_torrc.is_none() {
            doubt_defaults(torrc, &config, report);
        }
        roles::check(&config, &tor.layout, report);
        Ok(())
    }
}

/// Opening a pipe would wait for a writer.
fn openable(path: &Path) -> io::Result<File> {
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other(
            "it is not a plain file, and tor reads no other",
        ));
    }
    File::open(path)
}

fn doubt_defaults(torrc: &Path, config: &Config, report: &mut Report) {
    let beside = torrc.with_file_name("torrc-defaults");
    let Ok(real) = beside.canonicalize() else {
        return;
    };
    if !(config.files.iter()).any(|file| file.canonicalize().is_ok_and(|file| file == real)) {
        report.unverified(format!(
            "{} was not read; if your tor is started with it, name it with --defaults-torrc",
            beside.display()
        ));
    }
}
