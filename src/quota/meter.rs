//! One count: two numbers that links read without a lock, and the keeping of its book.

use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use super::book::Book;
use super::calendar::{Calendar, Reading, Turn};
use super::{Overdrawn, QuotaError};
use crate::mutex::lock;
use crate::settings::{Period, Quota};
use crate::status::{BOARD, BYTE_STEP, QuotaUse};

/// The least by which the stored count runs ahead: what a link at its fastest needs for a slow write.
const LEAST_LEAD: u64 = 10_000_000;

pub struct Meter {
    period: Period,
    used: AtomicU64,
    /// What the book holds; 0 when it must not be drawn on.
    reserved: AtomicU64,
    folder: Option<PathBuf>,
    stem: String,
    keeping: Mutex<Keeping>,
}

struct Keeping {
    calendar: Calendar,
    book: Option<Book>,
    /// Of the quotas that share this count.
    largest: u64,
    is_settled: bool,
}

impl Meter {
    /// Touches no file until the first [`reserve`](Self::reserve).
    pub fn new(folder: Option<PathBuf>, role: &str, period: Period) -> Self {
        Self {
            period,
            used: AtomicU64::new(0),
            reserved: AtomicU64::new(0),
            folder,
            stem: format!("{role}_quota_{period}"),
            keeping: Mutex::new(Keeping {
                calendar: Calendar::new(period, Reading::now()),
                book: None,
                largest: 0,
                is_settled: false,
            }),
        }
    }

    pub fn used(&self) -> u64 {
        self.used.load(SeqCst)
    }

    /// Counts bytes, and fails if they pass `limit` or the stored count. It takes no lock.
    pub fn spend(&self, bytes: u64, limit: u64) -> Result<(), Overdrawn> {
        // In this order, a new period's small reserve never meets the old period's count.
        let reserved = self.reserved.load(SeqCst);
        match self.used.fetch_add(bytes, SeqCst) + bytes {
            used if used >= limit => Err(Overdrawn::UsedUp(self.period)),
            used if used > reserved || reserved == 0 => Err(Overdrawn::Unrecorded),
            _ => Ok(()),
        }
    }

    /// Follows the calendar, and stores a count that is at least `lead` ahead of the true one.
    ///
    /// If that fails, links may still use up what was stored before.
    pub fn reserve(&self, limit: u64, lead: u64) -> Result<(), QuotaError> {
        let keeping = &mut *lock(&self.keeping);
        if keeping.is_settled {
            return Err(QuotaError::Stopping);
        }
        keeping.largest = keeping.largest.max(limit);
        let quota = keeping.largest;
        let book = match &mut keeping.book {
            Some(book) => book,
            empty => {
                let folder = self.folder.as_ref().ok_or(QuotaError::NoFolder)?;
                let book = empty.insert(Book::open(folder, &self.stem)?);
                self.used.store(book.bytes, SeqCst);
                book
            }
        };
        let lead = lead.max(LEAST_LEAD).max(quota / 256);
        match keeping.calendar.turn(book.since, Reading::now()) {
            Turn::Keep => {}
            Turn::Renew(since) => {
                book.store(since, coarse(0, lead, quota))?;
                self.used.store(0, SeqCst);
            }
            Turn::Distrust => tracing::warn!(
                "the clock has jumped ahead, which does not renew the quota; if the clock is \
                 right, restart tor"
            ),
            Turn::Refuse => {
                self.reserved.store(0, SeqCst);
                return Err(QuotaError::ClockBehind(book.path()));
            }
        }
        let used = self.used();
        let stored = match coarse(used, lead, quota) > book.bytes {
            // A little further, or a fast link would have it written at every look.
            true => book.store(book.since, coarse(used, lead + lead / 4, quota)),
            false => Ok(()),
        };
        self.reserved.store(book.bytes, SeqCst);
        BOARD.show_quota(QuotaUse {
            quota: Quota {
                bytes: quota,
                period: self.period,
            },
            counted_bytes: book.bytes,
        });
        stored
    }

    /// Stops all links, and gives back what was reserved and not used.
    pub fn settle(&self) {
        let keeping = &mut *lock(&self.keeping);
        keeping.is_settled = true;
        self.reserved.store(0, SeqCst);
        if let Some(book) = &mut keeping.book {
            // If this fails, the higher count stands.
            let _ = book.store(book.since, coarse(self.used(), 0, keeping.largest));
        }
    }
}

/// What to store: rounded up to a step, and past the quota only if the true count is.
fn coarse(used: u64, lead: u64, quota: u64) -> u64 {
    let step = (quota / 20 / 1_000_000 * 1_000_000).clamp(1_000_000, BYTE_STEP);
    match used > quota {
        true => used.next_multiple_of(step),
        false => (used + lead).next_multiple_of(step).min(quota),
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use tempfile::TempDir;

    use super::*;

    const QUOTA: u64 = 1 << 30;

    fn open(folder: &TempDir) -> Meter {
        let meter = Meter::new(Some(folder.path().into()), "client", Period::Month);
        meter.reserve(QUOTA, 0).expect("a reserve");
        meter
    }

    #[test]
    fn a_crash_at_any_point_loses_no_byte_that_was_let_through() {
        for writes in [0, 1, 9, 10, 11, 25, 70] {
            let folder = TempDir::new().expect("a folder");
            let (meter, mut passed) = (open(&folder), 0);
            for write in 1..=writes {
                if meter.spend(999_999, QUOTA).is_ok() {
                    passed += 999_999;
                }
                // A disk that is too slow for the link.
                if write % 30 == 0 {
                    assert_eq!(meter.spend(0, QUOTA), Err(Overdrawn::Unrecorded));
                    meter.reserve(QUOTA, 0).expect("a reserve");
                }
            }
            let counted = meter.used();
            drop(meter);
            let recovered = open(&folder).used();
            assert!(
                (passed..=counted + 23_000_000).contains(&recovered),
                "{writes}"
            );
        }
    }

    #[test]
    fn a_small_page_and_a_large_one_leave_the_same_file() {
        let files = [300_000, 7_000_000].map(|page| {
            let folder = TempDir::new().expect("a folder");
            let meter = open(&folder);
            meter.spend(page, QUOTA).expect("room");
            meter.reserve(QUOTA, 0).expect("a reserve");
            let read = || fs::read(folder.path().join("sad_client_quota_month.json"));
            let running = read().expect("a file");
            meter.settle();
            assert_eq!(meter.spend(1, QUOTA), Err(Overdrawn::Unrecorded));
            [running, read().expect("a file")]
        });
        assert_eq!(files[0], files[1]);
        assert!(files[0][1].ends_with(br#""bytes":10000000}"#));
    }

    #[test]
    fn a_second_process_may_not_share_the_count() {
        let folder = TempDir::new().expect("a folder");
        let _first = open(&folder);
        let second = Meter::new(Some(folder.path().into()), "client", Period::Month);
        assert!(matches!(second.reserve(QUOTA, 0), Err(QuotaError::Shared)));
        assert_eq!(second.spend(1, QUOTA), Err(Overdrawn::Unrecorded));
    }
}
