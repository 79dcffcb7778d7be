//! Keeps the replay filter in the state folder, so that it outlasts a restart.

use std::fs::{File, OpenOptions};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;

use crate::pt::state::StateFolder;
use sad_proto::link::{MAX_REMEMBERED, Minute, Rejection, ReplayDisk, ReplayFilter, Stamp};

const FILE: &str = "replay";

pub struct ReplayStore {
    filter: ReplayFilter,
    disk: Disk,
}

/// Stores the empty filter of a key that has just been made. Beside any other key, a missing
/// file is a lost one.
pub fn begin_replay_filter(folder: &StateFolder) {
    let empty = ReplayFilter::new(Minute(0), MAX_REMEMBERED);
    // Opening the store meets the same error, and reports it.
    let _ = folder.replace(FILE, &empty.to_bytes());
}

impl ReplayStore {
    pub fn open(folder: StateFolder, now: Minute) -> Self {
        folder.remove_unfinished(FILE);
        let path = folder.path(FILE);
        let filter = read(&path).unwrap_or_else(|| {
            tracing::warn!(
                "{} is damaged, missing or unreadable, so the replay filter starts again; clients \
                 get no answer until their clocks reach the next minute",
                path.display()
            );
            ReplayFilter::new(Minute(now.0.saturating_add(1)), MAX_REMEMBERED)
        });
        // The last process may have been killed before the file's name was safe.
        let file = OpenOptions::new().write(true).open(&path);
        let file = file.and_then(|file| folder.sync().map(|()| file));
        let disk = Disk {
            folder,
            file: file.map_err(|error| error.kind()),
        };
        let mut store = Self { filter, disk };
        store.admit(&[], now);
        store
    }

    /// Decides on hellos, and stores them before they are answered. This blocks on the disk.
    pub fn admit(&mut self, hellos: &[(Stamp, u32)], now: Minute) -> Vec<Result<(), Rejection>> {
        let (verdicts, stored) = self.filter.admit(hellos, now, &mut self.disk);
        if let Err(error) = stored {
            tracing::warn!(
                "cannot store the replay filter in {} ({}), so this bridge may have to turn \
                 clients away; make the folder writable, or free some space",
                self.disk.folder.path(FILE).display(),
                error.kind()
            );
        }
        verdicts
    }
}

fn read(path: &Path) -> Option<ReplayFilter> {
    let file = File::open(path).ok()?;
    let len = file.metadata().ok()?.len();
    if len > ReplayFilter::max_stored(MAX_REMEMBERED) as u64 {
        return None;
    }
    let mut stored = Vec::with_capacity(len as usize);
    file.take(len).read_to_end(&mut stored).ok()?;
    ReplayFilter::from_bytes(&stored, MAX_REMEMBERED)
}

struct Disk {
    folder: StateFolder,
    file: Result<File, io::ErrorKind>,
}

impl Disk {
    fn file(&self) -> io::Result<&File> {
        self.file.as_ref().map_err(|&kind| kind.into())
    }
}

impl ReplayDisk for Disk {
    fn replace(&mut self, content: &[u8]) -> io::Result<()> {
        let file = self.folder.replace(FILE, content)?;
        let synced = self.folder.sync().map_err(|error| error.kind());
        self.file = synced.map(|()| file);
        self.file().map(drop)
    }

    fn write_at(&mut self, offset: usize, bytes: &[u8]) -> io::Result<()> {
        let mut file = self.file()?;
        file.seek(SeekFrom::Start(offset as u64))?;
        file.write_all(bytes)
    }

    fn sync(&mut self) -> io::Result<()> {
        self.file()?.sync_data()
    }
}
