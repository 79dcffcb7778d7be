//! A file's bytes, mode and owner, read together and replaced in one step.

use std::fs::{self, File, Metadata};
use std::io::{self, Write};
#[cfg(unix)]
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use ring::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};

use super::Result;

/// Larger than any program or configuration.
const MAX_FILE: u64 = 1 << 30;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Content {
    pub bytes: Vec<u8>,
    pub access: Access,
}

/// Windows has neither field: a file there takes its folder's rights.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Access {
    pub mode: u32,
    /// The user and the group. With none, the file is ours.
    pub owner: Option<(u32, u32)>,
}

impl Access {
    pub const PRIVATE: Self = Self::new(0o600);
    pub const PUBLIC: Self = Self::new(0o644);
    pub const PROGRAM: Self = Self::new(0o755);

    const fn new(mode: u32) -> Self {
        Self { mode, owner: None }
    }

    #[cfg(unix)]
    pub fn of(file: &Metadata) -> Self {
        Self {
            mode: file.mode() & 0o7777,
            owner: Some((file.uid(), file.gid())),
        }
    }

    #[cfg(not(unix))]
    pub fn of(_: &Metadata) -> Self {
        Self::PROGRAM
    }
}

impl Content {
    /// An absent file reads as empty.
    pub fn bytes_of(content: Option<&Self>) -> &[u8] {
        content.map_or(&[], |content| &content.bytes)
    }
}

pub fn hash(bytes: &[u8]) -> String {
    hex::encode(digest(&SHA256, bytes))
}

/// Where a link leads, so that the link itself stays.
pub fn resolve(path: &Path) -> PathBuf {
    match path.is_symlink() {
        true => fs::canonicalize(path).unwrap_or_else(|_| path.into()),
        false => path.into(),
    }
}

pub fn failure(action: &str, path: &Path, error: &io::Error) -> String {
    let remedy = match error.kind() {
        io::ErrorKind::PermissionDenied if cfg!(unix) => "; run this with sudo, or as its owner",
        _ => "",
    };
    format!("cannot {action} {}: {error}{remedy}", path.display())
}

pub fn read(path: &Path) -> Result<Option<Content>> {
    let read = || {
        let file = match fs::metadata(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound && !path.is_symlink() => {
                return Ok(None);
            }
            found => found?,
        };
        if !file.is_file() || file.len() > MAX_FILE {
            return Err(io::Error::other("it is not an ordinary file"));
        }
        let (bytes, access) = (fs::read(path)?, Access::of(&file));
        Ok(Some(Content { bytes, access }))
    };
    Ok(read().map_err(|error| failure("read", path, &error))?)
}

/// Gives `path` this content, or removes it. After a crash it is either the old file or the new.
pub fn put(path: &Path, content: Option<&Content>) -> Result<()> {
    if read(path)?.as_ref() == content {
        discard_draft(path);
        return Ok(());
    }
    let outcome = match content {
        Some(content) => replace(path, content),
        None => fs::remove_file(path),
    };
    discard_draft(path);
    let synced = outcome.and_then(|()| sync_folder(path));
    Ok(synced.map_err(|error| failure("write", path, &error))?)
}

/// Removes what a run left that was killed while it wrote `path`.
pub fn discard_draft(path: &Path) {
    let _ = fs::remove_file(draft(path));
}

/// tor's `%include` passes over names that start with a dot.
fn draft(path: &Path) -> PathBuf {
    let name = path.file_name().unwrap_or_default().display();
    path.with_file_name(format!(".{name}.sad-pt-draft"))
}

fn replace(path: &Path, content: &Content) -> io::Result<()> {
    discard_draft(path);
    let mut options = File::options();
    #[cfg(unix)]
    options.mode(Access::PRIVATE.mode);
    let mut file = options.write(true).create_new(true).open(draft(path))?;
    file.write_all(&content.bytes)?;
    #[cfg(unix)]
    {
        let Access { mode, owner } = content.access;
        if let Some((user, group)) = owner
            && owner != Access::of(&file.metadata()?).owner
        {
            fchown(&file, Some(user), Some(group))?;
        }
        file.set_permissions(fs::Permissions::from_mode(mode))?;
    }
    file.sync_all()?;
    drop(file);
    fs::rename(draft(path), path)
}

/// Makes the name `path` outlast a power cut.
pub fn sync_folder(path: &Path) -> io::Result<()> {
    match path.parent() {
        Some(folder) if cfg!(unix) => File::open(folder)?.sync_all(),
        _ => Ok(()),
    }
}

/// Creates a folder with this mode, whatever the umask.
pub fn create_folder(path: &Path, mode: u32) -> Result<()> {
    let create = || {
        fs::create_dir(path)?;
        #[cfg(unix)]
        fs::set_permissions(path, fs::Permissions::from_mode(mode))?;
        sync_folder(path)
    };
    #[cfg(not(unix))]
    let _ = mode;
    Ok(create().map_err(|error| failure("create", path, &error))?)
}
