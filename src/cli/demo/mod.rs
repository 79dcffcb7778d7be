//! `sad-pt demo`: loads a page through a private Tor network and shows what an observer saw.

mod chart;
mod svg;
mod terminal;

use std::error::Error;
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::{Duration, Instant};
use std::{env, fs};

use tokio::time::{sleep, timeout};

use super::ProfileArgs;
use super::testnet::until_interrupted;
use chart::{Chart, Series, amount};
use sad_infer::{ModelSettings, Models};
use sad_proto::defense::Profile;
use sad_proto::link::FRAME_LEN;
use sad_testnet::web::Site;
use sad_testnet::{
    Access, BridgeOptions, ClientNode, Network, NetworkOptions, Programs, Shaper, Sighting, Tap,
};

const LINK_DELAY: Duration = Duration::from_millis(25);
const RELAY_DELAY: Duration = Duration::from_millis(40);
/// Bytes a second, both ways together, under which a link is at rest. The shipped menus keep up
/// half of this for 30 s or more, which nobody wants to watch.
const TRICKLE: usize = 40 * FRAME_LEN;
const LONGEST_TAIL: Duration = Duration::from_secs(120);

/// The flags of `sad-pt demo`.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    profile: ProfileArgs,
    #[command(flatten)]
    models: ModelSettings,
    /// tor, with tor-gencert beside it [default: $SAD_PT_TOR, else the one on PATH]
    #[arg(long, value_name = "PROGRAM")]
    tor: Option<PathBuf>,
    /// Where to save the chart
    #[arg(long, value_name = "FILE", default_value = "sad-pt-demo.svg")]
    svg: PathBuf,
}

/// Runs the demo. It fails if a single byte of the page is wrong.
pub fn run(args: Args) -> Result<(), Box<dyn Error>> {
    let profile = args.profile.profile()?;
    let programs = Programs::find(args.tor.as_deref(), &env::current_exe()?)?;
    // The bridge would refuse the same, but only after the network has booted.
    Models::load(&args.models)?.plan(profile)?;

    let chart = until_interrupted(record(programs, profile, args.models))?
        .ok_or("interrupted; nothing is left running")?;
    let mut out = io::stdout().lock();
    terminal::draw(&chart, &mut out)?;
    fs::write(&args.svg, svg::draw(&chart)?)
        .map_err(|error| format!("cannot save {}: {error}", args.svg.display()))?;
    writeln!(out, "The chart is saved as {}.", args.svg.display())?;
    Ok(())
}

async fn record(
    programs: Programs,
    profile: Profile,
    models: ModelSettings,
) -> Result<Chart, Box<dyn Error>> {
    let start = Instant::now();
    let progress = |step: &str| {
        let _ = writeln!(
            io::stderr(),
            "{:5.1} s  {step}",
            start.elapsed().as_secs_f64()
        );
    };
    progress("Booting a private Tor network on 127.0.0.1; it never touches the public one");
    let network = Network::boot(
        programs,
        &NetworkOptions {
            relay_delay: RELAY_DELAY,
            folder: None,
        },
        progress,
    )
    .await?;
    progress("Starting a bridge with sad-pt");
    let bridge = network
        .add_bridge(&BridgeOptions {
            models,
            ..Default::default()
        })
        .await?;
    let backend = bridge
        .backend()
        .ok_or("the bridge did not log its backend")?;
    progress(&format!(
        "Connecting a client with {profile}, and one without sad-pt"
    ));
    let (defended, plain) = tokio::try_join!(
        network.add_client(&bridge, Access::Sad(profile), LINK_DELAY),
        network.add_client(&bridge, Access::Plain, LINK_DELAY),
    )?;

    let site = Site::open().await?;
    let without = Visit::make(&site, &plain, |_| ());
    let (with, without) = tokio::try_join!(Visit::make(&site, &defended, progress), without)?;

    let verdict = match profile {
        Profile::Paper { .. } => {
            "paper adds dummies and delays nothing; it does not stop an attacker who retrains."
        }
        Profile::Paced(_) => {
            "paced shows the observer a path through its menu, not the page's bursts. A trickle \
             of padding goes on after the chart, and is not counted."
        }
    };
    let summary = vec![
        format!(
            "All {} of the page arrived intact, in {} files.",
            amount(with.checked as f64),
            site.page().requests.len()
        ),
        format!(
            "On this one load sad-pt cost {:+.0}% data and {:+.0}% time.",
            (total(&with.link) as f64 / total(&without.link) as f64 - 1.0) * 100.0,
            (with.took.div_duration_f64(without.took) - 1.0) * 100.0,
        ),
        verdict.into(),
    ];
    Ok(Chart {
        settings: format!("{profile}, on the {backend} backend"),
        series: vec![
            with.series("The real traffic, at the browser", &with.browser, false),
            with.series("What an observer of the link saw", &with.link, true),
            without.series("The same link without sad-pt", &without.link, false),
        ],
        summary,
    })
}

/// All that the tap has seen, up to the end of a second with no more than a trickle.
async fn until_at_rest(tap: &Tap) -> Vec<Sighting> {
    let mut seen = tap.take();
    loop {
        sleep(Duration::from_secs(1)).await;
        let latest = tap.take();
        seen.extend(&latest);
        if total(&latest) < TRICKLE {
            return seen;
        }
    }
}

fn total(sightings: &[Sighting]) -> usize {
    sightings.iter().map(|sighting| sighting.bytes).sum()
}

/// One load of the page, watched on both sides of tor's client.
struct Visit {
    start: Instant,
    took: Duration,
    checked: usize,
    browser: Vec<Sighting>,
    link: Vec<Sighting>,
}

impl Visit {
    async fn make(
        site: &Site,
        client: &ClientNode,
        progress: impl Fn(&str),
    ) -> Result<Self, Box<dyn Error>> {
        let settle = || timeout(LONGEST_TAIL, until_at_rest(client.tap()));
        progress("Waiting for the link to come to rest after tor's start");
        // tor builds its spare circuits one a second.
        sleep(Duration::from_secs(3)).await;
        settle().await.map_err(|_| "the link never came to rest")?;

        progress("Loading the page and checking every byte");
        let browser = Tap::default();
        let socks = Shaper::open(client.socks(), Duration::ZERO, Some(browser.clone()))?;
        let start = Instant::now();
        let checked = site.load(socks.address()).await?;
        let took = start.elapsed();
        progress("Waiting for the link to come to rest again");
        let link = settle()
            .await
            .map_err(|_| "the padding did not slow down")?;
        Ok(Self {
            start,
            took,
            checked,
            browser: browser.take(),
            link,
        })
    }

    fn series(&self, title: &'static str, sightings: &[Sighting], defended: bool) -> Series {
        let since_start = |sighting: &Sighting| {
            sighting
                .time
                .saturating_duration_since(self.start)
                .as_secs_f64()
        };
        Series {
            title,
            defended,
            loaded: self.took.as_secs_f64(),
            bursts: sightings
                .iter()
                .map(|sighting| (since_start(sighting), sighting.upstream, sighting.bytes))
                .collect(),
        }
    }
}
