//! How the tor that reads a torrc is started, told from where that torrc lies.

use std::env::consts::EXE_SUFFIX;
use std::fs;
use std::path::{Path, PathBuf};

const SYSTEM_FOLDER: &str = "etc/tor";
/// What the units of Debian and of Fedora pass as `--defaults-torrc`.
const SERVICE_DEFAULTS: [&str; 2] = [
    "usr/share/tor/tor-service-defaults-torrc",
    "usr/share/tor/defaults-torrc",
];
/// Debian's `tor@NAME` unit fills this in.
const INSTANCE_DEFAULTS: &str = "usr/share/tor/tor-service-defaults-torrc-instances";
const INSTANCE_PLACEHOLDER: &str = "@@NAME@@";
const MAC_APP: &str = "Tor Browser.app";

#[derive(Debug, Default, PartialEq, Eq)]
pub(in crate::cli) struct Layout {
    pub starter: Starter,
    /// With none, tor takes its compiled-in `torrc-defaults`.
    pub defaults: Option<PathBuf>,
    /// The folder that tor runs in, where that is known.
    pub folder: Option<PathBuf>,
    /// The tor that came with Tor Browser.
    pub own_tor: Option<PathBuf>,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub(in crate::cli) enum Starter {
    #[default]
    Unknown,
    /// The system's own unit.
    Service,
    /// Debian's `tor@NAME` unit, which has no AppArmor profile.
    Instance(String),
    Browser,
}

impl Layout {
    pub fn of(torrc: &Path) -> Self {
        Self::under(Path::new("/"), torrc)
    }

    fn under(root: &Path, torrc: &Path) -> Self {
        // The folder alone is resolved, since a system's torrc may be a link to anywhere.
        let torrc = super::absolute(torrc);
        let real = |path: &Path| fs::canonicalize(path).unwrap_or_else(|_| path.into());
        let folder = torrc.parent().unwrap_or(root);
        let system = real(&root.join(SYSTEM_FOLDER));
        let service = |starter, defaults: &[&str]| Self {
            starter,
            defaults: first_file(defaults.iter().map(|path| root.join(path))),
            folder: Some(root.into()),
            own_tor: None,
        };
        if let Ok(name) = real(folder).strip_prefix(system.join("instances")) {
            let starter = Starter::Instance(name.to_string_lossy().into());
            service(starter, &[INSTANCE_DEFAULTS])
        } else if real(folder).starts_with(&system) || real(&torrc) == real(&system.join("torrc")) {
            service(Starter::Service, &SERVICE_DEFAULTS)
        } else {
            (Self::browser(root, folder))
                .or_else(|| Self::browser(root, &real(folder)))
                .unwrap_or_default()
        }
    }

    fn browser(root: &Path, data: &Path) -> Option<Self> {
        let (folder, programs, defaults);
        if data.ends_with("TorBrowser/Data/Tor") {
            folder = data.ancestors().nth(3)?.to_owned();
            programs = folder.join("TorBrowser/Tor");
            defaults = vec![programs.clone(), data.into()];
        } else if data.ends_with("TorBrowser-Data/Tor") {
            let homes = [data.ancestors().nth(2)?, &root.join("Applications")];
            let app = (homes.iter().map(|home| home.join(MAC_APP))).find(|app| app.is_dir())?;
            programs = app.join("Contents/MacOS/Tor");
            folder = programs.clone();
            defaults = vec![app.join("Contents/Resources/TorBrowser/Tor")];
        } else {
            return None;
        }
        Some(Self {
            starter: Starter::Browser,
            defaults: first_file(defaults.iter().map(|place| place.join("torrc-defaults"))),
            folder: Some(folder),
            own_tor: first_file([programs.join(program_name())]),
        })
    }

    /// A value from the defaults file, as the unit hands it to tor.
    pub(super) fn fill_in(&self, value: &str) -> String {
        match &self.starter {
            Starter::Instance(name) => value.replace(INSTANCE_PLACEHOLDER, name),
            _ => value.into(),
        }
    }
}

pub(super) fn program_name() -> String {
    format!("tor{EXE_SUFFIX}")
}

fn first_file(paths: impl IntoIterator<Item = PathBuf>) -> Option<PathBuf> {
    paths.into_iter().find(|path| path.is_file())
}

#[cfg(test)]
#[cfg(unix)]
mod tests {
    use super::*;

    #[test]
    fn each_torrc_gets_the_defaults_file_that_its_tor_is_started_with() {
        let root = tempfile::tempdir().unwrap();
        let root = &root.path().canonicalize().unwrap();
        let browser = "b/Browser/TorBrowser/Data/Tor/torrc-defaults";
        let mac = "Applications/Tor Browser.app/Contents/Resources/TorBrowser/Tor/torrc-defaults";
        let instance = Starter::Instance("two".into());
        let cases = [
            ("etc/tor/torrc", Starter::Service, Some(SERVICE_DEFAULTS[0])),
            (
                "etc/tor/instances/two/torrc",
                instance,
                Some(INSTANCE_DEFAULTS),
            ),
            (
                "b/Browser/TorBrowser/Data/Tor/torrc",
                Starter::Browser,
                Some(browser),
            ),
            (
                "Library/TorBrowser-Data/Tor/torrc",
                Starter::Browser,
                Some(mac),
            ),
            ("etc/torrc", Starter::Unknown, None),
        ];
        for (torrc, starter, defaults) in cases {
            for path in defaults.iter().chain([&torrc]).map(|name| root.join(name)) {
                fs::create_dir_all(path.parent().unwrap()).unwrap();
                fs::write(path, "").unwrap();
            }
            let layout = Layout::under(root, &root.join(torrc));
            assert_eq!(layout.starter, starter);
            assert_eq!(layout.defaults, defaults.map(|name| root.join(name)));
        }
    }
}
