//! The wire is a function of the picks, the episode's start, the caps and the path. What tor writes,
//! and the wake-ups that this causes, change nothing.

use std::num::NonZeroU64;
use std::time::Duration;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use sad_proto::defense::{Caps, Engine, MAX_PAYLOAD};
use sad_sim::{Cell, NetworkPath, Recording, Side, Simulation};

use crate::support::*;

/// All that an observer may know, or control.
#[derive(Clone)]
struct Public {
    opener: Side,
    path: NetworkPath,
    /// When each new cap is set, and at which end.
    caps: Vec<(Duration, Side, Caps)>,
}

impl Public {
    fn plain(opener: Side) -> Self {
        Self {
            opener,
            path: NetworkPath::default(),
            caps: Vec::new(),
        }
    }

    fn with_changing_caps(mut self, rng: &mut ChaCha8Rng) -> Self {
        let mut time = Duration::from_millis(100);
        while time.as_secs() < 15 {
            time += Duration::from_micros(rng.random_range(0..200_000));
            let max_rate = 1 << rng.random_range(3..13);
            let side = Side::BOTH[rng.random_range(0..2)];
            self.caps.push((time, side, Caps { max_rate }));
        }
        self
    }

    /// With a short queue the socket fills, and with a long one the acknowledgements come late.
    fn with_thin_path(mut self, rng: &mut ChaCha8Rng) -> Self {
        self.path.rates = [(); 2].map(|()| NonZeroU64::new(rng.random_range(1_000_000..4_000_000)));
        self.path.queue = Duration::from_millis([20, 5000][rng.random_range(0..2)]);
        self
    }

    /// The wire for these further cells. `strays` wakes both ends at moments of its own.
    fn wire(&self, mut cells: Vec<Cell>, mut strays: Option<ChaCha8Rng>) -> Vec<(Side, f32)> {
        // Any sooner, and the other end could start an episode of its own.
        cells.iter_mut().for_each(|cell| cell.time += 0.2);
        let cells = [burst(self.opener, 2, 0.0), cells].concat();
        let engines = [
            Engine::client(PACED, Caps::default(), [1; 32]),
            Engine::bridge(plan(PACED), Caps::default(), [2; 32]),
        ];
        let recording = Recording::new(&cells, ROUND_TRIPS).unwrap();
        let mut link = Simulation::new(recording, engines, self.path);
        let picks: Vec<_> = (0..40)
            .map(|segment| [1, 2, 0, 3, 1][segment % 5])
            .collect();
        let (mut model, mut caps) = (scripted(&picks), self.caps.iter().peekable());

        while let Some(next) = link.next_event() {
            let mut now = next.max(link.now());
            if let Some(rng) = &mut strays
                && rng.random_bool(0.7)
            {
                // Half of them fall between a tick's deadline and its timer.
                let early = match rng.random() {
                    true => Duration::from_micros(rng.random_range(1..500)),
                    false => (now - link.now()).mul_f64(rng.random()),
                };
                now = now.saturating_sub(early).max(link.now());
            }
            while let Some(&(_, side, caps)) = caps.next_if(|change| change.0 <= now) {
                link.engine(side).set_caps(caps);
            }
            while let Some(question) = link.step(now).unwrap() {
                link.answer(&model(&question)).unwrap();
            }
            // The proxy offers a turn at every wake-up, where the simulator knows better.
            for side in Side::BOTH.into_iter().filter(|_| strays.is_some()) {
                link.engine(side)
                    .transmit(now, |_, _| panic!("an early frame"))
                    .unwrap();
            }
        }
        wire(&link.finish().unwrap())
    }

    fn assert_hides_everything_else(&self, seed: u64) -> usize {
        let nearly_empty = self.wire(Vec::new(), None);
        let strays = || Some(ChaCha8Rng::seed_from_u64(seed));
        assert!(
            self.wire(Vec::new(), strays()) == nearly_empty,
            "seed {seed}"
        );
        assert!(
            self.wire(random_load(seed, 30, 0.2), strays()) == nearly_empty,
            "seed {seed}"
        );
        nearly_empty.len()
    }
}

#[test]
fn loads_of_any_size_give_the_same_wire() {
    for opener in Side::BOTH {
        let public = Public::plain(opener);
        public.assert_hides_everything_else(0);
        let nearly_empty = public.wire(Vec::new(), None);
        for (from, cells) in [(Side::Client, 8000), (Side::Bridge, 20_000)] {
            assert!(public.wire(burst(from, cells, 1.0), None) == nearly_empty);
        }
    }
}

#[test]
fn it_holds_under_caps_that_change_on_full_links_and_with_stray_wake_ups() {
    let unhindered = Public::plain(Side::Client).wire(Vec::new(), None).len();
    for seed in 0..12 {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        let public = Public::plain(Side::BOTH[seed as usize % 2]);
        let public = match seed % 3 {
            0 => public.with_changing_caps(&mut rng),
            1 => public.with_thin_path(&mut rng),
            _ => public.with_changing_caps(&mut rng).with_thin_path(&mut rng),
        };
        let frames = public.assert_hides_everything_else(seed);
        assert!(frames < unhindered * 2 / 3, "seed {seed} hindered nothing");
    }
}

#[test]
fn ticks_are_off_the_beat_and_keep_their_rate() {
    let mut bridge = Engine::bridge(plan(PACED), Caps::default(), [3; 32]);
    bridge.push(2 * MAX_PAYLOAD);
    let end = await_beat(&mut bridge, Duration::ZERO) + Duration::from_secs(1);
    let (mut frames, mut phases, mut slacks) = (0, [0; 5], [0; 2]);
    while let Some(alarm) = bridge.alarm().filter(|alarm| alarm.by < end) {
        frames += ring(&mut bridge, alarm.by).unwrap().len();
        phases[(alarm.from.as_micros() % 1000 / 200) as usize] += 1;
        slacks[(alarm.by - alarm.from).as_micros() as usize / 500 - 2] += 1;
    }
    assert!((127..=135).contains(&frames), "{frames}");
    assert!(
        phases.iter().chain(&slacks).all(|&count| count > 8),
        "{phases:?} {slacks:?}"
    );
}
