//! The `cpu` and `cuda` backends: ONNX Runtime, loaded at run time.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};
use std::{env, fs};

use ort::environment::Environment;
use ort::ep;
use ort::logging::LogLevel;
use ort::session::Session;
use ort::session::builder::{AutoDevicePolicy, SessionBuilder};
use ort::value::TensorRef;

use super::catalog::ModelFile;
use super::error::one_line;
use super::pool::Pool;
use super::runnable::Runnable;
use super::{Backend, ModelError};

/// Sets the variable that keeps ONNX Runtime 1.29 and later from starting their telemetry.
///
/// Loading the library does this too. A program with threads should call it before it starts them.
#[allow(
    unsafe_code,
    reason = "the library reads this switch from the environment alone"
)]
pub fn switch_off_telemetry() {
    const SWITCH: &str = "ORT_DISABLE_TELEMETRY";
    if env::var_os(SWITCH).is_none_or(|value| value != "1") {
        // SAFETY: `main` comes here while it is the only thread, and later calls change nothing.
        // Elsewhere, Rust's own readers take the lock that `set_var` holds.
        unsafe { env::set_var(SWITCH, "1") };
    }
}

/// Loads the library. A process can hold only one, so the first that is tried decides.
fn environment(configured: Option<&Path>) -> Result<Environment, String> {
    static LOADED: OnceLock<Result<Environment, String>> = OnceLock::new();
    let library = match configured {
        // An absolute path keeps the loader from searching the system for a namesake.
        Some(path) => {
            fs::canonicalize(path).map_err(|error| format!("{}: {error}", path.display()))?
        }
        None => beside_binary().ok_or("no ONNX Runtime library is beside the program")?,
    };
    let load = || {
        switch_off_telemetry();
        let builder = ort::init_from(&library).map_err(describe_load_error)?;
        let environment = builder.with_telemetry(false).build().map_err(one_line)?;
        // Its errors reach us as values; on stderr they would only say the same again.
        environment.set_log_level(LogLevel::Fatal);
        Ok(environment)
    };
    LOADED.get_or_init(load).clone()
}

/// The loader's own words, which name a missing dependency, are in the error's source.
fn describe_load_error(error: ort::LoadDynamicError) -> String {
    if let ort::LoadDynamicError::Dlopen { error, .. } = &error
        && let Some(cause) = std::error::Error::source(error)
    {
        return one_line(cause);
    }
    one_line(error)
}

/// `libonnxruntime.so`, or the versioned name that it has in Microsoft's wheel.
fn beside_binary() -> Option<PathBuf> {
    let name = format!("{DLL_PREFIX}onnxruntime{DLL_SUFFIX}");
    let entries = fs::read_dir(env::current_exe().ok()?.parent()?)
        .ok()?
        .flatten();
    entries
        .filter(|entry| entry.file_name().to_string_lossy().starts_with(&name))
        .map(|entry| entry.path())
        .min()
}

/// Where ONNX Runtime runs a model.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Device {
    Cpu,
    Cuda,
}

impl Device {
    fn backend(self) -> Backend {
        match self {
            Self::Cpu => Backend::Cpu,
            Self::Cuda => Backend::Cuda,
        }
    }
}

/// The loaded library, with a device that it has accepted.
#[derive(Clone)]
pub(super) struct Runtime {
    environment: Environment,
    device: Device,
}

impl Runtime {
    pub fn start(library: Option<&Path>, device: Device) -> Result<Self, ModelError> {
        let backend = device.backend();
        let failed = |cause| ModelError::Backend { backend, cause };
        let environment = environment(library).map_err(failed)?;
        let runtime = Self {
            environment,
            device,
        };
        runtime.options().map_err(one_line).map_err(failed)?;
        Ok(runtime)
    }

    /// The models are too small to gain from threads or an arena.
    fn options(&self) -> ort::Result<SessionBuilder> {
        let builder = SessionBuilder::new(&self.environment)?
            .with_intra_threads(1)?
            .with_inter_threads(1)?
            .with_memory_pattern(false)?;
        Ok(match self.device {
            Device::Cpu => {
                let cpu = ep::CPU::default().with_arena_allocator(false).build();
                builder
                    .with_auto_device(AutoDevicePolicy::PreferCPU)?
                    .with_execution_providers([cpu])?
            }
            // Unless told not to, it falls back to the CPU in silence: as a whole, and node by node.
            Device::Cuda => {
                let cuda = ep::CUDA::default().with_tf32(false).build();
                builder
                    .with_execution_providers([cuda.error_on_failure()])?
                    .with_disable_cpu_fallback()?
            }
        })
    }

    fn session(&self, file: &ModelFile) -> ort::Result<Session> {
        self.options()?.commit_from_memory(&file.onnx)
    }

    pub fn open(&self, file: &ModelFile) -> Result<Box<dyn Runnable>, ModelError> {
        let session = self.session(file);
        let session = session.map_err(|error| refusal(self.device, file, &error))?;
        Ok(Box::new(Ort {
            runtime: self.clone(),
            file: file.clone(),
            sessions: Pool::new(session),
            turn: (self.device == Device::Cuda).then(Mutex::default),
        }))
    }
}

fn refusal(device: Device, file: &ModelFile, error: &ort::Error) -> ModelError {
    // This failure has no code of its own.
    match one_line(error) {
        cause if cause.contains("nodes that are assigned to the default CPU EP") => {
            let file = file.place.clone();
            ModelError::PartlyOnCpu { file }
        }
        cause => ModelError::of_model(device.backend(), file, cause),
    }
}

struct Ort {
    runtime: Runtime,
    file: ModelFile,
    sessions: Pool<Session>,
    /// Each session takes much of a GPU's memory, so there the calls take turns at one.
    turn: Option<Mutex<()>>,
}

impl Runnable for Ort {
    fn run(&self, rows: &[f32]) -> Result<Vec<f32>, String> {
        let inputs = self.file.signature.inputs;
        let call = |session: &mut Session| {
            let input = TensorRef::from_array_view(([rows.len() / inputs, inputs], rows))?;
            let outputs = session.run(ort::inputs![input])?;
            Ok(outputs[0].try_extract_tensor::<f32>()?.1.to_vec())
        };
        let _turn = self.turn.as_ref().map(Mutex::lock);
        let open = || self.runtime.session(&self.file);
        self.sessions.with(open, call).map_err(one_line)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::catalog::Catalog;

    #[test]
    #[ignore = "needs ONNX Runtime; scripts/test runs it"]
    fn real_onnxruntime_says_which_model_would_fall_back_to_the_cpu() {
        let library = PathBuf::from(env::var_os("SAD_PT_ONNXRUNTIME").unwrap());
        let (_, files) = Catalog::read(None).unwrap();
        // With no provider at all, every node falls back.
        let builder = SessionBuilder::new(&environment(Some(&library)).unwrap()).unwrap();
        let mut builder = builder.with_disable_cpu_fallback().unwrap();
        let error = builder.commit_from_memory(&files[0].onnx).unwrap_err();
        let file = "the embedded paper/rate010-segment30.onnx".into();
        assert_eq!(
            refusal(Device::Cuda, &files[0], &error),
            ModelError::PartlyOnCpu { file }
        );
    }
}
