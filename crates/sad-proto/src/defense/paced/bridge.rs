//! The bridge's end of `paced`: it asks the model before each boundary and leads both directions.

use std::{sync::Arc, time::Duration};

use rand_chacha::ChaCha20Rng;

use super::{
    congestion::Congestion,
    observation::{Observation, Tally},
    policy::{PacedPlan, Policy},
    queue::{QUEUE_FRAMES, needs_episode},
    ticker::Ticker,
};
use crate::defense::activity::Activity;
use crate::defense::caps::MIN_RATE;
use crate::defense::header::{Control, Header};
use crate::defense::profile_end::{ProfileEnd, Turn};
use crate::defense::question::{Pick, Question};
use crate::defense::stream::{Sink, Stream};
use crate::defense::violation::Violation;

/// The bridge ends an episode after this long with nothing but lone frames, whatever the model
/// picks or the client reports.
const BRIDGE_TAIL_CAP: Duration = Duration::from_secs(30);

pub struct PacedBridge {
    plan: Arc<PacedPlan>,
    rng: ChaCha20Rng,
    activity: Activity,
    episode: Option<Episode>,
    question: Option<Question>,
}

struct Episode {
    began: Duration,
    ticker: Ticker,
    congestion: Congestion,
    segment: usize,
    rates: usize,
    phase: Phase,
    observed_at: Duration,
    down: Tally,
    up: Tally,
    up_queue: u16,
    memory: Vec<f32>,
}

/// Where a segment stands. Each `boundary` is the first tick of the next one.
#[derive(Clone, Copy)]
enum Phase {
    /// The model is asked one tick before the boundary, so that its speed shifts no frame.
    Running {
        boundary: u64,
    },
    /// A late answer prolongs the segment.
    Asked {
        boundary: u64,
        may_stop: bool,
    },
    Picked {
        boundary: u64,
        pick: Pick,
    },
    /// The next write ends the episode.
    Ending,
}

impl ProfileEnd for PacedBridge {
    fn queue_frames(&self) -> usize {
        QUEUE_FRAMES
    }

    fn receive(&mut self, turn: Turn, header: Header, real: bool) -> Result<(), Violation> {
        let now = turn.now;
        if real {
            self.activity.note(now);
        }
        let up_queue = match header.control {
            Control::None => 0,
            Control::Report(queue) => queue,
            Control::Open(queue) => {
                self.begin(turn);
                queue
            }
            _ => return Err(Violation::WrongControl),
        };
        if let Some(episode) = &mut self.episode {
            episode.up.count(real);
            episode.up_queue = up_queue;
            episode.congestion.acknowledge(now, header.received);
        }
        Ok(())
    }

    fn transmit(&mut self, turn: Turn, stream: &mut Stream, sink: Sink) -> Result<(), Violation> {
        self.fill_slots(turn, stream, sink)?;
        if self.episode.is_none() && needs_episode(turn, &mut self.activity, stream, sink) {
            self.begin(turn);
        }
        self.prepare_pick(turn.now, stream);
        Ok(())
    }

    fn question(&mut self) -> Option<Question> {
        self.question.take()
    }

    fn answer(&mut self, now: Duration, output: &[f32]) -> Result<Option<Pick>, Violation> {
        let policy = &self.plan.policy;
        let episode = self.episode.as_mut().ok_or(Violation::BadAnswer)?;
        let Phase::Asked { boundary, may_stop } = episode.phase else {
            return Err(Violation::BadAnswer);
        };
        if output.len() != policy.outputs() {
            return Err(Violation::BadAnswer);
        }
        let pick = match self.activity.idleness(now) >= BRIDGE_TAIL_CAP {
            true => Pick::Stop,
            false => policy.draw(output, may_stop, &mut self.rng)?,
        };
        let memory = &output[output.len() - policy.memory..];
        episode.memory.copy_from_slice(memory);
        let boundary = boundary.max(episode.ticker.tick_after(now));
        episode.phase = Phase::Picked { boundary, pick };
        Ok(Some(pick))
    }

    fn deadline(&self) -> Option<Duration> {
        let Episode { ticker, phase, .. } = self.episode.as_ref()?;
        Some(match *phase {
            Phase::Running { boundary } => ticker.deadline().min(ticker.time_of(boundary - 1)),
            Phase::Picked { boundary, .. } => ticker.deadline().min(ticker.time_of(boundary)),
            Phase::Asked { .. } | Phase::Ending => ticker.deadline(),
        })
    }

    fn is_padding(&self) -> bool {
        self.episode.is_some()
    }
}

impl PacedBridge {
    pub fn new(plan: Arc<PacedPlan>, rng: ChaCha20Rng) -> Self {
        Self {
            plan,
            rng,
            activity: Activity::default(),
            episode: None,
            question: None,
        }
    }

    fn begin(&mut self, turn: Turn) {
        if self.episode.is_none() {
            self.activity.note_episode(turn.now);
            self.episode = Some(Episode::new(turn, &self.plan.policy));
        }
    }

    fn fill_slots(&mut self, turn: Turn, stream: &mut Stream, sink: Sink) -> Result<(), Violation> {
        let Some(episode) = &mut self.episode else {
            return Ok(());
        };
        let due = episode.take_slots(turn, &self.plan.policy);
        let slots = episode.congestion.admit(turn, due, stream.sent())?;
        let ends = slots > 0 && matches!(episode.phase, Phase::Ending);
        let up = self.plan.policy.rates[episode.rates].up;
        let pace = Control::Pace(turn.max_rate.min(up.into()) as u16);
        for slot in 1..=slots {
            let control = if ends && slot == slots {
                Control::End
            } else {
                pace
            };
            let real = stream.send(control, sink);
            episode.down.count(real);
            if real {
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
        let Phase::Running { boundary } = episode.phase else {
            return;
        };
        if now < episode.ticker.time_of(boundary - 1) {
            return;
        }
        let observation = Observation {
            segment: episode.segment,
            rates: episode.rates,
            age: now - episode.began,
            span: now - std::mem::replace(&mut episode.observed_at, now),
            silence: self.activity.silence(now),
            idleness: self.activity.idleness(now),
            down_queue: stream.waiting(),
            up_queue: episode.up_queue,
            down: episode.down.take(),
            up: episode.up.take(),
        };
        let may_stop = observation.down_queue == 0 && observation.up_queue == 0;
        episode.phase = Phase::Asked { boundary, may_stop };
        self.question = Some(Question {
            model: self.plan.model,
            input: [&observation.values()[..], &episode.memory].concat(),
        });
    }
}

impl Episode {
    fn new(Turn { now, max_rate, .. }: Turn, policy: &Policy) -> Self {
        Self {
            began: now,
            ticker: Ticker::start(now, max_rate.min(policy.rates[policy.opening].down.into())),
            congestion: Congestion::new(now),
            segment: 0,
            rates: policy.opening,
            phase: Phase::Running {
                boundary: policy.segment_ticks(0, policy.opening),
            },
            observed_at: now,
            down: Tally::default(),
            up: Tally::default(),
            up_queue: 0,
            memory: vec![0.0; policy.memory],
        }
    }

    /// The slots that are due, after crossing into the next segment if its time has come.
    fn take_slots(&mut self, turn: Turn, policy: &Policy) -> u64 {
        let capped = |rates: usize| turn.max_rate.min(policy.rates[rates].down.into());
        if let Phase::Picked { boundary, pick } = self.phase
            && turn.now >= self.ticker.time_of(boundary)
        {
            match pick {
                Pick::Stop => {
                    self.ticker.restart_at(boundary, MIN_RATE);
                    self.phase = Phase::Ending;
                }
                Pick::Rates(rates) => {
                    self.ticker.restart_at(boundary, capped(rates));
                    self.segment += 1;
                    self.rates = rates;
                    let boundary = boundary + policy.segment_ticks(self.segment, rates);
                    self.phase = Phase::Running { boundary };
                }
            }
        }
        if !matches!(self.phase, Phase::Ending) {
            self.ticker.set_rate(turn.now, capped(self.rates));
        }
        self.ticker.take_slots(turn.now)
    }
}
