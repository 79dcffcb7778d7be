//! Runs visits or another use twice, with the defense and without.

use std::error::Error;

use rayon::prelude::*;
use sad_proto::defense::Profile;
use sad_sim::{
    Browsing, Company, Comparison, Cost, Outcome, Runs, Script, SimError, Usage, undefended,
};
use serde_json::{Value, json};

use super::args::Args;
use super::batch::{MAX_BATCH, next_batch};
use super::defender::Defender;
use super::outputs::Outputs;

/// Returns the report.
pub fn run(args: &Args, profile: Profile, runs: &Runs) -> Result<String, Box<dyn Error>> {
    let defender = Defender::new(args, profile)?.keeping_frames(args.output.is_some());
    let mut outputs = Outputs::create(args, defender.menu())?;
    let is_pages = matches!(runs.usage, Usage::Pages(..));
    let play = |(run, script): &(usize, Script)| {
        let plain = match args.usage.no_costs {
            true => Outcome::default(),
            false => undefended(Browsing::new(script.clone()), args.path())?,
        };
        let mut both = [
            plain,
            defender.defend(*run, Browsing::new(script.clone()), 0.0)?,
        ];
        // A page that only keeps the visit company is not timed.
        for Outcome { waits, .. } in both.iter_mut().filter(|_| is_pages) {
            waits.drain(..waits.len().saturating_sub(1));
        }
        Ok::<_, SimError>(both)
    };
    let count = runs.usage.round_len() * args.usage.visits.unwrap_or(1) as usize;
    // A run of another use can have few cells and hours of padding.
    let most = if is_pages {
        MAX_BATCH
    } else {
        rayon::current_num_threads()
    };

    let mut scripts = (0..count).map(|run| (run, runs.script(run))).peekable();
    let (mut comparison, mut each) = (Comparison::default(), Vec::new());
    while scripts.peek().is_some() {
        let batch = next_batch(&mut scripts, most, |(_, script)| script.cells());
        let outcomes: Vec<_> = batch.par_iter().map(play).collect();
        for (&(run, ref script), outcome) in batch.iter().zip(outcomes) {
            let [plain, defended] = outcome.map_err(|error| format!("run {run}: {error}"))?;
            if script.tour().is_empty() {
                outputs.push_undefended(runs.usage.label(run), &plain)?;
                outputs.push_defended(runs.usage.label(run), &defended)?;
            } else {
                outputs.push_tour(script.tour(), &plain, &defended)?;
            }
            if args.usage.each {
                each.push(costs_as_json(plain.cost(), defended.cost()));
            }
            comparison.add(&plain, &defended);
        }
    }
    outputs.finish()?;
    Ok(match args.json {
        true => as_json(count, &comparison, each),
        false if args.usage.no_costs => heading(count, defender.profile, &runs.usage),
        false => defender.with_bound(as_text(count, defender.profile, &runs.usage, &comparison)),
    })
}

fn costs_as_json(undefended: Cost, defended: Cost) -> Value {
    let [undefended, defended] =
        [undefended, defended].map(|cost| json!({ "bytes": cost.data, "seconds": cost.seconds }));
    json!({ "undefended": undefended, "defended": defended })
}

fn as_json(count: usize, comparison: &Comparison, each: Vec<Value>) -> String {
    let (more, added) = (comparison.overhead(), comparison.added_seconds());
    let mut report = costs_as_json(comparison.undefended, comparison.defended);
    report["runs"] = count.into();
    report["data"] = more.data.into();
    report["time"] = more.time.into();
    report["added_seconds"] = added
        .map(|[median, p90, most]| json!({ "median": median, "p90": p90, "most": most }))
        .into();
    report["longest_wait"] = comparison.longest_wait.as_secs_f64().into();
    if !each.is_empty() {
        report["each"] = each.into();
    }
    report.to_string()
}

fn name_of_run(usage: &Usage) -> &'static str {
    match usage {
        Usage::Pages(_, Company::Alone) => "visit",
        Usage::Pages(..) => "pair",
        Usage::Tour(..) => "tour",
        _ => "run",
    }
}

fn heading(count: usize, profile: Profile, usage: &Usage) -> String {
    let plural = if count == 1 { "" } else { "s" };
    format!("{count} {}{plural}, {profile}", name_of_run(usage))
}

fn as_text(count: usize, profile: Profile, usage: &Usage, comparison: &Comparison) -> String {
    let (plain, defended) = (comparison.undefended, comparison.defended);
    let (unit, scale) = match usage.length() {
        Some(length) => ("an hour".into(), 3600.0 / length.as_secs_f64()),
        None => (format!("a {}", name_of_run(usage)), 1.0),
    };
    let megabytes = |bytes: u64| bytes as f64 / 1e6 * scale / count as f64;
    let mut text = format!(
        "{}: {}\nMB {unit}: {:.2} undefended, {:.2} defended",
        heading(count, profile, usage),
        comparison.overhead(),
        megabytes(plain.data),
        megabytes(defended.data),
    );
    if let Some([median, p90, most]) = comparison.added_seconds() {
        let mean = |seconds: f64| seconds / comparison.waits() as f64;
        text += &format!(
            "\nMean wait: {:.2} s undefended, {:.2} s defended; the longest is {:.2} s\n\
             Seconds added: {median:.2} at the median, {p90:.2} at the 90th percentile, {most:.2} at most",
            mean(plain.seconds),
            mean(defended.seconds),
            comparison.longest_wait.as_secs_f64(),
        );
    }
    text
}
