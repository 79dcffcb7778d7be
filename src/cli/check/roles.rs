//! Which role a torrc gives the transport, and whether tor can start it.

use std::path::Path;

use super::report::Report;
use super::service::Service;
use super::torrc::{Torrc, TorrcEntry};
use super::{bridge, client};
use crate::pt::TRANSPORT;

pub(super) fn check(torrc: &Torrc, service: &Service, report: &mut Report) {
    let mentions = |name| torrc.ours(name).next().is_some();
    let is_bridge = [
        "ServerTransportPlugin",
        "ServerTransportListenAddr",
        "ServerTransportOptions",
    ]
    .into_iter()
    .any(mentions);
    if is_bridge {
        check_plugin(torrc, "ServerTransportPlugin", service, report);
        bridge::check(torrc, service, report);
    }
    if !is_bridge || mentions("ClientTransportPlugin") || mentions("Bridge") {
        check_plugin(torrc, "ClientTransportPlugin", service, report);
        client::check(torrc, report);
    }
    if torrc.is_on("UseBridges") && torrc.or_ports().next().is_some() {
        report.problem("one tor cannot both have an ORPort and use bridges; keep one role here");
    }
    for switch in ["Sandbox", "NoExec"] {
        if torrc.is_on(switch) {
            report.problem(format!(
                "`{switch} 1` keeps tor from starting any transport; remove it"
            ));
        }
    }
}

fn check_plugin(torrc: &Torrc, name: &str, service: &Service, report: &mut Report) {
    if torrc.ours(name).next().is_none() {
        report.problem(format!(
            "tor cannot start sad-pt; add `{name} {TRANSPORT} exec` and the program's full path"
        ));
    }
    for (TorrcEntry { place, .. }, words) in torrc.ours(name) {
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
#[cfg(feature = "bridge")]
mod tests {
    use std::{env, fs};

    use super::*;
    use crate::cli::pasted::tests::clean_line;

    const CLIENT: &str = "UseBridges 1\nClientTransportPlugin sad exec PROGRAM\nBridge LINE\n";
    const BRIDGE: &str = "BridgeRelay 1\nORPort 9001\nServerTransportPlugin sad exec PROGRAM\n";

    fn problems(text: &str) -> Vec<String> {
        findings(text, "PROBLEM")
    }

    fn findings(text: &str, label: &str) -> Vec<String> {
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
            .filter(|line| line.starts_with(label))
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
            CLIENT.replace("sad exec", "\\\n sad # why\n exec"),
            format!("{CLIENT}ClientPreferIPv6ORPort 0\nContactInfo me\u{a0}too"),
            BRIDGE.to_owned(),
        ] {
            assert_eq!(problems(&text), [""; 0], "{text}");
        }
    }

    #[test]
    fn the_example_bridge_needs_no_note_and_an_open_one_does() {
        let example = include_str!("../../../torrc.example")
            .split_once("## Bridge")
            .unwrap()
            .1;
        let example = example
            .replace("<SAD_PT>", "PROGRAM")
            .replace("<ADDRESS>:<PORT>", "0.0.0.0:8443");
        let all = findings(&example, "");
        assert!(all.iter().all(|line| line.starts_with("ok")), "{all:?}");
        let notes = findings(BRIDGE, "note").concat();
        assert!(
            notes.contains("open ORPort") && notes.contains("publishes"),
            "{notes}"
        );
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
            (
                format!("ContactInfo a \\\n b # me\n{CLIENT}"),
                "connects directly",
            ),
            (format!("{CLIENT}UseBridge 0"), "write UseBridges in full"),
            (
                format!("{CLIENT}ClientPreferIPv6ORPort 1"),
                "dial the bridge's ORPort",
            ),
            (
                CLIENT.replace("LINE", &clean_line().replace("192.0.2.7", "[2001:db8::7]"))
                    + "ClientPreferIPv6ORPort 0",
                "dial the bridge's ORPort",
            ),
            (
                CLIENT.replace("LINE", &clean_line().replace("4A4A", "4A4A ")),
                "write: Bridge sad 192",
            ),
            (format!("{CLIENT}{BRIDGE}"), "keep one role"),
            (
                format!("{BRIDGE}ServerTransportListenAddr sad 0.0.0.0:9001"),
                "ORPort too",
            ),
            (format!("{CLIENT}NoExec 1"), "NoExec"),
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
