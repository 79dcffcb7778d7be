use std::io;

use super::*;
use crate::link::{ReplayDisk, ReplayFilter};

/// The first minute of an hour.
const NOW: u32 = 30_000_000;
const CAPACITY: usize = 1 << 12;

struct Disk {
    content: Vec<u8>,
    is_full: bool,
    written: usize,
}

impl ReplayDisk for Disk {
    fn replace(&mut self, content: &[u8]) -> io::Result<()> {
        if self.is_full {
            return Err(io::ErrorKind::StorageFull.into());
        }
        self.content.clear();
        self.write_at(0, content)
    }

    fn write_at(&mut self, offset: usize, bytes: &[u8]) -> io::Result<()> {
        let end = offset + bytes.len();
        if end > self.content.len() {
            if self.is_full {
                return Err(io::ErrorKind::StorageFull.into());
            }
            self.content.resize(end, 0);
        }
        self.content[offset..end].copy_from_slice(bytes);
        self.written += bytes.len();
        Ok(())
    }

    fn sync(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct Bridge {
    filter: ReplayFilter,
    disk: Disk,
    hellos: u64,
    answered: Vec<Stamp>,
}

impl Bridge {
    fn new() -> Self {
        Self::with(ReplayFilter::new(Minute(0), CAPACITY).to_bytes())
    }

    fn with(content: Vec<u8>) -> Self {
        Self {
            filter: ReplayFilter::from_bytes(&content, CAPACITY).expect("a filter"),
            disk: Disk {
                content,
                is_full: false,
                written: 0,
            },
            hellos: 0,
            answered: Vec::new(),
        }
    }

    fn restart(&mut self) {
        self.filter = ReplayFilter::from_bytes(&self.disk.content, CAPACITY).expect("a filter");
    }

    fn admit(&mut self, stamp: Stamp, sent: u32, now: u32) -> Result<(), Rejection> {
        let hellos = [(stamp, sent)];
        self.filter.admit(&hellos, Minute(now), &mut self.disk).0[0]
    }

    fn fresh(&mut self, ahead: i32, sent: u32, now: u32) -> Result<(), Rejection> {
        self.hellos += 1;
        let stamp = stamp(self.hellos, now.saturating_add_signed(ahead));
        self.admit(stamp, sent, now)?;
        self.answered.push(stamp);
        Ok(())
    }

    /// Tries each at its own date, when nothing but the filter's memory can refuse it.
    fn assert_no_replay_is_answered(&mut self) {
        let mut answered = self.answered.clone();
        answered.sort_by_key(|stamp| stamp.time);
        for stamp in answered {
            assert!(self.admit(stamp, 0, stamp.time.0).is_err());
        }
    }
}

fn stamp(number: u64, time: u32) -> Stamp {
    let mut id = [1; 12];
    id[..8].copy_from_slice(&number.to_be_bytes());
    let time = Minute(time);
    Stamp { id, time }
}

#[test]
fn the_window_is_six_hours_each_way() {
    let bridge = &mut Bridge::new();
    let verdicts = [-360, 360, -361, 361].map(|ahead| bridge.fresh(ahead, 0, NOW).err());
    let wrong = Some(Rejection::Clock);
    assert_eq!(verdicts, [None, None, wrong, wrong]);
    bridge.restart();
    let later = bridge.admit(stamp(4, NOW + 361), 0, NOW + 1);
    assert_eq!(later, Err(Rejection::Replay));
}

#[test]
fn a_replay_is_refused_at_every_later_minute_and_when_the_clock_goes_back() {
    let bridge = &mut Bridge::new();
    let first = stamp(0, NOW + 359);
    assert!(bridge.admit(first, 0, NOW).is_ok());
    for minute in NOW..NOW + 1000 {
        assert!(bridge.fresh(0, 0, minute).is_ok());
        assert!(bridge.admit(first, 0, minute).is_err());
    }
    assert!(!bridge.disk.content.windows(12).any(|id| id == first.id));
    bridge.restart();
    assert_eq!(bridge.admit(first, 0, NOW), Err(Rejection::Unrecorded));
}

#[test]
fn no_flood_keeps_out_a_right_clock_or_makes_the_file_costly() {
    let dates: [&[i32]; 7] = [
        &[0],
        &[1],
        &[10],
        &[359],
        &[2000],
        &[-359, -11, -10],
        &[-200, -5, 0, 1, 2, 9, 11, 60, 400],
    ];
    // From loopback, as fast as the filter is made for; from a network, at any rate.
    for (per_minute, counted) in [(CAPACITY / 5, 0), (2 * CAPACITY, 1)] {
        for dates in dates {
            let (bridge, mut sent) = (&mut Bridge::new(), 0);
            for now in NOW + 40..NOW + 70 {
                for (round, &ahead) in (0..per_minute).zip(dates.iter().cycle()) {
                    let _ = bridge.fresh(ahead, sent, now);
                    sent += counted;
                    if round % (per_minute / 4) == 0 {
                        assert_eq!(bridge.fresh(0, 0, now), Ok(()), "{dates:?}");
                        assert_eq!(bridge.fresh(-1, 0, now), Ok(()), "{dates:?}");
                    }
                }
                assert!(bridge.disk.content.len() <= ReplayFilter::max_stored(CAPACITY));
                assert!(bridge.filter.to_bytes().len() <= 20 + 16 * CAPACITY);
                if now % 16 == 0 {
                    bridge.restart();
                }
            }
            assert!(bridge.disk.written < 150 * (bridge.answered.len() + CAPACITY / 8));
            assert_eq!(bridge.fresh(-5, 0, NOW + 80), Ok(()));
            bridge.restart();
            bridge.assert_no_replay_is_answered();
        }
    }
}

#[test]
fn the_network_that_floods_is_refused_before_other_fast_clocks() {
    let bridge = &mut Bridge::new();
    assert!((0..1000).any(|sent| bridge.fresh(300, sent, NOW) == Err(Rejection::Crowded)));
    assert_eq!(bridge.fresh(300, 1, NOW), Ok(()));
}

#[test]
fn a_full_file_of_the_first_release_opens_whole_and_leaves_room() {
    for time in [NOW - 120, NOW, NOW + 300] {
        let old: Vec<_> = (0..CAPACITY as u64 / 2).map(|n| stamp(!n, time)).collect();
        let mut content = b"sad-pt replay 1\n\0\0\0\0".to_vec();
        for stamp in &old {
            content.extend([&(time / 60).to_be_bytes()[..], &stamp.id].concat());
        }
        content.extend(b"torn");
        assert!(ReplayFilter::from_bytes(&content[1..], CAPACITY).is_none());
        let bridge = &mut Bridge::with(content);
        assert_eq!(bridge.filter.to_bytes().len(), 20 + 16 * old.len());
        assert!((0..CAPACITY / 4).all(|_| bridge.fresh(0, 0, NOW).is_ok()));
        bridge.answered.extend(old);
        bridge.restart();
        bridge.assert_no_replay_is_answered();
    }
}

#[test]
fn only_the_hour_of_an_ordinary_visit_is_stored() {
    let files = [0, 59].map(|minute| {
        let mut bridge = Bridge::new();
        assert!(bridge.fresh(0, 0, NOW + minute).is_ok());
        bridge.disk.content
    });
    assert_eq!(files[0], files[1]);
}

#[test]
fn a_full_disk_serves_from_its_reserve_and_then_under_a_lease() {
    let bridge = &mut Bridge::new();
    assert!(bridge.fresh(0, 0, NOW).is_ok());
    bridge.disk.is_full = true;
    assert_eq!(bridge.fresh(300, 0, NOW), Ok(()));
    bridge.restart();
    assert!((0..100).all(|_| bridge.fresh(0, 0, NOW).is_ok()));
    assert_eq!(bridge.fresh(1, 0, NOW), Ok(()));
    assert_eq!(bridge.fresh(2, 0, NOW), Err(Rejection::Unstored));
    bridge.restart();
    assert_eq!(bridge.fresh(0, 0, NOW + 1), Err(Rejection::Unrecorded));
    assert_eq!(bridge.fresh(0, 0, NOW + 2), Ok(()));

    // With space again, the lease gives way to records.
    bridge.disk.is_full = false;
    assert_eq!(bridge.fresh(300, 0, NOW + 3), Ok(()));
    bridge.restart();
    assert_eq!(bridge.fresh(-1, 0, NOW + 3), Ok(()));
    bridge.assert_no_replay_is_answered();
}
