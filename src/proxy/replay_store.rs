//! Keeps the replay filter in the state folder, so that it outlasts a restart.

use std::fs::File;
use std::io::{self, Read, Write};

use crate::pt::state::StateFolder;
use sad_proto::link::{Change, Minute, Rejection, ReplayFilter, Stamp};

const FILE: &str = "replay";

pub struct ReplayStore {
    filter: ReplayFilter,
    folder: StateFolder,
    /// Open at its end, unless the last write failed.
    file: Option<File>,
    failed_at: Option<Minute>,
}

impl ReplayStore {
    pub fn open(folder: StateFolder, now: Minute) -> Self {
        let path = folder.path(FILE);
        let mut stored = Vec::new();
        let limit = ReplayFilter::MAX_STORED as u64;
        let filter =
            match File::open(&path).and_then(|file| file.take(limit).read_to_end(&mut stored)) {
                Ok(_) => ReplayFilter::from_bytes(&stored),
                Err(error) if error.kind() == io::ErrorKind::NotFound => {
                    Some(ReplayFilter::new(Minute(0)))
                }
                Err(_) => None,
            };
        let filter = filter.unwrap_or_else(|| {
            tracing::warn!(
                "{} is damaged or unreadable, so the replay filter starts again; clients whose \
                 clocks are slow get no answer until they reach the present time",
                path.display()
            );
            ReplayFilter::new(now)
        });
        let mut store = Self {
            filter,
            folder,
            file: None,
            failed_at: None,
        };
        store.save(Change::Rewrite, now);
        store
    }

    /// Decides on a hello, and stores it before it is answered. This blocks on the disk.
    pub fn admit(&mut self, stamp: Stamp, now: Minute) -> Result<(), Rejection> {
        let verdict = self.filter.admit(stamp, now);
        if let Some(change) = self.filter.take_change() {
            self.save(change, now);
        }
        verdict
    }

    fn save(&mut self, change: Change, now: Minute) {
        let saved = match (change, self.file.take()) {
            (Change::Append(record), Some(mut file)) => file.write_all(&record).map(|()| file),
            // On a full disk, try again once a minute rather than for every client.
            _ if self.failed_at == Some(now) => return,
            _ => self.folder.replace(FILE, &self.filter.to_bytes()),
        };
        match saved {
            Ok(file) => (self.file, self.failed_at) = (Some(file), None),
            Err(error) => {
                self.failed_at = Some(now);
                tracing::warn!(
                    "cannot store the replay filter in {} ({}), so after a restart this bridge may \
                     answer replayed handshakes; make the folder writable, or free some space",
                    self.folder.path(FILE).display(),
                    error.kind()
                );
            }
        }
    }
}
