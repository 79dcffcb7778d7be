//! A menu's bound, against walking each of its paths.

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use sad_proto::defense::{Menu, Policy, Rates};

use crate::written_menu::*;

/// Walks paths one by one. Each method gives their number in the `left` ms, or None if it is large.
struct Walker<'a> {
    menu: &'a WrittenMenu,
    steps_left: u32,
    restarts: bool,
}

impl Walker<'_> {
    fn start(&mut self, segment: usize, age: u32, left: i32) -> Option<f64> {
        let age = self.menu.age_after(segment, age);
        self.pick(segment, age, left - self.menu.segments[segment].ms as i32)
    }

    fn pick(&mut self, segment: usize, age: u32, left: i32) -> Option<f64> {
        self.steps_left = self.steps_left.checked_sub(1)?;
        if left <= 0 {
            return Some(1.0);
        }
        let edges = self.menu.edges(segment, age).into_iter();
        let paths = edges.map(|edge| match edge {
            Some(next) => self.start(next, age, left),
            None => self.stop(left),
        });
        paths.sum()
    }

    /// The link stays quiet, or at some beat one end begins and the other does one of 11 things.
    fn stop(&mut self, left: i32) -> Option<f64> {
        self.restarts = true;
        let beats = (1..=left).rev().step_by(100);
        let paths: Option<f64> = beats.map(|left| self.start(0, 0, left)).sum();
        Some(1.0 + 2.0 * 11.0 * paths?)
    }
}

fn walker(menu: &WrittenMenu) -> Walker<'_> {
    Walker {
        menu,
        steps_left: 30_000,
        restarts: false,
    }
}

fn most_bits(mut paths: impl Iterator<Item = Option<f64>>) -> Option<f64> {
    paths.try_fold(0.0, |most: f64, paths| Some(most.max(paths?.log2())))
}

#[test]
fn the_opening_is_the_number_of_paths() {
    let mut rng = ChaCha8Rng::seed_from_u64(0);
    let (mut compared, mut with_restarts) = (0, 0);
    for _ in 0..150 {
        let menu = WrittenMenu::random(&mut rng, &[2500, 4005, 6000, 7770, 10_000]);
        let mut walker = walker(&menu);
        let openings = (0..menu.segments.len()).filter(|&at| at == 0 || menu.segments[at].opens);
        if let Some(bits) = most_bits(openings.map(|at| walker.start(at, 0, 30_000))) {
            let counted = menu.parse().unwrap().opening_bits();
            assert!((counted - bits).abs() < 1e-6, "{counted}, {bits}: {menu:?}");
            compared += 1;
            with_restarts += usize::from(walker.restarts);
        }
    }
    assert!(
        compared > 80 && with_restarts > 20,
        "{compared}, {with_restarts}"
    );
}

#[test]
fn a_minute_is_the_number_of_paths_and_with_stops_far_apart_no_less() {
    // Restarts leave few enough to walk only where a stop takes long to reach.
    let chain = |lengths: [u32; 4], first_ms| {
        let choices = [&["1"][..], &["2"], &["3", "2"], &["3", "stop"]];
        let segment = |index: usize| WrittenSegment {
            name: index.to_string(),
            down: 8,
            up: 8,
            ms: lengths[index],
            choices: choices[index].iter().map(|name| name.to_string()).collect(),
            ..WrittenSegment::default()
        };
        WrittenMenu {
            segments: (0..4).map(segment).collect(),
            stops: Stops {
                first_ms,
                every_ms: 0,
            },
            memory: 0,
        }
    };
    // From a pick in an old episode.
    let walked_and_counted = |menu: WrittenMenu| {
        let mut walker = Walker {
            steps_left: u32::MAX,
            ..walker(&menu)
        };
        let bits = most_bits((0..4).map(|at| walker.pick(at, 100_000, 60_000)));
        (bits.unwrap(), menu.parse().unwrap().bound().minute)
    };
    for lengths in [
        [10_000; 4],
        [10_000, 9995, 9875, 9000],
        [9900, 9950, 10_000, 7500],
    ] {
        for first_ms in [0, 30_000] {
            let (walked, counted) = walked_and_counted(chain(lengths, first_ms));
            assert!((counted - walked).abs() < 1e-6, "{counted}, {walked}");
        }
    }
    let lengths = [1000, 1000, 10_000, 10_000];
    let (walked, counted) = walked_and_counted(chain(lengths, 45_000));
    let freely = chain(lengths, 0).parse().unwrap().bound().minute;
    assert!(
        walked <= counted && counted < freely,
        "{walked}, {counted}, {freely}"
    );
}

#[test]
fn lone_frames_are_the_ways_to_space_them_on_the_beat() {
    // k of 600 beats, each 15 or more after the last, are any k of 600 - 14 (k - 1).
    let ways = |k: u32| {
        (0..k)
            .map(|i| f64::from(614 - 14 * k - i) / f64::from(i + 1))
            .product::<f64>()
    };
    let both_ends = 2.0 * (0..=40).map(ways).sum::<f64>().log2();
    let menu = WrittenMenu::random(&mut ChaCha8Rng::seed_from_u64(0), &[10_000]);
    assert!((menu.parse().unwrap().bound().lone_minute - both_ends).abs() < 1e-6);
}

#[test]
fn each_shipped_menu_tells_at_most_16_bits_in_30_s() {
    for (level, menu) in WrittenMenu::shipped() {
        let bits = menu.parse().unwrap().opening_bits();
        assert!(bits <= 16.0, "{level}: {bits}");
    }
}

#[test]
fn the_freest_menu_gets_a_bound_that_is_no_less_than_its_picks() {
    let rates = |index: u32| Rates {
        down: 8,
        up: 8,
        longest_ms: Some(50 + 5 * (index % 2)),
    };
    let policy = Policy {
        rates: (0..256).map(rates).collect(),
        opening: 0,
        segments_ms: vec![10_000; 100_000],
        memory: 0,
    };
    let bound = Menu::try_from(policy).unwrap().bound();
    // A pick among 256 at least every 55 ms, and among 257 and the restarts at most every 50.
    assert!(
        (545.0 * 8.0..600.0 * 9.0).contains(&bound.opening),
        "{bound}"
    );
    assert!(
        (1090.0 * 8.0..1200.0 * 9.0).contains(&bound.minute),
        "{bound}"
    );
}
