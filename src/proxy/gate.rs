//! A bridge's places for connections. When they run out, whoever holds most pays.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::{Arc, Mutex};

use tokio::sync::{Notify, oneshot};

use super::crowd::{Crowd, Group, Member, Tally};
use super::lock;
use sad_proto::defense::{Budget, Caps, Company};

/// Connections without a finished handshake. One more closes another, since refusing the newest
/// would let idle strangers lock everyone out.
const MAX_WAITING: usize = 4096;
/// Connections of any kind from one address.
const MAX_PER_ADDRESS: usize = 128;
/// Evicted connections that have yet to close. With more, accepting waits.
const MAX_LEAVING: usize = 8;

pub struct Gate {
    /// For connections: one each, and another for a link's side to tor.
    descriptors: usize,
    max_links: usize,
    max_links_per_address: usize,
    budget: Budget,
    places: Mutex<Places>,
    departure: Notify,
}

#[derive(Default)]
struct Places {
    next_number: u64,
    /// Everyone who is not evicted. Dropping a sender evicts its connection.
    present: BTreeMap<u64, (Origin, oneshot::Sender<()>)>,
    leaving: usize,
    waiting: Crowd<()>,
    /// With those that were promised a place, and are still waiting too.
    links: Crowd<()>,
}

/// Where a connection comes from.
#[derive(Clone, Copy)]
pub struct Origin {
    pub member: Member,
    /// Loopback may be a proxy for many people, so no limit for one address applies.
    pub is_local: bool,
}

impl Origin {
    fn as_link(self) -> Member {
        match self.is_local {
            true => self.member.by_itself(),
            false => self.member,
        }
    }
}

/// A connection's place, until it is dropped.
pub struct Pass {
    pub origin: Origin,
    gate: Arc<Gate>,
}

/// A link's part of the operator's caps.
pub struct Share {
    budget: Budget,
    agreed: Caps,
    everyone: Arc<Tally>,
    network: Arc<Tally>,
    address: Arc<Tally>,
}

impl Share {
    /// It takes no lock.
    pub fn caps(&self) -> Caps {
        let company = Company {
            networks: self.everyone.parts(),
            network_addresses: self.network.parts(),
            network_links: self.network.members(),
            address_links: self.address.members(),
        };
        self.budget.share(self.agreed, company)
    }
}

impl Gate {
    /// The descriptors with which only `max_clients` limits the links.
    pub fn descriptors_for(max_clients: usize) -> usize {
        max_clients.saturating_mul(2).saturating_add(MAX_WAITING)
    }

    pub fn new(max_clients: usize, budget: Budget, descriptors: usize) -> Arc<Self> {
        // However many links there are, a newcomer has somewhere to wait.
        let for_links = descriptors - descriptors.div_ceil(8).min(MAX_WAITING);
        let max_links = max_clients
            .min(for_links / 2)
            .min(budget.links_of_network(1));
        Arc::new(Self {
            descriptors,
            max_links,
            max_links_per_address: max_links.div_ceil(4).min(budget.links_of_address()),
            budget,
            places: Mutex::default(),
            departure: Notify::new(),
        })
    }

    /// Waits until the evicted have given their descriptors back.
    pub async fn settle(&self) {
        while lock(&self.places).leaving > MAX_LEAVING {
            self.departure.notified().await;
        }
    }

    /// Lets a connection in. The receiver ends if it is evicted.
    pub fn enter(self: &Arc<Self>, peer: IpAddr) -> Option<(Pass, oneshot::Receiver<()>)> {
        let places = &mut *lock(&self.places);
        places.next_number += 1;
        let member = Member::new(peer, places.next_number);
        let is_local = peer.to_canonical().is_loopback();
        let origin = Origin { member, is_local };

        let own = [member.address, member.greeted().address];
        let sizes = own.map(|group| places.waiting.size(group));
        if !is_local && sizes[0] + sizes[1] + places.links.size(own[0]) >= MAX_PER_ADDRESS {
            let larger = own[usize::from(sizes[1] > sizes[0])];
            let oldest = places.waiting.at(member.network, larger).next()?;
            places.evict(oldest);
        }
        let (evict, evicted) = oneshot::channel();
        places.present.insert(member.number, (origin, evict));
        places.waiting.insert(member, ());
        self.thin_waiting(places);
        let gate = Arc::clone(self);
        Some((Pass { origin, gate }, evicted))
    }

    /// Promises a place among the links to a connection with a fresh hello, if need be that of a
    /// group which holds far more. False if there is none.
    pub fn reserve_link(&self, origin: Origin) -> bool {
        let places = &mut *lock(&self.places);
        let (link, links) = (origin.as_link(), &places.links);
        let own = links.size(link.network);
        let networks = links.tally(Group::Everyone).parts() + u32::from(own == 0);
        let quota = self.budget.links_of_network(networks);
        if !places.present.contains_key(&link.number)
            || links.size(link.address) >= self.max_links_per_address
            || quota == 0
        {
            return false;
        }
        // With one more network, each one's part of the total rate carries fewer links.
        while let Some(network) = places.links.largest(Group::Everyone)
            && places.links.size(network) > quota
        {
            places.displace_from(network);
        }
        if own >= quota || places.links.len() >= self.max_links {
            let links = &places.links;
            let far_larger = |whole, own| {
                let largest = links.largest(whole);
                largest.filter(|&largest| links.size(largest) >= 2 * (links.size(own) + 1))
            };
            let neighbours = far_larger(link.network, link.address).map(|_| link.network);
            match far_larger(Group::Everyone, link.network).or(neighbours) {
                Some(network) => places.displace_from(network),
                None => return false,
            }
        }
        places.links.insert(link, ());
        places.waiting.remove(origin.member);
        places.waiting.insert(origin.member.greeted(), ());
        self.thin_waiting(places);
        true
    }

    fn thin_waiting(&self, places: &mut Places) {
        while (places.waiting.len() > MAX_WAITING
            || places.present.len() + places.links.len() > self.descriptors)
            && let Some(network) = places.waiting.largest(Group::Everyone)
            && let Some(address) = places.waiting.largest(network)
            && let Some(oldest) = { places.waiting.at(network, address).next() }
        {
            places.evict(oldest);
        }
    }
}

impl Places {
    /// Evicts the newest link of the network's largest address.
    fn displace_from(&mut self, network: Group) {
        let address = self.links.latest_largest(network);
        if let Some(newest) = address.and_then(|it| self.links.at(network, it).next_back()) {
            tracing::warn!(
                "closed a link of the busiest network to make room; raise max-clients, total-rate \
                 or tor's limit on open files"
            );
            self.evict(newest);
        }
    }

    fn evict(&mut self, member: Member) {
        self.leaving += usize::from(self.vacate(member.number));
    }

    /// False if it had no place.
    fn vacate(&mut self, number: u64) -> bool {
        let Some((origin, _evict)) = self.present.remove(&number) else {
            return false;
        };
        self.waiting.remove(origin.member);
        self.waiting.remove(origin.member.greeted());
        self.links.remove(origin.as_link());
        true
    }
}

impl Pass {
    /// The handshake is over, and settled on `agreed`. `None` if it was evicted meanwhile.
    pub fn become_link(&self, agreed: Caps) -> Option<Share> {
        let places = &mut *lock(&self.gate.places);
        places.waiting.remove(self.origin.member.greeted())?;
        let link = self.origin.as_link();
        Some(Share {
            budget: self.gate.budget,
            agreed,
            everyone: places.links.tally(Group::Everyone),
            network: places.links.tally(link.network),
            address: places.links.tally(link.address),
        })
    }
}

impl Drop for Pass {
    fn drop(&mut self) {
        let places = &mut *lock(&self.gate.places);
        if !places.vacate(self.origin.member.number) {
            places.leaving -= 1;
            self.gate.departure.notify_one();
        }
    }
}

#[cfg(test)]
mod tests;
