//! What tor calls this transport.

/// The transport's name in a torrc and on a bridge line.
pub const TRANSPORT: &str = "sad";
