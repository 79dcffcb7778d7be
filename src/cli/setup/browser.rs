//! Tor Browser: where it lies, and what it needs changed.
//!
//! It keeps its bridges in preferences, hands them to tor with SETCONF at each start, and has tor
//! rewrite the torrc with SAVECONF (`TorSettings.sys.mjs`). So the line goes into `prefs.js`, where
//! the user can still replace it, and the plugin into the torrc, which updates leave alone. If
//! SETCONF fails, the browser carries on with the torrc, so that names the bridge too.

use std::env::{self, consts::EXE_SUFFIX};
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use super::client::{self, PLUGINS};
use super::file::Access;
use super::handshake::Way;
use super::plan::{self, Change, Kind, Plan};
use super::{Result, prefs, program};
use crate::cli::pasted::FullLine;
use crate::cli::tor::Tor;

/// Under the home folder. The first two are torbrowser-launcher's, from a package and from Flatpak.
const PLACES: [&str; 5] = [
    ".local/share/torbrowser/tbb/*/tor-browser*",
    ".var/app/org.torproject.torbrowser-launcher/data/torbrowser/tbb/*/tor-browser*",
    "[Tt]or[- ][Bb]rowser*",
    // The desktop and the downloads have other names in other languages.
    "*/[Tt]or[- ][Bb]rowser*",
    "OneDrive*/*/Tor Browser",
];
const MAC_APP: &str = "Tor Browser.app";
const MAC_PROGRAMS: &str = "Contents/MacOS/Tor";
const MAC_DEFAULTS: &str = "Contents/Resources/TorBrowser/Tor/torrc-defaults";
const MAC_DATA: &str = "TorBrowser-Data";
/// The only folder from which torbrowser-launcher's AppArmor profile lets tor run a program.
const TRANSPORTS: [&str; 3] = ["TorBrowser", "Tor", "PluggableTransports"];

pub struct Browser {
    /// `Browser`, in which its tor runs, or the app on macOS.
    pub folder: PathBuf,
    /// Holds `Tor` and `Browser`.
    data: PathBuf,
    pub torrc: PathBuf,
}

impl Browser {
    pub fn search() -> Vec<Self> {
        let home = env::home_dir().unwrap_or_default();
        let home = glob::Pattern::escape(&home.to_string_lossy());
        let patterns = PLACES.iter().map(|place| format!("{home}/{place}"));
        let found = patterns
            .filter_map(|pattern| glob::glob(&pattern).ok())
            .flatten()
            .flatten();
        let places = found.chain([Path::new("/Applications").join(MAC_APP)]);
        let mut browsers: Vec<Self> = places.filter_map(|place| Self::at(&place).ok()).collect();
        let identity = |browser: &Self| fs::canonicalize(&browser.data).ok();
        browsers.sort_by_key(identity);
        browsers.dedup_by_key(|browser| identity(browser));
        browsers
    }

    /// From the folder that was unpacked or installed, its `Browser`, or the app.
    pub fn at(folder: &Path) -> Result<Self> {
        for folder in [folder.join("Browser"), folder.into(), folder.join(MAC_APP)] {
            let data = if folder.join("TorBrowser/Tor").is_dir() {
                folder.join("TorBrowser").join("Data")
            } else if folder.join(MAC_PROGRAMS).is_dir() {
                let beside = folder.with_file_name(MAC_DATA);
                let home = env::home_dir().unwrap_or_default();
                let library = home.join("Library/Application Support").join(MAC_DATA);
                let is_installed = folder.iter().any(|name| name == "Applications");
                if beside.is_dir() && !is_installed {
                    beside
                } else {
                    library
                }
            } else {
                continue;
            };
            let torrc = data.join("Tor").join("torrc");
            return Ok(Self {
                folder,
                data,
                torrc,
            });
        }
        Err(format!(
            "{} holds no Tor Browser; give the folder that has `Browser` in it, or {MAC_APP}",
            folder.display()
        )
        .into())
    }

    /// The browser whose torrc this is, if it is one's.
    pub fn owning(torrc: &Path) -> Result<Option<Self>> {
        let torrc = fs::canonicalize(torrc).unwrap_or_else(|_| torrc.into());
        if torrc.ends_with(format!("{MAC_DATA}/Tor/torrc")) {
            return Err("this is Tor Browser's torrc; name the app with --tor-browser".into());
        }
        let folder = torrc
            .ancestors()
            .nth(4)
            .filter(|_| torrc.ends_with("TorBrowser/Data/Tor/torrc"));
        folder.map(Self::at).transpose()
    }

    /// All of them, since any one would write its own bridges into the torrc that they share.
    fn profiles(&self) -> Vec<PathBuf> {
        let root = self.data.join("Browser");
        let list = fs::read_to_string(root.join("profiles.ini")).unwrap_or_default();
        let listed = list
            .lines()
            .filter_map(|line| line.trim().strip_prefix("Path="));
        let mut profiles: Vec<PathBuf> = listed
            .chain(["profile.default"])
            .map(|path| root.join(path))
            .collect();
        profiles.retain(|profile| profile.is_dir());
        profiles.sort();
        profiles.dedup();
        profiles
    }

    pub fn is_running(&self) -> bool {
        let tors_lock = File::open(self.torrc.with_file_name("lock"));
        tors_lock.is_ok_and(|lock| matches!(lock.try_lock(), Err(fs::TryLockError::WouldBlock)))
            || self.profiles().iter().any(|profile| is_in_use(profile))
    }

    pub fn plan(&self, line: &FullLine, named: Option<&Path>) -> Result<(Plan, Way)> {
        let profiles = self.profiles();
        if profiles.is_empty() {
            return Err(
                "Tor Browser has no profile yet; open it once, do not connect, and quit it".into(),
            );
        } else if env::var_os("TOR_SKIP_LAUNCH").is_some_and(|value| value == "1") {
            return Err("with TOR_SKIP_LAUNCH, Tor Browser uses another tor; name that one's torrc with --torrc".into());
        }
        let mut plan = Plan {
            next: format!(
                "Start Tor Browser and connect. If that fails, do not let it choose a bridge for \
                 you: that one is unprotected.\n\
                 `sad-pt status --data-dir \"{}\"` then says whether you are protected.",
                self.data.join("Tor").display()
            ),
            ..Plan::default()
        };
        let tor = self.tor(named)?;
        let program = self.place_program(&mut plan)?;
        let built_in = plan::values(&plan::read_draft(&tor, &self.torrc, b"")?, PLUGINS);
        let mut way = client::edit(&mut plan, tor, &self.torrc, &program, line, &built_in)?;
        for profile in profiles {
            let change = Change::to(&profile.join("prefs.js"), Kind::Prefs)?;
            let settings = prefs::Settings::read(&profile, change.old_bytes())?;
            settings.must_allow(line)?;
            way.proxy = settings.proxy().or(way.proxy);
            let text = prefs::with_bridge(change.old_bytes(), line);
            plan.add(change.writing(text, Access::PRIVATE));
        }
        Ok((plan, way))
    }

    fn tor(&self, named: Option<&Path>) -> Result<Tor> {
        let folder = self.folder.join(MAC_PROGRAMS);
        if !folder.is_dir() {
            return Ok(Tor::find(&self.torrc, named)?);
        }
        // An app may lie anywhere, so its torrc's place does not lead to it.
        let mut tor = Tor::find(&self.torrc, Some(named.unwrap_or(&folder.join("tor"))))?;
        tor.layout.defaults = Some(self.folder.join(MAC_DEFAULTS));
        tor.layout.folder = Some(folder);
        Ok(tor)
    }

    /// Returns the path for the torrc. It is relative, so spaces in the folder's name do no harm.
    fn place_program(&self, plan: &mut Plan) -> Result<String> {
        let name = format!("sad-pt{EXE_SUFFIX}");
        if self.folder.join(MAC_PROGRAMS).is_dir() {
            // A file added to the app would break its signature.
            return program::place_for_user(plan, &self.torrc);
        }
        let relative = TRANSPORTS.iter().collect::<PathBuf>().join(name);
        program::copy_to(plan, &self.folder.join(&relative))?;
        Ok(relative.to_string_lossy().into())
    }
}

/// Firefox holds a POSIX lock on this file, which `File::try_lock` would not see.
#[cfg(unix)]
fn is_in_use(profile: &Path) -> bool {
    use rustix::fs::{FlockOperation, fcntl_lock};
    use rustix::io::Errno;

    match File::open(profile.join(".parentlock")) {
        Ok(file) => matches!(
            fcntl_lock(file, FlockOperation::NonBlockingLockShared),
            Err(Errno::AGAIN | Errno::ACCESS)
        ),
        // Its other lock is a link to `ADDRESS:+PID`, which outlasts the process.
        Err(_) => fs::read_link(profile.join("lock")).is_ok_and(|owner| {
            let owner = owner.to_string_lossy();
            let process = owner.rsplit([':', '+']).next().unwrap_or_default();
            Path::new("/proc").join(process).exists()
        }),
    }
}

/// Firefox keeps this file open, and shares it with nobody.
#[cfg(not(unix))]
fn is_in_use(profile: &Path) -> bool {
    const SHARING_VIOLATION: i32 = 32;
    File::open(profile.join("parent.lock"))
        .is_err_and(|error| error.raw_os_error() == Some(SHARING_VIOLATION))
}
