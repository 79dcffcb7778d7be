//! Greedy clients under an operator's caps.

use std::io::{Read, Write};
use std::thread;

use sad_testnet::Shaper;

use crate::args::Args;
use crate::pair::{FAST, Pair, in_parallel, quantile, repeat_for};
use crate::table::table;

pub fn run(args: &Args) {
    const SECONDS: u64 = 15;
    table(
        "Cap | Greedy downloads | Mbit/s on the wire, down | Mbit/s delivered in all | \
         Least and most for one",
    );
    let cases = [
        ("client-rate=5Mbit", 1),
        ("total-rate=10Mbit", 1),
        ("total-rate=10Mbit", 4),
        ("total-rate=10Mbit", 16),
    ];
    let rows = in_parallel(cases, |(cap, count)| {
        let pair = Pair::sad(&format!("{} {cap}", args.options), &args.line);
        let megabits = |bytes: usize| bytes as f64 * 8e-6 / SECONDS as f64;
        let (wire, delivered): (Vec<_>, Vec<_>) = in_parallel(0..count, |_| {
            let shaper = Shaper::open(pair.address, FAST, None).unwrap();
            let (mut near, mut far) = pair.link(shaper.address());
            thread::spawn(move || while far.write_all(&[0; 65536]).is_ok() {});
            let mut read = || near.read(&mut [0; 65536]).unwrap();
            // Until the model has sped up.
            repeat_for(15, &mut read);
            let before = shaper.bytes_down();
            let delivered = repeat_for(SECONDS, read).iter().sum();
            (megabits(shaper.bytes_down() - before), megabits(delivered))
        })
        .into_iter()
        .unzip();
        format!(
            "| `{cap}` | {count} | {:.2} | {:.2} | {:.2}, {:.2} |",
            wire.iter().sum::<f64>(),
            delivered.iter().sum::<f64>(),
            quantile(&delivered, 0.0),
            quantile(&delivered, 1.0),
        )
    });
    println!("{}", rows.join("\n"));
}
