//! An operator's tor.

use std::fs;
use std::path::Path;

use sad_testnet::{Network, NetworkOptions, Programs};

use crate::harness::*;
use crate::support::*;

const SET_UP: [&str; 4] = ["--bridge", "--torrc", "torrc", "--yes"];

fn options(home: &Home) -> Vec<String> {
    let dump = outcome(
        home.command(tor())
            .args(["-f", "torrc", "--dump-config", "short"]),
    )
    .unwrap();
    dump.lines().map(str::to_owned).collect()
}

/// Starts tor, and makes a handshake with the line that it then gives.
fn serve(home: &Home) -> Tor {
    let tor = Tor::start(home.command(tor()).args(["-f", "torrc"]));
    tor.wait_for("Registered server transport 'sad'");
    let arguments = [
        "bridge-line",
        "--data-dir",
        "data",
        "--address",
        "127.0.0.1",
    ];
    let output = outcome(home.command(SAD_PT).args(arguments)).unwrap();
    outcome(
        home.command(SAD_PT)
            .args(["check", output.lines().next().unwrap()]),
    )
    .unwrap();
    tor
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs tor; scripts/test runs it"]
async fn real_tor_becomes_a_private_bridge_or_stays_the_bridge_that_it_was() {
    let programs = Programs::find(None, Path::new(SAD_PT)).unwrap();
    let network = Network::boot(programs, &NetworkOptions::default(), |_| ())
        .await
        .unwrap();
    let common = network.client_lines()
        + "DataDirectory data\nSocksPort 0\nAddress 127.0.0.1\nAddressDisableIPv6 1\n\
           ExitRelay 0\nServerDNSDetectHijacking 0\nServerDNSTestAddresses\n";

    let fresh = Home::new();
    fresh.write("torrc", &common, 0o644);
    let taken = loopback();
    let port = address_of(&taken).port().to_string();
    fresh.refuses(&[&SET_UP[..], &["--port", &port]].concat(), "taken");
    drop(taken);
    fresh
        .setup(&[&SET_UP[..], &["--port", &port]].concat())
        .unwrap();
    for option in [
        "BridgeRelay 1",
        "PublishServerDescriptor 0",
        "ORPort 127.0.0.1:auto",
    ] {
        assert!(options(&fresh).contains(&option.into()), "{option}");
    }
    let running = serve(&fresh);
    assert!(fresh.setup(&SET_UP).unwrap().contains("already"));
    drop(running);
    // Taking out our lines alone would leave a public relay.
    fresh.append("torrc", "ORPort 127.0.0.1:9001\n");
    let output = fresh
        .setup(&["--undo", "--torrc", "torrc", "--yes"])
        .unwrap();
    assert_eq!(fresh.read("torrc"), common);
    assert!(fresh.kept(&output).contains("9001") && fresh.at("data/pt_state/sad_key").exists());

    let old = Home::new();
    let obfs4 = "#!/bin/sh\necho VERSION 1\necho SMETHOD obfs4 ${TOR_PT_SERVER_BINDADDR#*-}\necho SMETHODS DONE\ncat\n";
    old.write("obfs4", obfs4, 0o755);
    let torrc = format!(
        "{common}BridgeRelay 1\nORPort {}\nExtORPort auto\nServerTransportPlugin obfs4 exec ./obfs4\n\
         ServerTransportListenAddr obfs4 127.0.0.1:8443\n",
        address_of(&loopback())
    );
    old.write("torrc", &torrc, 0o644);
    let registered = "Registered server transport 'obfs4' at '127.0.0.1:8443'";
    Tor::start(old.command(tor()).args(["-f", "torrc"])).wait_for(registered);
    let identity = || fs::read(old.at("data/keys/secret_id_key")).unwrap();
    let (key, before) = (identity(), options(&old));
    assert!(old.setup(&SET_UP).unwrap().contains("It is published"));
    let (ours, others): (Vec<_>, Vec<_>) = options(&old)
        .into_iter()
        .partition(|line| line.contains(" sad "));
    assert_eq!((ours.len(), others), (2, before));
    assert!(!ours.concat().contains(":8443"));
    serve(&old).wait_for(registered);
    assert_eq!(identity(), key);
    old.setup(&["--bridge", "--undo", "--torrc", "torrc", "--yes"])
        .unwrap();
    assert_eq!(old.read("torrc"), torrc);
}

#[test]
#[ignore = "needs tor; scripts/test runs it"]
fn real_tor_that_is_a_relay_or_a_client_of_bridges_is_not_made_one() {
    let home = Home::new();
    for (text, cause) in [
        ("ORPort 127.0.0.1:9001\n", "public relay"),
        ("UseBridges 1\nBridge 192.0.2.1:1\n", "uses a bridge"),
    ] {
        home.write("torrc", text, 0o644);
        home.refuses(&SET_UP, cause);
    }
}
