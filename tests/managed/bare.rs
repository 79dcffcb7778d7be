//! The client that `cargo build --no-default-features` makes.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use crate::harness::*;
use crate::rig::*;

static BARE: LazyLock<PathBuf> = LazyLock::new(|| {
    // A folder of its own, or it would replace the program that the other tests are running.
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join("bare");
    cargo(&["build", "--target-dir", target.to_str().unwrap()]);
    target.join("debug/sad-pt")
});

fn cargo(arguments: &[&str]) -> String {
    let output = Command::new(env!("CARGO"))
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .args(arguments)
        .args(["--frozen", "--no-default-features"])
        .output()
        .unwrap();
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{errors}");
    String::from_utf8(output.stdout).unwrap()
}

/// Whether it succeeded, and all that it printed.
fn run(arguments: &[&str]) -> (bool, String) {
    let output = Command::new(&*BARE).args(arguments).output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    (output.status.success(), text)
}

#[test]
fn its_tree_has_no_inference_simulator_or_test_network() {
    for features in ["--features=", "--features=arti"] {
        let tree = cargo(&["tree", "--edges=normal,build", "--prefix=none", features]);
        assert!(tree.contains("\nsad-proto "), "{tree}");
        for name in ["tract", "ort", "sad-infer", "sad-sim", "sad-testnet"] {
            let found = |end| tree.contains(&format!("\n{name}{end}"));
            assert!(!found(' ') && !found('-'), "{name} is in {tree}");
        }
    }
}

#[test]
fn it_carries_bytes_to_a_full_bridge_checks_it_and_shows_its_status() {
    let mut rig = Rig::new("");
    let data_dir = tempfile::tempdir().unwrap();
    let mut client = managed(&*BARE, &data_dir.path().join("pt_state"));
    rig.client = Transport::start(client.env("TOR_PT_CLIENT_TRANSPORTS", "sad"));
    let (mut near, mut far) = rig.link(PACED);
    assert_carries(&mut near, &mut far, 3000);
    assert_carries(&mut far, &mut near, 30_000);

    let (address, key) = rig.bridge.bridge_line();
    let (passed, text) = run(&["check", &format!("sad {address} {key}")]);
    assert!(passed && text.contains("accepts profile=paced"), "{text}");
    let folder = data_dir.path().to_str().unwrap();
    let status = eventually(|| Some(run(&["status", "--data-dir", folder])).filter(|run| run.0));
    assert!(status.unwrap().1.contains("client"));
    assert!(run(&["manual", folder]).0 && data_dir.path().join("sad-pt-check.1").exists());
}

#[test]
fn it_names_the_feature_for_whatever_it_lacks() {
    let host = BridgeHost::new();
    let bridge = Transport::start(&mut host.adapt(managed(&*BARE, &host.state()), ""));
    assert!(
        bridge
            .line_with("SMETHOD-ERROR")
            .contains("`bridge` feature")
    );
    assert_refuses_to_start(bridge, "--features bridge");

    let write = |name: &str, text: &str| {
        let path = host.folder.path().join(name);
        fs::write(&path, text).unwrap();
        path.display().to_string()
    };
    let config = write("sad.toml", "");
    let torrc = write(
        "torrc",
        &format!("BridgeRelay 1\nORPort 9001\nServerTransportPlugin sad exec {SAD_PT}\n"),
    );
    for (arguments, feature) in [
        (&["check"][..], "bridge"),
        (&["check", "--config", &config], "bridge"),
        (
            &["check", "--torrc", &torrc, "--tor", RECORDED_TOR],
            "bridge",
        ),
        (&["bridge-line"], "bridge"),
        (&["simulate", "in.npz", "out.npz"], "tools"),
        (&["demo", "--help"], "tools"),
        (&["help", "testnet"], "tools"),
        (&["connect", "LINE"], "arti"),
    ] {
        let (passed, text) = run(arguments);
        let remedy = format!("`--features {feature}`");
        assert!(!passed && text.contains(&remedy), "{arguments:?}: {text}");
    }
    assert!(!run(&[]).1.contains("ServerTransportPlugin"));
    assert!(run(&["simulat"]).1.contains("unrecognized subcommand"));
}
