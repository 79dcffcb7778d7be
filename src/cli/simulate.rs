//! `sad-pt simulate`: defends recorded loads with the proxy's own engine.

use std::{
    error::Error,
    fs,
    io::{self, Write},
    num::NonZero,
    path::{Path, PathBuf},
    thread,
    time::Duration,
};

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha20Rng;

use super::ProfileArgs;
use crate::settings::parse_rate;
use sad_infer::{ModelSettings, Models};
use sad_proto::defense::{Caps, Engine, Plan, Profile};
use sad_sim::{self as replay, Defended, ReplayError, RoundTrips, Trace};

/// The longest round trip that can be simulated, in seconds.
const MAX_ROUND_TRIP: f64 = 10.0;

/// The arguments of `sad-pt simulate`.
#[derive(clap::Args)]
pub struct Args {
    /// The undefended traces
    #[arg(value_name = "IN.npz")]
    input: PathBuf,
    /// Where the same traces go, defended
    #[arg(value_name = "OUT.npz")]
    output: PathBuf,
    #[command(flatten)]
    profile: ProfileArgs,
    /// Slow each direction to this rate on the wire, such as 20Mbit
    #[arg(long, value_name = "RATE", value_parser = parse_rate)]
    max_rate: Option<u32>,
    /// The same seed gives the same output
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Round trip between client and bridge
    #[arg(long, value_name = "SECONDS", default_value = "0.05", value_parser = round_trip)]
    link_rtt: Duration,
    /// Round trip between client and web server
    #[arg(long, value_name = "SECONDS", default_value = "0.4", value_parser = round_trip)]
    circuit_rtt: Duration,
    /// For paced: also write each load's picks, episode starts and lone frames
    #[arg(long, value_name = "PICKS.npz")]
    picks: Option<PathBuf>,
    #[command(flatten)]
    models: ModelSettings,
}

fn round_trip(text: &str) -> Result<Duration, String> {
    let seconds = text
        .parse()
        .ok()
        .filter(|s| (0.0..=MAX_ROUND_TRIP).contains(s));
    let seconds = seconds.ok_or(format!("expected seconds from 0 to {MAX_ROUND_TRIP}"))?;
    Ok(Duration::from_secs_f64(seconds))
}

/// Runs the command.
pub fn run(args: Args) -> Result<(), Box<dyn Error>> {
    let profile = args.profile.profile()?;
    check(&args, profile)?;
    let traces = replay::read_traces(&args.input)?;
    let models = Models::load(&args.models)?;
    let simulation = Simulation {
        profile,
        plan: models.plan(profile)?,
        models,
        caps: args
            .max_rate
            .map_or_else(Caps::default, |max_rate| Caps { max_rate }),
        seed: args.seed,
        round_trips: RoundTrips {
            link: args.link_rtt,
            circuit: args.circuit_rtt,
        },
    };
    let defended = simulation.defend_all(&traces)?;
    replay::write_defended(&args.output, &traces, &defended)?;
    if let Some(path) = &args.picks {
        replay::write_picks(path, &traces, &defended)?;
    }
    let cost = replay::Overhead::of(&traces, &defended);
    writeln!(io::stdout(), "{} traces, {profile}: {cost}", traces.len())?;
    Ok(())
}

fn check(args: &Args, profile: Profile) -> Result<(), &'static str> {
    let same = |a: &Path, b: &Path| {
        a == b || matches!((fs::canonicalize(a), fs::canonicalize(b)), (Ok(a), Ok(b)) if a == b)
    };
    let picks_collide = |picks| same(picks, &args.input) || same(picks, &args.output);
    if same(&args.input, &args.output) || args.picks.as_deref().is_some_and(picks_collide) {
        Err("the input and each output need a file of their own")
    } else if args.link_rtt > args.circuit_rtt {
        Err("a circuit runs through the link, so --circuit-rtt must be at least --link-rtt")
    } else if args.picks.is_some() && !matches!(profile, Profile::Paced(_)) {
        Err("only the paced profile has picks")
    } else {
        Ok(())
    }
}

struct Simulation {
    profile: Profile,
    plan: Plan,
    models: Models,
    caps: Caps,
    seed: u64,
    round_trips: RoundTrips,
}

impl Simulation {
    fn defend_all(&self, traces: &[Trace]) -> Result<Vec<Defended>, String> {
        let threads = thread::available_parallelism().map_or(1, NonZero::get);
        let share = traces.len().div_ceil(threads).max(1);
        thread::scope(|scope| {
            let start = |first| {
                let indices = first..traces.len().min(first + share);
                let defend = |index| self.defend(index, &traces[index]);
                scope.spawn(move || indices.map(defend).collect::<Result<Vec<_>, _>>())
            };
            let workers: Vec<_> = (0..traces.len()).step_by(share).map(start).collect();
            let mut defended = Vec::new();
            for worker in workers {
                defended.extend(worker.join().or(Err("the simulator crashed"))??);
            }
            Ok(defended)
        })
    }

    fn defend(&self, index: usize, trace: &Trace) -> Result<Defended, String> {
        // A stream for each trace keeps the output independent of the number of threads.
        let mut rng = ChaCha20Rng::seed_from_u64(self.seed);
        rng.set_stream(index as u64);
        let client = Engine::client(self.profile, self.caps);
        let bridge = Engine::bridge(self.plan.clone(), self.caps, rng.random());
        replay::replay(&trace.cells, client, bridge, self.round_trips, |question| {
            let answer = self.models.run(question);
            answer.map_err(|error| ReplayError::Model(error.to_string()))
        })
        .map_err(|error| format!("trace {index}: {error}"))
    }
}
