//! The state folder, which tor shares among all its transports.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::TRANSPORT;

/// Where Debian's tor keeps its state.
pub const TOR_DATA_DIRECTORY: &str = "/var/lib/tor";

/// Our files in the folder: private to tor's user, and whole or absent.
#[derive(Clone)]
pub struct StateFolder(PathBuf);

/// The user and the group that a file belongs to.
pub type Owner = (u32, u32);

impl StateFolder {
    /// Opens the folder, which may not exist yet.
    pub fn open(path: &Path) -> io::Result<Self> {
        let mut builder = DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(path)?;
        Ok(Self(path.to_owned()))
    }

    /// Where our file `name` lies.
    pub fn path(&self, name: &str) -> PathBuf {
        self.0.join(format!("{TRANSPORT}_{name}"))
    }

    /// Writes a file, and fails if it exists.
    pub fn create(&self, name: &str, content: &[u8]) -> io::Result<()> {
        let staged = self.staged(name, content)?;
        staged.persist_noclobber(self.path(name))?;
        // Without this a power cut could lose a key that is already published.
        self.sync()
    }

    /// Writes a file in place of any other, and returns it open at its end.
    pub fn replace(&self, name: &str, content: &[u8]) -> io::Result<File> {
        Ok(self.staged(name, content)?.persist(self.path(name))?)
    }

    /// Replaces a file for good with one that is `owner`'s from the start.
    pub fn replace_for(&self, owner: Option<Owner>, name: &str, content: &[u8]) -> io::Result<()> {
        let staged = self.staged(name, content)?;
        #[cfg(unix)]
        if let Some((user, group)) = owner
            && std::os::unix::fs::MetadataExt::uid(&staged.as_file().metadata()?) != user
        {
            std::os::unix::fs::fchown(staged.as_file(), Some(user), Some(group))?;
            staged.as_file().sync_all()?;
        }
        #[cfg(not(unix))]
        let _ = owner;
        staged.persist(self.path(name))?;
        self.sync()
    }

    /// tor's user, as the file `name` or else the folder shows it. None for root.
    pub fn owner_of(&self, name: &str) -> Option<Owner> {
        let files = [self.path(name), self.0.clone()].map(fs::metadata);
        files.iter().flatten().find_map(|_file| {
            #[cfg(unix)]
            {
                use std::os::unix::fs::MetadataExt;
                (_file.uid() != 0).then(|| (_file.uid(), _file.gid()))
            }
            #[cfg(not(unix))]
            None
        })
    }

    /// Keeps others from changing the keys until the result is dropped.
    pub fn lock(&self) -> io::Result<File> {
        let file = self.lockable()?;
        file.lock().map(|()| file)
    }

    /// Like [`lock`](Self::lock), but fails in place of waiting.
    pub fn try_lock(&self) -> io::Result<File> {
        let file = self.lockable()?;
        file.try_lock()?;
        Ok(file)
    }

    /// The folder itself where the system allows, so that root leaves no file of its own.
    fn lockable(&self) -> io::Result<File> {
        match cfg!(unix) {
            true => File::open(&self.0),
            false => File::create(self.path("lock")),
        }
    }

    /// Makes the files' names outlast a power cut.
    pub fn sync(&self) -> io::Result<()> {
        #[cfg(unix)]
        File::open(&self.0)?.sync_all()?;
        Ok(())
    }

    /// Removes what a process left that was killed while it wrote the file `name`.
    pub fn remove_unfinished(&self, name: &str) {
        let prefix = staging_prefix(name);
        for entry in fs::read_dir(&self.0).into_iter().flatten().flatten() {
            if entry.file_name().to_string_lossy().starts_with(&prefix) {
                let _ = fs::remove_file(entry.path());
            }
        }
    }

    fn staged(&self, name: &str, content: &[u8]) -> io::Result<NamedTempFile> {
        let mut file = NamedTempFile::with_prefix_in(staging_prefix(name), &self.0)?;
        file.as_file_mut().write_all(content)?;
        file.as_file().sync_all()?;
        Ok(file)
    }
}

fn staging_prefix(name: &str) -> String {
    format!("{TRANSPORT}_tmp_{name}_")
}
