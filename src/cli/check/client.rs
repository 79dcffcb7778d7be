//! What in a client's torrc would silently bypass the transport.

use super::report::Report;
use super::uncounted;
use crate::cli::pasted::{FullLine, LineError};
use crate::cli::tor::{Config, Layout, Starter};
use sad_proto::defense::{Caps, Profile};

pub(super) fn check(config: &Config, layout: &Layout, report: &mut Report) {
    check_use_of_bridges(config, report);
    if config.all("Bridge").next().is_none() {
        report.problem("there is no Bridge line; add the one that the bridge's operator gave you");
    }
    let lines: Vec<FullLine> = (config.all("Bridge"))
        .filter_map(|value| check_bridge(config, value, report))
        .collect();
    let profile = |line: &FullLine| line.arguments.terms.profile;
    if lines.iter().any(|line| profile(line) != profile(&lines[0])) {
        report.note("the bridges differ in their protection, and tor may use the weakest");
    }
    if let Some(line) = lines.iter().find(|line| line.fingerprint.is_some()) {
        doubt_fingerprint(line, report);
    }
    if let Some(proxy) = config.last("TCPProxy") {
        report.problem(format!(
            "{}: tor never passes TCPProxy on, so sad-pt dials the bridge directly; use Socks5Proxy or HTTPSProxy",
            config.place("TCPProxy", proxy)
        ));
    }
    let firewall = [
        "FascistFirewall",
        "ReachableAddresses",
        "ReachableORAddresses",
    ]
    .into_iter()
    .find_map(|name| Some((name, config.last(name).filter(|&value| value != "0")?)));
    if let Some((name, value)) = firewall {
        report.note(format!(
            "{}: {name} must allow the Bridge line's address and port, or tor may dial the bridge's ORPort unprotected",
            config.place(name, value)
        ));
    }
    if !lines
        .iter()
        .all(|line| line.to_string().contains(" quota="))
    {
        uncounted::volume(config, "add quota= to the Bridge line", report);
    }
    if lines
        .iter()
        .any(|line| line.arguments.terms.caps == Caps::default())
    {
        uncounted::rate(config, "add max-rate= to the Bridge line", report);
    }
    if layout.starter == Starter::Browser {
        report.unverified(
            "the bridges in Tor Browser's settings, which replace these when it starts",
        );
    }
}

fn check_use_of_bridges(config: &Config, report: &mut Report) {
    if config.is_on("UseBridges") {
        return report.ok("tor connects only to bridges");
    }
    let direct = "tor connects directly, with no protection";
    report.problem(match config.written("UseBridges").last() {
        Some(line) if line.rest == "1" => format!(
            "{}: {direct}, since it does not take this line; look for a `\\` that joins it to a line above",
            line.place
        ),
        Some(line) => format!("{}: {direct}; write `UseBridges 1`", line.place),
        None => format!("{direct}; add `UseBridges 1`"),
    });
}

fn check_bridge(config: &Config, value: &str, report: &mut Report) -> Option<FullLine> {
    let place = config.place("Bridge", value);
    let problem = match (FullLine::from_torrc(value), FullLine::from_paste(value)) {
        (Ok(line), _) => {
            report.ok(format!(
                "{place}: a bridge with {}",
                line.arguments.terms.profile
            ));
            check_profile(&line, report);
            check_family(config, &line, report);
            return Some(line);
        }
        (_, Ok(tidy)) => format!("sad-pt cannot use this as it stands; write: Bridge {tidy}"),
        (Err(LineError::OtherKind), _) => {
            "tor may use this bridge of another kind, with no protection; remove it".into()
        }
        (Err(error), _) => error.to_string(),
    };
    report.problem(format!("{place}: {problem}"));
    None
}

pub(super) fn check_profile(line: &FullLine, report: &mut Report) {
    match line.arguments.terms.profile {
        Profile::Paper { .. } => report
            .note("profile=paper does not stop an attacker who retrains; remove it for protection"),
        Profile::Paced(level) if level.is_custom() => report.note(format!(
            "level={level} takes whatever menu the bridge has, with no promise of how much it tells"
        )),
        Profile::Paced(_) => {}
    }
}

/// It belongs to the bridge's tor, which shows it only inside Tor's own TLS.
pub(super) fn doubt_fingerprint(line: &FullLine, report: &mut Report) {
    if line.fingerprint.is_some() {
        report.unverified(
            "the fingerprint, which only tor can try; with a hashed or an old one, tor stops at 14%",
        );
    }
}

/// tor learns a bridge's other addresses from it, and dials those without the transport.
fn check_family(config: &Config, line: &FullLine, report: &mut Report) {
    let against: &[_] = if line.address.is_ipv4() {
        &[("ClientPreferIPv6ORPort", "1"), ("ClientUseIPv4", "0")]
    } else {
        &[("ClientPreferIPv6ORPort", "0")]
    };
    for &(name, value) in against {
        if config.last(name) == Some(value) {
            report.problem(format!(
                "{}: with `{name} {value}` tor may dial the bridge's ORPort, with no protection; remove it",
                config.place(name, value)
            ));
        }
    }
}
