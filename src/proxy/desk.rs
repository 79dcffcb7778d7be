//! Answers hellos on one helper thread: curve arithmetic and the disk would hold up links' ticks.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use tokio::sync::oneshot;
use tokio::task::spawn_blocking;

use super::gate::{Gate, Origin};
use super::hello_counts::HelloCounts;
use super::hello_queue::HelloQueue;
use super::key_ring::KeyRing;
use super::lock;
use super::replay_store::ReplayStore;
use crate::clock;
use crate::pt::state::StateFolder;
use crate::status::TOTALS;
use sad_infer::Models;
use sad_proto::defense::{Caps, Plan};
use sad_proto::link::{Hello, PublicKey, Refusal, Rejection, Session, Terms};

/// Hellos that share one wait for the disk.
const BATCH: usize = 64;
/// The count of hellos at which an address gets no answer.
const MAX_HELLOS: u32 = 4096;

pub struct Desk {
    pub keys: Arc<KeyRing>,
    models: Models,
    caps: Caps,
    gate: Arc<Gate>,
    queue: HelloQueue<Job>,
    /// Only the worker takes this lock.
    records: Mutex<(ReplayStore, HelloCounts)>,
}

struct Job {
    /// The key that the hello was wrapped for.
    bridge: PublicKey,
    message: Vec<u8>,
    origin: Origin,
    reply: oneshot::Sender<Reply>,
}

/// What to send, and the link that it offers unless it is a refusal.
pub struct Reply {
    pub bytes: Vec<u8>,
    pub offer: Option<(Session, Plan, Caps)>,
}

impl Desk {
    /// Opens the replay filter.
    pub fn new(
        keys: Arc<KeyRing>,
        models: Models,
        caps: Caps,
        gate: Arc<Gate>,
        state: StateFolder,
    ) -> Arc<Self> {
        let now = clock::minute();
        Arc::new(Self {
            keys,
            models,
            caps,
            gate,
            queue: HelloQueue::new(),
            records: Mutex::new((ReplayStore::open(state, now), HelloCounts::new(now))),
        })
    }

    /// The reply to an unwrapped hello, unless it must meet silence.
    pub async fn reply_to(
        self: &Arc<Self>,
        bridge: PublicKey,
        message: Vec<u8>,
        origin: Origin,
    ) -> Option<Reply> {
        let (reply, replied) = oneshot::channel();
        let job = Job {
            bridge,
            message,
            origin,
            reply,
        };
        let _ticket = self.queue.push(origin.member, job, || {
            let desk = Arc::clone(self);
            spawn_blocking(move || desk.work());
        });
        replied.await.ok()
    }

    fn work(&self) {
        loop {
            let jobs = self.queue.take(BATCH);
            if jobs.is_empty() {
                return;
            }
            // The queue counts on its worker, so a panic must cost only this batch.
            let _ = catch_unwind(AssertUnwindSafe(|| self.serve(jobs)));
        }
    }

    fn serve(&self, jobs: Vec<Job>) {
        let (replays, counts) = &mut *lock(&self.records);
        let now = clock::minute();
        counts.age(now);
        let (stamps, hellos): (Vec<_>, Vec<_>) = jobs
            .into_iter()
            .filter_map(|job| {
                let key = self.keys.secret(&job.bridge, Instant::now())?;
                let sent = count_hello(counts, job.origin)?;
                let hello = Hello::read(&key, &job.message, &mut rand::rng()).ok()?;
                Some(((hello.stamp, sent), (hello, job)))
            })
            .unzip();
        for (verdict, (hello, job)) in replays.admit(&stamps, now).into_iter().zip(hellos) {
            match verdict {
                Ok(()) => {
                    if let Some(reply) = self.reply(hello, job.origin) {
                        let _ = job.reply.send(reply);
                    }
                }
                Err(cause @ Rejection::Replay) => tracing::debug!("ignored a handshake: {cause}"),
                Err(cause) => tracing::warn!("ignored a handshake: {cause}"),
            }
        }
    }

    fn reply(&self, hello: Hello, origin: Origin) -> Option<Reply> {
        let (bytes, offer) = match self.consider(&hello, origin) {
            Ok((terms, plan)) => {
                let (session, bytes) = hello.accept(terms, &mut rand::rng()).ok()?;
                (bytes, Some((session, plan, terms.caps)))
            }
            Err(refusal) => {
                TOTALS.count_refusal();
                (hello.refuse(refusal, &mut rand::rng()).ok()?, None)
            }
        };
        Some(Reply { bytes, offer })
    }

    fn consider(&self, hello: &Hello, origin: Origin) -> Result<(Terms, Plan), Refusal> {
        let Terms { profile, caps } = hello.terms.inspect_err(|_| {
            tracing::info!(
                "refused a client with an unknown version or profile; is sad-pt up to date?"
            );
        })?;
        let plan = self.models.plan(profile).map_err(|_| {
            tracing::info!(
                "refused a client that asked for a level or a rate which this bridge lacks"
            );
            Refusal::NoModel
        })?;
        if !self.gate.reserve_link(origin) {
            tracing::warn!(
                "refused a client at a limit; raise max-clients, total-rate or client-rate, or \
                 tor's limit on open files"
            );
            return Err(Refusal::Capacity);
        }
        let caps = Caps {
            max_rate: caps.max_rate.min(self.caps.max_rate),
        };
        Ok((Terms { profile, caps }, plan))
    }
}

/// How many its network sent before, unless its address has sent too many.
fn count_hello(counts: &mut HelloCounts, origin: Origin) -> Option<u32> {
    if origin.is_local {
        return Some(0);
    }
    if counts.get(origin.member.address) >= MAX_HELLOS {
        tracing::debug!("an address makes too many handshakes; further ones get no answer");
        return None;
    }
    counts.add(origin.member.address);
    Some(counts.add(origin.member.network))
}
