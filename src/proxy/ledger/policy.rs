//! What a bridge does when its links hold much memory. It has no clock, and draws nothing itself.
//!
//! What all links hold follows their real traffic, and anyone with the bridge line feels what is done
//! about it. So a link's fate depends only on its own bytes, the rough number of links, and the
//! [`Pressure`]. That rises at secret marks, and falls only on a sweep, far below them.

use crate::proxy::holding::{Holding, Moved, Room};

/// Sweeps in a row with little held, after which memory is no longer short.
const CALM_SWEEPS: u32 = 60;
/// Sweeps in which tor may take nothing of a link's, when memory is tight and when it is full.
const TOR_PATIENCE: (u32, u32) = (10, 3);
/// The same for a client. Paths have outages, and in `paper` credit comes a megabyte at a time.
const CLIENT_PATIENCE: u32 = 20;
/// A queue that still carries 6 Mbit/s in `paced`.
const MIN_SHARE: usize = 8 * 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Pressure {
    Calm,
    /// Links read less from tor, and those that hoard are closed.
    Tight,
    /// Also, a link is not read while its share waits for tor.
    Full,
}

/// The rules for so many bytes in all.
#[derive(Clone, Copy)]
pub struct Policy {
    pub max: usize,
}

impl Policy {
    /// What [`Pressure::Tight`] and [`Pressure::Full`] begin at. `secret` is from 0 to 1.
    ///
    /// The last quarter or so is for the shares, which links may fill at any pressure.
    pub fn marks(self, secret: f64) -> [usize; 2] {
        let blur = (secret * (self.max / 8) as f64) as usize;
        [3, 5].map(|eighths| self.max / 8 * eighths + blur)
    }

    /// What each of so many links may always hold.
    fn share(self, links: usize) -> usize {
        (self.max / 4 / links.next_power_of_two()).max(MIN_SHARE)
    }

    pub fn room(self, pressure: Pressure, links: usize) -> Room {
        let from = |least| match pressure >= least {
            true => self.share(links),
            false => usize::MAX,
        };
        Room {
            from_tor: from(Pressure::Tight),
            for_tor: from(Pressure::Full),
        }
    }

    /// The pressure after a sweep that found `held`. `calm` counts the sweeps that found little.
    pub fn ease(self, pressure: Pressure, held: usize, calm: &mut u32) -> Pressure {
        *calm = if held < self.max / 4 { *calm + 1 } else { 0 };
        match pressure {
            _ if *calm >= CALM_SWEEPS => Pressure::Calm,
            Pressure::Full if held < self.max / 2 => Pressure::Tight,
            _ => pressure,
        }
    }
}

/// For how many sweeps each direction of a link has held more than its share and moved nothing.
#[derive(Default)]
pub struct Stall([u32; 2]);

impl Stall {
    /// Counts a sweep. True if the link must close.
    pub fn sweep(&mut self, pressure: Pressure, room: Room, held: Holding, moved: Moved) -> bool {
        let directions = [
            (held.from_tor, moved.from_tor),
            (held.for_tor, moved.for_tor),
        ];
        for (sweeps, (held, moved)) in self.0.iter_mut().zip(directions) {
            let hoards = held > room.from_tor && !moved;
            *sweeps = if hoards { *sweeps + 1 } else { 0 };
        }
        let tor_patience = match pressure {
            Pressure::Full => TOR_PATIENCE.1,
            _ => TOR_PATIENCE.0,
        };
        self.0[0] >= CLIENT_PATIENCE || self.0[1] >= tor_patience
    }
}

#[cfg(test)]
mod tests {
    use super::Pressure::*;
    use super::*;

    const MIB: usize = 1 << 20;
    const POLICY: Policy = Policy { max: 256 * MIB };

    /// The sweep that closes one of 1,000 links, if any of 100 does.
    fn closing(pressure: Pressure, for_tor: usize, moves: fn(u32) -> Moved) -> Option<u32> {
        let (mut stall, from_tor) = (Stall::default(), 0);
        let (room, held) = (POLICY.room(pressure, 1000), Holding { from_tor, for_tor });
        (1..=100).find(|&sweep| stall.sweep(pressure, room, held, moves(sweep)))
    }

    #[test]
    fn only_a_link_that_holds_much_and_moves_nothing_closes_and_only_under_pressure() {
        let never = |_| Moved::default();
        let fates = [Calm, Tight, Full].map(|pressure| closing(pressure, MIB, never));
        assert_eq!(fates, [None, Some(10), Some(3)]);
        assert_eq!(closing(Full, MIB / 16, never), None);
        let slowly = |sweep| Moved {
            from_tor: false,
            for_tor: sweep % 3 == 0,
        };
        assert_eq!(closing(Full, MIB, slowly), None);
        let the_other_way = |_| Moved {
            from_tor: true,
            for_tor: false,
        };
        assert_eq!(closing(Full, MIB, the_other_way), Some(3));
    }

    #[test]
    fn a_client_gets_longer_than_tor() {
        let (mut stall, room) = (Stall::default(), POLICY.room(Full, 1000));
        let (from_tor, for_tor) = (MIB, 0);
        let mut sweep = || stall.sweep(Full, room, Holding { from_tor, for_tor }, Moved::default());
        assert_eq!((1..100).find(|_| sweep()), Some(20));
    }

    #[test]
    fn the_highest_mark_and_all_shares_fit_and_tor_is_held_back_first() {
        for links in [1, 3, 1000, 8192] {
            let (tight, full) = (POLICY.room(Tight, links), POLICY.room(Full, links));
            assert!(POLICY.marks(1.0)[1] + links * full.for_tor <= POLICY.max);
            assert_eq!((tight.from_tor, tight.for_tor), (full.from_tor, usize::MAX));
            assert_eq!(POLICY.room(Calm, links), Room::AMPLE);
        }
    }

    #[test]
    fn pressure_does_not_follow_traffic_that_swings_around_a_mark() {
        for (pressure, mark) in [Tight, Full].into_iter().zip(POLICY.marks(0.0)) {
            let mut calm = 0;
            for held in [mark - 30 * MIB, mark].repeat(100) {
                assert_eq!(POLICY.ease(pressure, held, &mut calm), pressure);
            }
        }
        let mut calm = 0;
        assert_eq!(POLICY.ease(Full, 0, &mut calm), Tight);
        let eased = (2..100).find(|_| POLICY.ease(Tight, 0, &mut calm) == Calm);
        assert_eq!(eased, Some(CALM_SWEEPS));
    }
}
