//! An event loop that owns some links, with their alarms. It shares nothing but its mailbox.

use std::collections::VecDeque;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, mpsc};
use std::task::{Context, Wake, Waker};
use std::time::{Duration, Instant};

use mio::event::Event;
use mio::{Events, Interest, Poll, Token};
use sad_proto::defense::Question;
use slab::Slab;
use tokio::sync::oneshot;

use super::driver::{Driver, Next};
use super::link_error::LinkError;
use super::timer::{Rest, Span, Timer};
use super::waits::{BELL, Waits};
use crate::status::{TOTALS, Tally};

const MAX_EVENTS: usize = 1024;

/// Gets the link's socket once both streams have ended. Dropping the receiver drops the link.
pub type Report = oneshot::Sender<Result<std::net::TcpStream, LinkError>>;

pub enum Message {
    Carry(Box<Driver>, Report),
    /// The link with this key has an answer, or is no longer wanted.
    Wake(usize),
    /// Memory is short, or has just ceased to be.
    #[cfg(feature = "bridge")]
    Sweep,
}

/// How other threads reach a worker.
pub struct Mailbox {
    messages: mpsc::Sender<Message>,
    bell: Arc<mio::Waker>,
}

impl Mailbox {
    pub fn send(&self, message: Message) {
        let _ = self.messages.send(message);
        let _ = self.bell.wake();
    }
}

struct LinkWaker(Arc<Mailbox>, usize);

impl Wake for LinkWaker {
    fn wake(self: Arc<Self>) {
        self.0.send(Message::Wake(self.1));
    }
}

struct Link {
    driver: Box<Driver>,
    report: Report,
    waker: Waker,
    alarm: Option<Span>,
    is_queued: bool,
}

pub struct Worker {
    /// A link's sockets have the tokens `2 * key` and `2 * key + 1`.
    poll: Poll,
    waits: Waits,
    events: Events,
    /// News of links' own sockets that waits for the next ring. See [`listen`](Self::listen).
    postponed: Vec<Event>,
    mailbox: Arc<Mailbox>,
    messages: mpsc::Receiver<Message>,
    links: Slab<Link>,
    timer: Timer,
    /// Links that need a turn.
    queue: VecDeque<usize>,
    /// Turns until the sockets are looked at again.
    turns_left: usize,
    /// Ticks alone fill the core, so these turns go first, or nothing would ever be read.
    overloaded: bool,
    /// The link whose turn was broken off for a question.
    asker: Option<usize>,
    tally: Tally,
}

impl Worker {
    pub fn new() -> io::Result<(Box<Self>, Arc<Mailbox>)> {
        let (poll, (sender, messages)) = (Poll::new()?, mpsc::channel());
        let mailbox = Arc::new(Mailbox {
            messages: sender,
            bell: Arc::new(mio::Waker::new(poll.registry(), BELL)?),
        });
        let worker = Self {
            poll,
            waits: Waits::new(&mailbox.bell)?,
            events: Events::with_capacity(MAX_EVENTS),
            postponed: Vec::new(),
            mailbox: Arc::clone(&mailbox),
            messages,
            links: Slab::new(),
            timer: Timer::default(),
            queue: VecDeque::new(),
            turns_left: 0,
            overloaded: false,
            asker: None,
            tally: Tally::default(),
        };
        Ok((Box::new(worker), mailbox))
    }

    /// Carries its links until one has a question to be answered in place, which a client's never do.
    pub fn run(&mut self) -> Question {
        loop {
            let now = Instant::now();
            let key = if let Some(key) = self.asker.take() {
                key
            } else if self.timer.is_due(now) && !(self.overloaded && self.turns_left > 0) {
                self.ring(now);
                continue;
            } else if self.turns_left > 0
                && let Some(key) = self.queue.pop_front()
            {
                self.turns_left -= 1;
                key
            } else {
                self.rest(now);
                continue;
            };
            if let Some(question) = self.turn(key, now) {
                self.asker = Some(key);
                return question;
            }
        }
    }

    /// Gives `reply` the link whose question [`run`](Self::run) returned.
    #[cfg(feature = "bridge")]
    pub fn reply(&mut self, reply: impl FnOnce(&mut Driver) -> Result<(), LinkError>) {
        if let Some(key) = self.asker {
            self.attempt(key, |link, _| reply(&mut link.driver));
        }
    }

    /// Sends every tick that is due, before any link reads.
    fn ring(&mut self, now: Instant) {
        for key in self.timer.ring(now) {
            self.attempt(key, |link, tally| {
                link.alarm = None;
                link.driver.tick(now, tally)
            });
            self.set_alarm(key);
            self.enqueue(key);
        }
        self.overloaded = self.timer.is_due(Instant::now());
        self.listen(Some(Duration::ZERO), true);
    }

    fn turn(&mut self, key: usize, now: Instant) -> Option<Question> {
        let horizon = self.timer.horizon(now);
        let next = self.attempt(key, |link, tally| {
            link.is_queued = false;
            link.driver.turn(now, horizon, &link.waker, tally)
        });
        match next? {
            Next::Ask(question) => return Some(question),
            Next::Finish => self.remove(key, Ok(())),
            Next::Turn => self.enqueue(key),
            Next::Wait => {}
        }
        self.set_alarm(key);
        None
    }

    fn rest(&mut self, now: Instant) {
        TOTALS.add(&mut self.tally);
        let has_work = self.queue_reads(now);
        match self.timer.rest(now) {
            Rest::Sleep(_) if has_work && self.timer.is_imminent(now) => {}
            Rest::Listen(timeout) if !has_work && self.postponed.is_empty() => {
                self.listen(timeout, false);
            }
            Rest::Sleep(nap) if !has_work => self.waits.sleep(nap),
            _ => self.listen(Some(Duration::ZERO), false),
        }
    }

    /// Queues the links that have news.
    ///
    /// When a wait ends depends on tor's writes, and reading a link can send a TCP acknowledgement.
    /// So what a link brings in the moments before a ring is always read after it.
    fn listen(&mut self, timeout: Option<Duration>, has_rung: bool) {
        if let Some(timeout) = timeout.filter(|timeout| !timeout.is_zero()) {
            self.waits.end_after(&self.poll, timeout);
        }
        // It fails only when a signal interrupts it, and then has no events.
        let _ = self.poll.poll(&mut self.events, timeout);
        let now = Instant::now();
        let postpones = !has_rung && self.timer.is_imminent(now);
        let earlier = std::mem::take(&mut self.postponed);
        let events = earlier.iter().chain(&self.events);
        for event in events.filter(|event| event.token() != BELL) {
            let (key, socket) = (event.token().0 / 2, event.token().0 % 2);
            if postpones && socket == 0 {
                self.postponed.push(event.clone());
            } else if let Some(link) = self.links.get_mut(key) {
                link.driver.sockets()[socket].note(event);
                link.join(&mut self.queue, key);
            }
        }
        while let Ok(message) = self.messages.try_recv() {
            match message {
                Message::Carry(driver, report) => self.insert(driver, report),
                Message::Wake(key) => self.wake(key),
                #[cfg(feature = "bridge")]
                Message::Sweep => self.sweep(),
            }
        }
        self.queue_reads(now);
    }

    /// Queues the links that have put off reading tor until now. True if any link is queued.
    fn queue_reads(&mut self, now: Instant) -> bool {
        for key in self.timer.near(now) {
            let link = &mut self.links[key];
            if link.driver.owes_read() {
                link.join(&mut self.queue, key);
            }
        }
        self.turns_left = self.queue.len();
        self.turns_left > 0
    }

    fn insert(&mut self, driver: Box<Driver>, report: Report) {
        let waker = LinkWaker(Arc::clone(&self.mailbox), self.links.vacant_key());
        let key = self.links.insert(Link {
            driver,
            report,
            waker: Arc::new(waker).into(),
            alarm: None,
            is_queued: false,
        });
        let sockets = self.links[key].driver.sockets();
        let registered = (2 * key..).zip(sockets).try_for_each(|(token, socket)| {
            let interest = Interest::READABLE | Interest::WRITABLE;
            (self.poll.registry()).register(&mut socket.stream, Token(token), interest)
        });
        match registered {
            Ok(()) => self.wake(key),
            Err(error) => self.remove(key, Err(error.into())),
        }
    }

    fn wake(&mut self, key: usize) {
        self.attempt(key, |link, _| {
            let cx = &mut Context::from_waker(&link.waker);
            match link.report.poll_closed(cx).is_ready() {
                true => Err(io::Error::from(io::ErrorKind::ConnectionAborted).into()),
                false => Ok(()),
            }
        });
        self.enqueue(key);
    }

    #[cfg(feature = "bridge")]
    fn sweep(&mut self) {
        for key in 0..self.links.capacity() {
            self.attempt(key, |link, _| link.driver.sweep());
            // Its room may have grown.
            self.enqueue(key);
        }
    }

    /// Does `work` on a link, if it is still there. An error or a panic costs only that link.
    fn attempt<T>(
        &mut self,
        key: usize,
        work: impl FnOnce(&mut Link, &mut Tally) -> Result<T, LinkError>,
    ) -> Option<T> {
        let link = self.links.get_mut(key)?;
        let outcome = catch_unwind(AssertUnwindSafe(|| work(link, &mut self.tally)));
        let outcome = outcome.unwrap_or(Err(LinkError::Internal));
        outcome.map_err(|error| self.remove(key, Err(error))).ok()
    }

    fn enqueue(&mut self, key: usize) {
        if let Some(link) = self.links.get_mut(key) {
            link.join(&mut self.queue, key);
        }
    }

    fn set_alarm(&mut self, key: usize) {
        if let Some(link) = self.links.get_mut(key) {
            self.timer.set(key, &mut link.alarm, link.driver.alarm());
        }
    }

    fn remove(&mut self, key: usize, outcome: Result<(), LinkError>) {
        let mut link = self.links.remove(key);
        self.timer.set(key, &mut link.alarm, None);
        for socket in link.driver.sockets() {
            let _ = self.poll.registry().deregister(&mut socket.stream);
        }
        let _ = link.report.send(outcome.map(|()| link.driver.finish()));
    }
}

impl Link {
    fn join(&mut self, queue: &mut VecDeque<usize>, key: usize) {
        if !std::mem::replace(&mut self.is_queued, true) {
            queue.push_back(key);
        }
    }
}
