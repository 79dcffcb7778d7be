//! Clients that share a bridge's places and its total rate.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use crate::harness::*;
use crate::networks::*;
use crate::rig::*;

const TOTAL: &str = "total-rate=2Mbit";
const TOTAL_BYTES: f64 = 250_000.0;

/// A bridge whose menu always asks for far more than the total.
fn capped_rig(options: &str) -> Rig {
    let host = BridgeHost::new();
    models::write_steady(&host.models(), 2000, 2000);
    let bridge = start_dual(&host, "true", options);
    Rig::around(host, bridge)
}

/// Starts an endless transfer, and counts what arrives.
fn transfer(mut from: TcpStream, mut to: TcpStream) -> Arc<AtomicUsize> {
    let count = Arc::new(AtomicUsize::new(0));
    let counted = Arc::clone(&count);
    thread::spawn(move || while from.write_all(&[0; 4096]).is_ok() {});
    thread::spawn(move || {
        while let Ok(len @ 1..) = to.read(&mut [0; 65536]) {
            counted.fetch_add(len, Relaxed);
        }
    });
    eventually(|| (count.load(Relaxed) > 0).then_some(count.clone())).unwrap()
}

/// The part of the total that the transfers get together. A busy machine can only lower it.
fn part_of_total(transfers: &[Arc<AtomicUsize>]) -> f64 {
    let sum = || transfers.iter().map(|it| it.load(Relaxed)).sum::<usize>();
    thread::sleep(Duration::from_secs(1));
    let (start, before) = (Instant::now(), sum());
    thread::sleep(Duration::from_secs(4));
    (sum() - before) as f64 / start.elapsed().as_secs_f64() / TOTAL_BYTES
}

#[test]
fn a_downloader_gets_half_whether_the_other_client_idles_or_wakes() {
    for_both_profiles(|profile| {
        let host = BridgeHost::new();
        models::write_steady(&host.models(), 2000, 2000);
        let bridge = host.start(TOTAL);
        let rig = Rig::around(host, bridge);
        // The sleeper comes first, so it last saw the whole total.
        let [sleeper, (near, far)] = [(); 2].map(|()| rig.link(profile));
        let download = [transfer(far, near)];
        let beside_idle = part_of_total(&download);
        let other = [transfer(sleeper.1, sleeper.0)];
        let (beside_busy, woken) = thread::scope(|scope| {
            let woken = scope.spawn(|| part_of_total(&other));
            (part_of_total(&download), woken.join().unwrap())
        });
        eprintln!("{profile}: {beside_idle:.3} and {beside_busy:.3}; the other {woken:.3}");
        assert!(beside_idle < 0.56 && beside_busy < 0.56 && woken < 0.56);
        assert!((0.7..1.4).contains(&(beside_busy / beside_idle)));
    });
}

#[test]
fn many_addresses_in_one_network_get_one_share_of_the_total() {
    with_many_addresses(|| {
        let rig = capped_rig(TOTAL);
        let download = |source| {
            let (near, far) = link_from(source, &rig, CUSTOM).unwrap();
            transfer(far, near)
        };
        let _honest = link_from(v4(0, 1), &rig, CUSTOM).unwrap();
        let greedy: Vec<_> = (0..8).map(|n| download(v6(n))).collect();
        let part = part_of_total(&greedy);
        assert!(0.0 < part && part < 0.56, "{part}");
    });
}

#[test]
fn a_newcomer_displaces_a_link_of_the_network_that_holds_most() {
    with_many_addresses(|| {
        for (prelude, options) in [
            ("true", "max-clients=10"),
            ("true", "total-rate=400kbit"),
            ("ulimit -n 80", ""),
        ] {
            let host = BridgeHost::new();
            let bridge = start_dual(&host, prelude, options);
            let rig = Rig::around(host, bridge);
            let mut honest = vec![link_from(v4(0, 1), &rig, PAPER).unwrap()];
            let greedy: Vec<_> = (0..30)
                .map_while(|n| link_from(v6(n), &rig, PAPER))
                .collect();
            assert!((4..30).contains(&greedy.len()), "{options}");
            honest.push(link_from(v4(1, 1), &rig, PAPER).unwrap());
            read_until_reset(&mut greedy.last().unwrap().1.try_clone().unwrap());
            assert!(link_from(v6(99), &rig, PAPER).is_none());
            for (near, far) in &mut honest {
                assert_carries(far, near, 1000);
            }
        }
    });
}
