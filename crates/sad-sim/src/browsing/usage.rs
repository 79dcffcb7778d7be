//! The things that people do on a link.

use std::sync::Arc;
use std::time::Duration;

use rand::Rng;
use rand::seq::IndexedRandom;

use super::script::{Exchange, Script, Start, cells_for};
use super::spreads::Spreads;
use super::tour::add_tour;
use super::visit::add_visit;
use crate::page::Page;
use crate::side::Side;

/// A player of 2 Mbit/s fetches so many bytes this often.
const VIDEO: (u64, Duration) = (1_000_000, Duration::from_secs(4));
/// A tab polls so many bytes this often.
const POLL: (u64, Duration) = (1500, Duration::from_secs(10));
/// Seconds between two messages of a chat.
const CHAT_PAUSE: std::ops::Range<f64> = 1.0..20.0;
/// Seconds between two cells of an idle tor.
const KEEPALIVE_PAUSE: std::ops::Range<f64> = 2.0..9.0;
/// The most seconds that a user reads a page before the next.
const READING: f64 = 30.0;
/// The most seconds between the starts of two pages that overlap.
const OVERLAP: f64 = 5.0;

/// One kind of use.
#[derive(Clone, Debug)]
pub enum Usage {
    /// Visits to each of these pages in turn. There is at least one.
    Pages(Arc<[Page]>, Company),
    /// These pages in a random order on one link, one every 30 s for so long. There is at least one.
    Tour(Arc<[Page]>, Duration),
    /// So many bytes from a server.
    Download(u64),
    /// So many bytes to a server.
    Upload(u64),
    /// A player, for so long. It waits for each piece from the moment that it is due.
    Video(Duration),
    /// A tab that polls, for so long.
    Poll(Duration),
    /// Short messages and their echoes, for so long.
    Chat(Duration),
    /// Nothing but tor's own cells, for so long.
    Idle(Duration),
}

/// What else the link carries around a visit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Company {
    /// Nothing.
    #[default]
    Alone,
    /// A random one of the pages, which loaded up to 30 s before.
    Following,
    /// A random one of the pages, which began up to 5 s before.
    Overlapping,
}

impl Usage {
    /// How many runs make a round: one for each page.
    pub fn round_len(&self) -> usize {
        match self {
            Self::Pages(pages, _) => pages.len(),
            _ => 1,
        }
    }

    /// How long it is meant to last, if it goes by the clock.
    pub fn length(&self) -> Option<Duration> {
        match *self {
            Self::Video(length) | Self::Poll(length) | Self::Chat(length) | Self::Idle(length) => {
                Some(length)
            }
            Self::Tour(_, length) => Some(length),
            Self::Pages(..) | Self::Download(_) | Self::Upload(_) => None,
        }
    }

    /// The site of the run with this number, or -1 for what is no page.
    pub fn label(&self, run: usize) -> i32 {
        match self {
            Self::Pages(pages, _) => pages[run % pages.len()].site,
            _ => -1,
        }
    }

    /// Draws the run with this number. `spreads` must be [valid](Spreads::validate).
    pub fn script(&self, run: usize, spreads: &Spreads, rng: &mut impl Rng) -> Script {
        let mut script = Script::default();
        let every = |(bytes, period): (u64, Duration), length: Duration| {
            let starts = (0..).map(move |count| period * count);
            (
                starts.take_while(|&start| start < length).collect(),
                0,
                bytes,
            )
        };
        let (starts, upload, bytes): (Vec<Duration>, u64, u64) = match *self {
            Self::Pages(ref pages, company) => {
                let start = add_company(&mut script, pages, company, spreads, rng);
                add_visit(&mut script, &pages[run % pages.len()], start, spreads, rng);
                return script;
            }
            Self::Tour(ref pages, length) => {
                add_tour(&mut script, pages, length, spreads, rng);
                add_keepalives(&mut script, length, rng);
                return script;
            }
            Self::Idle(length) => {
                add_keepalives(&mut script, length, rng);
                return script;
            }
            Self::Download(bytes) => (vec![Duration::ZERO], 0, bytes),
            Self::Upload(bytes) => (vec![Duration::ZERO], cells_for(bytes), 0),
            Self::Video(length) => every(VIDEO, length),
            Self::Poll(length) => every(POLL, length),
            Self::Chat(length) => (moments(CHAT_PAUSE, length, rng), 0, 0),
        };
        let circuit = script.add_circuit(spreads, rng);
        let connection = script.add_connection(circuit, spreads, rng);
        let mut parent = None;
        for start in starts {
            let task = script.add_task(Start::At(start));
            parent = Some(script.add_exchange(Exchange {
                task,
                parent,
                think: Duration::ZERO,
                connection,
                upload,
                server_wait: spreads.server_wait.seconds(rng),
                response: cells_for(bytes),
                counts: true,
            }));
        }
        script
    }
}

/// Adds the page that comes first, if any. Returns the start of the labelled one.
fn add_company(
    script: &mut Script,
    pages: &[Page],
    company: Company,
    spreads: &Spreads,
    rng: &mut impl Rng,
) -> Start {
    let mut up_to = |seconds| Duration::from_secs_f64(rng.random_range(0.0..seconds));
    let start = match company {
        Company::Alone => return Start::At(Duration::ZERO),
        Company::Following => Start::After(up_to(READING)),
        Company::Overlapping => Start::At(up_to(OVERLAP)),
    };
    let other = pages.choose(rng).expect("there is a page");
    add_visit(script, other, Start::At(Duration::ZERO), spreads, rng);
    start
}

fn add_keepalives(script: &mut Script, length: Duration, rng: &mut impl Rng) {
    for time in moments(KEEPALIVE_PAUSE, length, rng) {
        let side = Side::BOTH[usize::from(rng.random::<bool>())];
        script.keepalives.push((side, time));
    }
}

/// Times from zero until `length`, with a random pause after each.
fn moments(pause: std::ops::Range<f64>, length: Duration, rng: &mut impl Rng) -> Vec<Duration> {
    let next =
        |&time: &Duration| Some(time + Duration::from_secs_f64(rng.random_range(pause.clone())));
    let times = std::iter::successors(Some(Duration::ZERO), next);
    times.take_while(|&time| time < length).collect()
}
