//! The `cpu` and `cuda` backends: ONNX Runtime, loaded at run time.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};
use std::{env, fs};

use ort::environment::Environment;
use ort::ep;
use ort::logging::LogLevel;
use ort::session::builder::{AutoDevicePolicy, SessionBuilder};
use ort::value::TensorRef;

use super::catalog::ModelFile;
use super::error::one_line;
use super::runnable::Runnable;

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
pub(super) fn environment(configured: Option<&Path>) -> Result<Environment, String> {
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

/// Runnable options for the CPU. The models are too small to gain from threads or an arena.
pub(super) fn on_cpu(environment: &Environment) -> Result<SessionBuilder, String> {
    single_threaded(environment)
        .and_then(|builder| {
            Ok(builder
                .with_auto_device(AutoDevicePolicy::PreferCPU)?
                .with_execution_providers([ep::CPU::default()
                    .with_arena_allocator(false)
                    .build()])?)
        })
        .map_err(one_line)
}

/// Runnable options for CUDA, which would fall back to the CPU in silence unless told not to.
pub(super) fn on_cuda(environment: &Environment) -> Result<SessionBuilder, String> {
    let cuda = ep::CUDA::default()
        .with_tf32(false)
        .build()
        .error_on_failure();
    single_threaded(environment)
        .and_then(|builder| Ok(builder.with_execution_providers([cuda])?))
        .map_err(one_line)
}

fn single_threaded(environment: &Environment) -> ort::Result<SessionBuilder> {
    Ok(SessionBuilder::new(environment)?
        .with_intra_threads(1)?
        .with_inter_threads(1)?
        .with_memory_pattern(false)?)
}

struct Ort {
    session: Mutex<ort::session::Session>,
    inputs: usize,
}

pub(super) fn open(
    options: &mut SessionBuilder,
    file: &ModelFile,
) -> Result<Box<dyn Runnable>, String> {
    let session = options.commit_from_memory(&file.onnx).map_err(one_line)?;
    Ok(Box::new(Ort {
        session: Mutex::new(session),
        inputs: file.signature.inputs,
    }))
}

impl Runnable for Ort {
    fn run(&self, rows: &[f32]) -> Result<Vec<f32>, String> {
        let shape = [rows.len() / self.inputs, self.inputs];
        let input = TensorRef::from_array_view((shape, rows)).map_err(one_line)?;
        let mut session = self.session.lock().map_err(one_line)?;
        let outputs = session.run(ort::inputs![input]).map_err(one_line)?;
        let (_, answers) = outputs[0].try_extract_tensor::<f32>().map_err(one_line)?;
        Ok(answers.to_vec())
    }
}
