//! A cap on the bytes that links carry in a day or a month.
//!
//! Only the lengths of records count, which an observer sees anyway, so neither the count nor the
//! moment at which a link ends tells real frames from dummies. The stored count runs ahead of the
//! true one, and no link may pass it, so a crash cannot lose any.

mod allowance;
mod book;
mod calendar;
mod meter;

use std::io;
use std::path::PathBuf;

use crate::settings::Period;
pub use allowance::{Allowance, Meters};

/// Why no link may open.
#[derive(Debug, thiserror::Error)]
pub enum QuotaError {
    /// The count has reached the quota.
    #[error(transparent)]
    Overdrawn(#[from] Overdrawn),
    /// There is no state folder.
    #[error("a quota needs a state folder for its count, and tor named none; no link may open")]
    NoFolder,
    /// The count cannot be read or written.
    #[error(
        "cannot keep the quota's count in {}: {}; no link may open, so make the folder writable, \
         or free some space", .0.display(), .1.kind()
    )]
    Disk(PathBuf, io::Error),
    /// Another process counts in the same folder.
    #[error("another sad-pt keeps the quota's count in this state folder; stop one of them")]
    Shared,
    /// The process is exiting.
    #[error("sad-pt is stopping")]
    Stopping,
    /// The file is not one of ours.
    #[error(
        "{} is damaged, or from a later sad-pt, so no link may open; delete it to count from zero",
        .0.display()
    )]
    Damaged(PathBuf),
    /// The count is of a period that is still to come.
    #[error(
        "the clock is earlier than the quota's count, so no link may open; set the clock, or \
         delete {} and restart tor to count from zero", .0.display()
    )]
    ClockBehind(PathBuf),
}

/// Why a link may carry no more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Overdrawn {
    /// The count has reached the quota.
    #[error(
        "the quota of traffic is used up; wait for the next {0} (in UTC), or raise `quota` and \
         restart tor"
    )]
    UsedUp(Period),
    /// The count has reached what is stored of it.
    #[error("the quota's count could not be stored in time; check the disk and the clock")]
    Unrecorded,
}
