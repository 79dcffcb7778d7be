//! What tor answered: its options, its warnings, and the files that it read.

use std::path::{Path, PathBuf};

use super::{Layout, Line};
use crate::pt::TRANSPORT;

/// The options that we set aside in asking, whose values only a search can give.
const HIDDEN: [&str; 2] = ["DataDirectory", "User"];
/// Warnings that our way of asking causes, and the one that ends every refusal.
const NOISE: [&str; 2] = ["running Tor as root", "see warnings above"];

/// Every option as tor has it, defaults included. Sizes are in bytes, and times in seconds.
pub(in crate::cli) struct Config {
    options: Vec<(String, String)>,
    /// In tor's order: the defaults file, the torrc, then what they include.
    pub files: Vec<PathBuf>,
    pub warnings: Vec<String>,
    lines: Vec<Line>,
}

impl Config {
    /// From the output of `--verify-config` and of `--dump-config full`.
    pub fn new(log: &str, dump: &str, layout: &Layout) -> Self {
        let files = files_read(log, layout.folder.as_deref());
        let lines = Line::all_in(&files);
        let dumped = (dump.lines().filter_map(|line| line.split_once(' ')))
            .filter(|(name, _)| !HIDDEN.contains(name));
        let searched = HIDDEN.into_iter().filter_map(|name| {
            let line = lines
                .iter()
                .rfind(|line| line.name.eq_ignore_ascii_case(name))?;
            Some((name, line.rest.as_str()))
        });
        Self {
            options: (dumped.chain(searched))
                .map(|(name, value)| (name.into(), layout.fill_in(&unescaped(value))))
                .collect(),
            files,
            warnings: warnings(log),
            lines,
        }
    }

    /// The values of an option, by its name as tor spells it.
    pub fn all<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        (self.options.iter())
            .filter(move |(option, value)| option == name && !value.is_empty())
            .map(|(_, value)| value.as_str())
    }

    /// The value of an option that has one.
    pub fn last<'a>(&'a self, name: &'a str) -> Option<&'a str> {
        self.all(name).last()
    }

    pub fn is_on(&self, name: &str) -> bool {
        self.last(name) == Some("1")
    }

    /// The values whose first word names our transport, each with the words after that.
    pub fn ours<'a>(&'a self, name: &'a str) -> impl Iterator<Item = (&'a str, Vec<&'a str>)> {
        self.all(name).filter_map(|value| {
            let mut words = value.split_ascii_whitespace();
            let is_ours = words.next()?.split(',').any(|name| name == TRANSPORT);
            is_ours.then(|| (value, words.collect()))
        })
    }

    /// `FILE, line N` of the line that most likely gave `name` this value, or else the name.
    pub fn place(&self, name: &str, value: &str) -> String {
        let shared_start = |line: &&Line| {
            let written = line.rest.trim_matches('"').split_ascii_whitespace();
            let words = written.zip(value.split_ascii_whitespace());
            words.take_while(|(written, read)| written == read).count()
        };
        let best = self.written(name).max_by_key(shared_start);
        best.map_or(name, |line| &line.place).into()
    }

    /// The lines that seem to set an option, in force or not. tor also takes the start of a name.
    pub fn written(&self, name: &str) -> impl Iterator<Item = &Line> {
        let name = name.to_ascii_lowercase();
        let is_other = |start: &str| {
            self.options
                .iter()
                .any(|(option, _)| option.eq_ignore_ascii_case(start))
        };
        self.lines.iter().filter(move |line| {
            line.name == name || name.starts_with(&line.name) && !is_other(&line.name)
        })
    }
}

pub(super) fn warnings(log: &str) -> Vec<String> {
    (log.lines())
        .filter_map(|line| line.split_once(" [warn] ").or(line.split_once(" [err] ")))
        .filter(|(_, text)| !NOISE.iter().any(|noise| text.contains(noise)))
        .map(|(_, text)| text.into())
        .collect()
}

pub(super) fn files_read(log: &str, folder: Option<&Path>) -> Vec<PathBuf> {
    (log.lines())
        .filter(|line| line.contains("] Read ") || line.contains("] Including "))
        .filter_map(|line| {
            line.split_once(" configuration file \"")?
                .1
                .strip_suffix("\".")
        })
        .map(|path| folder.unwrap_or(Path::new("")).join(path))
        .collect()
}

/// One dump, in which the options of `changes` replace those of `base`.
pub(super) fn overlaid(base: &str, changes: &str) -> String {
    let is_unchanged = |line: &&str| {
        let name = line.split(' ').next();
        changes.lines().all(|line| line.split(' ').next() != name)
    };
    let lines = base.lines().filter(is_unchanged).chain(changes.lines());
    lines.collect::<Vec<_>>().join("\n")
}

/// tor dumps a value that is not plain as a C string.
fn unescaped(value: &str) -> String {
    let Some(inside) = value
        .strip_prefix('"')
        .and_then(|rest| rest.strip_suffix('"'))
    else {
        return value.into();
    };
    let (mut bytes, mut rest) = (Vec::new(), inside.as_bytes());
    loop {
        let (byte, after) = match rest {
            [
                b'\\',
                a @ b'0'..=b'3',
                b @ b'0'..=b'7',
                c @ b'0'..=b'7',
                after @ ..,
            ] => ((a - b'0') << 6 | (b - b'0') << 3 | (c - b'0'), after),
            [b'\\', b'n', after @ ..] => (b'\n', after),
            [b'\\', b'r', after @ ..] => (b'\r', after),
            [b'\\', b't', after @ ..] => (b'\t', after),
            [b'\\', byte, after @ ..] | [byte, after @ ..] => (*byte, after),
            [] => return String::from_utf8_lossy(&bytes).into(),
        };
        bytes.push(byte);
        rest = after;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_recorded_answer_gives_values_places_and_warnings() {
        let folder = tempfile::tempdir().unwrap();
        let torrc = folder.path().join("torrc");
        let text = "DataDirectory /data # mine\nBridge a 1\n+bridge  a  2\nUseBridg 1\n";
        std::fs::write(&torrc, text).unwrap();
        let log = format!(
            "Jan 02 15:40:49.553 [notice] Read configuration file \"{}\".\n\
             Jan 02 15:40:49.554 [warn] The abbreviation 'UseBridg' is deprecated.\n\
             Jan 02 15:40:49.554 [warn] You are running Tor as root.\n",
            torrc.display()
        );
        let dump = "Bridge a 1\nBridge a  2\nContactInfo \"a#\\\"\\n \\303\\251\"\n\
                    DataDirectory /absent\nEntryNodes\nUseBridges 1\n";
        let config = Config::new(&log, dump, &Layout::default());
        assert_eq!(config.files, [torrc]);
        assert_eq!(config.warnings.len(), 1);
        assert_eq!(config.last("ContactInfo"), Some("a#\"\n é"));
        assert_eq!(config.last("DataDirectory"), Some("/data"));
        assert_eq!(config.last("EntryNodes"), None);
        assert!(config.place("Bridge", "a 1").ends_with("line 2"));
        assert!(config.place("Bridge", "a  2").ends_with("line 3"));
        assert!(config.place("UseBridges", "1").ends_with("line 4"));
        assert_eq!(config.place("NoExec", "1"), "NoExec");
    }
}
