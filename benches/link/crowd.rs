//! Whether a busy bridge keeps its slots.
//!
//! Only the bridge knows its plan. So a few more links run a model with one frame on every tick:
//! on those, a slot that is 5 ms late shares its write with the next, or is skipped.

use std::fs;
use std::path::Path;

use sad_pt::defense::TICK;
use sad_pt::link::FRAME_LEN;
use tempfile::TempDir;

use crate::harness::models::write_steady;
use crate::living::load_page;
use crate::pair::{CELL, Pair, carry, in_parallel, pause, quantile};
use crate::{Args, table, tap};

const PROBES: usize = 4;

/// The shipped `standard`, and the probes' model in the place of `light`.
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
    manifest["model"][0]["level"] = "light".into();
    manifest["model"]
        .as_array_mut()
        .unwrap()
        .push(standard.clone());
    fs::write(ours.join("manifest.toml"), manifest.to_string()).unwrap();
}

pub fn run(args: &Args) {
    let models = TempDir::new().unwrap();
    write_models(models.path());
    let pair = Pair::sad(
        &format!("{} models={}", args.options, models.path().display()),
        "",
    );
    let links: Vec<_> = (0..args.clients).map(|_| pair.link(pair.address)).collect();
    let probes = [(); PROBES].map(|()| {
        let (address, tap) = tap::start(pair.address);
        let (near, far) = pair.link_with(address, "level=light");
        carry(&near, &far, 2 * CELL);
        (near, far, tap)
    });

    let (start, mut loads) = (tap::now(), Vec::new());
    let [bridge, _] = pair.cpu_during(|| {
        loads = in_parallel(&links, |link| {
            pause(0.0..1.0);
            load_page(link)
        });
    });
    let seconds = tap::now() - start;
    drop(pair);

    // The worst case: from when all have begun until the first quarter has finished.
    let busy = start + 1.0..start + 0.5 + quantile(&loads, 0.25);
    let (mut writes, mut slots) = (0, 0);
    for (_, _, tap) in probes {
        let [_, mut down] = tap.join().unwrap();
        down.retain(|(time, _)| busy.contains(time));
        let frames = down.iter().map(|(_, len)| len).sum::<usize>() / FRAME_LEN;
        writes += down.len();
        slots += frames.max(((busy.end - busy.start) / TICK.as_secs_f64()) as usize);
    }
    table("Clients | Median load, s | Bridge's share of a core | Slots within 5 ms");
    println!(
        "| {} | {:.1} | {:.0}% | {:.1}% |",
        args.clients,
        quantile(&loads, 0.5),
        100.0 * bridge / seconds,
        100.0 * writes as f64 / slots as f64,
    );
}
