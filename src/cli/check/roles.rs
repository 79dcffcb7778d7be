//! What a torrc needs for each role, and what would silently bypass the transport.

use std::net::SocketAddr;
use std::path::Path;

use super::report::Report;
use super::service::Service;
use super::torrc::{Entry, Torrc};
use super::{check_profile, check_settings};
use crate::cli::pasted::{FullLine, LineError};
use crate::pt::TRANSPORT;
use crate::settings::BridgeSettings;

pub(super) fn check(torrc: &Torrc, service: &Service, report: &mut Report) {
    let mentions = |name| ours(torrc, name).next().is_some();
    let bridge = [
        "ServerTransportPlugin",
        "ServerTransportListenAddr",
        "ServerTransportOptions",
    ]
    .into_iter()
    .any(mentions);
    if bridge {
        check_plugin(torrc, "ServerTransportPlugin", service, report);
        check_bridge(torrc, report);
    }
    if !bridge || mentions("ClientTransportPlugin") || mentions("Bridge") {
        check_plugin(torrc, "ClientTransportPlugin", service, report);
        check_client(torrc, report);
    }
    if torrc.is_on("Sandbox") {
        report.problem("`Sandbox 1` keeps tor from starting any transport; remove it");
    }
}

/// The entries whose first word names our transport, with the words after it.
fn ours<'a>(torrc: &'a Torrc, name: &'a str) -> impl Iterator<Item = (&'a Entry, Vec<&'a str>)> {
    torrc.all(name).filter_map(|entry| {
        let mut words = entry.value.split_ascii_whitespace();
        words
            .next()?
            .split(',')
            .any(|transport| transport == TRANSPORT)
            .then(|| (entry, words.collect()))
    })
}

fn check_client(torrc: &Torrc, report: &mut Report) {
    if torrc.is_on("UseBridges") {
        report.ok("tor connects only to bridges");
    } else {
        report.problem("tor connects directly, with no protection; add `UseBridges 1`, and remove any `UseBridges 0`");
    }
    if torrc.all("Bridge").next().is_none() {
        report.problem("there is no Bridge line; add the one that the bridge's operator gave you");
    }
    for Entry { place, value, .. } in torrc.all("Bridge") {
        match FullLine::from_torrc(value) {
            Ok(line) => {
                report.ok(format!(
                    "{place}: a bridge with {}",
                    line.arguments.terms.profile
                ));
                check_profile(&line, report);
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
}

fn check_bridge(torrc: &Torrc, report: &mut Report) {
    if !torrc.is_on("BridgeRelay") {
        report.problem("without `BridgeRelay 1` this tor is no bridge; add it");
    }
    if torrc.all("ORPort").all(|entry| entry.value == "0") {
        report.problem("without an ORPort tor never starts the transport; add `ORPort 9001`");
    }
    if torrc.all("ExtORPort").next().is_none() {
        report.note("without `ExtORPort auto` tor sees every client as 127.0.0.1");
    }

    match ours(torrc, "ServerTransportListenAddr").next() {
        None => report.note(
            "without ServerTransportListenAddr the port is random, and a firewall may block it",
        ),
        Some((Entry { place, .. }, words)) => match words.concat().parse::<SocketAddr>() {
            Err(_) => report.problem(format!("{place}: {}", LineError::Address)),
            Ok(address) if address.port() < 1024 => {
                report.note(format!(
                    "{place}: tor's user may be unable to open a port under 1024"
                ));
            }
            Ok(address) => report.ok(format!("clients connect to port {}", address.port())),
        },
    }

    let mut lines = ours(torrc, "ServerTransportOptions");
    let words = lines.next().map(|(_, words)| words).unwrap_or_default();
    for (Entry { place, .. }, _) in lines {
        report.problem(format!(
            "{place}: tor reads only the first ServerTransportOptions line; join them"
        ));
    }
    let pairs = words.iter().map(|word| {
        word.split_once('=')
            .map(|(name, value)| (name.into(), value.into()))
    });
    match pairs.collect::<Option<Vec<_>>>() {
        Some(options) => check_settings(BridgeSettings::from_options(&options), report),
        None => report.problem("ServerTransportOptions: write each as name=value, with no space; a config file can hold paths with spaces"),
    }
}

fn check_plugin(torrc: &Torrc, name: &str, service: &Service, report: &mut Report) {
    if ours(torrc, name).next().is_none() {
        report.problem(format!(
            "tor cannot start sad-pt; add `{name} {TRANSPORT} exec` and the program's full path"
        ));
    }
    for (Entry { place, .. }, words) in ours(torrc, name) {
        match words[..] {
            ["exec", path, ..] if path.starts_with(['"', '\'']) => {
                report.problem(format!("{place}: tor takes quotes as part of the file's name; use a path that needs none"));
            }
            ["exec", path] if is_program(Path::new(path)) => {
                match service.obstacle(Path::new(path)) {
                    Some(obstacle) => report.problem(format!("{place}: {obstacle}")),
                    None => report.ok(format!("tor starts {path}")),
                }
            }
            ["exec", path] => report.problem(format!(
                "{place}: {path} is not an executable file; tor does not search PATH"
            )),
            ["exec", _, ..] => {
                report.problem(format!("{place}: tor cuts the path at a space, and sad-pt takes no arguments here; move the program"));
            }
            _ => report.problem(format!(
                "{place}: write `exec` and the program's full path after `{TRANSPORT}`"
            )),
        }
    }
}

fn is_program(path: &Path) -> bool {
    path.metadata().is_ok_and(|metadata| {
        #[cfg(unix)]
        if std::os::unix::fs::MetadataExt::mode(&metadata) & 0o111 == 0 {
            return false;
        }
        metadata.is_file()
    })
}

#[cfg(test)]
mod tests {
    use std::{env, fs};

    use super::*;
    use crate::cli::pasted::tests::clean_line;

    const CLIENT: &str = "UseBridges 1\nClientTransportPlugin sad exec PROGRAM\nBridge LINE\n";
    const BRIDGE: &str = "BridgeRelay 1\nORPort 9001\nServerTransportPlugin sad exec PROGRAM\n";

    fn problems(text: &str) -> Vec<String> {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir(folder.path().join("more")).unwrap();
        fs::write(
            folder.path().join("more/old.conf"),
            "Bridge 192.0.2.9:443\n",
        )
        .unwrap();
        let text = text
            .replace("PROGRAM", env::current_exe().unwrap().to_str().unwrap())
            .replace("FOLDER", folder.path().to_str().unwrap())
            .replace("LINE", &clean_line());
        fs::write(folder.path().join("torrc"), text).unwrap();
        let mut report = Report::default();
        match Torrc::read(&folder.path().join("torrc")) {
            Ok(torrc) => check(&torrc, &Service::default(), &mut report),
            Err(error) => report.problem(error),
        }
        report
            .to_string()
            .lines()
            .filter(|line| line.starts_with("PROBLEM"))
            .map(str::to_owned)
            .collect()
    }

    #[test]
    fn a_sound_torrc_passes_however_it_is_written() {
        for text in [
            CLIENT.to_owned(),
            CLIENT.replace('\n', "\r\n"),
            CLIENT.replace("UseBridges 1", "UseBridges 0\n  usebridges\t1 # on"),
            CLIENT.replace("LINE", "\"LINE\"\n#Bridge obfs4 192.0.2.9:443"),
            CLIENT.replace("sad exec", "sad \\\n# why\n exec"),
            BRIDGE.to_owned(),
        ] {
            assert_eq!(problems(&text), [""; 0], "{text}");
        }
    }

    #[test]
    fn each_bypass_and_slip_is_the_one_problem_found() {
        for (text, cause) in [
            (
                CLIENT.replace("UseBridges 1", "#UseBridges 1"),
                "connects directly",
            ),
            (format!("{CLIENT}UseBridges 0"), "connects directly"),
            (
                format!("{CLIENT}+Bridge obfs4 192.0.2.9:443 cert=x"),
                "line 4: tor may use",
            ),
            (
                format!("{CLIENT}%include FOLDER/more"),
                "old.conf, line 1: tor may use",
            ),
            (
                format!("{CLIENT}%include FOLDER/*/*.conf"),
                "old.conf, line 1: tor may use",
            ),
            (format!("{CLIENT}%include FOLDER/torrc"), "include itself"),
            (format!("\u{feff}{CLIENT}"), "without a BOM"),
            (CLIENT.replace(' ', "\u{a0}"), "line 1: it holds U+00A0"),
            (CLIENT.replace('\n', "\r"), "as one line"),
            (
                CLIENT.replace(" exec", "\u{a0}exec"),
                "line 2: it holds U+00A0",
            ),
            (format!("{CLIENT}Sandbox 1"), "Sandbox"),
            (format!("{CLIENT}level=strong"), "line 4: tor knows no"),
            (
                CLIENT.replace("LINE", "Bridge LINE"),
                "write: Bridge sad 192",
            ),
            (
                CLIENT.replace("LINE", "LINE profile=papr"),
                "unknown profile",
            ),
            (CLIENT.replace("PROGRAM", "\"PROGRAM\""), "quotes"),
            (CLIENT.replace("PROGRAM", "/my tools/sad-pt"), "at a space"),
            (
                CLIENT.replace("PROGRAM", "FOLDER/torrc"),
                "not an executable",
            ),
            (BRIDGE.replace("ORPort 9001", ""), "ORPort"),
            (
                format!("{BRIDGE}ServerTransportOptions sad backend=gpu"),
                "auto, cuda",
            ),
            (
                format!("{BRIDGE}ServerTransportOptions sad models=FOLDER"),
                "neither paper/ nor paced/",
            ),
        ] {
            let found = problems(&text);
            assert!(
                matches!(&found[..], [only] if only.contains(cause)),
                "{text}: {found:?}"
            );
        }
    }
}
