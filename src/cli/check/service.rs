//! What keeps the system's tor service from starting a program that runs well by hand.
//!
//! tor says no more of any of these than "terminated with status code 1".

use std::fs;
use std::path::{Path, PathBuf};

use crate::cli::tor::{Layout, Starter};

/// Hidden by `ProtectHome` and `PrivateTmp` in tor's unit.
const HIDDEN: [&str; 5] = ["/home", "/root", "/run/user", "/tmp", "/var/tmp"];
const PROFILE: &str = "/etc/apparmor.d/system_tor";
const LOCAL_RULES: &str = "/etc/apparmor.d/local/system_tor";
/// Files can include each other.
const MAX_INCLUDE_DEPTH: usize = 3;

/// The limits that systemd and AppArmor put on the tor that reads a torrc.
#[derive(Default)]
pub(super) struct Service {
    hardened: bool,
    /// The lines of tor's AppArmor profile, where one is enforced.
    rules: Option<Vec<String>>,
}

impl Service {
    pub fn of(layout: &Layout) -> Self {
        Self::under(Path::new("/"), &layout.starter)
    }

    fn under(root: &Path, starter: &Starter) -> Self {
        let at = |path: &str| root.join(path.trim_start_matches('/'));
        let hardened = matches!(starter, Starter::Service | Starter::Instance(_))
            && at("/run/systemd/system").exists();
        let enforced = hardened
            && *starter == Starter::Service
            && fs::read_to_string(at("/sys/module/apparmor/parameters/enabled"))
                .is_ok_and(|enabled| enabled.trim() == "Y")
            && at("/etc/apparmor.d/disable/system_tor")
                .symlink_metadata()
                .is_err();
        let rules = enforced
            .then(|| rules_in(&at("/etc/apparmor.d"), &at(PROFILE), 0))
            .flatten()
            .filter(|lines| !lines.iter().any(|line| line.contains("complain")));
        Self { hardened, rules }
    }

    /// Why the service would not find a file that we can open.
    pub fn cannot_find(&self, path: &Path) -> Option<String> {
        if !self.hardened {
            return None;
        } else if path.is_relative() {
            return Some("tor's service runs in another folder".into());
        }
        let hides = |folder: &&str| path.starts_with(folder) || real(path).starts_with(folder);
        let folder = HIDDEN.into_iter().find(hides)?;
        Some(format!("tor's service cannot see {folder}"))
    }

    /// Why the service cannot start `program`, and the remedy.
    pub fn obstacle(&self, program: &Path) -> Option<String> {
        if let Some(cause) = self.cannot_find(program) {
            return Some(format!(
                "{cause}; copy the program to /usr/local/bin, and give that path"
            ));
        }
        #[cfg(unix)]
        if self.hardened
            && let Ok(file) = program.metadata()
            && std::os::unix::fs::MetadataExt::mode(&file) & 0o011 == 0
        {
            return Some("only its owner may run the program; give it mode 755".into());
        }
        let real = real(program);
        let modes: Vec<&str> = (self.rules.as_ref()?.iter())
            .filter_map(|rule| permissions(rule, &real))
            .filter(|mode| mode.contains('x'))
            .collect();
        let remedy = match modes[..] {
            [] => "add",
            _ if modes.iter().any(|mode| mode.contains("ix")) => return None,
            // Under NoNewPrivileges a program may not leave tor's profile.
            _ => "make its rule",
        };
        Some(format!(
            "AppArmor keeps tor from starting it; {remedy} `{} mrix,` in {LOCAL_RULES}, and run: \
             sudo apparmor_parser -r {PROFILE}",
            real.display()
        ))
    }
}

fn real(path: &Path) -> PathBuf {
    fs::canonicalize(path).unwrap_or_else(|_| path.into())
}

/// A file's lines, with those of the files that it includes. `None` if one is closed to us.
fn rules_in(folder: &Path, file: &Path, depth: usize) -> Option<Vec<String>> {
    let mut rules = Vec::new();
    for line in fs::read_to_string(file).ok()?.lines().map(str::trim) {
        if line
            .strip_prefix('#')
            .unwrap_or(line)
            .starts_with("include")
        {
            let name = line.split(['<', '>', '"']).nth(1).unwrap_or_default();
            let included = folder.join(name);
            if depth < MAX_INCLUDE_DEPTH && included.is_file() {
                rules.extend(rules_in(folder, &included, depth + 1)?);
            }
        } else {
            rules.extend(line.split('#').next().map(str::to_owned));
        }
    }
    Some(rules)
}

/// The letters of a rule such as `/usr/bin/* ix,`, if it may cover `program`.
fn permissions<'a>(rule: &'a str, program: &Path) -> Option<&'a str> {
    let words: Vec<&str> = rule.trim().strip_suffix(',')?.split_whitespace().collect();
    let (path, mode) = match words[..] {
        [path, mode] | [mode, path] if path.starts_with(['/', '@']) => (path, mode),
        _ => return None,
    };
    // Alternatives and variables count as wildcards, so that a rule that works is never called missing.
    let loose = match (path.find(['@', '{']), path.rfind('}')) {
        (Some(start), Some(end)) => format!("{}*{}", &path[..start], &path[end + 1..]),
        _ => path.to_owned(),
    };
    let pattern = glob::Pattern::new(&loose.replace("***", "*").replace("**", "*")).ok()?;
    pattern.matches_path(program).then_some(mode)
}

#[cfg(test)]
#[cfg(unix)]
mod tests {
    use super::*;

    const PROGRAM: &str = "/opt/transports/sad-pt";
    const ENABLED: &str = "sys/module/apparmor/parameters/enabled";
    const LOCAL: &str = "etc/apparmor.d/local/system_tor";

    fn obstacle(program: &str, changes: &[(&str, &str)]) -> Option<String> {
        service(&Starter::Service, changes).obstacle(Path::new(program))
    }

    fn service(starter: &Starter, changes: &[(&str, &str)]) -> Service {
        let root = tempfile::tempdir().unwrap();
        let debian = [
            ("run/systemd/system/unit", ""),
            (ENABLED, "Y\n"),
            (
                &PROFILE[1..],
                "profile system_tor {\n  /usr/bin/obfs4proxy Pix,\n  #include <local/system_tor>\n}",
            ),
        ];
        for (name, text) in debian.iter().chain(changes) {
            let path = root.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        Service::under(root.path(), starter)
    }

    #[test]
    fn an_instance_needs_no_rule_and_still_sees_no_home() {
        let instance = service(&Starter::Instance("two".into()), &[]);
        assert_eq!(instance.obstacle(Path::new(PROGRAM)), None);
        assert!(instance.obstacle(Path::new("/home/ada/sad-pt")).is_some());
    }

    #[test]
    fn a_rule_that_is_missing_or_leaves_the_profile_is_named() {
        for (rules, remedy) in [
            ("", "add `/opt/transports/sad-pt mrix,`"),
            ("# /opt/transports/sad-pt ix,", "add"),
            ("/opt/transports/sad-pt r,\n/usr/bin/* ix,", "add"),
            ("/{usr/,}lib/@{multiarch}/ld{,32,64}-*.so mrix,", "add"),
            ("@{run}/nscd/db*  rmix,", "add"),
            ("include <local/system_tor>", "add"),
            ("/opt/transports/sad-pt PUx,", "make its rule"),
        ] {
            let found = obstacle(PROGRAM, &[(LOCAL, rules)]).expect(rules);
            assert!(found.contains(remedy), "{rules}: {found}");
        }
    }

    #[test]
    fn a_rule_that_works_or_a_profile_that_is_off_passes() {
        for change in [
            (LOCAL, "/opt/transports/sad-pt mrix, # ours"),
            (LOCAL, "  Pix /opt/{transports,bin}/*,"),
            (LOCAL, "/opt/** ix,"),
            (ENABLED, "N\n"),
            ("etc/apparmor.d/disable/system_tor", ""),
            (&PROFILE[1..], "profile system_tor flags=(complain) {}"),
        ] {
            assert_eq!(obstacle(PROGRAM, &[change]), None, "{change:?}");
        }
    }

    #[test]
    fn the_packages_rule_passes() {
        let package = [
            (LOCAL, "include if exists <abstractions/sad-pt>"),
            (
                "etc/apparmor.d/abstractions/sad-pt",
                include_str!("../../../packaging/debian/apparmor"),
            ),
        ];
        assert_eq!(obstacle("/usr/lib/sad-pt/sad-pt", &package), None);
        assert!(obstacle("/usr/lib/sad-pt/sad-pt", &package[..1]).is_some());
    }

    #[test]
    fn a_home_folder_is_hidden_from_the_service_alone() {
        let program = "/home/ada/.cargo/bin/sad-pt";
        assert!(obstacle(program, &[]).unwrap().contains("cannot see /home"));
        assert!(obstacle("sad-pt", &[]).unwrap().contains("another folder"));
        let own_tor = service(&Starter::Unknown, &[]);
        assert_eq!(own_tor.obstacle(Path::new(program)), None);
    }
}
