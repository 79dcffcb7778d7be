//! How many hellos each address and network has lately sent.
//!
//! The counts share a table of fixed size (a count-min sketch), so no number of addresses makes
//! it grow or forget. A count is too high only if all of its secret slots are shared.

use std::hash::{BuildHasher, RandomState};

use super::crowd::Group;
use sad_proto::link::Minute;

const SLOTS: usize = 1 << 18;
const SLOTS_PER_GROUP: usize = 4;

pub struct HelloCounts {
    slots: Vec<u32>,
    secret: RandomState,
    hour: u32,
}

impl HelloCounts {
    pub fn new(now: Minute) -> Self {
        Self {
            slots: vec![0; SLOTS],
            secret: RandomState::new(),
            hour: now.0 / 60,
        }
    }

    /// Halves the counts for each hour that has begun.
    pub fn age(&mut self, now: Minute) {
        let hours = self.hour.abs_diff(now.0 / 60);
        if hours > 0 {
            self.hour = now.0 / 60;
            // Pages that were never written to take no memory.
            for count in self.slots.iter_mut().filter(|count| **count > 0) {
                *count = count.unbounded_shr(hours);
            }
        }
    }

    pub fn get(&self, group: Group) -> u32 {
        let counts = self.slots_of(group).map(|slot| self.slots[slot]);
        counts.into_iter().min().unwrap_or(0)
    }

    /// Counts one more, and returns the count before it.
    pub fn add(&mut self, group: Group) -> u32 {
        let before = self.get(group);
        for slot in self.slots_of(group) {
            self.slots[slot] = self.slots[slot].max(before.saturating_add(1));
        }
        before
    }

    fn slots_of(&self, group: Group) -> [usize; SLOTS_PER_GROUP] {
        std::array::from_fn(|index| self.secret.hash_one((index, group)) as usize % SLOTS)
    }
}

#[cfg(test)]
mod tests {
    use std::net::Ipv4Addr;

    use super::*;

    #[test]
    fn a_crowd_of_addresses_neither_clears_a_count_nor_burdens_a_newcomer() {
        let address = |n| Group::Address(Ipv4Addr::from_bits(n).into());
        let mut counts = HelloCounts::new(Minute(60));
        for n in [0; 4000].into_iter().chain(1..100_000) {
            counts.add(address(n));
        }
        counts.age(Minute(119));
        assert!((4000..4010).contains(&counts.get(address(0))));
        assert!(counts.get(address(u32::MAX)) < 10);
        counts.age(Minute(180));
        assert!((1000..1010).contains(&counts.get(address(0))));
    }
}
