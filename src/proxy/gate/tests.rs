use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use tokio::sync::oneshot::error::TryRecvError;

use super::*;
use sad_proto::defense::MIN_RATE;

const PLENTY: usize = 1 << 20;

struct Connection(Pass, oneshot::Receiver<()>);

impl Connection {
    fn is_open(&mut self) -> bool {
        self.1.try_recv() == Err(TryRecvError::Empty)
    }
}

fn enter(gate: &Arc<Gate>, address: &str) -> Option<Connection> {
    let (pass, evicted) = gate.enter(address.parse().unwrap())?;
    Some(Connection(pass, evicted))
}

fn link(gate: &Arc<Gate>, address: &str) -> Option<(Connection, Share)> {
    let connection = enter(gate, address).filter(|it| gate.reserve_link(it.0.origin))?;
    let share = connection.0.become_link(Caps { max_rate: u32::MAX })?;
    Some((connection, share))
}

fn open(links: &mut [(Connection, Share)]) -> usize {
    links.iter_mut().map(|it| usize::from(it.0.is_open())).sum()
}

#[test]
fn an_ipv6_subnet_is_one_address_whose_oldest_stranger_makes_room() {
    let gate = Gate::new(10_000, Budget::default(), PLENTY);
    let from = |n| format!("2001:db8::{n}");
    let mut crowd: Vec<_> = (0..200).filter_map(|n| enter(&gate, &from(n))).collect();
    crowd.retain_mut(Connection::is_open);
    assert_eq!(crowd.len(), MAX_PER_ADDRESS);
    let links: Vec<_> = (0..200).filter_map(|n| link(&gate, &from(n))).collect();
    assert_eq!(links.len(), MAX_PER_ADDRESS);
    assert!(enter(&gate, "2001:db8:0:1::1").is_some());
}

#[test]
fn a_flood_evicts_only_its_own_waiting_connections() {
    let floods: [fn(u32) -> String; 3] = [
        |n| format!("2001:db8:0:{n:x}::1"),
        |n| format!("192.0.2.{}", n % 20),
        |_| "::ffff:127.0.0.1".into(),
    ];
    for flood in floods {
        let gate = Gate::new(10_000, Budget::default(), 1000);
        let mut slow = ["198.51.100.1", "192.0.2.99", "127.0.0.1"].map(|it| enter(&gate, it));
        assert!(gate.reserve_link(slow[2].as_ref().unwrap().0.origin));
        let mut crowd: Vec<_> = (0..5000).filter_map(|n| enter(&gate, &flood(n))).collect();
        assert!(!crowd[0].is_open() && crowd[4999].is_open());
        assert!(slow.iter_mut().all(|it| it.as_mut().unwrap().is_open()));
    }
}

#[test]
fn only_a_group_that_holds_far_more_is_displaced() {
    let gate = Gate::new(12, Budget::default(), PLENTY);
    let links = |count, from: fn(u32) -> String| -> Vec<_> {
        (0..count).filter_map(|n| link(&gate, &from(n))).collect()
    };
    let mut local = links(2, |_| "127.0.0.1".into());
    let mut greedy = links(20, |n| format!("192.0.2.{}", n / 3));
    assert_eq!(open(&mut greedy), 10);
    let mut second = links(20, |n| format!("2001:db8:0:{n}::1"));
    assert_eq!((open(&mut greedy), open(&mut second)), (7, 3));
    let mut many = links(20, |n| format!("10.0.{n}.1"));
    let held = [&mut local, &mut greedy, &mut second, &mut many].map(|it| open(it));
    assert_eq!(held, [2, 1, 1, 8]);
}

#[test]
fn every_limit_and_the_total_rate_hold_while_a_crowd_comes_and_goes() {
    const TOTAL: u32 = 40 * MIN_RATE;
    const DESCRIPTORS: usize = 100;
    let budget = Budget {
        client_rate: None,
        total_rate: Some(TOTAL),
    };
    let gate = Gate::new(10_000, budget, DESCRIPTORS);
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    let (mut links, mut strangers) = (Vec::new(), Vec::new());
    for round in 0..5000 {
        let network = rng.random_range(0..=round % 1000 / 100);
        let address = format!("10.0.{network}.{}", rng.random_range(0..6));
        links.extend(link(&gate, &address));
        strangers.extend(enter(&gate, &address));
        links.retain_mut(|link| link.0.is_open() && rng.random_ratio(99, 100));
        strangers.retain_mut(Connection::is_open);
        assert!(2 * links.len() + strangers.len() <= DESCRIPTORS);

        let mut of_network = BTreeMap::new();
        for (connection, share) in &links {
            let network = connection.0.origin.member.network;
            assert!(share.caps().max_rate >= MIN_RATE);
            *of_network.entry(network).or_insert(0) += share.caps().max_rate;
        }
        let networks = of_network.len() as u32;
        assert!(of_network.values().all(|&rate| rate <= TOTAL / networks));
    }
    drop((links, strangers));
    let places = lock(&gate.places);
    assert!(places.waiting.is_clear() && places.links.is_clear());
    assert!(places.present.is_empty() && places.leaving == 0);
}
