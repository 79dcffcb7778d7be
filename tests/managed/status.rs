//! `sad-pt status`, with real transports and a mock control port.

use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::Command;
use std::time::Duration;
use std::{fs, thread};

use tempfile::TempDir;

use crate::control_port::{MockTor, PASSWORD};
use crate::harness::*;
use crate::namespace::in_namespace;
use crate::rig::*;

const FINGERPRINT: &str = "4A0CCD2DDC7995083D73F5D667100C8A5831F16D";
const OTHER: &str = "B84F248233FEA90CAD439F292556A3139F6E1B82";

pub fn status(data_dir: &Path) -> Command {
    let mut command = Command::new(SAD_PT);
    command.arg("status").arg("--data-dir").arg(data_dir);
    command
        .env_remove("TOR_CONTROL_PASSWD")
        .env("SAD_PT_TOR", RECORDED_TOR);
    command
}

/// Waits for this exit code and a first line with `headline` in it, and returns the whole answer.
pub fn await_answer(command: &mut Command, code: i32, headline: &str) -> String {
    let mut last = String::new();
    let found = eventually(|| {
        if !last.is_empty() {
            thread::sleep(Duration::from_millis(100));
        }
        let output = command.output().unwrap();
        last = String::from_utf8(output.stdout).unwrap();
        (output.status.code() == Some(code) && last.lines().next()?.contains(headline))
            .then_some(())
    });
    assert!(found.is_some(), "wanted {code}, {headline:?}, got:\n{last}");
    last
}

pub fn client_in(data_dir: &Path) -> Transport {
    let mut command = client_command();
    Transport::start(command.env("TOR_PT_STATE_LOCATION", data_dir.join("pt_state")))
}

struct User {
    rig: Rig,
    folder: TempDir,
    tor: MockTor,
}

impl User {
    /// With a tor that has our bridge alone and is connected to it, and has no control port yet.
    fn new(mut rig: Rig) -> Self {
        let folder = TempDir::new().unwrap();
        rig.client = client_in(folder.path());
        // Under tor's own name for it, `status` would try this machine's usual ports.
        let tor = MockTor::new(folder.path(), "cookie");
        let user = Self { rig, folder, tor };
        user.tor.state().bridges = vec![user.line("")];
        user.tor.state().connections = vec![format!("${FINGERPRINT}~bridge CONNECTED")];
        user
    }

    fn with_socket(rig: Rig) -> Self {
        let user = Self::new(rig);
        user.tor.serve_socket(&user.folder.path().join("control"));
        user
    }

    fn line(&self, arguments: &str) -> String {
        let (address, key) = self.rig.bridge.bridge_line();
        let line = format!("sad {address} {FINGERPRINT} {key} {arguments}");
        line.trim_end().replace(';', " ")
    }

    fn link(&self, arguments: &str) -> (TcpStream, TcpStream) {
        self.tor.state().bridges = vec![self.line(arguments)];
        self.rig.link(arguments)
    }

    fn status(&self) -> Command {
        status(self.folder.path())
    }

    fn hears(&self, code: i32, headline: &str) -> String {
        await_answer(&mut self.status(), code, headline)
    }
}

#[test]
fn the_answer_follows_a_start_a_link_and_each_way_of_stopping() {
    let nowhere = TempDir::new().unwrap();
    await_answer(
        &mut status(nowhere.path()),
        1,
        "NOT PROTECTED: sad-pt has never run",
    );

    let mut user = User::with_socket(Rig::new(""));
    let connected = std::mem::take(&mut user.tor.state().connections);
    user.hears(1, "NOT PROTECTED: no link to a bridge is open");
    let _link = user.link("level=strong");
    user.hears(3, "tor has not finished connecting");
    user.tor.state().connections = connected;
    let answer = user.hears(0, "PROTECTED: all of this tor's connections");
    for text in [
        "level=strong",
        "bits in the 30 s",
        "the shipped ones, by",
        "Connections  1 to 8",
    ] {
        assert!(answer.contains(text), "{answer}");
    }
    let json = await_answer(user.status().args(["--format", "json"]), 0, "{");
    let json: serde_json::Value = serde_json::from_str(&json).unwrap();
    assert!(
        json["verdict"] == "protected" && json["live_links"] == 1,
        "{json}"
    );
    assert!(
        json["links"][0]["bound_bits"]["opening"].is_number(),
        "{json}"
    );
    for key in [
        "format",
        "role",
        "backend",
        "updated",
        "connections",
        "refusals",
        "real_bytes",
        "padding_bytes",
    ] {
        assert!(json.get(key).is_some(), "{key}");
    }

    // A kill leaves a file that lists the link, which neither it nor its successor may pass for true.
    user.tor.state().connections.clear();
    user.rig.client.child.kill().unwrap();
    user.rig.client.child.wait().unwrap();
    let output = user.status().output().unwrap();
    let answer = String::from_utf8(output.stdout).unwrap();
    assert!(
        answer.starts_with("NOT PROTECTED: sad-pt is not running") && !answer.contains("Bound")
    );
    user.rig.client = client_in(user.folder.path());
    user.hears(1, "no link to a bridge is open");

    let _link = user.link("");
    user.hears(3, "tor has not finished connecting");
    signal(&user.rig.bridge, "TERM");
    user.hears(1, "no link to a bridge is open: closed a link");

    let heard = &user.tor.state().heard;
    let reading = ["PROTOCOLINFO ", "AUTH", "GETCONF ", "GETINFO "];
    assert!(
        heard
            .iter()
            .all(|line| reading.iter().any(|verb| line.starts_with(verb)))
    );
}

#[test]
fn every_way_around_us_is_named() {
    let user = User::with_socket(Rig::new(""));
    let _link = user.link("");
    let (ours, connected) = (user.line(""), format!("${FINGERPRINT}~bridge CONNECTED"));
    let nameless = ours.replace(&format!("{FINGERPRINT} "), "");
    let obfs4 = format!("obfs4 192.0.2.1:443 {OTHER} cert=secret iat-mode=0");
    let (relay, dialing) = (format!("${OTHER} CONNECTED"), format!("${OTHER} LAUNCHED"));
    let spare = ours
        .replace("127.0.0.1", "192.0.2.1")
        .replace(FINGERPRINT, OTHER);
    for (bridges, connections, code, headline) in [
        (
            vec![&*ours, &obfs4],
            vec![&*connected],
            1,
            "bridge `obfs4 192.0.2.1:443`, whose",
        ),
        (
            vec![&ours, "192.0.2.1:9001"],
            vec![&connected],
            1,
            "bridge `192.0.2.1:9001`, whose",
        ),
        // The other line was removed with a reload, and its connection lives on.
        (vec![&ours], vec![&connected, &connected], 1, FINGERPRINT),
        (vec![&ours], vec![&relay], 1, OTHER),
        (vec![&nameless], vec![&connected, &relay], 1, "goes around"),
        (vec![&nameless], vec![&connected], 0, "PROTECTED"),
        (
            vec![&ours, &spare],
            vec![&connected, &dialing],
            0,
            "PROTECTED",
        ),
        (
            vec![&ours, &(spare.clone() + " profile=paper")],
            vec![&connected],
            3,
            "no bound",
        ),
        (
            vec![&ours, &(spare.clone() + " levle=1")],
            vec![&connected],
            1,
            "unknown argument",
        ),
    ] {
        let owned = |lines: Vec<&str>| lines.into_iter().map(str::to_owned).collect();
        user.tor.state().bridges = owned(bridges);
        user.tor.state().connections = owned(connections);
        let answer = user.hears(code, headline);
        assert!(
            !answer.contains("secret") && !answer.contains("key="),
            "{answer}"
        );
    }
    user.tor.state().uses_bridges = false;
    user.hears(1, "tor does not use bridges");
}

#[test]
fn a_changed_line_shows_the_level_in_force_and_advises_a_restart() {
    let user = User::with_socket(Rig::new(""));
    let _old = user.link(PAPER);
    let answer = user.hears(1, "does not stop an attacker who retrains");
    assert!(
        answer.contains("Bound      none") && answer.contains("the bridge's own"),
        "{answer}"
    );

    user.tor.state().bridges = vec![user.line("level=strong")];
    let answer = user.hears(
        1,
        "level=strong, is not yet in force: its link still runs profile=paper",
    );
    assert!(answer.contains("restart tor"));
    user.tor.state().bridges.clear();
    user.hears(1, "a Bridge line that is gone");

    let _new = user.link("level=strong");
    let warning = user.rig.client.line_with("links of different levels");
    assert!(warning.contains("SEVERITY=warning"));
}

#[test]
fn a_line_that_tor_has_not_read_yet_is_named() {
    let user = User::with_socket(Rig::new(""));
    let _link = user.link("");
    let write = |arguments| {
        let text = format!("UseBridges 1\nBridge  {}\n", user.line(arguments));
        fs::write(user.folder.path().join("torrc"), text).unwrap();
    };
    write("");
    user.hears(0, "PROTECTED");
    write("level=strong");
    user.hears(3, "line 2: this bridge is not yet in force");
    let mut without_tor = user.status();
    without_tor.env_remove("SAD_PT_TOR").env("PATH", "");
    assert!(await_answer(&mut without_tor, 0, "PROTECTED").contains("no tor to ask"));
}

#[test]
fn a_custom_menu_is_never_called_protected() {
    let user = User::with_socket(Rig::brief());
    let _link = user.link(CUSTOM);
    let answer = user.hears(3, "NOT VERIFIED: a link runs profile=paced level=custom");
    assert!(answer.contains("not the shipped ones"), "{answer}");
}

#[test]
fn without_a_control_port_it_says_what_it_could_not_verify() {
    let user = User::new(Rig::new(""));
    let _link = user.link("");
    let headline = "NOT VERIFIED: sad-pt is connected with profile=paced level=standard, but";
    assert!(user.hears(3, headline).contains("found no control port"));

    let sole_route = sad_pt::status::vouch_for_sole_route(user.folder.path()).unwrap();
    user.hears(0, "PROTECTED");
    drop(sole_route);
    user.hears(3, headline);

    fs::write(
        user.folder.path().join("pt_state/sad_client_status.json"),
        "{",
    )
    .unwrap();
    user.hears(3, "is damaged");
}

#[test]
fn another_transport_of_the_same_tor_is_noticed_without_a_control_port() {
    let mut user = User::new(Rig::new(""));
    let mut tor = managed("sh", &user.folder.path().join("pt_state"));
    let script = "exec 3<&0; TOR_PT_CLIENT_TRANSPORTS=obfs4 cat <&3 & \
                  TOR_PT_CLIENT_TRANSPORTS=sad,meek \"$0\" <&3; wait";
    user.rig.client = Transport::start(tor.args(["-c", script, SAD_PT]));
    let _link = user.link("");
    for text in [
        "tor also runs a transport for obfs4",
        "tor expects other transports",
    ] {
        assert!(user.rig.client.line_with(text).contains("SEVERITY=warning"));
    }
    user.hears(1, "NOT PROTECTED: tor also runs a transport for obfs4");
}

#[test]
fn a_named_port_takes_a_safe_cookie_or_a_password_and_nothing_else() {
    let user = User::new(Rig::new(""));
    let _link = user.link("");
    let listener = loopback();
    let port = address_of(&listener).port().to_string();
    user.tor.serve_port(listener);
    let ask = |password: Option<&str>, code, cause: &str| {
        let mut command = user.status();
        command.envs(password.map(|password| ("TOR_CONTROL_PASSWD", password)));
        let answer = await_answer(command.args(["--control", &port]), code, "level=standard");
        assert!(answer.contains(cause), "{answer}");
    };
    ask(None, 0, "PROTECTED");
    // tor names its own folder.
    await_answer(
        Command::new(SAD_PT).args(["status", "--control", &port]),
        0,
        "PROTECTED",
    );

    user.tor.state().heard.clear();
    user.tor.state().cookie = [8; 32];
    ask(None, 3, "does not know this tor's cookie");
    for methods in ["COOKIE", "HASHEDPASSWORD"] {
        user.tor.state().methods = methods;
        ask(None, 3, "offers no safe cookie");
    }
    assert!(!user.tor.state().heard.concat().contains("AUTHENTICATE"));
    ask(Some("wrong"), 3, "515 Authentication failed");
    ask(Some(PASSWORD), 0, "PROTECTED");
    user.tor.state().data_dir = user.rig.host.folder.path().into();
    ask(Some(PASSWORD), 3, "it belongs to the tor in");

    let silent = loopback();
    let mut command = user.status();
    command.args(["--control", &address_of(&silent).to_string()]);
    assert!(await_answer(&mut command, 3, "NOT VERIFIED").contains("timed out"));
}

#[test]
fn tor_browsers_port_is_found_but_must_prove_itself() {
    in_namespace(|| {
        let user = User::new(Rig::new(""));
        let _link = user.link("");
        let cookie = |name| user.folder.path().join(name);
        fs::copy(cookie("cookie"), cookie("control_auth_cookie")).unwrap();
        user.tor
            .serve_port(TcpListener::bind("127.0.0.1:9151").unwrap());
        user.hears(0, "PROTECTED");

        // The mock now stands for another tor, whose own cookie file is right.
        fs::write(cookie("control_auth_cookie"), [1; 32]).unwrap();
        user.tor.state().heard.clear();
        for methods in ["SAFECOOKIE,HASHEDPASSWORD", "HASHEDPASSWORD", "NULL"] {
            user.tor.state().methods = methods;
            await_answer(
                user.status().env("TOR_CONTROL_PASSWD", PASSWORD),
                3,
                "NOT VERIFIED",
            );
        }
        assert!(!user.tor.state().heard.concat().contains("AUTHENTICATE"));
    });
}

#[test]
fn with_no_flag_an_open_tor_browser_is_the_one_that_is_judged() {
    let home = TempDir::new().unwrap();
    let browser = home.path().join("Desktop/Tor Browser");
    let data_dir = browser.join("Browser/TorBrowser/Data/Tor");
    fs::create_dir_all(browser.join("Browser/TorBrowser/Tor")).unwrap();
    fs::create_dir_all(&data_dir).unwrap();
    let tors_lock = fs::File::create(data_dir.join("lock")).unwrap();
    tors_lock.lock().unwrap();
    let mut plain = Command::new(SAD_PT);
    plain.arg("status").env("HOME", home.path());
    await_answer(
        &mut plain,
        1,
        &format!("never run in {}", data_dir.display()),
    );

    let mut rig = Rig::new("");
    rig.client = client_in(&data_dir);
    let _link = rig.link("level=light");
    await_answer(&mut plain, 3, "level=light");
    let mut named = Command::new(SAD_PT);
    await_answer(
        named.args(["status", "--tor-browser"]).arg(browser),
        3,
        "level=light",
    );
}

#[test]
fn a_watch_prints_each_change_and_logs_in_once() {
    let user = User::with_socket(Rig::new(""));
    let _link = user.link("");
    user.hears(0, "PROTECTED");
    user.tor.state().heard.clear();
    let watch = Transport::start(user.status().arg("--watch"));
    watch.line_with("PROTECTED: all");
    let looks = || user.tor.state().heard.concat().matches("orconn").count();
    eventually(|| (looks() >= 3).then_some(())).unwrap();
    user.tor.state().uses_bridges = false;
    watch.line_with("NOT PROTECTED");
    assert_eq!(watch.lines().concat().matches("PROTECTED").count(), 2);
    assert_eq!(
        user.tor
            .state()
            .heard
            .concat()
            .matches("AUTHENTICATE")
            .count(),
        1
    );
}

#[test]
fn a_bridge_is_up_or_down_at_once_and_saves_nothing_when_a_user_comes() {
    let mut rig = Rig::new("");
    let data_dir = rig.host.folder.path().join("data dir");
    await_answer(&mut status(&data_dir), 0, "SERVING");
    let metrics = |code| await_answer(status(&data_dir).args(["--format", "prometheus"]), code, "");
    let file = rig.host.state().join("sad_bridge_status.json");
    let saved = || {
        (
            fs::read(&file).unwrap(),
            file.metadata().unwrap().modified().unwrap(),
        )
    };
    let before = saved();
    let (mut near, mut far) = rig.link("");
    assert_carries(&mut far, &mut near, 50_000);
    assert_eq!(saved(), before);

    let (up, version) = (metrics(0), env!("CARGO_PKG_VERSION"));
    for line in [
        "\nsad_pt_up 1\n",
        &format!("\nsad_pt_build_info{{version=\"{version}\"}} 1\n"),
        "\nsad_pt_info{role=\"bridge\",backend=\"",
        "# TYPE sad_pt_live_links gauge\nsad_pt_live_links 0\n",
        "# TYPE sad_pt_sent_bytes_total counter\nsad_pt_sent_bytes_total 0\n",
        "\nsad_pt_received_bytes_total 0\n",
        "\nsad_pt_real_bytes_total 0\n",
    ] {
        assert!(up.contains(line), "{up}");
    }
    signal(&rig.bridge, "KILL");
    exit_code(&mut rig.bridge);
    let output = status(&data_dir).output().unwrap();
    assert!(output.status.code() == Some(1) && output.stdout.starts_with(b"NOT SERVING"));
    assert!(metrics(1).contains("\nsad_pt_up 0\n"));
}
