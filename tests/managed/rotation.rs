//! `sad-pt rotate-key`, beside a running bridge and a stopped one.

use std::fs;
use std::os::unix::fs::{MetadataExt, chown};
use std::process::Command;

use sad_proto::link::ClientHandshake;
use sad_pt::settings::BridgeLine;

use crate::harness::*;
use crate::rig::*;

/// Whether it succeeded, and all that it printed.
fn run(host: &BridgeHost, arguments: &[&str]) -> (bool, String) {
    let mut command = Command::new(SAD_PT);
    command
        .args(arguments)
        .arg("--data-dir")
        .arg(host.state().parent().unwrap());
    let output = command.output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    (output.status.success(), text)
}

/// Returns the `key=` that `bridge-line` prints afterwards.
fn rotate(host: &BridgeHost, keep: &str) -> String {
    let (passed, text) = run(host, &["rotate-key", "--keep", keep]);
    assert!(passed, "{text}");
    let fingerprint = format!("Unnamed {}\n", "4A".repeat(20));
    fs::write(host.state().with_file_name("fingerprint"), fingerprint).unwrap();
    let (_, line) = run(host, &["bridge-line"]);
    let key = line
        .split_whitespace()
        .find(|word| word.starts_with("key="));
    key.expect(&line).into()
}

fn hello_to(key: &str) -> Vec<u8> {
    let (line, now) = (
        BridgeLine::from_socks(key).unwrap(),
        sad_pt::clock::minute(),
    );
    ClientHandshake::start(line.key, line.terms, now, &mut rand::rng())
        .unwrap()
        .1
}

fn wait_for_key(host: &BridgeHost, key: &str) {
    let template = || fs::read_to_string(host.state().join("sad_bridgeline.txt")).unwrap();
    eventually(|| template().contains(key).then_some(())).expect("the bridge keeps its key");
}

#[test]
fn both_lines_carry_bytes_with_no_restart_and_no_hello_is_answered_twice() {
    let rig = Rig::new("");
    let (mut near, mut far) = rig.link(PAPER);
    let old = rig.bridge.bridge_line().1;
    let before = hello_to(&old);
    assert!(is_answered(&rig.bridge, &before));

    let new = rotate(&rig.host, "30d");
    assert_ne!(new, old);
    wait_for_key(&rig.host, &new);
    assert_carries(&mut far, &mut near, 5000);
    for key in [&old, &new] {
        let arguments = format!("{key};{PAPER}");
        let mut near = socks_connect(rig.client.socks_port(), rig.address(), &arguments).unwrap();
        assert_carries(&mut near, &mut accept(&rig.host.orport), 5000);
    }
    let after = hello_to(&new);
    assert!(is_answered(&rig.bridge, &after));

    drop(rig.bridge);
    let bridge = rig.host.start("");
    assert_eq!(bridge.bridge_line().1, new);
    assert!(!is_answered(&bridge, &before) && !is_answered(&bridge, &after));
    assert!(is_answered(&bridge, &hello_to(&old)));
}

#[test]
fn the_old_line_meets_silence_at_its_end_and_its_secret_is_gone() {
    let host = BridgeHost::new();
    let bridge = host.start("");
    let old = bridge.bridge_line().1;
    let secret = fs::read_to_string(host.state().join("sad_key")).unwrap();
    let is_on_disk = || {
        let mut files = fs::read_dir(host.state()).unwrap().flatten();
        files.any(|file| fs::read_to_string(file.path()).is_ok_and(|text| text.contains(&secret)))
    };
    assert!(is_on_disk());
    let new = rotate(&host, "2s");
    eventually(|| (!is_on_disk()).then_some(())).expect("the secret stays");
    assert!(!is_answered(&bridge, &hello_to(&old)));
    assert!(is_answered(&bridge, &hello_to(&new)));
}

#[test]
fn a_leaked_key_ends_at_once_even_for_a_connection_that_waits() {
    use std::io::{Read, Write};

    let host = BridgeHost::new();
    let bridge = host.start("");
    let (address, first) = bridge.bridge_line();
    let second = rotate(&host, "30d");
    wait_for_key(&host, &second);
    let hello = hello_to(&second);
    let (start, end) = hello.split_at(hello.len() - 1);
    let mut waiting = send(address, start);
    let third = rotate(&host, "0");
    wait_for_key(&host, &third);
    let _ = waiting.write_all(end);
    let _ = waiting.shutdown(std::net::Shutdown::Write);
    assert_eq!(waiting.read(&mut [0]).unwrap_or(0), 0);
    let answered = [first, second, third].map(|key| is_answered(&bridge, &hello_to(&key)));
    assert_eq!(answered, [false, false, true]);
}

#[test]
fn a_stopped_bridge_starts_with_both_keys_in_files_that_tor_owns() {
    let host = BridgeHost::new();
    let (passed, text) = run(&host, &["rotate-key", "--keep", "1d"]);
    assert!(!passed && text.contains("start the bridge first") && !host.state().exists());

    let old = host.start("").bridge_line().1;
    let key_file = host.state().join("sad_key");
    if chown(&key_file, Some(1234), Some(1235)).is_err() {
        eprintln!("skipped in part: only root can give the key to another user");
    }
    let owner_and_mode = |name| {
        let file = fs::metadata(host.state().join(name)).unwrap();
        (file.uid(), file.gid(), file.mode())
    };
    let before = owner_and_mode("sad_key");
    let new = rotate(&host, "1d");
    assert_eq!(["sad_key", "sad_old_keys"].map(owner_and_mode), [before; 2]);
    assert!(run(&host, &["bridge-line"]).1.contains("not taken up"));

    let bridge = host.start("");
    assert_eq!(bridge.bridge_line().1, new);
    assert!(is_answered(&bridge, &hello_to(&old)));
}
