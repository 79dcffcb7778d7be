//! On a path thinner than the menu, each direction fills it and keeps no queue in it.

use std::num::NonZeroU64;
use std::time::Duration;

use sad_proto::defense::Caps;
use sad_sim::{NetworkPath, Outcome, Side};

use crate::support::*;

/// A cell down every second, under 900 frames a second down and 200 up, behind a bloated router.
fn over(up: u64, down: u64) -> Outcome {
    let path = NetworkPath {
        rates: [up, down].map(NonZeroU64::new),
        queue: Duration::from_secs(1000),
        ..NetworkPath::default()
    };
    let cells: Vec<_> = (0..40)
        .flat_map(|second| burst(Side::Bridge, 1, second as f32))
        .collect();
    defend_on(path, PACED, Caps::default(), &cells, |_| certainly(2))
}

fn rate(load: &Outcome, from: Side) -> usize {
    let frames = load.frames.iter().filter(|frame| frame.from == from);
    frames
        .filter(|frame| (10.0..50.0).contains(&frame.time))
        .count()
        / 40
}

#[test]
fn padding_does_not_pile_up_on_a_slow_link() {
    let load = over(1_000_000, 1_000_000);
    let real = load.frames.iter().filter(|frame| frame.real);
    let waits: Vec<_> = (real.zip(0..))
        .map(|(frame, second)| frame.time - second as f32)
        .collect();
    assert!(waits.iter().all(|&wait| wait < 1.2), "{waits:?}");
    // A recording keeps the wait of its first cell, which is up to a beat.
    assert!(waits[10..].iter().all(|&wait| wait < 0.3), "{waits:?}");
    // The path carries 226.
    assert!((210..=226).contains(&rate(&load, Side::Bridge)));
}

#[test]
fn a_thin_uplink_slows_only_the_uplink() {
    // It carries 14 frames a second.
    let load = over(64_000, 0);
    let up = rate(&load, Side::Client);
    assert!((11..=14).contains(&up), "{up}");
    assert!(rate(&load, Side::Bridge) >= 899);
}
