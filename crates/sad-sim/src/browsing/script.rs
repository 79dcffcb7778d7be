//! What a user does, with every random quantity drawn. So one script can meet several defenses.

use std::time::Duration;

use rand::Rng;

use super::spreads::Spreads;
use crate::side::Side;

/// Bytes of tor's stream in a cell, with its share of a TLS record.
pub const CELL_LEN: usize = 520;
/// Bytes of a response in a cell.
const CELL_PAYLOAD: u64 = 498;

/// Exchanges with servers, and what each waits for.
#[derive(Clone, Debug, Default)]
pub struct Script {
    pub(super) circuits: Vec<CircuitShape>,
    pub(super) connections: Vec<Connection>,
    pub(super) tasks: Vec<Start>,
    pub(super) exchanges: Vec<Exchange>,
    /// Cells that tor sends on the link for itself.
    pub(super) keepalives: Vec<(Side, Duration)>,
    pub(super) tour: Vec<(i32, Duration)>,
}

#[derive(Clone, Copy, Debug)]
pub struct CircuitShape {
    /// From the bridge to the server and back.
    pub round_trip: Duration,
    /// What the bottleneck takes for a cell.
    pub cell_time: Duration,
}

#[derive(Clone, Copy, Debug)]
pub struct Connection {
    pub circuit: usize,
    pub server_wait: Duration,
}

/// When a task begins. A task is what the user waits for: a page, a transfer or a message.
#[derive(Clone, Copy, Debug)]
pub enum Start {
    At(Duration),
    /// So long after the task before it has ended.
    After(Duration),
}

/// A request and its response. It begins `think` after its task has begun and its parent has ended.
#[derive(Clone, Copy, Debug)]
pub struct Exchange {
    pub task: usize,
    pub parent: Option<usize>,
    pub think: Duration,
    pub connection: usize,
    /// Cells that go ahead of the request's own, under the client's congestion window.
    pub upload: u64,
    pub server_wait: Duration,
    /// Cells of the response.
    pub response: u64,
    /// Whether its task ends only after it. Every task has one that does.
    pub counts: bool,
}

/// The cells that carry so many bytes and a header.
pub fn cells_for(bytes: u64) -> u64 {
    bytes / CELL_PAYLOAD + 1
}

impl Script {
    /// The cells of its uploads and responses.
    pub fn cells(&self) -> u64 {
        self.exchanges
            .iter()
            .map(|each| each.upload + each.response)
            .sum()
    }

    /// The site and the start of each page of a tour. Empty for any other use.
    pub fn tour(&self) -> &[(i32, Duration)] {
        &self.tour
    }

    pub(super) fn add_circuit(&mut self, spreads: &Spreads, rng: &mut impl Rng) -> usize {
        let shape = CircuitShape {
            round_trip: spreads.circuit_delay.seconds(rng),
            cell_time: Duration::from_secs_f64(spreads.circuit_rate.draw(rng).recip()),
        };
        add(&mut self.circuits, shape)
    }

    pub(super) fn add_connection(
        &mut self,
        circuit: usize,
        spreads: &Spreads,
        rng: &mut impl Rng,
    ) -> usize {
        let server_wait = spreads.connect_wait.seconds(rng);
        add(
            &mut self.connections,
            Connection {
                circuit,
                server_wait,
            },
        )
    }

    pub(super) fn add_task(&mut self, start: Start) -> usize {
        add(&mut self.tasks, start)
    }

    pub(super) fn add_exchange(&mut self, exchange: Exchange) -> usize {
        add(&mut self.exchanges, exchange)
    }
}

fn add<T>(list: &mut Vec<T>, item: T) -> usize {
    list.push(item);
    list.len() - 1
}
