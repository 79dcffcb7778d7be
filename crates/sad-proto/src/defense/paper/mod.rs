//! The `paper` profile: SAD's dummies after each segment of cells, with nothing held back.

mod allowance;
mod bridge;
mod client;

pub use bridge::PaperBridge;
pub use client::PaperClient;

/// Frames taken from tor at a time.
pub const QUEUE_FRAMES: usize = 128;
