//! A path for real packets, so that the kernel's TCP meets a rate, a delay, loss and a queue.
//!
//! It needs Linux, root and `ip`, and exists only in a network namespace of its own.

mod line;
mod linux;
mod namespace;
mod path;

pub use line::{Lane, Line};
pub use namespace::Namespace;
pub use path::PacketPath;
