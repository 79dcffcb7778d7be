use std::{sync::Arc, time::Duration};

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use sad_proto::defense::{
    Caps, Control, Engine, Header, Level, Menu, ModelId, PacedPlan, PaperPlan, Percent, Plan,
    Policy, Profile, Question, Rates, Submodel, Violation,
};
use sad_sim::{Cell, NetworkPath, Outcome, Recording, RoundTrips, Side, Simulation, engines};

pub const RATES: [(u16, u16); 5] = [(8, 8), (130, 30), (900, 200), (12_000, 2000), (500, 50)];
/// The rates whose segments last 100 ms.
pub const SHORT: usize = 4;
pub const STOP: usize = RATES.len();
pub const PACED: Profile = Profile::Paced(Level::Standard);
pub const ROUND_TRIPS: RoundTrips = RoundTrips {
    link: Duration::from_millis(50),
    circuit: Duration::from_millis(400),
};

// Places in a paced model's input.
pub const SEGMENT: usize = 0;
pub const SPAN: usize = 3;
pub const SILENCE: usize = 4;

pub fn paper(head_rate: u8) -> Profile {
    Profile::Paper {
        injection_rate: Percent::new(40).unwrap(),
        head_rate: Percent::new(head_rate).unwrap(),
    }
}

pub fn plan(profile: Profile) -> Plan {
    match profile {
        Profile::Paper { head_rate, .. } => Plan::Paper(PaperPlan {
            head_rate,
            submodels: [30, 50, 70]
                .map(|segment| Submodel {
                    model: ModelId(segment),
                    segment,
                    dummies: segment * 2 / 5,
                })
                .into(),
        }),
        Profile::Paced(_) => {
            let policy = Policy {
                rates: RATES
                    .map(|(down, up)| Rates {
                        down,
                        up,
                        longest_ms: ((down, up) == RATES[SHORT]).then_some(100),
                    })
                    .into(),
                opening: 1,
                segments_ms: vec![250, 500],
                memory: 0,
            };
            plan_of(policy.try_into().unwrap())
        }
    }
}

pub fn plan_of(menu: Menu) -> Plan {
    let model = ModelId(0);
    Plan::Paced(Arc::new(PacedPlan { model, menu }))
}

pub fn bridge(profile: Profile, caps: Caps) -> Engine {
    Engine::bridge(plan(profile), caps, [7; 32]).without_jitter()
}

pub fn client(profile: Profile) -> Engine {
    Engine::client(profile, Caps::default(), [7; 32]).without_jitter()
}

/// Wakes it by its timer. Returns the control of each frame that it sent.
pub fn ring(engine: &mut Engine, now: Duration) -> Result<Vec<Control>, Violation> {
    let mut controls = Vec::new();
    engine.ring(now);
    engine.transmit(now, |header, _| {
        controls.extend(vec![header.control; header.frames()])
    })?;
    engine.expire(now)?;
    Ok(controls)
}

/// Gives what waits on a quiet link its beat, and returns that moment.
pub fn await_beat(engine: &mut Engine, now: Duration) -> Duration {
    engine.transmit(now, |_, _| panic!("off the beat")).unwrap();
    let beat = engine.alarm().unwrap().by;
    ring(engine, beat).unwrap();
    beat
}

pub fn saying(control: Control) -> Header {
    Header {
        control,
        ..Header::default()
    }
}

pub fn scripted(picks: &[usize]) -> impl FnMut(&Question) -> Vec<f32> {
    |question| certainly(*picks.get(question.input[SEGMENT] as usize).unwrap_or(&STOP))
}

pub fn burst(from: Side, cells: usize, time: f32) -> Vec<Cell> {
    vec![Cell { from, time }; cells]
}

pub fn wire(load: &Outcome) -> Vec<(Side, f32)> {
    load.frames
        .iter()
        .map(|frame| (frame.from, frame.time))
        .collect()
}

/// Logits that leave one choice. If that is a stop which the engine forbids, the lowest rate.
pub fn certainly(pick: usize) -> Vec<f32> {
    let mut logits = vec![-2000.0; STOP + 1];
    logits[0] = -1000.0;
    logits[pick] = 0.0;
    logits
}

/// A paper submodel that sends every fourth dummy upstream.
pub fn paper_model(question: &Question) -> Vec<f32> {
    let direction = |index| if index % 4 == 3 { 1.0 } else { -1.0 };
    (0..question.input.len() * 2 / 5).map(direction).collect()
}

/// Bursts in both directions, with pauses of up to `longest_pause` seconds.
pub fn random_load(seed: u64, bursts: usize, longest_pause: f32) -> Vec<Cell> {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    let mut time = 0.0;
    let mut cells = Vec::new();
    for _ in 0..bursts {
        let (from, most) = match rng.random() {
            true => (Side::Client, 5),
            false => (Side::Bridge, 60),
        };
        time += rng.random_range(0.0..longest_pause);
        cells.extend(vec![Cell { from, time }; rng.random_range(1..most)]);
    }
    cells
}

pub fn defend(
    profile: Profile,
    caps: Caps,
    cells: &[Cell],
    model: impl FnMut(&Question) -> Vec<f32>,
) -> Outcome {
    defend_on(NetworkPath::default(), profile, caps, cells, model)
}

pub fn defend_on(
    path: NetworkPath,
    profile: Profile,
    caps: Caps,
    cells: &[Cell],
    mut model: impl FnMut(&Question) -> Vec<f32>,
) -> Outcome {
    let recording = Recording::new(cells, ROUND_TRIPS).unwrap();
    Simulation::new(
        recording,
        engines(profile, plan(profile), caps, [7; 32]),
        path,
    )
    .with_origin(cells[0].time.into())
    .play(|question| Ok(model(question)))
    .unwrap()
}

/// The most frames that one side sent within a second.
pub fn busiest_second(load: &Outcome, from: Side) -> usize {
    let frames = load.frames.iter().filter(|frame| frame.from == from);
    let times: Vec<f32> = frames.map(|frame| frame.time).collect();
    let in_second_from = |at: usize| times[at..].partition_point(|&time| time < times[at] + 0.999);
    (0..times.len()).map(in_second_from).max().unwrap()
}
