//! Defends a file of recorded traces.

use std::error::Error;
use std::time::Duration;

use rayon::prelude::*;
use sad_proto::defense::Profile;
use sad_sim::{Cost, Recording, RoundTrips, Trace, TraceFile};
use serde_json::json;

use super::args::Args;
use super::batch::{MAX_BATCH, next_batch};
use super::defender::Defender;
use super::outputs::Outputs;

const CIRCUIT_RTT: Duration = Duration::from_millis(400);

/// Returns the report.
pub fn run(args: &Args, profile: Profile, mut file: TraceFile) -> Result<String, Box<dyn Error>> {
    let round_trips = RoundTrips {
        link: args.link_rtt,
        circuit: args.circuit_rtt.unwrap_or(CIRCUIT_RTT),
    };
    if round_trips.link > round_trips.circuit {
        return Err(
            "a circuit runs through the link, so --circuit-rtt must be at least --link-rtt".into(),
        );
    }
    if args.path().rates != [None; 2] {
        return Err("recorded times already hold their link's rate; --link-rate and --uplink-rate are for pages and other uses".into());
    }
    let defender = Defender::new(args, profile)?;
    let mut outputs = Outputs::create(args, defender.menu())?;
    let defend = |number, trace: &Trace| {
        let recording = Recording::new(&trace.cells, round_trips)?;
        defender.defend(number, recording, trace.start().into())
    };

    let mut traces = file.traces()?.peekable();
    let (mut count, mut recorded, mut defended) = (0, Cost::default(), Cost::default());
    while traces.peek().is_some() {
        let cells =
            |trace: &Result<Trace, _>| trace.as_ref().map_or(0, |trace| trace.cells.len() as u64);
        let batch = next_batch(&mut traces, MAX_BATCH, cells);
        let batch = batch.into_iter().collect::<Result<Vec<_>, _>>()?;
        let numbered = batch.par_iter().enumerate();
        let outcomes: Vec<_> = numbered
            .map(|(place, trace)| defend(count + place, trace))
            .collect();
        for (trace, outcome) in batch.iter().zip(outcomes) {
            let outcome = outcome.map_err(|error| format!("trace {count}: {error}"))?;
            outputs.push_defended(trace.label, &outcome)?;
            recorded = recorded + trace.cost();
            defended = defended + Cost::of_trace(trace.start(), outcome.frames);
            count += 1;
        }
    }
    outputs.finish()?;

    let more = defended.over(recorded);
    Ok(match args.json {
        true => json!({ "traces": count, "bandwidth": more.data, "time": more.time }).to_string(),
        false => defender.with_bound(format!(
            "{count} traces, {}: bandwidth {:+.1}%, time {:+.1}%",
            defender.profile,
            100.0 * more.data,
            100.0 * more.time
        )),
    })
}
