//! The bridge's port, and who else wants it.

use std::net::{Ipv4Addr, SocketAddr};

use super::report::Report;
use crate::cli::pasted::LineError;
use crate::cli::tor::Config;
use crate::proxy::is_private;
use crate::pt::TRANSPORT;

pub(super) const LISTEN: &str = "ServerTransportListenAddr";
/// tor's listeners, each with the address that a bare port gets.
const LISTENERS: [(&str, Ipv4Addr); 8] = [
    ("ORPort", Ipv4Addr::UNSPECIFIED),
    ("DirPort", Ipv4Addr::UNSPECIFIED),
    ("ExtORPort", Ipv4Addr::LOCALHOST),
    ("SocksPort", Ipv4Addr::LOCALHOST),
    ("ControlPort", Ipv4Addr::LOCALHOST),
    ("MetricsPort", Ipv4Addr::LOCALHOST),
    ("HTTPTunnelPort", Ipv4Addr::LOCALHOST),
    ("TransPort", Ipv4Addr::LOCALHOST),
];

/// `value` is the line in force.
pub(super) fn check(config: &Config, value: &str, report: &mut Report) {
    let place = config.place(LISTEN, value);
    let Some(address) = listen_address(value) else {
        return report.problem(format!("{place}: {}", LineError::Address));
    };
    let port = address.port();
    if let Some(rival) = rival(config, address) {
        report.problem(format!(
            "{place}: port {port} is {rival} too; choose another"
        ));
    } else if is_private(address.ip()) {
        report.note(format!(
            "{place}: nobody on the internet can reach this address; use 0.0.0.0"
        ));
    } else if port < 1024 {
        report.note(format!(
            "{place}: tor's user may be unable to open a port under 1024"
        ));
    } else {
        report.ok(format!("clients connect to port {port}"));
    }
}

/// Whether a plugin line provides the transport that this value is for.
pub(super) fn is_served(config: &Config, value: &str) -> bool {
    (config.all("ServerTransportPlugin"))
        .flat_map(|plugin| first_word(plugin).split(','))
        .any(|transport| transport == first_word(value))
}

pub(super) fn first_word(value: &str) -> &str {
    value.split_ascii_whitespace().next().unwrap_or_default()
}

fn listen_address(value: &str) -> Option<SocketAddr> {
    value.split_ascii_whitespace().nth(1)?.parse().ok()
}

fn rival(config: &Config, ours: SocketAddr) -> Option<String> {
    let transports = (config.all(LISTEN))
        .filter(|value| first_word(value) != TRANSPORT && is_served(config, value))
        .filter_map(|value| Some((format!("{}'s", first_word(value)), listen_address(value)?)));
    let tors = LISTENERS.into_iter().flat_map(|(name, ip)| {
        let open = config.all(name).filter(|value| !value.contains("NoListen"));
        open.map(first_word).filter_map(move |word| {
            let address = word
                .parse()
                .or(word.parse().map(|port: u16| (ip, port).into()));
            Some((format!("tor's {name}"), address.ok()?))
        })
    });
    let mut others = transports.chain(tors);
    let (name, _) = others.find(|&(_, other)| covers(ours, other) || covers(other, ours))?;
    Some(name)
}

/// A transport that listens on `[::]` takes IPv4 too.
fn covers(wide: SocketAddr, narrow: SocketAddr) -> bool {
    let is_wildcard = wide.ip().is_unspecified() && (wide.is_ipv6() || narrow.is_ipv4());
    wide.port() != 0 && wide.port() == narrow.port() && (is_wildcard || wide.ip() == narrow.ip())
}
