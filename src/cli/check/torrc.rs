//! Reads a torrc by the rules of tor's manual: comments, continued lines, quotes and `%include`.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::pt::TRANSPORT;

const MAX_FILE: u64 = 1 << 20;
const MAX_FILES: usize = 64;
/// Options that decide whether a client is protected. tor also takes any start of a name for it.
const DECISIVE: [&str; 5] = [
    "Bridge",
    "UseBridges",
    "ClientTransportPlugin",
    "ClientPreferIPv6ORPort",
    "ClientUseIPv4",
];

/// One option that is in force.
pub(super) struct TorrcEntry {
    /// Its file and line.
    pub place: String,
    name: String,
    pub value: String,
}

#[derive(Default)]
pub(super) struct Torrc {
    entries: Vec<TorrcEntry>,
    files_read: usize,
}

impl Torrc {
    pub fn read(path: &Path) -> Result<Self, String> {
        let mut torrc = Self::default();
        torrc.add_file(path)?;
        Ok(torrc)
    }

    pub fn all(&self, name: &str) -> impl Iterator<Item = &TorrcEntry> {
        self.entries
            .iter()
            .filter(move |entry| entry.name.eq_ignore_ascii_case(name))
    }

    /// The value that counts, of an option that has one.
    pub fn last(&self, name: &str) -> Option<&str> {
        self.all(name).last().map(|entry| entry.value.as_str())
    }

    pub fn is_on(&self, name: &str) -> bool {
        self.last(name) == Some("1")
    }

    /// The entries whose first word names our transport, with the words after it.
    pub fn ours<'a>(
        &'a self,
        name: &'a str,
    ) -> impl Iterator<Item = (&'a TorrcEntry, Vec<&'a str>)> {
        self.all(name).filter_map(|entry| {
            let mut words = entry.value.split_ascii_whitespace();
            words
                .next()?
                .split(',')
                .any(|transport| transport == TRANSPORT)
                .then(|| (entry, words.collect()))
        })
    }

    pub fn or_ports(&self) -> impl Iterator<Item = &TorrcEntry> {
        self.all("ORPort").filter(|entry| entry.value != "0")
    }

    fn add_file(&mut self, path: &Path) -> Result<(), String> {
        let refuse = |problem: &dyn std::fmt::Display| format!("{}: {problem}", path.display());
        self.files_read += 1;
        if self.files_read > MAX_FILES {
            return Err(refuse(&format!(
                "over {MAX_FILES} files are included; does one include itself?"
            )));
        }
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(MAX_FILE + 1).read_to_end(&mut bytes))
            .map_err(|error| refuse(&error))?;
        if bytes.len() as u64 > MAX_FILE {
            return Err(refuse(&"it is over 1 MiB, which no torrc is"));
        }
        if bytes.contains(&0) || bytes.starts_with("\u{feff}".as_bytes()) {
            return Err(refuse(
                &"tor cannot read its encoding; save it as UTF-8 without a BOM",
            ));
        }
        if bytes.contains(&b'\r') && !bytes.contains(&b'\n') {
            return Err(refuse(
                &"tor sees it as one line; save it with Unix or Windows line ends",
            ));
        }

        let mut text = String::from_utf8_lossy(&bytes).into_owned();
        if cfg!(windows) {
            text.retain(|c| c != '\r');
        }
        let mut lines = text.split('\n').zip(1..);
        while let Some((first, number)) = lines.next() {
            let line = continued(first, lines.by_ref().map(|(line, _)| line));
            let line = line.trim_ascii();
            let (name, value) = line.split_once([' ', '\t']).unwrap_or((line, ""));
            self.add_option(
                format!("{}, line {number}", path.display()),
                name,
                unquoted(value.trim_ascii()),
            )?;
        }
        Ok(())
    }

    fn add_option(&mut self, place: String, name: &str, value: String) -> Result<(), String> {
        // Text from a web page brings these. Elsewhere a value may hold them rightly.
        let keywords = if name.contains("Transport") {
            &value
        } else {
            ""
        };
        if let Some(unseen) = name.chars().chain(keywords.chars()).find(is_unseen) {
            return Err(format!(
                "{place}: it holds U+{:04X}, which looks like a space or like nothing; type the line anew",
                u32::from(unseen)
            ));
        }
        let start = name.trim_start_matches(['+', '/']).to_ascii_lowercase();
        let abbreviates = |full: &&str| {
            (1..full.len()).contains(&start.len()) && full.to_ascii_lowercase().starts_with(&start)
        };
        if let Some(full) = DECISIVE.into_iter().find(abbreviates) {
            return Err(format!(
                "{place}: tor guesses at a name that is cut short; write {full} in full"
            ));
        }
        if name == "%include" {
            let files =
                included(&value).map_err(|cause| format!("{place}: cannot include it: {cause}"))?;
            files.iter().try_for_each(|file| self.add_file(file))?;
        } else if let Some(cleared) = name.strip_prefix('/') {
            self.entries
                .retain(|entry| !entry.name.eq_ignore_ascii_case(cleared));
        } else if name.contains(|c: char| !c.is_ascii_alphanumeric() && !"+_".contains(c)) {
            return Err(format!(
                "{place}: tor knows no such option; write `Name value`, and join a wrapped line to the one above"
            ));
        } else if !name.is_empty() {
            self.entries.push(TorrcEntry {
                place,
                name: name.trim_start_matches('+').into(),
                value,
            });
        }
        Ok(())
    }
}

fn is_unseen(c: &char) -> bool {
    !c.is_ascii() && c.is_whitespace() || ['\u{ad}', '\u{200b}', '\u{feff}'].contains(c)
}

/// After one `\`, a comment joins the next line too.
fn continued<'a>(first: &str, rest: impl Iterator<Item = &'a str>) -> String {
    let Some(start) = first
        .strip_suffix('\\')
        .filter(|_| uncommented(first) == first)
    else {
        return uncommented(first).to_owned();
    };
    let mut joined = start.to_owned();
    for line in rest {
        match line
            .split_once('#')
            .map(|(text, _)| text)
            .or(line.strip_suffix('\\'))
        {
            Some(text) => joined += text,
            None => return joined + line,
        }
    }
    joined
}

fn uncommented(line: &str) -> &str {
    let mut quoted = false;
    let comment = line.find(|c| {
        quoted ^= c == '"';
        c == '#' && !quoted
    });
    &line[..comment.unwrap_or(line.len())]
}

fn unquoted(value: &str) -> String {
    match value
        .strip_prefix('"')
        .and_then(|rest| rest.strip_suffix('"'))
    {
        Some(inside) => inside.replace(r"\\", r"\"),
        None => value.into(),
    }
}

/// The files that a path, a folder or a pattern stands for, in tor's order.
fn included(pattern: &str) -> Result<Vec<PathBuf>, Box<dyn std::error::Error>> {
    let mut matches = vec![PathBuf::from(pattern)];
    if pattern.contains(['*', '?']) {
        let options = glob::MatchOptions {
            require_literal_leading_dot: true,
            ..glob::MatchOptions::new()
        };
        matches = glob::glob_with(pattern, options)?.collect::<Result<_, _>>()?;
    }
    let mut files = Vec::new();
    for path in matches {
        if !path.is_dir() {
            files.push(path);
            continue;
        }
        let mut entries = fs::read_dir(path)?.collect::<Result<Vec<_>, _>>()?;
        entries.retain(|entry| {
            entry.path().is_file() && !entry.file_name().to_string_lossy().starts_with('.')
        });
        entries.sort_by_key(fs::DirEntry::file_name);
        files.extend(entries.iter().map(fs::DirEntry::path));
    }
    Ok(files)
}
