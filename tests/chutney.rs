//! The transport on a network made by the Tor Project's own test tool.
#![cfg(all(unix, feature = "tools"))]

use std::path::{Path, PathBuf};
use std::process::{self, Command};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use sad_testnet::Programs;
use sad_testnet::web::Site;
use tempfile::TempDir;

/// Stops its network when dropped.
struct Chutney {
    checkout: PathBuf,
    programs: Programs,
    data: TempDir,
}

impl Chutney {
    fn run(&self, action: &str, phase: &str) -> bool {
        let templates = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/chutney");
        let mut path = vec![self.programs.transport.with_file_name("")];
        path.extend(env::split_paths(&env::var_os("PATH").unwrap_or_default()));
        let mut command = Command::new(self.checkout.join("chutney"));
        command
            .arg(action)
            .arg(templates.join("bridges-sad"))
            .current_dir(&self.checkout);
        command
            .env("PATH", env::join_paths(path).expect("a PATH"))
            .env("SAD_PT_TEMPLATES", templates)
            .env("CHUTNEY_PATH", &self.checkout)
            .env("CHUTNEY_DATA_DIR", self.data.path())
            .env("CHUTNEY_TOR", &self.programs.tor)
            .env("CHUTNEY_TOR_GENCERT", &self.programs.gencert)
            .env("CHUTNEY_CONTROLLING_PID", process::id().to_string())
            .env("CHUTNEY_CONFIG_PHASE", phase)
            .env("CHUTNEY_LAUNCH_PHASE", phase)
            .env("CHUTNEY_START_TIME", "300")
            .env("CHUTNEY_TOR_SANDBOX", "0")
            .env("CHUTNEY_DNS_CONF", "/dev/null");
        command.status().is_ok_and(|status| status.success())
    }

    /// Chutney's own wait needs the bridge to reach a bridge authority, which tor tries only once.
    fn wait_for_log(&self, node: &str, line: &str) {
        let log = self.data.path().join("nodes").join(node).join("notice.log");
        let start = Instant::now();
        loop {
            let log = fs::read_to_string(&log).unwrap_or_default();
            if log.contains(line) {
                return;
            }
            assert!(start.elapsed() < Duration::from_secs(300), "{log}");
            thread::sleep(Duration::from_secs(1));
        }
    }
}

impl Drop for Chutney {
    fn drop(&mut self) {
        self.run("stop", "3");
    }
}

#[tokio::test]
#[ignore = "needs a checkout of chutney; scripts/test runs it when CHUTNEY_PATH is set"]
async fn chutney_network_carries_a_page_through_the_bridge() {
    let chutney = Chutney {
        checkout: fs::canonicalize(env::var_os("CHUTNEY_PATH").expect("CHUTNEY_PATH")).unwrap(),
        programs: Programs::find(None, Path::new(env!("CARGO_BIN_EXE_sad-pt"))).unwrap(),
        data: TempDir::new().unwrap(),
    };
    for action in ["configure", "start", "wait_for_bootstrap"] {
        assert!(chutney.run(action, "1"), "{action} in phase 1");
    }
    for (phase, node) in [("2", "005br"), ("3", "006bc")] {
        for action in ["configure", "start"] {
            assert!(chutney.run(action, phase), "{action} in phase {phase}");
        }
        chutney.wait_for_log(node, "Bootstrapped 100%");
        chutney.wait_for_log("005br", "Registered server transport 'sad'");
    }

    let client = chutney.data.path().join("nodes/006bc");
    let torrc = fs::read_to_string(client.join("torrc")).unwrap();
    let port = torrc
        .lines()
        .find_map(|line| line.strip_prefix("SocksPort "))
        .unwrap();
    let socks = ([127, 0, 0, 1], port.trim().parse().unwrap()).into();
    Site::open().await.unwrap().load(socks).await.unwrap();
    let log = fs::read_to_string(client.join("notice.log")).unwrap();
    assert!(log.contains("connected with profile=paced"), "{log}");
}
