//! Moves a worker to a new thread when a model keeps the old one.
//!
//! `paper` asks too often to hand each question to another thread, and no timeout can interrupt a
//! call. So a thread leaves its worker on a seat while it runs a model, where the watchdog finds it.

use std::io;
use std::sync::{Arc, Mutex, OnceLock};
use std::thread::{self, Thread};
use std::time::Duration;

use sad_proto::defense::ModelId;
use tokio::sync::oneshot;

use super::oracle::{Oracle, Overdue};
use super::system::ThreadId;
use super::worker::Worker;
use super::{lock, workers};

/// A call that is seen twice, this far apart, loses its worker.
const PATROL: Duration = Duration::from_millis(25);

pub struct Watchdog {
    oracle: Arc<Oracle>,
    seats: Mutex<Vec<Arc<Mutex<Seat>>>>,
    /// It starts with the first call, and sleeps for as long as there is none.
    thread: OnceLock<Option<Thread>>,
}

#[derive(Default)]
struct Seat {
    calls: u64,
    /// How many there were at the last patrol.
    seen: u64,
    left: Option<(Box<Worker>, ModelId, ThreadId)>,
    /// Where the answer goes, now that the worker has moved on.
    overdue: Option<Overdue>,
}

impl Watchdog {
    pub fn new(oracle: Arc<Oracle>) -> Arc<Self> {
        Arc::new(Self {
            oracle,
            seats: Mutex::default(),
            thread: OnceLock::new(),
        })
    }

    /// Gives `worker` a thread.
    pub fn start(self: &Arc<Self>, worker: Box<Worker>) -> io::Result<()> {
        let watchdog = Arc::clone(self);
        let serve = move || watchdog.serve(worker);
        workers::thread().spawn(serve).map(drop)
    }

    fn serve(self: Arc<Self>, mut worker: Box<Worker>) {
        let (shared, thread) = (Arc::<Mutex<Seat>>::default(), ThreadId::current());
        lock(&self.seats).push(Arc::clone(&shared));
        loop {
            let question = worker.run();
            let mut seat = lock(&shared);
            seat.calls += 1;
            seat.left = Some((worker, question.model, thread));
            drop(seat);
            self.rouse();
            let output = self.oracle.run(&question);
            let mut seat = lock(&shared);
            let Some((back, ..)) = seat.left.take() else {
                if let Some(overdue) = seat.overdue.take() {
                    overdue.call.end(output);
                }
                return;
            };
            drop(seat);
            worker = back;
            worker.reply(|link| link.answer(output));
        }
    }

    fn rouse(self: &Arc<Self>) {
        let thread = self.thread.get_or_init(|| {
            let (watchdog, builder) = (Arc::clone(self), thread::Builder::new());
            let spawned = builder
                .name("watchdog".into())
                .spawn(move || watchdog.patrol());
            let spawned = spawned.inspect_err(|error| {
                tracing::warn!("cannot watch the models: {error}; check tor's limit on threads");
            });
            Some(spawned.ok()?.thread().clone())
        });
        thread.iter().for_each(Thread::unpark);
    }

    fn patrol(self: Arc<Self>) {
        loop {
            let mut is_calling = false;
            lock(&self.seats).retain(|seat| {
                let seat = &mut *lock(seat);
                is_calling |= seat.left.is_some();
                let is_same = std::mem::replace(&mut seat.seen, seat.calls) == seat.calls;
                !(is_same && self.rescue(seat))
            });
            // Not a timed park, which each call would cut short.
            thread::sleep(PATROL);
            if !is_calling {
                thread::park();
            }
        }
    }

    /// True if a worker was there, and has another thread now.
    fn rescue(self: &Arc<Self>, seat: &mut Seat) -> bool {
        if seat.left.is_none() {
            return false;
        }
        // The thread comes first: without one, the worker must stay where it is.
        let (watchdog, (give, take)) = (Arc::clone(self), oneshot::channel());
        let serve = move || take.blocking_recv().map(|worker| watchdog.serve(worker));
        let spawned = workers::thread().spawn(serve).is_ok();
        let Some((mut worker, model, thread)) = seat.left.take_if(|_| spawned) else {
            return false;
        };
        let (overdue, answer) = self.oracle.adopt(model, thread);
        seat.overdue = Some(overdue);
        worker.reply(|link| {
            link.expect(answer);
            Ok(())
        });
        give.send(worker).is_ok()
    }
}
