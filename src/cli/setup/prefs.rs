//! Tor Browser's preferences, which Firefox writes one to a line.

use std::collections::HashMap;
use std::path::Path;

use serde_json::Value;

use super::file::{self, Content};
use super::{Result, handshake};
use crate::cli::pasted::FullLine;
use crate::pt::TRANSPORT;

const BRIDGES: &str = "torbrowser.settings.bridges.";
/// `TorBridgeSource.UserProvided`.
const USER_PROVIDED: u8 = 2;

fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split_inclusive(|&byte| byte == b'\n')
}

fn parse(line: &[u8]) -> Option<(String, Value)> {
    let line = str::from_utf8(line)
        .ok()?
        .trim()
        .strip_prefix("user_pref")?;
    let (pair, _comment) = line.trim_start().strip_prefix('(')?.rsplit_once(");")?;
    serde_json::from_str(&format!("[{pair}]")).ok()
}

fn is_about_bridges(line: &[u8]) -> bool {
    let line = String::from_utf8_lossy(line);
    line.contains(BRIDGES) && !line.trim_start().starts_with(['/', '#', '*'])
}

/// `text` with these as its only preferences about bridges. It stays as it is if they already are.
fn replace_bridges(text: &[u8], wanted: &[&[u8]]) -> Vec<u8> {
    let (present, others): (Vec<_>, Vec<_>) = lines(text).partition(|line| is_about_bridges(line));
    if present == wanted {
        return text.into();
    }
    let mut text = others.concat();
    if !text.is_empty() && !text.ends_with(b"\n") {
        text.push(b'\n');
    }
    [text, wanted.concat()].concat()
}

pub fn with_bridge(text: &[u8], line: &FullLine) -> Vec<u8> {
    let wanted = [
        ("bridge_strings.0", Value::from(line.to_string())),
        ("enabled", true.into()),
        ("source", USER_PROVIDED.into()),
    ];
    let wanted = wanted.map(|(name, value)| format!("user_pref(\"{BRIDGES}{name}\", {value});\n"));
    replace_bridges(text, &wanted.each_ref().map(String::as_bytes))
}

/// `current` with the bridges of `original`, unless the user has chosen others since.
pub fn without_ours(current: &[u8], original: &[u8]) -> Vec<u8> {
    let is_ours = |(name, value): (String, Value)| {
        name.starts_with(BRIDGES)
            && value
                .as_str()
                .is_some_and(|line| line.split(' ').next() == Some(TRANSPORT))
    };
    if !lines(current).filter_map(parse).any(is_ours) {
        return current.into();
    }
    let earlier: Vec<_> = lines(original)
        .filter(|line| is_about_bridges(line))
        .collect();
    replace_bridges(current, &earlier)
}

/// A profile's preferences as the browser will have them.
pub struct Settings(HashMap<String, Value>);

impl Settings {
    pub fn read(profile: &Path, prefs: &[u8]) -> Result<Self> {
        let path = profile.join("user.js");
        let overrides = file::read(&path)?;
        let overrides = Content::bytes_of(overrides.as_ref());
        if lines(overrides).any(is_about_bridges) {
            return Err(format!(
                "{} would replace the bridge at each start; remove its lines with {BRIDGES}",
                path.display()
            )
            .into());
        }
        Ok(Self(
            lines(prefs)
                .chain(lines(overrides))
                .filter_map(parse)
                .collect(),
        ))
    }

    /// The value as it is written, but for a string's quotes. An unset one is empty.
    fn text(&self, name: &str) -> String {
        match self.0.get(name) {
            Some(Value::String(text)) => text.clone(),
            other => other.map(Value::to_string).unwrap_or_default(),
        }
    }

    pub fn must_allow(&self, line: &FullLine) -> Result<()> {
        let launcher = |name: &str| self.text(&format!("extensions.torlauncher.{name}"));
        let moved = ["torrc_path", "torrc-defaults_path", "pt-startup-dir_path"];
        if launcher("start_tor") == "false" || moved.iter().any(|name| !launcher(name).is_empty()) {
            return Err(
                "this Tor Browser is set to use another tor or torrc (extensions.torlauncher \
                        in about:config); name that torrc with --torrc"
                    .into(),
            );
        }
        let port = line.address.port().to_string();
        let allowed = self.text("torbrowser.settings.firewall.allowed_ports");
        if self.text("torbrowser.settings.firewall.enabled") == "true"
            && !allowed.split(',').any(|allowed| allowed.trim() == port)
        {
            return Err(format!(
                "Tor Browser's firewall setting does not allow the bridge's port {port}; add it \
                 under Settings, Connection, Advanced"
            )
            .into());
        }
        Ok(())
    }

    pub fn proxy(&self) -> Option<String> {
        let text = |name: &str| self.text(&format!("torbrowser.settings.proxy.{name}"));
        let scheme = match text("type").as_str() {
            "0" => "socks4a",
            "1" => "socks5",
            _ => "http",
        };
        let login = Some(text("username")).filter(|user| !user.is_empty());
        let login = login.map(|user| format!("{user}:{}", text("password")));
        let address = format!("{}:{}", text("address"), text("port"));
        (text("enabled") == "true")
            .then(|| handshake::proxy_uri(scheme, login.as_deref(), &address))
    }
}
