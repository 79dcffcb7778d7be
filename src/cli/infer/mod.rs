//! `sad-pt infer`: a backend's answers and speed, for a machine that has only this program.

mod timing;

use std::error::Error;
use std::io::{self, Write};

use sad_infer::{ModelSettings, Models};
use serde::Deserialize;
use serde_json::{Value, json};

/// The flags of `sad-pt infer`.
#[derive(clap::Args)]
pub struct Args {
    task: Task,
    #[command(flatten)]
    models: ModelSettings,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Task {
    /// Answer the batches on standard input: a JSON list of `file` and `input`, as in reference.json
    Answer,
    /// Print the time per segment by batch size
    Time,
}

#[derive(Deserialize)]
struct Batch {
    file: String,
    input: Vec<Vec<f32>>,
}

/// Runs the command.
pub fn run(args: &Args) -> Result<(), Box<dyn Error>> {
    let (models, mut out) = (Models::load(&args.models)?, io::stdout().lock());
    match args.task {
        Task::Answer => Ok(writeln!(out, "{}", answer(&models)?)?),
        Task::Time => timing::write_table(&models, &mut out),
    }
}

fn answer(models: &Models) -> Result<Value, Box<dyn Error>> {
    let batches: Vec<Batch> = serde_json::from_reader(io::stdin().lock())
        .map_err(|error| format!("standard input is no list of batches: {error}"))?;
    let mut outputs = Vec::new();
    for Batch { file, input } in batches {
        let model = (models.find(&file)).ok_or_else(|| format!("no model is called {file:?}"))?;
        let output = models.run_batch(model, &input.concat());
        outputs.push(output.map_err(|error| format!("{file}: {error}"))?);
    }
    let backend = models.backend().to_string();
    Ok(json!({ "backend": backend, "models": models.count(), "outputs": outputs }))
}
