//! Every wait has an end, on virtual time.

use std::time::Duration;

use sad_proto::defense::{BEAT, Caps, Control, Engine, Header, MAX_PAYLOAD, Violation};

use crate::support::*;

const START: Duration = Duration::ZERO;
const SECOND: Duration = Duration::from_secs(1);
const CLOSE: Header = Header {
    close: true,
    reset: false,
    credit: 0,
    received: 0,
    received_at: 0,
    control: Control::None,
    more: 0,
};

/// Rings it until it gives up.
fn end_of(engine: &mut Engine) -> (u64, Violation) {
    loop {
        let now = engine.alarm().expect("it waits for ever").by;
        if let Err(violation) = ring(engine, now) {
            return (now.as_secs(), violation);
        }
    }
}

fn closed(mut engine: Engine) -> Engine {
    engine.finish();
    let mut closes = Vec::new();
    // In `paced` it waits for a beat.
    for now in [START, BEAT] {
        engine.ring(now);
        (engine.transmit(now, |header, _| closes.push(header.close))).unwrap();
    }
    assert_eq!(closes, [true]);
    engine
}

#[test]
fn a_quiet_link_has_no_timer() {
    for profile in [PACED, paper(100)] {
        assert_eq!(client(profile).alarm(), None);
        assert_eq!(bridge(profile, Caps::default()).alarm(), None);
    }
}

#[test]
fn a_socket_that_takes_nothing_is_given_up_and_a_slow_one_is_not() {
    for profile in [PACED, paper(100)] {
        let mut engine = client(profile);
        engine.wrote(START, true);
        engine.wrote(100 * SECOND, true);
        assert_eq!(end_of(&mut engine), (400, Violation::NotReading));
        engine.wrote(START, false);
        assert_eq!(engine.alarm(), None);
    }
}

#[test]
fn a_peer_that_never_closes_is_given_up_once_it_sends_no_more() {
    for profile in [PACED, paper(100)] {
        let mut engine = closed(client(profile));
        engine.receive(500 * SECOND, Header::default(), 1).unwrap();
        engine.receive(900 * SECOND, Header::default(), 0).unwrap();
        assert_eq!(end_of(&mut engine), (1140, Violation::Abandoned));
    }
}

#[test]
fn after_tor_broke_the_link_has_two_minutes_and_the_rest_of_the_last() {
    let mut engine = closed(client(PACED));
    engine.tor_broke(5 * SECOND);
    engine.tor_broke(50 * SECOND);
    engine.receive(100 * SECOND, Header::default(), 1).unwrap();
    assert_eq!(end_of(&mut engine), (180, Violation::Abandoned));
}

#[test]
fn the_moment_of_giving_up_does_not_tell_when_the_real_traffic_ended() {
    for last in [101, 7_654, 59_999].map(Duration::from_millis) {
        let mut broken = client(PACED);
        broken.tor_broke(last);
        assert_eq!(end_of(&mut broken), (180, Violation::Abandoned));

        let mut half_open = closed(client(PACED));
        half_open.receive(last, Header::default(), 1).unwrap();
        assert_eq!(end_of(&mut half_open), (660, Violation::Abandoned));

        // Someone blocks the link, so the bridge's `end` never comes.
        let mut cut_off = client(PACED);
        cut_off.receive(START, saying(Control::Pace(8)), 0).unwrap();
        ring(&mut cut_off, BEAT).unwrap();
        cut_off.receive(last, saying(Control::Pace(8)), 1).unwrap();
        assert_eq!(end_of(&mut cut_off), (300, Violation::Stalled));
    }
}

#[test]
fn a_model_that_never_answers_ends_the_link() {
    for profile in [PACED, paper(100)] {
        let mut engine = bridge(profile, Caps::default());
        engine.push(100 * MAX_PAYLOAD);
        let mut now = START;
        engine.transmit(now, |_, _| ()).unwrap();
        while engine.question(now).is_none() {
            now = engine.alarm().unwrap().by;
            ring(&mut engine, now).unwrap();
        }
        assert_eq!(end_of(&mut engine), (5, Violation::NoAnswer));
    }
}

#[test]
fn the_link_ends_well_only_after_both_closes_and_the_last_delivery() {
    assert_eq!(closed(client(PACED)).receive_fin(), Err(Violation::Cut));
    let mut open = client(PACED);
    open.receive(START, CLOSE, 0).unwrap();
    assert_eq!(open.receive_fin(), Err(Violation::Cut));

    let mut engine = closed(client(PACED));
    engine.receive(START, CLOSE, 7).unwrap();
    assert_eq!(engine.receive_fin(), Ok(()));
    assert!(!engine.is_done());
    engine.delivered(7);
    assert!(engine.is_done() && engine.alarm().is_none());
}

#[test]
fn no_fin_is_due_during_an_episode_or_before_the_last_write_has_left() {
    let mut engine = closed(client(PACED));
    let saying = |control| Header { control, ..CLOSE };
    engine
        .receive(START, saying(Control::Pace(100)), 0)
        .unwrap();
    assert!(!engine.is_done());
    engine.receive(SECOND, saying(Control::End), 0).unwrap();
    engine.wrote(SECOND, true);
    assert!(!engine.is_done());
    engine.wrote(SECOND, false);
    assert!(engine.is_done());
}

#[test]
fn an_outage_or_a_sleep_does_not_count_as_a_tail() {
    for (profile, request) in [(PACED, Control::Pace(8)), (paper(100), Control::Mark(1))] {
        let mut engine = client(profile);
        engine.receive(59 * SECOND, saying(request), 1).unwrap();
        // After two minutes without a packet, TCP may wait as long again.
        for second in 59..299 {
            ring(&mut engine, second * SECOND).unwrap();
        }
        assert_eq!(engine.receive(299 * SECOND, saying(request), 0), Ok(()));
    }
}

#[test]
fn a_reset_follows_the_data_and_reaches_tor_only_after_the_episode() {
    let mut sender = client(paper(100));
    sender.push(MAX_PAYLOAD + 1);
    sender.reset(START);
    let mut records = Vec::new();
    (sender.transmit(START, |header, len| records.push((header.reset, len)))).unwrap();
    assert_eq!(records, [(false, MAX_PAYLOAD), (true, 1)]);

    let mut receiver = client(PACED);
    let reset = Header {
        reset: true,
        control: Control::Pace(100),
        ..CLOSE
    };
    receiver.receive(START, reset, 7).unwrap();
    receiver.delivered(7);
    ring(&mut receiver, BEAT).unwrap();
    assert!(!receiver.peer_finished() && !receiver.is_done());
    receiver.receive(SECOND, saying(Control::End), 0).unwrap();
    assert!(receiver.is_done() && receiver.peer_reset() && !receiver.peer_finished());
}

#[test]
fn a_stream_that_had_ended_is_not_reset() {
    let mut sender = client(paper(100));
    sender.finish();
    sender.reset(START);
    let mut flags = Vec::new();
    (sender.transmit(START, |header, _| flags.push((header.close, header.reset)))).unwrap();
    assert_eq!(flags, [(true, false)]);
}
