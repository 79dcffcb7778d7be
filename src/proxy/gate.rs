//! Counts a bridge's connections, in all and for each address.

use std::collections::{BTreeMap, HashMap};
use std::net::{IpAddr, Ipv6Addr};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use tokio::sync::oneshot;

use super::lock;
use sad_proto::defense::{Budget, Caps, MIN_RATE};
use sad_proto::link::Minute;

/// Connections without a finished handshake. One more closes the oldest, since refusing the
/// newest would let idle strangers lock everyone out.
const MAX_WAITING: usize = 4096;
/// Connections of any kind from one address.
const MAX_PER_ADDRESS: usize = 128;
/// Authentic hellos from one address in an hour, so that it cannot fill the replay filter.
const MAX_HELLOS: u32 = 4096;
/// Addresses whose hellos are counted. With more, the counts start again.
const MAX_COUNTED: usize = 1 << 16;

/// Whom a cap applies to. It has no `Debug`, to stay out of logs.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum ClientId {
    /// An IPv4 address or an IPv6 /64.
    Address(IpAddr),
    /// Loopback may be a proxy for many people, so each connection counts as one.
    Local(u64),
}

pub struct Gate {
    max_links: usize,
    max_links_per_address: usize,
    budget: Budget,
    /// Those with a link.
    clients: AtomicU32,
    state: Mutex<Counts>,
}

#[derive(Default)]
struct Counts {
    next_number: u64,
    /// Dropping a sender evicts its connection.
    waiting: BTreeMap<u64, oneshot::Sender<()>>,
    links: BTreeMap<u64, oneshot::Sender<()>>,
    reserved: usize,
    present: HashMap<ClientId, Presence>,
    hour: u32,
    hellos: HashMap<ClientId, u32>,
}

#[derive(Default)]
struct Presence {
    connections: usize,
    links: Arc<AtomicU32>,
}

/// A connection's place in the counts, until it is dropped.
pub struct Pass {
    client: ClientId,
    number: u64,
    gate: Arc<Gate>,
    is_link: bool,
}

/// A link's part of the operator's caps.
pub struct Share {
    gate: Arc<Gate>,
    /// Those of its client.
    links: Arc<AtomicU32>,
    agreed: Caps,
}

impl Share {
    pub fn caps(&self) -> Caps {
        let (clients, links) = (self.gate.clients.load(Relaxed), self.links.load(Relaxed));
        self.gate.budget.share(self.agreed, clients, links)
    }
}

impl Gate {
    pub fn new(max_clients: usize, client_rate: Option<u32>, total_rate: Option<u32>) -> Arc<Self> {
        // No link runs below the lowest rate, so a rate cap also caps their number.
        let fitting = |rate: Option<u32>| (rate.unwrap_or(u32::MAX) / MIN_RATE) as usize;
        let max_links = max_clients.min(fitting(total_rate));
        Arc::new(Self {
            max_links,
            max_links_per_address: max_links.div_ceil(4).min(fitting(client_rate)),
            budget: Budget {
                client_rate,
                total_rate,
            },
            clients: AtomicU32::new(0),
            state: Mutex::default(),
        })
    }

    /// Lets a connection in. The receiver ends if it is evicted.
    pub fn enter(self: &Arc<Self>, address: IpAddr) -> Option<(Pass, oneshot::Receiver<()>)> {
        let mut state = lock(&self.state);
        state.next_number += 1;
        let number = state.next_number;
        let client = match address.to_canonical() {
            ip if ip.is_loopback() => ClientId::Local(number),
            IpAddr::V6(ip) => ClientId::Address(Ipv6Addr::from(ip.to_bits() >> 64 << 64).into()),
            ip => ClientId::Address(ip),
        };
        let presence = state.present.entry(client).or_default();
        if presence.connections == MAX_PER_ADDRESS {
            return None;
        }
        presence.connections += 1;
        if state.waiting.len() == MAX_WAITING {
            state.waiting.pop_first();
        }
        let (evict, evicted) = oneshot::channel();
        state.waiting.insert(number, evict);
        Some((
            Pass {
                client,
                number,
                gate: Arc::clone(self),
                is_link: false,
            },
            evicted,
        ))
    }
}

impl Pass {
    /// Counts an authentic hello. False if the address has sent too many.
    pub fn count_hello(&self, now: Minute) -> bool {
        if let ClientId::Local(_) = self.client {
            return true;
        }
        let mut state = lock(&self.gate.state);
        if state.hour != now.0 / 60 || state.hellos.len() == MAX_COUNTED {
            (state.hour, state.hellos) = (now.0 / 60, HashMap::new());
        }
        let hellos = state.hellos.entry(self.client).or_default();
        *hellos = hellos.saturating_add(1);
        *hellos <= MAX_HELLOS
    }

    /// Takes a place among the links. False if there is none.
    pub fn reserve_link(&mut self) -> bool {
        let state = &mut *lock(&self.gate.state);
        let presence = state.present.entry(self.client).or_default();
        let own = presence.links.load(Relaxed) as usize;
        self.is_link =
            state.reserved < self.gate.max_links && own < self.gate.max_links_per_address;
        if self.is_link {
            state.reserved += 1;
            presence.links.fetch_add(1, Relaxed);
            self.gate.clients.fetch_add((own == 0).into(), Relaxed);
        }
        self.is_link
    }

    /// The handshake is over, and settled on `agreed`.
    pub fn become_link(&self, agreed: Caps) -> Share {
        let state = &mut *lock(&self.gate.state);
        state.links.extend(state.waiting.remove_entry(&self.number));
        Share {
            gate: Arc::clone(&self.gate),
            links: Arc::clone(&state.present.entry(self.client).or_default().links),
            agreed,
        }
    }
}

impl Drop for Pass {
    fn drop(&mut self) {
        let state = &mut *lock(&self.gate.state);
        state.waiting.remove(&self.number);
        state.links.remove(&self.number);
        state.reserved -= usize::from(self.is_link);
        let presence = state.present.entry(self.client).or_default();
        presence.connections -= 1;
        if self.is_link && presence.links.fetch_sub(1, Relaxed) == 1 {
            self.gate.clients.fetch_sub(1, Relaxed);
        }
        if presence.connections == 0 {
            state.present.remove(&self.client);
        }
    }
}

#[cfg(test)]
mod tests {
    use tokio::sync::oneshot::error::TryRecvError;

    use super::*;

    fn enter(gate: &Arc<Gate>, address: &str) -> Option<Pass> {
        gate.enter(address.parse().unwrap()).map(|(pass, _)| pass)
    }

    #[test]
    fn an_ipv6_network_is_one_address_and_its_places_come_back() {
        let gate = Gate::new(10_000, None, None);
        let passes: Vec<_> = (0..200)
            .filter_map(|n| enter(&gate, &format!("2001:db8::{n}")))
            .collect();
        assert_eq!(passes.len(), MAX_PER_ADDRESS);
        assert!(enter(&gate, "2001:db8:0:1::1").is_some());
        drop(passes);
        let state = lock(&gate.state);
        assert!(state.present.is_empty() && state.waiting.is_empty());
    }

    #[test]
    fn loopback_is_exempt_and_a_crowd_evicts_the_oldest() {
        let gate = Gate::new(10_000, None, None);
        let local = "::ffff:127.0.0.1".parse().unwrap();
        let mut crowd: Vec<_> = (0..=MAX_WAITING)
            .map(|_| gate.enter(local).unwrap())
            .collect();
        assert_eq!(crowd[0].1.try_recv(), Err(TryRecvError::Closed));
        assert_eq!(crowd[1].1.try_recv(), Err(TryRecvError::Empty));
    }

    #[test]
    fn a_rate_cap_limits_links_and_one_address_gets_a_quarter() {
        let total_rate = Some(8 * MIN_RATE);
        let gate = Gate::new(10_000, None, total_rate);
        let links = |address| -> Vec<_> {
            let passes = (0..20).filter_map(|_| enter(&gate, address));
            passes
                .filter_map(|mut pass| pass.reserve_link().then_some(pass))
                .collect()
        };
        let greedy = links("192.0.2.1");
        assert_eq!((greedy.len(), links("127.0.0.1").len()), (2, 6));
    }

    #[test]
    fn hellos_are_counted_by_the_hour() {
        let pass = enter(&Gate::new(10_000, None, None), "192.0.2.1").unwrap();
        assert!((0..MAX_HELLOS).all(|_| pass.count_hello(Minute(60))));
        assert!(!pass.count_hello(Minute(119)) && pass.count_hello(Minute(120)));
    }
}
