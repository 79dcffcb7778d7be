//! Runs the models for a bridge's links, so that a call which hangs costs only its own link.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use sad_infer::{Backend, Models};
use sad_proto::defense::{ModelId, Question};
use sad_proto::inference::InferenceError;
use tokio::runtime::{Builder, Handle};
use tokio::sync::Semaphore;

use super::driver::{Answer, Output};

/// Calls of one model at once, off the workers. One that hangs keeps its place and its thread.
const MAX_CALLS: usize = 8;

pub struct Oracle {
    models: Models,
    /// Threads that start when needed, and end when idle.
    pool: Handle,
    /// For each model.
    places: Vec<Arc<Semaphore>>,
    /// For each model, the calls that have cost a worker its thread and are not over.
    overdue: Vec<AtomicUsize>,
}

/// While it lasts, no worker runs its model in place.
pub struct Suspicion(Arc<Oracle>, ModelId);

impl Oracle {
    pub fn new(models: Models) -> io::Result<Arc<Self>> {
        let each = 0..models.count();
        let pool = Builder::new_current_thread()
            .thread_name("models")
            .max_blocking_threads(1 + MAX_CALLS * each.len())
            .build()?;
        Ok(Arc::new(Self {
            // Never dropped, which would wait for a hung call.
            pool: Box::leak(Box::new(pool)).handle().clone(),
            places: (each.clone().map(|_| Semaphore::new(MAX_CALLS).into())).collect(),
            overdue: each.map(|_| AtomicUsize::new(0)).collect(),
            models,
        }))
    }

    /// Whether a worker may [`run`](Self::run) this model itself.
    pub fn is_quick(&self, model: ModelId) -> bool {
        !self.has_own_thread() && self.overdue[model.0].load(Relaxed) == 0
    }

    pub fn suspect(self: &Arc<Self>, model: ModelId) -> Suspicion {
        self.overdue[model.0].fetch_add(1, Relaxed);
        Suspicion(Arc::clone(self), model)
    }

    /// Answers on the calling thread.
    pub fn run(&self, question: &Question) -> Output {
        catch_unwind(AssertUnwindSafe(|| self.models.run(question)))
            .unwrap_or(Err(InferenceError::Stalled))
    }

    /// Answers on another thread. The engine closes a link that waits too long for this.
    pub fn ask(self: &Arc<Self>, question: Question) -> Answer {
        let oracle = Arc::clone(self);
        Box::pin(async move {
            if oracle.has_own_thread() {
                return oracle.models.ask(question).await;
            }
            let places = Arc::clone(&oracle.places[question.model.0]);
            let place = places.acquire_owned().await;
            let call = oracle.pool.clone().spawn_blocking(move || {
                let _place = place;
                oracle.run(&question)
            });
            call.await.unwrap_or(Err(InferenceError::Stalled))
        })
    }

    fn has_own_thread(&self) -> bool {
        self.models.backend() == Backend::Cuda
    }
}

impl Drop for Suspicion {
    fn drop(&mut self) {
        self.0.overdue[self.1.0].fetch_sub(1, Relaxed);
    }
}
