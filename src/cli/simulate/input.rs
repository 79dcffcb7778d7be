//! What the command's first argument stands for.

use std::error::Error;
use std::path::Path;
use std::time::Duration;

use sad_sim::{Company, Page, Runs, Spreads, TraceFile, Usage, choose_pages, pages};

use super::args::{Args, UsageArgs};

const PAGE_ENDINGS: [&str; 4] = ["har", "json", "jsonl", "gz"];
const WORDS: &str = "generated, download, upload, video, poll, chat or idle";

pub enum Input {
    Traces(Box<TraceFile>),
    Runs(Runs),
}

impl Input {
    pub fn open(args: &Args) -> Result<Self, Box<dyn Error>> {
        // As when a shell has made two files of `*.har`.
        if let Some(output) = args.outputs().find(|output| holds_pages(output)) {
            let output = output.display();
            return Err(format!(
                "{output} cannot take traces; name an .npz, and give several pages as their folder"
            )
            .into());
        }
        let spreads = args.spreads.spreads();
        spreads.validate()?;
        let Some(usage) = usage(args)? else {
            if args.usage != UsageArgs::default() || spreads != Spreads::default() {
                return Err("recorded traces take none of the flags for pages and visits".into());
            }
            return Ok(Self::Traces(Box::new(TraceFile::open(&args.input)?)));
        };
        if args.circuit_rtt.is_some() {
            return Err("--circuit-rtt is for recorded traces; use --circuit-delay".into());
        }
        let seed = args.seed;
        Ok(Self::Runs(Runs {
            usage,
            spreads,
            seed,
        }))
    }
}

/// None for a file of traces.
fn usage(args: &Args) -> Result<Option<Usage>, Box<dyn Error>> {
    let (path, flags) = (&args.input, &args.usage);
    let bytes = flags.megabytes.unwrap_or(20) * 1_000_000;
    let length = Duration::from_secs(flags.seconds.unwrap_or(180));
    let usage = match path.to_str().filter(|_| !path.exists()) {
        Some("download") => Usage::Download(bytes),
        Some("upload") => Usage::Upload(bytes),
        Some("video") => Usage::Video(length),
        Some("poll") => Usage::Poll(length),
        Some("chat") => Usage::Chat(length),
        Some("idle") => Usage::Idle(length),
        Some("generated") => {
            // Not the run's seed: that gives fresh visits to the same sites.
            let sites = 0..flags.sites.unwrap_or(100) as i32;
            visits(sites.map(|site| pages::generate(0, site)).collect(), flags)?
        }
        _ if holds_pages(path) => visits(pages::read(std::slice::from_ref(path))?, flags)?,
        Some(word) if path.extension().is_none() => {
            return Err(format!("{word:?} is no file; name one, or say {WORDS}").into());
        }
        _ => return Ok(None),
    };
    let (given, usual) = (args.spreads.spreads(), Spreads::default());
    let of_pages =
        |spreads: Spreads| (spreads.think_scale, spreads.size_scale, spreads.drop_chance);
    let for_pages = of_pages(given) != of_pages(usual)
        || flags.sites.is_some()
        || !flags.year.is_empty()
        || flags.following
        || flags.overlapping
        || flags.tour;
    let (is_pages, is_transfer) = (
        matches!(usage, Usage::Pages(..) | Usage::Tour(..)),
        matches!(usage, Usage::Download(_) | Usage::Upload(_)),
    );
    if for_pages && !is_pages {
        Err("--sites, --year, --following, --overlapping, --tour, --think-scale, --size-scale and --drop-chance are for pages".into())
    } else if flags.megabytes.is_some() && !is_transfer {
        Err("--megabytes is for download and upload".into())
    } else if flags.seconds.is_some() && usage.length().is_none() {
        Err("--seconds is for video, poll, chat, idle and --tour".into())
    } else {
        Ok(Some(usage))
    }
}

fn holds_pages(path: &Path) -> bool {
    let ending = path.extension().unwrap_or_default();
    // A folder, or a pipe, which cannot hold a trace file.
    path.exists() && !path.is_file()
        || PAGE_ENDINGS
            .iter()
            .any(|known| ending.eq_ignore_ascii_case(known))
}

fn visits(pages: Vec<Page>, flags: &UsageArgs) -> Result<Usage, String> {
    let pages = choose_pages(pages, &flags.year, flags.sites.map(|sites| sites as usize))?;
    if flags.tour {
        let length = Duration::from_secs(flags.seconds.unwrap_or(3600));
        return Ok(Usage::Tour(pages.into(), length));
    }
    let company = match (flags.following, flags.overlapping) {
        (true, _) => Company::Following,
        (_, true) => Company::Overlapping,
        _ => Company::Alone,
    };
    Ok(Usage::Pages(pages.into(), company))
}
