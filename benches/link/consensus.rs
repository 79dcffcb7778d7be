//! A new client's first download, for which Arti allows 10 s.

use std::time::{Duration, Instant};

use sad_proto::defense::Level;
use sad_sim::{Browsing, LogNormal, Runs, Spreads, Usage};
use sad_testnet::{Shape, Shaper};

use crate::args::Args;
use crate::pair::{CELL, FAST, Pair, carry, in_parallel, quantile};
use crate::play::play;
use crate::table::table;

const BYTES: u64 = 800_000;
const PATIENCE: f64 = 10.0;
/// Cells up and down, for TLS, tor's link handshake and a circuit's creation.
const PRELUDE: [(usize, usize); 3] = [(1, 3), (1, 4), (2, 1)];

pub fn run(args: &Args) {
    table(
        "A 0.8 MB consensus | Round trip, ms | Runs | From its request, s: median, most | \
         From the link's first byte, s: most | Over 10 s",
    );
    let pair = Pair::sad(&args.options, "");
    // The bridge itself serves it.
    let mut spreads = Spreads::default().with_circuits_alike();
    spreads.circuit_delay = LogNormal {
        median: 0.001,
        sigma: 0.0,
    };
    spreads.connect_wait = spreads.circuit_delay;
    let runs = Runs {
        usage: Usage::Download(BYTES),
        spreads,
        seed: args.seed,
    };
    let count = 10 * args.visits;
    for level in Level::SHIPPED {
        for delay in [FAST.delay, Duration::from_millis(150)] {
            let fetch = |run| {
                let shaper = Shaper::open(pair.address, Shape { delay, ..FAST }, None).unwrap();
                let link = pair.link_with(shaper.address(), &format!("level={level}"));
                let start = Instant::now();
                for (up, down) in PRELUDE {
                    carry(&link.0, &link.1, up * CELL);
                    carry(&link.1, &link.0, down * CELL);
                }
                let wait = play(Browsing::new(runs.script(run)), &link)[0];
                (wait.as_secs_f64(), start.elapsed().as_secs_f64())
            };
            let (waits, totals): (Vec<_>, Vec<_>) =
                in_parallel(0..count, fetch).into_iter().unzip();
            println!(
                "| `{level}` | {} | {count} | {:.1}, {:.1} | {:.1} | {} |",
                2 * delay.as_millis(),
                quantile(&waits, 0.5),
                quantile(&waits, 1.0),
                quantile(&totals, 1.0),
                waits.iter().filter(|&&wait| wait > PATIENCE).count(),
            );
        }
    }
}
