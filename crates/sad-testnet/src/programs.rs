//! Finds the programs that the network is made of.

use std::env;
use std::path::{Path, PathBuf, absolute};

use super::error::TestnetError;

/// The full paths of tor, its key tool and the transport.
#[derive(Clone, Debug)]
pub struct Programs {
    /// tor.
    pub tor: PathBuf,
    /// `tor-gencert`, which makes the authority's keys.
    pub gencert: PathBuf,
    /// The `sad-pt` that tor starts.
    pub transport: PathBuf,
}

impl Programs {
    /// Takes `tor` if given, else `$SAD_PT_TOR`, else the first on `PATH`.
    pub fn find(tor: Option<&Path>, transport: &Path) -> Result<Self, TestnetError> {
        let named = tor
            .map(Path::to_owned)
            .or_else(|| env::var_os("SAD_PT_TOR").map(PathBuf::from));
        let tor = match named {
            Some(path) if path.is_file() => absolute(path)?,
            Some(path) => return Err(TestnetError::NotFound(path.display().to_string())),
            None => on_path("tor")?,
        };
        let beside = tor.with_file_name("tor-gencert");
        let gencert = if beside.is_file() {
            beside
        } else {
            on_path("tor-gencert")?
        };
        Ok(Self {
            tor,
            gencert,
            transport: absolute(transport)?,
        })
    }
}

fn on_path(name: &str) -> Result<PathBuf, TestnetError> {
    let folders = env::var_os("PATH").unwrap_or_default();
    let found = env::split_paths(&folders)
        .map(|folder| folder.join(name))
        .find(|path| path.is_file());
    Ok(absolute(
        found.ok_or_else(|| TestnetError::NotFound(name.into()))?,
    )?)
}
