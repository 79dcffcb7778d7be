//! What setup means to do, before any of it is done.

use std::io::Write;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::file::{self, Access, Content};
use super::{Result, block, prefs};
use crate::cli::check;
use crate::cli::tor::{Config, Tor, Version};

#[derive(Default)]
pub struct Plan {
    /// In an order in which every step leaves a tor that works.
    pub changes: Vec<Change>,
    /// What the user should know before agreeing.
    pub notes: Vec<String>,
    /// What the user does afterwards.
    pub next: String,
    pub expected: Option<Expected>,
}

/// What tor must make of its files once they are changed.
pub struct Expected {
    pub tor: Tor,
    pub torrc: PathBuf,
    pub options: Vec<(&'static str, Vec<String>)>,
}

pub struct Change {
    pub path: PathBuf,
    pub kind: Kind,
    pub old: Option<Content>,
    pub new: Option<Content>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    Program,
    /// A text file with our block at its end.
    Block,
    /// Tor Browser's `prefs.js`.
    Prefs,
    /// A file in which our part cannot be told from the rest, or safely be taken out.
    Whole,
}

impl Kind {
    /// A file that others have changed since, less our part of it. `None` if that cannot be had.
    pub fn without_ours(self, current: &[u8], original: &[u8]) -> Option<Vec<u8>> {
        match self {
            Self::Block => block::remove(current),
            Self::Prefs => Some(prefs::without_ours(current, original)),
            Self::Program | Self::Whole => None,
        }
    }
}

impl Change {
    /// Reads a file for a change to it, and so far changes nothing.
    pub fn to(path: &Path, kind: Kind) -> Result<Self> {
        let path = file::resolve(path);
        let old = file::read(&path)?;
        let new = old.clone();
        Ok(Self {
            path,
            kind,
            old,
            new,
        })
    }

    pub fn old_bytes(&self) -> &[u8] {
        Content::bytes_of(self.old.as_ref())
    }

    /// A file that exists keeps its mode and owner.
    pub fn writing(mut self, bytes: Vec<u8>, if_new: Access) -> Self {
        let access = self.old.as_ref().map_or(if_new, |old| old.access);
        self.new = Some(Content { bytes, access });
        self
    }

    pub fn must_be_current(&self) -> Result<()> {
        if file::read(&self.path)? != self.old {
            return Err(
                format!("{} changed meanwhile; run this again", self.path.display()).into(),
            );
        }
        Ok(())
    }
}

impl Plan {
    pub fn add(&mut self, change: Change) {
        if change.old != change.new {
            self.changes.push(change);
        }
    }

    /// Has tor verify a new torrc before it is written, and again in [`Self::verify`].
    pub fn add_torrc(&mut self, change: Change, expected: Expected) -> Result<()> {
        let text = Content::bytes_of(change.new.as_ref());
        expected.must_match(&read_draft(&expected.tor, &expected.torrc, text)?)?;
        let (version, oldest) = (expected.tor.version()?, Version::OLDEST_ACCEPTED);
        if version < oldest {
            self.notes.push(format!(
                "Warning: the Tor network no longer accepts this tor, {version}; install {oldest} or later."
            ));
        }
        self.add(change);
        self.expected = Some(expected);
        Ok(())
    }

    /// Judges the files on disk as `sad-pt check` does, and returns its notes.
    pub fn verify(&self) -> Result<Vec<String>> {
        let Some(expected) = &self.expected else {
            return Ok(Vec::new());
        };
        let config = expected.tor.read(&expected.torrc)?;
        expected.must_match(&config)?;
        Ok(check::judge(&config, &expected.tor.layout)?)
    }
}

impl Expected {
    fn must_match(&self, config: &Config) -> Result<()> {
        for (name, values) in &self.options {
            if !config.all(name).eq(values) {
                let torrc = self.torrc.display();
                return Err(format!(
                    "tor would not take {name} from lines added to {torrc}; \
                     does its last line end in a backslash?"
                )
                .into());
            }
        }
        Ok(())
    }
}

/// tor's reading of `text`, as if it stood in `torrc`.
pub fn read_draft(tor: &Tor, torrc: &Path, text: &[u8]) -> Result<Config> {
    let mut draft = tempfile::NamedTempFile::new()?;
    draft.write_all(text)?;
    let refusal = |error| format!("nothing was changed in {}: {error}", torrc.display());
    Ok(tor.read(&draft.into_temp_path()).map_err(refusal)?)
}

pub fn values(config: &Config, name: &str) -> Vec<String> {
    config.all(name).map(str::to_owned).collect()
}
