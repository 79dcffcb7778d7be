//! The rule that lets Debian's tor service run us, under its own profile.

use std::fs;
use std::path::Path;
use std::process::Command;

use super::file::Access;
use super::plan::{Change, Kind, Plan};
use super::{Result, block};

const PROFILE: &str = "/etc/apparmor.d/system_tor";
const LOCAL_RULES: &str = "/etc/apparmor.d/local/system_tor";
const DISABLED: &str = "/etc/apparmor.d/disable/system_tor";
const ENABLED: &str = "/sys/module/apparmor/parameters/enabled";
const PACKAGE_RULES: &str = "/etc/apparmor.d/abstractions/sad-pt";

pub fn allow(plan: &mut Plan, program: &Path) -> Result<()> {
    if !Path::new(PROFILE).exists() {
        return Ok(());
    }
    let rule = format!("{} mrix,", program.display());
    let change = Change::to(Path::new(LOCAL_RULES), Kind::Block)?;
    let package = fs::read_to_string(PACKAGE_RULES).unwrap_or_default();
    let local = String::from_utf8_lossy(change.old_bytes());
    if local
        .lines()
        .chain(package.lines())
        .any(|line| line.trim() == rule)
    {
        return Ok(());
    }
    let theirs = block::remove(change.old_bytes()).unwrap_or_else(|| change.old_bytes().into());
    plan.add(change.writing(block::append(&theirs, &[rule]), Access::PUBLIC));
    if is_loaded() {
        plan.notes
            .push(format!("This reloads tor's AppArmor profile, {PROFILE}."));
    }
    Ok(())
}

fn is_loaded() -> bool {
    fs::read_to_string(ENABLED).is_ok_and(|state| state.trim() == "Y")
        && Path::new(DISABLED).symlink_metadata().is_err()
        && Path::new("/sys/kernel/security/apparmor").exists()
}

/// Puts the rules in force, if `changes` touched them.
pub fn reload(changes: &[Change]) -> Result<()> {
    let is_rules = |change: &Change| change.path.ends_with("apparmor.d/local/system_tor");
    if !changes.iter().any(is_rules) || !is_loaded() {
        return Ok(());
    }
    match Command::new("apparmor_parser")
        .args(["-r", "-T", "-W", PROFILE])
        .status()
    {
        Ok(status) if status.success() => Ok(()),
        Ok(_) => Err(format!("apparmor_parser refuses {PROFILE}").into()),
        Err(error) => Err(format!("cannot run apparmor_parser: {error}").into()),
    }
}
