//! The lines that make a client's tor use our bridge and no other.

use std::path::Path;

use super::file::Access;
use super::handshake::Way;
use super::plan::{self, Change, Expected, Kind, Plan};
use super::{Result, block, program};
use crate::cli::pasted::FullLine;
use crate::cli::tor::{Config, Tor};
use crate::pt::TRANSPORT;

pub const PLUGINS: &str = "ClientTransportPlugin";

/// For a tor that is not Tor Browser's.
pub fn plan(torrc: &Path, line: &FullLine, named: Option<&Path>) -> Result<(Plan, Way)> {
    let tor = Tor::find(torrc, named)?;
    let mut plan = Plan {
        next: format!(
            "{} Only programs that use its SOCKS port are protected; Tor Browser has a tor of its own.",
            program::how_to_restart(&tor)
        ),
        ..Plan::default()
    };
    let (_, _, config) = read(&tor, torrc, line)?;
    let program = program::place_for_tor(&mut plan, &tor, torrc, &config)?;
    let way = edit(&mut plan, tor, torrc, &program, line, &[])?;
    Ok((plan, way))
}

/// The torrc, its text less any block of ours, and tor's reading of that with our bridge added.
fn read(tor: &Tor, torrc: &Path, line: &FullLine) -> Result<(Change, Vec<u8>, Config)> {
    let change = Change::to(torrc, Kind::Block)?;
    let theirs = block::remove(change.old_bytes()).unwrap_or_else(|| change.old_bytes().into());
    // tor would refuse a torrc that has `UseBridges 1` and no bridge yet, or a damaged one.
    let with = |lines: &[String]| plan::read_draft(tor, torrc, &block::append(&theirs, lines));
    let config = with(&[format!("+Bridge {line}")]).or_else(|_| with(&only(line)))?;
    Ok((change, theirs, config))
}

fn only(line: &FullLine) -> [String; 2] {
    ["/Bridge".into(), format!("Bridge {line}")]
}

/// `built_in` are the plugins that came with this tor, and must keep working.
pub fn edit(
    plan: &mut Plan,
    tor: Tor,
    torrc: &Path,
    program: &str,
    line: &FullLine,
    built_in: &[String],
) -> Result<Way> {
    let (change, theirs, config) = read(&tor, torrc, line)?;
    if config.all("ORPort").any(|port| port != "0") {
        return Err("this tor is a relay or a bridge, which cannot use a bridge itself".into());
    }
    let bridge = line.to_string();
    for other in config.all("Bridge").filter(|other| *other != bridge) {
        let start: Vec<&str> = other.split_ascii_whitespace().take(2).collect();
        plan.notes
            .push(format!("This sets aside the bridge {}.", start.join(" ")));
    }

    let present = plan::values(&config, PLUGINS);
    let mut plugins = other_plugins(&present, built_in);
    let only_adds = plugins == present;
    let ours = format!("{TRANSPORT} exec {program}");
    plugins.push(ours.clone());
    let mut lines = Vec::new();
    if !config.is_on("UseBridges") {
        lines.push("UseBridges 1".into());
    }
    if only_adds {
        // Without the plus, this line would replace all of the defaults file's.
        lines.push(block::option(&format!("+{PLUGINS}"), &ours));
    } else {
        lines.push(format!("/{PLUGINS}"));
        lines.extend(plugins.iter().map(|plugin| block::option(PLUGINS, plugin)));
    }
    lines.extend(only(line));

    let options = vec![
        ("UseBridges", vec!["1".into()]),
        ("Bridge", vec![bridge]),
        (PLUGINS, plugins),
    ];
    let change = change.writing(block::append(&theirs, &lines), Access::PRIVATE);
    plan.add_torrc(
        change,
        Expected {
            tor,
            torrc: torrc.into(),
            options,
        },
    )?;
    Ok(Way::of(&config))
}

fn transports(plugin: &str) -> impl Iterator<Item = &str> {
    plugin
        .split_ascii_whitespace()
        .next()
        .unwrap_or_default()
        .split(',')
}

/// The plugins that are to stand beside ours.
///
/// SAVECONF copies the built-in ones into the torrc, where an update of Tor Browser does not reach
/// them. So copies that differ from today's give way, and any that are missing come back.
fn other_plugins(present: &[String], built_in: &[String]) -> Vec<String> {
    let overlap = |a: &str, b: &str| transports(a).any(|name| transports(b).any(|it| it == name));
    let is_outdated = |plugin: &String| {
        plugin.contains("PluggableTransports")
            && !built_in.contains(plugin)
            && built_in.iter().any(|current| overlap(plugin, current))
    };
    let without_us = |plugin: &String| {
        let names: Vec<&str> = transports(plugin)
            .filter(|name| *name != TRANSPORT)
            .collect();
        let rest = &plugin[plugin.find([' ', '\t'])?..];
        (!names.is_empty()).then(|| names.join(",") + rest)
    };
    let kept = present.iter().filter(|plugin| !is_outdated(plugin));
    let kept: Vec<String> = kept.filter_map(without_us).collect();
    let missing = (built_in.iter().filter_map(without_us))
        .filter(|plugin| !kept.iter().any(|other| overlap(plugin, other)));
    kept.iter().cloned().chain(missing).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn built_in_plugins_are_renewed_and_the_users_own_stay() {
        let list = |text: &str| text.split(';').map(str::to_owned).collect::<Vec<_>>();
        let built_in =
            "obfs4,meek exec PluggableTransports/new;snowflake exec PluggableTransports/new";
        for (present, others) in [
            (built_in, built_in),
            ("sad exec /usr/bin/sad-pt", built_in),
            ("obfs4 exec PluggableTransports/old;sad exec x", built_in),
            (
                "meek,sad exec /mine -a;own exec PluggableTransports/own",
                "meek exec /mine -a;own exec PluggableTransports/own;snowflake exec PluggableTransports/new",
            ),
        ] {
            assert_eq!(other_plugins(&list(present), &list(built_in)), list(others));
        }
    }
}
