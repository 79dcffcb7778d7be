//! The client and the bridge on real sockets. docs/limits.md lists every bound in here.

mod alarm;
pub mod bridge;
mod budget;
pub mod client;
mod countdown;
mod driver;
mod gate;
mod net;
mod replay_store;
mod watchdog;
mod wire;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use net::{is_private, listen, own_address};

/// A panic in one link has been logged, and must not take the others with it.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
