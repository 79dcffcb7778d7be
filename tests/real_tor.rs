//! Unmodified tor at both ends of the transport, configured by the lines of `torrc.example`.
#![cfg(all(unix, feature = "tools"))]

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;
use std::{env, fs};

use sad_infer::{Backend, ModelSettings};
use sad_proto::defense::Profile;
use sad_testnet::web::Site;
use sad_testnet::{Access, BridgeNode, BridgeOptions, Network, NetworkOptions, Programs};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;

const SAD_PT: &str = env!("CARGO_BIN_EXE_sad-pt");

/// The bytes that an observer saw of one load of the page.
async fn observed(network: &Network, bridge: &BridgeNode, access: Access) -> f64 {
    let client = network
        .add_client(bridge, access, Duration::from_millis(5))
        .await
        .expect("a client");
    client.tap().take();
    let site = Site::open().await.expect("a site");
    site.load(client.socks()).await.expect("the page, intact");

    let line = bridge.line();
    let (_, key) = line.split_once("key=").expect("a key");
    for log in [client.log(), bridge.log()] {
        assert!(
            !log.lines()
                .any(|line| line.contains("Managed proxy") && line.contains(key)),
            "{log}"
        );
    }
    client
        .tap()
        .take()
        .iter()
        .map(|sighting| sighting.bytes as f64)
        .sum()
}

async fn both_profiles_carry_a_padded_page(network: &Network, backend: Backend) {
    let library = env::var_os("SAD_PT_ONNXRUNTIME").expect("scripts/test sets SAD_PT_ONNXRUNTIME");
    let models = ModelSettings {
        backend,
        onnxruntime: (backend == Backend::Cpu).then(|| library.into()),
        models: None,
    };
    let bridge = network
        .add_bridge(&BridgeOptions {
            models,
            ..Default::default()
        })
        .await
        .expect("a bridge");
    assert_eq!(bridge.backend(), Some(backend));

    let paper = Profile::from_args(Some("paper"), None, None, None).expect("a profile");
    let (plain, paper, paced) = tokio::join!(
        observed(network, &bridge, Access::Plain),
        observed(network, &bridge, Access::Sad(paper)),
        observed(network, &bridge, Access::Sad(Profile::default())),
    );
    // Framing alone adds 6%.
    assert!(
        paper > 1.3 * plain,
        "paper sent {paper} bytes, plain tor {plain}"
    );
    assert!(
        paced > 1.1 * plain,
        "paced sent {paced} bytes, plain tor {plain}"
    );
}

#[tokio::test]
#[ignore = "needs tor and ONNX Runtime; scripts/test runs it"]
async fn real_tor_loads_a_page_through_each_profile_and_backend() {
    let programs = Programs::find(None, Path::new(SAD_PT)).unwrap();
    let network = Network::boot(programs, &NetworkOptions::default(), |_| ())
        .await
        .unwrap();
    tokio::join!(
        both_profiles_carry_a_padded_page(&network, Backend::Cpu),
        both_profiles_carry_a_padded_page(&network, Backend::Builtin),
    );
}

fn demo(folder: &Path) -> Command {
    let mut command = Command::new(SAD_PT);
    command
        .arg("demo")
        .current_dir(folder)
        .env("TMPDIR", folder)
        .kill_on_drop(true);
    command
}

/// The command lines that mention `folder`.
fn processes_in(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir("/proc").expect("/proc").flatten();
    let commands =
        entries.filter_map(|entry| fs::read_to_string(entry.path().join("cmdline")).ok());
    commands
        .filter(|command| command.contains(&*folder.to_string_lossy()))
        .collect()
}

async fn assert_nothing_runs_in(folder: &Path) {
    for _ in 0..300 {
        if processes_in(folder).is_empty() {
            return;
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    panic!("still running: {:?}", processes_in(folder));
}

#[tokio::test]
#[ignore = "needs tor; scripts/test runs it"]
async fn real_tor_demo_runs_outside_the_checkout_and_leaves_only_its_chart() {
    let folder = TempDir::new().unwrap();
    let output = demo(folder.path()).output().await.unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    let report = String::from_utf8(output.stdout).unwrap();
    assert!(
        report.contains("profile=paced level=standard") && report.contains("arrived intact"),
        "{report}"
    );
    let svg = fs::read_to_string(folder.path().join("sad-pt-demo.svg")).unwrap();
    assert_eq!(svg.matches("<path").count(), 6);
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    assert_nothing_runs_in(folder.path()).await;
}

#[tokio::test]
#[ignore = "needs tor; scripts/test runs it"]
async fn real_tor_ends_with_a_demo_that_is_interrupted_or_killed() {
    for signal in ["INT", "KILL"] {
        let folder = TempDir::new().unwrap();
        let mut child = demo(folder.path()).stderr(Stdio::piped()).spawn().unwrap();
        let mut progress = BufReader::new(child.stderr.take().unwrap()).lines();
        while !progress
            .next_line()
            .await
            .unwrap()
            .unwrap()
            .contains("Connecting a client")
        {}
        assert!(processes_in(folder.path()).len() >= 5);

        let kill = format!("kill -s {signal} {}", child.id().unwrap());
        assert!(
            Command::new("sh")
                .args(["-c", &kill])
                .status()
                .await
                .unwrap()
                .success()
        );
        assert!(!child.wait().await.unwrap().success());
        assert_nothing_runs_in(folder.path()).await;
        if signal == "INT" {
            assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
        }
    }
}
