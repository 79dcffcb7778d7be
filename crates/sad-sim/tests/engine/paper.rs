use sad_proto::defense::Caps;
use sad_sim::{Cell, Cost, Outcome, Side, Trace};

use crate::support::*;

fn dummies(load: &Outcome) -> usize {
    load.frames.iter().filter(|frame| !frame.real).count()
}

fn download(cells: usize, time: f32) -> Vec<Cell> {
    let from = Side::Bridge;
    vec![Cell { from, time }; cells]
}

#[test]
fn it_pads_at_the_injection_rate_and_adds_no_time() {
    let cells = random_load(1, 600, 0.3);
    let load = defend(paper(100), Caps::default(), &cells, paper_model);
    let trace = Trace { cells, label: 0 };
    let cost = Cost::of_trace(trace.start(), load.frames).over(trace.cost());
    assert!((0.39..=0.40).contains(&cost.data), "{cost}");
    assert_eq!(cost.time, 0.0);
}

#[test]
fn dummies_follow_their_segment_and_the_clients_follow_its_read() {
    let mut segments = Vec::new();
    let load = defend(
        paper(100),
        Caps::default(),
        &download(500, 0.0),
        |question| {
            segments.push(question.input.len());
            paper_model(question)
        },
    );
    assert!([30, 50, 70].iter().all(|length| segments.contains(length)));

    let mut expected = vec![(Side::Bridge, true)];
    let mut answers = 0;
    for segment in &segments {
        let upstream = segment * 2 / 5 / 4;
        expected.extend(vec![(Side::Bridge, true); *segment]);
        expected.extend(vec![(Side::Bridge, false); segment * 2 / 5 - upstream]);
        answers += upstream;
    }
    let unsegmented = 499 - segments.iter().sum::<usize>();
    expected.extend(vec![(Side::Bridge, true); unsegmented]);
    expected.extend(vec![(Side::Client, false); answers]);
    let seen: Vec<_> = load
        .frames
        .iter()
        .map(|frame| (frame.from, frame.real))
        .collect();
    assert_eq!(seen, expected);
}

#[test]
fn only_the_head_of_each_episode_is_padded() {
    let padded = |second_load_at| {
        let cells = [download(3000, 0.0), download(3000, second_load_at)].concat();
        dummies(&defend(paper(10), Caps::default(), &cells, paper_model))
    };
    assert!((172..=200).contains(&padded(3.0)));
    assert!((344..=400).contains(&padded(6.0)));
}

#[test]
fn a_rate_of_one_pads_past_the_nominal_length() {
    let load = defend(
        paper(100),
        Caps::default(),
        &download(20_000, 0.0),
        paper_model,
    );
    assert!(dummies(&load) > 7950);
}

#[test]
fn a_cap_slows_the_link_and_keeps_the_padding() {
    let load = defend(
        paper(100),
        Caps { max_rate: 200 },
        &download(2000, 0.0),
        paper_model,
    );
    assert!(busiest_second(&load, Side::Bridge) <= 222);
    assert!(dummies(&load) > 770);
}

#[test]
fn idle_frames_are_not_padded() {
    let idle: Vec<_> = (0..500).flat_map(|n| download(1, n as f32 * 2.0)).collect();
    assert_eq!(
        dummies(&defend(paper(100), Caps::default(), &idle, paper_model)),
        0
    );
}
