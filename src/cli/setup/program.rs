//! Puts this program where a tor may run it, and where it outlasts the folder that it came in.

use std::env::{self, consts::EXE_SUFFIX};
use std::fs;
use std::path::{Path, PathBuf};

use super::file::{self, Access};
use super::plan::{Change, Kind, Plan};
use super::{Result, apparmor};
use crate::cli::tor::{Config, Starter, Tor};

/// Where packages and administrators install programs. tor's service cannot see /home or /tmp.
const SYSTEM_FOLDERS: [&str; 2] = ["/usr", "/opt"];

pub fn copy_to(plan: &mut Plan, path: &Path) -> Result<()> {
    let source = env::current_exe()?;
    let bytes = fs::read(&source).map_err(|error| file::failure("read", &source, &error))?;
    let mut change = Change::to(path, Kind::Program)?.writing(bytes, Access::PROGRAM);
    if let Some(new) = &mut change.new {
        new.access.mode |= Access::PROGRAM.mode;
    }
    plan.add(change);
    Ok(())
}

/// Returns the path for the torrc.
pub fn place_for_tor(plan: &mut Plan, tor: &Tor, torrc: &Path, config: &Config) -> Result<String> {
    let path = match (installed(), &tor.layout.starter) {
        (Some(path), _) => path,
        (None, Starter::Service) => copied(plan, "/usr/local/bin/sad-pt".into())?,
        (None, Starter::Unknown) if config.last("User").is_none() => {
            return place_for_user(plan, torrc);
        }
        (None, _) => copied(plan, own_copy(Path::new("/usr/local/lib"), torrc))?,
    };
    if tor.layout.starter == Starter::Service {
        apparmor::allow(plan, &path)?;
    }
    Ok(path.to_string_lossy().into())
}

/// For a tor that runs as this user.
pub fn place_for_user(plan: &mut Plan, torrc: &Path) -> Result<String> {
    let (ours, here) = (users_copy(torrc)?, env::current_exe()?);
    let path = match installed() {
        Some(path) => path,
        None if is_one_word(&ours) => copied(plan, ours)?,
        None if is_one_word(&here) => {
            plan.notes
                .push(format!("tor will run {}; leave it there.", here.display()));
            here
        }
        None => {
            return Err(
                "tor cannot run a program whose path holds a space, as your home folder's \
                        does; move this one to a folder without, and run it from there"
                    .into(),
            );
        }
    };
    Ok(path.to_string_lossy().into())
}

/// Arti takes any path.
pub fn place_for_arti(plan: &mut Plan, config: &Path) -> Result<PathBuf> {
    installed().map_or_else(|| copied(plan, users_copy(config)?), Ok)
}

fn copied(plan: &mut Plan, path: PathBuf) -> Result<PathBuf> {
    copy_to(plan, &path).map(|()| path)
}

fn users_copy(config: &Path) -> Result<PathBuf> {
    let home = env::home_dir()
        .filter(|home| home.is_absolute())
        .ok_or("HOME is not set")?;
    Ok(own_copy(&home.join(".local").join("lib"), config))
}

/// Each configuration has its own, so that undoing one leaves the others working.
fn own_copy(libraries: &Path, config: &Path) -> PathBuf {
    let hash = file::hash(config.as_os_str().as_encoded_bytes());
    (libraries.join("sad-pt").join(&hash[..8])).join(format!("sad-pt{EXE_SUFFIX}"))
}

/// This program's path, if it is installed for everyone. Its upgrades then reach tor.
fn installed() -> Option<PathBuf> {
    let path = fs::canonicalize(env::current_exe().ok()?).ok()?;
    let is_open = |path: &Path| {
        path.metadata().is_ok_and(|file| {
            let Access { mode, owner } = Access::of(&file);
            mode & 0o003 == 0o001 && matches!(owner, Some((0, _)))
        })
    };
    let in_system = SYSTEM_FOLDERS.iter().any(|folder| path.starts_with(folder));
    // AppArmor reads most other characters as a pattern.
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "/._-+".contains(c);
    (in_system && path.to_str()?.chars().all(is_plain) && path.ancestors().all(is_open))
        .then_some(path)
}

/// tor splits a plugin's line at spaces, even in quotes.
fn is_one_word(path: &Path) -> bool {
    path.to_str()
        .is_some_and(|text| !text.contains(char::is_whitespace))
}

/// A reload would keep the links, and the program, that tor already has.
pub fn how_to_restart(tor: &Tor) -> String {
    match &tor.layout.starter {
        Starter::Service => "Now restart tor: `sudo systemctl restart tor`.".into(),
        Starter::Instance(name) => format!("Now restart tor: `sudo systemctl restart tor@{name}`."),
        _ => "Now restart that tor.".into(),
    }
}
