//! The client and the bridge on real sockets. docs/limits.md lists every bound in here.

mod alarm;
pub mod bridge;
mod budget;
pub mod client;
mod countdown;
mod driver;
mod gate;
mod mutex;
mod net;
mod replay_store;
mod watchdog;
mod wire;

use mutex::lock;
pub use net::{is_private, listen, own_address};
