//! How visits differ from each other.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use rand::Rng;
use rand_distr::StandardNormal;

/// Draws lie within so many sigmas. Beyond, a circuit would be dead and Tor would build another.
const MAX_SIGMAS: f64 = 4.0;

/// A log-normal distribution, written `MEDIAN,SIGMA`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LogNormal {
    /// Its median.
    pub median: f64,
    /// The standard deviation of its logarithm. With 0, every draw is the median.
    pub sigma: f64,
}

impl LogNormal {
    const fn new(median: f64, sigma: f64) -> Self {
        Self { median, sigma }
    }

    pub(super) fn draw(self, rng: &mut impl Rng) -> f64 {
        let sigmas: f64 = rng.sample(StandardNormal);
        self.median * (self.sigma * sigmas.clamp(-MAX_SIGMAS, MAX_SIGMAS)).exp()
    }

    pub(super) fn seconds(self, rng: &mut impl Rng) -> Duration {
        Duration::from_secs_f64(self.draw(rng))
    }
}

impl FromStr for LogNormal {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let number = |text: &str| text.trim().parse().ok();
        let pair = text.split_once(',');
        pair.and_then(|(median, sigma)| Some(Self::new(number(median)?, number(sigma)?)))
            .ok_or("expected MEDIAN,SIGMA, such as 0.3,0.55")
    }
}

impl fmt::Display for LogNormal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{},{}", self.median, self.sigma)
    }
}

/// All that is drawn anew for a visit. The default is the standard visit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Spreads {
    /// Seconds from the bridge to the server and back.
    pub circuit_delay: LogNormal,
    /// Cells a second through the circuit's bottleneck.
    pub circuit_rate: LogNormal,
    /// One factor on all of a page's think times.
    pub think_scale: LogNormal,
    /// A factor on each image, media, xhr and document.
    pub size_scale: LogNormal,
    /// Seconds that a server takes to accept a connection.
    pub connect_wait: LogNormal,
    /// Seconds that it takes to begin a response.
    pub server_wait: LogNormal,
    /// The chance that a later request to a third party is not made.
    pub drop_chance: f64,
}

impl Default for Spreads {
    fn default() -> Self {
        Self {
            circuit_delay: LogNormal::new(0.3, 0.55),
            circuit_rate: LogNormal::new(2000.0, 0.7),
            think_scale: LogNormal::new(1.0, 0.2),
            size_scale: LogNormal::new(1.0, 0.2),
            connect_wait: LogNormal::new(0.08, 0.5),
            server_wait: LogNormal::new(0.05, 0.7),
            drop_chance: 0.05,
        }
    }
}

impl Spreads {
    /// The same, but every circuit is the median one.
    pub fn with_circuits_alike(mut self) -> Self {
        self.circuit_delay.sigma = 0.0;
        self.circuit_rate.sigma = 0.0;
        self
    }

    /// Names a spread with which a visit would not end in reasonable time or memory.
    pub fn validate(&self) -> Result<(), String> {
        for (name, spread, medians) in [
            ("circuit-delay", self.circuit_delay, 0.0..=10.0),
            ("circuit-rate", self.circuit_rate, 50.0..=1e6),
            ("think-scale", self.think_scale, 0.0..=10.0),
            ("size-scale", self.size_scale, 0.0..=10.0),
            ("connect-wait", self.connect_wait, 0.0..=10.0),
            ("server-wait", self.server_wait, 0.0..=10.0),
        ] {
            if !medians.contains(&spread.median) || !(0.0..=1.0).contains(&spread.sigma) {
                let (least, most) = medians.into_inner();
                return Err(format!(
                    "{name} needs a median from {least} to {most}, and a sigma from 0 to 1"
                ));
            }
        }
        if !(0.0..=1.0).contains(&self.drop_chance) {
            return Err("drop-chance must be from 0 to 1".into());
        }
        Ok(())
    }
}
