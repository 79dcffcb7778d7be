//! Clients that share a bridge's places and its total rate.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use crate::harness::*;
use crate::namespace::*;
use crate::rig::*;

const TOTAL: &str = "total-rate=2Mbit";
const TOTAL_BYTES: f64 = 250_000.0;

/// A bridge whose menu always asks for far more than the total.
fn capped_rig() -> Rig {
    let host = BridgeHost::new();
    models::write_steady(&host.models(), 2000, 2000);
    let bridge = host.start(TOTAL);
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

/// Waits for three seconds in which each group of transfers gets half of the total, less the
/// frames' own bytes. A busy machine may spoil a try.
fn assert_half_each(groups: &[&[Arc<AtomicUsize>]]) {
    let sums = || -> Vec<usize> {
        let sum = |group: &&[Arc<AtomicUsize>]| group.iter().map(|it| it.load(Relaxed)).sum();
        groups.iter().map(sum).collect()
    };
    let half = eventually(|| {
        let (start, before) = (Instant::now(), sums());
        thread::sleep(Duration::from_secs(3));
        let total = start.elapsed().as_secs_f64() * TOTAL_BYTES;
        let moved = sums().into_iter().zip(before).map(|(now, then)| now - then);
        let parts: Vec<_> = moved.map(|bytes| bytes as f64 / total).collect();
        eprintln!("{parts:.3?} of the total");
        let is_half = |part| (0.42..0.5).contains(part);
        parts.iter().all(is_half).then_some(())
    });
    assert!(half.is_some());
}

#[test]
fn a_downloader_gets_half_whether_the_other_client_idles_or_wakes() {
    for_both_profiles(|profile| {
        let rig = capped_rig();
        // The sleeper comes first, so it last saw the whole total.
        let [sleeper, (near, far)] = [(); 2].map(|()| rig.link(profile));
        let download = [transfer(far, near)];
        assert_half_each(&[&download]);
        assert_half_each(&[&download, &[transfer(sleeper.1, sleeper.0)]]);
    });
}

#[test]
fn many_addresses_in_one_network_get_one_share_of_the_total() {
    in_namespace(|| {
        let rig = capped_rig();
        let download = |source| {
            let (near, far) = link_from(source, &rig, CUSTOM).unwrap();
            transfer(far, near)
        };
        let _honest = link_from(v4(0, 1), &rig, CUSTOM).unwrap();
        let greedy: Vec<_> = (1..9).map(|n| download(v4(1, n))).collect();
        assert_half_each(&[&greedy]);
    });
}

#[test]
fn a_newcomer_displaces_a_link_of_the_network_that_holds_most() {
    in_namespace(|| {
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
