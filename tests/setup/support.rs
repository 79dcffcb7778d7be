//! A home folder, a bridge that answers handshakes, and tors that end with the test.

use std::collections::BTreeMap;
use std::net::TcpListener;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::{env, fs};

use ring::digest::{SHA256, digest};
use tempfile::TempDir;

use crate::harness::*;

pub const OBFS4: &str =
    "obfs4 192.0.2.9:443 0123456789012345678901234567890123456789 cert=x iat-mode=0";

/// Each path's mode, owner and hash, or where it links to.
pub type Snapshot = BTreeMap<PathBuf, String>;

pub struct Home(pub TempDir);

impl Home {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn at(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: impl AsRef<Path>, text: impl AsRef<[u8]>, mode: u32) {
        let path = self.at(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
    }

    pub fn read(&self, name: impl AsRef<Path>) -> String {
        String::from_utf8_lossy(&fs::read(self.at(name)).unwrap()).into()
    }

    pub fn append(&self, name: impl AsRef<Path>, text: &str) {
        fs::write(self.at(&name), self.read(&name) + text).unwrap();
    }

    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command
            .current_dir(self.0.path())
            .env("HOME", self.0.path())
            .stdin(Stdio::null());
        command
            .env_remove("XDG_CONFIG_HOME")
            .env_remove("TOR_SKIP_LAUNCH");
        command
    }

    /// All that it printed, as an error if it failed.
    pub fn setup(&self, arguments: &[&str]) -> Result<String, String> {
        let names_host = |word: &&str| ["--torrc", "--arti", "--tor-browser"].contains(word);
        if arguments.contains(&"--yes") && !arguments.iter().any(names_host) {
            // A search that missed our browser could find this machine's real tor.
            let unagreed = arguments.iter().filter(|word| **word != "--yes");
            let (Ok(plan) | Err(plan)) = outcome(self.command(SAD_PT).arg("setup").args(unagreed));
            assert!(
                !plan.contains("will change the ") && !plan.contains("out of the "),
                "{plan}"
            );
        }
        outcome(self.command(SAD_PT).arg("setup").args(arguments))
    }

    /// Asserts that it fails for this cause and changes nothing.
    pub fn refuses(&self, arguments: &[&str], cause: &str) {
        let before = self.snapshot();
        let text = self.setup(arguments).unwrap_err();
        assert!(text.contains(cause), "{text}");
        assert_eq!(self.snapshot(), before);
    }

    pub fn snapshot(&self) -> Snapshot {
        let pattern = format!("{}/**/*", self.0.path().display());
        let describe = |path: PathBuf| {
            let file = path.symlink_metadata().unwrap();
            let hash = fs::read(&path).ok().map(|bytes| digest(&SHA256, &bytes));
            let link = fs::read_link(&path).ok();
            let text = format!(
                "{:o} {}:{} {hash:?} {link:?}",
                file.mode(),
                file.uid(),
                file.gid()
            );
            (path.strip_prefix(self.0.path()).unwrap().into(), text)
        };
        glob::glob(&pattern)
            .unwrap()
            .flatten()
            .map(describe)
            .collect()
    }

    /// The text of the copy that `--undo` said it keeps.
    pub fn kept(&self, output: &str) -> String {
        let (_, rest) = output.split_once("as it is now goes to ").expect(output);
        self.read(rest.lines().next().unwrap())
    }
}

pub fn outcome(command: &mut Command) -> Result<String, String> {
    let output = command.output().unwrap();
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into();
    if output.status.success() {
        Ok(text)
    } else {
        Err(text)
    }
}

/// Our transport as a bridge, with no tor behind it.
pub struct Bridge {
    pub line: String,
    _running: (Transport, TcpListener, TempDir),
}

impl Bridge {
    pub fn start() -> Self {
        let (state, orport) = (TempDir::new().unwrap(), loopback());
        let mut command = managed(SAD_PT, state.path());
        as_bridge(&mut command, "sad", &orport, "backend=builtin");
        let transport = Transport::start(&mut command);
        let (address, key) = transport.bridge_line();
        Self {
            line: format!("sad {address} {} {key}", "4A".repeat(20)),
            _running: (transport, orport, state),
        }
    }
}

pub fn tor() -> PathBuf {
    env::var_os("SAD_PT_TOR")
        .expect("scripts/test sets SAD_PT_TOR")
        .into()
}

/// A running tor, which logs to a file.
pub struct Tor {
    child: Child,
    log: tempfile::NamedTempFile,
}

impl Tor {
    pub fn start(command: &mut Command) -> Self {
        let log = tempfile::NamedTempFile::new().unwrap();
        command.args(["__OwningControllerProcess", &std::process::id().to_string()]);
        let child = command.stdout(log.reopen().unwrap()).spawn().unwrap();
        Self { child, log }
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.log.path()).unwrap()
    }

    pub fn wait_for(&self, text: &str) {
        let found = eventually(|| self.log().contains(text).then_some(()));
        assert!(found.is_some(), "no {text:?} in {}", self.log());
    }
}

impl Drop for Tor {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
