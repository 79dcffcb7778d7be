//! Starting a backend, and the checks that every answer passes whichever gave it.

use std::path::Path;

use super::catalog::ModelFile;
use super::runnable::Runnable;
use super::signature::Signature;
use super::{Backend, ModelError, builtin, onnxruntime};
use sad_proto::defense::{ModelId, Question};
use sad_proto::inference::InferenceError;

struct Loaded {
    name: String,
    signature: Signature,
    session: Box<dyn Runnable>,
}

impl Loaded {
    fn run(&self, rows: &[f32]) -> Result<Vec<f32>, InferenceError> {
        let Signature { inputs, outputs } = self.signature;
        if rows.is_empty() || !rows.len().is_multiple_of(inputs) {
            return Err(InferenceError::BadQuestion);
        }
        let answers = self.session.run(rows).map_err(InferenceError::Failed)?;
        if answers.len() != rows.len() / inputs * outputs {
            return Err(InferenceError::WrongSize);
        }
        if !answers.iter().all(|answer| answer.is_finite()) {
            return Err(InferenceError::NotFinite);
        }
        Ok(answers)
    }
}

/// Every model, on the one backend that started. A [`ModelId`] is a place in its list.
pub(super) struct Runner {
    backend: Backend,
    models: Vec<Loaded>,
}

impl Runner {
    pub fn start(
        backend: Backend,
        library: Option<&Path>,
        files: &[ModelFile],
    ) -> Result<Self, ModelError> {
        let failed = |cause| ModelError::Backend { backend, cause };
        let session_options = match backend {
            Backend::Auto => return Self::start_any(library, files),
            Backend::Builtin => return Self::open_all(backend, files, builtin::open),
            Backend::Cuda => onnxruntime::on_cuda,
            Backend::Cpu => onnxruntime::on_cpu,
        };
        let environment = onnxruntime::environment(library).map_err(failed)?;
        let mut options = session_options(&environment).map_err(failed)?;
        Self::open_all(backend, files, |file| onnxruntime::open(&mut options, file))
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

    /// Opens each model and tries it once, so that a broken one fails now and not on a live link.
    fn open_all(
        backend: Backend,
        files: &[ModelFile],
        mut open: impl FnMut(&ModelFile) -> Result<Box<dyn Runnable>, String>,
    ) -> Result<Self, ModelError> {
        let mut models = Vec::with_capacity(files.len());
        for file in files {
            let failed = |cause| ModelError::Backend {
                backend,
                cause: format!("{}: {cause}", file.place),
            };
            let model = Loaded {
                name: file.name.clone(),
                signature: file.signature,
                session: open(file).map_err(failed)?,
            };
            match model.run(&vec![1.0; file.signature.inputs]) {
                Ok(_) => models.push(model),
                Err(InferenceError::Failed(cause)) => return Err(failed(cause)),
                Err(error) => {
                    return Err(ModelError::Misfit {
                        file: file.place.clone(),
                        cause: error.to_string(),
                    });
                }
            }
        }
        Ok(Self { backend, models })
    }

    pub fn backend(&self) -> Backend {
        self.backend
    }

    pub fn count(&self) -> usize {
        self.models.len()
    }

    pub fn find(&self, name: &str) -> Option<ModelId> {
        self.models
            .iter()
            .position(|model| model.name == name)
            .map(ModelId)
    }

    /// Whether the question is exactly one row for its model.
    pub fn check(&self, question: &Question) -> Result<(), InferenceError> {
        match self.models.get(question.model.0) {
            Some(model) if model.signature.inputs == question.input.len() => Ok(()),
            _ => Err(InferenceError::BadQuestion),
        }
    }

    pub fn run(&self, model: ModelId, rows: &[f32]) -> Result<Vec<f32>, InferenceError> {
        self.models
            .get(model.0)
            .ok_or(InferenceError::BadQuestion)?
            .run(rows)
    }
}
