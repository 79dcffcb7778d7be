//! Connections grouped by network and by address, so that the group with the most can be found.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::ops::Bound::{Excluded, Unbounded};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// A set of connections. It has no `Debug`, to stay out of logs.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Group {
    Everyone,
    /// An IPv4 /24 or an IPv6 /48, which one person can easily have.
    Network(IpAddr),
    /// The network of a connection that counts by itself.
    OwnNetwork(u64),
    /// An IPv4 address or an IPv6 /64.
    Address(IpAddr),
    /// Those of an address that have shown the bridge line.
    Greeted(IpAddr),
    /// The address of a connection that counts by itself.
    OwnAddress(u64),
}

/// A connection, and where it counts.
#[derive(Clone, Copy)]
pub struct Member {
    pub network: Group,
    pub address: Group,
    /// Its place in the order of arrival.
    pub number: u64,
}

impl Member {
    pub fn new(peer: IpAddr, number: u64) -> Self {
        let (network, address) = match peer.to_canonical() {
            IpAddr::V4(ip) => (Ipv4Addr::from(ip.to_bits() >> 8 << 8).into(), ip.into()),
            IpAddr::V6(ip) => {
                let prefix = |bits: u32| Ipv6Addr::from(ip.to_bits() & !(u128::MAX >> bits));
                (prefix(48).into(), prefix(64).into())
            }
        };
        Self {
            network: Group::Network(network),
            address: Group::Address(address),
            number,
        }
    }

    /// The same connection, sharing no group.
    pub fn by_itself(self) -> Self {
        Self {
            network: Group::OwnNetwork(self.number),
            address: Group::OwnAddress(self.number),
            ..self
        }
    }

    /// The same connection, apart from the strangers at its address.
    pub fn greeted(self) -> Self {
        match self.address {
            Group::Address(ip) => Self {
                address: Group::Greeted(ip),
                ..self
            },
            _ => self,
        }
    }
}

/// A group's size, which can be read without the crowd.
#[derive(Default)]
pub struct Tally {
    members: AtomicU32,
    parts: AtomicU32,
}

impl Tally {
    pub fn members(&self) -> u32 {
        self.members.load(Relaxed)
    }

    /// The networks of everyone, or the addresses of a network.
    pub fn parts(&self) -> u32 {
        self.parts.load(Relaxed)
    }
}

/// A group's whole, its size, its first member's number, and itself.
type Rank = (Group, u32, Reverse<u64>, Group);

/// Holds a `T` for each member.
pub struct Crowd<T> {
    members: BTreeMap<(Group, u64), T>,
    /// Each group that has members, with the number of its first.
    groups: BTreeMap<Group, (Arc<Tally>, u64)>,
    ranks: BTreeSet<Rank>,
}

impl<T> Default for Crowd<T> {
    fn default() -> Self {
        Self {
            members: BTreeMap::new(),
            groups: [(Group::Everyone, Default::default())].into(),
            ranks: BTreeSet::new(),
        }
    }
}

impl<T> Crowd<T> {
    pub fn len(&self) -> usize {
        self.members.len()
    }

    pub fn size(&self, group: Group) -> usize {
        let entry = self.groups.get(&group);
        entry.map_or(0, |(tally, _)| tally.members() as usize)
    }

    /// It stays true while the group has members.
    pub fn tally(&self, group: Group) -> Arc<Tally> {
        let entry = self.groups.get(&group);
        entry.map_or_else(Arc::default, |(tally, _)| Arc::clone(tally))
    }

    pub fn insert(&mut self, member: Member, value: T) {
        let key = (member.address, member.number);
        if self.members.insert(key, value).is_none() {
            self.count(member, 1);
        }
    }

    pub fn remove(&mut self, member: Member) -> Option<T> {
        let value = self.members.remove(&(member.address, member.number))?;
        self.count(member, -1);
        Some(value)
    }

    /// The part of `whole` with the most members; of equals, the one that came first.
    pub fn largest(&self, whole: Group) -> Option<Group> {
        self.parts(whole).next_back()
    }

    /// The same; of equals, the one that came last.
    pub fn latest_largest(&self, whole: Group) -> Option<Group> {
        let size = self.size(self.largest(whole)?) as u32;
        let first = (whole, size, Reverse(u64::MAX), Group::Everyone);
        self.ranks.range(first..).next().map(|it| it.3)
    }

    /// The part of `whole` with the fewest members; of equals, the one that came last.
    pub fn smallest(&self, whole: Group) -> Option<Group> {
        self.parts(whole).next()
    }

    /// The next network in a round of them all.
    pub fn network_after(&self, last: Group) -> Option<Group> {
        let after = |group| self.groups.range((Excluded(group), Unbounded)).next();
        let mut next = after(last).into_iter().chain(after(Group::Everyone));
        next.find_map(|(&group, _)| {
            matches!(group, Group::Network(_) | Group::OwnNetwork(_)).then_some(group)
        })
    }

    /// The members at an address, oldest first.
    pub fn at(&self, network: Group, address: Group) -> impl DoubleEndedIterator<Item = Member> {
        let members = self.members.range((address, 0)..=(address, u64::MAX));
        members.map(move |(&(_, number), _)| Member {
            network,
            address,
            number,
        })
    }

    fn parts(&self, whole: Group) -> impl DoubleEndedIterator<Item = Group> {
        let bound = |size| (whole, size, Reverse(0), Group::Everyone);
        self.ranks.range(bound(0)..bound(u32::MAX)).map(|it| it.3)
    }

    fn count(&mut self, member: Member, change: i32) {
        let add = |count: &AtomicU32| count.fetch_add(change as u32, Relaxed);
        let mut whole = (Group::Everyone, self.tally(Group::Everyone));
        add(&whole.1.members);
        for group in [member.network, member.address] {
            let entry = self.groups.entry(group);
            let (tally, first) = entry.or_insert((Arc::default(), member.number)).clone();
            let (before, after) = (add(&tally.members), tally.members());
            self.ranks.remove(&(whole.0, before, Reverse(first), group));
            if after == 0 {
                self.groups.remove(&group);
            } else {
                self.ranks.insert((whole.0, after, Reverse(first), group));
            }
            if before == 0 || after == 0 {
                add(&whole.1.parts);
            }
            whole = (group, tally);
        }
    }

    #[cfg(test)]
    pub fn is_clear(&self) -> bool {
        self.members.is_empty() && self.ranks.is_empty() && self.groups.len() == 1
    }
}
