//! The search against paths that the simulator does not have.

use std::collections::VecDeque;

use super::*;

const WANTED: u32 = 1000;
const ONE_WAY: f64 = 0.025;

/// A path, by the second: its rate, another's queue in it, and how far the peer's clock is ahead.
type Conditions = (f64, f64, f64);

/// For each of 60 seconds, the frames sent in it and our queue at its end.
fn run(path: impl Fn(f64) -> Conditions) -> Vec<(u32, f64)> {
    let (mut capacity, mut flying) = (Capacity::default(), VecDeque::new());
    let (mut busy_until, mut carry, mut total) = (0.0_f64, 0, 0);
    let mut seconds = vec![(0, 0.0); 60];
    for tick in 0..6000 {
        let (now, time) = (Duration::from_millis(10 * tick), tick as f64 / 100.0);
        while let Some((arrival, sent, received)) =
            flying.pop_front_if(|frame: &mut (f64, _, u32)| frame.0 + ONE_WAY <= time)
        {
            capacity.acknowledge(Delivery {
                now,
                sent,
                arrived: ((arrival + path(arrival).2) * 1000.0) as u64 as u16,
                received,
                in_flight: total - received,
            });
        }
        carry += capacity.limit(now).clamp(8, WANTED);
        let (frames, (rate, foreign, _)) = (carry / 100, path(time));
        if frames > 0 {
            (carry, total) = (carry % 100, total + frames);
            busy_until = busy_until.max(time) + f64::from(frames) / rate;
            flying.push_back((busy_until + foreign + ONE_WAY, now, total));
        }
        let second = &mut seconds[time as usize];
        *second = (second.0 + frames, (busy_until - time).max(0.0));
    }
    seconds
}

fn mean_rate(seconds: &[(u32, f64)]) -> u32 {
    seconds.iter().map(|second| second.0).sum::<u32>() / seconds.len() as u32
}

#[test]
fn a_path_with_room_is_left_alone_whatever_the_peers_clock_does() {
    let clocks: [fn(f64) -> f64; 4] = [
        |_| 60.0,
        |time| time * 2e-4,
        |time| if time < 20.0 { 0.0 } else { 1.5 },
        |time| if time < 20.0 { 100.0 } else { 40.0 },
    ];
    for clock in clocks {
        assert_eq!(mean_rate(&run(|time| (1500.0, 0.0, clock(time)))), WANTED);
    }
}

#[test]
fn it_follows_a_rate_that_falls_and_rises() {
    let seconds = run(|time| {
        (
            if (20.0..40.0).contains(&time) {
                100.0
            } else {
                800.0
            },
            0.0,
            0.0,
        )
    });
    for (settled, rate) in [(5..20, 800), (27..40, 100), (49..60, 800)] {
        let seconds = &seconds[settled];
        assert!(mean_rate(seconds) > rate * 92 / 100, "{seconds:?}");
        assert!(seconds.iter().all(|second| second.1 < 0.15), "{seconds:?}");
    }
}

#[test]
fn anothers_queue_does_not_starve_it() {
    let sawtooth = |time: f64| {
        if time < 5.0 {
            0.0
        } else {
            0.2 + time % 10.0 / 100.0
        }
    };
    let seconds = run(|time| (1500.0, sawtooth(time), 0.0));
    assert!(mean_rate(&seconds[10..]) > WANTED * 95 / 100, "{seconds:?}");
}
