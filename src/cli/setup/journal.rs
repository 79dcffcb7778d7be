//! What the files were before setup, kept in a private folder beside the configuration.
//!
//! It is on disk before the first change and goes after the last file is back, so `--undo` can
//! finish from wherever a crash left off.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Result;
use super::file::{self, Access, Content, failure};
use super::plan::{Change, Kind};

const FORMAT: u32 = 1;
const RECORD: &str = "journal.json";
const LOCK: &str = "lock";
const ORIGINAL: &str = "original-";

pub struct Journal {
    folder: PathBuf,
    /// Folders that we created, and remove if they are empty when the journal goes.
    parents: Vec<PathBuf>,
    lock: Option<File>,
    pub record: Record,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Record {
    format: u32,
    /// Where the configuration was, so that a copy's journal never changes the first one's files.
    home: PathBuf,
    pub files: Vec<Entry>,
    /// Those that we created, outermost first.
    folders: Vec<PathBuf>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Entry {
    pub path: PathBuf,
    pub kind: Kind,
    /// The hash, which names its copy, and the access. `None` if there was no file.
    original: Option<(String, Access)>,
    /// The hashes of contents that hold nothing but the original and our change.
    ours: Vec<String>,
}

impl Entry {
    pub fn is_as_we_left_it(&self, bytes: &[u8]) -> bool {
        self.ours.contains(&file::hash(bytes))
    }
}

impl Journal {
    fn folder_of(config: &Path) -> PathBuf {
        let name = config.file_name().unwrap_or_default().display();
        config.with_file_name(format!(".sad-pt-setup-{name}"))
    }

    /// Also true of what a crash left, and of a journal that is closed to us.
    pub fn exists(config: &Path) -> bool {
        let folder = Self::folder_of(config);
        let is_empty = || {
            folder
                .read_dir()
                .is_ok_and(|mut files| files.next().is_none())
        };
        let has = |name| folder.join(name).try_exists().unwrap_or(true);
        folder.is_dir() && (has(RECORD) || has(LOCK) || is_empty())
    }

    /// Opens it for this process alone.
    pub fn open(config: &Path) -> Result<Self> {
        let folder = Self::folder_of(config);
        let mut parents = missing_folders(&folder.join(RECORD));
        for missing in &parents {
            file::create_folder(missing, 0o700)?;
        }
        parents.pop();
        let home = fs::canonicalize(&folder)?;
        let path = folder.join(LOCK);
        let lock = File::create(&path).map_err(|error| failure("write", &path, &error))?;
        if let Err(fs::TryLockError::WouldBlock) = lock.try_lock() {
            return Err("another `sad-pt setup` is at work on these files".into());
        }
        let record = match file::read(&folder.join(RECORD))? {
            Some(content) => serde_json::from_slice::<Record>(&content.bytes).ok(),
            None => Some(Record {
                format: FORMAT,
                home: home.clone(),
                ..Record::default()
            }),
        };
        let mut record = record
            .filter(|record| record.format == FORMAT)
            .ok_or_else(|| {
                format!(
                    "{} is damaged, or from a later sad-pt; the earlier files lie beside it",
                    folder.join(RECORD).display()
                )
            })?;
        record.move_to(home);
        Ok(Self {
            folder,
            parents,
            lock: Some(lock),
            record,
        })
    }

    /// Stores what `changes` will replace, and creates their folders.
    pub fn note(&mut self, changes: &[Change]) -> Result<()> {
        self.record
            .folders
            .extend(self.parents.iter().map(|folder| real(folder)));
        for change in changes {
            let entry = self.entry_for(change)?;
            match self
                .record
                .files
                .iter_mut()
                .find(|known| known.path == entry.path)
            {
                Some(known) => *known = entry,
                None => self.record.files.push(entry),
            }
            let missing = missing_folders(&change.path);
            self.record
                .folders
                .extend(missing.iter().map(|folder| real(folder)));
        }
        self.save()?;
        for change in changes {
            for folder in missing_folders(&change.path) {
                file::create_folder(&folder, 0o755)?;
            }
        }
        Ok(())
    }

    fn entry_for(&self, change: &Change) -> Result<Entry> {
        let path = real(&change.path);
        let known = self.record.files.iter().find(|entry| entry.path == path);
        let mut entry = match known {
            Some(entry) => entry.clone(),
            None => Entry {
                original: change.old.as_ref().map(|old| self.store(old)).transpose()?,
                ours: Vec::new(),
                kind: change.kind,
                path,
            },
        };
        if change.kind == Kind::Whole {
            entry.kind = Kind::Whole;
        }
        let original = self.original(&entry)?;
        if let Some(old) = &change.old
            && change.old != original
            && !entry.is_as_we_left_it(&old.bytes)
        {
            // Others have changed it since the last setup, and undoing must not lose that.
            let earlier = Content::bytes_of(original.as_ref());
            match entry.kind.without_ours(&old.bytes, earlier) {
                Some(bytes) => {
                    entry.original = Some(self.store(&Content {
                        bytes,
                        access: old.access,
                    })?);
                    entry.ours = vec![file::hash(&old.bytes)];
                }
                None if entry.kind == Kind::Program => {}
                None => {
                    return Ok(Entry {
                        kind: Kind::Whole,
                        ..entry
                    });
                }
            }
        }
        entry
            .ours
            .push(file::hash(Content::bytes_of(change.new.as_ref())));
        Ok(entry)
    }

    fn store(&self, content: &Content) -> Result<(String, Access)> {
        let hash = file::hash(&content.bytes);
        self.write(&format!("{ORIGINAL}{hash}"), &content.bytes)?;
        Ok((hash, content.access))
    }

    pub fn original(&self, entry: &Entry) -> Result<Option<Content>> {
        let Some((hash, access)) = &entry.original else {
            return Ok(None);
        };
        let path = self.folder.join(format!("{ORIGINAL}{hash}"));
        let copy = file::read(&path)?.filter(|copy| file::hash(&copy.bytes) == *hash);
        let copy = copy.ok_or_else(|| format!("{} is missing or damaged", path.display()))?;
        Ok(Some(Content {
            access: *access,
            ..copy
        }))
    }

    /// Where [`Self::keep`] puts these bytes of `path`. They outlast the journal.
    pub fn place_for(&self, path: &Path, bytes: &[u8]) -> PathBuf {
        let name = path.file_name().unwrap_or_default().display();
        self.folder
            .join(format!("{name}.before-undo-{}", &file::hash(bytes)[..8]))
    }

    pub fn keep(&self, path: &Path, bytes: &[u8]) -> Result<()> {
        self.write(self.place_for(path, bytes), bytes)
    }

    /// For when the files are as `earlier` describes them again.
    pub fn go_back_to(&mut self, earlier: Record) -> Result<()> {
        if earlier.files.is_empty() {
            return self.clear();
        }
        self.record = earlier;
        self.save()
    }

    /// For when every file is back.
    pub fn clear(&mut self) -> Result<()> {
        self.parents.append(&mut self.record.folders);
        self.remove_empty_folders();
        self.record.files.clear();
        file::put(&self.folder.join(RECORD), None)
    }

    fn remove_empty_folders(&self) {
        for folder in self.parents.iter().rev() {
            let _ = fs::remove_dir(folder);
        }
    }

    fn save(&self) -> Result<()> {
        self.write(RECORD, &serde_json::to_vec_pretty(&self.record)?)
    }

    fn write(&self, name: impl AsRef<Path>, bytes: &[u8]) -> Result<()> {
        let (bytes, access) = (bytes.to_vec(), Access::PRIVATE);
        file::put(&self.folder.join(name), Some(&Content { bytes, access }))
    }
}

/// A journal of nothing leaves no trace.
impl Drop for Journal {
    fn drop(&mut self) {
        if self.folder.join(RECORD).exists() {
            return;
        }
        for entry in fs::read_dir(&self.folder).into_iter().flatten().flatten() {
            let name = entry.file_name();
            if name
                .to_string_lossy()
                .trim_start_matches('.')
                .starts_with(ORIGINAL)
            {
                let _ = fs::remove_file(entry.path());
            }
        }
        let _ = fs::remove_file(self.folder.join(LOCK));
        self.lock = None;
        let _ = fs::remove_dir(&self.folder);
        self.remove_empty_folders();
    }
}

impl Record {
    /// Follows a folder, such as Tor Browser's, that was moved or copied with the journal in it.
    fn move_to(&mut self, home: PathBuf) {
        let (mut from, mut to) = (self.home.as_path(), home.as_path());
        while from.file_name().is_some() && from.file_name() == to.file_name() {
            (from, to) = (from.parent().unwrap_or(from), to.parent().unwrap_or(to));
        }
        let paths = self.files.iter_mut().map(|entry| &mut entry.path);
        for path in paths.chain(&mut self.folders) {
            if let Ok(rest) = path.strip_prefix(from) {
                *path = to.join(rest);
            }
        }
        self.home = home;
    }
}

/// The folders above `path` that do not exist, outermost first.
fn missing_folders(path: &Path) -> Vec<PathBuf> {
    let above = path.ancestors().skip(1);
    let mut missing: Vec<_> = above
        .take_while(|folder| !folder.exists())
        .map(PathBuf::from)
        .collect();
    missing.reverse();
    missing
}

/// One name for a file, by whichever links it was reached, and whether or not it exists yet.
fn real(path: &Path) -> PathBuf {
    fs::canonicalize(path).unwrap_or_else(|_| match (path.parent(), path.file_name()) {
        (Some(folder), Some(name)) => real(folder).join(name),
        _ => path.into(),
    })
}
