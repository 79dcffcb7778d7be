//! Asks a tor how it reads its files. No tor starts, and no file changes.

mod config;
mod layout;
mod line;

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;
use std::{env, fmt, thread};

pub(super) use config::Config;
pub(super) use layout::{Layout, Starter};
pub(super) use line::Line;

/// tor looks up the host names in a torrc, which can be slow.
const PATIENCE: Duration = Duration::from_secs(60);
const MAX_ANSWER: u64 = 16 << 20;
/// Even when only asked, tor would become this user, and mend the modes of these folders.
const SET_ASIDE: [&str; 5] = [
    "/User",
    "/KeyDirectory",
    "/CacheDirectory",
    "/HiddenServiceDir",
    "/ClientOnionAuthDir",
];

#[derive(Debug, thiserror::Error)]
pub(super) enum TorError {
    #[error("there is no tor to ask; install it, or name it with --tor")]
    NotFound,
    #[error("cannot ask {program}: {cause}")]
    Unusable { program: PathBuf, cause: String },
    /// tor's own words, and the files that it had read by then.
    #[error("tor says: {}", .reasons.join(" / "))]
    Refused {
        reasons: Vec<String>,
        files: Vec<PathBuf>,
    },
}

/// The first three numbers of a tor's version.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Version([u32; 3]);

impl Version {
    /// The network was to cut off 0.4.8 on 2026-09-01.
    pub const OLDEST_ACCEPTED: Self = Self([0, 4, 9]);

    /// From text such as `0.4.9.11` or `0.4.9.3-alpha`.
    pub fn parse(text: &str) -> Option<Self> {
        let mut numbers = text.split(['.', '-']).map(|number| number.parse().ok());
        Some(Self([numbers.next()??, numbers.next()??, numbers.next()??]))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [major, minor, micro] = self.0;
        write!(formatter, "{major}.{minor}.{micro}")
    }
}

/// A tor, with what it is started with beside its torrc.
pub(super) struct Tor {
    pub program: PathBuf,
    pub layout: Layout,
}

impl Tor {
    /// The tor that reads `torrc`: `named`, else `SAD_PT_TOR`, else Tor Browser's, else the system's.
    pub fn find(torrc: &Path, named: Option<&Path>) -> Result<Self, TorError> {
        let layout = Layout::of(torrc);
        let program = (named.map(PathBuf::from))
            .or_else(|| env::var_os("SAD_PT_TOR").map(PathBuf::from))
            .filter(|path| !path.as_os_str().is_empty())
            .or_else(|| layout.own_tor.clone())
            .or_else(installed)
            .ok_or(TorError::NotFound)?;
        // It may run in another folder.
        let program = match program.components().count() {
            1 => program,
            _ => absolute(&program),
        };
        Ok(Self { program, layout })
    }

    pub fn version(&self) -> Result<Version, TorError> {
        let (_, answer) = self.ask(|command| command.arg("--version"))?;
        (answer.lines())
            .find_map(|line| Version::parse(line.strip_prefix("Tor version ")?))
            .ok_or_else(|| self.unusable("it does not say which version of tor it is"))
    }

    /// The options that would be in force if this tor started with `torrc`.
    pub fn read(&self, torrc: &Path) -> Result<Config, TorError> {
        let absent = env::temp_dir().join(format!("sad-pt-{:032x}", rand::random::<u128>()));
        let torrc = absolute(torrc);
        let ask = |torrc: &Path, question: &[&str]| {
            self.ask(|command| {
                if let Some(defaults) = &self.layout.defaults {
                    command.arg("--defaults-torrc").arg(absolute(defaults));
                }
                command.arg("-f").arg(torrc).args(question);
                command.args(SET_ASIDE).arg("--DataDirectory").arg(&absent)
            })
        };
        let (valid, log) = ask(&torrc, &["--verify-config"])?;
        if !valid {
            let reasons = config::warnings(&log);
            if reasons.is_empty() {
                return Err(self.unusable("it failed and gave no reason"));
            }
            let files = config::files_read(&log, self.layout.folder.as_deref());
            return Err(TorError::Refused { reasons, files });
        }
        let dump = |torrc, how| match ask(torrc, &["--dump-config", how])? {
            (true, dump) => Ok(dump),
            (false, _) => Err(self.unusable("it fails to list its options")),
        };
        // On a private network tor aborts in a full dump. A short one omits the defaults file.
        let dump = if log.contains("TestingTorNetwork is set") {
            let empty_input = Path::new("-");
            config::overlaid(&dump(empty_input, "full")?, &dump(&torrc, "short")?)
        } else {
            dump(&torrc, "full")?
        };
        let config = Config::new(&log, &dump, &self.layout);
        if config.last("UseBridges").is_none() {
            return Err(self.unusable("it does not list its options"));
        }
        Ok(config)
    }

    /// Whether tor succeeded, and what it printed.
    fn ask(
        &self,
        question: impl Fn(&mut Command) -> &mut Command,
    ) -> Result<(bool, String), TorError> {
        let mut child = self.spawn(question).map_err(|error| self.unusable(error))?;
        let (sender, receiver) = mpsc::channel();
        if let Some(output) = child.stdout.take() {
            thread::spawn(move || {
                let mut bytes = Vec::new();
                let read = output.take(MAX_ANSWER).read_to_end(&mut bytes);
                let _ = sender.send(read.map(|_| bytes));
            });
        }
        let Ok(Ok(bytes)) = receiver.recv_timeout(PATIENCE) else {
            let _ = child.kill().and_then(|()| child.wait());
            return Err(self.unusable("it does not answer"));
        };
        let status = child.wait().map_err(|error| self.unusable(error))?;
        Ok((status.success(), String::from_utf8_lossy(&bytes).into()))
    }

    fn spawn(&self, question: impl Fn(&mut Command) -> &mut Command) -> io::Result<Child> {
        let is_browsers = self.layout.own_tor.as_ref() == Some(&self.program);
        let command = || {
            let mut command = Command::new(&self.program);
            question(&mut command)
                .stdin(Stdio::null())
                .stdout(Stdio::piped())
                .stderr(Stdio::null());
            if let Some(folder) = &self.layout.folder {
                command.current_dir(folder);
            }
            if is_browsers && let Some(libraries) = self.program.parent() {
                command.env("LD_LIBRARY_PATH", libraries);
            }
            command
        };
        // Under sudo, a program that we only found in a user's folder must not run as root.
        #[cfg(unix)]
        if is_browsers {
            use std::os::unix::{fs::MetadataExt, process::CommandExt};
            let file = self.program.symlink_metadata()?;
            match command().uid(file.uid()).gid(file.gid()).spawn() {
                Err(error) if error.raw_os_error() == Some(libc::EPERM) => {}
                spawned => return spawned,
            }
        }
        command().spawn()
    }

    fn unusable(&self, cause: impl fmt::Display) -> TorError {
        TorError::Unusable {
            program: self.program.clone(),
            cause: cause.to_string(),
        }
    }
}

fn installed() -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?)
        .filter(|folder| folder.is_absolute())
        .map(|folder| folder.join(layout::program_name()))
        .find(|program| program.is_file())
}

fn absolute(path: &Path) -> PathBuf {
    std::path::absolute(path).unwrap_or_else(|_| path.into())
}
