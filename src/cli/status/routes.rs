//! Compares tor's bridges and connections with our links.
//!
//! tor names a connection by its relay and not by its transport, and one bridge may offer several.
//! So connections are counted against links: any that is left over goes around us.

use std::fs::{self, File};
use std::io::{self, Read};
use std::net::SocketAddr;

use super::report::Findings;
use super::tor::TorView;
use crate::cli::pasted::{FullLine, LineError};
use crate::pt::TRANSPORT;
use crate::status::Links;

const MAX_TORRC: u64 = 1 << 20;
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
    torrc_is_loaded(tor, findings);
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

/// Finds a line that was saved after tor read its torrc. It judges only lines of the plainest form.
fn torrc_is_loaded(tor: &TorView, findings: &mut Findings) {
    if !fs::metadata(&tor.torrc).is_ok_and(|found| found.is_file()) {
        return;
    }
    let path = tor.torrc.display();
    let text = File::open(&tor.torrc).and_then(|file| {
        let mut bytes = Vec::new();
        file.take(MAX_TORRC).read_to_end(&mut bytes)?;
        io::Result::Ok(String::from_utf8_lossy(&bytes).into_owned())
    });
    let Ok(text) = text else {
        return findings.note(format!("cannot read {path} to look for unloaded changes"));
    };
    for (number, line) in (1..).zip(text.lines()) {
        let mut words = line
            .split_whitespace()
            .take_while(|word| !word.starts_with('#'));
        let name = words.next().unwrap_or_default().trim_start_matches('+');
        let is_plain = words.clone().next().is_some() && !line.contains(['\\', '"']);
        let is_loaded = |bridge: &String| bridge.split_whitespace().eq(words.clone());
        if name.eq_ignore_ascii_case("Bridge") && is_plain && !tor.bridges.iter().any(is_loaded) {
            findings.doubt(format!(
                "the Bridge line in {path}, line {number}, is not yet in force; restart tor"
            ));
        }
    }
}
