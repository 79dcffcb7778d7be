//! A script as it unfolds: the browser behind the client's tor, and the exits behind the bridge's.
//!
//! Times are nanoseconds.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::time::Duration;

use super::browser::Browser;
use super::circuit::{Burst, Circuit, Message};
use super::script::{CELL_LEN, Script};
use crate::side::Side;
use crate::workload::Workload;

/// Cells of a connection's handshake, up and down.
const HANDSHAKE: (u64, u64) = (3, 10);

/// The workload of a [`Script`].
pub struct Browsing {
    script: Script,
    browser: Browser,
    /// For each connection that is not open yet, the exchanges that wait for it.
    connecting: Vec<Option<Vec<usize>>>,
    circuits: Vec<Circuit>,
    /// Those with cells on their way to the bridge. A tour has many others.
    busy: Vec<usize>,
    /// Indexed by [`Side`].
    tors: [Tor; 2],
}

/// What is to happen behind one end of the link, and the stream that this end writes.
#[derive(Default)]
struct Tor {
    /// By time, and then in the order of planning.
    agenda: BinaryHeap<Reverse<(u64, u64, Event)>>,
    planned: u64,
    /// Bytes so far.
    written: u64,
    taken: u64,
    delivered: u64,
    /// Each burst that is not delivered, with the byte at which it ends, and its circuit.
    under_way: VecDeque<(u64, usize, Burst)>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Event {
    Keepalive,
    /// The browser wants this exchange.
    Due(usize),
    /// The client or the exit acts on a message from the other, on this circuit.
    Heard(usize, Message),
    /// The same, on a 31st cell.
    SendmeOwed(usize),
}

impl Browsing {
    /// At time zero, with nothing sent.
    pub fn new(script: Script) -> Self {
        let mut tors = <[Tor; 2]>::default();
        for &(side, time) in &script.keepalives {
            tors[side as usize].plan(time.as_nanos() as u64, Event::Keepalive);
        }
        let client = &mut tors[Side::Client as usize];
        Self {
            browser: Browser::new(&script, |time, number| {
                client.plan(time, Event::Due(number))
            }),
            connecting: vec![Some(Vec::new()); script.connections.len()],
            circuits: script.circuits.iter().map(Circuit::new).collect(),
            busy: Vec::new(),
            tors,
            script,
        }
    }

    fn act(&mut self, side: Side, now: u64, event: Event) {
        let circuit = match event {
            Event::Keepalive => return self.tors[side as usize].written += CELL_LEN as u64,
            Event::Due(exchange) => self.request(now, exchange),
            Event::SendmeOwed(circuit) => {
                return self.send(side, now, circuit, Burst::of(1, Message::Sendme));
            }
            Event::Heard(circuit, message) => {
                self.hear(side, now, circuit, message);
                circuit
            }
        };
        while let Some(burst) = self.circuits[circuit].windows[side as usize].release(now) {
            self.send(side, now, circuit, burst);
        }
    }

    fn hear(&mut self, side: Side, now: u64, circuit: usize, message: Message) {
        let window = &mut self.circuits[circuit].windows[side as usize];
        match (side, message) {
            (_, Message::Sendme) => window.vegas.acknowledge(now),
            (Side::Bridge, Message::Handshake(_)) => window.offer(HANDSHAKE.1, message),
            (Side::Bridge, Message::Exchange(number)) => {
                window.offer(self.script.exchanges[number].response, message);
            }
            (Side::Client, Message::Handshake(connection)) => {
                for exchange in self.connecting[connection].take().unwrap_or_default() {
                    self.request(now, exchange);
                }
            }
            (Side::Client, Message::Exchange(number)) => {
                let client = &mut self.tors[side as usize];
                let due = |time, number| client.plan(time, Event::Due(number));
                self.browser.end(&self.script, number, now, due);
            }
        }
    }

    /// Makes a request, or has it wait for its connection. Returns its circuit.
    fn request(&mut self, now: u64, number: usize) -> usize {
        let exchange = self.script.exchanges[number];
        let circuit = self.script.connections[exchange.connection].circuit;
        let message = Message::Exchange(number);
        if let Some(waiting) = &mut self.connecting[exchange.connection] {
            waiting.push(number);
            if waiting.len() == 1 {
                let hello = Burst::of(HANDSHAKE.0, Message::Handshake(exchange.connection));
                self.send(Side::Client, now, circuit, hello);
            }
        } else if exchange.upload == 0 {
            self.send(Side::Client, now, circuit, Burst::of(1, message));
        } else {
            let window = &mut self.circuits[circuit].windows[Side::Client as usize];
            window.offer(exchange.upload + 1, message);
        }
        circuit
    }

    fn send(&mut self, side: Side, now: u64, circuit: usize, burst: Burst) {
        match side {
            Side::Client => self.tors[side as usize].write(circuit, burst),
            Side::Bridge => {
                if self.circuits[circuit].next_arrival().is_none() {
                    self.busy.push(circuit);
                }
                self.circuits[circuit].descend(now, burst);
            }
        }
    }

    /// Has the bridge's tor write the cells that have reached it, in the order that they did.
    fn collect(&mut self, now: u64) {
        while let Some((first, circuit)) = self.next_arrival(None).filter(|&(time, _)| time <= now)
        {
            let rival = self.next_arrival(Some(circuit));
            let until = rival.map_or(now, |(time, _)| time.clamp(first, now));
            if let Some(burst) = self.circuits[circuit].arrived(until) {
                self.tors[Side::Bridge as usize].write(circuit, burst);
            }
            if self.circuits[circuit].next_arrival().is_none() {
                self.busy.retain(|&other| other != circuit);
            }
        }
    }

    fn next_arrival(&self, except: Option<usize>) -> Option<(u64, usize)> {
        let others = self.busy.iter().filter(|&&number| Some(number) != except);
        others
            .filter_map(|&number| Some((self.circuits[number].next_arrival()?, number)))
            .min()
    }

    /// How long the server takes before it answers.
    fn server_wait(&self, message: Message) -> Duration {
        match message {
            Message::Handshake(connection) => self.script.connections[connection].server_wait,
            Message::Exchange(number) => self.script.exchanges[number].server_wait,
            Message::Sendme => Duration::ZERO,
        }
    }
}

impl Workload for Browsing {
    fn cell_len(&self) -> usize {
        CELL_LEN
    }

    fn next_write(&self, side: Side) -> Option<Duration> {
        let tor = &self.tors[side as usize];
        if tor.written > tor.taken {
            return Some(Duration::ZERO);
        }
        let planned = tor.agenda.peek().map(|next| next.0.0);
        let arrival = match side {
            Side::Client => None,
            Side::Bridge => self.next_arrival(None).map(|(time, _)| time),
        };
        planned
            .into_iter()
            .chain(arrival)
            .min()
            .map(Duration::from_nanos)
    }

    fn take(&mut self, side: Side, now: Duration, room: usize) -> usize {
        let now = now.as_nanos() as u64;
        while let Some((time, event)) = self.tors[side as usize].due(now) {
            self.act(side, time, event);
        }
        if side == Side::Bridge {
            self.collect(now);
        }
        let tor = &mut self.tors[side as usize];
        let len = (tor.written - tor.taken).min(room as u64);
        tor.taken += len;
        len as usize
    }

    fn deliver(&mut self, side: Side, time: Duration, len: usize) {
        let (now, from) = (time.as_nanos() as u64, side.peer());
        self.tors[from as usize].delivered += len as u64;
        while let Some((circuit, burst)) = self.tors[from as usize].next_delivered() {
            let (arrival, wait) = match side {
                Side::Client => (now, None),
                Side::Bridge => (
                    self.circuits[circuit].cross(from, now, burst.cells),
                    burst.ends.map(|message| self.server_wait(message)),
                ),
            };
            let tor = &mut self.tors[side as usize];
            if burst.wants_sendme {
                tor.plan(arrival, Event::SendmeOwed(circuit));
            }
            if let Some(message) = burst.ends {
                let wait = wait.unwrap_or_default().as_nanos() as u64;
                tor.plan(arrival + wait, Event::Heard(circuit, message));
            }
        }
    }

    fn is_complete(&self) -> bool {
        let is_spent =
            |next: &Reverse<_>| matches!(next.0, (_, _, Event::Heard(_, Message::Sendme)));
        let drained = |tor: &Tor| tor.delivered == tor.written && tor.agenda.iter().all(is_spent);
        self.browser.is_finished()
            && self.tors.iter().all(drained)
            && self.next_arrival(None).is_none()
    }

    fn waits(&self) -> Vec<Duration> {
        self.browser.waits()
    }
}

impl Tor {
    fn plan(&mut self, time: u64, event: Event) {
        self.planned += 1;
        self.agenda.push(Reverse((time, self.planned, event)));
    }

    fn due(&mut self, now: u64) -> Option<(u64, Event)> {
        self.agenda.peek().filter(|next| next.0.0 <= now)?;
        self.agenda
            .pop()
            .map(|Reverse((time, _, event))| (time, event))
    }

    fn write(&mut self, circuit: usize, burst: Burst) {
        self.written += burst.cells * CELL_LEN as u64;
        self.under_way.push_back((self.written, circuit, burst));
    }

    fn next_delivered(&mut self) -> Option<(usize, Burst)> {
        let (_, circuit, burst) = self
            .under_way
            .pop_front_if(|next| next.0 <= self.delivered)?;
        Some((circuit, burst))
    }
}
