//! What a bridge's torrc needs.

use std::net::SocketAddr;
use std::path::Path;

use super::report::Report;
use super::service::Service;
use super::torrc::{Torrc, TorrcEntry};
use crate::cli::pasted::LineError;
use crate::proxy::is_private;
use crate::settings::BridgeSettings;

const CLOSED_OR_PORT: &str = "`ORPort 127.0.0.1:auto` and `AssumeReachable 1`";

pub(super) fn check(torrc: &Torrc, service: &Service, report: &mut Report) {
    if !torrc.is_on("BridgeRelay") {
        report.problem("without `BridgeRelay 1` this tor is no bridge; add it");
    }
    if torrc.last("PublishServerDescriptor") != Some("0") {
        report.note("without `PublishServerDescriptor 0` tor publishes the bridge's line");
    }
    if torrc.or_ports().next().is_none() {
        report.problem(format!(
            "without an ORPort tor never starts the transport; add {CLOSED_OR_PORT}"
        ));
    }
    for TorrcEntry { place, value, .. } in torrc.or_ports() {
        if !value.starts_with("127.") && !value.starts_with("[::1]") {
            report.note(format!(
                "{place}: a client's tor can go around sad-pt to an open ORPort; close it with {CLOSED_OR_PORT}"
            ));
        }
    }
    if torrc.all("ExtORPort").next().is_none() {
        report.note("without `ExtORPort auto` tor sees every client as 127.0.0.1");
    }
    check_listener(torrc, report);
    check_options(torrc, service, report);
}

fn check_listener(torrc: &Torrc, report: &mut Report) {
    let Some((TorrcEntry { place, .. }, words)) = torrc.ours("ServerTransportListenAddr").next()
    else {
        return report.note(
            "without ServerTransportListenAddr the port is random, and a firewall may block it",
        );
    };
    let Ok(address) = words.concat().parse::<SocketAddr>() else {
        return report.problem(format!("{place}: {}", LineError::Address));
    };
    let port = address.port();
    let takes_our_port = |entry: &TorrcEntry| {
        let listener = entry.value.split(' ').next().unwrap_or_default();
        listener.rsplit(':').next() == Some(&port.to_string())
    };
    if torrc.or_ports().any(takes_our_port) {
        report.problem(format!(
            "{place}: port {port} is tor's ORPort too; choose another"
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

fn check_options(torrc: &Torrc, service: &Service, report: &mut Report) {
    let mut lines = torrc.ours("ServerTransportOptions");
    let words = lines.next().map(|(_, words)| words).unwrap_or_default();
    for (TorrcEntry { place, .. }, _) in lines {
        report.problem(format!(
            "{place}: tor reads only the first ServerTransportOptions line; join them"
        ));
    }
    let pairs = words.iter().map(|word| {
        word.split_once('=')
            .map(|(name, value)| (name.into(), value.into()))
    });
    let Some(options) = pairs.collect::<Option<Vec<_>>>() else {
        return report.problem("ServerTransportOptions: write each as name=value, with no space; a config file can hold paths with spaces");
    };
    let settings = BridgeSettings::from_options(&options);
    let file = words.iter().find_map(|word| word.strip_prefix("config="));
    let named = settings
        .iter()
        .flat_map(|settings| [&settings.models.models, &settings.models.onnxruntime]);
    for path in named
        .flatten()
        .map(AsRef::as_ref)
        .chain(file.map(Path::new))
    {
        if let Some(cause) = service.cannot_find(path) {
            report.problem(format!(
                "{}: {cause}; keep it under /etc/tor, and give its full path",
                path.display()
            ));
        }
    }
    super::settings::check(settings, report);
}
