//! The limit on open files, which bounds a bridge's connections.

use std::thread::available_parallelism;

/// For files, pipes, the listener and connections that are being closed.
const SPARE: usize = 40;
/// For each thread that waits on sockets.
const SPARE_PER_CORE: usize = 4;

/// Raises the limit as far as is needed and allowed. Returns how many are for connections.
pub fn claim(wanted: usize) -> usize {
    let spare = SPARE + SPARE_PER_CORE * available_parallelism().map_or(1, usize::from);
    let needed = wanted.saturating_add(spare);
    // A system that will not tell its limit shows it when a connection cannot be accepted.
    let limit = rlimit::increase_nofile_limit(needed as u64).unwrap_or(u64::MAX);
    let limit = limit.min(needed as u64) as usize;
    limit.saturating_sub(spare).max(limit / 4).min(wanted)
}
