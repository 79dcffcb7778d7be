//! Arti's `[bridges]` table. The rest of its file stays as it is written.

use std::env;
use std::path::{Path, PathBuf};

use toml_edit::{Array, DocumentMut, InlineTable, Item, Table, Value, value};

use super::file::{self, Access, Content};
use super::handshake::Way;
use super::plan::{Change, Kind, Plan};
use super::{Result, program};
use crate::cli::pasted::FullLine;
use crate::pt::TRANSPORT;

/// The file that Arti reads by default, if it exists or Arti is installed.
pub fn search() -> Option<PathBuf> {
    let from = |name| {
        env::var_os(name)
            .map(PathBuf::from)
            .filter(|path| path.is_absolute())
    };
    let folder = if cfg!(windows) {
        from("APPDATA")?.join(r"torproject\Arti\config")
    } else if cfg!(target_os = "macos") {
        env::home_dir()?.join("Library/Application Support/org.torproject.Arti")
    } else {
        from("XDG_CONFIG_HOME")
            .or_else(|| Some(env::home_dir()?.join(".config")))?
            .join("arti")
    };
    let program = format!("arti{}", env::consts::EXE_SUFFIX);
    let folders = env::var_os("PATH").unwrap_or_default();
    let is_installed = env::split_paths(&folders).any(|folder| folder.join(&program).is_file());
    Some(folder.join("arti.toml")).filter(|file| is_installed || file.is_file())
}

pub fn plan(path: &Path, line: &FullLine) -> Result<(Plan, Way)> {
    if line.fingerprint.is_none() {
        return Err(
            "Arti needs the bridge's fingerprint; ask its operator for the whole line".into(),
        );
    }
    let change = Change::to(path, Kind::Whole)?;
    let mut document = parse(path, change.old_bytes())?;
    let mut proxy = proxy_in(&document);
    for later in later_files(path) {
        let document = parse(&later, Content::bytes_of(file::read(&later)?.as_ref()))?;
        if document.contains_key("bridges") {
            let later = later.display();
            return Err(format!("{later} would override the bridge; remove its [bridges]").into());
        }
        proxy = proxy_in(&document).or(proxy);
    }
    let mut plan = Plan {
        next: format!(
            "Arti cannot be asked to verify a file, so watch its start: `arti proxy -c \"{}\"` must \
             log `connected with`.",
            path.display()
        ),
        ..Plan::default()
    };
    let program = program::place_for_arti(&mut plan, path)?;
    let program = program
        .to_str()
        .ok_or("the home folder's name is not UTF-8")?;
    set_bridge(&mut document, line, program)
        .ok_or_else(|| format!("{}: [bridges] is not as Arti takes it", path.display()))?;
    plan.add(change.writing(document.to_string().into(), Access::PRIVATE));
    Ok((
        plan,
        Way {
            proxy,
            ..Way::default()
        },
    ))
}

fn parse(path: &Path, bytes: &[u8]) -> Result<DocumentMut> {
    let parse = || Result::<_>::Ok(str::from_utf8(bytes)?.parse()?);
    Ok(parse().map_err(|error| format!("{}: {error}", path.display()))?)
}

/// By default Arti reads these after `arti.toml`.
fn later_files(path: &Path) -> Vec<PathBuf> {
    let entries = path
        .with_file_name("arti.d")
        .read_dir()
        .into_iter()
        .flatten()
        .flatten();
    let mut files: Vec<PathBuf> = entries.map(|entry| entry.path()).collect();
    files.retain(|file| file.extension().is_some_and(|ending| ending == "toml"));
    files.sort();
    files
}

fn proxy_in(document: &DocumentMut) -> Option<String> {
    let uri = document.get("channel")?.get("outbound_proxy")?.as_str()?;
    (!uri.is_empty()).then(|| uri.replacen("socks5h:", "socks5:", 1))
}

fn set_bridge(document: &mut DocumentMut, line: &FullLine, program: &str) -> Option<()> {
    let item = document.entry("bridges").or_insert_with(toml_edit::table);
    if !item.is_table() {
        *item = std::mem::take(item).into_table().ok()?.into();
    }
    let bridges = item.as_table_mut()?;
    bridges["enabled"] = value(true);
    bridges["bridges"] = value(Array::from_iter([line.to_string()]));

    let mut transports = match bridges.remove("transports") {
        Some(Item::Value(Value::Array(list))) if list.is_empty() => Default::default(),
        Some(item) => item.into_array_of_tables().ok()?,
        None => Default::default(),
    };
    for transport in transports.iter_mut() {
        let protocols = transport.get_mut("protocols")?.as_array_mut()?;
        protocols.retain(|name| name.as_str() != Some(TRANSPORT));
    }
    transports.retain(|transport| {
        transport["protocols"]
            .as_array()
            .is_some_and(|names| !names.is_empty())
    });
    let mut ours = Table::new();
    ours["protocols"] = value(Array::from_iter([TRANSPORT]));
    // Arti would expand `$` in a plain string.
    ours["path"] = value(InlineTable::from_iter([("literal", program)]));
    transports.push(ours);
    bridges.insert("transports", transports.into());
    Some(())
}
