//! Where one profile's files come from: the binary itself, or a folder that replaces it.

use std::borrow::Cow;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::ModelError;

/// Family, file name and content of each embedded file; `build.rs` writes the list.
static EMBEDDED: &[(&str, &str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/embedded.rs"));

const MIB: u64 = 1 << 20;

/// The files of one family, `paper` or `paced`.
pub(super) enum Source {
    Embedded(&'static str),
    Folder(PathBuf),
}

impl Source {
    /// The family's subfolder of `replacement` if there is one, else what the binary holds.
    pub fn locate(
        family: &'static str,
        replacement: Option<&Path>,
    ) -> Result<Option<Self>, ModelError> {
        if let Some(folder) = replacement.map(|root| root.join(family)) {
            // A dangling link or a denied folder is an error, not a wish for the embedded models.
            match fs::symlink_metadata(&folder) {
                Ok(_) => return Ok(Some(Self::Folder(folder))),
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                Err(error) => return Err(unreadable(&folder, &error)),
            }
        }
        Ok(EMBEDDED
            .iter()
            .any(|entry| entry.0 == family)
            .then_some(Self::Embedded(family)))
    }

    /// How messages name the file.
    pub fn describe(&self, name: &str) -> String {
        match self {
            Self::Embedded(family) => format!("the embedded {family}/{name}"),
            Self::Folder(folder) => folder.join(name).display().to_string(),
        }
    }

    /// The file's bytes, unless there are more than `limit_mib` MiB of them.
    pub fn read(&self, name: &str, limit_mib: u64) -> Result<Cow<'static, [u8]>, ModelError> {
        let bytes = match self {
            Self::Embedded(family) => EMBEDDED
                .iter()
                .find(|entry| (entry.0, entry.1) == (*family, name))
                .map(|entry| Cow::Borrowed(entry.2))
                .ok_or_else(|| ModelError::Unreadable {
                    file: self.describe(name),
                    cause: "it was missing when this program was built".into(),
                })?,
            Self::Folder(folder) => {
                let path = folder.join(name);
                Cow::Owned(
                    read_at_most(&path, limit_mib * MIB + 1)
                        .map_err(|error| unreadable(&path, &error))?,
                )
            }
        };
        if bytes.len() as u64 > limit_mib * MIB {
            return Err(ModelError::TooLarge {
                file: self.describe(name),
                limit: format!("{limit_mib} MiB"),
            });
        }
        Ok(bytes)
    }
}

fn read_at_most(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    // Opening a pipe would wait for ever.
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let mut bytes = Vec::new();
    File::open(path)?.take(limit).read_to_end(&mut bytes)?;
    Ok(bytes)
}

pub(super) fn unreadable(path: &Path, error: &io::Error) -> ModelError {
    ModelError::Unreadable {
        file: path.display().to_string(),
        cause: error.to_string(),
    }
}
