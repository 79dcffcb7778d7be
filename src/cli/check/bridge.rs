//! What a bridge's torrc needs.

use std::path::Path;

use super::ports::{self, LISTEN, first_word};
use super::report::Report;
use super::service::Service;
use super::{roles, uncounted};
use crate::cli::tor::Config;
use crate::pt::TRANSPORT;
use crate::settings::BridgeSettings;

const CLOSED_OR_PORT: &str = "`ORPort 127.0.0.1:auto` and `AssumeReachable 1`";
const OPTIONS: &str = "ServerTransportOptions";

pub(super) fn check(config: &Config, service: &Service, report: &mut Report) {
    if !config.is_on("BridgeRelay") {
        report.problem("without `BridgeRelay 1` this tor is no bridge; add it");
    }
    if config.last("PublishServerDescriptor") != Some("0") {
        report.note("without `PublishServerDescriptor 0` tor publishes the bridge's line");
    }
    check_or_ports(config, report);
    if config.all("ExtORPort").all(|value| value == "0") {
        report.note("without `ExtORPort auto` tor sees every client as 127.0.0.1");
    }
    match in_force(config, LISTEN, "`[::]` serves both IPv4 and IPv6", report) {
        Some(value) => ports::check(config, value, report),
        None => report.note(format!(
            "without {LISTEN} the port is random, and a firewall may block it"
        )),
    }
    let options = in_force(config, OPTIONS, "join them", report);
    check_options(config, options.unwrap_or_default(), service, report);
}

fn check_or_ports(config: &Config, report: &mut Report) {
    let or_ports: Vec<&str> = config.all("ORPort").filter(|&value| value != "0").collect();
    if or_ports.is_empty() {
        report.problem(format!(
            "without an ORPort tor never starts the transport; add {CLOSED_OR_PORT}"
        ));
    } else if config.is_on("ClientOnly") {
        report.problem(format!(
            "{}: with `ClientOnly 1` tor never starts the transport; remove it",
            config.place("ClientOnly", "1")
        ));
    }
    for value in or_ports {
        if !value.starts_with("127.") && !value.starts_with("[::1]") {
            report.note(format!(
                "{}: a client's tor can go around sad-pt to an open ORPort; close it with {CLOSED_OR_PORT}",
                config.place("ORPort", value)
            ));
        }
    }
}

/// The one line of an option that tor passes to us. It drops the others without a word.
fn in_force<'a>(
    config: &'a Config,
    name: &'a str,
    remedy: &str,
    report: &mut Report,
) -> Option<&'a str> {
    let mut first = None;
    for value in config.all(name) {
        let (place, transport) = (config.place(name, value), first_word(value));
        if transport == TRANSPORT {
            if *first.get_or_insert(value) != value {
                report.problem(format!(
                    "{place}: tor reads only the first {name} line; {remedy}"
                ));
            }
        } else if ports::is_served(config, value) {
            continue;
        } else if roles::seems_ours(value) {
            report.problem(format!(
                "{place}: this is not in force; write `{TRANSPORT}` in place of `{transport}`"
            ));
        } else {
            report.note(format!(
                "{place}: this is not in force, as tor runs no `{transport}`"
            ));
        }
    }
    let lost = (config.written(name)).find(|line| first_word(&line.rest) == TRANSPORT);
    if let (None, Some(line)) = (first, lost) {
        report.problem(format!(
            "{}: tor does not take this line; another file replaces it, or a `\\` joins it to a line above",
            line.place
        ));
    }
    first
}

fn check_options(config: &Config, value: &str, service: &Service, report: &mut Report) {
    // tor has refused any word without `=`.
    let options: Vec<(String, String)> = (value.split_ascii_whitespace())
        .filter_map(|word| word.split_once('='))
        .map(|(name, value)| (name.into(), value.into()))
        .collect();
    let settings = BridgeSettings::from_options(&options);
    let file = options.iter().find(|(name, _)| name == "config");
    let named = settings
        .iter()
        .flat_map(|settings| [&settings.models.models, &settings.models.onnxruntime]);
    for path in named
        .flatten()
        .map(AsRef::as_ref)
        .chain(file.map(|(_, path)| Path::new(path)))
    {
        if let Some(cause) = service.cannot_find(path) {
            report.problem(format!(
                "{}: {cause}; keep it under /etc/tor, and give its full path",
                path.display()
            ));
        }
    }
    if let Ok(settings) = &settings {
        if !options.iter().any(|(name, _)| name == "quota") {
            uncounted::volume(config, &format!("add quota= to {OPTIONS}"), report);
        }
        if settings.total_rate.is_none() {
            uncounted::rate(config, &format!("add total-rate= to {OPTIONS}"), report);
        }
    }
    super::settings::check(settings, report);
}
