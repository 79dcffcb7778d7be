//! What tor expects of the process: its lines, its ports and its ways to stop.

use std::fs;
use std::io::{Read, Write};
use std::net::{Ipv4Addr, Ipv6Addr, TcpListener, TcpStream};

use ring::hmac;

use crate::harness::*;
use crate::rig::*;

#[test]
fn both_roles_report_in_order_and_skip_other_transports() {
    let mut command = client_command();
    command
        .env("TOR_PT_MANAGED_TRANSPORT_VER", "2,1")
        .env("TOR_PT_CLIENT_TRANSPORTS", "obfs4,sad");
    let client = Transport::start(command.env("TOR_PT_PROXY", "socks5://127.0.0.1:1"));
    assert_eq!(
        keywords(&client, "CMETHODS DONE"),
        "VERSION STATUS PROXY CMETHOD CMETHODS"
    );
    assert!(client.socks_port().ip().is_loopback());

    let unwanted = Transport::start(client_command().env("TOR_PT_CLIENT_TRANSPORTS", "obfs4"));
    assert_eq!(
        keywords(&unwanted, "CMETHODS DONE"),
        "VERSION STATUS CMETHODS"
    );

    let host = BridgeHost::new();
    assert_eq!(
        keywords(&host.start(""), "SMETHODS DONE"),
        "VERSION STATUS SMETHOD SMETHODS"
    );
}

#[test]
fn obfs4s_arguments_are_ignored_aloud_and_others_are_refused_with_the_reason() {
    for words in [
        "managed",
        "-enableLogging -logLevel DEBUG",
        "--logLevel=INFO managed",
    ] {
        let client = Transport::start(client_command().args(words.split(' ')));
        client.line_with("ignoring the argument");
        assert!(client.socks_port().ip().is_loopback());
    }
    for words in ["level=strong", "managed key=secret", "status", "--help"] {
        let mut client = Transport::start(client_command().args(words.split(' ')));
        assert_eq!(exit_code(&mut client), Some(1));
        client.line_with("SEVERITY=error MESSAGE=\"sad-pt takes no arguments");
        assert!(!client.lines().concat().contains("secret"));
    }
}

#[test]
#[cfg(not(feature = "arti"))]
fn connect_without_arti_names_the_feature() {
    let mut command = std::process::Command::new(SAD_PT);
    let output = command.args(["connect", "LINE"]).output().unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains("`--features arti`"));
}

#[test]
fn a_bad_environment_is_named_and_ends_the_process() {
    for (name, value, expected) in [
        ("TOR_PT_MANAGED_TRANSPORT_VER", "2", "VERSION-ERROR"),
        ("TOR_PT_SERVER_TRANSPORTS", "sad", "VERSION ENV-ERROR"),
        (
            "TOR_PT_PROXY",
            "ftp://secret@127.0.0.1:1",
            "VERSION STATUS PROXY-ERROR",
        ),
    ] {
        let mut client = Transport::start(client_command().env(name, value));
        assert_eq!(exit_code(&mut client), Some(1));
        assert_eq!(keywords(&client, "-ERROR "), expected);
        assert!(!client.lines().concat().contains("secret"));
    }
}

#[test]
fn a_bad_option_file_port_or_folder_gets_its_cause_and_remedy() {
    let host = BridgeHost::new();
    assert_refuses_to_start(host.start("backend=gpu"), "auto, cuda, cpu and builtin");
    let config = host.folder.path().join("sad.toml");
    fs::write(&config, "\u{feff}# mine\r\ntotal_rate = \"5Mbit\"\r\n").unwrap();
    let bridge = host.start(&format!("config={}", config.display()));
    assert_refuses_to_start(bridge, "line 2: unknown setting 'total_rate'");

    let taken = format!("sad-{}", address_of(&host.orport));
    let bridge = Transport::start(host.command("").env("TOR_PT_SERVER_BINDADDR", taken));
    assert_refuses_to_start(bridge, "change ServerTransportListenAddr");
    let bridge = Transport::start(
        host.command("")
            .env("TOR_PT_STATE_LOCATION", config.join("state")),
    );
    assert_refuses_to_start(bridge, "cannot create the state folder");
}

#[test]
fn a_bad_line_or_a_refusal_fails_socks_and_is_logged_once_without_secrets() {
    let rig = Rig::new("max-clients=1");
    let (address, key) = rig.bridge.bridge_line();
    let closed = address_of(&loopback());
    let _only_place = rig.link(PACED);
    for (address, arguments, code, cause) in [
        (address, key[..30].to_owned(), 1, "cut short"),
        (
            address,
            format!("{key};level=max"),
            1,
            "light, standard or strong",
        ),
        (
            address,
            format!("{key};profile=paper;injection-rate=0.37"),
            2,
            "no model",
        ),
        (address, key.clone(), 2, "operator's limit"),
        (closed, key.clone(), 5, "cannot reach the bridge"),
    ] {
        for _ in 0..2 {
            assert_eq!(
                socks_connect(rig.client.socks_port(), address, &arguments).err(),
                Some(code)
            );
        }
        rig.client.line_with(cause);
    }
    let logs = |end: &Transport| {
        end.lines()
            .into_iter()
            .filter(|line| line.starts_with("LOG "))
    };
    assert_eq!(
        logs(&rig.client).count(),
        6,
        "one for the profile and one for each cause"
    );
    for line in logs(&rig.client).chain(logs(&rig.bridge)) {
        assert!(
            !line.contains("127.0.0.1") && !line.contains(&key[4..20]),
            "{line}"
        );
    }
}

#[test]
fn the_ipv6_wildcard_takes_both_families() {
    if TcpListener::bind("[::1]:0").is_err() {
        return say_skipped("this machine has no IPv6 loopback");
    }
    // A wildcard is reachable from outside for a moment, but answers nobody without the key.
    let host = BridgeHost::new();
    let bridge = Transport::start(host.command("").env("TOR_PT_SERVER_BINDADDR", "sad-[::]:0"));
    let rig = Rig::around(host, bridge);
    let port = rig.address().port();
    for address in [
        (Ipv6Addr::LOCALHOST, port).into(),
        (Ipv4Addr::LOCALHOST, port).into(),
    ] {
        let (mut near, mut far) = rig.link_via(address, PAPER);
        assert_carries(&mut near, &mut far, 1000);
    }
}

#[test]
fn the_extended_orport_gets_a_fresh_cookie_and_the_clients_address() {
    let (host, extended) = (BridgeHost::new(), loopback());
    let cookie_file = host.folder.path().join("cookie");
    let mut command = host.command("");
    command.env(
        "TOR_PT_EXTENDED_SERVER_PORT",
        address_of(&extended).to_string(),
    );
    let bridge = Transport::start(command.env("TOR_PT_AUTH_COOKIE_FILE", &cookie_file));
    let rig = Rig::around(host, bridge);
    read_until_reset(&mut rig.dial(rig.address(), PAPER).unwrap());
    rig.bridge
        .line_with("cannot read the ExtORPort cookie file");

    for cookie in [[1; 32], [2; 32]] {
        fs::write(
            &cookie_file,
            [*b"! Extended ORPort Auth Cookie !\n", cookie].concat(),
        )
        .unwrap();
        let mut near = rig.dial(rig.address(), PAPER).unwrap();
        let mut far = accept(&extended);
        far.write_all(&[1, 0]).unwrap();
        let nonce = read_bytes(&mut far, 33).split_off(1);
        let hash = |way: &str| {
            let label = format!("ExtORPort authentication {way} hash");
            let key = hmac::Key::new(hmac::HMAC_SHA256, &cookie);
            hmac::sign(&key, &[label.as_bytes(), &nonce, &[3; 32]].concat())
                .as_ref()
                .to_vec()
        };
        far.write_all(&[hash("server-to-client"), vec![3; 32]].concat())
            .unwrap();
        assert_eq!(read_bytes(&mut far, 32), hash("client-to-server"));
        far.write_all(&[1]).unwrap();
        let len = read_bytes(&mut far, 4)[3];
        assert!(read_bytes(&mut far, len.into()).starts_with(b"127.0.0.1:"));
        assert_eq!(read_bytes(&mut far, 11), b"\0\x02\0\x03sad\0\0\0\0");
        far.write_all(b"\x10\0\0\0early").unwrap();
        assert_eq!(read_bytes(&mut near, 5), b"early");
        assert_carries(&mut near, &mut far, 1000);
    }
    rig.host.assert_tor_was_not_contacted();
}

#[test]
fn closing_stdin_stops_the_process_only_if_asked_and_sigterm_always() {
    let mut client = Transport::start(client_command().env("TOR_PT_EXIT_ON_STDIN_CLOSE", "0"));
    drop(client.child.stdin.take());
    let port = client.socks_port();
    assert_eq!(socks_connect(port, port, "a=b").err(), Some(1));
    assert!(client.child.try_wait().unwrap().is_none());
    signal(&client, "TERM");
    assert_eq!(exit_code(&mut client), Some(0));
}

#[test]
fn an_orphan_exits() {
    let mut parent = managed("sh", "".as_ref());
    parent
        .args(["-c", "\"$0\" & wait", SAD_PT])
        .env("TOR_PT_CLIENT_TRANSPORTS", "sad");
    let parent = Transport::start(parent.env_remove("TOR_PT_EXIT_ON_STDIN_CLOSE"));
    let port = parent.socks_port();
    drop(parent);
    assert!(eventually(|| TcpStream::connect(port).err()).is_some());
}

#[test]
fn one_interrupt_drains_and_a_second_exits() {
    let mut rig = Rig::new("");
    let (mut near, mut far) = rig.link(PAPER);
    for (end, port) in [
        (&rig.bridge, rig.address()),
        (&rig.client, rig.client.socks_port()),
    ] {
        signal(end, "INT");
        assert!(eventually(|| TcpStream::connect(port).err()).is_some());
    }
    assert_carries(&mut far, &mut near, 10_000);
    signal(&rig.client, "INT");
    assert_eq!(exit_code(&mut rig.client), Some(0));
    assert!(far.read(&mut [0]).is_err());
    assert_eq!(exit_code(&mut rig.bridge), Some(0));
}

#[test]
fn what_the_other_crates_log_reaches_tor() {
    let site = BridgeHost::new();
    site.start("backend=builtin")
        .line_with("inference backend: builtin");
}
