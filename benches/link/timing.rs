//! When packets leave, under a model that always picks the same rates.

use std::f64::consts::TAU;
use std::io::{self, Write};
use std::net::TcpStream;
use std::thread::{self, sleep};
use std::time::Duration;

use sad_proto::defense::TICK;
use sad_testnet::packets::{Line, Namespace, PacketPath};
use tempfile::TempDir;

use crate::args::Args;
use crate::capture::{self, Packet};
use crate::classify::{Features, accuracy, luck};
use crate::harness::models::write_steady;
use crate::pair::{CELL, Pair, carry, quantile};
use crate::table::table;
use crate::tap;

const RATE: u16 = 800;
/// Seconds in a segment, of which the last are left for the queue to empty.
const SEGMENT: f64 = 0.5;
const SETTLING: f64 = 0.05;
const QUANTILES: [f64; 5] = [0.1, 0.25, 0.5, 0.75, 0.9];

fn steady_pair(down: u16, up: u16) -> Pair {
    let models = TempDir::new().unwrap();
    write_steady(models.path(), down, up);
    Pair::sad(
        &format!("models={}", models.path().display()),
        "level=custom",
    )
}

fn drain(stream: &TcpStream) {
    let mut stream = stream.try_clone().unwrap();
    thread::spawn(move || io::copy(&mut stream, &mut io::sink()));
}

pub fn real_against_dummies(args: &Args) {
    table(
        "Real frames go | Watched | Segments | Accuracy: one threshold, linear | \
         Luck: the best of 10 shuffles | Control: real ticks 0.5 ms late on average",
    );
    for (real, direction) in ["up", "down"].into_iter().zip(0..) {
        let recorded = Namespace::run(|namespace| record(namespace, direction, args.seconds));
        let (packets, segments) = recorded.expect("a network namespace, which needs root and `ip`");
        for (way, is_up) in [("up", true), ("down", false)] {
            let times = |has_data| -> Vec<f64> {
                let is_watched =
                    |packet: &&Packet| (packet.is_up, packet.data_len() > 0) == (is_up, has_data);
                packets
                    .iter()
                    .filter(is_watched)
                    .map(|packet| packet.time)
                    .collect()
            };
            let mut ticks = times(true);
            ticks.dedup_by(|later, first| *later - *first < TICK.as_secs_f64() / 2.0);
            for (watched, times) in [
                ("ticks", ticks),
                ("data", times(true)),
                ("ACKs", times(false)),
            ] {
                let [plain, control] = [0.0, 5e-4].map(|delay| features(&times, &segments, delay));
                let [[a, b], [c, d]] = [&plain, &control].map(|samples| accuracy(samples));
                println!(
                    "| {real} | {watched} {way} | {} | {a:.0}%, {b:.0}% | {:.0}% | {c:.0}%, {d:.0}% |",
                    plain.len(),
                    luck(&plain, 10)
                );
            }
        }
    }
}

/// The packets of one link, and its segments.
fn record(
    namespace: &Namespace,
    direction: usize,
    seconds: u64,
) -> (Vec<Packet>, Vec<(f64, bool)>) {
    let pair = steady_pair(RATE, RATE);
    let path = PacketPath::open(namespace, Line::CABLE, 0).unwrap();
    let capture = capture::at_senders(&path, pair.address);
    let (near, far) = pair.link(path.to(pair.address));
    carry(&near, &far, 8 * CELL);
    drain(&near);
    drain(&far);
    let segments = feed(
        &near,
        [&near, &far][direction],
        (seconds as f64 / SEGMENT) as usize,
    );
    drop((pair, path));
    (capture.join().unwrap(), segments)
}

/// Fills a random one of each two segments to nine tenths. Returns their starts, and which.
fn feed(mut near: &TcpStream, mut tor: &TcpStream, segments: usize) -> Vec<(f64, bool)> {
    let order = (0..segments / 2).flat_map(|_| {
        if rand::random() {
            [true, false]
        } else {
            [false, true]
        }
    });
    let fill = |real| {
        let (start, mut sent) = (tap::now(), 0);
        // A client pads only so much without data of its own. Both kinds get this cell.
        near.write_all(&[1; CELL]).unwrap();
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

/// What the attacker knows of each segment. Packets in real ones get a random `delay` on average.
fn features(sightings: &[f64], segments: &[(f64, bool)], delay: f64) -> Vec<(Features, bool)> {
    let (tick, origin) = (TICK.as_secs_f64(), segments[0].0);
    let delayed = |&time: &f64| {
        let segment = segments
            .partition_point(|(start, _)| *start <= time)
            .checked_sub(1)?;
        let delay = if segments[segment].1 { delay } else { 0.0 };
        Some(time - origin - delay * (1.0 - rand::random::<f64>()).ln())
    };
    let mut times: Vec<f64> = sightings.iter().filter_map(delayed).collect();
    times.sort_by(f64::total_cmp);
    // How far writes are from a steady beat of this period, if there is one.
    let against_beat = |period: f64| {
        let sum = |wave: fn(f64) -> f64| times.iter().map(|t| wave(TAU * t / period)).sum::<f64>();
        let phase = sum(f64::sin).atan2(sum(f64::cos)) / TAU * period;
        times
            .iter()
            .map(|time| (time - phase + period / 3.0).rem_euclid(period))
            .collect()
    };
    let gaps: Vec<f64> = times.windows(2).map(|pair| pair[1] - pair[0]).collect();
    let unevenness = gaps.iter().map(|gap| (gap - tick).abs()).collect();
    let series: [Vec<f64>; 4] = [against_beat(tick), against_beat(1e-3), unevenness, gaps];

    let describe = |&(start, real): &(f64, bool)| {
        let index = |age| times.partition_point(|&time| time < start - origin + age);
        let (first, last) = (index(0.0), index(SEGMENT - SETTLING).min(times.len() - 1));
        if first < 4 || last < first + 4 {
            return None;
        }
        let mut values = Vec::new();
        for series in series.iter().map(|series| &series[first..last]) {
            values.extend(QUANTILES.map(|share| quantile(series, share)));
            values.push(series.iter().sum::<f64>() / series.len() as f64);
        }
        // A shift that begins with the segment lengthens the gaps around its start.
        values.extend([1, 2, 4].map(|reach| times[first + reach - 1] - times[first - reach]));
        Some((values, real))
    };
    segments.iter().filter_map(describe).collect()
}
