//! `sad-pt status` against real tor, as its configuration is changed under it.
#![cfg(all(target_os = "linux", feature = "tools"))]
#![allow(clippy::unwrap_used, reason = "helpers of tests fail as tests do")]

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use sad_proto::defense::{Level, Profile};
use sad_testnet::{Access, BridgeOptions, ClientOptions, Network, NetworkOptions, Programs};
use tokio::process::Command;
use tokio::time::sleep;

const SAD_PT: &str = env!("CARGO_BIN_EXE_sad-pt");

/// Waits for an answer with this exit code and `text` in it.
async fn hears(data_dir: &Path, code: i32, text: &str) {
    let (mut answer, start) = (String::new(), Instant::now());
    while start.elapsed() < Duration::from_secs(90) {
        let mut status = Command::new(SAD_PT);
        let output = status.args(["status", "--data-dir"]).arg(data_dir).output();
        let output = output.await.unwrap();
        answer = String::from_utf8(output.stdout).unwrap();
        if output.status.code() == Some(code) && answer.contains(text) {
            return eprintln!("{answer}");
        }
        sleep(Duration::from_millis(200)).await;
    }
    panic!("wanted {code}, {text:?}, got:\n{answer}");
}

async fn signal_tor(data_dir: &Path, signal: &str) {
    let saved = fs::read(data_dir.join("pt_state/sad_client_status.json")).unwrap();
    let tor = sad_pt::status::Status::parse(&saved)
        .unwrap()
        .parent
        .unwrap();
    let mut kill = Command::new("sh");
    let status = kill
        .args(["-c", &format!("kill -s {signal} {tor}")])
        .status();
    assert!(status.await.unwrap().success());
}

#[tokio::test]
#[ignore = "needs tor; scripts/test runs it"]
async fn real_tor_tells_status_of_reloads_and_ways_around_us() {
    let programs = Programs::find(None, Path::new(SAD_PT)).unwrap();
    let options = NetworkOptions::default();
    let mut network = Network::boot(programs, &options, |_| ()).await.unwrap();
    network.configure_clients(ClientOptions {
        control: true,
        ..ClientOptions::default()
    });
    let bridge = network.add_bridge(&BridgeOptions::default()).await.unwrap();
    let access = Access::Sad(Profile::Paced(Level::Light));
    let client = network
        .add_client(&bridge, access, Duration::ZERO)
        .await
        .unwrap();
    let (folder, path) = (client.folder(), client.folder().join("torrc"));
    hears(bridge.folder(), 0, "SERVING").await;
    hears(
        folder,
        0,
        "go through sad-pt, with profile=paced level=light",
    )
    .await;

    let cookie = folder.join("safe cookie \u{e4}");
    let torrc = fs::read_to_string(&path).unwrap()
        + &format!(
            "CookieAuthentication 1\nCookieAuthFile {}\n",
            cookie.display()
        );
    fs::write(&path, torrc.replace("level=light", "level=strong")).unwrap();
    hears(folder, 3, "is not yet in force; restart tor").await;

    let reload = async |more: &str| {
        fs::write(&path, format!("{torrc}{more}\n")).unwrap();
        signal_tor(folder, "HUP").await;
    };
    reload("").await;
    hears(folder, 0, "PROTECTED").await;

    // The authority is a relay like any other, so it can be a plain bridge.
    let relay = network.authority();
    reload(&format!(
        "Bridge 127.0.0.1:{} {}",
        relay.or_port, relay.fingerprint
    ))
    .await;
    hears(folder, 1, "tor also has the bridge `127.0.0.1:").await;
    let stray = format!("connection to {} that goes around", relay.fingerprint);
    hears(folder, 1, &stray).await;
    reload("").await;
    hears(folder, 1, &format!("NOT PROTECTED: tor has a {stray}")).await;

    assert!(cookie.exists());

    // Last, since tor may or may not open a second link by the new line.
    fs::write(&path, torrc.replace("level=light", "level=strong")).unwrap();
    signal_tor(folder, "HUP").await;
    hears(folder, 1, "its link still runs profile=paced level=light").await;

    signal_tor(folder, "KILL").await;
    hears(folder, 1, "NOT PROTECTED: sad-pt is not running").await;
}
