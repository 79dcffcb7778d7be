//! The encrypted link between client and bridge, as docs/protocol.md specifies it.
//!
//! Nothing here has a socket or a clock: bytes, time and randomness are passed in.

mod envelope;
mod frame;
mod handshake;
mod keys;
mod noise;
mod replay;
#[cfg(test)]
mod tests;

pub use envelope::Unsealer;
pub use frame::{FRAME_LEN, Frame, FrameError, Opener, Sealer, Session};
pub use handshake::{
    ClientHandshake, HandshakeError, Hello, Minute, Refusal, Terms, VERSION, hello_unsealer,
};
pub use keys::{KeyError, PublicKey, SecretKey};
pub use replay::{CLOCK_WINDOW, Change, MAX_REMEMBERED, Rejection, ReplayFilter, Stamp};
