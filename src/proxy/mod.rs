//! The client and the bridge on real sockets. docs/limits.md lists every bound in here.

mod alarm;
#[cfg(feature = "bridge")]
pub mod bridge;
#[cfg_attr(
    not(feature = "bridge"),
    allow(dead_code, reason = "the driver names its types")
)]
mod budget;
pub mod client;
mod countdown;
mod driver;
#[cfg_attr(
    not(feature = "bridge"),
    allow(dead_code, reason = "the driver names its types")
)]
mod gate;
mod mutex;
mod net;
#[cfg(feature = "bridge")]
mod replay_store;
#[cfg(feature = "bridge")]
mod watchdog;
mod wire;

use mutex::lock;
pub use net::{is_private, listen, own_address};
