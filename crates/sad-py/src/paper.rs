//! Where the `paper` engine cuts a load, and where it puts each segment's dummies.

use pyo3::prelude::*;
use sad_proto::defense::{Caps, ModelId, PaperPlan, Percent, Plan, Profile, Submodel};
use sad_sim::{NetworkPath, Side, SimError, Simulation, engine_seed, engines};

use crate::error::{of_load, refusal};
use crate::load::Load;

/// Every answer: one dummy down and one up, which show where any number would go.
const PROBE: [f32; 2] = [-1.0, 1.0];

/// A segment's directions, and the real cells that pass before its dummies: down, and up.
type Segment = (Vec<f32>, usize, usize);

#[pyfunction]
pub fn paper_segments(
    py: Python,
    loads: Vec<Load>,
    sizes: Vec<usize>,
    seed: u64,
) -> PyResult<Vec<Vec<Segment>>> {
    if sizes.is_empty() || sizes.iter().any(|size| !(1..=1000).contains(size)) {
        return Err(refusal("give segment sizes from 1 to 1,000"));
    }
    let submodel = |segment| Submodel {
        model: ModelId(0),
        segment,
        dummies: PROBE.len(),
    };
    let plan = PaperPlan {
        head_rate: Percent::WHOLE,
        submodels: sizes.into_iter().map(submodel).collect(),
    };
    let cut = |(number, load)| {
        cut(load, plan.clone(), engine_seed(seed, number)).map_err(|error| of_load(number, error))
    };
    py.detach(|| loads.iter().enumerate().map(cut).collect())
}

fn cut(load: &Load, plan: PaperPlan, seed: [u8; 32]) -> Result<Vec<Segment>, SimError> {
    let profile = Profile::Paper {
        injection_rate: Percent::WHOLE,
        head_rate: plan.head_rate,
    };
    let path = NetworkPath::default();
    let engines = engines(profile, Plan::Paper(plan), Caps::default(), seed);
    let mut simulation = Simulation::new(load.workload(path)?, engines, path);
    let mut asked = Vec::new();
    while let Some(question) = simulation.next_question()? {
        asked.push((question.input, simulation.so_far().frames.len()));
        simulation.answer(&PROBE)?;
    }

    // Each dummy's place among the frames and among the real cells, by its sender.
    let (mut dummies, mut cells) = (<[Vec<_>; 2]>::default(), 0);
    for (place, frame) in simulation.finish()?.frames.iter().enumerate() {
        match frame.real {
            true => cells += 1,
            false => dummies[frame.from as usize].push((place, cells)),
        }
    }
    // Frames that only carry credit look like dummies, and are passed over.
    let mut dummies = dummies.map(Vec::into_iter);
    let mut next = |from: Side, after| dummies[from as usize].find(|&(place, _)| place >= after);
    let segment = |(directions, asked_at)| {
        let (place, down_at) = next(Side::Bridge, asked_at)?;
        Some((directions, down_at, next(Side::Client, place)?.1))
    };
    Ok(asked.into_iter().map_while(segment).collect())
}
