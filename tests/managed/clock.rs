//! Clocks that are wrong, jump, or stand still.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};
use std::{fs, thread};

use sad_proto::link::FRAME_LEN;

use crate::harness::*;
use crate::rig::*;

/// Returns the file whose number of seconds is added to the command's clock.
pub fn with_movable_clock(command: &mut Command, folder: &Path) -> PathBuf {
    let [shim, offset] = ["shim.so", "offset"].map(|name| folder.join(name));
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/managed/clock_shim.c");
    let mut compiler = Command::new("cc");
    compiler.args(["-shared", "-fPIC", source, "-o"]).arg(&shim);
    assert!(compiler.status().unwrap().success());
    command
        .env("LD_PRELOAD", shim)
        .env("CLOCK_OFFSET_FILE", &offset);
    offset
}

#[test]
fn a_clock_may_be_six_hours_off() {
    let host = BridgeHost::new();
    let bridge = host.start("");
    for (minutes, answered) in [(-358, true), (358, true), (-363, false), (363, false)] {
        assert_eq!(
            is_answered(&bridge, &hello(&bridge, minutes)),
            answered,
            "{minutes}"
        );
    }
    bridge.line_with("check the clock");
}

#[test]
fn a_jump_of_the_bridges_clock_spares_its_links_and_admits_no_replay() {
    const YEAR: i64 = 365 * 86_400;
    let host = BridgeHost::new();
    let mut command = host.command("");
    let offset = with_movable_clock(&mut command, host.folder.path());
    let rig = Rig::around(host, Transport::start(&mut command));

    let (mut near, mut far) = rig.link("");
    let first = hello(&rig.bridge, 0);
    assert!(is_answered(&rig.bridge, &first));
    for seconds in [YEAR, -YEAR, 0] {
        fs::write(&offset, seconds.to_string()).unwrap();
        assert_carries(&mut far, &mut near, 5000);
        assert!(!is_answered(&rig.bridge, &first));
        assert_eq!(
            is_answered(&rig.bridge, &hello(&rig.bridge, 0)),
            seconds == 0
        );
    }
    rig.bridge.line_with("check the clock");
}

#[test]
fn a_client_that_was_suspended_goes_on_without_a_burst() {
    const RATE: usize = 200;
    let host = BridgeHost::new();
    models::write_steady(&host.models(), RATE as u16, RATE as u16);
    let bridge = host.start("");
    let rig = Rig::around(host, bridge);
    let (address, observer) = observer(rig.address());
    let (mut near, mut far) = rig.link_via(address, CUSTOM);
    let start = Instant::now();
    assert_carries(&mut far, &mut near, 10_000);
    signal(&rig.client, "STOP");
    thread::sleep(Duration::from_secs(3));
    signal(&rig.client, "CONT");
    assert_carries(&mut near, &mut far, 10_000);
    drop(rig);
    let awake = start.elapsed().as_secs_f64() - 3.0;
    let [up, _] = observer.join().unwrap();
    assert!(((up.len() / FRAME_LEN) as f64) < RATE as f64 * (awake + 0.5));
}
