//! The lines that make a tor a bridge, or add our transport to one and leave the rest alone.

use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;

use super::file::Access;
use super::plan::{self, Change, Expected, Kind, Plan};
use super::{Result, block, program};
use crate::cli::tor::{Config, Starter, Tor};
use crate::feature::MissingFeature;
use crate::pt::TRANSPORT;
use crate::pt::state::TOR_DATA_DIRECTORY;

const PLUGINS: &str = "ServerTransportPlugin";
const LISTENERS: &str = "ServerTransportListenAddr";
const FIRST_PORT: u16 = 8443;
/// A private bridge, whose ORPort no client can reach.
const NEW_BRIDGE: [(&str, &str); 5] = [
    ("BridgeRelay", "1"),
    ("PublishServerDescriptor", "0"),
    ("ORPort", "127.0.0.1:auto"),
    ("AssumeReachable", "1"),
    ("ExtORPort", "auto"),
];
const OTHER_PORTS: [&str; 9] = [
    LISTENERS,
    "ORPort",
    "DirPort",
    "ExtORPort",
    "SocksPort",
    "ControlPort",
    "MetricsPort",
    "HTTPTunnelPort",
    "TransPort",
];

pub fn plan(torrc: &Path, named: Option<&Path>, port: Option<u16>) -> Result<Plan> {
    if !cfg!(feature = "bridge") {
        let (task, feature) = ("Running a bridge", "bridge");
        return Err(MissingFeature { task, feature }.into());
    }
    let tor = Tor::find(torrc, named)?;
    let mut change = Change::to(torrc, Kind::Block)?;
    let config = plan::read_draft(&tor, torrc, change.old_bytes())?;
    let is_bridge = config.is_on("BridgeRelay");
    if config.is_on("UseBridges") {
        return Err(
            "this tor uses a bridge, so it cannot be one; name another tor's --torrc".into(),
        );
    } else if !is_bridge && config.all("ORPort").any(|port| port != "0") {
        return Err(
            "this tor is a public relay; a bridge needs a tor of its own, named with --torrc"
                .into(),
        );
    }

    let mut plan = Plan::default();
    let mut added: Vec<(&str, String)> = Vec::new();
    if is_bridge {
        plan.notes = consequences(&config);
    } else {
        let is_needed = |name: &&str| *name != "ExtORPort" || config.last(name).is_none();
        let lines = NEW_BRIDGE.into_iter().filter(|(name, _)| is_needed(name));
        added.extend(lines.map(|(name, value)| (name, value.into())));
        // Without these lines, ones that the operator adds later could make it public.
        change.kind = Kind::Whole;
    }
    let mut copying = Plan::default();
    let program = program::place_for_tor(&mut copying, &tor, torrc, &config)?;
    let running = config.ours(PLUGINS).next().map(|(_, words)| words);
    if running
        .as_ref()
        .is_none_or(|words| words.get(1) == Some(&program.as_str()))
    {
        plan.changes = copying.changes;
        plan.notes.extend(copying.notes);
    }
    if running.is_none() {
        added.push((PLUGINS, format!("{TRANSPORT} exec {program}")));
    }
    let port = match config
        .ours(LISTENERS)
        .next()
        .and_then(|(value, _)| port_in(value))
    {
        Some(present) if port.is_some_and(|port| port != present) => {
            return Err(format!(
                "this bridge has port {present}, which its users' lines name; to move it, edit {LISTENERS}"
            )
            .into());
        }
        Some(present) => present,
        None => {
            let port = choose_port(&config, port)?;
            added.push((LISTENERS, format!("{TRANSPORT} 0.0.0.0:{port}")));
            port
        }
    };
    plan.next = next_steps(&tor, &config, port);
    let (lines, options) = additions(&config, &added);
    if !lines.is_empty() {
        let text = block::append(change.old_bytes(), &lines);
        change = change.writing(text, Access::PUBLIC);
    }
    plan.add_torrc(
        change,
        Expected {
            tor,
            torrc: torrc.into(),
            options,
        },
    )?;
    Ok(plan)
}

/// The lines to write, and the values that their options must then have.
fn additions(
    config: &Config,
    added: &[(&'static str, String)],
) -> (Vec<String>, Vec<(&'static str, Vec<String>)>) {
    let (mut lines, mut options) = (Vec::new(), Vec::new());
    for (name, value) in added {
        let mut values = Vec::new();
        if [PLUGINS, LISTENERS].contains(name) {
            values = plan::values(config, name);
            lines.push(block::option(&format!("+{name}"), value));
        } else {
            // `ORPort 0` may stand above.
            if *name == "ORPort" && config.last(name).is_some() {
                lines.push(format!("/{name}"));
            }
            lines.push(block::option(name, value));
        }
        values.push(value.clone());
        options.push((*name, values));
    }
    (lines, options)
}

/// What an existing bridge's settings mean for our users.
fn consequences(config: &Config) -> Vec<String> {
    let mut notes = vec![
        "This tor is a bridge already. Its keys, ports and publishing stay as they are.".into(),
    ];
    if config.last("PublishServerDescriptor") != Some("0") {
        notes.push(format!(
            "It is published, so tor will also send its {TRANSPORT} line to the bridge authority."
        ));
    }
    notes
}

/// From a value such as `9001 IPv4Only` or `obfs4 [::]:443`.
fn port_in(value: &str) -> Option<u16> {
    (value.split_ascii_whitespace()).find_map(|word| word.rsplit(':').next()?.parse().ok())
}

fn choose_port(config: &Config, asked: Option<u16>) -> Result<u16> {
    let tors = OTHER_PORTS.iter().flat_map(|name| config.all(name));
    let tors: Vec<u16> = tors.filter_map(port_in).collect();
    let is_free = |port: &u16| {
        let is_in_use = |error: std::io::Error| error.kind() == std::io::ErrorKind::AddrInUse;
        !tors.contains(port)
            && !TcpListener::bind((Ipv4Addr::UNSPECIFIED, *port)).is_err_and(is_in_use)
    };
    let mut ports = asked.map_or(FIRST_PORT..=u16::MAX, |port| port..=port);
    Ok(ports
        .find(is_free)
        .ok_or("that port is taken; choose another with --port")?)
}

fn next_steps(tor: &Tor, config: &Config, port: u16) -> String {
    let sudo = if tor.layout.starter == Starter::Unknown {
        ""
    } else {
        "sudo "
    };
    let folder = match config.last("DataDirectory") {
        Some(TOR_DATA_DIRECTORY) => String::new(),
        Some(folder) => format!(" --data-dir \"{folder}\""),
        None => " --data-dir FOLDER".into(),
    };
    format!(
        "Open TCP port {port} in your firewall. {} Then `{sudo}sad-pt bridge-line{folder}` prints the line for your users.",
        program::how_to_restart(tor)
    )
}
