//! What a running transport tells `sad-pt status`, through a file in its state folder.

mod board;
mod publish;
mod saved;
mod totals;

pub use board::{BOARD, Listing};
pub use publish::{INTERVAL, Role, is_sole_route, publish, vouch_for_sole_route};
pub use saved::{Link, Links, QuotaUse, Status, file_name, lock_name};
pub use totals::{BYTE_STEP, Bytes, COUNT_STEP, Counts, TOTALS, Tally};
