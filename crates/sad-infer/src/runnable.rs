//! What a backend makes of a model.

/// One model, ready to run on some backend.
pub(super) trait Runnable: Send + Sync {
    /// Maps whole input rows, laid end to end, to output rows. Threads may call it at once.
    fn run(&self, rows: &[f32]) -> Result<Vec<f32>, String>;
}
