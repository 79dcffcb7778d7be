//! The state folder, which tor shares among all its transports.

use std::fs::{DirBuilder, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::TRANSPORT;

/// Where Debian's tor keeps its state.
pub const TOR_DATA_DIRECTORY: &str = "/var/lib/tor";

/// Our files in the folder: private to tor's user, and whole or absent.
#[derive(Clone)]
pub struct StateFolder(PathBuf);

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
        self.staged(content)?.persist_noclobber(self.path(name))?;
        // Without this a power cut could lose a key that is already published.
        #[cfg(unix)]
        File::open(&self.0)?.sync_all()?;
        Ok(())
    }

    /// Writes a file in place of any other, and returns it open at its end.
    pub fn replace(&self, name: &str, content: &[u8]) -> io::Result<File> {
        Ok(self.staged(content)?.persist(self.path(name))?)
    }

    fn staged(&self, content: &[u8]) -> io::Result<NamedTempFile> {
        let mut file = NamedTempFile::with_prefix_in(format!("{TRANSPORT}_tmp"), &self.0)?;
        file.as_file_mut().write_all(content)?;
        file.as_file().sync_all()?;
        Ok(file)
    }
}
