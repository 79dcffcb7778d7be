//! The chosen profile, with its models and its link.

use sad_infer::{ModelError, Models};
use sad_proto::defense::{Caps, Menu, Plan, Profile};
use sad_sim::{NetworkPath, Outcome, SimError, Simulation, Workload, engine_seed, engines};

use super::args::Args;

pub struct Defender {
    pub profile: Profile,
    plan: Plan,
    models: Models,
    caps: Caps,
    path: NetworkPath,
    seed: u64,
    keeps_frames: bool,
}

impl Defender {
    pub fn new(args: &Args, profile: Profile) -> Result<Self, ModelError> {
        let models = Models::load(&args.models)?;
        // No client is promised anything here, so a level may also name a folder's own menu.
        let profile = match profile {
            Profile::Paced(level) if models.plan(profile).is_err() => {
                Profile::Paced(level.custom())
            }
            _ => profile,
        };
        Ok(Self {
            profile,
            plan: models.plan(profile)?,
            models,
            caps: (args.max_rate).map_or_else(Caps::default, |max_rate| Caps { max_rate }),
            path: args.path(),
            seed: args.seed,
            keeps_frames: true,
        })
    }

    /// Without them, outcomes hold only symbols and costs.
    pub fn keeping_frames(self, keeps_frames: bool) -> Self {
        Self {
            keeps_frames,
            ..self
        }
    }

    pub fn menu(&self) -> Option<&Menu> {
        match &self.plan {
            Plan::Paced(plan) => Some(&plan.menu),
            Plan::Paper(_) => None,
        }
    }

    /// Adds the bound of the menu, if there is one, to a report in text.
    pub fn with_bound(&self, report: String) -> String {
        match &self.plan {
            Plan::Paced(plan) => format!("{report}\nIts menu tells {}", plan.menu.bound()),
            Plan::Paper(_) => report,
        }
    }

    /// Carries the workload with this number, whose clock starts at `origin`.
    pub fn defend(
        &self,
        number: usize,
        workload: impl Workload,
        origin: f64,
    ) -> Result<Outcome, SimError> {
        let seed = engine_seed(self.seed, number);
        let engines = engines(self.profile, self.plan.clone(), self.caps, seed);
        let mut simulation = Simulation::new(workload, engines, self.path).with_origin(origin);
        if !self.keeps_frames {
            simulation = simulation.without_frames();
        }
        simulation.play(|question| {
            let answer = self.models.run(question);
            answer.map_err(|error| SimError::Model(error.to_string()))
        })
    }
}
