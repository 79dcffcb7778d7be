use std::collections::BTreeSet;
use std::time::Duration;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use sad_proto::defense::{BEAT, Caps, Control, Engine, Header, MAX_PAYLOAD, TICK};
use sad_sim::Side;

use crate::support::*;

#[test]
fn each_segment_has_exactly_its_frames() {
    let cells = burst(Side::Bridge, 2, 0.0);
    let load = defend(PACED, Caps::default(), &cells, scripted(&[2, 0, 3]));
    let down = load
        .frames
        .iter()
        .filter(|frame| frame.from == Side::Bridge);
    assert_eq!(down.count(), 130_usize.div_ceil(4) + 450 + 4 + 6000 + 1);
}

#[test]
fn a_rate_with_a_longest_time_cuts_its_segment_short() {
    let cells = burst(Side::Bridge, 2, 0.0);
    let mut spans = Vec::new();
    let mut script = scripted(&[2, SHORT, 2]);
    defend(PACED, Caps::default(), &cells, |question| {
        spans.push((question.input[SPAN] * 1000.0).round());
        script(question)
    });
    assert_eq!(spans, [250.0, 500.0, 100.0, 500.0]);
}

#[test]
fn idle_frames_pass_alone_and_within_a_beat() {
    let idle: Vec<_> = (0..100)
        .flat_map(|n| burst(Side::BOTH[n % 2], 1, n as f32 * 2.0))
        .collect();
    let load = defend(PACED, Caps::default(), &idle, |_| unreachable!());
    assert_eq!(load.frames.len(), idle.len());
    // In a recording, each delay puts off all that follows.
    let mut late = 0.0;
    for (frame, cell) in load.frames.iter().zip(&idle) {
        let wait = frame.time - cell.time - late;
        assert!(
            frame.from == cell.from && (-1e-3..0.101).contains(&wait),
            "{wait}"
        );
        late += wait;
    }
}

#[test]
fn idle_cells_of_tls_1_2_pass_alone_too_and_from_then_on_all_look_alike() {
    for mut engine in [client(PACED), bridge(PACED, Caps::default())] {
        let mut second = 0;
        let records = [536, 543, 100, 543, 544].map(|len| {
            second += 2;
            engine.push(len);
            ring(&mut engine, Duration::from_secs(second)).unwrap();
            let beat = engine.alarm().unwrap().by;
            ring(&mut engine, beat).unwrap().len()
        });
        assert_eq!(records, [1, 2, 2, 2, 0]);
        assert!(engine.awaits_timer(), "the last began no episode");
    }
}

/// When the first frame leaves, after each of these writes on a link that is quiet by then.
fn first_frames(mut engine: Engine, cells: usize, writes: &[Duration]) -> Vec<Duration> {
    let first_frame = |&write: &Duration| {
        engine.push(cells * MAX_PAYLOAD);
        engine.transmit(write, |_, _| panic!("at once")).unwrap();
        loop {
            let now = engine.alarm().unwrap().by;
            if !ring(&mut engine, now).unwrap().is_empty() {
                return now;
            }
        }
    };
    writes.iter().map(first_frame).collect()
}

#[test]
fn lone_frames_and_episodes_start_on_the_beat_whenever_tor_writes() {
    let mut rng = ChaCha8Rng::seed_from_u64(0);
    let mut within = |span: Duration| span.mul_f64(rng.random());
    let ends: [fn() -> Engine; 2] = [
        || Engine::client(PACED, Caps::default(), [1; 32]),
        || Engine::bridge(plan(PACED), Caps::default(), [1; 32]),
    ];
    for end in ends {
        // The jitter is on, and the same seed must give the same few moments.
        for cells in [1, 2, 500] {
            let second = Duration::from_secs(1);
            let starts = (0..200).map(|_| first_frames(end(), cells, &[within(second)])[0]);
            let starts: BTreeSet<_> = starts.collect();
            assert!((10..=11).contains(&starts.len()), "{starts:?}");
        }
        let writes: Vec<_> = (0..200)
            .map(|count| BEAT * 34 * count + within(BEAT * 17))
            .collect();
        let lone = first_frames(end().without_jitter(), 1, &writes);
        let phases: BTreeSet<_> = lone
            .iter()
            .map(|time| time.as_nanos() % BEAT.as_nanos())
            .collect();
        assert_eq!(phases.len(), 1);
    }
}

#[test]
fn a_second_frame_soon_after_starts_an_episode() {
    let cells = [burst(Side::Client, 1, 0.0), burst(Side::Bridge, 1, 1.3)].concat();
    assert!(
        defend(PACED, Caps::default(), &cells, scripted(&[]))
            .frames
            .len()
            > 30
    );
}

#[test]
fn idle_frames_cannot_keep_an_episode_alive_under_a_model_that_never_stops() {
    let idle = (1..100).flat_map(|n| burst(Side::Client, 1, n as f32 * 2.0));
    let cells: Vec<_> = burst(Side::Bridge, 5, 0.0)
        .into_iter()
        .chain(idle)
        .collect();
    let load = defend(PACED, Caps::default(), &cells, |_| certainly(1));
    let last_dummy = load.frames.iter().rfind(|frame| !frame.real).unwrap();
    assert!((30.0..31.0).contains(&last_dummy.time));
}

#[test]
fn a_model_cannot_stop_while_data_waits() {
    for from in Side::BOTH {
        let load = defend(PACED, Caps::default(), &burst(from, 200, 0.0), |_| {
            certainly(STOP)
        });
        assert!(busiest_second(&load, from) < 50);
        assert!(load.frames.last().unwrap().time > 15.0);
    }
}

#[test]
fn each_end_keeps_to_its_cap() {
    let load = defend(
        PACED,
        Caps { max_rate: 300 },
        &random_load(0, 50, 0.1),
        scripted(&[3; 30]),
    );
    for side in Side::BOTH {
        assert!((299..=302).contains(&busiest_second(&load, side)));
    }
}

#[test]
fn the_first_ticks_keep_to_the_cap_too() {
    for from in Side::BOTH {
        let load = defend(
            PACED,
            Caps { max_rate: 8 },
            &burst(from, 2, 0.0),
            scripted(&[]),
        );
        for side in Side::BOTH {
            let sent = load.frames.iter().filter(|frame| frame.from == side);
            let times: Vec<_> = sent.map(|frame| frame.time).collect();
            assert!(times[1] - times[0] > 0.119, "{times:?}");
        }
    }
}

#[test]
fn without_an_answer_the_rate_stays_and_a_late_one_is_dropped() {
    let mut bridge = bridge(PACED, Caps::default());
    bridge.push(2 * MAX_PAYLOAD);
    let start = await_beat(&mut bridge, Duration::ZERO);
    let all_arrived = Header {
        received: 1 << 30,
        ..saying(Control::Report(0))
    };
    let run_until = |bridge: &mut Engine, ms| {
        let (mut controls, end) = (Vec::new(), start + Duration::from_millis(ms));
        while let Some(alarm) = bridge.alarm().filter(|alarm| alarm.by <= end) {
            controls.extend(ring(bridge, alarm.by).unwrap());
            bridge.receive(alarm.by, all_arrived, 0).unwrap();
        }
        (controls, bridge.question(end).is_some())
    };
    // Each count is that of whole segments, of 250 ms and then 500.
    assert_eq!(
        run_until(&mut bridge, 250),
        (vec![Control::Pace(30); 33], true)
    );
    assert_eq!(
        run_until(&mut bridge, 750),
        (vec![Control::Pace(30); 65], false)
    );
    bridge.answer(&certainly(3)).unwrap();
    assert_eq!(
        run_until(&mut bridge, 1250),
        (vec![Control::Pace(30); 65], true)
    );
    bridge.answer(&certainly(2)).unwrap();
    assert_eq!(
        run_until(&mut bridge, 1750),
        (vec![Control::Pace(200); 450], true)
    );
}

#[test]
fn a_full_socket_skips_slots_for_good() {
    let mut bridge = bridge(PACED, Caps::default());
    bridge.push(100 * MAX_PAYLOAD);
    let (start, mut frames) = (await_beat(&mut bridge, Duration::ZERO), 0);
    for tick in 1..=20 {
        let now = start + TICK * tick;
        bridge.wrote(now, tick <= 10);
        frames += ring(&mut bridge, now).unwrap().len();
    }
    assert_eq!(frames, 13);
}
