//! Quotas at either end: what they count, and what they outlast.

use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;
use std::{fs, thread};

use crate::clock::with_movable_clock;
use crate::harness::*;
use crate::rig::*;
use crate::status::{await_answer, client_in, status};

const QUOTA: &str = "quota=10MBytes/month";
const LIMIT: usize = 10 << 20;
const DAY: u64 = 86_400;

fn client_dir(rig: &Rig) -> PathBuf {
    rig.host.folder.path().join("client")
}

/// With a menu that pads at 4.5 MB a second, and a client that has a state folder.
fn lavish_rig(options: &str) -> Rig {
    let host = BridgeHost::new();
    models::write_steady(&host.models(), 6000, 2000);
    let bridge = host.start(options);
    let client = client_in(&host.folder.path().join("client"));
    Rig {
        host,
        bridge,
        client,
    }
}

/// Sends a trickle until the link is cut, and checks that padding took it to the quota.
fn use_up(rig: &Rig, arguments: &str) {
    let (mut quiet, _its_far_end) = rig.link(arguments);
    let (address, observer) = observer(rig.address());
    let (mut near, mut far) = rig.link_via(address, arguments);
    thread::spawn(move || {
        while far.write_all(&[1; 600]).is_ok() {
            thread::sleep(Duration::from_millis(100));
        }
    });
    assert!(read_until_reset(&mut near).len() < LIMIT / 10);
    read_until_reset(&mut quiet);
    let wire: usize = observer.join().unwrap().iter().map(Vec::len).sum();
    // One write is held back, and what was on its way to the counting end is not.
    assert!((LIMIT * 19 / 20..LIMIT * 3 / 2).contains(&wire), "{wire}");
}

#[test]
fn a_bridges_quota_counts_padding_ends_all_links_and_outlasts_a_kill() {
    let mut rig = lavish_rig(QUOTA);
    use_up(&rig, CUSTOM);
    let data_dir = rig.host.folder.path().join("data dir");
    for _ in 0..2 {
        assert_eq!(rig.dial(rig.address(), CUSTOM).err(), Some(2));
        rig.client
            .line_with("its operator's quota of traffic is used up");
        rig.bridge
            .line_with("refusing all clients: the quota of traffic is used up");
        await_answer(&mut status(&data_dir), 1, "NOT SERVING: the quota");
        signal(&rig.bridge, "KILL");
        exit_code(&mut rig.bridge);
        rig.bridge = rig.host.start(QUOTA);
    }
    rig.host.assert_tor_was_not_contacted();

    drop(rig.bridge);
    rig.bridge = rig.host.start("quota=1GBytes/month");
    let (mut near, mut far) = rig.link(CUSTOM);
    assert_carries(&mut far, &mut near, 20_000);
    let metrics = await_answer(status(&data_dir).args(["--format", "prometheus"]), 0, "");
    assert!(metrics.contains("\nsad_pt_quota_bytes{period=\"month\"} 1073741824\n"));
    assert!(
        metrics.contains("\nsad_pt_quota_counted_bytes{period=\"month\"} 30000000\n"),
        "{metrics}"
    );
}

#[test]
fn a_clients_quota_does_the_same_and_then_dials_nobody() {
    let mut rig = lavish_rig("");
    let (line, decoy) = (format!("{CUSTOM};{QUOTA}"), loopback());
    use_up(&rig, &line);
    rig.client
        .line_with("closed a link to the bridge: the quota of traffic is used up");
    for _ in 0..2 {
        assert_eq!(rig.dial(address_of(&decoy), &line).err(), Some(2));
        let answer = await_answer(
            &mut status(&client_dir(&rig)),
            1,
            "quota of traffic is used up",
        );
        assert!(
            answer.contains(" of 10 MBytes used or reserved this month"),
            "{answer}"
        );
        signal(&rig.client, "KILL");
        exit_code(&mut rig.client);
        rig.client = client_in(&client_dir(&rig));
    }
    assert_unvisited(&decoy);
}

#[test]
fn a_fast_link_stays_within_its_reserve_and_a_clean_stop_gives_the_rest_back() {
    let mut rig = Rig::new("quota=1GBytes/month");
    let (address, observer) = observer(rig.address());
    let (mut near, mut far) = rig.link_via(address, &format!("{PAPER};max-rate=40Mbit"));
    assert_carries(&mut far, &mut near, 21_000_000);
    let file = rig.host.state().join("sad_bridge_quota_month.json");
    let stored = || {
        let saved: serde_json::Value = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
        saved["bytes"].as_u64().unwrap() as usize
    };
    let running = stored();
    signal(&rig.bridge, "TERM");
    exit_code(&mut rig.bridge);
    let [up, down] = observer.join().unwrap().map(|seen| seen.len());
    assert!(down > 20_000_000 && running >= stored());
    assert!((down..up + down + 11_000_000).contains(&stored()) && stored() % 10_000_000 == 0);
}

#[test]
fn a_count_that_is_damaged_or_cannot_be_kept_opens_no_link() {
    let mut rig = Rig::new("");
    let line = format!("{PAPER};{QUOTA}");
    assert_eq!(rig.dial(rig.address(), &line).err(), Some(2));
    rig.client.line_with("a quota needs a state folder");

    let file = client_dir(&rig).join("pt_state/sad_client_quota_month.json");
    fs::create_dir_all(&file).unwrap();
    rig.client = client_in(&client_dir(&rig));
    assert_eq!(rig.dial(rig.address(), &line).err(), Some(2));
    rig.client.line_with("cannot keep the quota's count");
    fs::remove_dir(&file).unwrap();
    let later = r#"{"format":2,"since":"2020-01-01","bytes":0}"#;
    for damaged in ["", r#"{"format":1,"since":"2020-01-01","bytes":12"#, later] {
        fs::write(&file, damaged).unwrap();
        assert_eq!(rig.dial(rig.address(), &line).err(), Some(2));
        assert_eq!(fs::read_to_string(&file).unwrap(), damaged);
    }
    rig.client.line_with("is damaged");
    rig.host.assert_tor_was_not_contacted();

    // An earlier month's count is no obstacle.
    fs::write(
        &file,
        r#"{"format":1,"since":"2020-01-01","bytes":99000000}"#,
    )
    .unwrap();
    let (mut near, mut far) = rig.link(&line);
    assert_carries(&mut far, &mut near, 20_000);

    fs::write(rig.host.state().join("sad_bridge_quota_month.json"), "0").unwrap();
    drop(rig.bridge);
    rig.bridge = rig.host.start(QUOTA);
    assert!(
        rig.bridge
            .line_with("refusing all clients")
            .contains("is damaged")
    );
    assert_eq!(rig.dial(rig.address(), PAPER).err(), Some(2));
}

#[test]
fn a_link_ends_at_its_reserve_when_the_count_can_no_longer_be_stored() {
    let rig = lavish_rig("");
    let (mut near, far) = rig.link(&format!("{PAPER};quota=1GBytes/month"));
    let file = client_dir(&rig).join("pt_state/sad_client_quota_month.json");
    fs::remove_file(&file).unwrap();
    fs::create_dir(&file).unwrap();
    pour(&far, &noise(25_000_000));
    assert!((1_000_000..20_000_000).contains(&read_until_reset(&mut near).len()));
    rig.client.line_with("could not be stored");
}

#[test]
fn midnight_renews_a_quota_and_no_jump_of_the_clock_does() {
    let mut rig = Rig::new("");
    let (line, closed) = ("quota=10MBytes/day", address_of(&loopback()));
    let state = client_dir(&rig).join("pt_state");
    fs::create_dir_all(&state).unwrap();
    let spent = r#"{"format":1,"since":"1971-01-01","bytes":11000000}"#;
    fs::write(state.join("sad_client_quota_day.json"), spent).unwrap();
    let mut command = client_command();
    let offset = with_movable_clock(
        command.env("TOR_PT_STATE_LOCATION", state),
        rig.host.folder.path(),
    );
    let set_clock = |time: u64| {
        let seconds = time.cast_signed() - sad_pt::clock::unix_time().as_secs().cast_signed();
        fs::write(offset.with_extension("new"), seconds.to_string()).unwrap();
        fs::rename(offset.with_extension("new"), &offset).unwrap();
    };
    let (refused, dialed) = (Some(2), Some(5));

    set_clock(365 * DAY + DAY / 2);
    rig.client = Transport::start(&mut command);
    rig.client.socks_port();
    for (time, cause) in [(900 * DAY, "jumped ahead"), (300 * DAY, "clock is earlier")] {
        set_clock(time);
        assert_eq!(rig.dial(closed, line).err(), refused);
        rig.client.line_with(cause);
    }

    // This close to midnight, passing it is a correction and no jump.
    set_clock(366 * DAY - 1800);
    drop(rig.client);
    rig.client = Transport::start(&mut command);
    assert_eq!(rig.dial(closed, line).err(), refused);
    set_clock(366 * DAY + 5);
    assert_eq!(rig.dial(closed, line).err(), dialed);
}
