//! The crate's one error.

use std::io;

/// Why the private network, or a fetch through it, failed.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum TestnetError {
    #[error(
        "cannot find {0}; run scripts/demo, which unpacks Debian's tor, or name a tor that has tor-gencert beside it with --tor"
    )]
    NotFound(String),
    #[error("cannot use {folder}: {cause}; name an empty folder with no space in its path")]
    Folder { folder: String, cause: String },
    #[error("{node} {problem}; its log ends:\n{log}")]
    Node {
        node: String,
        problem: String,
        log: String,
    },
    #[error("this bridge does not serve obfs4; name obfs4proxy with --obfs4")]
    NoObfs4,
    #[error("fetching {path} failed: {cause}")]
    Fetch { path: String, cause: String },
    #[error(transparent)]
    Io(#[from] io::Error),
}
