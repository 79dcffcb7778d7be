//! The command's flags.

use std::fs;
use std::num::NonZeroU64;
use std::path::{Path, PathBuf, absolute, is_separator};
use std::time::Duration;

use clap::value_parser;
use sad_infer::ModelSettings;
use sad_proto::defense::Profile;
use sad_sim::{LogNormal, MAX_DELAY, NetworkPath, Spreads};

use crate::cli::profile_args::ProfileArgs;
use crate::settings::{parse_bits, parse_rate};

/// The arguments of `sad-pt simulate`.
#[derive(clap::Args)]
pub struct Args {
    /// Traces (.npz); pages (.har, .jsonl, .gz, or a folder of them); or one of the words
    /// generated, download, upload, video, poll, chat and idle
    #[arg(value_name = "IN")]
    pub input: PathBuf,
    /// Where the defended traces go
    #[arg(value_name = "OUT.npz")]
    pub output: Option<PathBuf>,
    /// For paced: also write each load's picks, episode starts and lone frames
    #[arg(long, value_name = "PICKS.npz")]
    pub picks: Option<PathBuf>,
    /// Print the costs as JSON
    #[arg(long)]
    pub json: bool,
    /// The same seed gives the same output
    #[arg(long, default_value_t = 0)]
    pub seed: u64,
    #[command(flatten)]
    pub profile: ProfileArgs,
    /// Have each end cap itself at this rate on the wire, such as 20Mbit
    #[arg(long, value_name = "RATE", value_parser = parse_rate)]
    pub max_rate: Option<u32>,
    #[command(flatten)]
    pub models: ModelSettings,

    /// Round trip between client and bridge
    #[arg(long, value_name = "SECONDS", default_value = "0.05", value_parser = delay, help_heading = "The link")]
    pub link_rtt: Duration,
    /// What the link carries each way, such as 8Mbit [default: no limit]
    #[arg(long, value_name = "RATE", value_parser = parse_bits, help_heading = "The link")]
    link_rate: Option<NonZeroU64>,
    /// What it carries from the client, if that differs
    #[arg(long, value_name = "RATE", value_parser = parse_bits, help_heading = "The link")]
    uplink_rate: Option<NonZeroU64>,
    /// How much a link with a rate queues before the sender's socket is full
    #[arg(long, value_name = "SECONDS", default_value = "0.1", value_parser = delay, help_heading = "The link")]
    link_queue: Duration,

    /// Round trip between client and web server [default: 0.4]
    #[arg(long, value_name = "SECONDS", value_parser = delay, help_heading = "Recorded traces")]
    pub circuit_rtt: Option<Duration>,

    #[command(flatten)]
    pub usage: UsageArgs,
    #[command(flatten)]
    pub spreads: SpreadArgs,
}

#[derive(clap::Args, Default, PartialEq)]
#[command(next_help_heading = "Pages and other uses")]
pub struct UsageArgs {
    /// Visits to each page, or runs of another use [default: 1]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    pub visits: Option<u32>,
    /// Take one load each of the first N sites [default: every load; 100 if generated]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=100_000))]
    pub sites: Option<u32>,
    /// Take only loads of this year; if repeated, the years share the sites evenly
    #[arg(long)]
    pub year: Vec<u16>,
    /// Visit a random page first, and begin each up to 30 s after it has loaded
    #[arg(long, conflicts_with = "overlapping")]
    pub following: bool,
    /// Visit a random page first, and begin each up to 5 s after it has begun
    #[arg(long)]
    pub overlapping: bool,
    /// Visit the pages in a random order on one link, one every 30 s, with stragglers between
    #[arg(long, conflicts_with_all = ["following", "overlapping"])]
    pub tour: bool,
    /// The size of a download or an upload [default: 20]
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..=10_000))]
    pub megabytes: Option<u64>,
    /// The length of video, poll, chat or idle [default: 180], or of a tour [default: 3600]
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..=36_000))]
    pub seconds: Option<u64>,
    /// Also write the same visits with no defense
    #[arg(long, value_name = "PLAIN.npz")]
    pub undefended: Option<PathBuf>,
    /// With --json: also list each run's bytes and seconds
    #[arg(long, requires = "json")]
    pub each: bool,
    /// With --picks: skip the undefended runs, and so the costs
    #[arg(long, requires = "picks", conflicts_with_all = ["json", "undefended"])]
    pub no_costs: bool,
}

#[derive(clap::Args, PartialEq)]
#[command(next_help_heading = "How visits differ (each log-normal, as MEDIAN,SIGMA)")]
pub struct SpreadArgs {
    /// Seconds from the bridge to the server and back
    #[arg(long, value_name = "SPREAD", default_value_t = Spreads::default().circuit_delay)]
    circuit_delay: LogNormal,
    /// Cells a second through the circuit's bottleneck
    #[arg(long, value_name = "SPREAD", default_value_t = Spreads::default().circuit_rate)]
    circuit_rate: LogNormal,
    /// Set both of those sigmas to 0
    #[arg(long)]
    circuits_alike: bool,
    /// One factor on all of a page's think times
    #[arg(long, value_name = "SPREAD", default_value_t = Spreads::default().think_scale)]
    think_scale: LogNormal,
    /// A factor on each image, media, xhr and document
    #[arg(long, value_name = "SPREAD", default_value_t = Spreads::default().size_scale)]
    size_scale: LogNormal,
    /// Seconds that a server takes to accept a connection
    #[arg(long, value_name = "SPREAD", default_value_t = Spreads::default().connect_wait)]
    connect_wait: LogNormal,
    /// Seconds that it takes to begin a response
    #[arg(long, value_name = "SPREAD", default_value_t = Spreads::default().server_wait)]
    server_wait: LogNormal,
    /// The chance that a later request to a third party is not made
    #[arg(long, value_name = "CHANCE", default_value_t = Spreads::default().drop_chance)]
    drop_chance: f64,
}

fn delay(text: &str) -> Result<Duration, String> {
    let seconds = text.parse().ok().filter(|s| (0.0..=MAX_DELAY).contains(s));
    let seconds = seconds.ok_or(format!("expected seconds from 0 to {MAX_DELAY}"))?;
    Ok(Duration::from_secs_f64(seconds))
}

/// One spelling for all names of a file, which need not exist yet.
fn resolved(path: &Path) -> PathBuf {
    let in_folder = || {
        let path = absolute(path).ok()?;
        Some(
            fs::canonicalize(path.parent()?)
                .ok()?
                .join(path.file_name()?),
        )
    };
    fs::canonicalize(path)
        .ok()
        .or_else(in_folder)
        .unwrap_or(path.into())
}

impl Args {
    /// Refuses what would lose a file, or be ignored.
    pub fn check(&self, profile: Profile) -> Result<(), &'static str> {
        let files: Vec<_> = (self.outputs().chain([&self.input]))
            .map(|path| resolved(path))
            .collect();
        if (0..files.len()).any(|place| files[..place].contains(&files[place])) {
            Err("the input and each output need a file of their own")
        } else if self
            .outputs()
            .any(|path| path.to_string_lossy().ends_with(is_separator))
        {
            Err("an output is a file, not a folder")
        } else if self.picks.is_some() && !matches!(profile, Profile::Paced(_)) {
            Err("only the paced profile has picks")
        } else {
            Ok(())
        }
    }

    pub fn outputs(&self) -> impl Iterator<Item = &PathBuf> {
        [&self.output, &self.picks, &self.usage.undefended]
            .into_iter()
            .flatten()
    }

    pub fn path(&self) -> NetworkPath {
        NetworkPath {
            round_trip: self.link_rtt,
            rates: [self.uplink_rate.or(self.link_rate), self.link_rate],
            queue: self.link_queue,
        }
    }
}

impl SpreadArgs {
    pub fn spreads(&self) -> Spreads {
        let spreads = Spreads {
            circuit_delay: self.circuit_delay,
            circuit_rate: self.circuit_rate,
            think_scale: self.think_scale,
            size_scale: self.size_scale,
            connect_wait: self.connect_wait,
            server_wait: self.server_wait,
            drop_chance: self.drop_chance,
        };
        match self.circuits_alike {
            true => spreads.with_circuits_alike(),
            false => spreads,
        }
    }
}
