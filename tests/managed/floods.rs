//! Someone with the bridge line sends hellos by the thousand.

use std::io::{Read, Write};
use std::net::{IpAddr, Ipv4Addr};
use std::time::{Duration, Instant};
use std::{fs, thread};

use sad_proto::link::MAX_REMEMBERED;

use crate::harness::*;
use crate::namespace::*;
use crate::rig::*;

/// Twenty addresses, a whole /48 and loopback, each with threads of its own.
const SOURCES: [fn(usize) -> IpAddr; 3] = [
    |n| v4(1, 1 + (n % 20) as u8),
    |n| v6(n as u16),
    // One address has too few ports for a long flood.
    |n| Ipv4Addr::new(127, 0, 0, 1 + (n % 4) as u8).into(),
];
const DATES: [i32; 8] = [0, 355, -355, 1, 9, -9, 60, 1000];

/// Floods while honest clients come, also from the flood's own networks. Returns a sample of the
/// hellos that were answered.
fn flood(rig: &Rig, threads: usize, each: usize) -> Vec<Vec<u8>> {
    let send = |source: fn(usize) -> IpAddr, first| {
        let hellos = (first..first + each).filter_map(|n| {
            let hello = hello(&rig.bridge, DATES[n % DATES.len()]);
            let answered = is_answered_from(source(n), &rig.bridge, &hello);
            (answered && n % (1 + each / 200 * 2) == 0).then_some(hello)
        });
        hellos.collect::<Vec<_>>()
    };
    thread::scope(|scope| {
        let floods: Vec<_> = (0..threads)
            .map(|n| scope.spawn(move || send(SOURCES[n % 3], n * each)))
            .collect();
        let mut slowest = Duration::ZERO;
        for round in 0.. {
            let is_over = floods.iter().all(|flood| flood.is_finished());
            let network = 2 + (round % 200) as u8;
            for source in [v4(network, 1), v4(1, 99), v6(!0), SOURCES[2](0)] {
                let start = Instant::now();
                assert!(is_answered_from(
                    source,
                    &rig.bridge,
                    &hello(&rig.bridge, 0)
                ));
                slowest = slowest.max(start.elapsed());
            }
            if is_over {
                break;
            }
            thread::sleep(Duration::from_millis(200));
        }
        eprintln!("the slowest honest handshake took {slowest:.0?}");
        let answered = floods.into_iter().flat_map(|flood| flood.join().unwrap());
        answered.collect()
    })
}

/// Floods a bridge twice, with a kill between. It starts with `stored` entries of each date.
fn assert_withstands(stored: &[(usize, u32)], threads: usize, each: usize) {
    let host = BridgeHost::new();
    let bridge = host.start("");
    let mut answered = vec![hello(&bridge, 0)];
    assert!(is_answered(&bridge, &answered[0]));
    drop(bridge);

    // As 0.1.0 wrote it: a head, and then `hour ‖ hash` to the end.
    let path = host.state().join("sad_replay");
    let mut file = fs::read(&path).unwrap()[..20 + 16].to_vec();
    for &(count, hours_ahead) in stored {
        let hour = sad_pt::clock::minute().0 / 60 + hours_ahead;
        for n in 0..count {
            file.extend([hour, 1, 1, n as u32].map(u32::to_be_bytes).as_flattened());
        }
    }
    fs::write(&path, file).unwrap();

    let bridge = start_dual(&host, "ulimit -d 163840", "");
    let mut rig = Rig::around(host, bridge);
    for _ in 0..2 {
        answered.extend(flood(&rig, threads, each));
        let (mut near, mut far) = link_from(v4(0, 1), &rig, PAPER).unwrap();
        assert_carries(&mut far, &mut near, 20_000);
        let memory = proc_status(format!("/proc/{}", rig.bridge.child.id()), "RssAnon:") / 1024.0;
        let disk = fs::metadata(&path).unwrap().len() >> 20;
        eprintln!("{memory:.0} MiB of private memory, {disk} MiB on disk");

        rig.bridge.child.kill().unwrap();
        rig.bridge = start_dual(&rig.host, "ulimit -d 163840", "");
        assert!(answered.len() > 20);
        for hello in &answered {
            assert!(!is_answered_from(SOURCES[2](0), &rig.bridge, hello));
        }
    }
}

#[test]
fn honest_clients_connect_during_a_flood_that_finds_a_full_old_file() {
    in_namespace(|| assert_withstands(&[((1 << 20) - 1, 5)], 6, 100));
}

#[test]
fn honest_clients_connect_during_a_flood_that_finds_the_filter_nearly_full() {
    let stored = [(MAX_REMEMBERED / 2, 3), (MAX_REMEMBERED / 4 - 100, 4)];
    in_namespace(|| assert_withstands(&stored, 6, 100));
}

#[test]
#[ignore = "takes minutes"]
fn honest_clients_connect_during_a_long_flood() {
    in_namespace(|| assert_withstands(&[], 48, 2500));
}

#[test]
fn a_flood_of_strangers_does_not_push_out_a_slow_handshake() {
    in_namespace(|| {
        let host = BridgeHost::new();
        let bridge = start_dual(&host, "ulimit -n 200", "");
        let slow = [v4(0, 1), v4(1, 99)].map(|source| connect_from(source, &bridge));
        let crowd: Vec<_> = (0..800)
            .map(|n| connect_from(SOURCES[n % 3](n), &bridge))
            .collect();
        // This one waits in the kernel's queue behind the whole crowd.
        assert!(is_answered_from(v4(2, 1), &bridge, &hello(&bridge, 0)));
        for mut slow in slow {
            slow.write_all(&hello(&bridge, 0)).unwrap();
            assert_eq!(slow.read(&mut [0]).unwrap(), 1);
        }
        drop(crowd);
    });
}
