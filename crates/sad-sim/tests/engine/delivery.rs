//! Every byte arrives in order, however reads split, tor stalls and either side closes.

use std::time::Duration;

use rand::{Rng, RngCore, SeedableRng};
use rand_chacha::ChaCha8Rng;
use sad_proto::defense::{Caps, Profile, Question, Violation, WINDOW};
use sad_sim::{Side, VirtualLink};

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
    fn act(&mut self, link: &mut VirtualLink, side: Side, now: Duration, rng: &mut ChaCha8Rng) {
        let engine = link.engine(side);
        let most = 1 << rng.random_range(0..20);
        let len = rng.random_range(0..=most).min(engine.room());
        let len = len.min(self.script.len() - self.written);
        engine.push(&self.script[self.written..][..len]);
        self.written += len;
        if now >= self.deaf_until {
            let len = engine.for_tor().len().min(most);
            self.read.extend(&engine.for_tor()[..len]);
            engine.delivered(len);
        }
        assert!(engine.for_tor().len() <= WINDOW);
        if self.written == self.script.len() && (!self.closes_second || engine.peer_finished()) {
            engine.finish();
        }
    }
}

fn exchange(profile: Profile, seed: u64, largest: usize) {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    let second = rng.random_range(0..3);
    let mut tors = Side::BOTH.map(|side| {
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
            closes_second: side as usize == second,
        }
    });
    let round_trip = Duration::from_millis(rng.random_range(0..700));
    let mut link = VirtualLink::new(
        client(profile),
        bridge(profile, Caps::default()),
        round_trip,
    );
    let mut picks = ChaCha8Rng::seed_from_u64(seed);
    let mut model = |question: &Question| {
        Ok::<_, Violation>(match profile {
            Profile::Paper { .. } => paper_model(question),
            Profile::Paced(_) if question.input[SILENCE] > 0.3 => certainly(STOP),
            Profile::Paced(_) => certainly(picks.random_range(0..=STOP)),
        })
    };

    let mut now = Duration::ZERO;
    while !Side::BOTH.iter().all(|&side| link.engine(side).is_done()) {
        assert!(now.as_secs() < 1000, "seed {seed} hangs");
        for side in Side::BOTH {
            link.receive(side, now, &mut drop).unwrap();
            tors[side as usize].act(&mut link, side, now, &mut rng);
            link.transmit(side, now, &mut model, &mut drop).unwrap();
        }
        let whim = now + Duration::from_millis(rng.random_range(1..300));
        now = link.next_event().map_or(whim, |next| next.min(whim));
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
