//! What a link tells its bridge about its memory, and what it is told. Each has both directions.
#![cfg_attr(
    not(feature = "bridge"),
    allow(dead_code, reason = "a client keeps no ledger")
)]

/// Bytes of memory that a link takes up, in the process and in the kernel.
#[derive(Clone, Copy, Default)]
pub struct Holding {
    pub from_tor: usize,
    pub for_tor: usize,
}

/// Whether any bytes went on their way.
#[derive(Clone, Copy, Default)]
pub struct Moved {
    pub from_tor: bool,
    pub for_tor: bool,
}

/// Queued bytes at which a link stops reading.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Room {
    pub from_tor: usize,
    pub for_tor: usize,
}

impl Room {
    /// Only the engine's own bounds hold.
    pub const AMPLE: Self = Self {
        from_tor: usize::MAX,
        for_tor: usize::MAX,
    };
}
