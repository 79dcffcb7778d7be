//! `sad-pt status`: says whether the user is protected right now, or whether a bridge serves.

mod bound;
mod folder;
mod metrics;
mod report;
mod routes;
mod text;
mod tor;
mod torrc;
mod transport;

use std::error::Error;
use std::io::{self, Write};
use std::process::ExitCode;
use std::thread::sleep;
use std::time::Duration;

use crate::tor_control::{Endpoint, PASSWORD_VARIABLE};
use folder::FolderArgs;
use report::Report;
use tor::Tor;
use torrc::Torrc;

const WATCH_INTERVAL: Duration = Duration::from_secs(1);

/// The flags of `sad-pt status`.
#[derive(clap::Args)]
#[command(after_help = format!(
    "Exit code: 0 protected, or a bridge that serves; 1 not; 3 could not be verified.\n\
     A control port's password, if it has no cookie, goes in {PASSWORD_VARIABLE}."
))]
pub struct Args {
    #[command(flatten)]
    folder: FolderArgs,
    /// tor's control port or socket, if it is in no usual place: PORT, ADDRESS:PORT or a path
    #[arg(long, value_name = "WHERE")]
    control: Option<Endpoint>,
    /// How to print the answer
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// Keep looking, and print the answer again whenever it changes
    #[arg(long)]
    watch: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Prometheus,
}

/// Prints the answer, and returns its exit code.
pub fn run(args: &Args) -> Result<ExitCode, Box<dyn Error>> {
    let mut tor = Tor::new(args.control.clone());
    let data_dir = args.folder.data_dir(&mut tor)?;
    let (mut torrc, mut shown) = (Torrc::default(), None);
    loop {
        let report = Report::new(&data_dir, &mut tor, &mut torrc);
        let code = report.exit_code();
        if shown.as_ref() != Some(&report) {
            let text = match args.format {
                Format::Text if shown.is_some() => format!("\n{}", text::of(&report)),
                Format::Text => text::of(&report),
                Format::Json if args.watch => format!("{}\n", report.to_json()?),
                Format::Json => format!("{:#}\n", report.to_json()?),
                Format::Prometheus => metrics::of(&report),
            };
            match io::stdout().write_all(text.as_bytes()) {
                Err(error) if error.kind() == io::ErrorKind::BrokenPipe => return Ok(code),
                outcome => outcome?,
            }
        }
        if !args.watch {
            return Ok(code);
        }
        shown = Some(report);
        sleep(WATCH_INTERVAL);
    }
}
