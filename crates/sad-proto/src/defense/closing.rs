//! The waits after which a link is given up.

use std::time::Duration;

use super::violation::Violation;

/// How long a model may take. Until then `paced` picks without it.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(5);
/// How long the peer may take or acknowledge nothing. TCP doubles its pauses, so it can stay silent
/// for twice as long as an outage lasted.
pub const STALL_TIMEOUT: Duration = Duration::from_secs(300);
/// How long a peer may stay silent after our close. Its tor may first have a window to read.
const HALF_OPEN_TIMEOUT: Duration = Duration::from_secs(600);
/// How long an episode may play on after tor's side broke.
const PLAY_OUT_TIMEOUT: Duration = Duration::from_secs(120);
/// A wait that begins with real traffic ends on this grid, or it would give that moment away.
const GIVE_UP_GRID_SECONDS: u64 = 60;
/// How long to wait for the peer's FIN after ours.
pub const FIN_TIMEOUT: Duration = Duration::from_secs(30);

/// The first moment after `end` at which such a wait may end.
pub fn on_grid(end: Duration) -> Duration {
    Duration::from_secs((end.as_secs() + 1).next_multiple_of(GIVE_UP_GRID_SECONDS))
}

/// Something that must happen in time.
#[derive(Clone, Copy)]
pub enum Wait {
    /// For the model.
    Answer,
    /// For a full socket to take more.
    Stall,
    /// For the peer's close, or more of its data, after our close.
    HalfOpen,
    /// For the link's end after tor's side broke.
    PlayOut,
}

impl Wait {
    const ALL: [Self; 4] = [Self::Answer, Self::Stall, Self::HalfOpen, Self::PlayOut];

    fn limit(self) -> (Duration, Violation) {
        match self {
            Self::Answer => (ANSWER_TIMEOUT, Violation::NoAnswer),
            Self::Stall => (STALL_TIMEOUT, Violation::NotReading),
            Self::HalfOpen => (HALF_OPEN_TIMEOUT, Violation::Abandoned),
            Self::PlayOut => (PLAY_OUT_TIMEOUT, Violation::Abandoned),
        }
    }
}

/// When each running [`Wait`] ends.
#[derive(Default)]
pub struct Waits {
    ends: [Option<Duration>; Wait::ALL.len()],
    first: Option<Duration>,
}

impl Waits {
    /// Starts it anew.
    pub fn start(&mut self, wait: Wait, now: Duration) {
        let end = now + wait.limit().0;
        let end = match wait {
            Wait::Answer | Wait::Stall => end,
            Wait::HalfOpen | Wait::PlayOut => on_grid(end),
        };
        self.set(wait, Some(end));
    }

    pub fn stop(&mut self, wait: Wait) {
        if self.is_running(wait) {
            self.set(wait, None);
        }
    }

    pub fn is_running(&self, wait: Wait) -> bool {
        self.ends[wait as usize].is_some()
    }

    pub fn first_end(&self) -> Option<Duration> {
        self.first
    }

    pub fn check(&self, now: Duration) -> Result<(), Violation> {
        let is_over = |wait: &Wait| self.ends[*wait as usize].is_some_and(|end| end <= now);
        let over = Wait::ALL.into_iter().find(is_over);
        over.map_or(Ok(()), |wait| Err(wait.limit().1))
    }

    fn set(&mut self, wait: Wait, end: Option<Duration>) {
        self.ends[wait as usize] = end;
        self.first = self.ends.into_iter().flatten().min();
    }
}
