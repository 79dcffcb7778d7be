//! Runs the models for a bridge's links, so that a call which hangs costs only its own link.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use sad_infer::{Backend, Models};
use sad_proto::defense::{ModelId, Question};
use sad_proto::inference::InferenceError;
use tokio::runtime::{Builder, Handle};
use tokio::sync::{Semaphore, oneshot};

use super::driver::{Answer, Output};
use super::lock;
use super::system::ThreadId;

/// Calls of one model at once, off the workers. One that hangs keeps its place and its thread.
const MAX_CALLS: usize = 8;
/// A call that has run for this long when its link closes is taken to hang.
const HANG: Duration = Duration::from_secs(2);

pub struct Oracle {
    models: Models,
    /// Threads that start when needed, and end when idle.
    pool: Handle,
    /// For each model.
    places: Vec<Arc<Semaphore>>,
    /// For each model, the calls that have cost a worker its thread and are not over.
    overdue: Vec<AtomicUsize>,
}

/// A call under way, whose link awaits it on another thread.
pub struct Call {
    answer: oneshot::Sender<Output>,
    thread: Arc<Mutex<Option<(ThreadId, Instant)>>>,
}

/// A call that cost a worker its thread. While it lasts, no worker runs its model in place.
pub struct Overdue {
    pub call: Call,
    _count: Count,
}

struct Count(Arc<Oracle>, ModelId);

/// The link's side of a [`Call`].
struct Caller(Arc<Mutex<Option<(ThreadId, Instant)>>>);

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

    /// `thread` runs `model` in place, and its link has stopped waiting there.
    pub fn adopt(self: &Arc<Self>, model: ModelId, thread: ThreadId) -> (Overdue, Answer) {
        self.overdue[model.0].fetch_add(1, Relaxed);
        let (call, answer) = Call::new();
        call.runs_on(thread);
        let _count = Count(Arc::clone(self), model);
        (Overdue { call, _count }, answer)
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
            let (call, answer) = Call::new();
            oracle.pool.clone().spawn_blocking(move || {
                call.runs_on(ThreadId::current());
                call.end(oracle.run(&question));
                drop(place);
            });
            answer.await
        })
    }

    fn has_own_thread(&self) -> bool {
        self.models.backend() == Backend::Cuda
    }
}

impl Call {
    fn new() -> (Self, Answer) {
        let ((answer, output), thread) = (oneshot::channel(), Arc::default());
        let caller = Caller(Arc::clone(&thread));
        let output = async move {
            let _caller = caller;
            output.await.unwrap_or(Err(InferenceError::Stalled))
        };
        (Self { answer, thread }, Box::pin(output))
    }

    fn runs_on(&self, thread: ThreadId) {
        *lock(&self.thread) = Some((thread, Instant::now()));
    }

    pub fn end(self, output: Output) {
        *lock(&self.thread) = None;
        let _ = self.answer.send(output);
    }
}

impl Drop for Caller {
    /// Nothing can stop a hung call, but it need not take the links' CPU time.
    fn drop(&mut self) {
        if let Some((thread, since)) = *lock(&self.0)
            && since.elapsed() > HANG
        {
            thread.demote();
        }
    }
}

impl Drop for Count {
    fn drop(&mut self) {
        self.0.overdue[self.1.0].fetch_sub(1, Relaxed);
    }
}
