//! One tor process with its folder, and the process group that ends them all.

use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::error::TestnetError;

/// How long any step of booting may take. It is seconds unless the machine is very busy.
const PATIENCE: Duration = Duration::from_secs(180);
const POLL: Duration = Duration::from_millis(100);

/// A process group that cannot outlive this process, however it dies.
///
/// Its leader is a shell that kills the group when its input closes. tor's own owner options would
/// not do: they shut down cleanly, and an authority can hang in that.
pub(super) struct Group {
    leader: u32,
    members: Mutex<Vec<Child>>,
}

impl Group {
    pub fn new() -> io::Result<Self> {
        let watchdog = Command::new("/bin/sh")
            .args(["-c", "read -r _; kill -s KILL 0"])
            .stdin(Stdio::piped())
            .process_group(0)
            .spawn()?;
        Ok(Self {
            leader: watchdog.id(),
            members: Mutex::new(vec![watchdog]),
        })
    }

    fn members(&self) -> MutexGuard<'_, Vec<Child>> {
        self.members.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn spawn(&self, command: &mut Command) -> io::Result<u32> {
        let child = command.process_group(self.leader.cast_signed()).spawn()?;
        let id = child.id();
        self.members().push(child);
        Ok(id)
    }

    /// `None` while the process runs, then whether it succeeded.
    fn outcome(&self, id: u32) -> Option<bool> {
        let mut members = self.members();
        let status = members
            .iter_mut()
            .rfind(|child| child.id() == id)?
            .try_wait()
            .ok()??;
        Some(status.success())
    }

    /// Kills every process and waits for them.
    pub fn end(&self) {
        // The watchdog is first. Waiting closes its input, and it kills the rest with their children.
        for (place, mut child) in self.members().drain(..).enumerate() {
            if place > 0 {
                let _ = child.kill();
            }
            let _ = child.wait();
        }
    }
}

/// A tor's data directory, which also holds its torrc and its log.
pub(super) struct Node {
    pub name: String,
    pub folder: PathBuf,
    tor: PathBuf,
    group: Arc<Group>,
    process: Option<u32>,
}

impl Node {
    pub fn create(name: &str, parent: &Path, tor: &Path, group: Arc<Group>) -> io::Result<Self> {
        let folder = parent.join(name);
        DirBuilder::new()
            .mode(0o700)
            .recursive(true)
            .create(folder.join("keys"))?;
        for empty in ["defaults", "torrc", "log"] {
            File::create(folder.join(empty))?;
        }
        Ok(Self {
            name: name.into(),
            folder,
            tor: tor.into(),
            group,
            process: None,
        })
    }

    /// The text of a file in the data directory; empty until it exists.
    pub fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.folder.join(name)).unwrap_or_default()).into_owned()
    }

    pub fn configure(&self, torrc: &str) -> io::Result<()> {
        fs::write(self.folder.join("torrc"), torrc)
    }

    pub fn start(&mut self, torrc: &str) -> io::Result<()> {
        self.configure(torrc)?;
        self.process = Some(self.spawn(&mut self.tor())?);
        Ok(())
    }

    /// Makes tor read its torrc again and retry its failed downloads.
    pub async fn reload(&self) -> Result<(), TestnetError> {
        // Before this line tor has no handler, and the signal would end it.
        self.wait_for("start", |node| {
            node.read("log").contains("Bootstrapped 0%").then_some(())
        })
        .await?;
        let process = self.process.map(|id| id.to_string());
        self.run(
            Command::new("/bin/sh")
                .args(["-c", "kill -s HUP $0"])
                .args(process),
        )
        .await
    }

    /// Makes a relay's keys and returns its fingerprint.
    pub async fn make_identity(&self) -> Result<String, TestnetError> {
        self.run(
            self.tor()
                .args(["--list-fingerprint", "--hush", "--ORPort", "127.0.0.1:1"]),
        )
        .await?;
        self.fingerprint()
    }

    pub fn fingerprint(&self) -> Result<String, TestnetError> {
        let file = self.read("fingerprint");
        file.split_whitespace()
            .nth(1)
            .map(str::to_owned)
            .ok_or_else(|| self.failure("wrote no fingerprint"))
    }

    /// Runs a short command in this folder.
    pub async fn run(&self, command: &mut Command) -> Result<(), TestnetError> {
        let id = self.spawn(command)?;
        if self
            .wait_for("finish a command", |node| node.group.outcome(id))
            .await?
        {
            Ok(())
        } else {
            Err(self.failure(&format!(
                "could not run {}",
                command.get_program().display()
            )))
        }
    }

    pub async fn bootstrapped(&self) -> Result<(), TestnetError> {
        self.wait_for("bootstrap", |node| {
            node.read("log").contains("Bootstrapped 100%").then_some(())
        })
        .await
    }

    /// Polls `probe`, and gives up early if tor exits or its transport reports that it cannot run.
    pub async fn wait_for<T>(
        &self,
        goal: &str,
        probe: impl Fn(&Self) -> Option<T>,
    ) -> Result<T, TestnetError> {
        let deadline = Instant::now() + PATIENCE;
        loop {
            if let Some(found) = probe(self) {
                return Ok(found);
            }
            if self
                .process
                .is_some_and(|id| self.group.outcome(id).is_some())
            {
                return Err(self.failure("exited"));
            }
            if self.read("log").contains("encountered a method error") {
                return Err(self.failure("could not start its transport"));
            }
            if Instant::now() > deadline {
                return Err(self.failure(&format!("did not {goal} in {} s", PATIENCE.as_secs())));
            }
            sleep(POLL).await;
        }
    }

    pub fn failure(&self, problem: &str) -> TestnetError {
        let log = self.read("log");
        let lines: Vec<&str> = log.lines().collect();
        let log = lines[lines.len().saturating_sub(12)..].join("\n");
        TestnetError::Node {
            node: self.name.clone(),
            problem: problem.into(),
            log,
        }
    }

    fn tor(&self) -> Command {
        let mut command = Command::new(&self.tor);
        command.arg("-f").arg(self.folder.join("torrc"));
        command
            .arg("--defaults-torrc")
            .arg(self.folder.join("defaults"));
        command.arg("--DataDirectory").arg(&self.folder);
        command.args(["--Nickname", &self.name]);
        command
    }

    fn spawn(&self, command: &mut Command) -> io::Result<u32> {
        let log = File::options().append(true).open(self.folder.join("log"))?;
        command
            .current_dir(&self.folder)
            .stdin(Stdio::null())
            .stdout(log.try_clone()?)
            .stderr(log);
        self.group.spawn(command).map_err(|error| {
            io::Error::new(
                error.kind(),
                format!("cannot run {}: {error}", command.get_program().display()),
            )
        })
    }
}
