//! The model of the browser and of Tor, on loads whose times can be worked out by hand.
#![allow(clippy::unwrap_used, reason = "helpers of tests fail as tests do")]

use std::num::NonZeroU64;
use std::time::Duration;

use sad_sim::{
    Browsing, CELL_LEN, Company, Kind, LogNormal, NetworkPath, Outcome, Page, Request, Runs, Side,
    Slots, Spreads, Usage, pages, undefended,
};

/// The link's 50 ms and the circuit's 300.
const ROUND_TRIP: f64 = 0.35;
const CONNECT: f64 = ROUND_TRIP + 0.08;
const FETCH: f64 = ROUND_TRIP + 0.05;

/// The standard visit's medians, with a bottleneck of so many cells a second.
fn exact(rate: f64) -> Spreads {
    let exactly = |median| LogNormal { median, sigma: 0.0 };
    Spreads {
        circuit_delay: exactly(0.3),
        circuit_rate: exactly(rate),
        think_scale: exactly(1.0),
        size_scale: exactly(1.0),
        connect_wait: exactly(0.08),
        server_wait: exactly(0.05),
        drop_chance: 0.0,
    }
}

fn request(origin: u32, parent: Option<usize>, bytes: u64) -> Request {
    Request {
        origin,
        parent,
        think: Duration::ZERO,
        bytes,
        kind: Kind::Script,
        counts: true,
    }
}

fn visiting(requests: &[Request], company: Company) -> Usage {
    let page = Page {
        site: 0,
        year: None,
        requests: requests.into(),
    };
    Usage::Pages([page].into(), company)
}

fn browsing(usage: Usage, spreads: Spreads, run: usize) -> Browsing {
    Browsing::new(
        Runs {
            usage,
            spreads,
            seed: 0,
        }
        .script(run),
    )
}

fn run(usage: Usage, rate: f64) -> Outcome {
    undefended(browsing(usage, exact(rate), 0), NetworkPath::default()).unwrap()
}

fn load(requests: &[Request]) -> Outcome {
    run(visiting(requests, Company::Alone), 1e6)
}

fn cells(outcome: &Outcome, from: Side) -> usize {
    outcome
        .frames
        .iter()
        .filter(|frame| frame.from == from)
        .count()
}

#[track_caller]
fn assert_takes(outcome: &Outcome, seconds: f64) {
    let took = outcome.cost().seconds;
    assert!((took - seconds).abs() < 0.002, "{took} s, not {seconds}");
}

#[test]
fn an_exchange_has_its_handshake_its_cells_and_its_sendmes() {
    let outcome = load(&[request(0, None, 498 * 60)]);
    assert_eq!(cells(&outcome, Side::Bridge), 10 + 61);
    assert_eq!(cells(&outcome, Side::Client), 3 + 1 + 71 / 31);
    assert_eq!(outcome.bytes as usize, 77 * CELL_LEN);
    assert_takes(&outcome, CONNECT + FETCH);
}

#[test]
fn a_chain_waits_and_siblings_do_not() {
    let chain: Vec<_> = (0..6_usize)
        .map(|place| request(0, place.checked_sub(1), 100))
        .collect();
    assert_takes(&load(&chain), CONNECT + 6.0 * FETCH);
    let mut siblings = vec![request(0, Some(0), 100); 6];
    siblings[0].parent = None;
    assert_takes(&load(&siblings), CONNECT + 2.0 * FETCH);
    (siblings[4].origin, siblings[5].origin) = (1, 1);
    siblings[4].think = Duration::from_millis(700);
    assert_takes(&load(&siblings), CONNECT + FETCH + 0.7 + FETCH);
    assert_eq!(cells(&load(&siblings), Side::Bridge), 2 * 10 + 6);
}

#[test]
fn a_request_that_does_not_count_costs_data_and_no_time() {
    let late = Request {
        counts: false,
        ..request(0, Some(0), 4980)
    };
    let outcome = load(&[request(0, None, 100), late]);
    assert_takes(&outcome, CONNECT + FETCH);
    assert_eq!(cells(&outcome, Side::Bridge), 10 + 1 + 11);
}

#[test]
fn a_held_cell_delays_what_depends_on_it_and_parallel_fetches_share_the_delay() {
    let with_cells_held_a_second = |requests: &[Request]| {
        let usage = visiting(requests, Company::Alone);
        let mut link = Slots::new(browsing(usage, exact(1e6), 0), NetworkPath::default());
        while let Some((side, written)) = link.next_cell() {
            let held = Duration::from_secs((side == Side::Client).into());
            assert!(link.fill(side, written + held).unwrap());
        }
        link.finish().unwrap()
    };
    let (first, child) = (request(0, None, 100), request(0, Some(0), 100));
    let parallel = with_cells_held_a_second(&[first, child, child, child]);
    assert_takes(&parallel, CONNECT + 2.0 * FETCH + 3.0);
    let chain = with_cells_held_a_second(&[
        first,
        child,
        request(0, Some(1), 100),
        request(0, Some(2), 100),
    ]);
    assert_takes(&chain, CONNECT + 4.0 * FETCH + 5.0);
}

#[test]
fn a_small_response_does_not_wait_behind_a_large_one() {
    let large = Request {
        counts: false,
        ..request(0, Some(0), 5_000_000)
    };
    let requests = [request(0, None, 100), large, request(0, Some(0), 10_000)];
    let outcome = run(visiting(&requests, Company::Alone), 2000.0);
    assert!(outcome.cost().seconds < CONNECT + 2.0 * FETCH + 2.0 * ROUND_TRIP);
    assert!(outcome.frames.last().unwrap().time > 6.0);
}

#[test]
fn the_window_begins_at_124_cells() {
    assert_takes(&load(&[request(0, None, 498 * 113)]), CONNECT + FETCH);
    assert_takes(
        &load(&[request(0, None, 498 * 114)]),
        CONNECT + FETCH + ROUND_TRIP,
    );
}

#[test]
fn a_long_transfer_fills_the_bottleneck_or_the_link() {
    const LEN: u64 = 498 * 40_000;
    for (usage, sender) in [
        (Usage::Download(LEN), Side::Bridge),
        (Usage::Upload(LEN), Side::Client),
    ] {
        let outcome = run(usage.clone(), 1000.0);
        assert!(
            (40.0..43.0).contains(&outcome.cost().seconds),
            "{:?}",
            outcome.cost()
        );
        assert!(cells(&outcome, sender.peer()).abs_diff(40_000 / 31) < 15);

        let mut path = NetworkPath::default();
        path.rates[sender as usize] = NonZeroU64::new(500 * 8 * CELL_LEN as u64);
        let outcome = undefended(browsing(usage, exact(1000.0), 0), path).unwrap();
        assert!(
            (80.0..83.0).contains(&outcome.cost().seconds),
            "{:?}",
            outcome.cost()
        );
    }
}

#[test]
fn a_player_falls_behind_only_on_a_circuit_slower_than_its_video() {
    let waits = |rate| run(Usage::Video(Duration::from_secs(60)), rate).waits;
    assert_eq!(waits(2000.0).len(), 15);
    assert!(waits(2000.0).iter().all(|wait| wait.as_secs() < 4));
    assert!(waits(250.0).is_sorted() && waits(250.0)[14].as_secs() > 60);
}

#[test]
fn a_tab_a_chat_and_an_idle_tor_keep_their_rhythms() {
    let length = Duration::from_secs(1000);
    let poll = run(Usage::Poll(length), 1e6);
    assert_takes(&poll, CONNECT + 100.0 * FETCH);
    assert_eq!(cells(&poll, Side::Bridge), 10 + 100 * 4);

    let chat = run(Usage::Chat(length), 1e6);
    assert!((80..110).contains(&chat.waits.len()));
    assert_takes(&chat, CONNECT + chat.waits.len() as f64 * FETCH);

    let idle = run(Usage::Idle(length), 1e6);
    assert!(idle.waits.is_empty() && (165..200).contains(&idle.frames.len()));
    assert!(
        idle.frames
            .windows(2)
            .all(|pair| pair[1].time - pair[0].time >= 2.0)
    );
}

#[test]
fn a_visit_follows_the_end_of_another_or_overlaps_it_on_its_own_circuit() {
    let page = [request(0, None, 498 * 10_000)];
    let alone = run(visiting(&page, Company::Alone), 1000.0);
    let each = alone.cost().seconds;
    for company in [Company::Following, Company::Overlapping] {
        let both = run(visiting(&page, company), 1000.0);
        assert_takes(&both, 2.0 * each);
        assert_eq!(both.bytes, 2 * alone.bytes);
        let end = f64::from(both.frames.last().unwrap().time);
        assert_eq!(end > 2.0 * each, company == Company::Following, "{end}");
    }
}

#[test]
fn only_later_requests_to_third_parties_are_dropped_and_take_their_descendants() {
    let origins_and_parents = [
        (0, None),
        (1, Some(0)),
        (1, Some(0)),
        (0, Some(0)),
        (1, Some(0)),
        (0, Some(4)),
    ];
    let requests = origins_and_parents.map(|(origin, parent)| request(origin, parent, 100));
    let spreads = Spreads {
        drop_chance: 0.25,
        ..exact(1e6)
    };
    let responses = |run| {
        let visit = browsing(visiting(&requests, Company::Alone), spreads, run);
        cells(
            &undefended(visit, NetworkPath::default()).unwrap(),
            Side::Bridge,
        ) - 20
    };
    let counts: Vec<_> = (0..400).map(responses).collect();
    assert!(counts.iter().all(|count| [4, 6].contains(count)));
    assert!((75..125).contains(&counts.iter().filter(|&&count| count == 4).count()));
}

#[test]
fn visits_differ_by_their_spreads_and_repeat_by_their_number() {
    let seconds = |spreads, run| {
        let usage = Usage::Pages([pages::typical()].into(), Company::Alone);
        undefended(browsing(usage, spreads, run), NetworkPath::default())
            .unwrap()
            .cost()
            .seconds
    };
    let range = |spreads| {
        let mut times: Vec<_> = (0..50).map(|run| seconds(spreads, run)).collect();
        times.sort_by(f64::total_cmp);
        times[44] / times[5]
    };
    let standard = Spreads::default();
    assert_eq!(seconds(standard, 3), seconds(standard, 3));
    assert!(range(standard) > 1.8);
    assert!((1.01..1.4).contains(&range(standard.with_circuits_alike())));
}
