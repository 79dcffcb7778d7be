//! The state folder, when all is well and when the disk is not.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use crate::harness::*;
use crate::namespace::in_namespace;
use crate::rig::*;

#[test]
fn the_key_lasts_and_its_files_are_private() {
    let host = BridgeHost::new();
    let (address, key) = host.start("").bridge_line();
    let line = fs::read_to_string(host.state().join("sad_bridgeline.txt")).unwrap();
    assert!(line.ends_with(&format!(
        "Bridge sad 127.0.0.1:{} <FINGERPRINT> {key}\n",
        address.port()
    )));
    let mode = |name| {
        fs::metadata(host.state().join(name))
            .unwrap()
            .permissions()
            .mode()
            & 0o777
    };
    assert_eq!(
        ["", "sad_key", "sad_bridgeline.txt", "sad_replay"].map(mode),
        [0o700, 0o600, 0o600, 0o600]
    );
    assert_eq!(host.start("").bridge_line().1, key);
}

#[test]
fn a_damaged_key_is_never_replaced() {
    let host = BridgeHost::new();
    host.start("").bridge_line();
    let path = host.state().join("sad_key");
    let key = fs::read(&path).unwrap();
    for damaged in [&key[..key.len() - 9], b"", b"\xff\xfe"] {
        fs::write(&path, damaged).unwrap();
        assert_refuses_to_start(host.start(""), "restore it from a backup");
        assert_eq!(fs::read(&path).unwrap(), damaged);
    }
}

#[test]
fn a_kill_while_the_key_is_written_publishes_no_key_and_spoils_none() {
    let host = BridgeHost::new();
    // With this limit the kernel kills the process at its first write to a file.
    let mut killed = host.start_after("ulimit -c 0 && ulimit -f 0", "");
    assert_eq!(exit_code(&mut killed), None);
    assert!(!killed.lines().concat().contains("SMETHOD"));
    let left: Vec<_> = fs::read_dir(host.state()).unwrap().flatten().collect();
    assert!(left.len() == 1 && left[0].file_name() != "sad_key");
    let key = host.start("").bridge_line().1;
    assert_eq!(host.start("").bridge_line().1, key);
}

#[test]
fn a_bridge_that_can_store_nothing_answers_nobody_and_names_the_remedy() {
    const NAMESPACE: [&str; 3] = ["--map-root-user", "--mount", "sh"];
    let mut probe = Command::new("unshare");
    probe
        .args(NAMESPACE)
        .args(["-c", "mount -t tmpfs none /tmp"]);
    if !probe.status().is_ok_and(|status| status.success()) {
        return say_skipped("this machine gives no mount namespace");
    }
    let folder = r#""$TOR_PT_STATE_LOCATION""#;
    // A disk of two pages, with the key if there is one, and zeros in the rest.
    let full = format!(
        "cd {folder} && mount -t tmpfs -o size=8k none {folder} && \
         {{ cp sad_key {folder}; cat /dev/zero > {folder}/zeros; true; }} 2> /dev/null"
    );
    let read_only = format!("mount --bind -o ro {folder} {folder}");
    for (prelude, cause) in [(full, "space left"), (read_only, "Read-only")] {
        let host = BridgeHost::new();
        fs::create_dir_all(host.state()).unwrap();
        let start = || {
            let mut command = managed("unshare", &host.state());
            command.args(NAMESPACE).args(after(&prelude));
            Transport::start(&mut host.adapt(command, ""))
        };
        assert_refuses_to_start(start(), cause);

        let key = host.start("").bridge_line().1;
        let bridge = start();
        assert_eq!(bridge.bridge_line().1, key);
        let warning = bridge.line_with("cannot store the replay filter");
        assert!(warning.contains("free some space"));
        for minutes in [0, 1] {
            assert!(!is_answered(&bridge, &hello(&bridge, minutes)));
        }
    }
}

#[test]
fn a_disk_that_fills_up_stops_no_client_and_lets_no_replay_through_a_kill() {
    in_namespace(|| {
        let host = BridgeHost::new();
        fs::create_dir_all(host.state()).unwrap();
        let mount = |options| {
            let mut mount = Command::new("mount");
            mount.args(["-t", "tmpfs", "-o", options, "none"]);
            assert!(mount.arg(host.state()).status().unwrap().success());
        };
        mount("size=256k");
        let mut bridge = host.start("");
        bridge.bridge_line();
        assert!(fs::write(host.state().join("filling"), noise(1 << 20)).is_err());
        let mut answered = Vec::new();
        for _ in 0..2 {
            for minutes in [0, 300, -300].repeat(100) {
                answered.push(hello(&bridge, minutes));
                assert!(is_answered(&bridge, answered.last().unwrap()));
            }
            drop(bridge);
            bridge = host.start("");
            assert!(!answered.iter().any(|hello| is_answered(&bridge, hello)));
        }
        bridge.line_with("free some space");
        drop(bridge);
        mount("remount,ro");
        let bridge = host.start("");
        bridge.line_with("make the folder writable");
        assert!(!is_answered(&bridge, &answered[0]) && !is_answered(&bridge, &hello(&bridge, 0)));
        drop(bridge);
        // Or the folder could not be removed.
        Command::new("umount").arg(host.state()).status().unwrap();
    });
}

#[test]
fn a_file_that_cannot_grow_serves_from_its_reserve_or_under_a_lease() {
    // No file may grow past so many blocks of 512 bytes: room for the reserve, or for 30 hellos.
    for (blocks, has_reserve) in [(300, true), (1, false)] {
        let host = BridgeHost::new();
        let bridge = host.start_after(&format!("trap '' XFSZ && ulimit -f {blocks}"), "");
        let mut answered: Vec<_> = (0..100).map(|_| hello(&bridge, 0)).collect();
        assert!(answered.iter().all(|hello| is_answered(&bridge, hello)));
        answered.push(hello(&bridge, 1));
        assert!(is_answered(&bridge, &answered[100]));
        let ahead = hello(&bridge, 300);
        assert_eq!(is_answered(&bridge, &ahead), has_reserve);
        answered.extend(has_reserve.then_some(ahead));
        drop(bridge);

        let bridge = host.start_after("trap '' XFSZ && ulimit -f 1", "");
        bridge.line_with("cannot store the replay filter");
        assert!(!answered.iter().any(|hello| is_answered(&bridge, hello)));
        assert!(!has_reserve || is_answered(&bridge, &hello(&bridge, 0)));
        drop(bridge);

        let bridge = host.start("");
        assert!(!answered.iter().any(|hello| is_answered(&bridge, hello)));
        assert!(is_answered(&bridge, &hello(&bridge, 2)));
    }
}

#[test]
fn what_a_kill_left_of_a_new_filter_is_removed() {
    let host = BridgeHost::new();
    host.start("").bridge_line();
    let unfinished = || {
        let names = fs::read_dir(host.state()).unwrap().flatten();
        let names = names.map(|entry| entry.file_name().into_string().unwrap());
        names.filter(|name| name.contains("tmp_replay")).count()
    };
    // The filter is the first file of more than 512 bytes.
    let file = host.state().join("sad_replay");
    fs::write(
        &file,
        [&fs::read(&file).unwrap()[..20], &noise(1600)].concat(),
    )
    .unwrap();
    let mut killed = host.start_after("ulimit -c 0 && ulimit -f 1", "");
    assert_eq!((exit_code(&mut killed), unfinished()), (None, 1));
    host.start("").bridge_line();
    assert_eq!(unfinished(), 0);
}
