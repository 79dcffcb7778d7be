//! What Maybenot leaves to its host: the timers, the blocking and the queue of one side.
//!
//! Its machines depend on the order of events within one moment, so that is `maybenot-simulator`'s.

use std::collections::VecDeque;
use std::time::Duration;

use maybenot::{Framework, Machine, MachineId, Timer, TriggerAction, TriggerEvent};
use rand_chacha::ChaCha8Rng;

use crate::baselines::link::Link;
use crate::error::SimError;
use crate::side::Side;
use crate::workload::Workload;

const NEVER: Duration = Duration::MAX;

#[derive(Clone, Copy)]
struct Virtual(Duration);

impl maybenot::time::Instant for Virtual {
    type Duration = Duration;

    fn saturating_duration_since(&self, earlier: Self) -> Duration {
        self.0.saturating_sub(earlier.0)
    }
}

pub struct End {
    side: Side,
    framework: Framework<Vec<Machine>, ChaCha8Rng, Virtual>,
    now: Duration,
    /// When it last sent a real cell.
    pub last_real: Duration,
    /// Each machine's padding or blocking, and when it is due.
    actions: Vec<Option<(Duration, TriggerAction<Virtual>)>>,
    /// When each machine's own timer ends.
    timers: Vec<Option<Duration>>,
    blocked_until: Duration,
    is_bypassable: bool,
    egress: Egress,
    /// The peer's cells on their way: when each arrives, and whether it is real.
    arrivals: VecDeque<(Duration, bool)>,
    /// Cells that have arrived and are not yet told apart: dummies, and real ones.
    unread: [usize; 2],
    blocking_begun: Option<MachineId>,
    timers_begun: VecDeque<MachineId>,
}

/// The cells that wait to be sent.
#[derive(Default)]
struct Egress {
    ordinary: VecDeque<Queued>,
    bypassing: VecDeque<Queued>,
    /// How many of them are real.
    real: usize,
    queued_so_far: u64,
}

struct Queued {
    turn: u64,
    real: bool,
}

impl End {
    pub fn new(
        side: Side,
        machines: Vec<Machine>,
        [padding, blocking]: [f64; 2],
        now: Duration,
        rng: ChaCha8Rng,
    ) -> Result<Self, SimError> {
        let count = machines.len();
        let framework = Framework::new(machines, padding, blocking, Virtual(now), rng);
        Ok(Self {
            side,
            framework: framework.map_err(|error| SimError::Model(error.to_string()))?,
            now,
            last_real: Duration::ZERO,
            actions: vec![None; count],
            timers: vec![None; count],
            blocked_until: NEVER,
            is_bypassable: false,
            egress: Egress::default(),
            arrivals: VecDeque::new(),
            unread: [0; 2],
            blocking_begun: None,
            timers_begun: VecDeque::new(),
        })
    }

    /// When something next happens here, unless the peer sends first.
    pub fn next_event(&self, link: &mut Link<impl Workload>) -> Duration {
        let written = link.slots().next_write(self.side, self.egress.real);
        let arrival = self.arrivals.front().map(|&(time, _)| time);
        let actions = self.actions.iter().flatten().map(|&(time, _)| time);
        let timers = self.timers.iter().flatten().copied();
        let all = actions.chain(timers).chain(written).chain(arrival);
        all.fold(self.blocked_until, Duration::min).max(self.now)
    }

    /// Lets everything happen that is due at `now`.
    pub fn advance(
        &mut self,
        now: Duration,
        link: &mut Link<impl Workload>,
        peer: &mut Self,
    ) -> Result<(), SimError> {
        self.now = now;
        let waiting = link.slots().waiting(self.side, now);
        let mut unreported = waiting - self.egress.real;
        loop {
            let event = if self.blocked_until <= now {
                self.blocked_until = NEVER;
                TriggerEvent::BlockingEnd
            } else if let Some(real) = self.leave() {
                link.skip()?;
                let arrival = link.slots().send(self.side, now, real)?;
                peer.arrivals.push_back((arrival, real));
                TriggerEvent::TunnelSent
            } else if unreported > 0 {
                unreported -= 1;
                self.egress.push(true, false);
                TriggerEvent::NormalSent
            } else if let Some(event) = self.receive() {
                event
            } else if let Some(machine) = self.blocking_begun.take() {
                TriggerEvent::BlockingBegin { machine }
            } else if let Some(event) = self.timer_event() {
                link.skip()?;
                event
            } else if let Some(action) = self.due_action() {
                link.skip()?;
                match self.act(action) {
                    Some(event) => event,
                    None => continue,
                }
            } else {
                return Ok(());
            };
            self.trigger(event);
        }
    }

    /// Takes a cell that may be sent now. True if it is real.
    fn leave(&mut self) -> Option<bool> {
        let queue = match (self.blocked_until != NEVER, self.is_bypassable) {
            (false, _) => self.egress.longest_waiting(),
            (true, true) => &mut self.egress.bypassing,
            (true, false) => return None,
        };
        let real = queue.pop_front()?.real;
        if real {
            self.egress.real -= 1;
            self.last_real = self.now;
        }
        Some(real)
    }

    fn receive(&mut self) -> Option<TriggerEvent> {
        if let Some((_, real)) = self.arrivals.pop_front_if(|next| next.0 <= self.now) {
            self.unread[usize::from(real)] += 1;
            return Some(TriggerEvent::TunnelRecv);
        }
        let (unread, event) = match &mut self.unread {
            [0, 0] => return None,
            [dummies, 0] => (dummies, TriggerEvent::PaddingRecv),
            [_, real] => (real, TriggerEvent::NormalRecv),
        };
        *unread -= 1;
        Some(event)
    }

    fn timer_event(&mut self) -> Option<TriggerEvent> {
        if let Some(machine) = self.timers_begun.pop_front() {
            return Some(TriggerEvent::TimerBegin { machine });
        }
        let ends = |timer: &mut Option<Duration>| timer.take_if(|end| *end <= self.now).is_some();
        let machine = MachineId::from_raw(self.timers.iter_mut().position(ends)?);
        Some(TriggerEvent::TimerEnd { machine })
    }

    fn due_action(&mut self) -> Option<TriggerAction<Virtual>> {
        let mut actions = self.actions.iter_mut();
        let due = actions.find_map(|action| action.take_if(|action| action.0 <= self.now));
        due.map(|(_, action)| action)
    }

    /// Returns the event that follows at once. A blocking's may have to wait for others.
    fn act(&mut self, action: TriggerAction<Virtual>) -> Option<TriggerEvent> {
        match action {
            TriggerAction::SendPadding {
                bypass,
                replace,
                machine,
                ..
            } => {
                if !(replace && self.egress.stand_in(bypass)) {
                    self.egress.push(false, bypass);
                }
                return Some(TriggerEvent::PaddingSent { machine });
            }
            TriggerAction::BlockOutgoing {
                duration,
                bypass,
                replace,
                machine,
                ..
            } => {
                let so_far = match self.blocked_until {
                    NEVER => self.now,
                    until => until,
                };
                if replace || self.now + duration > so_far {
                    (self.blocked_until, self.is_bypassable) = (self.now + duration, bypass);
                }
                self.blocking_begun = Some(machine);
            }
            TriggerAction::Cancel { .. } | TriggerAction::UpdateTimer { .. } => {}
        }
        None
    }

    fn trigger(&mut self, event: TriggerEvent) {
        let now = self.now;
        for action in self.framework.trigger_events(&[event], Virtual(now)) {
            match *action {
                TriggerAction::SendPadding {
                    timeout, machine, ..
                }
                | TriggerAction::BlockOutgoing {
                    timeout, machine, ..
                } => {
                    self.actions[machine.into_raw()] = Some((now + timeout, action.clone()));
                }
                TriggerAction::UpdateTimer {
                    duration,
                    replace,
                    machine,
                } => {
                    let timer = &mut self.timers[machine.into_raw()];
                    if replace || now + duration > timer.unwrap_or(now) {
                        *timer = Some(now + duration);
                        self.timers_begun.push_back(machine);
                    }
                }
                TriggerAction::Cancel { machine, timer } => {
                    if timer != Timer::Internal {
                        self.actions[machine.into_raw()] = None;
                    }
                    if timer != Timer::Action {
                        self.timers[machine.into_raw()] = None;
                    }
                }
            }
        }
    }
}

impl Egress {
    fn push(&mut self, real: bool, bypass: bool) {
        let turn = self.queued_so_far;
        self.queued_so_far += 1;
        self.real += usize::from(real);
        match bypass {
            true => self.bypassing.push_back(Queued { turn, real }),
            false => self.ordinary.push_back(Queued { turn, real }),
        }
    }

    fn longest_waiting(&mut self) -> &mut VecDeque<Queued> {
        let turn = |queue: &VecDeque<Queued>| queue.front().map_or(u64::MAX, |first| first.turn);
        match turn(&self.bypassing) < turn(&self.ordinary) {
            true => &mut self.bypassing,
            false => &mut self.ordinary,
        }
    }

    /// Has the first blocked cell stand in for a dummy, and take on its `bypass`, if it is real.
    fn stand_in(&mut self, bypass: bool) -> bool {
        let queue = self.longest_waiting();
        let is_real = queue.front().is_some_and(|first| first.real);
        if let Some(first) = queue.pop_front_if(|_| is_real && bypass) {
            self.bypassing.push_front(first);
        }
        is_real
    }
}
