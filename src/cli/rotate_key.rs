//! `sad-pt rotate-key`: a new key, while the old line works for a chosen time.

use std::error::Error;
use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;
use std::thread;
use std::time::{Duration, Instant};

use super::bridge_line::{KEY, TEMPLATE, remedy};
use crate::clock;
use crate::managed::rotation::{MAX_KEEP, Rotation, rotate};
use crate::pt::state::{StateFolder, TOR_DATA_DIRECTORY};

/// A running bridge looks at its key every second.
const TAKE_UP: Duration = Duration::from_secs(5);
const UNITS: [(&str, u64); 5] = [
    ("week", 7 * 86_400),
    ("day", 86_400),
    ("hour", 3600),
    ("minute", 60),
    ("second", 1),
];

/// The flags of `sad-pt rotate-key`.
#[derive(clap::Args)]
pub struct Args {
    /// The longest that any earlier line still works, such as 30d or 12h; 0 ends them all now
    #[arg(long, value_name = "TIME", value_parser = duration, allow_hyphen_values = true)]
    keep: Duration,
    /// tor's DataDirectory
    #[arg(long, value_name = "FOLDER", default_value = TOR_DATA_DIRECTORY)]
    data_dir: PathBuf,
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    let text = text.trim().to_ascii_lowercase();
    let unit = text.trim_start_matches(|c: char| c.is_ascii_digit());
    let count = text[..text.len() - unit.len()].parse::<u64>().ok();
    let seconds = match (count, unit.trim()) {
        (Some(0), "") => Some(0),
        (None, _) | (_, "") => None,
        (Some(count), unit) => (UNITS.iter())
            .find(|(name, _)| format!("{name}s").starts_with(unit))
            .and_then(|(_, seconds)| count.checked_mul(*seconds)),
    };
    (seconds.map(Duration::from_secs))
        .filter(|&time| time <= MAX_KEEP)
        .ok_or(
            "give 0, or a whole number with s, m (minutes), h, d or w, such as 30d; at most 3650d",
        )
}

/// Changes the key, and says what works from now on.
pub fn run(args: Args) -> Result<(), Box<dyn Error>> {
    let folder = args.data_dir.join("pt_state");
    if let Err(error) = fs::metadata(args.data_dir.join(KEY)) {
        let remedy = remedy(&error);
        return Err(format!("found no key in {}: {error}; {remedy}", folder.display()).into());
    }
    let state = StateFolder::open(&folder)?;
    let Rotation { key, kept } = rotate(&state, args.keep, clock::unix_time())?;

    let mut out = io::stdout().lock();
    writeln!(
        out,
        "Made a new key. Back it up, and hand out what `sad-pt bridge-line` now prints."
    )?;
    match kept.split_last() {
        Some((last, earlier)) => {
            writeln!(out, "The old line works for {}.", in_words(*last))?;
            for left in earlier {
                writeln!(out, "An earlier line works for {}.", in_words(*left))?;
            }
        }
        None => writeln!(
            out,
            "No old line is kept. Links that are open stay until tor restarts."
        )?,
    }
    let (start, key) = (Instant::now(), key.encode());
    let template = args.data_dir.join(TEMPLATE);
    while !fs::read_to_string(&template).is_ok_and(|text| text.contains(&key)) {
        if start.elapsed() > TAKE_UP {
            writeln!(
                out,
                "No running bridge has taken this up yet: it holds once tor is restarted."
            )?;
            return Ok(());
        }
        thread::sleep(Duration::from_millis(50));
    }
    writeln!(
        out,
        "The running bridge has taken this up; it needs no restart."
    )?;
    Ok(())
}

/// In the largest unit that loses nothing, or else that it holds ten times, rounded down.
fn in_words(time: Duration) -> String {
    let seconds = time.as_secs();
    let fits = |&(_, unit): &(&str, u64)| {
        seconds >= unit && seconds.is_multiple_of(unit) || seconds >= 10 * unit
    };
    let (name, unit) = UNITS
        .into_iter()
        .skip(1)
        .find(fits)
        .unwrap_or(("second", 1));
    match seconds / unit {
        1 => format!("1 {name}"),
        count => format!("{count} {name}s"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_needs_its_unit_and_is_said_back() {
        for (text, words) in [
            ("30d", "30 days"),
            ("2 Weeks", "14 days"),
            ("36h", "36 hours"),
            ("60min", "1 hour"),
            ("90s", "90 seconds"),
            ("0", "0 seconds"),
        ] {
            assert_eq!(duration(text).map(in_words).as_deref(), Ok(words));
        }
        for text in [
            "",
            "30",
            "d",
            "-1d",
            "1.5d",
            "1month",
            "5ms",
            "3651d",
            "99999999999999999w",
        ] {
            assert!(duration(text).is_err(), "{text}");
        }
    }
}
