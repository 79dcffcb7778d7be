//! A bridge cannot make a client pad without bound, and an honest one never meets that bound.

use std::time::Duration;

use sad_proto::defense::{
    Caps, Control, Engine, Header, Level, MAX_PAYLOAD, MAX_SAVED, Profile, RATION, TICK, Violation,
};
use sad_sim::{Browsing, LogNormal, NetworkPath, Runs, Simulation, Spreads, Usage, engines};

use crate::support::*;
use crate::written_menu::WrittenMenu;

/// A client, and what it has sent to a bridge that acknowledges and credits all of it.
struct Victim {
    engine: Engine,
    now: Duration,
    frames: u32,
    unpaid: u32,
    dummy_bytes: usize,
}

impl Victim {
    fn new(profile: Profile) -> Self {
        Self {
            engine: client(profile),
            now: Duration::ZERO,
            frames: 0,
            unpaid: 0,
            dummy_bytes: 0,
        }
    }

    /// The bridge sends a frame with `len` bytes of data, and a tick passes.
    fn hear(&mut self, control: Control, len: usize) -> Result<(), Violation> {
        let header = Header {
            received: self.frames,
            credit: std::mem::take(&mut self.unpaid),
            ..saying(control)
        };
        self.engine.receive(self.now, header, len)?;
        self.engine.delivered(len);
        self.now += TICK;
        self.engine.ring(self.now);
        // A write that overdraws the ration is never made.
        let mut dummies = 0;
        self.engine.transmit(self.now, |header, len| {
            self.frames += header.frames() as u32;
            self.unpaid += len as u32;
            dummies += header.frames() - len.div_ceil(MAX_PAYLOAD);
        })?;
        self.dummy_bytes += dummies * MAX_PAYLOAD;
        Ok(())
    }

    /// The dummies' bytes, and the data's, until the client gives up on a bridge that repeats this.
    fn endure(mut self, script: &[(Control, usize)]) -> (usize, usize) {
        let mut received = 0;
        for &(control, len) in script.iter().cycle().take(1_000_000) {
            received += len;
            if let Err(violation) = self.hear(control, len) {
                assert_eq!(violation, Violation::TooMuchPadding);
                return (self.dummy_bytes, received);
            }
        }
        panic!("it pads for ever");
    }
}

#[test]
fn no_trick_gets_more_than_the_ration_and_a_share_of_the_bridges_own_data() {
    let custom = Profile::Paced(Level::Custom);
    let restarting = |rate| {
        [
            vec![(Control::End, 0)],
            vec![(Control::Pace(rate), 0); 5900],
        ]
        .concat()
    };
    for (profile, script, share) in [
        (PACED, restarting(25_000), 8),
        (PACED, restarting(8), 8),
        (custom, restarting(25_000), 1),
        (PACED, vec![(Control::Pace(25_000), 1)], 8),
        (PACED, vec![(Control::Pace(100), MAX_PAYLOAD)], 8),
        (custom, vec![(Control::Pace(200), MAX_PAYLOAD)], 1),
        (paper(100), vec![(Control::Mark(200), 1)], 1),
        (paper(100), vec![(Control::Mark(2), MAX_PAYLOAD)], 1),
    ] {
        let (dummies, received) = Victim::new(profile).endure(&script);
        let allowed = RATION + received / share;
        assert!(
            (allowed * 9 / 10..=allowed).contains(&dummies),
            "{profile}: {dummies}"
        );
    }
}

#[test]
fn earlier_traffic_saves_up_only_so_much() {
    let mut victim = Victim::new(PACED);
    for _ in 0..100 {
        victim.engine.push(victim.engine.room());
        victim.hear(Control::Pace(25_000), 0).unwrap();
    }
    let (dummies, _) = victim.endure(&[(Control::Pace(25_000), 0)]);
    assert!(
        (MAX_SAVED * 9 / 10..=MAX_SAVED).contains(&dummies),
        "{dummies}"
    );
}

#[test]
fn the_shipped_menus_stay_within_it_in_fast_transfers() {
    let mut spreads = Spreads::default().with_circuits_alike();
    spreads.circuit_delay = LogNormal {
        median: 0.02,
        sigma: 0.0,
    };
    spreads.circuit_rate = LogNormal {
        median: 25_000.0,
        sigma: 0.0,
    };
    for (level, menu) in WrittenMenu::shipped() {
        let menu = menu.parse().unwrap();
        let sizes = [1, 3, 6, 12, 25, 60].map(|megabytes| megabytes * 1_000_000);
        for usage in [sizes.map(Usage::Upload), sizes.map(Usage::Download)].concat() {
            let runs = Runs {
                usage,
                spreads,
                seed: 0,
            };
            let engines = engines(
                Profile::Paced(level),
                plan_of(menu.clone()),
                Caps::default(),
                [0; 32],
            );
            let link = Simulation::new(
                Browsing::new(runs.script(0)),
                engines,
                NetworkPath::default(),
            );
            let outcome = link
                .without_frames()
                .play(|_| Ok(vec![0.0; menu.outputs()]));
            assert_eq!(
                outcome.err().map(|error| error.to_string()),
                None,
                "{level}, {:?}",
                runs.usage
            );
        }
    }
}
