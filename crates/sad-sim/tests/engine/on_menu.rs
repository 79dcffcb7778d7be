//! No model takes the wire off its menu. The judge has the frames' times and the manifest, no more.

use std::collections::HashSet;
use std::time::Duration;

use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use sad_proto::defense::{Caps, Level, Profile, Violation};
use sad_sim::{Cell, Frame, NetworkPath, Recording, Side, SimError, Simulation, engines};

use crate::support::*;
use crate::written_menu::WrittenMenu;

/// A run is cut short here, unless its link has ended or fallen quiet.
const LONGEST: Duration = Duration::from_secs(100);

/// What an observer saw. Times are in tenths of a millisecond.
struct Sighting {
    up: Vec<i64>,
    down: Vec<i64>,
    /// From here on nothing is known.
    until: i64,
}

const TICK: i64 = 100;
const LONE_GAP: i64 = 15_000;

/// Where a reading of the wire stands: at a frame of the bridge, and in an episode or not.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Reading {
    frame: usize,
    episode: Option<Boundary>,
    follows_lone: bool,
}

impl Reading {
    fn at(frame: usize, episode: Option<Boundary>) -> Self {
        Self {
            frame,
            episode,
            follows_lone: false,
        }
    }
}

/// The start of a segment.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Boundary {
    segment: usize,
    origin: i64,
    since_origin_ms: u32,
    age_ms: u32,
}

impl Sighting {
    fn of(frames: &[Frame], until: Duration) -> Self {
        let [up, down] = Side::BOTH.map(|side| {
            let sent = frames.iter().filter(|frame| frame.from == side);
            sent.map(|frame| (f64::from(frame.time) * 1e4).round() as i64)
                .collect()
        });
        Self {
            up,
            down,
            until: until.as_micros() as i64 / 100 - TICK,
        }
    }

    /// Whether lone frames and paths through the menu account for every frame.
    fn is_on(&self, menu: &WrittenMenu) -> bool {
        let mut open = vec![Reading::at(0, None)];
        let mut tried = HashSet::new();
        while let Some(reading) = open.pop() {
            if tried.insert(reading) && self.read_on(menu, reading, &mut open) {
                return true;
            }
        }
        false
    }

    /// Adds each way to go on. True if this one reaches the end.
    fn read_on(&self, menu: &WrittenMenu, reading: Reading, open: &mut Vec<Reading>) -> bool {
        let mut frame = reading.frame;
        let Some(at) = reading.episode else {
            let Some(&time) = self.down.get(frame).filter(|&&time| time < self.until) else {
                return true;
            };
            let first = Boundary {
                segment: 0,
                origin: time,
                since_origin_ms: 0,
                age_ms: 0,
            };
            open.push(Reading::at(frame, Some(first)));
            if !reading.follows_lone || time - self.down[frame - 1] >= LONE_GAP - 1 {
                open.push(Reading {
                    follows_lone: true,
                    ..Reading::at(frame + 1, None)
                });
            }
            return false;
        };
        let segment = &menu.segments[at.segment];
        let ends_ms = at.since_origin_ms + segment.ms;
        let [start, end] =
            [at.since_origin_ms, ends_ms].map(|ms| at.origin + TICK * i64::from(ms.div_ceil(10)));
        let is_at = |frame: usize, time: i64| {
            self.down
                .get(frame)
                .is_some_and(|seen| seen.abs_diff(time) <= 1)
        };
        for (time, ticks) in (start..end).step_by(TICK as usize).zip(1..) {
            if time >= self.until {
                return true;
            }
            while frame < reading.frame + (segment.down * ticks).div_ceil(100) as usize {
                if !is_at(frame, time) {
                    return false;
                }
                frame += 1;
            }
        }
        if end >= self.until {
            return true;
        }
        // The client's ticks have their own phase.
        let [before, by_end] =
            [start + TICK, end].map(|time| self.up.partition_point(|&sent| sent < time));
        let due = f64::from(segment.up) * (end - start - TICK) as f64 / 1e4;
        if ((by_end - before) as f64 - due).abs() > 2.0 + f64::from(segment.up) / 100.0 {
            return false;
        }
        let age_ms = menu.age_after(at.segment, at.age_ms);
        open.extend(
            menu.edges(at.segment, age_ms)
                .into_iter()
                .filter_map(|edge| match edge {
                    Some(segment) => {
                        let next = Boundary {
                            segment,
                            since_origin_ms: ends_ms,
                            age_ms,
                            ..at
                        };
                        Some(Reading::at(frame, Some(next)))
                    }
                    None => is_at(frame, end).then_some(Reading::at(frame + 1, None)),
                }),
        );
        false
    }
}

/// What a model may answer, and how long after the question.
fn hostile_answer(rng: &mut ChaCha8Rng, width: usize, breaks: bool) -> (Duration, Vec<f32>) {
    let extremes = [
        f32::MAX,
        f32::MIN,
        f32::MIN_POSITIVE,
        1e-45,
        -0.0,
        1e30,
        -1e30,
        1.0,
    ];
    let mut output: Vec<f32> = match rng.random_range(0..3) {
        0 => vec![*extremes.choose(rng).unwrap(); width],
        1 => (0..width).map(|_| *extremes.choose(rng).unwrap()).collect(),
        _ => (0..width).map(|_| rng.random_range(-3.0..3.0)).collect(),
    };
    let latest = *[0, 0, 0, 20, 300, 4900].choose(rng).unwrap();
    let mut delay = Duration::from_micros(rng.random_range(0..=1000 * latest));
    if breaks {
        match rng.random_range(0..4) {
            0 => output.resize(*[0, width - 1, width + 1].choose(rng).unwrap(), 0.0),
            1 => output[rng.random_range(0..width)] = f32::NAN,
            2 => output[rng.random_range(0..width)] = f32::NEG_INFINITY,
            _ => delay = LONGEST,
        }
    }
    (delay, output)
}

/// Also tells whether the model broke the link.
fn watch(menu: &WrittenMenu, seed: u64) -> (Sighting, bool) {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    let mut cells: Vec<Cell> = random_load(seed, 25, *[0.2, 2.0, 8.0].choose(&mut rng).unwrap());
    let transfer = (
        Side::BOTH[rng.random_range(0..2)],
        1 << rng.random_range(0..13),
    );
    cells.extend(burst(transfer.0, transfer.1, cells[cells.len() - 1].time));
    let menu = menu.parse().unwrap();
    let (width, odds_of_breaking) = (menu.outputs(), *[0.0, 0.0, 0.1].choose(&mut rng).unwrap());
    let engines = engines(PACED, plan_of(menu), Caps::default(), rng.random());
    let recording = Recording::new(&cells, ROUND_TRIPS).unwrap();
    let mut link = Simulation::new(recording, engines, NetworkPath::default());

    let (mut answer, mut is_broken): (Option<(Duration, Vec<f32>)>, _) = (None, false);
    let mut run = || {
        while let Some(next) = link.next_event().filter(|&next| next < LONGEST) {
            let now = answer
                .as_ref()
                .map_or(next, |(due, _)| next.min(*due))
                .max(link.now());
            while link.step(now)?.is_some() {
                assert!(!is_broken, "the link went on after a bad answer");
                is_broken = rng.random_bool(odds_of_breaking);
                let (delay, output) = hostile_answer(&mut rng, width, is_broken);
                assert!(
                    answer.replace((now + delay, output)).is_none(),
                    "two questions at once"
                );
            }
            if let Some((_, output)) = answer.take_if(|(due, _)| *due <= now) {
                link.answer(&output)?;
            }
        }
        Ok(())
    };
    let until = match run() {
        Ok(()) => LONGEST,
        Err(SimError::Engine(Violation::BadAnswer | Violation::NoAnswer)) if is_broken => {
            link.now()
        }
        Err(error) => panic!("seed {seed}: {error}"),
    };
    (Sighting::of(&link.so_far().frames, until), until < LONGEST)
}

#[test]
fn no_model_leaves_a_random_menu() {
    let mut rng = ChaCha8Rng::seed_from_u64(0);
    let mut broken = 0;
    for seed in 0..150 {
        let menu = WrittenMenu::random(&mut rng, &[50, 55, 250, 1005, 3000]);
        let (sighting, broke) = watch(&menu, seed);
        assert!(sighting.is_on(&menu), "seed {seed}: {menu:?}");
        broken += usize::from(broke);
    }
    assert!((10..60).contains(&broken), "{broken}");
}

#[test]
fn no_model_leaves_a_shipped_menu() {
    for ((level, menu), first_seed) in WrittenMenu::shipped().into_iter().zip([0, 100, 200]) {
        for seed in first_seed..first_seed + 15 {
            assert!(watch(&menu, seed).0.is_on(&menu), "{level}, seed {seed}");
        }
    }
}

#[test]
fn the_judge_notices_a_frame_a_tick_or_an_edge_that_is_off() {
    let (_, menu) = WrittenMenu::shipped().remove(0);
    let whole = (0..).find(|&seed| !watch(&menu, seed).1).unwrap();
    let edits: [fn(&mut Sighting); 4] = [
        |wire| _ = wire.down.remove(200),
        |wire| wire.down.insert(200, wire.down[200]),
        |wire| wire.down[200..].iter_mut().for_each(|time| *time += TICK),
        |wire| wire.up = wire.up.iter().copied().step_by(2).collect(),
    ];
    for edit in edits {
        let (mut sighting, _) = watch(&menu, whole);
        edit(&mut sighting);
        assert!(!sighting.is_on(&menu));
    }
    let mut narrower = menu.clone();
    narrower.segments[0].rules.clear();
    narrower.segments[0].choices = vec![menu.segments[0].name.clone()];
    assert!(!watch(&menu, whole).0.is_on(&narrower));
}

#[test]
fn an_idle_episode_stops_on_any_menu_whatever_the_model_picks() {
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    for _ in 0..150 {
        let menu = WrittenMenu::random(&mut rng, &[250, 1000, 3000]);
        let parsed = menu.parse().unwrap();
        let mut never_stop = vec![0.0; parsed.outputs()];
        never_stop[menu.segments.len()] = f32::MIN;
        let profile = Profile::Paced(Level::Custom);
        let engines = engines(profile, plan_of(parsed), Caps::default(), rng.random());
        // Tor's idle frames keep the client patient.
        let idle = (1..40).flat_map(|count| burst(Side::Client, 1, count as f32 * 5.0));
        let cells: Vec<_> = burst(Side::Client, 40, 0.0)
            .into_iter()
            .chain(idle)
            .collect();
        let recording = Recording::new(&cells, ROUND_TRIPS).unwrap();
        let link = Simulation::new(recording, engines, NetworkPath::default());
        let load = link.play(|_| Ok(never_stop.clone())).unwrap();
        let last_dummy = load.frames.iter().rfind(|frame| !frame.real).unwrap();
        assert!(last_dummy.time < 90.0, "{menu:?}");
    }
}
