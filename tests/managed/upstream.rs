//! A client behind each kind of proxy.

use std::io::Write;
use std::net::{SocketAddr, TcpListener};
use std::thread;

use crate::harness::*;
use crate::rig::*;

fn client_behind(scheme_and_user: &str, proxy: &TcpListener) -> Transport {
    let uri = format!("{scheme_and_user}{}", address_of(proxy));
    Transport::start(client_command().env("TOR_PT_PROXY", uri))
}

/// What a proxy must hear, and what it says to each part.
fn dialogue(scheme: &str, target: SocketAddr) -> Vec<(Vec<u8>, &'static [u8])> {
    let (ip, port) = ([127, 0, 0, 1], target.port().to_be_bytes());
    match scheme {
        "socks4a://me@" => vec![(
            [&[4, 1][..], &port, &ip, b"me\0"].concat(),
            b"\0\x5a\0\0\0\0\0\0",
        )],
        "socks5://me:pw@" => vec![
            (vec![5, 2, 0, 2], b"\x05\x02"),
            (b"\x01\x02me\x02pw".to_vec(), b"\x01\0"),
            (
                [&[5, 1, 0, 1][..], &ip, &port].concat(),
                b"\x05\0\0\x01\0\0\0\0\0\0",
            ),
        ],
        _ => {
            let request = format!("CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n\r\n");
            vec![(request.into_bytes(), b"HTTP/1.1 200 OK\r\n\r\n")]
        }
    }
}

#[test]
fn each_kind_of_proxy_carries_the_link() {
    let mut rig = Rig::new("");
    let (bridge, decoy) = (rig.address(), loopback());
    let target = address_of(&decoy);
    for scheme in ["socks4a://me@", "socks5://me:pw@", "http://"] {
        let proxy = loopback();
        rig.client = client_behind(scheme, &proxy);
        thread::spawn(move || {
            let mut client = accept(&proxy);
            for (request, reply) in dialogue(scheme, target) {
                assert_eq!(read_bytes(&mut client, request.len()), request);
                client.write_all(reply).unwrap();
            }
            let bridge = connect(bridge);
            forward(&client, &bridge);
            forward(&bridge, &client);
        });
        let (mut near, mut far) = rig.link_via(target, PAPER);
        assert_carries(&mut far, &mut near, 20_000);
    }
    assert_unvisited(&decoy);
}

#[test]
fn a_password_is_unchanged_from_tor_and_decoded_from_arti() {
    let rig = Rig::new("");
    for (state, password) in [("pt_state/", "sale%41off"), ("pt_state/sad-pt", "saleAoff")] {
        let proxy = loopback();
        let uri = format!("socks5://me:sale%41off@{}", address_of(&proxy));
        let state = rig.host.folder.path().join(state);
        let mut command = client_command();
        command.env("TOR_PT_STATE_LOCATION", state);
        let client = Transport::start(command.env("TOR_PT_PROXY", uri));
        let (socks, (bridge, key)) = (client.socks_port(), rig.bridge.bridge_line());
        thread::spawn(move || socks_connect(socks, bridge, &key));

        let mut stream = accept(&proxy);
        read_bytes(&mut stream, 4);
        stream.write_all(b"\x05\x02").unwrap();
        let length = read_bytes(&mut stream, 5)[4];
        assert_eq!(read_bytes(&mut stream, length.into()), password.as_bytes());
    }
}

#[test]
fn a_refusing_or_dead_proxy_is_never_bypassed() {
    let mut rig = Rig::new("");
    let (proxy, decoy) = (loopback(), loopback());
    rig.client = client_behind("http://me:hunter2@", &proxy);
    let refusal = thread::spawn(move || {
        let mut client = accept(&proxy);
        client.write_all(b"HTTP/1.1 407 Who?\r\n\r\n").unwrap();
        client
    });
    assert_eq!(rig.dial(address_of(&decoy), PAPER).err(), Some(1));
    rig.client.line_with("refused the credentials");
    refusal.join().unwrap();
    assert_eq!(rig.dial(address_of(&decoy), PAPER).err(), Some(5));
    rig.client.line_with("check that it is running");
    assert_unvisited(&decoy);
    assert!(!rig.client.lines().concat().contains("hunter2"));
}
