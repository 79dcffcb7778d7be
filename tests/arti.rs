//! The transport under Arti, whose parser is stricter than tor's.
#![cfg(all(unix, feature = "arti", feature = "tools"))]

use std::net::TcpListener;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;
use std::{fs, thread};

use sad_proto::link::SecretKey;
use sad_testnet::web::Site;
use sad_testnet::{Authority, BridgeOptions, Network, NetworkOptions, Programs, Shaper, Tap};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;
use tokio::time::timeout;
use tor_ptmgr::ipc::{
    PluggableClientTransport, PluggableServerTransport, PluggableTransport, PtClientParameters,
    PtCommonParameters, PtServerParameters,
};
use tor_rtcompat::PreferredRuntime;

const SAD_PT: &str = env!("CARGO_BIN_EXE_sad-pt");
const PATIENCE: Duration = Duration::from_secs(180);

fn common(state: &TempDir) -> PtCommonParameters {
    PtCommonParameters::builder()
        .state_location(state.path().into())
        .timeout(Some(PATIENCE))
        .build()
        .expect("parameters")
}

fn runtime() -> PreferredRuntime {
    #[allow(
        deprecated,
        reason = "the post-quantum provider is a second C library to build"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
    PreferredRuntime::current().expect("a runtime")
}

async fn launch_bridge(state: &TempDir, options: &str) -> Result<PluggableServerTransport, String> {
    let parameters = PtServerParameters::builder()
        .transports(vec!["sad".parse().expect("a name")])
        .server_bindaddr("sad-127.0.0.1:0".into())
        .server_orport(Some("127.0.0.1:1".into()))
        .server_transport_options(options.into())
        .build()
        .expect("parameters");
    let mut bridge =
        PluggableServerTransport::new(SAD_PT.into(), Vec::new(), common(state), parameters);
    bridge
        .launch(runtime())
        .await
        .map_err(|error| error.to_string())?;
    Ok(bridge)
}

/// Launching fails on any line that tor-ptmgr cannot parse.
#[tokio::test]
async fn ptmgr_launches_both_roles() {
    let state = TempDir::new().unwrap();
    for proxy in [None, Some("socks5://user:pass@127.0.0.1:1".to_owned())] {
        let parameters = PtClientParameters::builder()
            .transports(vec!["sad".parse().unwrap()])
            .proxy_uri(proxy)
            .build()
            .unwrap();
        let mut client =
            PluggableClientTransport::new(SAD_PT.into(), Vec::new(), common(&state), parameters);
        client.launch(runtime()).await.unwrap();
        assert_eq!(client.transport_methods().len(), 1);
    }
    assert_eq!(
        launch_bridge(&state, "")
            .await
            .unwrap()
            .transport_methods()
            .len(),
        1
    );
}

/// The error comes after a LOG line that quotes the same text.
#[tokio::test]
async fn ptmgr_reads_an_error_that_quotes_awkward_text() {
    let state = TempDir::new().unwrap();
    let error = launch_bridge(&state, "sad:b\u{e4}ck\"e\\\\nd\t=1")
        .await
        .unwrap_err();
    assert!(error.contains("unknown setting"), "{error}");
}

#[tokio::test]
async fn connect_never_goes_around_a_proxy() {
    let listen = || TcpListener::bind("127.0.0.1:0").unwrap();
    let (bridge, folder) = (listen(), TempDir::new().unwrap());
    let hanging_up = listen();
    let proxy = format!("socks5://{}", hanging_up.local_addr().unwrap());
    thread::spawn(move || hanging_up.incoming().for_each(drop));
    let key = SecretKey::generate(&mut rand::rng()).public().encode();
    let line = format!(
        "sad {} {} key={key}",
        bridge.local_addr().unwrap(),
        "4A".repeat(20)
    );
    fs::write(
        folder.path().join("arti.toml"),
        format!("channel.outbound_proxy = '{proxy}'"),
    )
    .unwrap();

    for flags in [["--proxy", &proxy], ["--arti-config", "arti.toml"]] {
        let output = Command::new(SAD_PT)
            .args(["connect", &line, "--port", "0", "--data-dir", "state"])
            .args(flags)
            .current_dir(folder.path())
            .output()
            .await
            .unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(message.contains("through the proxy"), "{message}");
    }
    bridge.set_nonblocking(true).unwrap();
    assert!(bridge.accept().is_err());
}

/// Without these settings arti would trust the public network's authorities.
fn private_network(authority: &Authority) -> String {
    let Authority {
        v3_identity,
        fingerprint,
        ed25519,
        or_port,
    } = authority;
    format!(
        "tor_network.authorities = {{ v3idents = ['{v3_identity}'], uploads = [], downloads = [], votes = [] }}\n\
         tor_network.fallback_caches = [{{ rsa_identity = '{fingerprint}', ed_identity = '{ed25519}', orports = ['127.0.0.1:{or_port}'] }}]\n\
         path_rules = {{ ipv4_subnet_family_prefix = 33, ipv6_subnet_family_prefix = 129 }}\n\
         address_filter.allow_local_addrs = true\n\
         bridges.enabled = false\n\
         storage.permissions.dangerously_trust_everyone = true\n"
    )
}

#[tokio::test]
#[ignore = "needs tor; scripts/test runs it"]
async fn real_tor_bridge_serves_connect_through_paced() {
    let programs = Programs::find(None, Path::new(SAD_PT)).unwrap();
    let network = Network::boot(programs, &NetworkOptions::default(), |_| ())
        .await
        .unwrap();
    let bridge = network.add_bridge(&BridgeOptions::default()).await.unwrap();
    let folder = TempDir::new().unwrap();
    fs::write(
        folder.path().join("arti.toml"),
        private_network(network.authority()),
    )
    .unwrap();

    let tap = Tap::default();
    let link = Shaper::open(
        bridge.address(),
        Duration::from_millis(25),
        Some(tap.clone()),
    )
    .unwrap();
    let line = bridge
        .line()
        .replace(&bridge.address().to_string(), &link.address().to_string());

    let mut connect = Command::new(SAD_PT)
        .args([
            "connect",
            &line,
            "--port",
            "0",
            "--data-dir",
            "state",
            "--arti-config",
            "arti.toml",
        ])
        .current_dir(folder.path())
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(connect.stdout.take().unwrap()).lines();
    let ready = timeout(PATIENCE, lines.next_line())
        .await
        .unwrap()
        .unwrap()
        .unwrap();
    let socks = ready
        .strip_prefix("Ready: socks5h://")
        .unwrap()
        .parse()
        .unwrap();
    let site = Site::open().await.unwrap();
    tap.take();
    let page = site.load(socks).await.unwrap();

    // The file above switched bridges off, and the page came through ours all the same.
    let seen: usize = tap.take().iter().map(|sighting| sighting.bytes).sum();
    assert!(seen > page, "{seen} bytes on the link for a page of {page}");
    let status = Command::new(SAD_PT)
        .args(["status", "--data-dir", "state"])
        .current_dir(folder.path())
        .output()
        .await
        .unwrap();
    assert!(status.status.success(), "{status:?}");
}
