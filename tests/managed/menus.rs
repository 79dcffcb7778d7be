//! A level is a promise: who is served by which menu, and what users are told of its bound.

use std::process::Command;

use crate::harness::*;
use crate::rig::*;

/// Whether it succeeded, and what it printed.
fn run(arguments: &[&str]) -> (bool, String) {
    let output = Command::new(SAD_PT).args(arguments).output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    (output.status.success(), text)
}

fn count_lines(transport: &Transport, text: &str) -> usize {
    transport.line_with(text);
    transport
        .lines()
        .iter()
        .filter(|line| line.contains(text))
        .count()
}

#[test]
fn a_bridge_with_its_own_menu_serves_only_level_custom_and_both_ends_say_so() {
    let mut rig = Rig::brief();
    for level in [
        "",
        "level=light",
        "level=standard",
        "level=strong",
        "level=custom-light",
    ] {
        rig.client = Transport::start(&mut client_command());
        assert_eq!(rig.dial(rig.address(), level).err(), Some(2), "{level}");
        assert!(
            rig.client
                .line_with("the bridge refused")
                .contains("level=custom")
        );
    }
    rig.host.assert_tor_was_not_contacted();
    for _ in 0..2 {
        let (mut near, mut far) = rig.link(CUSTOM);
        assert_carries(&mut far, &mut near, 20_000);
    }
    assert!(
        rig.client
            .line_with("no promise")
            .contains("SEVERITY=warning")
    );
    let notice = "serves only clients with level=custom on";
    assert!(rig.bridge.line_with(notice).contains("SEVERITY=warning"));
    assert_eq!(count_lines(&rig.bridge, notice), 1);
}

#[test]
fn the_shipped_menus_serve_every_level_and_no_log_follows_the_traffic() {
    let rig = Rig::new("");
    let mut links = ["light", "standard", "strong", "custom"].map(|level| {
        let link = rig.link(&format!("level={level}"));
        rig.client
            .line_with(&format!("connected with profile=paced level={level}"));
        link
    });
    let logs = || [rig.bridge.lines(), rig.client.lines()];
    let before = logs();
    std::thread::scope(|scope| {
        for (near, far) in &mut links {
            scope.spawn(|| {
                assert_carries(near, far, 3000);
                assert_carries(far, near, 100_000);
            });
        }
    });
    assert_eq!(logs(), before);
    assert_eq!(count_lines(&rig.client, "no promise"), 1);
    assert!(!before[0].concat().contains("own menu"));
}

#[test]
fn check_prints_each_bound_and_passes_a_custom_folder_with_a_note() {
    let bounds = |text: &str| -> Vec<String> {
        let lines = text
            .lines()
            .filter(|line| line.contains(" bits in the 30 s"));
        lines
            .map(|line| line.split_whitespace().nth(1).unwrap().into())
            .collect()
    };
    let (passed, text) = run(&["check"]);
    assert!(passed && !text.contains("custom"), "{text}");
    assert_eq!(
        bounds(&text),
        ["level=light", "level=standard", "level=strong"]
    );

    let host = BridgeHost::brief();
    let config = host.folder.path().join("sad.toml");
    std::fs::write(&config, format!("models = {:?}", host.models())).unwrap();
    let (passed, text) = run(&["check", "--config", config.to_str().unwrap()]);
    assert!(
        passed && text.contains("only clients with level=custom on"),
        "{text}"
    );
    assert_eq!(bounds(&text), ["level=custom"]);

    let bridge = host.start("");
    let (address, key) = bridge.bridge_line();
    let line = format!("sad {address} {key} level=custom");
    let torrc = host.folder.path().join("torrc");
    let plugin = format!("ClientTransportPlugin sad exec {SAD_PT}");
    std::fs::write(&torrc, format!("UseBridges 1\n{plugin}\nBridge {line}\n")).unwrap();
    for arguments in [
        &["check", &line][..],
        &[
            "check",
            "--torrc",
            torrc.to_str().unwrap(),
            "--tor",
            RECORDED_TOR,
        ],
    ] {
        let (passed, text) = run(arguments);
        assert!(passed && text.contains("no promise"), "{text}");
    }
}

#[test]
fn a_format_1_folder_opens_live_and_in_simulate() {
    let host = BridgeHost::new();
    models::write_steady(&host.models(), 300, 50);
    let folder = format!("--models={}", host.models().display());
    let traces = host.folder.path().join("plain.npz").display().to_string();
    let defended = host
        .folder
        .path()
        .join("defended.npz")
        .display()
        .to_string();
    let (passed, text) = run(&[
        "simulate",
        "poll",
        &folder,
        "--seconds=30",
        "--undefended",
        &traces,
    ]);
    assert!(passed && text.contains("level=custom"), "{text}");
    let (passed, text) = run(&["simulate", &traces, &defended, &folder]);
    assert!(
        passed && text.contains("level=custom") && text.contains(" bits in the 30 s"),
        "{text}"
    );

    let bridge = host.start("");
    let rig = Rig::around(host, bridge);
    assert_eq!(rig.dial(rig.address(), PACED).err(), Some(2));
    let (mut near, mut far) = rig.link(CUSTOM);
    // More than one segment carries, so the model is asked.
    assert_carries(&mut far, &mut near, 200_000);
}
