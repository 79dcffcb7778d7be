//! The bridge's end of `paced`: it walks the menu and leads both directions.

use std::{sync::Arc, time::Duration};

use rand_chacha::ChaCha20Rng;

use super::{
    congestion::Congestion,
    menu::{Menu, PacedPlan, Position},
    observation::Watch,
    picking::Offer,
    quiet::{QUEUE_FRAMES, Quiet},
    ticker::{TICK_MS, Ticker, records},
};
use crate::defense::activity::Activity;
use crate::defense::caps::MIN_RATE;
use crate::defense::header::{Control, Header};
use crate::defense::profile_end::{ProfileEnd, Turn};
use crate::defense::question::{Pick, Question};
use crate::defense::stream::{Sink, Stream};
use crate::defense::violation::Violation;

pub struct PacedBridge {
    plan: Arc<PacedPlan>,
    rng: ChaCha20Rng,
    activity: Activity,
    quiet: Quiet,
    episode: Option<Episode>,
    question: Option<Question>,
    /// There is one question at a time, even if its boundary or its episode has passed.
    awaits_answer: bool,
    pick: Option<Pick>,
}

struct Episode {
    ticker: Ticker,
    congestion: Congestion,
    position: Position,
    /// From the first tick to the segment's end. A late wake-up moves no later boundary.
    ends_ms: u64,
    phase: Phase,
    watch: Watch,
    memory: Vec<f32>,
}

/// Where a segment stands.
#[derive(Clone, Copy)]
enum Phase {
    /// The pick is made one tick before the boundary, so that its speed shifts no frame.
    Running,
    Picked {
        first_tick: u64,
        pick: Pick,
        /// While there is one, an answer replaces the pick. The boundary never waits for that: a
        /// model's delay would be a signal that is not on the menu.
        offer: Option<Offer>,
    },
    /// The next write ends the episode.
    Ending,
}

impl ProfileEnd for PacedBridge {
    fn queue_frames(&self) -> usize {
        QUEUE_FRAMES
    }

    fn receive(&mut self, turn: Turn, header: Header, real: usize) -> Result<(), Violation> {
        let now = turn.now;
        if real > 0 {
            self.activity.note(now);
        }
        let queue = match header.control {
            Control::None => 0,
            Control::Report(queue) => queue,
            Control::Open(queue) => {
                self.begin(turn);
                queue
            }
            _ => return Err(Violation::WrongControl),
        };
        if let Some(episode) = &mut self.episode {
            (episode.watch.up).count(now, header.frames(), real, queue.into());
            episode.congestion.acknowledge(turn, header);
        }
        Ok(())
    }

    fn transmit(&mut self, turn: Turn, stream: &mut Stream, sink: Sink) -> Result<(), Violation> {
        self.fill_slots(turn, stream, sink)?;
        if self.episode.is_none()
            && (self.quiet).needs_episode(turn, &mut self.activity, stream, sink)
        {
            self.begin(turn);
        }
        self.prepare_pick(turn.now, stream);
        Ok(())
    }

    fn question(&mut self) -> Option<Question> {
        self.question.take()
    }

    fn answer(&mut self, output: &[f32]) -> Result<(), Violation> {
        let menu = &self.plan.menu;
        if !std::mem::take(&mut self.awaits_answer) || output.len() != menu.outputs() {
            return Err(Violation::BadAnswer);
        }
        if let Some(episode) = &mut self.episode
            && let Phase::Picked { pick, offer, .. } = &mut episode.phase
            && let Some(offer) = offer.take()
        {
            let (logits, memory) = output.split_at(output.len() - menu.memory);
            *pick = menu.draw(episode.position, offer, logits, &mut self.rng)?;
            episode.memory.copy_from_slice(memory);
            self.pick = Some(*pick);
        }
        Ok(())
    }

    fn take_pick(&mut self) -> Option<Pick> {
        self.pick.take()
    }

    fn deadline(&self) -> Option<Duration> {
        let Some(episode) = &self.episode else {
            return self.quiet.deadline();
        };
        let slot = episode.ticker.deadline();
        Some(match episode.phase {
            Phase::Running => slot.min(episode.pick_time()),
            Phase::Picked { first_tick, .. } => slot.min(episode.ticker.time_of(first_tick)),
            Phase::Ending => slot,
        })
    }

    fn is_padding(&self) -> bool {
        self.episode.is_some()
    }
}

impl PacedBridge {
    pub fn new(plan: Arc<PacedPlan>, mut rng: ChaCha20Rng) -> Self {
        Self {
            plan,
            quiet: Quiet::new(&mut rng),
            rng,
            activity: Activity::default(),
            episode: None,
            question: None,
            awaits_answer: false,
            pick: None,
        }
    }

    fn begin(&mut self, turn: Turn) {
        if self.episode.is_none() {
            self.quiet.end();
            self.activity.note_episode(turn.now);
            self.episode = Some(Episode::new(turn, &self.plan.menu));
        }
    }

    fn fill_slots(&mut self, turn: Turn, stream: &mut Stream, sink: Sink) -> Result<(), Violation> {
        let Some(episode) = &mut self.episode else {
            return Ok(());
        };
        let unanswered = episode.cross_boundary(turn, &self.plan.menu);
        self.pick = unanswered.or(self.pick);
        let due = episode.take_slots(turn, &self.plan.menu);
        let slots = episode.congestion.admit(turn, due, stream.sent())?;
        let ends = slots > 0 && matches!(episode.phase, Phase::Ending);
        let up = self.plan.menu.segments[episode.position.segment].up;
        let mut records = records(slots).peekable();
        while let Some(frames) = records.next() {
            let control = match ends && records.peek().is_none() {
                true => Control::End,
                false => Control::Pace(turn.max_rate.min(up.into()) as u16),
            };
            let real = stream.send(control, frames, sink);
            (episode.watch.down).count(turn.now, frames, real, stream.waiting());
            if real > 0 {
                self.activity.note(turn.now);
            }
        }
        if ends {
            self.episode = None;
        }
        Ok(())
    }

    fn prepare_pick(&mut self, now: Duration, stream: &Stream) {
        let Some(episode) = &mut self.episode else {
            return;
        };
        if !matches!(episode.phase, Phase::Running) || now < episode.pick_time() {
            return;
        }
        let (menu, at) = (&self.plan.menu, episode.position);
        episode.watch.down.queue = stream.waiting();
        let seen = (episode.watch).observe(now, at, &menu.segments[at.segment], &self.activity);
        let offer = menu.offer(at, &seen);
        let (pick, asks) = (
            menu.unaided(at, offer),
            menu.asks(at) && !self.awaits_answer,
        );
        episode.phase = Phase::Picked {
            first_tick: episode.boundary().max(episode.ticker.tick_after(now)),
            pick,
            offer: asks.then_some(offer),
        };
        if asks {
            self.awaits_answer = true;
            self.question = Some(Question {
                model: self.plan.model,
                input: [&seen.0[..menu.observed], &episode.memory].concat(),
            });
        } else {
            self.pick = Some(pick);
        }
    }
}

impl Episode {
    fn new(turn: Turn, menu: &Menu) -> Self {
        let Turn { now, max_rate, .. } = turn;
        let position = menu.first();
        let rate = menu.segments[position.segment].down;
        Self {
            ticker: Ticker::start(now, max_rate.min(rate.into())),
            congestion: Congestion::new(turn),
            position,
            ends_ms: position.ms.into(),
            phase: Phase::Running,
            watch: Watch::new(now),
            memory: vec![0.0; menu.memory],
        }
    }

    /// The first tick of the next segment.
    fn boundary(&self) -> u64 {
        self.ends_ms.div_ceil(TICK_MS.into())
    }

    fn pick_time(&self) -> Duration {
        self.ticker.time_of(self.boundary() - 1)
    }

    /// Enters the next segment if its time has come. Gives the pick, if its answer is still out.
    fn cross_boundary(&mut self, turn: Turn, menu: &Menu) -> Option<Pick> {
        let Phase::Picked {
            first_tick,
            pick,
            offer,
        } = self.phase
        else {
            return None;
        };
        if turn.now < self.ticker.time_of(first_tick) {
            return None;
        }
        match pick {
            Pick::Stop => {
                self.ticker.restart_at(first_tick, MIN_RATE);
                self.phase = Phase::Ending;
            }
            Pick::Segment(segment) => {
                self.position = menu.after(self.position, segment);
                self.ticker.restart_at(first_tick, self.rate(turn, menu));
                self.ends_ms += u64::from(self.position.ms);
                self.phase = Phase::Running;
                if menu.segments[segment].opens {
                    self.watch.open(turn.now);
                }
            }
        }
        offer.map(|_| pick)
    }

    /// The slots that are due.
    fn take_slots(&mut self, turn: Turn, menu: &Menu) -> u64 {
        if !matches!(self.phase, Phase::Ending) {
            self.ticker.set_rate(turn.now, self.rate(turn, menu));
        }
        self.ticker.take_slots(turn.now)
    }

    fn rate(&self, turn: Turn, menu: &Menu) -> u32 {
        let rate = menu.segments[self.position.segment].down;
        self.congestion.limit(turn, rate.into())
    }
}
