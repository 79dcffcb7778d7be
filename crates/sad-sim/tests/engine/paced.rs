use std::time::Duration;

use sad_proto::defense::{Caps, Control, MAX_PAYLOAD, Question, Violation};
use sad_sim::{Cell, Defended, Event, Side, VirtualLink};

use crate::support::*;

fn scripted(picks: &[usize]) -> impl FnMut(&Question) -> Vec<f32> {
    |question| certainly(*picks.get(question.input[SEGMENT] as usize).unwrap_or(&STOP))
}

fn burst(from: Side, cells: usize, time: f32) -> Vec<Cell> {
    vec![Cell { from, time }; cells]
}

fn wire(load: &Defended) -> Vec<(Side, f32)> {
    load.frames
        .iter()
        .map(|frame| (frame.from, frame.time))
        .collect()
}

#[test]
fn loads_with_the_same_picks_and_start_give_the_same_wire() {
    let picks: Vec<_> = (0..40)
        .map(|segment| [1, 2, 0, 3, 1][segment % 5])
        .collect();
    for opener in Side::BOTH {
        let run = |mut rest: Vec<Cell>| {
            // Any sooner, and the other end would start an episode of its own.
            rest.iter_mut().for_each(|cell| cell.time += 0.1);
            let cells = [burst(opener, 2, 0.0), rest].concat();
            defend(PACED, Caps::default(), &cells, scripted(&picks))
        };
        let nearly_empty = wire(&run(Vec::new()));
        for seed in 0..10 {
            assert!(
                wire(&run(random_load(seed, 60, 0.2))) == nearly_empty,
                "seed {seed}"
            );
        }
        for from in Side::BOTH {
            assert!(wire(&run(burst(from, 20_000, 1.0))) == nearly_empty);
        }
    }
}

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
fn idle_frames_pass_alone_and_at_once() {
    let idle: Vec<_> = (0..100)
        .flat_map(|n| burst(Side::BOTH[n % 2], 1, n as f32 * 2.0))
        .collect();
    let load = defend(PACED, Caps::default(), &idle, |_| unreachable!());
    assert_eq!(
        wire(&load),
        idle.iter()
            .map(|cell| (cell.from, cell.time))
            .collect::<Vec<_>>()
    );
}

#[test]
fn a_second_frame_soon_after_starts_an_episode() {
    let cells = [burst(Side::Client, 1, 0.0), burst(Side::Bridge, 1, 1.4)].concat();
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
fn a_late_answer_prolongs_the_segment() {
    let mut bridge = bridge(PACED, Caps::default());
    bridge.push(&[0; 2 * MAX_PAYLOAD]);
    let (mut now, mut controls) = (Duration::ZERO, Vec::new());
    while now < Duration::from_secs(1) {
        bridge
            .transmit(now, false, |header, _| controls.push(header.control))
            .unwrap();
        now = bridge.deadline().unwrap();
    }
    assert_eq!(controls, [Control::Pace(30); 130]);
    assert!(bridge.question().is_some());
}

#[test]
fn a_full_socket_skips_slots_for_good() {
    let mut bridge = bridge(PACED, Caps::default());
    bridge.push(&[0; 100 * MAX_PAYLOAD]);
    let mut frames = 0;
    for tick in 0..=40 {
        let now = Duration::from_millis(5 * tick);
        bridge
            .transmit(now, tick <= 20, |_, _| frames += 1)
            .unwrap();
    }
    assert_eq!(frames, 13);
}

#[test]
fn padding_does_not_pile_up_on_a_slow_link() {
    let engines = (client(PACED), bridge(PACED, Caps::default()));
    let mut link = VirtualLink::new(engines.0, engines.1, ROUND_TRIPS.link).with_capacity(220);
    let mut model = |_: &Question| Ok::<_, Violation>(certainly(2));
    let (mut now, mut pushed, mut waits) = (Duration::ZERO, 0, Vec::new());
    while now.as_secs() < 60 {
        if now.as_secs() >= pushed {
            link.engine(Side::Bridge).push(&[0; MAX_PAYLOAD]);
            pushed += 1;
        }
        for side in Side::BOTH {
            link.receive(side, now, &mut |event| {
                if let Event::Frame { real: true, .. } = event {
                    waits.push(now - Duration::from_secs(waits.len() as u64));
                }
            })
            .unwrap();
            link.transmit(side, now, &mut model, &mut drop).unwrap();
        }
        now += Duration::from_millis(1);
    }
    assert!(waits.len() >= 58);
    assert!(
        waits.iter().all(|wait| wait.as_millis() < 1200),
        "{waits:?}"
    );
}
