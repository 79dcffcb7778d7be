//! A client's own tor, and the system's.

use std::process::Command;

use crate::harness::*;
use crate::support::*;

const TORRC: &str = "my tor/torrc";

fn reading(home: &Home, name: &str) -> Vec<String> {
    let dump = outcome(
        home.command(tor())
            .args(["-f", TORRC, "--dump-config", "short"]),
    )
    .unwrap();
    let values = dump
        .lines()
        .filter_map(|line| line.strip_prefix(name)?.strip_prefix(' '));
    values.map(str::to_owned).collect()
}

#[test]
#[ignore = "needs tor; scripts/test runs it"]
fn real_tor_has_our_bridge_alone_whatever_its_files_held() {
    let bridge = Bridge::start();
    let plugin = "ClientTransportPlugin obfs4 exec /usr/bin/lyrebird";
    for text in [
        format!("UseBridges 1\n{plugin}").into_bytes(),
        format!("{plugin}\r\nUseBridges 0\r\n+bridge {OBFS4}\r\n").into(),
        [
            b"# \xff\n%include more\n",
            plugin.as_bytes(),
            b"\nBridge 192.0.2.8:1 \\\n\n",
        ]
        .concat(),
        format!("ClientTransportPlugin sad exec /gone\n{plugin}\nBridge sad 192.0.2.1:1 key=x\n")
            .into(),
    ] {
        let home = Home::new();
        home.write(TORRC, text, 0o640);
        home.write("more", format!("Bridge {OBFS4}\nUseBridges 1\n"), 0o644);
        let before = home.snapshot();
        for _ in 0..2 {
            home.setup(&["--torrc", TORRC, "--yes", &bridge.line])
                .unwrap();
        }
        assert_eq!(reading(&home, "Bridge"), [&*bridge.line]);
        assert_eq!(reading(&home, "UseBridges"), ["1"]);
        let plugins = reading(&home, "ClientTransportPlugin");
        assert!(
            plugins.len() == 2 && plugin.ends_with(&plugins[0]),
            "{plugins:?}"
        );
        outcome(home.command(SAD_PT).args(["check", "--torrc", TORRC])).unwrap();
        home.setup(&["--torrc", TORRC, "--undo", "--yes"]).unwrap();
        assert_eq!(home.snapshot(), before);
    }
}

#[test]
#[ignore = "needs tor; scripts/test runs it"]
fn real_tor_keeps_lines_that_were_added_since() {
    let (home, bridge) = (Home::new(), Bridge::start());
    home.write(TORRC, "SocksPort 9051\n", 0o644);
    home.setup(&["--torrc", TORRC, "--yes", &bridge.line])
        .unwrap();
    home.append(TORRC, "NumCPUs 1\n");
    home.setup(&["--torrc", TORRC, "--yes", &bridge.line, "level=strong"])
        .unwrap();
    home.append(TORRC, "SafeSocks 1\n");
    home.setup(&["--torrc", TORRC, "--undo", "--yes"]).unwrap();
    assert_eq!(home.read(TORRC), "SocksPort 9051\nNumCPUs 1\nSafeSocks 1\n");
}

#[test]
#[ignore = "needs tor; scripts/test runs it"]
fn real_tor_that_refuses_or_would_go_around_us_leaves_every_file_alone() {
    let (home, bridge) = (Home::new(), Bridge::start());
    let arguments = ["--torrc", TORRC, "--yes", &bridge.line];
    for (text, cause) in [
        ("Colour blue\n", "Unknown option"),
        ("UseEntryGuards 0\n", "UseEntryGuards"),
        ("Sandbox 1\n", "Sandbox"),
        ("ORPort 127.0.0.1:auto\n", "relay"),
        ("TCPProxy haproxy 127.0.0.1:1\n", "TCPProxy"),
        ("ClientPreferIPv6ORPort 1\n", "ClientPreferIPv6ORPort"),
    ] {
        home.write(TORRC, text, 0o644);
        home.refuses(&arguments, cause);
    }

    home.write(TORRC, "", 0o644);
    let script = format!(
        "#!/bin/sh\ncase \"$*\" in *'{TORRC}'*) echo '- [warn] No.'; exit 1;; esac\nexec '{}' \"$@\"\n",
        tor().display()
    );
    home.write("fickle", script, 0o755);
    home.refuses(
        &[&arguments[..], &["--tor", "./fickle"]].concat(),
        "No.. Every file is as it was",
    );
}

/// Debian's files, over private copies of the folders that setup writes to.
const DEBIAN: &str = r#"set -e
mount -t tmpfs none "$HOME"
for folder in /etc /usr/local; do
    mkdir -p "$HOME$folder/upper" "$HOME$folder/work"
    mount -t overlay none -o "lowerdir=$folder,upperdir=$HOME$folder/upper,workdir=$HOME$folder/work" $folder
done
for folder in /etc/tor /etc/apparmor.d /usr/local/bin; do mkdir -p $folder; mount -t tmpfs -o mode=755 none $folder; done
mkdir /etc/apparmor.d/local
touch /etc/apparmor.d/system_tor
echo '# Mine.' | tee /etc/tor/torrc >/etc/apparmor.d/local/system_tor
"#;

#[test]
#[ignore = "needs tor; scripts/test runs it"]
fn real_tor_of_the_system_is_found_and_gets_the_program_and_its_apparmor_rule() {
    let (home, bridge) = (Home::new(), Bridge::start());
    let inside = |script: &str| {
        let mut command: Command = home.command("unshare");
        command.args([
            "--map-root-user",
            "--mount",
            "sh",
            "-c",
            &format!("{DEBIAN}{script}"),
        ]);
        outcome(command.args([SAD_PT, &bridge.line]))
    };
    if let Err(cause) = inside("") {
        return eprintln!("skipped: this machine gives no private mounts: {cause}");
    }
    for task in ["\"$1\"", "--bridge"] {
        let output = inside(&format!(
            r#"files() {{ find /etc/tor /etc/apparmor.d /usr/local/bin -printf '%p %m %s\n' | sort; }}
            before=$(files)
            (umask 077; "$0" setup --yes {task})
            grep -qx '/usr/local/bin/sad-pt mrix,' /etc/apparmor.d/local/system_tor
            grep -q 'Plugin sad exec /usr/local/bin/sad-pt$' /etc/tor/torrc
            [ "$(stat -c %a /usr/local/bin/sad-pt)" = 755 ]
            /usr/local/bin/sad-pt check --torrc /etc/tor/torrc
            /usr/local/bin/sad-pt setup --undo --yes
            [ "$(files)" = "$before" ]"#
        ));
        assert!(output.unwrap().contains("systemctl restart tor"));
    }
}
