//! What both ends must agree on before anything else.

/// The version of the wire format.
pub const VERSION: u8 = 2;
