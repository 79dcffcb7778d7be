//! Starting a backend, and the checks that every answer passes whichever gave it.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use super::catalog::ModelFile;
use super::onnxruntime::{Device, Runtime};
use super::runnable::Runnable;
use super::signature::Signature;
use super::{Backend, ModelError, builtin};
use sad_proto::defense::{ModelId, Question};
use sad_proto::inference::InferenceError;

struct Model {
    file: ModelFile,
    opened: OnceLock<Result<Box<dyn Runnable>, ModelError>>,
}

/// Every model, on the one backend that started. A [`ModelId`] is a place in its list.
pub(super) struct Runner {
    backend: Backend,
    /// None on `builtin`.
    runtime: Option<Runtime>,
    models: Vec<Model>,
}

impl Runner {
    /// Opens each model that may not wait, so that a broken one fails now and not on a live link.
    pub fn start(
        backend: Backend,
        library: Option<&Path>,
        files: &[ModelFile],
    ) -> Result<Self, ModelError> {
        let runtime = match backend {
            Backend::Auto => return Self::start_any(library, files),
            Backend::Builtin => None,
            Backend::Cpu => Some(Runtime::start(library, Device::Cpu)?),
            Backend::Cuda => Some(Runtime::start(library, Device::Cuda)?),
        };
        let unopened = |file: &ModelFile| Model {
            file: file.clone(),
            opened: OnceLock::new(),
        };
        let mut runner = Self {
            backend,
            runtime,
            models: files.iter().map(unopened).collect(),
        };
        // No test has shown that this GPU runs a model, or has room for it.
        let is_due = |id: &ModelId| backend == Backend::Cuda || !files[id.0].may_wait;
        runner.open(runner.ids().filter(is_due))?;
        for model in &mut runner.models {
            if model.opened.get().is_some() {
                // Up to 256 MiB, of which the backend has kept what it needs.
                model.file.onnx = Arc::default();
            }
        }
        Ok(runner)
    }

    /// Never CUDA: for models this small, a call to a GPU takes ten times as long.
    fn start_any(library: Option<&Path>, files: &[ModelFile]) -> Result<Self, ModelError> {
        match Self::start(Backend::Cpu, library, files) {
            // Whoever names a library expects it to be used.
            Err(ModelError::Backend { cause, .. }) if library.is_some() => {
                tracing::warn!(
                    "ONNX Runtime is not used: {cause}; correct `onnxruntime` or unset it"
                );
            }
            Err(error @ ModelError::Backend { .. }) => tracing::debug!("{error}"),
            outcome => return outcome,
        }
        Self::start(Backend::Builtin, library, files)
    }

    /// Opens these models, and says whether any was not open before.
    pub fn open(&self, ids: impl Iterator<Item = ModelId>) -> Result<bool, ModelError> {
        let mut any = false;
        for model in ids.map(|id| &self.models[id.0]) {
            any |= model.opened.get().is_none();
            self.opened(model)?;
        }
        Ok(any)
    }

    fn opened<'a>(&self, model: &'a Model) -> Result<&'a dyn Runnable, ModelError> {
        let opened = model.opened.get_or_init(|| self.open_and_try(&model.file));
        opened.as_deref().map_err(Clone::clone)
    }

    fn open_and_try(&self, file: &ModelFile) -> Result<Box<dyn Runnable>, ModelError> {
        let failed = |cause| ModelError::of_model(self.backend, file, cause);
        let runnable = match &self.runtime {
            Some(runtime) => runtime.open(file)?,
            None => builtin::open(file).map_err(failed)?,
        };
        let ones = vec![1.0; file.signature.inputs];
        match run_checked(&*runnable, file.signature, &ones) {
            Ok(_) => Ok(runnable),
            Err(InferenceError::Failed(cause)) => Err(failed(cause)),
            Err(error) => Err(ModelError::Misfit {
                file: file.place.clone(),
                cause: error.to_string(),
            }),
        }
    }

    pub fn backend(&self) -> Backend {
        self.backend
    }

    pub fn ids(&self) -> impl ExactSizeIterator<Item = ModelId> + use<> {
        (0..self.models.len()).map(ModelId)
    }

    #[cfg(test)]
    pub fn open_count(&self) -> usize {
        let opened = self.models.iter().filter_map(|model| model.opened.get());
        opened.count()
    }

    pub fn find(&self, name: &str) -> Option<ModelId> {
        self.ids().find(|id| self.models[id.0].file.name == name)
    }

    /// Whether the question is exactly one row for its model.
    pub fn check(&self, question: &Question) -> Result<(), InferenceError> {
        match self.models.get(question.model.0) {
            Some(model) if model.file.signature.inputs == question.input.len() => Ok(()),
            _ => Err(InferenceError::BadQuestion),
        }
    }

    pub fn run(&self, id: ModelId, rows: &[f32]) -> Result<Vec<f32>, InferenceError> {
        let model = self.models.get(id.0).ok_or(InferenceError::BadQuestion)?;
        let failed = |error: ModelError| InferenceError::Failed(error.to_string());
        let runnable = self.opened(model).map_err(failed)?;
        run_checked(runnable, model.file.signature, rows)
    }
}

fn run_checked(
    runnable: &dyn Runnable,
    Signature { inputs, outputs }: Signature,
    rows: &[f32],
) -> Result<Vec<f32>, InferenceError> {
    if rows.is_empty() || !rows.len().is_multiple_of(inputs) {
        return Err(InferenceError::BadQuestion);
    }
    let answers = runnable.run(rows).map_err(InferenceError::Failed)?;
    if answers.len() != rows.len() / inputs * outputs {
        return Err(InferenceError::WrongSize);
    }
    if !answers.iter().all(|answer| answer.is_finite()) {
        return Err(InferenceError::NotFinite);
    }
    Ok(answers)
}
