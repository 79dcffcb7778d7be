//! Peers at many addresses, in a network namespace that has only loopback.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream};
use std::process::Command;
use std::{env, thread};

use socket2::{Domain, Socket, Type};

use crate::harness::*;
use crate::rig::*;

const INSIDE: &str = "SAD_TEST_NAMESPACE";
const SET_UP: &str = "PATH=$PATH:/usr/sbin:/sbin && ip link set lo up && \
    ip route add local 10.0.0.0/8 dev lo && ip -6 route add local 2001:db8::/32 dev lo";

/// Runs the calling test again where all of 10.0.0.0/8 and 2001:db8::/32 is this machine, and
/// where it may mount disks.
pub fn in_namespace(test: impl FnOnce()) {
    if env::var_os(INSIDE).is_some() {
        return test();
    }
    let unshare = |script: &str| {
        let mut command = Command::new("unshare");
        command.args(["--map-root-user", "--net", "--mount", "sh", "-c", script]);
        command
    };
    if !unshare(SET_UP).status().is_ok_and(|it| it.success()) {
        return say_skipped("this machine gives no network namespace with IPv6");
    }
    let output = unshare(&format!("{SET_UP} && exec \"$0\" \"$@\""))
        .arg(env::current_exe().unwrap())
        .args(["--exact", "--include-ignored", "--nocapture"])
        .arg(thread::current().name().unwrap())
        .env(INSIDE, "1")
        .output()
        .unwrap();
    eprint!("{}", String::from_utf8_lossy(&output.stderr));
    assert!(String::from_utf8_lossy(&output.stdout).contains("ok. 1 passed"));
}

/// Starts a bridge that takes IPv4 and IPv6, from a shell that has run `prelude`.
pub fn start_dual(host: &BridgeHost, prelude: &str, options: &str) -> Transport {
    let prelude = format!("export TOR_PT_SERVER_BINDADDR='sad-[::]:0' && {prelude}");
    host.start_after(&prelude, options)
}

pub fn v4(network: u8, host: u8) -> IpAddr {
    Ipv4Addr::new(10, 0, network, host).into()
}

/// One of the /64s of a /48.
pub fn v6(subnet: u16) -> IpAddr {
    Ipv6Addr::new(0x2001, 0xdb8, 0, subnet, 0, 0, 0, 1).into()
}

pub fn connect_from(source: IpAddr, bridge: &Transport) -> TcpStream {
    let source = SocketAddr::new(source, 0);
    let socket = Socket::new(Domain::for_address(source), Type::STREAM, None).unwrap();
    let target: IpAddr = if source.is_ipv6() {
        socket.set_freebind_v6(true).unwrap();
        Ipv6Addr::LOCALHOST.into()
    } else {
        Ipv4Addr::LOCALHOST.into()
    };
    socket.bind(&source.into()).unwrap();
    let target = SocketAddr::new(target, bridge.bridge_line().0.port());
    socket.connect(&target.into()).unwrap();
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    socket.into()
}

pub fn is_answered_from(source: IpAddr, bridge: &Transport, hello: &[u8]) -> bool {
    is_answered_on(connect_from(source, bridge), hello)
}

/// The two tors of a real client's link from `source`, unless the bridge refuses it.
pub fn link_from(source: IpAddr, rig: &Rig, arguments: &str) -> Option<(TcpStream, TcpStream)> {
    let (listener, bridge) = (loopback(), connect_from(source, &rig.bridge));
    let address = address_of(&listener);
    thread::spawn(move || {
        let client = accept(&listener);
        forward(&client, &bridge);
        forward(&bridge, &client);
    });
    let near = rig.dial(address, arguments).ok()?;
    Some((near, accept(&rig.host.orport)))
}
