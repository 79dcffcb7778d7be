//! `sad-pt status`: shows the totals that a running transport saves.

use std::error::Error;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::clock;
use crate::pt::state::TOR_DATA_DIRECTORY;
use crate::status::{BYTE_STEP, COUNT_STEP, FORMAT, INTERVAL, Status};

/// The flags of `sad-pt status`.
#[derive(clap::Args)]
pub struct Args {
    /// tor's DataDirectory, or arti's state folder
    #[arg(long, value_name = "FOLDER", default_value = TOR_DATA_DIRECTORY)]
    data_dir: PathBuf,
    /// How to print the totals
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Prometheus,
}

/// Prints the totals, and fails if the transport has stopped saving them.
pub fn run(args: Args) -> Result<(), Box<dyn Error>> {
    let status = newest(&args.data_dir)?;
    let age = clock::unix_time().as_secs().saturating_sub(status.updated);
    let text = match args.format {
        Format::Text => text(&status, age),
        Format::Json => serde_json::to_string_pretty(&status)? + "\n",
        Format::Prometheus => prometheus(&status),
    };
    io::stdout().write_all(text.as_bytes())?;
    if age > INTERVAL.as_secs() + 60 {
        return Err("these totals are old: the transport is not running, or cannot write to its state folder".into());
    }
    Ok(())
}

/// A data directory that served both roles in turn holds a file of each.
fn newest(data_dir: &Path) -> Result<Status, String> {
    let mut found = Vec::new();
    // tor's transports share pt_state; arti gives each a folder in it.
    for folder in ["pt_state", "pt_state/sad-pt"] {
        for role in ["bridge", "client"] {
            let path = data_dir
                .join(folder)
                .join(format!("sad_{role}_status.json"));
            match fs::read(&path) {
                Ok(bytes) => found.push(parse(&bytes).ok_or_else(|| {
                    format!("{} is damaged, or from a later sad-pt", path.display())
                })?),
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                Err(error) => {
                    return Err(format!(
                        "cannot read {}: {error}; run this as tor's user or with sudo",
                        path.display()
                    ));
                }
            }
        }
    }
    found
        .into_iter()
        .max_by_key(|status| status.updated)
        .ok_or_else(|| {
            format!(
                "sad-pt has never run in {}; start tor, or name its DataDirectory with --data-dir",
                data_dir.display()
            )
        })
}

fn parse(bytes: &[u8]) -> Option<Status> {
    let status: Status = serde_json::from_slice(bytes).ok()?;
    // Root may print what tor's user wrote.
    let plain = status
        .backend
        .iter()
        .chain([&status.role])
        .all(|name| name.chars().all(|c| c.is_ascii_lowercase()));
    (status.format == FORMAT && plain).then_some(status)
}

fn text(status: &Status, age: u64) -> String {
    let count = |most: u64| {
        if most == 0 {
            "0".into()
        } else {
            format!("{} to {most}", most.saturating_sub(COUNT_STEP - 1))
        }
    };
    let size = |least: u64| {
        format!(
            "{} to {} MB",
            least / 1_000_000,
            least.saturating_add(BYTE_STEP) / 1_000_000
        )
    };
    let backend = status
        .backend
        .as_ref()
        .map_or(String::new(), |backend| format!("Backend      {backend}\n"));
    format!(
        "Role         {}\n{backend}Connections  {}\nRefusals     {}\nReal data    {}\nPadding      {}\n\
         Totals since the transport started, saved {} min ago and every {} min.\n",
        status.role,
        count(status.connections),
        count(status.refusals),
        size(status.real_bytes),
        size(status.padding_bytes),
        age / 60,
        INTERVAL.as_secs() / 60,
    )
}

fn prometheus(status: &Status) -> String {
    let labels = format!(
        "{{role=\"{}\",backend=\"{}\"}}",
        status.role,
        status.backend.as_deref().unwrap_or_default()
    );
    [
        ("info", "gauge", "The role and the inference backend.", labels.as_str(), 1),
        ("updated_timestamp_seconds", "gauge", "When the totals were saved.", "", status.updated),
        ("connections_total", "counter", "Links opened, rounded up.", "", status.connections),
        ("refusals_total", "counter", "Links refused, rounded up.", "", status.refusals),
        ("real_bytes_total", "counter", "Bytes of tor's stream, rounded down.", "", status.real_bytes),
        ("padding_bytes_total", "counter", "All other bytes of frames, rounded down.", "", status.padding_bytes),
    ]
    .map(|(name, kind, help, labels, value)| {
        format!("# HELP sad_pt_{name} {help}\n# TYPE sad_pt_{name} {kind}\nsad_pt_{name}{labels} {value}\n")
    })
    .concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAVED: &str = r#"{"format":1,"role":"bridge","backend":"cpu","updated":5,
        "connections":16,"refusals":0,"real_bytes":20000000,"padding_bytes":0}"#;

    #[test]
    fn a_saved_file_shows_as_ranges_and_as_metrics() {
        let status = parse(SAVED.as_bytes()).unwrap();
        assert!(
            text(&status, 0)
                .contains("Connections  9 to 16\nRefusals     0\nReal data    20 to 30 MB\n")
        );
        let metrics = prometheus(&status);
        assert!(metrics.contains("\nsad_pt_info{role=\"bridge\",backend=\"cpu\"} 1\n"));
        assert!(metrics.contains(
            "# TYPE sad_pt_real_bytes_total counter\nsad_pt_real_bytes_total 20000000\n"
        ));
    }

    #[test]
    fn a_later_format_or_a_strange_name_is_refused() {
        for (from, to) in [
            ("\"format\":1", "\"format\":2"),
            ("cpu", r#"cpu\"} 1\nforged{a=\""#),
        ] {
            assert_eq!(parse(SAVED.replace(from, to).as_bytes()), None);
        }
    }
}
