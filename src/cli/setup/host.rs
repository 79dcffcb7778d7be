//! Finds the Tor Browser, tor or Arti to set up.

use std::fmt;
use std::path::{Path, PathBuf, absolute};

use super::browser::Browser;
use super::dialogue::say;
use super::journal::Journal;
use super::{Result, arti};

/// Linux's, then those of Homebrew, the BSDs and a tor built from source.
const SYSTEM_TORRCS: [&str; 3] = [
    "/etc/tor/torrc",
    "/opt/homebrew/etc/tor/torrc",
    "/usr/local/etc/tor/torrc",
];

/// What to set up, where the search does not find it.
#[derive(clap::Args)]
#[group(multiple = false)]
pub struct HostArgs {
    /// Tor Browser's folder
    #[arg(long, value_name = "FOLDER")]
    tor_browser: Option<PathBuf>,
    /// A tor's configuration, such as /etc/tor/torrc
    #[arg(long, value_name = "FILE")]
    torrc: Option<PathBuf>,
    /// Arti's configuration, arti.toml
    #[arg(long, value_name = "FILE")]
    arti: Option<PathBuf>,
}

pub enum Host {
    Browser(Browser),
    Tor(PathBuf),
    Arti(PathBuf),
}

impl HostArgs {
    /// Tor Browser comes first, since it is what people browse with.
    pub fn find_client(&self) -> Result<Host> {
        let mut hosts = self.candidates()?;
        if let [Host::Browser(_), Host::Browser(_), ..] = hosts[..] {
            return Err(several(&hosts).into());
        } else if hosts.is_empty() {
            return Err(
                "found no Tor Browser, tor or Arti; name one with --tor-browser FOLDER, \
                        --torrc FILE or --arti FILE"
                    .into(),
            );
        }
        for other in hosts.drain(1..) {
            say(format!(
                "This leaves {other} as it is. To set that up, add {}",
                other.flag()
            ));
        }
        hosts.remove(0).ready()
    }

    pub fn find_tor(&self) -> Result<Host> {
        let mut hosts = self.candidates()?.into_iter();
        let tor = hosts.find(|host| matches!(host, Host::Tor(_)));
        tor.ok_or("found no system tor; install it, or name its torrc with --torrc")?
            .ready()
    }

    pub fn find_set_up(&self) -> Result<Host> {
        let mut hosts = self.candidates()?;
        hosts.retain(|host| Journal::exists(host.config()));
        match hosts.len() {
            0 => Err(
                "found nothing to undo; name what was set up with --tor-browser, --torrc \
                      or --arti"
                    .into(),
            ),
            1 => hosts.remove(0).ready(),
            _ => Err(several(&hosts).into()),
        }
    }

    fn candidates(&self) -> Result<Vec<Host>> {
        if let Some(folder) = &self.tor_browser {
            return Ok(vec![Host::Browser(Browser::at(&absolute(folder)?)?)]);
        } else if let Some(file) = &self.arti {
            return Ok(vec![Host::Arti(absolute(file)?)]);
        } else if let Some(torrc) = &self.torrc {
            let torrc = absolute(torrc)?;
            if !torrc.try_exists().unwrap_or(true) && !Journal::exists(&torrc) {
                return Err(format!("there is no {}", torrc.display()).into());
            }
            // The browser would overwrite a change to its torrc alone.
            let browser = Browser::owning(&torrc)?;
            return Ok(vec![browser.map_or(Host::Tor(torrc), Host::Browser)]);
        }
        let torrc = (SYSTEM_TORRCS.iter().map(PathBuf::from)).find(|path| path.is_file());
        let browsers = Browser::search().into_iter().map(Host::Browser);
        Ok((browsers
            .chain(torrc.map(Host::Tor))
            .chain(arti::search().map(Host::Arti)))
        .collect())
    }
}

fn several(hosts: &[Host]) -> String {
    let flags: Vec<String> = hosts.iter().map(Host::flag).collect();
    format!(
        "found several; choose with one of:\n  {}",
        flags.join("\n  ")
    )
}

impl Host {
    /// Its main configuration file.
    pub fn config(&self) -> &Path {
        match self {
            Self::Browser(browser) => &browser.torrc,
            Self::Tor(file) | Self::Arti(file) => file,
        }
    }

    /// The flag that names it.
    pub fn flag(&self) -> String {
        let (flag, path) = match self {
            Self::Browser(browser) => ("--tor-browser", &browser.folder),
            Self::Tor(file) => ("--torrc", file),
            Self::Arti(file) => ("--arti", file),
        };
        format!("{flag} \"{}\"", path.display())
    }

    pub fn must_be_closed(&self) -> Result<()> {
        match self {
            Self::Browser(browser) if browser.is_running() => {
                Err("Tor Browser is running, and would overwrite the change; quit it first".into())
            }
            _ => Ok(()),
        }
    }

    fn ready(self) -> Result<Self> {
        self.must_be_closed()?;
        // The user could not use root's files, and root must not follow a user's journal or links.
        #[cfg(unix)]
        if let Some(folder) =
            (self.config().ancestors().skip(1)).find_map(|path| path.metadata().ok())
        {
            use std::os::unix::fs::MetadataExt;
            if folder.uid() != 0 && tempfile::tempfile()?.metadata()?.uid() == 0 {
                return Err(
                    format!("{self} is not root's; run this as its owner, without sudo").into(),
                );
            }
        }
        Ok(self)
    }
}

impl fmt::Display for Host {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Browser(browser) => {
                write!(formatter, "Tor Browser in {}", browser.folder.display())
            }
            Self::Tor(file) => write!(formatter, "the tor of {}", file.display()),
            Self::Arti(file) => write!(formatter, "the Arti of {}", file.display()),
        }
    }
}
