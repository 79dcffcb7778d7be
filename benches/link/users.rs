//! Many users, each making a standard visit on a link of their own, all played by one thread.

use std::borrow::Borrow;
use std::io::{Read, Write};
use std::os::fd::AsRawFd;
use std::sync::LazyLock;
use std::thread::sleep;
use std::time::{Duration, Instant};

use mio::unix::SourceFd;
use mio::{Events, Interest, Poll, Token};
use sad_sim::{Browsing, Company, Runs, Script, Side, Spreads, Usage, Workload, pages};
use slab::Slab;

use crate::pair::{BLOCK, Link};
use crate::play::moved;

const CHUNK: usize = 256 * 1024;
/// The visits begin evenly over this time.
pub const ARRIVALS: Duration = Duration::from_secs(2);

pub struct Users<L> {
    users: Slab<User<L>>,
    poll: Poll,
    events: Events,
    buffer: Vec<u8>,
    start: Instant,
}

struct User<L> {
    link: L,
    visit: Browsing,
    begins: Duration,
    /// Bytes, for each side.
    unsent: [usize; 2],
    sent: [usize; 2],
    received: [usize; 2],
}

impl<'a> Users<&'a Link> {
    /// Each visits another generated page.
    pub fn new(links: &'a [Link], seed: u64) -> Self {
        let pages = (0..links.len() as i32).map(|site| pages::generate(0, site));
        let runs = Runs {
            usage: Usage::Pages(pages.collect(), Company::Alone),
            spreads: Spreads::default(),
            seed,
        };
        let mut users = Self::none();
        for (number, link) in links.iter().enumerate() {
            let wait = ARRIVALS * number as u32 / links.len() as u32;
            users.add(link, runs.script(number), wait);
        }
        users
    }
}

impl<L: Borrow<Link>> Users<L> {
    pub fn none() -> Self {
        Self {
            users: Slab::new(),
            poll: Poll::new().unwrap(),
            events: Events::with_capacity(8192),
            buffer: vec![0; CHUNK],
            start: Instant::now(),
        }
    }

    /// One more, who begins after `wait`. Returns their key.
    pub fn add(&mut self, link: L, script: Script, wait: Duration) -> usize {
        let (near, far) = link.borrow();
        for (socket, token) in [near, far].into_iter().zip(2 * self.users.vacant_key()..) {
            socket.set_nonblocking(true).unwrap();
            let source = &mut SourceFd(&socket.as_raw_fd());
            (self.poll.registry())
                .register(source, Token(token), Interest::READABLE)
                .unwrap();
        }
        self.users.insert(User {
            link,
            visit: Browsing::new(script),
            begins: self.start.elapsed() + wait,
            unsent: [0; 2],
            sent: [0; 2],
            received: [0; 2],
        })
    }

    /// Whether every byte of this one's visit has arrived.
    pub fn is_complete(&self, key: usize) -> bool {
        self.users[key].visit.is_complete()
    }

    /// Every tor reads and writes once.
    pub fn step(&mut self) {
        let age = self.start.elapsed();
        (self.poll.poll(&mut self.events, Some(Duration::ZERO))).unwrap();
        for event in &self.events {
            let (user, side) = (event.token().0 / 2, Side::BOTH[event.token().0 % 2]);
            self.users[user].read(side, age, &mut self.buffer);
        }
        for (_, user) in self.users.iter_mut().filter(|(_, user)| user.begins <= age) {
            for side in Side::BOTH {
                user.write(side, age);
            }
        }
    }

    /// Takes one `step` after another, `until` that long after the first visit began.
    ///
    /// Returns how many pages are still loading, and at once if none is.
    pub fn play(&mut self, step: Duration, until: Duration) -> usize {
        loop {
            let age = self.start.elapsed();
            self.step();
            let loading = (self.users.iter()).filter(|(_, user)| !user.visit.is_complete());
            if age >= until || loading.clone().next().is_none() {
                return loading.count();
            }
            sleep((age + step).saturating_sub(self.start.elapsed()));
        }
    }
}

impl Users<Link> {
    /// Closes the link of a complete visit, and returns its waits.
    pub fn remove(&mut self, key: usize) -> Vec<Duration> {
        self.users.remove(key).visit.waits()
    }
}

impl<L: Borrow<Link>> User<L> {
    fn read(&mut self, side: Side, age: Duration, buffer: &mut [u8]) {
        let (near, far) = self.link.borrow();
        let (mut socket, mut len) = ([near, far][side as usize], CHUNK);
        let received = &mut self.received[side as usize];
        while len == CHUNK {
            len = moved(socket.read(buffer));
            assert!(buffer[..len] == *stream(*received, len), "a wrong byte");
            *received += len;
            self.visit.deliver(side, age - self.begins, len);
        }
    }

    fn write(&mut self, side: Side, age: Duration) {
        let (near, far) = self.link.borrow();
        let mut socket = [near, far][side as usize];
        let unsent = &mut self.unsent[side as usize];
        *unsent += self.visit.take(side, age - self.begins, CHUNK - *unsent);
        if *unsent > 0 {
            let sent = &mut self.sent[side as usize];
            let len = moved(socket.write(stream(*sent, *unsent)));
            (*sent, *unsent) = (*sent + len, *unsent - len);
        }
    }
}

/// At most a chunk of what every tor writes.
fn stream(from: usize, len: usize) -> &'static [u8] {
    static BLOCKS: LazyLock<Vec<u8>> =
        LazyLock::new(|| BLOCK.repeat(1 + CHUNK.div_ceil(BLOCK.len())));
    &BLOCKS[from % BLOCK.len()..][..len]
}
