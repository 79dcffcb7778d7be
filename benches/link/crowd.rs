//! Whether a busy bridge keeps its slots.
//!
//! Only the bridge knows its plan. So a few more links run a model with one frame on every tick:
//! on those, a slot that is a tick late shares its write with the next, or is skipped.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::num::NonZero;
use std::path::Path;
use std::process::{self, Command};

use sad_proto::defense::TICK;
use sad_proto::link::FRAME_LEN;
use tempfile::TempDir;

use crate::args::Args;
use crate::harness::managed;
use crate::harness::models::write_steady;
use crate::pair::{CELL, Pair, carry, in_parallel, pause, quantile, sad_pt};
use crate::rounds::{HEAVY, MEDIAN, Rounds};
use crate::table::table;
use crate::tap;

const PROBES: usize = 4;
const BRIDGES_CORE: &str = "0";
const OTHER_CORE: &str = "1";

/// The shipped `standard`, and the probes' model as `custom-light`.
fn write_models(models: &Path) {
    write_steady(models, (1.0 / TICK.as_secs_f64()).round() as u16, 40);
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

/// Wakes seldom, since all the clients share one core. `len` must fit in a link's window.
fn carry_cheaply(mut from: &TcpStream, mut to: &TcpStream, mut len: usize) {
    static ZEROS: [u8; 1 << 20] = [0; 1 << 20];
    from.write_all(&ZEROS[..len]).unwrap();
    let mut buffer = vec![0; len];
    while len > 0 {
        pause(0.04..0.06);
        len -= NonZero::new(to.read(&mut buffer).unwrap()).unwrap().get();
    }
}

pub fn run(args: &Args) {
    table(
        "Clients | Page | Median load, s | Bridge's share of its core | \
         The clients' of the other | Slots within a tick",
    );
    for (clients, page) in [(300, &MEDIAN), (100, &HEAVY), (300, &HEAVY)] {
        measure(args, clients, page);
    }
}

fn measure(args: &Args, clients: usize, page: &Rounds) {
    let models = TempDir::new().unwrap();
    write_models(models.path());
    let mut cores = [BRIDGES_CORE, OTHER_CORE].into_iter();
    let pinned = |state: &Path| {
        let mut taskset = managed("taskset", state);
        taskset.args(["-c", cores.next().unwrap()]).arg(sad_pt());
        taskset
    };
    let options = format!("{} models={}", args.options, models.path().display());
    let pair = Pair::start(pinned, "sad", &options, "");
    let links: Vec<_> = (0..clients).map(|_| pair.link(pair.address)).collect();
    // A tap that waited behind the clients would take two writes for one.
    pin_new_threads(BRIDGES_CORE);
    let probes = [(); PROBES].map(|()| {
        let (address, tap) = tap::start(pair.address);
        let (near, far) = pair.link_with(address, "level=custom-light");
        carry(&near, &far, 2 * CELL);
        (near, far, tap)
    });

    pin_new_threads(OTHER_CORE);
    let (start, mut loads) = (tap::now(), Vec::new());
    let [bridge, client] = pair.cpu_during(|| {
        loads = in_parallel(&links, |link| {
            pause(0.0..1.0);
            page.load(link, carry_cheaply)
        });
    });
    let seconds = tap::now() - start;
    drop(pair);
    pin_new_threads("0-1023");

    // The worst case: from when all have begun until the first quarter has finished.
    let busy = start + 1.0..start + 0.5 + quantile(&loads, 0.25);
    let (mut writes, mut slots) = (0, 0);
    for (_, _, tap) in probes {
        let [_, mut down] = tap.join().unwrap();
        down.retain(|(time, _)| busy.contains(time));
        let frames: usize = down.iter().map(|(_, len)| len.div_ceil(FRAME_LEN)).sum();
        writes += down.len();
        slots += frames.max(((busy.end - busy.start) / TICK.as_secs_f64()) as usize);
    }
    println!(
        "| {clients} | {} | {:.1} | {:.0}% | {:.0}% | {:.1}% |",
        page.name,
        quantile(&loads, 0.5),
        100.0 * bridge / seconds,
        100.0 * client / seconds,
        100.0 * writes as f64 / slots as f64,
    );
}
