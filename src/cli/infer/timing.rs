//! The time that a backend takes for one segment, by the size of the batch.

use std::error::Error;
use std::hint::black_box;
use std::io::Write;
use std::time::{Duration, Instant};

use sad_infer::{InferenceError, Models};
use sad_proto::defense::{ModelId, Plan, Profile, Question};

const BATCHES: [usize; 6] = [1, 4, 16, 64, 256, 1024];
const ROUNDS: usize = 101;
const ROUND: Duration = Duration::from_millis(1);
/// Where a single call is slow, fewer rounds must do.
const LONGEST: Duration = Duration::from_millis(250);

pub fn write_table(models: &Models, out: &mut impl Write) -> Result<(), Box<dyn Error>> {
    let backend = models.backend();
    let batches = BATCHES.map(|batch| format!(" Batch {batch} |")).concat();
    writeln!(
        out,
        "| Median µs per segment, `{backend}` | On a link |{batches}"
    )?;
    writeln!(out, "|{}", "---|".repeat(2 + BATCHES.len()))?;
    for name in ["paper", "paced"] {
        let profile = Profile::from_args(Some(name), None, None, None)?;
        let questions = questions(&models.plan(profile)?);
        let ask = |question| models.run(question).map(consume);
        let single = median_micros(|| questions.iter().try_for_each(ask))?;
        write!(out, "| `{name}` | {:.1} |", single / questions.len() as f64)?;
        let Question { model, input } = &questions[questions.len() / 2];
        for batch in BATCHES {
            let rows = input.repeat(batch);
            let whole = median_micros(|| models.run_batch(*model, &rows).map(consume))?;
            write!(out, " {:.1} |", whole / batch as f64)?;
        }
        writeln!(out)?;
    }
    Ok(())
}

fn consume(answer: Vec<f32>) {
    black_box(answer);
}

/// One question for each model of the plan, since a link moves between them.
fn questions(plan: &Plan) -> Vec<Question> {
    let question = |model: ModelId, inputs: usize, usual: f32| Question {
        model,
        input: (0..inputs)
            .map(|place| if place % 10 == 0 { 1.0 } else { usual })
            .collect(),
    };
    match plan {
        Plan::Paper(plan) => plan
            .submodels
            .iter()
            .map(|submodel| question(submodel.model, submodel.segment, -1.0))
            .collect(),
        // Its inputs are counts and times, which are never negative.
        Plan::Paced(plan) => vec![question(plan.model, plan.menu.inputs(), 2.0)],
    }
}

/// Rounds are short, so that most of them run without losing the core.
fn median_micros(call: impl Fn() -> Result<(), InferenceError>) -> Result<f64, InferenceError> {
    let (began, mut rounds) = (Instant::now(), Vec::new());
    while rounds.is_empty() || rounds.len() < ROUNDS && began.elapsed() < LONGEST {
        let (start, mut calls) = (Instant::now(), 0);
        while calls == 0 || start.elapsed() < ROUND {
            call()?;
            calls += 1;
        }
        rounds.push(start.elapsed().as_secs_f64() * 1e6 / f64::from(calls));
    }
    rounds.sort_by(f64::total_cmp);
    Ok(rounds[rounds.len() / 2])
}
