//! Standard visits a second on one core: `cargo bench -p sad-sim [-- PAGES]`.
#![allow(
    clippy::unwrap_used,
    clippy::print_stdout,
    reason = "a benchmark prints, or fails"
)]

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use sad_proto::defense::{Caps, ModelId, PacedPlan, Plan, Policy, Profile, Question, Rates};
use sad_sim::{
    Browsing, Company, NetworkPath, Outcome, Runs, Simulation, Spreads, Usage, engine_seed,
    engines, pages, undefended,
};

const VISITS: usize = 3390;
/// Its place in a model's input.
const SILENCE: usize = 4;

fn main() {
    let paths = std::env::args().skip(1).filter(|word| word != "--bench");
    let paths: Vec<PathBuf> = paths.map(Into::into).collect();
    let pages = match paths.is_empty() {
        true => (0..1000).map(|site| pages::generate(0, site)).collect(),
        false => pages::read(&paths).unwrap(),
    };
    let runs = Runs {
        usage: Usage::Pages(pages.into(), Company::Alone),
        spreads: Spreads::default(),
        seed: 0,
    };
    let workload = |run| Browsing::new(runs.script(run));
    let path = NetworkPath::default();

    println!("| Link | Visits a second | Frames a visit |\n|---|---|---|");
    measure("No defense", |run| undefended(workload(run), path).unwrap());
    let plan = constant_rate();
    measure(
        "The engines, at 1,200 frames a second down and 120 up",
        |run| {
            let engines = engines(
                Profile::default(),
                plan.clone(),
                Caps::default(),
                engine_seed(0, run),
            );
            let stop_when_silent =
                |question: &Question| Ok(vec![0.0, 1e4 * (question.input[SILENCE] - 0.7)]);
            Simulation::new(workload(run), engines, path)
                .play(stop_when_silent)
                .unwrap()
        },
    );
}

fn constant_rate() -> Plan {
    let rates = vec![Rates {
        down: 1200,
        up: 120,
        longest_ms: None,
    }];
    let policy = Policy {
        rates,
        opening: 0,
        segments_ms: vec![1000],
        memory: 0,
    };
    Plan::Paced(Arc::new(PacedPlan {
        model: ModelId(0),
        menu: policy.try_into().unwrap(),
    }))
}

fn measure(name: &str, visit: impl Fn(usize) -> Outcome) {
    let start = Instant::now();
    let frames: usize = (0..VISITS).map(|run| visit(run).frames.len()).sum();
    let rate = VISITS as f64 / start.elapsed().as_secs_f64();
    println!("| {name} | {rate:.0} | {} |", frames / VISITS);
}
