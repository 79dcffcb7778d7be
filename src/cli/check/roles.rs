//! Which roles a torrc gives the transport.

use super::report::Report;
use super::service::Service;
use super::{bridge, client, plugin};
use crate::cli::tor::{Config, Layout};
use crate::pt::TRANSPORT;

pub(super) fn check(config: &Config, layout: &Layout, report: &mut Report) {
    let service = Service::of(layout);
    let mentions = |name| config.all(name).any(seems_ours);
    let is_bridge = [
        "ServerTransportPlugin",
        "ServerTransportListenAddr",
        "ServerTransportOptions",
    ]
    .into_iter()
    .any(mentions);
    if is_bridge {
        plugin::check(config, "ServerTransportPlugin", layout, &service, report);
        bridge::check(config, &service, report);
    }
    if !is_bridge || mentions("ClientTransportPlugin") || mentions("Bridge") {
        plugin::check(config, "ClientTransportPlugin", layout, &service, report);
        client::check(config, layout, report);
    }
    if config.is_on("DisableNetwork") && layout.own_tor.is_none() {
        let place = config.place("DisableNetwork", "1");
        report.note(format!(
            "{place}: with `DisableNetwork 1` tor starts no transport"
        ));
    }
}

/// Whether a value is for our transport, or for a slip such as `sad-pt`.
pub(super) fn seems_ours(value: &str) -> bool {
    let transports = value.split_ascii_whitespace().next().unwrap_or_default();
    (transports.split([',', '-', '_']))
        .any(|name| name.eq_ignore_ascii_case(TRANSPORT) || name.eq_ignore_ascii_case("sadpt"))
}
