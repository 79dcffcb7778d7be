//! The client and the bridge on real sockets. docs/limits.md lists every bound in here.

mod announcer;
#[cfg(feature = "bridge")]
pub mod bridge;
pub mod client;
#[cfg(feature = "bridge")]
mod crowd;
#[cfg(feature = "bridge")]
mod descriptors;
#[cfg(feature = "bridge")]
mod desk;
#[cfg(feature = "bridge")]
mod door;
mod driver;
#[cfg(feature = "bridge")]
mod gate;
#[cfg(feature = "bridge")]
mod hello_counts;
#[cfg(feature = "bridge")]
mod hello_queue;
mod holding;
#[cfg(feature = "bridge")]
mod key_ring;
#[cfg(feature = "bridge")]
mod lead;
#[cfg(feature = "bridge")]
mod ledger;
mod link_error;
mod loss;
mod net;
#[cfg(feature = "bridge")]
mod oracle;
#[cfg(feature = "bridge")]
mod replay_store;
mod socket;
#[cfg(feature = "bridge")]
mod system;
mod timer;
mod waits;
#[cfg(feature = "bridge")]
mod watchdog;
mod wire;
mod worker;
mod workers;

use crate::mutex::lock;
#[cfg(feature = "bridge")]
pub use key_ring::{KeyRing, MAX_OLD_KEYS};
pub use net::{is_private, listen, own_address};
#[cfg(feature = "bridge")]
pub use replay_store::begin_replay_filter;
