//! Finds Bridge lines that were saved after tor read its files.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::report::Findings;
use super::tor::TorView;
use crate::cli::tor::{Config, Tor, TorError};

/// Keeps tor's reading until a file changes, since each one starts a program twice.
#[derive(Default)]
pub struct Torrc(Option<Reading>);

struct Reading {
    /// The torrc comes first.
    files: Vec<(PathBuf, Option<SystemTime>)>,
    config: Result<Config, TorError>,
}

impl Torrc {
    pub fn compare(&mut self, tor: &TorView, findings: &mut Findings) {
        if !tor.torrc.is_absolute() {
            return findings.note(
                "tor's torrc has a relative path, so it was not searched for unloaded changes",
            );
        } else if !tor.torrc.is_file() {
            return;
        }
        let kept = self.0.take().filter(|kept| kept.is_current(&tor.torrc));
        let reading = self
            .0
            .insert(kept.unwrap_or_else(|| Reading::of(&tor.torrc)));
        let config = match &reading.config {
            Ok(config) => config,
            Err(error) => {
                return findings.note(format!(
                    "cannot search the torrc for unloaded changes: {error}"
                ));
            }
        };
        for saved in config.all("Bridge") {
            let is_same = |loaded: &String| loaded.split_whitespace().eq(saved.split_whitespace());
            if !tor.bridges.iter().any(is_same) {
                let place = config.place("Bridge", saved);
                findings.doubt(format!(
                    "{place}: this bridge is not yet in force; restart tor"
                ));
            }
        }
    }
}

impl Reading {
    fn of(torrc: &Path) -> Self {
        let mut files = vec![stamped(torrc)];
        let config = Tor::find(torrc, None).and_then(|tor| tor.read(torrc));
        if let Ok(Config { files: read, .. }) | Err(TorError::Refused { files: read, .. }) = &config
        {
            files.extend(read.iter().map(|file| stamped(file)));
        }
        Self { files, config }
    }

    fn is_current(&self, torrc: &Path) -> bool {
        self.files[0].0 == torrc && self.files.iter().all(|file| *file == stamped(&file.0))
    }
}

fn stamped(file: &Path) -> (PathBuf, Option<SystemTime>) {
    (
        file.into(),
        file.metadata().and_then(|it| it.modified()).ok(),
    )
}
