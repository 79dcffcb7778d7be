//! Compares tor's bridges and connections with our links.
//!
//! tor names a connection by its relay and not by its transport, and one bridge may offer several.
//! So connections are counted against links: any that is left over goes around us.

use std::net::SocketAddr;

use super::report::Findings;
use super::tor::TorView;
use crate::cli::pasted::{FullLine, LineError};
use crate::pt::TRANSPORT;
use crate::status::Links;

const RESTART: &str = "restart tor, since a reload keeps old links";

/// `earlier` are the links from before tor was asked, of which some may have closed since.
pub fn compare(tor: &TorView, links: &[Links], earlier: &[Links], findings: &mut Findings) {
    if !tor.uses_bridges {
        return findings.problem(
            "tor does not use bridges, so all its traffic goes around sad-pt; set `UseBridges 1`, \
             and restart tor",
        );
    }
    let lines = our_lines(tor, findings);
    lines_are_in_force(&lines, links, findings);
    let strays = [links, earlier].map(|links| strays(tor, &lines, links));
    for peer in strays.into_iter().min_by_key(Vec::len).unwrap_or_default() {
        findings.problem(format!(
            "tor has a connection to {peer} that goes around sad-pt; restart tor, with only \
             `{TRANSPORT}` bridges"
        ));
    }
    if tor.connections.is_empty() && !links.is_empty() {
        findings.doubt(
            "a link is open, but tor has not finished connecting through it; if that lasts, check \
             the Bridge line's fingerprint",
        );
    }
}

fn our_lines(tor: &TorView, findings: &mut Findings) -> Vec<FullLine> {
    let mut lines: Vec<FullLine> = Vec::new();
    for text in &tor.bridges {
        match FullLine::from_torrc(text) {
            Ok(line) => {
                // Of two lines for one address, tor keeps the later.
                lines.retain(|other| other.address != line.address);
                lines.push(line);
            }
            Err(LineError::Empty) => {}
            Err(LineError::OtherKind) => findings.problem(format!(
                "tor also has the bridge `{}`, whose traffic goes around sad-pt; remove its line, \
                 and restart tor",
                short(text)
            )),
            Err(error) => findings.problem(format!("bad line for `{}`: {error}", short(text))),
        }
    }
    lines
}

/// A line up to its address, without its secrets.
fn short(line: &str) -> String {
    let has_transport = line.starts_with(|c: char| c.is_ascii_alphabetic());
    let words = line.split_whitespace().take(1 + usize::from(has_transport));
    words.collect::<Vec<_>>().join(" ")
}

fn line_of(lines: &[FullLine], bridge: Option<SocketAddr>) -> Option<&FullLine> {
    lines.iter().find(|line| Some(line.address) == bridge)
}

fn lines_are_in_force(lines: &[FullLine], links: &[Links], findings: &mut Findings) {
    for Links { link, .. } in links {
        let in_force = &link.protection;
        match line_of(lines, link.bridge) {
            Some(line) if line.arguments.digest() == link.line => {}
            Some(line) => findings.problem(format!(
                "the Bridge line for {}, with {}, is not yet in force: its link still runs \
                 {in_force} by an older line; {RESTART}",
                line.address, line.arguments.terms.profile
            )),
            None => findings.problem(format!(
                "a link still runs {in_force} by a Bridge line that is gone; {RESTART}"
            )),
        }
    }
    for line in lines {
        if !(links.iter()).any(|links| links.link.bridge == Some(line.address)) {
            let (address, profile) = (line.address, line.arguments.terms.profile);
            let text = format!("the Bridge line for {address}, with {profile}, has no link now");
            match super::bound::promised(profile) {
                Some(_) => findings.note(text),
                None => findings.doubt(format!("{text}, but tor may use it, and it has no bound")),
            }
        }
    }
}

/// The far ends of the connections that no link accounts for.
fn strays<'a>(tor: &'a TorView, lines: &[FullLine], links: &[Links]) -> Vec<&'a str> {
    let identity = |links: &Links| line_of(lines, links.link.bridge)?.fingerprint.as_deref();
    let mut spare: Vec<_> = (links.iter().map(|each| (identity(each), each.count))).collect();
    // A link whose line has no fingerprint may be any connection, so those are matched last.
    spare.sort_by_key(|(identity, _)| identity.is_none());
    let mut is_ours = |peer: &str| {
        let fits = |identity: Option<&str>| identity.is_none_or(|it| it.eq_ignore_ascii_case(peer));
        let found = (spare.iter_mut()).find(|(identity, count)| *count > 0 && fits(*identity));
        found.map(|(_, count)| *count -= 1).is_some()
    };
    let peers = tor.connections.iter().map(String::as_str);
    peers.filter(|peer| !is_ours(peer)).collect()
}
