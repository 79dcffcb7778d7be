//! Copies of Tor Browser's layouts, with a real tor that is started and driven as the browser does.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpStream};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::fs::{FlockOperation, fcntl_lock};
use sad_testnet::web::Site;
use sad_testnet::{BridgeOptions, Network, NetworkOptions, Programs};

use crate::harness::*;
use crate::support::*;

const SPACED: &str = "My Desktop/Tor Browser/Browser";
const LAUNCHER: &str = ".local/share/torbrowser/tbb/x86_64/tor-browser/Browser";
const TORRC: &str = "TorBrowser/Data/Tor/torrc";
const PROFILE: &str = "TorBrowser/Data/Browser/profile.default";
const PREFS: &str = "TorBrowser/Data/Browser/profile.default/prefs.js";
const DEFAULTS: &str = "TorBrowser/Data/Tor/torrc-defaults";
const PROGRAM: &str = "TorBrowser/Tor/PluggableTransports/sad-pt";
const BUILT_IN: &str =
    "meek_lite,obfs4,webtunnel exec ./TorBrowser/Tor/PluggableTransports/lyrebird";
const BRIDGES: &str = "user_pref(\"torbrowser.settings.bridges.";

fn tor_script() -> String {
    format!("#!/bin/sh\nexec '{}' \"$@\"\n", tor().display())
}

/// A browser whose user has two obfs4 bridges.
fn install(home: &Home, folder: &str, network: &str) -> PathBuf {
    let browser = home.at(folder);
    home.write(browser.join("TorBrowser/Tor/tor"), tor_script(), 0o700);
    // It only reports that it was started.
    let lyrebird =
        "#!/bin/sh\necho VERSION 1\necho 'LOG SEVERITY=warning MESSAGE=\"lyrebird runs\"'\ncat\n";
    home.write(
        browser.join(PROGRAM).with_file_name("lyrebird"),
        lyrebird,
        0o700,
    );
    let defaults =
        format!("AvoidDiskWrites 1\nLog notice stdout\nClientTransportPlugin {BUILT_IN}\n");
    home.write(browser.join(DEFAULTS), defaults, 0o600);
    home.write(
        browser.join(TORRC),
        format!("{network}UseBridges 1\nBridge {OBFS4}\n"),
        0o600,
    );
    let prefs = format!(
        "// Mozilla User Preferences\n\n{BRIDGES}bridge_strings.0\", \"{OBFS4}\");\n\
         {BRIDGES}bridge_strings.1\", \"{OBFS4}\");\n{BRIDGES}enabled\", true);\n{BRIDGES}source\", 1);\n\
         user_pref(\"ui.theme\", \"é\");\n"
    );
    home.write(browser.join(PREFS), prefs, 0o600);
    browser
}

/// What `TorSettings` loads from the preferences.
fn bridges(prefs: &str) -> Vec<String> {
    let values = |name: &str| -> Vec<String> {
        let lines = prefs
            .lines()
            .filter_map(|line| line.strip_prefix(BRIDGES)?.strip_prefix(name));
        let value = |line: &str| {
            line.split_once(", ")
                .unwrap()
                .1
                .trim_matches(['"', ')', ';'])
                .into()
        };
        lines.map(value).collect()
    };
    assert_eq!(values("enabled"), ["true"]);
    assert!(values("source") == ["1"] || values("source") == ["2"]);
    values("bridge_strings")
}

/// `TorProcess` and `TorProvider`, up to the press of "Connect".
fn start(home: &Home, browser: &Path, bridges: &[String]) -> (Tor, SocketAddr) {
    let program = browser.join("TorBrowser/Tor/tor");
    let hashed = outcome(
        home.command(&program)
            .args(["--quiet", "--hash-password", "pw"]),
    )
    .unwrap();
    let [control, socks] = [loopback(), loopback()].map(|listener| address_of(&listener));
    let (mut command, data) = (home.command(program), browser.join("TorBrowser/Data/Tor"));
    fs::create_dir_all(data.join("onion-auth")).unwrap();
    command
        .current_dir(browser)
        .arg("-f")
        .arg(browser.join(TORRC));
    command
        .arg("DataDirectory")
        .arg(&data)
        .arg("ClientOnionAuthDir")
        .arg(data.join("onion-auth"));
    command.arg("--defaults-torrc").arg(browser.join(DEFAULTS));
    command
        .arg("GeoIPFile")
        .arg(data.join("geoip"))
        .arg("GeoIPv6File")
        .arg(data.join("geoip6"));
    command.args([
        "+__ControlPort",
        &control.to_string(),
        "HashedControlPassword",
        hashed.trim(),
    ]);
    command.args([
        "+__SocksPort",
        &format!("{socks} IPv6Traffic PreferIPv6 KeepAliveIsolateSOCKSAuth"),
    ]);
    let tor = Tor::start(command.args(["DisableNetwork", "1"]));

    tor.wait_for("Opened Control listener");
    let mut stream = BufReader::new(TcpStream::connect(control).unwrap());
    let bridges: Vec<String> = bridges
        .iter()
        .map(|line| format!("Bridge=\"{line}\""))
        .collect();
    for request in [
        "AUTHENTICATE \"pw\"",
        &format!("SETCONF UseBridges=1 {}", bridges.join(" ")),
        "SETCONF Socks4Proxy Socks5Proxy Socks5ProxyUsername Socks5ProxyPassword HTTPSProxy HTTPSProxyAuthenticator",
        "SETCONF ReachableAddresses",
        "SAVECONF",
        "SETCONF DisableNetwork=0",
    ] {
        write!(stream.get_mut(), "{request}\r\n").unwrap();
        let mut reply = String::new();
        stream.read_line(&mut reply).unwrap();
        assert_eq!(reply.trim(), "250 OK", "{request}");
    }
    (tor, socks)
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs tor; scripts/test runs it"]
async fn real_tor_started_as_the_browser_does_keeps_our_bridge_and_the_built_in_transports() {
    let programs = Programs::find(None, Path::new(SAD_PT)).unwrap();
    let network = Network::boot(programs, &NetworkOptions::default(), |_| ())
        .await
        .unwrap();
    let bridge = network.add_bridge(&BridgeOptions::default()).await.unwrap();
    let (home, line, site) = (Home::new(), bridge.line(), Site::open().await.unwrap());
    let browser = install(&home, SPACED, &network.client_lines());
    let [torrc, prefs, defaults] = [TORRC, PREFS, DEFAULTS].map(|name| browser.join(name));
    let original = home.read(&torrc);
    home.setup(&["--yes", &line]).unwrap();

    // The second start has only what SAVECONF wrote.
    for _ in 0..2 {
        assert_eq!(bridges(&home.read(&prefs)), [&*line]);
        let (tor, socks) = start(&home, &browser, &bridges(&home.read(&prefs)));
        tor.wait_for("Bootstrapped 100%");
        tor.wait_for("connected with profile=paced");
        site.load(socks).await.unwrap();
        assert!(
            home.read(&torrc)
                .starts_with("# This file was generated by Tor")
        );
        assert!(
            home.setup(&["--undo", "--yes"])
                .unwrap_err()
                .contains("is running")
        );
    }
    // The user picks obfs4 in the settings.
    let obfs4 = [OBFS4.replace("192.0.2.9:443", &address_of(&loopback()).to_string())];
    start(&home, &browser, &obfs4).0.wait_for("lyrebird runs");

    // An update renames a built-in transport, and our program is lost.
    fs::remove_file(browser.join(PROGRAM)).unwrap();
    let lyrebird = browser.join(PROGRAM).with_file_name("lyrebird");
    fs::rename(&lyrebird, lyrebird.with_file_name("renamed")).unwrap();
    fs::write(
        &defaults,
        home.read(&defaults).replace("lyrebird", "renamed"),
    )
    .unwrap();
    let (tor, socks) = start(&home, &browser, &bridges(&home.read(&prefs)));
    tor.wait_for("terminated with status code");
    let load = tokio::time::timeout(Duration::from_secs(5), site.load(socks)).await;
    assert!(!matches!(load, Ok(Ok(_))), "{}", tor.log());
    drop(tor);
    home.setup(&["--yes", &line]).unwrap();
    start(&home, &browser, &obfs4).0.wait_for("lyrebird runs");
    start(&home, &browser, &bridges(&home.read(&prefs)))
        .0
        .wait_for("connected with");

    home.append(
        &prefs,
        "user_pref(\"browser.security_level.security_slider\", 1);\n",
    );
    let output = home.setup(&["--undo", "--yes"]).unwrap();
    assert_eq!(home.read(&torrc), original);
    assert!(home.kept(&output).contains("generated by Tor"));
    assert_eq!(bridges(&home.read(&prefs)), [OBFS4, OBFS4]);
    assert!(home.read(&prefs).contains("security_slider") && !browser.join(PROGRAM).exists());
}

#[test]
#[ignore = "needs tor; scripts/test runs it"]
fn real_tor_verifies_each_layout_and_undoing_is_exact() {
    let bridge = Bridge::start();
    let launcher = Home::new();
    install(&launcher, LAUNCHER, "");

    let never_opened = Home::new();
    let browser = install(&never_opened, "Downloads/tor-browser/Browser", "");
    fs::rename(
        browser.join(DEFAULTS),
        browser.join("TorBrowser/Tor/torrc-defaults"),
    )
    .unwrap();
    fs::remove_dir_all(browser.join("TorBrowser/Data/Tor")).unwrap();
    fs::remove_file(browser.join(PREFS)).unwrap();

    let mac = Home::new();
    let app = Path::new("Applications/Tor Browser.app/Contents");
    let data = Path::new("Library/Application Support/TorBrowser-Data");
    mac.write(app.join("MacOS/Tor/tor"), tor_script(), 0o755);
    let defaults = "ClientTransportPlugin obfs4 exec PluggableTransports/lyrebird\n";
    mac.write(
        app.join("Resources/TorBrowser/Tor/torrc-defaults"),
        defaults,
        0o644,
    );
    mac.write(
        data.join("Browser/profiles.ini"),
        "[Profile0]\r\nPath=a1.default\r\n",
        0o644,
    );
    mac.write(data.join("Browser/a1.default/prefs.js"), "", 0o600);
    mac.write(data.join("Tor/torrc"), "", 0o600);

    for (home, torrc, prefs) in [
        (
            launcher,
            Path::new(LAUNCHER).join(TORRC),
            Path::new(LAUNCHER).join(PREFS),
        ),
        (never_opened, browser.join(TORRC), browser.join(PREFS)),
        (
            mac,
            data.join("Tor/torrc"),
            data.join("Browser/a1.default/prefs.js"),
        ),
    ] {
        let before = home.snapshot();
        home.setup(&["--yes", &bridge.line]).unwrap();
        assert_eq!(bridges(&home.read(prefs)), [&*bridge.line]);
        assert!(
            home.read(torrc)
                .contains("\n+ClientTransportPlugin sad exec ")
        );
        let in_app = |files: Snapshot| files.keys().filter(|path| path.starts_with(app)).count();
        assert_eq!(in_app(home.snapshot()), in_app(before.clone()));
        assert!(home.setup(&[&bridge.line]).unwrap().contains("already"));
        home.setup(&["--undo", "--yes"]).unwrap();
        assert_eq!(home.snapshot(), before);
    }
}

#[test]
#[ignore = "needs tor; scripts/test runs it"]
fn real_tor_browser_that_was_moved_or_given_another_bridge_is_undone_where_it_is() {
    let (home, bridge) = (Home::new(), Bridge::start());
    let browser = install(&home, SPACED, "");
    home.setup(&[
        "--yes",
        "--torrc",
        browser.join(TORRC).to_str().unwrap(),
        &bridge.line,
    ])
    .unwrap();
    let chosen = home
        .read(browser.join(PREFS))
        .replace(&bridge.line, "snowflake 192.0.2.3:80");
    fs::write(browser.join(PREFS), &chosen).unwrap();
    fs::rename(browser.parent().unwrap(), home.at("stick")).unwrap();
    home.setup(&["--undo", "--yes", "--tor-browser", "stick"])
        .unwrap();
    let browser = home.at("stick/Browser");
    assert_eq!(home.read(browser.join(PREFS)), chosen);
    assert!(!home.read(browser.join(TORRC)).contains("sad") && !browser.join(PROGRAM).exists());
}

#[test]
#[ignore = "needs tor; scripts/test runs it"]
fn real_tor_browser_that_would_not_keep_the_change_is_refused() {
    let (home, bridge) = (Home::new(), Bridge::start());
    let profile = install(&home, SPACED, "").join(PROFILE);
    let arguments = ["--yes", &bridge.line];
    for (pref, cause) in [
        (
            "torbrowser.settings.bridges.enabled\", false",
            "would replace the bridge",
        ),
        ("extensions.torlauncher.start_tor\", false", "another tor"),
        ("torbrowser.settings.firewall.enabled\", true", "firewall"),
    ] {
        home.write(
            profile.join("user.js"),
            format!("user_pref(\"{pref});\n"),
            0o600,
        );
        home.refuses(&arguments, cause);
    }
    let (pref, port) = (
        "user_pref(\"torbrowser.settings.proxy",
        address_of(&loopback()).port(),
    );
    let proxy = format!(
        "{pref}.enabled\", true);\n{pref}.type\", 1);\n{pref}.address\", \"127.0.0.1\");\n{pref}.port\", {port});\n"
    );
    home.write(profile.join("user.js"), proxy, 0o600);
    assert!(
        home.setup(&arguments)
            .unwrap_err()
            .contains("through the proxy")
    );

    // Reading this file, as a snapshot does, would release the lock.
    let lock = File::create(profile.join(".parentlock")).unwrap();
    fcntl_lock(&lock, FlockOperation::LockExclusive).unwrap();
    assert!(home.setup(&arguments).unwrap_err().contains("is running"));
    drop(lock);

    install(&home, LAUNCHER, "");
    home.refuses(&arguments, "found several");
    home.refuses(
        &["--tor-browser", ".local", &bridge.line],
        "holds no Tor Browser",
    );
}
