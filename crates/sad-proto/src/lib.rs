//! Every decision that shapes sad-pt's wire.
//!
//! Nothing here has a socket, a clock or a thread, and `clippy.toml` bans them: bytes, time and
//! randomness are passed in. So the proxy, the simulator and the tests all run the same code.

#![forbid(unsafe_code, clippy::disallowed_methods, clippy::disallowed_types)]

pub mod defense;
pub mod inference;
pub mod link;
