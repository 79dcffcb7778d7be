//! Every byte arrives in order, however reads split, tor stalls and either side closes.

use std::collections::VecDeque;
use std::time::Duration;

use rand::{Rng, RngCore, SeedableRng};
use rand_chacha::ChaCha8Rng;
use sad_proto::defense::{Caps, Endpoint, Engine, Header, Profile, Question, WINDOW};

use crate::support::*;

/// A tor that writes its script in random pieces, reads in fits and then closes.
struct Tor {
    script: Vec<u8>,
    written: usize,
    read: Vec<u8>,
    deaf_until: Duration,
    /// It closes when the peer has, or else as soon as it has written everything.
    closes_second: bool,
}

impl Tor {
    fn act(&mut self, end: &mut Endpoint, now: Duration, rng: &mut ChaCha8Rng) {
        let most = 1 << rng.random_range(0..20);
        let len = rng.random_range(0..=most).min(end.engine.room());
        let len = len.min(self.script.len() - self.written);
        end.push(&self.script[self.written..][..len]);
        self.written += len;
        if now >= self.deaf_until {
            let len = end.for_tor().len().min(most);
            self.read.extend(&end.for_tor()[..len]);
            end.delivered(len);
        }
        assert!(end.for_tor().len() <= WINDOW);
        if self.written == self.script.len() && (!self.closes_second || end.engine.peer_finished())
        {
            end.engine.finish();
        }
    }
}

fn exchange(profile: Profile, seed: u64, largest: usize) {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    let second = rng.random_range(0..3);
    let mut tors = [0, 1].map(|side| {
        let sizes = [
            0,
            1,
            536,
            537,
            rng.random_range(largest / 2..largest),
            largest,
        ];
        let mut script = vec![0; sizes[rng.random_range(0..sizes.len())]];
        rng.fill_bytes(&mut script);
        Tor {
            script,
            written: 0,
            read: Vec::new(),
            deaf_until: Duration::from_secs(rng.random_range(0..3) * 20),
            closes_second: side == second,
        }
    });
    let one_way = Duration::from_millis(rng.random_range(0..350));
    let mut ends = [
        Engine::client(profile, Caps::default(), rng.random()),
        Engine::bridge(plan(profile), Caps::default(), rng.random()),
    ]
    .map(Endpoint::new);
    // The simulator carries no bytes, so these frames travel here, each to its receiver.
    let mut arriving = <[VecDeque<(Duration, Header, Vec<u8>)>; 2]>::default();
    let mut picks = ChaCha8Rng::seed_from_u64(seed);
    let mut model = |question: &Question| match profile {
        Profile::Paper { .. } => paper_model(question),
        Profile::Paced(_) if question.input[SILENCE] > 0.3 => certainly(STOP),
        Profile::Paced(_) => certainly(picks.random_range(0..=STOP)),
    };

    let mut now = Duration::ZERO;
    while !ends.iter().all(|end| end.engine.is_done()) {
        assert!(now.as_secs() < 1000, "seed {seed} hangs");
        for (side, end) in ends.iter_mut().enumerate() {
            while let Some((_, header, payload)) =
                arriving[side].pop_front_if(|frame| frame.0 <= now)
            {
                end.receive(now, header, &payload).unwrap();
            }
            tors[side].act(end, now, &mut rng);
            end.engine.ring(now);
            let mut send = |header, payload: &[u8]| {
                arriving[1 - side].push_back((now + one_way, header, payload.into()))
            };
            end.transmit(now, &mut send).unwrap();
            while let Some(question) = end.engine.question(now) {
                end.engine.answer(&model(&question)).unwrap();
                end.transmit(now, &mut send).unwrap();
            }
            end.engine.expire(now).unwrap();
            end.shrink();
        }
        let arrivals = arriving.iter().filter_map(|frames| Some(frames.front()?.0));
        let alarms = ends.iter().filter_map(|end| Some(end.engine.alarm()?.by));
        let whim = now + Duration::from_millis(rng.random_range(1..300));
        now = arrivals.chain(alarms).fold(whim, Duration::min).max(now);
    }
    let [client, bridge] = tors;
    assert!(client.read == bridge.script, "seed {seed}, downstream");
    assert!(bridge.read == client.script, "seed {seed}, upstream");
}

#[test]
fn every_byte_arrives_in_order() {
    for profile in [paper(100), paper(10), PACED] {
        (0..60).for_each(|seed| exchange(profile, seed, 200_000));
    }
}

#[test]
fn transfers_beyond_the_credit_window_arrive_whole() {
    for profile in [paper(100), PACED] {
        (0..8).for_each(|seed| exchange(profile, seed, 3 * WINDOW));
    }
}
