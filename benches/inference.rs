//! Times the models on each backend that starts. `$SAD_PT_ONNXRUNTIME` names the library.

use std::env;
use std::error::Error;
use std::hint::black_box;
use std::io::{self, Write};
use std::time::{Duration, Instant};

use sad_infer::{Backend, InferenceError, ModelSettings, Models};
use sad_proto::defense::{ModelId, Plan, Profile, Question};

const BATCHES: [usize; 6] = [1, 4, 16, 64, 256, 1024];
const ROUNDS: usize = 101;
const ROUND: Duration = Duration::from_millis(1);

fn main() -> Result<(), Box<dyn Error>> {
    let mut out = io::stdout().lock();
    writeln!(
        out,
        "Microseconds per segment, the median of {ROUNDS} rounds\n"
    )?;
    let batches = BATCHES.map(|batch| format!(" Batch {batch} |")).concat();
    writeln!(
        out,
        "| Backend | Profile | On a link |{batches}\n|{}",
        "---|".repeat(3 + BATCHES.len())
    )?;
    let mut notes = Vec::new();
    for backend in [Backend::Builtin, Backend::Cpu, Backend::Cuda] {
        let start = Instant::now();
        let settings = ModelSettings {
            backend,
            onnxruntime: env::var_os("SAD_PT_ONNXRUNTIME").map(Into::into),
            models: None,
        };
        let models = match Models::load(&settings) {
            Ok(models) => models,
            Err(error) => {
                notes.push(format!("Skipped: {error}"));
                continue;
            }
        };
        notes.push(format!(
            "{models:?} started in {} ms",
            start.elapsed().as_millis()
        ));
        for name in ["paper", "paced"] {
            let questions =
                questions(&models.plan(Profile::from_args(Some(name), None, None, None)?)?);
            let single = median_micros(|| {
                questions
                    .iter()
                    .try_for_each(|question| models.run(question).map(consume))
            })?;
            write!(
                out,
                "| `{backend}` | `{name}` | {:.1} |",
                single / questions.len() as f64
            )?;
            let Question { model, input } = &questions[questions.len() / 2];
            for batch in BATCHES {
                let rows = input.repeat(batch);
                write!(
                    out,
                    " {:.1} |",
                    median_micros(|| models.run_batch(*model, &rows).map(consume))? / batch as f64
                )?;
            }
            writeln!(out)?;
        }
    }
    Ok(writeln!(out, "\n{}", notes.join("\n"))?)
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
    let mut rounds = Vec::new();
    for _ in 0..ROUNDS {
        let (start, mut calls) = (Instant::now(), 0);
        while calls == 0 || start.elapsed() < ROUND {
            call()?;
            calls += 1;
        }
        rounds.push(start.elapsed().as_secs_f64() * 1e6 / f64::from(calls));
    }
    rounds.sort_by(f64::total_cmp);
    Ok(rounds[ROUNDS / 2])
}
