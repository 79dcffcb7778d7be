//! Whoever lacks the key, the time or a fresh hello gets nothing.

use std::fs;
use std::io::Read;
use std::path::Path;
use std::time::{Duration, Instant};

use sad_proto::link::{FRAME_LEN, SecretKey};

use crate::harness::*;
use crate::rig::*;

#[test]
fn strangers_hear_nothing_and_are_closed_late_whatever_they_send() {
    let rig = Rig::new("");
    let replayed = hello(&rig.bridge, 0);
    assert!(is_answered(&rig.bridge, &replayed));
    let cut = hello(&rig.bridge, 0)[..100].to_vec();
    let probes = [
        vec![],
        b"GET / HTTP/1.0\r\n\r\n".to_vec(),
        noise(300_000),
        replayed,
        cut,
    ];
    let start = Instant::now();
    let strangers = probes.map(|probe| send(rig.address(), &probe));

    // Meanwhile a client with another bridge's key is told what to suspect.
    let other = SecretKey::generate(&mut rand::rng()).public().encode();
    let dialled = socks_connect(
        rig.client.socks_port(),
        rig.address(),
        &format!("key={other}"),
    );
    assert_eq!(dialled.err(), Some(6));
    assert!(rig.client.line_with("does not answer").contains("clock"));

    for mut stranger in strangers {
        assert_eq!(stranger.read(&mut [0]).unwrap(), 0);
    }
    assert!(start.elapsed() >= Duration::from_secs(10));
    rig.host.assert_tor_was_not_contacted();
}

#[test]
fn a_replay_is_not_answered_after_a_kill() {
    let host = BridgeHost::new();
    let bridge = host.start("");
    let first = hello(&bridge, 0);
    assert!(is_answered(&bridge, &first));
    drop(bridge);
    let bridge = host.start("");
    assert!(!is_answered(&bridge, &first));
    assert!(is_answered(&bridge, &hello(&bridge, 0)));
}

#[test]
fn tor_is_not_contacted_without_proof_of_the_links_keys() {
    let host = BridgeHost::new();
    let bridge = host.start("");
    assert!(is_answered(
        &bridge,
        &[hello(&bridge, 0), noise(FRAME_LEN)].concat()
    ));
    host.assert_tor_was_not_contacted();
}

#[test]
fn a_lost_filter_is_logged_and_hellos_up_to_the_present_stay_out() {
    let losses: [fn(&Path); 2] = [
        |file| fs::remove_file(file).unwrap(),
        |file| fs::write(file, "sad-pt").unwrap(),
    ];
    for lose in losses {
        let host = BridgeHost::new();
        let bridge = host.start("");
        let old = [-2, 0].map(|minutes| hello(&bridge, minutes));
        assert!(old.iter().all(|hello| is_answered(&bridge, hello)));
        drop(bridge);
        lose(&host.state().join("sad_replay"));
        let bridge = host.start("");
        bridge.line_with("the replay filter starts again");
        let fresh = hello(&bridge, 1);
        let answers = [&old[0], &old[1], &fresh, &fresh].map(|hello| is_answered(&bridge, hello));
        assert_eq!(answers, [false, false, true, false]);
    }
}
