//! When ticks leave, under a model that always picks the same rates.

use std::f64::consts::TAU;
use std::io::{self, Write};
use std::net::TcpStream;
use std::thread::{self, sleep};
use std::time::Duration;

use sad_pt::defense::TICK;
use sad_pt::link::FRAME_LEN;
use tempfile::TempDir;

use crate::harness::models::write_steady;
use crate::pair::{CELL, Pair, carry, in_parallel, quantile};
use crate::tap::{self, Sighting};
use crate::{Args, table};

const RATE: u16 = 800;
/// Seconds in a segment, of which the last are left for the queue to empty.
const SEGMENT: f64 = 0.5;
const SETTLING: f64 = 0.05;
/// What the attacker knows of a segment: these quantiles of its writes' lateness.
const QUANTILES: [f64; 5] = [0.1, 0.25, 0.5, 0.75, 0.9];

type Features = [f64; QUANTILES.len()];

fn steady_pair(down: u16, up: u16) -> Pair {
    let models = TempDir::new().unwrap();
    write_steady(models.path(), down, up);
    Pair::sad(&format!("models={}", models.path().display()), "")
}

fn drain(stream: &TcpStream) {
    let mut stream = stream.try_clone().unwrap();
    thread::spawn(move || io::copy(&mut stream, &mut io::sink()));
}

pub fn real_against_dummies(args: &Args) {
    table(
        "Real frames | Ticks watched | Segments | Median shift, µs | Accuracy: at the socket | \
         With 0.1 ms of jitter | With 1 ms | Control: real ticks 0.1 ms late",
    );
    for (real, direction) in ["up", "down"].into_iter().zip(0..) {
        let pair = steady_pair(RATE, RATE);
        let (address, tap) = tap::start(pair.address);
        let (near, far) = pair.link(address);
        carry(&near, &far, 8 * CELL);
        drain(&near);
        drain(&far);
        let segments = feed(
            [&near, &far][direction],
            (args.seconds as f64 / SEGMENT) as usize,
        );
        drop(pair);
        for (watched, sightings) in ["up", "down"].into_iter().zip(tap.join().unwrap()) {
            let judge = |jitter, delay| features(&sightings, &segments, jitter, delay);
            let plain = judge(0.0, 0.0);
            let median = |real| {
                let of_class = plain.iter().filter(|sample| sample.1 == real);
                quantile(&of_class.map(|sample| sample.0[2]).collect::<Vec<_>>(), 0.5)
            };
            println!(
                "| {real} | {watched} | {} | {:+.0} | {:.0}% | {:.0}% | {:.0}% | {:.0}% |",
                plain.len(),
                1e6 * (median(true) - median(false)),
                accuracy(&plain),
                accuracy(&judge(1e-4, 0.0)),
                accuracy(&judge(1e-3, 0.0)),
                accuracy(&judge(0.0, 1e-4)),
            );
        }
    }
}

/// Fills a random one of each two segments to nine tenths. Returns their starts, and which.
fn feed(mut tor: &TcpStream, segments: usize) -> Vec<(f64, bool)> {
    let order = (0..segments / 2).flat_map(|_| {
        if rand::random() {
            [true, false]
        } else {
            [false, true]
        }
    });
    let fill = |real| {
        let (start, mut sent) = (tap::now(), 0);
        // This thread wakes alike in both kinds, so that only the data differs.
        while let age @ ..SEGMENT = tap::now() - start {
            let due = (0.9 * f64::from(RATE) * age.min(SEGMENT - SETTLING)) as usize;
            if real {
                tor.write_all(&vec![1; (due - sent) * CELL]).unwrap();
            }
            sent = due;
            sleep(Duration::from_secs_f64(rand::random_range(0.0..0.006)));
        }
        (start, real)
    };
    order.map(fill).collect()
}

/// `jitter` is the mean of an exponential delay for every write; `delay` is added in real segments.
fn features(
    sightings: &[Sighting],
    segments: &[(f64, bool)],
    jitter: f64,
    delay: f64,
) -> Vec<(Features, bool)> {
    let tick = TICK.as_secs_f64();
    let origin = segments[0].0;
    let times: Vec<f64> = sightings
        .iter()
        .map(|(time, _)| time - origin)
        .filter(|&t| t > 0.0)
        .collect();
    let sum = |wave: fn(f64) -> f64| {
        times
            .iter()
            .map(|time| wave(TAU * time / tick))
            .sum::<f64>()
    };
    let phase = sum(f64::sin).atan2(sum(f64::cos)) / TAU * tick;
    let describe = |&(start, real): &(f64, bool)| {
        let span = start - origin..start - origin + SEGMENT - SETTLING;
        let lateness = times.iter().filter(|time| span.contains(time)).map(|time| {
            let added =
                -jitter * (1.0 - rand::random::<f64>()).ln() + if real { delay } else { 0.0 };
            (time - phase + tick / 4.0).rem_euclid(tick) + added
        });
        let lateness: Vec<f64> = lateness.collect();
        (!lateness.is_empty()).then(|| (QUANTILES.map(|share| quantile(&lateness, share)), real))
    };
    segments.iter().filter_map(describe).collect()
}

/// Percent right for the best threshold on one quantile, learned on every other pair of segments
/// and tested on the rest, both ways round.
fn accuracy(samples: &[(Features, bool)]) -> f64 {
    let half = |which| samples.chunks(2).skip(which).step_by(2).flatten();
    let score = |which, (feature, threshold, above): (usize, f64, bool)| {
        half(which)
            .filter(|(values, real)| (values[feature] > threshold) == (*real == above))
            .count()
    };
    let right = [0, 1].map(|train| {
        let cuts = half(train).flat_map(|(values, _)| values.iter().copied().enumerate());
        let rules = cuts.flat_map(|(feature, at)| [(feature, at, true), (feature, at, false)]);
        score(
            1 - train,
            rules.max_by_key(|&rule| score(train, rule)).unwrap(),
        )
    });
    100.0 * (right[0] + right[1]) as f64 / samples.len() as f64
}

pub fn crowd() {
    const CLIENTS: usize = 300;
    const WATCHED: usize = 6;
    const SECONDS: u64 = 10;
    // One frame on every tick: the most writes that a link can need.
    let tick = TICK.as_secs_f64();
    let pair = steady_pair((1.0 / tick).round() as u16, 40);
    let (addresses, taps): (Vec<_>, Vec<_>) =
        (0..WATCHED).map(|_| tap::start(pair.address)).unzip();
    let via = |client| addresses.get(client).copied().unwrap_or(pair.address);
    let links: Vec<_> = (0..CLIENTS).map(|client| pair.link(via(client))).collect();
    in_parallel(&links, |(near, far)| carry(near, far, 2 * CELL));
    let start = tap::now();
    let [bridge, _] = pair.cpu_during(|| {
        in_parallel(&links, |(near, far)| {
            carry(far, near, 80 * SECONDS as usize * CELL)
        });
        sleep(Duration::from_secs_f64(
            (start + SECONDS as f64 - tap::now()).max(0.0),
        ));
    });
    let seconds = tap::now() - start;
    drop(pair);

    let mut lateness = Vec::new();
    for tap in taps {
        let [_, down] = tap.join().unwrap();
        // Each frame against its place in a perfect series; a skipped slot makes all later ones late.
        let during = down.iter().filter(|(time, _)| *time > start);
        let frames = during.flat_map(|&(time, len)| std::iter::repeat_n(time, len / FRAME_LEN));
        let offsets: Vec<f64> = frames
            .zip(0..)
            .map(|(time, slot)| time - tick * f64::from(slot))
            .collect();
        let earliest = quantile(&offsets, 0.0);
        lateness.extend(offsets.iter().map(|offset| offset - earliest));
    }
    let punctual = lateness.iter().filter(|&&late| late <= 0.005).count();
    table("Clients | Bridge's share of a core | Slots within 5 ms | Median lateness, ms");
    println!(
        "| {CLIENTS} | {:.0}% | {:.1}% | {:.1} |",
        100.0 * bridge / seconds,
        100.0 * punctual as f64 / lateness.len() as f64,
        1e3 * quantile(&lateness, 0.5),
    );
}
