//! The encrypted link between client and bridge, as docs/protocol.md specifies it.
//!
//! Nothing here has a socket or a clock: bytes, time and randomness are passed in.

mod envelope;
mod error;
mod handshake;
mod keys;
mod minute;
mod noise;
mod record;
mod replay;
mod replay_file;
#[cfg(test)]
mod tests;
mod version;

pub use envelope::Unsealer;
pub use error::{HandshakeError, Refusal};
pub use handshake::{Acceptance, ClientHandshake, Hello, Terms, hello_unsealer};
pub use keys::{KeyError, PublicKey, SecretKey};
pub use minute::Minute;
pub use record::{FRAME_LEN, Opener, RecordError, Sealer, Session, record_len};
pub use replay::{CLOCK_WINDOW, MAX_REMEMBERED, Rejection, Stamp};
pub use replay_file::{ReplayDisk, ReplayFilter};
pub use version::VERSION;
