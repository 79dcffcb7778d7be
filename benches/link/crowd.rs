//! Whether a busy bridge keeps its slots.
//!
//! Only the bridge knows its plan. So a few more links run a model with one frame on every tick:
//! on those, the time of each frame says how late its tick was.

use std::fs;
use std::path::Path;
use std::process::{self, Command};
use std::time::{Duration, Instant};

use sad_proto::defense::TICK;
use sad_proto::link::FRAME_LEN;
use tempfile::TempDir;

use crate::args::Args;
use crate::harness::managed;
use crate::harness::models::{write_slow_paper, write_steady};
use crate::pair::{CELL, Pair, carry, in_parallel, quantile, sad_pt};
use crate::table::table;
use crate::tap::{self, StampedRead};
use crate::users::{ARRIVALS, Users};

const PROBES: usize = 4;
pub const PROBE_LINE: &str = "level=custom-light";
/// Frames a second, with one on every tick.
pub const TICK_RATE: u16 = (1000 / TICK.as_millis()) as u16;
const BRIDGES_CORE: &str = "0";
const OTHER_CORE: &str = "1";
/// How often each tor reads and writes. All of them share a core with all the clients.
const STEP: Duration = Duration::from_millis(10);
/// The crowd is watched from when the last has reached the menu's rate for pages, until this age.
const WATCHED: Duration = Duration::from_secs(12);

/// The shipped `standard`, and the probes' model as `custom-light`, with this rate `up`.
pub fn write_models(models: &Path, up: u16) {
    write_steady(models, TICK_RATE, up);
    let (shipped, ours) = (
        Path::new(env!("CARGO_MANIFEST_DIR")).join("models/paced"),
        models.join("paced"),
    );
    let read = |folder: &Path| -> toml::Table {
        fs::read_to_string(folder.join("manifest.toml"))
            .unwrap()
            .parse()
            .unwrap()
    };
    let (theirs, mut manifest) = (read(&shipped), read(&ours));
    let entries = theirs["model"].as_array().unwrap();
    let standard = entries
        .iter()
        .find(|entry| entry["level"].as_str() == Some("standard"))
        .unwrap();
    let file = standard["file"].as_str().unwrap();
    fs::copy(shipped.join(file), ours.join(file)).unwrap();
    manifest["format"] = theirs["format"].clone();
    manifest["model"][0]["level"] = "light".into();
    manifest["model"]
        .as_array_mut()
        .unwrap()
        .push(standard.clone());
    fs::write(ours.join("manifest.toml"), manifest.to_string()).unwrap();
}

fn pin_new_threads(cores: &str) {
    let mut taskset = Command::new("taskset");
    taskset.args(["-cp", cores, &process::id().to_string()]);
    assert!(taskset.output().unwrap().status.success());
}

/// A bridge and a client on these cores.
fn pinned_pair(cores: [&str; 2], options: &str, line: &str) -> Pair {
    let mut cores = cores.into_iter();
    let pinned = |state: &Path| {
        let mut taskset = managed("taskset", state);
        taskset.args(["-c", cores.next().unwrap()]).arg(sad_pt());
        taskset
    };
    Pair::start(pinned, "sad", options, line)
}

pub fn run(args: &Args) {
    table(
        "Clients | Still loading at the end | Mbit/s on the wire | Bridge's share of its core | \
         The clients' of the other | Ticks within 5 ms | Lateness, ms: median, 99%",
    );
    let usual = [300, 800, 1500];
    for &clients in if args.clients.is_empty() {
        &usual[..]
    } else {
        &args.clients
    } {
        measure(args, clients);
    }
}

fn measure(args: &Args, clients: usize) {
    let models = TempDir::new().unwrap();
    write_models(models.path(), 40);
    let options = format!("{} models={}", args.options, models.path().display());
    let pair = pinned_pair([BRIDGES_CORE, OTHER_CORE], &options, "");
    let links: Vec<_> = (0..clients).map(|_| pair.link(pair.address)).collect();
    // A tap that waited behind the clients would take two writes for one.
    pin_new_threads(BRIDGES_CORE);
    let probes = [(); PROBES].map(|()| {
        let (address, tap) = tap::start(pair.address);
        (pair.link_with(address, PROBE_LINE), tap)
    });

    pin_new_threads(OTHER_CORE);
    let mut users = Users::new(&links, args.seed);
    for ((near, far), _) in &probes {
        carry(near, far, 2 * CELL);
    }
    users.play(STEP, 2 * ARRIVALS);
    let (bytes, start, mut loading) = (pair.wire_bytes(), tap::now(), 0);
    let [bridge, client] = pair.cpu_during(|| loading = users.play(STEP, WATCHED));
    let busy = start..tap::now();
    let (bytes, seconds) = (pair.wire_bytes() - bytes, busy.end - busy.start);
    drop(pair);
    pin_new_threads("0-1023");

    let mut late = Vec::new();
    for (_, tap) in probes {
        let [_, mut down] = tap.join().unwrap();
        down.retain(|(time, _)| busy.contains(time));
        late.extend(lateness(&down));
    }
    println!(
        "| {clients} | {loading} | {:.0} | {:.0}% | {:.0}% | {} |",
        8e-6 * bytes as f64 / seconds,
        100.0 * bridge / seconds,
        100.0 * client / seconds,
        punctuality(&late),
    );
}

/// Two columns: the ticks within 5 ms, and the median and 99th percentile in milliseconds.
pub fn punctuality(late: &[f64]) -> String {
    format!(
        "{:.1}% | {:.1}, {:.1}",
        100.0 * late.iter().filter(|&&late| late <= 5e-3).count() as f64 / late.len() as f64,
        1e3 * quantile(late, 0.5),
        1e3 * quantile(late, 0.99),
    )
}

/// Seconds by which each tick was later than the most punctual of the four before it foretold.
///
/// The link's own jitter counts as lateness, and a tick that shares its write or is skipped counts too.
pub fn lateness(writes: &[StampedRead]) -> Vec<f64> {
    let tick = TICK.as_secs_f64();
    // Each tick's time, and how long it waited for the later ones in its write.
    let mut ticks: Vec<(f64, f64)> = Vec::new();
    for &(time, len) in writes {
        let passed = ticks.last().map_or(0.0, |(last, _)| (time - last) / tick);
        let count = len.div_ceil(FRAME_LEN).max(passed as usize);
        ticks.extend((0..count).rev().map(|later| (time, later as f64 * tick)));
    }
    let late = |five: &[(f64, f64)]| {
        let (time, waited) = five[4];
        let against = |back: usize| time - five[4 - back].0 - back as f64 * tick;
        (1..=4).map(against).fold(waited, f64::max)
    };
    ticks.windows(5).map(late).collect()
}

/// The clients and both tors need the same cores, so only a bridge with more work shows its gain.
pub fn cores(args: &Args) {
    table(
        "Four `paper` downloads | MB/s, the bridge on one core | On two | Its CPU s a second there | Gain",
    );
    let slow = TempDir::new().unwrap();
    write_slow_paper(slow.path());
    for (name, models, len) in [
        ("The shipped models", String::new(), 256 << 20),
        (
            "A model of 2 million weights",
            format!("models={}", slow.path().display()),
            32 << 20,
        ),
    ] {
        let options = format!("{} {models} client-rate=100Gbit", args.options);
        let line = "profile=paper injection-rate=1.0 max-rate=100Gbit";
        let [(one, _), (two, cpu)] = [BRIDGES_CORE, "0,1"].map(|cores| {
            let pair = pinned_pair([cores, "0,1"], &options, line);
            let links = [(); 4].map(|()| pair.link(pair.address));
            let start = Instant::now();
            let [cpu, _] =
                pair.cpu_during(|| _ = in_parallel(&links, |(near, far)| carry(far, near, len)));
            let seconds = start.elapsed().as_secs_f64();
            (4e-6 * len as f64 / seconds, cpu / seconds)
        });
        println!(
            "| {name} | {one:.0} | {two:.0} | {cpu:.2} | {:.2} |",
            two / one
        );
    }
}
