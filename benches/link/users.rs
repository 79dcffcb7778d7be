//! Many users, each making a standard visit on a link of their own, all played by one thread.

use std::io::{Read, Write};
use std::os::fd::AsRawFd;
use std::thread::sleep;
use std::time::{Duration, Instant};

use mio::unix::SourceFd;
use mio::{Events, Interest, Poll, Token};
use sad_sim::{Browsing, Company, Runs, Side, Spreads, Usage, Workload, pages};

use crate::pair::Link;
use crate::play::moved;

const CHUNK: usize = 256 * 1024;
/// The visits begin evenly over this time.
pub const ARRIVALS: Duration = Duration::from_secs(2);

pub struct Users<'a> {
    users: Vec<User<'a>>,
    poll: Poll,
    start: Instant,
}

struct User<'a> {
    link: &'a Link,
    visit: Browsing,
    begins: Duration,
    unsent: [usize; 2],
}

impl<'a> Users<'a> {
    /// Each visits another generated page.
    pub fn new(links: &'a [Link], seed: u64) -> Self {
        let pages = (0..links.len() as i32).map(|site| pages::generate(0, site));
        let runs = Runs {
            usage: Usage::Pages(pages.collect(), Company::Alone),
            spreads: Spreads::default(),
            seed,
        };
        let poll = Poll::new().unwrap();
        let user = |(number, link): (usize, &'a Link)| {
            for (socket, token) in [&link.0, &link.1].into_iter().zip(2 * number..) {
                socket.set_nonblocking(true).unwrap();
                let source = &mut SourceFd(&socket.as_raw_fd());
                (poll.registry())
                    .register(source, Token(token), Interest::READABLE)
                    .unwrap();
            }
            User {
                link,
                visit: Browsing::new(runs.script(number)),
                begins: ARRIVALS * number as u32 / links.len() as u32,
                unsent: [0; 2],
            }
        };
        Self {
            users: links.iter().enumerate().map(user).collect(),
            poll,
            start: Instant::now(),
        }
    }

    /// Every tor reads and writes once in each `step`, `until` that long after the first visit began.
    ///
    /// Returns how many pages are still loading, and at once if none is.
    pub fn play(&mut self, step: Duration, until: Duration) -> usize {
        let (mut events, mut buffer) = (Events::with_capacity(8192), vec![0; CHUNK]);
        loop {
            let age = self.start.elapsed();
            self.poll.poll(&mut events, Some(Duration::ZERO)).unwrap();
            for event in &events {
                let (user, side) = (event.token().0 / 2, Side::BOTH[event.token().0 % 2]);
                self.users[user].read(side, age, &mut buffer);
            }
            for user in self.users.iter_mut().filter(|user| user.begins <= age) {
                for side in Side::BOTH {
                    user.write(side, age, &buffer);
                }
            }
            let loading = self.users.iter().filter(|user| !user.visit.is_complete());
            if age >= until || loading.clone().next().is_none() {
                return loading.count();
            }
            sleep((age + step).saturating_sub(self.start.elapsed()));
        }
    }
}

impl User<'_> {
    fn read(&mut self, side: Side, age: Duration, buffer: &mut [u8]) {
        let (mut socket, mut len) = ([&self.link.0, &self.link.1][side as usize], CHUNK);
        while len == CHUNK {
            len = moved(socket.read(buffer));
            self.visit.deliver(side, age - self.begins, len);
        }
    }

    fn write(&mut self, side: Side, age: Duration, buffer: &[u8]) {
        let mut socket = [&self.link.0, &self.link.1][side as usize];
        let unsent = &mut self.unsent[side as usize];
        *unsent += self.visit.take(side, age - self.begins, CHUNK - *unsent);
        if *unsent > 0 {
            *unsent -= moved(socket.write(&buffer[..*unsent]));
        }
    }
}
