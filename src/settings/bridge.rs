//! A bridge's settings, from `ServerTransportOptions` and the TOML file that `config=` names.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use toml::{Spanned, Value};

use super::size::parse_size;
use super::{Quota, parse_rate};
use sad_infer::ModelSettings;

const NAMES: &str =
    "backend, onnxruntime, models, client-rate, total-rate, max-clients, max-memory, quota";
/// The largest settings file.
const MAX_FILE: usize = 64 * 1024;

/// The least `max-memory`: one link may hold 3 MiB.
const MIN_MEMORY: usize = 8 << 20;

/// Everything that an operator can set.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BridgeSettings {
    /// Which models run, and on what.
    pub models: ModelSettings,
    /// Frames a second to one client's address.
    pub client_rate: Option<u32>,
    /// Frames a second to all clients together.
    pub total_rate: Option<u32>,
    /// Links at once.
    pub max_clients: usize,
    /// Bytes that all links together may hold of tor's streams.
    pub max_memory: usize,
    /// Bytes that all links together may carry in a day or a month.
    pub quota: Option<Quota>,
}

/// A bad setting: where it stands, what is wrong and what would be right.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{place}: {problem}")]
pub struct SettingsError {
    place: String,
    problem: String,
}

impl Default for BridgeSettings {
    fn default() -> Self {
        Self {
            models: ModelSettings::default(),
            client_rate: None,
            total_rate: None,
            max_clients: 10_000,
            max_memory: 256 << 20,
            quota: None,
        }
    }
}

impl BridgeSettings {
    /// Reads tor's options. They override the file that `config` names.
    pub fn from_options(options: &[(String, String)]) -> Result<Self, SettingsError> {
        let error = |problem| SettingsError {
            place: "ServerTransportOptions".into(),
            problem,
        };
        let mut given = BTreeMap::new();
        for (name, value) in options {
            if given.insert(name.as_str(), value.as_str()).is_some() {
                return Err(error(format!("{name} is given twice; keep one")));
            }
        }
        let mut settings = match given.remove("config") {
            Some(path) => Self::from_file(Path::new(path))?,
            None => Self::default(),
        };
        for (name, value) in given {
            settings.set(name, value, Path::new("")).map_err(error)?;
        }
        Ok(settings)
    }

    /// Reads a TOML file. Relative paths in it start at its folder.
    pub fn from_file(path: &Path) -> Result<Self, SettingsError> {
        let text = read_text(path).map_err(|problem| SettingsError {
            place: path.display().to_string(),
            problem,
        })?;
        let text = text.trim_start_matches('\u{feff}');
        let error = |offset: usize, problem| {
            let line = 1 + text
                .bytes()
                .take(offset)
                .filter(|&byte| byte == b'\n')
                .count();
            SettingsError {
                place: format!("{}, line {line}", path.display()),
                problem,
            }
        };
        let table: BTreeMap<Spanned<String>, Value> = toml::from_str(text).map_err(|cause| {
            let problem = format!(
                "{}; write each setting once, as name = 'value'",
                cause.message()
            );
            error(cause.span().map_or(0, |span| span.start), problem)
        })?;
        let mut settings = Self::default();
        let folder = path.parent().unwrap_or(path);
        for (name, value) in table {
            let value = match value {
                Value::String(text) => text,
                Value::Integer(number) => number.to_string(),
                // Valid for no setting, so the message lists what is.
                _ => String::new(),
            };
            let set = settings.set(name.get_ref(), &value, folder);
            set.map_err(|problem| error(name.span().start, problem))?;
        }
        Ok(settings)
    }

    fn set(&mut self, name: &str, value: &str, folder: &Path) -> Result<(), String> {
        let bad = |remedy: &dyn std::fmt::Display| format!("bad {name}: {remedy}");
        let rate = || parse_rate(value).map(Some).map_err(|error| bad(&error));
        let path = || -> Result<Option<PathBuf>, String> {
            match value {
                "" => Err(bad(&"give a path")),
                _ => Ok(Some(folder.join(value))),
            }
        };
        match name {
            "backend" => self.models.backend = value.parse().map_err(|error| bad(&error))?,
            "onnxruntime" => self.models.onnxruntime = path()?,
            "models" => self.models.models = path()?,
            "client-rate" => self.client_rate = rate()?,
            "total-rate" => self.total_rate = rate()?,
            "max-clients" => {
                let count = value.parse().ok().filter(|&count| count > 0);
                self.max_clients = count.ok_or_else(|| bad(&"give a whole number above 0"))?;
            }
            "max-memory" => {
                let remedy = "write a number and MBytes or GBytes, such as 256MBytes, and at least \
                              8MBytes";
                let bytes = parse_size(value).map(|bytes| bytes.try_into().unwrap_or(usize::MAX));
                let bytes = bytes.filter(|&bytes| bytes >= MIN_MEMORY);
                self.max_memory = bytes.ok_or_else(|| bad(&remedy))?;
            }
            "quota" => self.quota = Some(value.parse().map_err(|error| bad(&error))?),
            "profile" | "level" | "injection-rate" | "head-rate" => {
                return Err(format!(
                    "each client chooses {name} on its Bridge line; remove it here"
                ));
            }
            _ => {
                return Err(format!(
                    "unknown setting '{name}': use {NAMES}, or config in the torrc"
                ));
            }
        }
        Ok(())
    }
}

fn read_text(path: &Path) -> Result<String, String> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_FILE as u64 + 1).read_to_end(&mut bytes))
        .map_err(|cause| format!("{cause}; give config= a full path that tor's user may read"))?;
    if bytes.len() > MAX_FILE {
        return Err(format!(
            "it is over {MAX_FILE} bytes; check that config= names the right file"
        ));
    }
    String::from_utf8(bytes).map_err(|_| "it is not UTF-8 text; save it as UTF-8".into())
}

#[cfg(test)]
mod tests {
    use super::*;
    use sad_infer::Backend;

    fn read(file: &[u8], options: &[(&str, &str)]) -> Result<BridgeSettings, String> {
        let folder = tempfile::tempdir().expect("folder");
        let path = folder.path().join("sad.toml");
        std::fs::write(&path, file).expect("write");
        let mut pairs = vec![("config".to_owned(), path.display().to_string())];
        pairs.extend(options.iter().map(|&(k, v)| (k.to_owned(), v.to_owned())));
        BridgeSettings::from_options(&pairs).map_err(|error| error.to_string())
    }

    #[test]
    fn a_windows_file_is_read_and_options_override_it() {
        let file = "\u{feff}backend = 'cpu'\r\n# a note\r\nmodels = 'm'\r\nmax-clients = 7\r\n";
        let settings = read(file.as_bytes(), &[("backend", "builtin")]).expect("settings");
        assert_eq!(
            (settings.models.backend, settings.max_clients),
            (Backend::Builtin, 7)
        );
        let models = settings.models.models.expect("path");
        assert!(models.is_absolute() && models.ends_with("m"));
    }

    #[test]
    fn sizes_have_tors_units() {
        for size in ["512MBytes", "512 MB", "0.5gbytes", "524288 KBytes"] {
            let settings = read(b"", &[("max-memory", size)]).expect(size);
            assert_eq!(settings.max_memory, 512 << 20);
        }
    }

    #[test]
    fn a_slip_in_the_file_gets_its_line_and_the_choices() {
        for (second_line, cause) in [
            (
                "bakend = 'cpu'",
                "unknown setting 'bakend': use backend, onnxruntime",
            ),
            ("backend = 'gpu'", "auto, cuda, cpu and builtin"),
            ("backend = cpu", "name = 'value'"),
            ("total-rate = 20", "such as 20Mbit"),
            ("max-memory = 256", "such as 256MBytes"),
            ("max-memory = '256 Mbit'", "such as 256MBytes"),
            ("max-memory = '1 MB'", "at least 8MBytes"),
            ("quota = '5GBytes'", "such as 500GBytes/month"),
            ("models = true", "give a path"),
            ("[bridge]", "unknown setting 'bridge'"),
            ("level = 'strong'", "Bridge line"),
        ] {
            let file = format!("max-clients = 1\r\n{second_line}\r\n");
            let message = read(file.as_bytes(), &[]).expect_err(second_line);
            assert!(
                message.contains("sad.toml, line 2: ") && message.contains(cause),
                "{message}"
            );
        }
    }

    #[test]
    fn unreadable_files_and_repeated_options_are_named() {
        let refused = |file: &[u8], options| read(file, options).expect_err("refused");
        assert!(refused(b"\xff\xfeb\0", &[]).contains("save it as UTF-8"));
        assert!(refused(&[b' '; MAX_FILE + 1], &[]).contains("over 65536 bytes"));
        assert!(refused(b"", &[("config", "x")]).contains("config is given twice"));
    }
}
