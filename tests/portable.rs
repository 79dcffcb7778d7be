//! What must work on every system. `SAD_PT_CLIENT` names another client to try, such as an archive's.
#![cfg(feature = "bridge")]

#[allow(dead_code, reason = "the other tests use the rest")]
mod harness;

use std::env;
use std::io::Write;
use std::net::TcpStream;
use std::process::Command;
use std::thread;

use rand::RngCore;
use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::SeedableRng;
use tempfile::TempDir;

use harness::*;

fn assert_carries(mut from: &TcpStream, to: &mut TcpStream, len: usize) {
    let mut data = vec![0; len];
    ChaCha8Rng::seed_from_u64(len as u64).fill_bytes(&mut data);
    thread::scope(|scope| {
        scope.spawn(|| from.write_all(&data).expect("write"));
        assert!(read_bytes(to, len) == data);
    });
}

#[test]
fn a_client_checks_a_bridge_carries_bytes_both_ways_and_exits_with_its_tor() {
    let program = env::var_os("SAD_PT_CLIENT").unwrap_or(SAD_PT.into());
    let (folder, orport) = (TempDir::new().unwrap(), loopback());
    let mut bridge = managed(SAD_PT, &folder.path().join("bridge/pt_state"));
    as_bridge(&mut bridge, "sad", &orport, "");
    let bridge = Transport::start(&mut bridge);
    let (address, key) = bridge.bridge_line();

    let mut client = managed(&program, &folder.path().join("a client/pt_state"));
    let mut client = Transport::start(client.env("TOR_PT_CLIENT_TRANSPORTS", "sad"));
    let near = socks_connect(client.socks_port(), address, &key);
    let mut near = near.unwrap_or_else(|_| panic!("{:#?}", client.lines()));
    let mut far = accept(&orport);
    client.line_with("connected with profile=paced");
    assert_carries(&near, &mut far, 3000);
    assert_carries(&far, &mut near, 1_000_000);

    let line = format!("sad {address} {key}");
    let check = Command::new(&program).args(["check", &line]).output();
    let check = check.unwrap();
    let report = String::from_utf8_lossy(&check.stdout);
    assert!(check.status.success(), "{check:?}");
    assert!(report.contains("accepts profile=paced"), "{report}");

    drop(client.child.stdin.take());
    let exit = eventually(|| client.child.try_wait().unwrap());
    assert_eq!(exit.and_then(|status| status.code()), Some(0));
}
