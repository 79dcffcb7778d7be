//! `sad-pt check --torrc`, against a real tor's reading. No tor starts here.
#![cfg(all(unix, feature = "bridge"))]
#![allow(clippy::unwrap_used, reason = "helpers of tests fail as tests do")]

use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use tempfile::TempDir;

const SAD_PT: &str = env!("CARGO_BIN_EXE_sad-pt");
const RECORDED_TOR: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/harness/recorded-tor");
const LINE: &str = "sad 192.0.2.7:8443 4A4A4A4A4A4A4A4A4A4A4A4A4A4A4A4A4A4A4A4A \
                    key=vAHVXcoXGuokLhota-KKeXXEZAczHNhHgWcThgUSKGMG05tR";
const CLIENT: &str = "UseBridges 1\nClientTransportPlugin sad exec PROGRAM\nBridge LINE\n";
const BRIDGE: &str = "BridgeRelay 1\nORPort 9001\nServerTransportPlugin sad exec PROGRAM\n";

struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        let folder = Self(TempDir::new().unwrap());
        folder.write("more/old.conf", "Bridge 192.0.2.9:443\n");
        folder
    }

    fn write(&self, name: &str, text: &str) -> PathBuf {
        let path = self.0.path().join(name);
        let text = text
            .replace("LINE", LINE)
            .replace("PROGRAM", SAD_PT)
            .replace("FOLDER", self.0.path().to_str().unwrap());
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        path
    }

    fn command(&self, text: &str) -> Command {
        command(&self.write("torrc", text))
    }
}

fn command(torrc: &Path) -> Command {
    let mut command = Command::new(SAD_PT);
    command.args(["check", "--torrc"]).arg(torrc);
    command
}

/// What it printed. It must fail exactly when it names a problem.
fn run(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let report = String::from_utf8(output.stdout).unwrap();
    assert_eq!(
        output.status.success(),
        !report.contains("PROBLEM"),
        "{report}"
    );
    report
}

fn check(text: &str) -> String {
    run(&mut Folder::new().command(text))
}

fn labelled<'a>(report: &'a str, label: &str) -> Vec<&'a str> {
    report
        .lines()
        .filter(|line| line.starts_with(label))
        .collect()
}

fn assert_only_problem(report: &str, cause: &str) {
    let problems = labelled(report, "PROBLEM");
    assert!(
        matches!(problems[..], [only] if only.contains(cause)),
        "{cause}:\n{report}"
    );
}

#[test]
fn without_a_tor_nothing_is_called_ok() {
    let folder = Folder::new();
    let report = run(folder
        .command(CLIENT)
        .env("PATH", "")
        .env_remove("SAD_PT_TOR"));
    assert_only_problem(&report, "not verified: there is no tor to ask");
    assert_eq!(report.lines().count(), 1);
    for other in ["true", "false", "/nowhere/tor"] {
        let report = run(folder.command(CLIENT).args(["--tor", other]));
        assert_only_problem(&report, "not verified: cannot ask");
        assert_eq!(report.lines().count(), 1);
    }
    assert_only_problem(&run(&mut command(folder.0.path())), "not a plain file");
}

#[test]
fn a_tor_that_the_network_has_cut_off_is_a_problem() {
    let folder = Folder::new();
    let with = |version| {
        let mut command = folder.command(CLIENT);
        run(command
            .args(["--tor", RECORDED_TOR])
            .env("RECORDED_VERSION", version))
    };
    assert_only_problem(&with("0.4.8.17"), "install 0.4.9 or later");
    assert!(!with("0.4.10.1-alpha").contains("PROBLEM"));
}

#[test]
#[ignore = "needs tor; scripts/test runs it"]
fn real_tor_passes_a_sound_torrc_however_it_is_written() {
    for text in [
        CLIENT.to_owned(),
        CLIENT.replace('\n', "\r\n"),
        CLIENT
            .replace("sad exec", "sad \\\n exec")
            .replace('\n', "\r\n"),
        CLIENT.replace("UseBridges 1", "UseBridges 0\n  usebridg\t1 # on"),
        CLIENT.replace("LINE", "\"LINE\"\n#Bridge obfs4 192.0.2.9:443"),
        CLIENT.replace("sad exec", "\\\n sad # why\n exec"),
        CLIENT.replace("exec PROGRAM", "socks5 127.0.0.1:40001\nSandbox 1"),
        CLIENT.replace("PROGRAM", "PROGRAM managed"),
        format!("Bridge\n{CLIENT}"),
        format!("{CLIENT}ClientPreferIPv6ORPort 0\nContactInfo me\u{a0}too"),
        format!("{BRIDGE}ServerTransportListenAddr sad 192.0.2.7:8443\nSocksPort 8443"),
    ] {
        let report = check(&text);
        assert!(!report.contains("PROBLEM"), "{text}\n{report}");
    }
}

#[test]
#[ignore = "needs tor; scripts/test runs it"]
fn real_tor_finds_the_example_bridge_beyond_remark() {
    let (_, example) = include_str!("../torrc.example")
        .split_once("## Bridge")
        .unwrap();
    let example = example.replace("<SAD_PT>", "PROGRAM");
    let report = check(&example.replace("<ADDRESS>:<PORT>", "0.0.0.0:8443"));
    assert_eq!(labelled(&report, "ok"), labelled(&report, ""));
}

#[test]
#[ignore = "needs tor; scripts/test runs it"]
fn real_tor_shows_each_bypass_and_slip_of_a_client() {
    let added = [
        ("UseBridges 0", "line 4: tor connects directly"),
        ("+Bridge obfs4 192.0.2.9:443 cert=x", "line 4: tor may use"),
        ("%include FOLDER/more", "old.conf, line 1: tor may use"),
        ("%include FOLDER/*/*.conf", "old.conf, line 1: tor may use"),
        ("%include FOLDER/torrc", "tor would not start"),
        ("ClientPreferIPv6ORPort 1", "line 4: with `ClientPrefer"),
        ("UseEntryGuards 0", "line 4: tor would not start"),
        ("TCPProxy haproxy 127.0.0.1:1", "line 4: tor never passes"),
        ("NoExec 1", "line 4: `NoExec 1`"),
        ("Sandbox 1", "Sandbox mode"),
        ("SoksPort 1", "line 4: tor would not start"),
        (BRIDGE, "tor would not start"),
    ];
    for (line, cause) in added {
        assert_only_problem(&check(&format!("{CLIENT}{line}\n")), cause);
    }
    let changed = [
        ("UseBridges 1", "#", "add `UseBridges 1`"),
        (
            "UseB",
            "ContactInfo me \\\r\nUseB",
            "line 2: tor connects directly",
        ),
        ("UseB", "ContactInfo a \\\n b # me\nUseB", "joins it"),
        ("LINE", "LINE profile=papr", "line 3: unknown profile"),
        ("PROGRAM", "\"PROGRAM\"", "quotes"),
        ("PROGRAM", "/my tools/sad-pt", "at a space"),
        ("PROGRAM", "FOLDER/torrc", "not an executable"),
        ("exec PROGRAM", "socks4 127.0.0.1:40001", "only socks5"),
    ];
    for (old, new, cause) in changed {
        assert_only_problem(&check(&CLIENT.replace(old, new)), cause);
    }
}

#[test]
#[ignore = "needs tor; scripts/test runs it"]
fn real_tor_shows_each_slip_of_a_bridge() {
    let listen = "ServerTransportListenAddr sad 0.0.0.0:8443";
    let obfs4 = "ServerTransportPlugin obfs4 exec /o\nServerTransportListenAddr obfs4 [::]:8443";
    for (lines, cause) in [
        (format!("{listen}\nORPort 8443"), "tor's ORPort too"),
        (
            format!("{listen}\n{obfs4}"),
            "line 4: port 8443 is obfs4's too",
        ),
        (
            format!("{listen}\nServerTransportListenAddr sad [::]:8443"),
            "line 5: tor reads only the first",
        ),
        (
            "ServerTransportOptions sad-pt total-rate=3Mbit".into(),
            "line 4: this is not in force",
        ),
        (
            "ContactInfo me \\\nServerTransportOptions sad total-rate=3Mbit".into(),
            "line 5: tor does not take",
        ),
        (
            "ServerTransportOptions sad backend=gpu".into(),
            "auto, cuda",
        ),
        (
            "ServerTransportOptions sad models=FOLDER".into(),
            "neither paper/ nor",
        ),
    ] {
        assert_only_problem(&check(&format!("{BRIDGE}{lines}\n")), cause);
    }
    let no_or_port = BRIDGE.replace("BridgeRelay 1\nORPort 9001", "BridgeRelay 1");
    assert_only_problem(&check(&no_or_port), "ORPort");
}

#[test]
#[ignore = "needs tor; scripts/test runs it"]
fn real_tor_refusals_get_the_cause_that_it_leaves_out() {
    for (text, cause) in [
        (format!("\u{feff}{CLIENT}"), "without a BOM"),
        (
            CLIENT.replace(" exec", "\u{a0}exec"),
            "line 2: it holds U+00A0",
        ),
        (
            CLIENT.replace("LINE", "Bridge LINE"),
            "write: Bridge sad 192",
        ),
        (format!("{CLIENT}level=strong"), "line 4: join this line"),
    ] {
        let report = check(&text);
        assert_only_problem(&report, "tor would not start");
        assert!(report.contains(cause), "{report}");
    }
}

#[test]
#[ignore = "needs tor; scripts/test runs it"]
fn real_tor_limits_that_miss_the_padding_are_named_until_ours_are_set() {
    let limits = "AccountingMax 5 GB\nBandwidthRate 1 MB\n";
    let report = check(&format!("{BRIDGE}{limits}"));
    let named = [
        "line 4: AccountingMax",
        "quota=",
        "line 5: BandwidthRate",
        "total-rate=",
    ];
    for text in named.into_iter().chain(["open ORPort", "publishes"]) {
        assert!(
            labelled(&report, "note").concat().contains(text),
            "{report}"
        );
    }
    let report = check(&format!("{CLIENT}{limits}"));
    assert!(
        report.contains("quota=") && report.contains("max-rate="),
        "{report}"
    );
    assert!(report.contains("not verified: the fingerprint"), "{report}");
    for capped in [
        format!("{BRIDGE}{limits}ServerTransportOptions sad total-rate=8Mbit"),
        CLIENT.replace("LINE", "LINE max-rate=8Mbit") + limits,
    ] {
        let report = check(&capped);
        assert!(
            !report.contains("BandwidthRate") && !report.contains("PROBLEM"),
            "{report}"
        );
    }
}

#[test]
#[ignore = "needs tor; scripts/test runs it"]
fn real_tor_reads_the_defaults_file_too() {
    let folder = Folder::new();
    let defaults = folder.write("torrc-defaults", "Bridge 192.0.2.9:443\n");
    let with_defaults =
        |text: &str| run(folder.command(text).arg("--defaults-torrc").arg(&defaults));
    let adding = CLIENT.replace("Bridge L", "+Bridge L");
    let private = format!(
        "TestingTorNetwork 1\nDirAuthority 127.0.0.1:1 {}\n",
        "4A".repeat(20)
    );
    for network in ["", &private] {
        let report = with_defaults(&format!("{adding}{network}"));
        assert_only_problem(&report, "torrc-defaults, line 1: tor may use");
        assert!(!with_defaults(&format!("{CLIENT}{network}")).contains("PROBLEM"));
    }
    assert!(run(&mut folder.command(&adding)).contains("torrc-defaults was not read"));
}

#[test]
#[ignore = "needs tor; scripts/test runs it"]
fn real_tor_is_asked_as_tor_browser_starts_it() {
    let folder = Folder::new();
    let write =
        |name: &str, text: &str| folder.write(&format!("a b/Browser/TorBrowser/{name}"), text);
    let programs = write(
        "Tor/torrc-defaults",
        "ClientTransportPlugin obfs4 exec ./lyrebird\n",
    );
    let tor = env::var_os("SAD_PT_TOR").expect("SAD_PT_TOR");
    std::os::unix::fs::symlink(tor, programs.with_file_name("tor")).unwrap();
    std::os::unix::fs::symlink(SAD_PT, programs.with_file_name("sad-pt")).unwrap();
    let check = |text: &str| run(command(&write("Data/Tor/torrc", text)).env_remove("SAD_PT_TOR"));
    let replacing = CLIENT.replace("PROGRAM", "./TorBrowser/Tor/sad-pt");
    assert!(check(&replacing).contains("write `+ClientTransportPlugin`"));
    let report = check(&replacing.replace("ClientT", "+ClientT"));
    assert!(
        !report.contains("PROBLEM") && !report.contains("note"),
        "{report}"
    );
    assert!(report.contains("not verified: the bridges in Tor Browser"));
}

#[test]
#[ignore = "needs tor; scripts/test runs it"]
fn real_tor_changes_nothing_when_asked() {
    let folder = Folder::new();
    let root = folder.0.path();
    let open = ["data", "keys", "cache", "onion"];
    for name in open {
        fs::create_dir(root.join(name)).unwrap();
        fs::set_permissions(root.join(name), fs::Permissions::from_mode(0o755)).unwrap();
    }
    let report = run(&mut folder.command(&format!(
        "{CLIENT}User nobody\nRunAsDaemon 1\nDataDirectory FOLDER/data\nKeyDirectory FOLDER/keys\n\
         CacheDirectory FOLDER/cache\nHiddenServiceDir FOLDER/onion\nHiddenServicePort 80\n\
         Log notice file FOLDER/data/log\nPidFile FOLDER/data/pid\nControlSocket FOLDER/data/control\n"
    )));
    assert!(!report.contains("PROBLEM"), "{report}");
    for path in open.map(|name| root.join(name)) {
        assert_eq!(path.metadata().unwrap().mode() & 0o777, 0o755);
        assert_eq!(fs::read_dir(path).unwrap().count(), 0);
    }
}
