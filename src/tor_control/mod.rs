//! Asks a running tor questions through its control port. Nothing here changes anything in tor.

mod auth;
mod endpoint;
mod reply;
mod session;

use std::io;
use std::path::PathBuf;

pub use auth::PASSWORD_VARIABLE;
pub use endpoint::{Endpoint, Place};
pub use reply::unquote;
pub use session::Session;

/// Why tor gave no answer.
#[derive(Debug, thiserror::Error)]
pub enum ControlError {
    #[error("{0}")]
    Io(#[from] io::Error),
    #[error("it does not answer as tor's control port does")]
    Malformed,
    #[error("tor answered `{0}`")]
    Refused(String),
    #[error("cannot read its cookie {}: {}; run this as tor's user or with sudo", .0.display(), .1)]
    Cookie(PathBuf, io::Error),
    #[error("it does not know this tor's cookie, so it is another tor's, or not tor at all")]
    Stranger,
    #[error(
        "it offers no safe cookie; set `CookieAuthentication 1` in the torrc, or name the port \
         with --control and put its password in {PASSWORD_VARIABLE}"
    )]
    NoMethod,
}
