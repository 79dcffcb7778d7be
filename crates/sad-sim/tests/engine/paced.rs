use std::num::NonZeroU64;
use std::time::Duration;

use sad_proto::defense::{Caps, Control, MAX_PAYLOAD};
use sad_sim::{NetworkPath, Side};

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
            assert!(times[1] - times[0] > 0.12, "{times:?}");
        }
    }
}

#[test]
fn a_late_answer_prolongs_the_segment() {
    let mut bridge = bridge(PACED, Caps::default());
    bridge.push(2 * MAX_PAYLOAD);
    bridge.transmit(Duration::ZERO, |_, _| ()).unwrap();
    let mut controls = Vec::new();
    while let Some(alarm) = bridge.alarm().filter(|alarm| alarm.by.as_secs() < 1) {
        controls.extend(ring(&mut bridge, alarm.by).unwrap());
    }
    assert_eq!(controls, [Control::Pace(30); 130]);
    assert!(bridge.question(Duration::from_secs(1)).is_some());
}

#[test]
fn a_full_socket_skips_slots_for_good() {
    let mut bridge = bridge(PACED, Caps::default());
    bridge.push(100 * MAX_PAYLOAD);
    let mut frames = 0;
    for tick in 0..=40 {
        let now = Duration::from_millis(5 * tick);
        bridge.wrote(now, tick <= 20);
        frames += ring(&mut bridge, now).unwrap().len();
    }
    assert_eq!(frames, 13);
}

#[test]
fn padding_does_not_pile_up_on_a_slow_link() {
    let path = NetworkPath {
        rates: [NonZeroU64::new(1_000_000); 2],
        queue: Duration::from_secs(1000),
        ..NetworkPath::default()
    };
    let cells: Vec<_> = (0..60)
        .flat_map(|second| burst(Side::Bridge, 1, second as f32))
        .collect();
    let load = defend_on(path, PACED, Caps::default(), &cells, |_| certainly(2));
    let real = load.frames.iter().filter(|frame| frame.real);
    let waits: Vec<_> = real
        .zip(&cells)
        .map(|(frame, cell)| frame.time - cell.time)
        .collect();
    assert!(waits.iter().all(|&wait| wait < 1.2), "{waits:?}");
    assert!(
        waits.iter().any(|&wait| wait > 0.1),
        "the link was never full"
    );
}
