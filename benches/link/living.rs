//! Whether the default settings are fit to live on.

use std::io::{Read, Write};
use std::num::NonZeroU32;
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use sad_testnet::{Shape, Shaper};

use crate::args::Args;
use crate::harness::{accept, address_of, connect, loopback};
use crate::page::HEAVY;
use crate::pair::{CELL, Link, Pair, carry, echo, in_parallel, pause, quantile, repeat_for};
use crate::table::table;

const FAST: Shape = Shape {
    delay: Duration::from_millis(25),
    kbit: NonZeroU32::new(50_000),
    queue: Duration::from_millis(50),
};
/// A link that is silent for this long has ended its padding.
const QUIET: Duration = Duration::from_secs(2);

fn mbit(shape: Shape) -> f64 {
    f64::from(shape.kbit.unwrap().get()) / 1e3
}

fn shaped(pair: &Pair, shape: Shape) -> (Link, Shaper) {
    let shaper = Shaper::open(pair.address, shape, None).unwrap();
    (pair.link(shaper.address()), shaper)
}

fn extra(wire: usize, real: usize) -> String {
    format!("{:+.0}%", 100.0 * (wire as f64 / real as f64 - 1.0))
}

pub fn bulk(args: &Args) {
    const LEN: usize = 100_000_000;
    table("100 MB at 50 Mbit/s | Seconds | Share of the link's rate | More bytes, both ways");
    let pair = Pair::sad(&args.options, &args.line);
    for name in ["download", "upload"] {
        let ((near, far), shaper) = shaped(&pair, FAST);
        let (from, to) = if name == "download" {
            (&far, &near)
        } else {
            (&near, &far)
        };
        let seconds = carry(from, to, LEN).as_secs_f64();
        let share = 100.0 * LEN as f64 * 8.0 / seconds / (mbit(FAST) * 1e6);
        let extra = extra(shaper.bytes_when_quiet(QUIET), LEN);
        println!("| {name} | {seconds:.1} | {share:.0}% | {extra} |");
    }
}

pub fn pages(args: &Args) {
    const LOADS: usize = 9;
    table(
        "Link: rate, round trip, queue | Bare TCP, s | Median load, s | Slowest, s | More bytes | \
         A cell's round trip just after, median and worst, s",
    );
    let pair = Pair::sad(&args.options, &args.line);
    let real = HEAVY
        .rounds
        .iter()
        .map(|(up, down)| up + down)
        .sum::<usize>()
        + 2 * CELL;
    for shape in [
        FAST,
        Shape {
            kbit: NonZeroU32::new(1000),
            ..FAST
        },
        Shape {
            kbit: NonZeroU32::new(1000),
            queue: Duration::from_secs(10),
            ..FAST
        },
        Shape {
            delay: Duration::from_millis(150),
            ..FAST
        },
    ] {
        let server = loopback();
        let shaper = Shaper::open(address_of(&server), shape, None).unwrap();
        let bare = HEAVY.load(&(connect(shaper.address()), accept(&server)), carry);
        let loads = in_parallel(0..LOADS, |_| {
            let (link, shaper) = shaped(&pair, shape);
            (
                HEAVY.load(&link, carry),
                echo(&link),
                shaper.bytes_when_quiet(QUIET),
            )
        });
        let (times, echoes): (Vec<_>, Vec<_>) = loads.iter().map(|load| (load.0, load.1)).unzip();
        println!(
            "| {} Mbit/s, {} ms, {} ms | {bare:.1} | {:.1} | {:.1} | {} | {:.2}, {:.2} |",
            mbit(shape),
            2 * shape.delay.as_millis(),
            shape.queue.as_millis(),
            quantile(&times, 0.5),
            quantile(&times, 1.0),
            extra(loads.iter().map(|load| load.2).sum(), LOADS * real),
            quantile(&echoes, 0.5),
            quantile(&echoes, 1.0),
        );
    }
}

fn megabytes_an_hour(bytes: usize, time: Duration) -> f64 {
    bytes as f64 / 1e6 * 3600.0 / time.as_secs_f64()
}

pub fn idle(args: &Args) {
    table("Idle links | Seconds each | Mean MB an hour | Worst MB an hour");
    let pair = Pair::sad(&args.options, &args.line);
    let costs = in_parallel(0..20, |_| {
        let ((near, far), shaper) = shaped(&pair, FAST);
        let (handshake, start) = (shaper.bytes_when_quiet(QUIET), Instant::now());
        repeat_for(args.seconds, || {
            pause(2.0..9.0);
            if rand::random() {
                carry(&near, &far, CELL)
            } else {
                carry(&far, &near, CELL)
            }
        });
        megabytes_an_hour(shaper.bytes() - handshake, start.elapsed())
    });
    let mean = costs.iter().sum::<f64>() / costs.len() as f64;
    println!(
        "| {} | {} | {mean:.2} | {:.2} |",
        costs.len(),
        args.seconds,
        quantile(&costs, 1.0)
    );
}

pub fn long(args: &Args) {
    table(
        "Use | Seconds | Real MB an hour | MB an hour on the wire, first and second half | \
         Wait, median and worst, s | Bridge's MiB after each half",
    );
    // A player fetches 4 s of 2 Mbit/s video at a time; a chat has a message every 1 to 20 s.
    let uses = [("stream", 1_000_000, 4.0..4.001), ("chat", CELL, 1.0..20.0)];
    in_parallel(uses, |(name, response, period)| {
        let pair = Pair::sad(&args.options, &args.line);
        let ((near, far), shaper) = shaped(&pair, FAST);
        let (mut waits, start) = (Vec::new(), Instant::now());
        let [first, second] = [(); 2].map(|()| {
            let (before, start) = (shaper.bytes(), Instant::now());
            waits.extend(repeat_for(args.seconds / 2, || {
                let wait = (carry(&near, &far, CELL) + carry(&far, &near, response)).as_secs_f64();
                sleep(Duration::from_secs_f64(
                    (rand::random_range(period.clone()) - wait).max(0.0),
                ));
                wait
            }));
            (
                megabytes_an_hour(shaper.bytes() - before, start.elapsed()),
                pair.bridge.memory(),
            )
        });
        println!(
            "| {name} | {} | {:.1} | {:.0}, {:.0} | {:.2}, {:.2} | {:.1}, {:.1} |",
            args.seconds,
            megabytes_an_hour(waits.len() * (CELL + response), start.elapsed()),
            first.0,
            second.0,
            quantile(&waits, 0.5),
            quantile(&waits, 1.0),
            first.1,
            second.1,
        );
    });
}

pub fn caps(args: &Args) {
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
            let ((mut near, mut far), shaper) = shaped(&pair, FAST);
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
