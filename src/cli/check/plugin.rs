//! Whether tor can start the transport, or reach one that runs apart.

use std::env;
use std::net::SocketAddr;
use std::path::Path;

use super::report::Report;
use super::service::Service;
use crate::cli::tor::{Config, Layout, Starter};
use crate::pt::TRANSPORT;

/// torbrowser-launcher keeps Tor Browser here, and its AppArmor profile runs only what is there.
const LAUNCHER_FOLDER: &str = "torbrowser/tbb";
const LAUNCHER_TRANSPORTS: &str = "TorBrowser/Tor/PluggableTransports";

/// `name` is the option for one role.
pub(super) fn check(
    config: &Config,
    name: &str,
    layout: &Layout,
    service: &Service,
    report: &mut Report,
) {
    let lines: Vec<_> = config.ours(name).collect();
    if lines.is_empty() {
        report.problem(format!(
            "tor cannot start sad-pt; add `{name} {TRANSPORT} exec` and the program's full path"
        ));
    }
    for (index, (value, words)) in lines.iter().enumerate() {
        let place = config.place(name, value);
        if index > 0 && lines[0].1 != *words {
            report.note(format!(
                "{place}: another line also provides `{TRANSPORT}`; keep one"
            ));
        }
        match words[..] {
            ["exec", ..] if config.is_on("NoExec") => report.problem(format!(
                "{}: `NoExec 1` keeps tor from starting any transport; remove it",
                config.place("NoExec", "1")
            )),
            ["exec", path, ref arguments @ ..] => {
                match obstacle(path, arguments, layout, service) {
                    Some(obstacle) => report.problem(format!("{place}: {obstacle}")),
                    None if is_named_like_us(Path::new(path)) => {
                        report.ok(format!("tor starts {path}"))
                    }
                    None => report.unverified(format!("{place}: that {path} is sad-pt")),
                }
            }
            ["socks4", ..] => report.problem(format!("{place}: sad-pt speaks only socks5")),
            [_, address, ..] if is_remote(address) => report.note(format!(
                "{place}: as far as {address}, tor's traffic has no padding"
            )),
            _ => report.unverified(format!("{place}: that sad-pt is what listens there")),
        }
    }
    let only_ours = !lines.is_empty() && config.all(name).count() == lines.len();
    if layout.starter == Starter::Browser && only_ours && config.written(name).count() > lines.len()
    {
        report.note(format!(
            "{}: this switches off Tor Browser's own transports; write `+{name}`",
            config.place(name, lines[0].0)
        ));
    }
}

fn obstacle(path: &str, arguments: &[&str], layout: &Layout, service: &Service) -> Option<String> {
    let folder = layout.folder.as_deref().unwrap_or(Path::new(""));
    let program = folder.join(path);
    if path.starts_with(['"', '\'']) {
        Some("tor takes quotes as part of the file's name; use a path that needs none".into())
    } else if !is_program(&program) {
        Some(
            match arguments.iter().any(|word| word.contains(['/', '\\'])) {
                true => "tor cuts the path at a space; move the program".into(),
                false => format!("{path} is not an executable file; tor does not search PATH"),
            },
        )
    } else if folder.to_string_lossy().contains(LAUNCHER_FOLDER)
        && Path::new("/etc/apparmor.d/torbrowser.Tor.tor").exists()
        && !program.starts_with(folder.join(LAUNCHER_TRANSPORTS))
    {
        Some(format!(
            "AppArmor lets this tor run only what is in {LAUNCHER_TRANSPORTS}"
        ))
    } else {
        service.obstacle(&program)
    }
}

fn is_program(path: &Path) -> bool {
    let runs = |path: &Path| {
        path.metadata().is_ok_and(|metadata| {
            #[cfg(unix)]
            if std::os::unix::fs::MetadataExt::mode(&metadata) & 0o111 == 0 {
                return false;
            }
            metadata.is_file()
        })
    };
    runs(path) || cfg!(windows) && runs(&path.with_extension(env::consts::EXE_EXTENSION))
}

/// A program that a torrc names is not ours to run, so its name is all that we go by.
fn is_named_like_us(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.starts_with(env!("CARGO_PKG_NAME")) || env::current_exe().is_ok_and(|own| own == path)
}

fn is_remote(address: &str) -> bool {
    (address.parse::<SocketAddr>()).is_ok_and(|address| !address.ip().is_loopback())
}
