//! Page loads, as rounds of a request and its response.

use std::net::TcpStream;
use std::thread::sleep;
use std::time::{Duration, Instant};

use crate::pair::{CELL, Link};

/// 1 MB from a quick server, across the rest of a circuit.
pub const HEAVY: Rounds = Rounds {
    name: "1 MB in 4 rounds",
    rounds: &[
        (1600, 5000),
        (1600, 95_000),
        (16_000, 600_000),
        (8000, 300_000),
    ],
    wait: Duration::from_millis(350),
};
/// The size and length of the median load of Wang et al. (2014): 1,092 cells in 14 seconds.
pub const MEDIAN: Rounds = Rounds {
    name: "0.6 MB in 14 rounds",
    rounds: &[(7 * CELL, 71 * CELL); 14],
    wait: Duration::from_secs(1),
};

pub struct Rounds {
    pub name: &'static str,
    pub rounds: &'static [(usize, usize)],
    /// Between a request's arrival and its response.
    wait: Duration,
}

impl Rounds {
    /// Returns the seconds that it took.
    pub fn load<T>(
        &self,
        (near, far): &Link,
        carry: fn(&TcpStream, &TcpStream, usize) -> T,
    ) -> f64 {
        let start = Instant::now();
        for &(request, response) in self.rounds {
            carry(near, far, request);
            sleep(self.wait);
            carry(far, near, response);
        }
        start.elapsed().as_secs_f64()
    }
}
