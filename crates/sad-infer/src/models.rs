//! The loaded models, as a bridge and the simulator use them.

use std::fmt;
use std::sync::Arc;

use super::batcher::Batcher;
use super::catalog::Catalog;
use super::runner::Runner;
use super::{Backend, ModelError, ModelSettings, residue};
use sad_proto::defense::{Level, ModelId, PacedPlan, Plan, Profile, Question};
use sad_proto::inference::InferenceError;

/// Checked models on a started backend. Clones share them.
#[derive(Clone)]
pub struct Models {
    catalog: Arc<Catalog>,
    pub(super) runner: Arc<Runner>,
    batcher: Option<Batcher>,
}

impl Models {
    /// Checks every model against its manifest, starts a backend and logs which.
    pub fn load(settings: &ModelSettings) -> Result<Self, ModelError> {
        let (catalog, files) = Catalog::read(settings.models.as_deref())?;
        let runner = Runner::start(settings.backend, settings.onnxruntime.as_deref(), &files)?;
        tracing::info!("inference backend: {}", runner.backend());
        drop(files);
        residue::trim_heap();
        residue::unmap_code();
        let models = Self {
            catalog: Arc::new(catalog),
            runner: Arc::new(runner),
            batcher: None,
        };
        if models.backend() == Backend::Cuda {
            models.batched()
        } else {
            Ok(models)
        }
    }

    /// Opens and tries the models that would otherwise wait for their first [`plan`](Self::plan).
    pub fn open_all(&self) -> Result<(), ModelError> {
        self.runner.open(self.runner.ids()).map(drop)
    }

    /// Moves `ask` to a thread that answers all connections in batches.
    pub(super) fn batched(self) -> Result<Self, ModelError> {
        // Never freed: the thread would do that while `exit` unloads CUDA, and crash.
        std::mem::forget(Arc::clone(&self.runner));
        let runner = Arc::clone(&self.runner);
        let batcher =
            Batcher::spawn(move |model, rows| runner.run(model, rows)).map_err(|error| {
                ModelError::Backend {
                    backend: self.backend(),
                    cause: error.to_string(),
                }
            })?;
        Ok(Self {
            batcher: Some(batcher),
            ..self
        })
    }

    /// The backend that started; never [`Backend::Auto`].
    pub fn backend(&self) -> Backend {
        self.runner.backend()
    }

    /// How many ONNX files there are.
    pub fn count(&self) -> usize {
        self.runner.ids().len()
    }

    /// The model that a manifest gave this file name.
    pub fn find(&self, file: &str) -> Option<ModelId> {
        self.runner.find(file)
    }

    /// What the bridge runs for `profile`. No other model ever stands in for a missing one.
    ///
    /// The first call for a rate of `paper` opens its embedded models, which takes milliseconds,
    /// so it belongs on no thread that serves links.
    pub fn plan(&self, profile: Profile) -> Result<Plan, ModelError> {
        let plan = self.catalog.plan(profile)?;
        if let Plan::Paper(plan) = &plan {
            let models = plan.submodels.iter().map(|submodel| submodel.model);
            if self.runner.open(models)? {
                residue::unmap_code();
            }
        }
        Ok(plan)
    }

    /// Each `paced` menu, under its shipped level if it is that one's, or else its custom one.
    pub fn menus(&self) -> impl Iterator<Item = (Level, Arc<PacedPlan>)> {
        let served = |level| match self.plan(Profile::Paced(level)) {
            Ok(Plan::Paced(plan)) => Some((level, plan)),
            _ => None,
        };
        let levels = Level::SHIPPED.into_iter();
        levels.filter_map(move |level| served(level).or_else(|| served(level.custom())))
    }

    /// What to tell an operator whose folder has menus of its own.
    pub fn custom_menus_notice(&self) -> Option<String> {
        let (custom, shipped): (Vec<_>, Vec<_>) =
            (self.menus().map(|(level, _)| level)).partition(|level| level.is_custom());
        let refused = Level::SHIPPED
            .into_iter()
            .filter(|level| !shipped.contains(level));
        let list = |levels: Vec<Level>| {
            let arguments = levels.iter().map(|level| format!("level={level}"));
            arguments.collect::<Vec<_>>().join(" or ")
        };
        (!custom.is_empty()).then(|| {
            format!(
                "the models folder has its own menu, which serves only clients with {} on their \
                 bridge line; those with {} are refused, and a line without a level means standard",
                list(custom),
                list(refused.collect())
            )
        })
    }

    /// Answers one question on the calling thread. Except on a GPU, no call waits for another.
    pub fn run(&self, question: &Question) -> Result<Vec<f32>, InferenceError> {
        self.runner.check(question)?;
        self.runner.run(question.model, &question.input)
    }

    /// Answers several inputs to one model, which lie end to end, as do the answers.
    pub fn run_batch(&self, model: ModelId, rows: &[f32]) -> Result<Vec<f32>, InferenceError> {
        self.runner.run(model, rows)
    }

    /// Answers one question for a live link.
    ///
    /// A CPU call takes less than handing it to another thread would, so it runs in place.
    pub async fn ask(&self, question: Question) -> Result<Vec<f32>, InferenceError> {
        match &self.batcher {
            Some(batcher) => {
                self.runner.check(&question)?;
                batcher.ask(question).await
            }
            None => self.run(&question),
        }
    }
}

impl fmt::Debug for Models {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} models on {}", self.count(), self.backend())
    }
}
