//! The same scripts on sockets and in the simulator, each with the defense and without.

use std::num::{NonZeroU32, NonZeroU64};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use sad_infer::Models;
use sad_proto::defense::Caps;
use sad_pt::settings::{BridgeLine, BridgeSettings};
use sad_sim::{
    Browsing, Comparison, NetworkPath, Outcome, Runs, Script, Simulation, engine_seed, engines,
    undefended,
};
use sad_testnet::{Shape, Shaper};

use crate::harness::{accept, address_of, connect, loopback};
use crate::pair::{Link, Pair, in_parallel};
use crate::play::play;

/// Links that carry data at once. Two cores keep the ticks of so many on time.
const AT_ONCE: usize = 25;
/// A link that is silent for this long has ended its padding.
pub const QUIET: Duration = Duration::from_secs(2);

pub struct Trial<'a> {
    pub runs: Runs,
    pub count: usize,
    pub shape: Shape,
    /// The bridge's options, and further arguments of the bridge line.
    pub options: &'a str,
    pub line: &'a str,
}

impl Trial<'_> {
    /// On sockets, and in the simulator.
    pub fn run(&self) -> [Comparison; 2] {
        let pair = Pair::sad(self.options, self.line);
        [
            self.on_sockets(&pair),
            compare(self.simulate(&pair, 0..self.count)),
        ]
    }

    fn on_sockets(&self, pair: &Pair) -> Comparison {
        let next = AtomicUsize::new(0);
        let claim = || Some(next.fetch_add(1, Ordering::Relaxed)).filter(|&run| run < self.count);
        let both_ways = |run| {
            let (script, server) = (self.runs.script(run), loopback());
            let shaper = Shaper::open(address_of(&server), self.shape, None).unwrap();
            let plain = carry(
                script.clone(),
                (connect(shaper.address()), accept(&server)),
                shaper,
            );
            let shaper = Shaper::open(pair.address, self.shape, None).unwrap();
            (plain, carry(script, pair.link(shaper.address()), shaper))
        };
        let workers = in_parallel(0..AT_ONCE, |_| {
            std::iter::from_fn(claim).map(both_ways).collect::<Vec<_>>()
        });
        let joined = |(plain, defended): (JoinHandle<_>, JoinHandle<_>)| {
            (plain.join().unwrap(), defended.join().unwrap())
        };
        compare(workers.into_iter().flatten().map(joined))
    }

    /// Each of these `runs` without the defense and with it, on the terms of `pair`.
    pub fn simulate(
        &self,
        pair: &Pair,
        runs: impl Iterator<Item = usize>,
    ) -> impl Iterator<Item = (Outcome, Outcome)> {
        let options = self
            .options
            .split_whitespace()
            .filter_map(|word| word.split_once('='));
        let options: Vec<_> = options
            .map(|(name, value)| (name.into(), value.into()))
            .collect();
        let settings = BridgeSettings::from_options(&options).unwrap();
        let models = Models::load(&settings.models).unwrap();
        let terms = BridgeLine::from_socks(&pair.arguments).unwrap().terms;
        let caps = Caps {
            max_rate: terms
                .caps
                .max_rate
                .min(settings.client_rate.unwrap_or(u32::MAX)),
        };
        let bits = |kbit: NonZeroU32| NonZeroU64::new(1000 * u64::from(kbit.get()));
        let path = NetworkPath {
            round_trip: 2 * self.shape.delay,
            rates: [self.shape.kbit.and_then(bits); 2],
            queue: self.shape.whole_queue(),
        };
        runs.map(move |run| {
            let workload = || Browsing::new(self.runs.script(run));
            let plan = models.plan(terms.profile).unwrap();
            let engines = engines(terms.profile, plan, caps, engine_seed(self.runs.seed, run));
            let defended = Simulation::new(workload(), engines, path)
                .play(|question| Ok(models.run(question).unwrap()));
            (undefended(workload(), path).unwrap(), defended.unwrap())
        })
    }
}

/// The bytes and the waits alone. The trickle that follows is long and cheap, so it is waited out
/// in a thread, while the next run begins.
fn carry(script: Script, link: Link, shaper: Shaper) -> JoinHandle<Outcome> {
    let handshake = shaper.bytes();
    let waits = play(Browsing::new(script), &link);
    thread::spawn(move || {
        let bytes = (shaper.bytes_when_quiet(QUIET) - handshake) as u64;
        drop(link);
        Outcome {
            waits,
            bytes,
            ..Outcome::default()
        }
    })
}

fn compare(pairs: impl Iterator<Item = (Outcome, Outcome)>) -> Comparison {
    let mut comparison = Comparison::default();
    pairs.for_each(|(plain, defended)| comparison.add(&plain, &defended));
    comparison
}
