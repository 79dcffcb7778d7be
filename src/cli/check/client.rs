//! What in a client's torrc would silently bypass the transport.

use super::report::Report;
use super::torrc::{Torrc, TorrcEntry};
use crate::cli::pasted::{FullLine, LineError};
use sad_proto::defense::Profile;

pub(super) fn check(torrc: &Torrc, report: &mut Report) {
    if torrc.is_on("UseBridges") {
        report.ok("tor connects only to bridges");
    } else {
        report.problem("tor connects directly, with no protection; add `UseBridges 1`, and remove any `UseBridges 0`");
    }
    if torrc.all("Bridge").next().is_none() {
        report.problem("there is no Bridge line; add the one that the bridge's operator gave you");
    }
    for TorrcEntry { place, value, .. } in torrc.all("Bridge") {
        match FullLine::from_torrc(value) {
            Ok(line) => {
                report.ok(format!(
                    "{place}: a bridge with {}",
                    line.arguments.terms.profile
                ));
                check_profile(&line, report);
                check_family(torrc, &line, report);
            }
            Err(error) => match (error, FullLine::from_paste(value)) {
                (_, Ok(tidy)) => report.problem(format!(
                    "{place}: tor cannot read this as it stands; write: Bridge {tidy}"
                )),
                (LineError::OtherKind, _) => {
                    report.problem(format!("{place}: tor may use this bridge of another kind, with no protection; remove it"));
                }
                (error, _) => report.problem(format!("{place}: {error}")),
            },
        }
    }
    for name in [
        "FascistFirewall",
        "ReachableAddresses",
        "ReachableORAddresses",
    ] {
        if torrc.last(name).is_some_and(|value| value != "0") {
            report.note(format!(
                "{name} must allow the Bridge line's address and port, or tor may dial the bridge's ORPort unprotected"
            ));
        }
    }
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

/// tor learns a bridge's other addresses from it, and dials those without the transport.
fn check_family(torrc: &Torrc, line: &FullLine, report: &mut Report) {
    let against: &[_] = if line.address.is_ipv4() {
        &[("ClientPreferIPv6ORPort", "1"), ("ClientUseIPv4", "0")]
    } else {
        &[("ClientPreferIPv6ORPort", "0")]
    };
    for &(name, value) in against {
        if torrc.last(name) == Some(value) {
            report.problem(format!(
                "with `{name} {value}` tor may dial the bridge's ORPort, with no protection; remove it"
            ));
        }
    }
}
