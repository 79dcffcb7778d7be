//! What a path does to packets, and some lines that people have.

use std::time::Duration;

use rand::Rng;

/// A queue always has room for so many bytes, however thin its lane.
const LEAST_QUEUE: usize = 3000;

/// The network between a client and its bridge.
#[derive(Clone, Copy, Debug)]
pub struct Line {
    /// From the client.
    pub up: Lane,
    /// To the client.
    pub down: Lane,
    /// With nothing queued.
    pub round_trip: Duration,
    /// The share of packets that each direction loses at random.
    pub loss: f64,
    /// A packet that would wait longer is dropped.
    pub queue: Duration,
    /// TCP uses CUBIC, as Linux does by default. This keeps programs from choosing otherwise.
    pub only_cubic: bool,
}

/// One direction's rates in kbit/s, IP headers included. Each holds for [`Lane::STEP`], in turn.
#[derive(Clone, Copy, Debug)]
pub struct Lane(pub &'static [u32]);

impl Lane {
    /// How long each rate holds.
    pub const STEP: Duration = Duration::from_secs(3);

    fn time_to_send(self, bytes: usize, at: Duration) -> Duration {
        let kbit = self.0[at.div_duration_f64(Self::STEP) as usize % self.0.len()];
        Duration::from_millis(8 * bytes as u64) / kbit
    }
}

impl Line {
    /// A good home line.
    pub const CABLE: Self = Self::new(&[50_000], &[10_000], 50, 50);
    /// ADSL with the thinnest uplink that is sold.
    pub const THIN_ADSL: Self = Self::new(&[8000], &[256], 50, 100);
    /// ADSL2+.
    pub const ADSL: Self = Self::new(&[16_000], &[1000], 50, 300);
    /// Thinner than every menu.
    pub const THIN: Self = Self::new(&[1000], &[1000], 50, 100);
    /// The same behind a bloated router.
    pub const DEEP_BUFFER: Self = Self::new(&[1000], &[1000], 50, 10_000);
    /// A radio whose rate swings.
    pub const MOBILE: Self = Self {
        loss: 0.0005,
        ..Self::new(
            &[12_000, 3000, 8000, 1500, 20_000, 5000],
            &[3000, 700, 2000, 400, 5000, 1200],
            80,
            1000,
        )
    };
    /// A geostationary satellite.
    pub const SATELLITE: Self = Self::new(&[20_000], &[2000], 600, 600);
    /// A long way, with much loss.
    pub const LOSSY: Self = Self {
        loss: 0.03,
        ..Self::new(&[20_000], &[20_000], 300, 100)
    };

    const fn new(down: &'static [u32], up: &'static [u32], round_trip: u64, queue: u64) -> Self {
        Self {
            up: Lane(up),
            down: Lane(down),
            round_trip: Duration::from_millis(round_trip),
            loss: 0.0,
            only_cubic: false,
            queue: Duration::from_millis(queue),
        }
    }
}

/// A drop-tail queue in front of one lane.
pub(super) struct Bottleneck {
    line: Line,
    lane: Lane,
    busy_until: Duration,
}

impl Bottleneck {
    pub fn new(line: Line, lane: Lane) -> Self {
        Self {
            line,
            lane,
            busy_until: Duration::ZERO,
        }
    }

    /// When a packet that is sent `now` arrives, if it does.
    pub fn pass(&mut self, now: Duration, len: usize, rng: &mut impl Rng) -> Option<Duration> {
        let start = self.busy_until.max(now);
        let room = (self.line.queue).max(self.lane.time_to_send(LEAST_QUEUE, start));
        if start - now > room || rng.random_bool(self.line.loss) {
            return None;
        }
        self.busy_until = start + self.lane.time_to_send(len, start);
        Some(self.busy_until + self.line.round_trip / 2)
    }
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;
    use rand_chacha::ChaCha8Rng;

    use super::*;

    /// The arrivals of 1,000 packets of 10 kbit, sent at this interval.
    fn arrivals(line: Line, gap: Duration) -> Vec<Duration> {
        let mut lane = Bottleneck::new(line, line.down);
        let rng = &mut ChaCha8Rng::seed_from_u64(0);
        let pass = |packet| lane.pass(gap * packet, 1250, rng);
        (0..1000).filter_map(pass).collect()
    }

    #[test]
    fn a_burst_leaves_at_the_rate_and_what_overflows_the_queue_is_dropped() {
        let expected = (0..=10).map(|packet| Duration::from_millis(35 + 10 * packet));
        assert!(expected.eq(arrivals(Line::THIN, Duration::ZERO)));
    }

    #[test]
    fn loss_takes_its_share() {
        let arrived = arrivals(Line::LOSSY, Duration::from_millis(1)).len();
        assert!((955..985).contains(&arrived), "{arrived}");
    }
}
