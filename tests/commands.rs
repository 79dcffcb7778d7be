//! The operator's and the user's commands, against a bridge and a client that real tor runs.
#![cfg(all(unix, feature = "tools"))]

use std::path::Path;
use std::time::Duration;

use sad_proto::defense::Profile;
use sad_proto::link::SecretKey;
use sad_testnet::{Access, BridgeNode, BridgeOptions, Network, NetworkOptions, Programs};
use tokio::net::TcpSocket;
use tokio::process::Command;

const SAD_PT: &str = env!("CARGO_BIN_EXE_sad-pt");

/// What the command printed: `Ok` if it succeeded.
async fn run(folder: &Path, arguments: &[&str]) -> Result<String, String> {
    let mut command = Command::new(SAD_PT);
    let output = command
        .args(arguments)
        .current_dir(folder)
        .output()
        .await
        .expect("sad-pt");
    let printed = String::from_utf8_lossy(&output.stdout).into_owned();
    if output.status.success() {
        Ok(printed)
    } else {
        Err(printed + &String::from_utf8_lossy(&output.stderr))
    }
}

async fn the_printed_line_works_as_pasted(bridge: &BridgeNode) {
    let folder = bridge.folder();
    let line = run(folder, &["bridge-line", "--data-dir", "."])
        .await
        .expect("a line");
    assert_eq!(line, format!("Bridge {}\n", bridge.line()));
    let pasted = format!("\"{}\"\r\n", line.replace(" key", "\r\n  key"));
    let report = run(folder, &["check", &pasted]).await.expect("a handshake");
    assert!(
        report.contains("accepts profile=paced level=standard"),
        "{report}"
    );
}

async fn check_names_each_cause(bridge: &BridgeNode) {
    let line = bridge.line();
    let (keyless, _) = line.split_once("key=").expect("a key");
    let other_key = SecretKey::generate(&mut rand::rng()).public().encode();
    // Bound and not listening, so that it stays ours and refuses.
    let closed = TcpSocket::new_v4().expect("a socket");
    closed.bind(([127, 0, 0, 1], 0).into()).expect("a port");
    let closed = closed.local_addr().expect("an address").to_string();
    for (line, cause) in [
        (
            line.replace(&bridge.address().to_string(), &closed),
            "cannot reach the bridge",
        ),
        (format!("{keyless}key={other_key}"), "clock"),
        (
            format!("{line} profile=paper injection-rate=0.45"),
            "no model",
        ),
    ] {
        let report = run(bridge.folder(), &["check", &line])
            .await
            .expect_err(cause);
        assert!(report.contains(cause), "{report}");
    }
}

async fn both_ends_report(network: &Network, bridge: &BridgeNode) {
    let access = Access::Sad(Profile::default());
    let client = network
        .add_client(bridge, access, Duration::ZERO)
        .await
        .expect("a client");
    let log = client.log();
    assert_eq!(
        log.matches("connected with profile=paced level=standard")
            .count(),
        1,
        "{log}"
    );
    for (folder, role) in [(bridge.folder(), "bridge"), (client.folder(), "client")] {
        run(folder, &["check", "--torrc", "torrc"])
            .await
            .expect("a sound torrc");
        let json = run(folder, &["status", "--data-dir", ".", "--format", "json"]).await;
        let status: serde_json::Value = serde_json::from_str(&json.expect("totals")).expect("JSON");
        assert_eq!(status["role"], role);
    }
}

async fn a_tor_with_the_old_line_connects_after_a_rotation(network: &Network, bridge: &BridgeNode) {
    let (folder, old) = (bridge.folder(), bridge.line());
    run(folder, &["rotate-key", "--keep", "1h", "--data-dir", "."])
        .await
        .expect("a new key");
    let new = run(folder, &["bridge-line", "--data-dir", "."])
        .await
        .expect("a line");
    assert!(!new.contains(&*old) && bridge.line() == old);
    run(folder, &["check", &new]).await.expect("a handshake");
    let access = Access::Sad(Profile::default());
    let client = network.add_client(bridge, access, Duration::ZERO).await;
    client.expect("a client");
}

#[tokio::test]
#[ignore = "needs tor; scripts/test runs it"]
async fn real_tor_bridge_and_client_answer_the_commands() {
    let programs = Programs::find(None, Path::new(SAD_PT)).unwrap();
    let network = Network::boot(programs, &NetworkOptions::default(), |_| ())
        .await
        .unwrap();
    let bridge = network.add_bridge(&BridgeOptions::default()).await.unwrap();
    tokio::join!(
        the_printed_line_works_as_pasted(&bridge),
        check_names_each_cause(&bridge),
        both_ends_report(&network, &bridge),
    );
    a_tor_with_the_old_line_connects_after_a_rotation(&network, &bridge).await;
}
