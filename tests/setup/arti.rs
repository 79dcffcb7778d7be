//! Arti's file, and through it what holds for every host: asking, undoing and crashes.

use std::fs;
use std::os::unix::fs::{chown, symlink};
use std::process::Command;

use crate::harness::*;
use crate::support::*;

const FILE: &str = ".config/arti/arti.toml";
const TEXT: &str = r#"# Mine.
[bridges]
enabled = "auto"
bridges = '''
obfs4 192.0.2.9:443 0123456789012345678901234567890123456789 cert=x
'''

[[bridges.transports]]
protocols = ["obfs4", "sad"]
path = "/usr/bin/lyrebird" # Keep this.

[proxy]
socks_listen = 9150
"#;

fn home() -> Home {
    let home = Home::new();
    home.write("dotfiles/arti.toml", TEXT, 0o640);
    // Only root can give a file away.
    let _ = chown(home.at("dotfiles/arti.toml"), Some(1234), Some(4321));
    fs::create_dir_all(home.at(".config/arti")).unwrap();
    symlink(home.at("dotfiles/arti.toml"), home.at(FILE)).unwrap();
    home
}

#[test]
fn setting_up_twice_and_undoing_gives_back_every_file() {
    let (home, bridge) = (home(), Bridge::start());
    let before = home.snapshot();
    home.refuses(&["--arti", FILE, &bridge.line], "add --yes");
    home.refuses(&["--arti", FILE, "--undo", "--yes"], "nothing to undo");

    let pasted = format!("> “Bridge {}”\r\n", bridge.line);
    let output = home.setup(&["--arti", FILE, "--yes", &pasted]).unwrap();
    assert!(output.contains("- obfs4 192.0.2.9") && output.contains("accepts profile=paced"));
    let text = home.read(FILE);
    assert!(text.contains("# Mine.") && text.contains("# Keep this."));
    let file: toml::Table = text.parse().unwrap();
    assert_eq!(file["bridges"]["enabled"], true.into());
    assert_eq!(file["bridges"]["bridges"], vec![&*bridge.line].into());
    let transports = &file["bridges"]["transports"];
    assert_eq!(transports[0]["protocols"], vec!["obfs4"].into());
    let program = transports[1]["path"]["literal"].as_str().unwrap();
    assert!(outcome(Command::new(program).arg("--version")).is_ok());

    let set_up = home.snapshot();
    assert!(
        home.setup(&["--arti", FILE, &bridge.line])
            .unwrap()
            .contains("already")
    );
    assert_eq!(home.snapshot(), set_up);
    home.setup(&["--arti", FILE, "--yes", &bridge.line, "level=strong"])
        .unwrap();
    assert!(home.read(FILE).contains("level=strong"));
    home.refuses(&["--arti", FILE, "--undo"], "add --yes");
    home.setup(&["--arti", FILE, "--undo", "--yes"]).unwrap();
    assert_eq!(home.snapshot(), before);
}

#[test]
fn an_edit_made_since_is_kept_even_across_a_second_setup() {
    let (home, bridge) = (home(), Bridge::start());
    home.setup(&["--arti", FILE, "--yes", &bridge.line])
        .unwrap();
    home.append(FILE, "# Later.\n");
    home.setup(&["--arti", FILE, "--yes", &bridge.line, "level=light"])
        .unwrap();
    let output = home.setup(&["--arti", FILE, "--undo", "--yes"]).unwrap();
    assert_eq!(home.read(FILE), TEXT);
    assert!(home.kept(&output).contains("# Later."));
}

#[test]
fn the_line_adds_nothing_else_to_a_file() {
    let (home, bridge) = (home(), Bridge::start());
    for tail in [
        "\nUseBridges 0",
        " level=strong\\\nLog debug",
        "\"); user_pref(\"a\", 1",
        " max-rate=1\\nMbit",
    ] {
        home.refuses(
            &["--arti", FILE, "--yes", &format!("{}{tail}", bridge.line)],
            "bad bridge line",
        );
    }
    home.write(
        ".config/arti/arti.d/z.toml",
        "bridges.enabled = false",
        0o600,
    );
    home.refuses(
        &["--arti", FILE, "--yes", &bridge.line],
        "z.toml would override",
    );
}

#[test]
fn the_handshake_takes_the_proxy_and_its_failure_leaves_the_bridge_in_force() {
    let (home, bridge) = (Home::new(), Bridge::start());
    let closed = address_of(&loopback());
    home.write(
        FILE,
        format!("channel.outbound_proxy = 'socks5://{closed}'\n"),
        0o600,
    );
    let output = home
        .setup(&["--arti", FILE, "--yes", &bridge.line])
        .unwrap_err();
    assert!(output.contains("through the proxy"), "{output}");
    assert!(home.read(FILE).contains(&bridge.line));
}

#[test]
fn a_crash_or_a_full_disk_at_any_step_loses_nothing() {
    let (home, bridge, tools) = (home(), Bridge::start(), Home::new());
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/setup/crash_shim.c");
    outcome(
        tools
            .command("cc")
            .args(["-shared", "-fPIC", source, "-o", "shim.so"]),
    )
    .unwrap();
    let faulty = |task: &str, step: u32| {
        let mut command = home.command(SAD_PT);
        command.args(["setup", "--arti", FILE, "--yes", task]);
        command
            .env("LD_PRELOAD", tools.at("shim.so"))
            .env("CRASH_AT", step.to_string());
        command
    };
    let before = home.snapshot();
    let assert_undone = |step| {
        let _ = home.setup(&["--arti", FILE, "--undo", "--yes"]);
        assert_eq!(home.snapshot(), before, "step {step}");
    };

    let steps = (1..).take_while(|&step| {
        let failure = outcome(faulty(&bridge.line, step).env("DISK_FULL", "1")).err();
        failure
            .inspect(|text| assert_eq!(home.snapshot(), before, "{text}"))
            .is_some()
    });
    assert!(steps.count() >= 5);
    assert_undone(0);
    for task in [&bridge.line, "--undo"] {
        let steps = (1..).take_while(|&step| {
            if task == "--undo" {
                home.setup(&["--arti", FILE, "--yes", &bridge.line])
                    .unwrap();
            }
            let crashed = outcome(&mut faulty(task, step)).is_err();
            let text = home.read(FILE);
            assert!(text == TEXT || text.contains(&bridge.line), "{text}");
            assert_undone(step);
            crashed
        });
        assert!(steps.count() >= 4);
    }
}
