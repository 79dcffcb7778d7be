//! The replay filter's stored form. A hello is admitted only once a restart would refuse it.
//!
//! New entries go into space that was reserved beforehand. When a full disk has none left, the
//! stored floor is overwritten with a lease: a minute later than every hello that lacks an entry.

use std::io;

use super::Minute;
use super::replay::{Entry, Filter, Rejection, Stamp};

const MAGIC: &[u8; 16] = b"sad-pt replay 1\n";
const HEAD_LEN: usize = MAGIC.len() + 4;
const RECORD_LEN: usize = 16;
/// Marks a record's date as a minute, where it is otherwise an hour.
const EXACT: u32 = 1 << 31;
/// More dates than any filter has. Each costs memory and time.
const MAX_DATES: usize = 1 << 14;
/// Minutes that a hello under a lease may be dated ahead. After a restart everyone waits for it.
const LEASE_AHEAD: u32 = 1;

/// The file that a [`ReplayFilter`] lives in.
pub trait ReplayDisk {
    /// Replaces the content for good. After an error, either the old content is still the one
    /// that is written to, or all writes fail until this succeeds.
    fn replace(&mut self, content: &[u8]) -> io::Result<()>;
    /// Overwrites or extends the content. After an error, a part may have been written.
    fn write_at(&mut self, offset: usize, bytes: &[u8]) -> io::Result<()>;
    /// Makes the writes so far outlast a power cut.
    fn sync(&mut self) -> io::Result<()>;
}

/// Admits each timely hello once, across restarts.
pub struct ReplayFilter {
    filter: Filter,
    capacity: usize,
    /// Where the records end. `None` if the file is not this filter's.
    end: Option<usize>,
    /// Where the zeros after them end.
    reserved: usize,
    /// Hellos from before this may have been admitted without a record.
    lease: Option<Minute>,
    /// When the file was last written afresh, or that was tried, and whether it worked.
    rewritten: Option<(Minute, bool)>,
}

impl ReplayFilter {
    /// An empty filter for `capacity` hellos, which admits none from before `floor`.
    pub fn new(floor: Minute, capacity: usize) -> Self {
        Self {
            filter: Filter::new(floor, capacity),
            capacity,
            end: None,
            reserved: 0,
            lease: None,
            rewritten: None,
        }
    }

    /// The most bytes that the file has.
    pub fn max_stored(capacity: usize) -> usize {
        HEAD_LEN + (capacity * 3 / 2 + capacity / 64) * RECORD_LEN
    }

    /// Reads a stored filter. A torn last record was never answered, and is dropped.
    pub fn from_bytes(stored: &[u8], capacity: usize) -> Option<Self> {
        if stored.len() > Self::max_stored(capacity) {
            return None;
        }
        let (floor, records) = stored.strip_prefix(MAGIC)?.split_first_chunk()?;
        let mut read = Self::new(Minute(u32::from_be_bytes(*floor)), capacity);
        let records = records.as_chunks::<RECORD_LEN>().0;
        let last = records.iter().rposition(|record| *record != [0; _]);
        let records = &records[..last.map_or(0, |last| last + 1)];
        for record in records {
            read.filter.insert(decode(record));
            if read.filter.dates() > MAX_DATES {
                return None;
            }
        }
        read.end = Some(HEAD_LEN + records.len() * RECORD_LEN);
        read.reserved = stored.len();
        Some(read)
    }

    /// The stored form.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut stored = Vec::with_capacity(HEAD_LEN + self.filter.len() * RECORD_LEN);
        stored.extend(MAGIC);
        stored.extend(self.filter.floor().0.to_be_bytes());
        stored.extend(self.filter.entries().flat_map(encode));
        stored
    }

    /// Decides on hellos, each with the number that its network has lately sent, and stores them
    /// together. The verdicts hold even if the disk failed, which the second value tells.
    pub fn admit(
        &mut self,
        hellos: &[(Stamp, u32)],
        now: Minute,
        disk: &mut impl ReplayDisk,
    ) -> (Vec<Result<(), Rejection>>, io::Result<()>) {
        let mut new = Vec::new();
        let mut verdicts: Vec<_> = hellos
            .iter()
            .map(|&(stamp, sent)| self.filter.admit(stamp, sent, now, &mut new))
            .collect();
        let rewrite = self.needs_rewrite(now).then(|| self.rewrite(now, disk));
        let stored = match rewrite {
            Some(Ok(())) => Ok(()),
            _ => self.append(&new, disk),
        };
        if stored.is_err() {
            let times = hellos.iter().map(|(stamp, _)| stamp.time);
            let admitted = times.zip(&mut verdicts).filter(|(_, it)| it.is_ok());
            self.cover_by_lease(admitted.collect(), now, disk);
        }
        let outcome = rewrite.unwrap_or(Ok(())).and(stored);
        (verdicts, outcome.and_then(|()| self.reserve(disk)))
    }

    fn needs_rewrite(&self, now: Minute) -> bool {
        let (Some(end), Some((at, worked))) = (self.end, self.rewritten) else {
            return self.rewritten.is_none_or(|(at, _)| at != now);
        };
        let stale = ((end - HEAD_LEN) / RECORD_LEN).saturating_sub(self.filter.len());
        // A rewrite is paid for by the records that it drops, or comes once in a while.
        let wasteful = stale * 2 > self.filter.len();
        let due = self.lease.is_some() || stale > 0 && at.0 / 60 != now.0 / 60;
        wasteful && worked || at != now && (due || !worked)
    }

    fn rewrite(&mut self, now: Minute, disk: &mut impl ReplayDisk) -> io::Result<()> {
        let stored = self.to_bytes();
        let outcome = disk.replace(&stored);
        self.rewritten = Some((now, outcome.is_ok()));
        outcome?;
        (self.end, self.reserved, self.lease) = (Some(stored.len()), stored.len(), None);
        Ok(())
    }

    fn append(&mut self, new: &[Entry], disk: &mut impl ReplayDisk) -> io::Result<()> {
        if new.is_empty() {
            return Ok(());
        }
        let records: Vec<_> = new.iter().copied().flat_map(encode).collect();
        let end = self.end.ok_or(io::ErrorKind::NotFound)?;
        if end + records.len() > Self::max_stored(self.capacity) {
            return Err(io::ErrorKind::StorageFull.into());
        }
        disk.write_at(end, &records)?;
        self.store_floor(disk)?;
        self.end = Some(end + records.len());
        Ok(())
    }

    /// Turns into refusals those of the `admitted` that no lease can cover.
    fn cover_by_lease(
        &mut self,
        admitted: Vec<(Minute, &mut Result<(), Rejection>)>,
        now: Minute,
        disk: &mut impl ReplayDisk,
    ) {
        let limit = Minute(now.0.saturating_add(LEASE_AHEAD + 1));
        let times = admitted.iter().map(|&(time, _)| time);
        let newest = times.filter(|&time| time < limit).max();
        // Even with no hello to cover, this calls for a rewrite.
        let lease = Minute(newest.map_or(0, |time| time.0 + 1));
        self.lease = self.lease.max(Some(lease));
        let leased = self.end.is_some() && self.store_floor(disk).is_ok();
        for (time, verdict) in admitted {
            if !leased || time >= limit {
                *verdict = Err(Rejection::Unstored);
            }
        }
    }

    fn store_floor(&self, disk: &mut impl ReplayDisk) -> io::Result<()> {
        let floor = self.filter.floor().max(self.lease.unwrap_or(Minute(0)));
        disk.write_at(MAGIC.len(), &floor.0.to_be_bytes())?;
        disk.sync()
    }

    /// Keeps zeros after the records, so that a disk that fills up stops nothing for a while.
    fn reserve(&mut self, disk: &mut impl ReplayDisk) -> io::Result<()> {
        let spare = (self.capacity / 512).max(1) * RECORD_LEN;
        let Some(end) = self.end.filter(|end| self.reserved < end + spare) else {
            return Ok(());
        };
        let from = self.reserved.max(end);
        let to = (end + 2 * spare).min(Self::max_stored(self.capacity));
        disk.write_at(from, &vec![0; to.saturating_sub(from)])?;
        self.reserved = to;
        Ok(())
    }
}

fn encode(Entry { until, id }: Entry) -> [u8; RECORD_LEN] {
    let exact = until % 60 != 59 && until < EXACT;
    let date = if exact { EXACT | until } else { until / 60 };
    let mut record = [0; RECORD_LEN];
    record[..4].copy_from_slice(&date.to_be_bytes());
    record[4..].copy_from_slice(&id);
    record
}

fn decode(&[a, b, c, d, ref id @ ..]: &[u8; RECORD_LEN]) -> Entry {
    let until = match u32::from_be_bytes([a, b, c, d]) {
        hour @ ..EXACT => hour.saturating_mul(60).saturating_add(59),
        minute => minute - EXACT,
    };
    Entry { until, id: *id }
}
