//! A peer or a model that misbehaves ends the link, and costs a bounded amount until then.

use std::time::Duration;

use sad_proto::defense::{
    Caps, Control, Engine, Header, MAX_PAYLOAD, MAX_RATE, MIN_RATE, Violation, WINDOW,
};

use crate::support::*;

const START: Duration = Duration::ZERO;

/// Runs `engine` against a peer that repeats `control` and never sends data.
fn provoke(
    mut engine: Engine,
    control: Control,
    acknowledges: bool,
) -> (u32, Duration, Option<Violation>) {
    let (mut now, mut sent) = (START, 0);
    let mut header = saying(control);
    loop {
        let mut step = || {
            engine.receive(now, header, 0)?;
            sent += ring(&mut engine, now)?.len() as u32;
            engine
                .question(now)
                .map(|_| engine.answer(&certainly(1)))
                .transpose()
        };
        if let Err(violation) = step() {
            return (sent, now, Some(violation));
        }
        if engine.alarm().is_none() {
            return (sent, now, None);
        }
        if let Control::Open(queue) = header.control {
            header.control = Control::Report(queue);
        }
        header.received = if acknowledges { sent } else { 0 };
        now += Duration::from_millis(50);
    }
}

#[test]
fn a_client_caps_the_rate_and_tail_that_a_bridge_asks_for() {
    let mut hurried = client(PACED);
    hurried
        .receive(START, saying(Control::Pace(u16::MAX)), 0)
        .unwrap();
    let sent = ring(&mut hurried, Duration::from_millis(100))
        .unwrap()
        .len();
    assert_eq!(sent, MAX_RATE as usize / 10);

    let (sent, now, end) = provoke(client(PACED), Control::Pace(0), true);
    assert_eq!((now.as_secs(), end), (120, Some(Violation::TailTooLong)));
    assert_eq!(sent, 120 * MIN_RATE);

    let mut client = client(paper(100));
    let mut mark =
        |second| client.receive(Duration::from_secs(second), saying(Control::Mark(1)), 0);
    assert_eq!((0..200).find(|&second| mark(second).is_err()), Some(120));
}

#[test]
fn a_bridge_stops_for_a_client_that_reports_a_queue_and_sends_nothing() {
    let (_, now, end) = provoke(bridge(PACED, Caps::default()), Control::Open(500), true);
    assert_eq!((now.as_secs(), end), (30, None));
}

#[test]
fn a_peer_that_acknowledges_nothing_gets_a_trickle_and_is_dropped() {
    let mut bridge = bridge(PACED, Caps::default());
    bridge.push(4000 * MAX_PAYLOAD);
    let (sent, now, end) = provoke(bridge, Control::Report(0), false);
    assert_eq!((now.as_secs(), end), (300, Some(Violation::Stalled)));
    assert!(sent < 2700, "{sent}");
}

#[test]
fn control_of_another_role_or_profile_is_refused() {
    for (mut engine, control) in [
        (client(PACED), Control::Mark(1)),
        (client(paper(100)), Control::Pace(8)),
        (bridge(PACED, Caps::default()), Control::End),
        (bridge(paper(100), Caps::default()), Control::Mark(1)),
    ] {
        assert_eq!(
            engine.receive(START, saying(control), 0),
            Err(Violation::WrongControl)
        );
    }
}

#[test]
fn paper_takes_no_record_of_several_frames() {
    let header = Header {
        more: 1,
        ..Header::default()
    };
    for mut engine in [client(paper(100)), bridge(paper(100), Caps::default())] {
        assert_eq!(
            engine.receive(START, header, 0),
            Err(Violation::WrongControl)
        );
    }
}

#[test]
fn flow_control_and_closing_are_enforced() {
    let data = |engine: &mut Engine| engine.receive(START, Header::default(), MAX_PAYLOAD);
    let mut flooded = client(PACED);
    (0..WINDOW / MAX_PAYLOAD).for_each(|_| data(&mut flooded).unwrap());
    assert_eq!(data(&mut flooded), Err(Violation::FlowControl));

    let unowed = Header {
        credit: 1,
        ..Header::default()
    };
    assert_eq!(
        client(PACED).receive(START, unowed, 0),
        Err(Violation::FlowControl)
    );

    let mut closed = client(PACED);
    closed
        .receive(
            START,
            Header {
                close: true,
                ..Header::default()
            },
            0,
        )
        .unwrap();
    assert_eq!(data(&mut closed), Err(Violation::DataAfterClose));
}

#[test]
fn paper_holds_cells_past_a_boundary_until_a_usable_answer() {
    let mut bridge = bridge(paper(100), Caps::default());
    bridge.push(100 * MAX_PAYLOAD);
    let mut sent = 0;
    bridge.transmit(START, |_, _| sent += 1).unwrap();
    let question = bridge.question(START).unwrap();
    let mut not_finite = paper_model(&question);
    not_finite[0] = f32::NAN;
    for answer in [not_finite, vec![1.0]] {
        assert_eq!(bridge.answer(&answer), Err(Violation::BadAnswer));
    }
    bridge
        .transmit(Duration::from_secs(9), |_, _| sent += 1)
        .unwrap();
    assert_eq!(sent, 1 + question.input.len());
}
