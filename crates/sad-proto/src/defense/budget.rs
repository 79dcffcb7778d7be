//! Shares the operator's rate caps among the links.
//!
//! It sees only frames on the wire, real and dummy alike. So a link's cap, which shows in its own
//! rate, tells nothing that watching the bridge would not.

use std::collections::HashMap;
use std::hash::Hash;
use std::time::Duration;

use super::caps::Caps;

/// How often shares are worked out. Every link in an episode sends within this time.
const PERIOD: Duration = Duration::from_millis(200);
/// Frames sent beyond the total cap are made up for over this many seconds.
const REPAYMENT: f64 = 1.0;
/// A client that used this much of its share is taken to want more.
const HUNGRY: f64 = 0.7;

/// The caps of a bridge, in frames a second. `K` tells its clients apart.
pub struct Budget<K> {
    client_rate: f64,
    total_rate: f64,
    period_began: Duration,
    /// What each client may send; those who want less leave the rest to the others.
    share: f64,
    debt: f64,
    current: HashMap<K, Spending>,
    previous: HashMap<K, Spending>,
}

#[derive(Default)]
struct Spending {
    sent: usize,
    received: usize,
    links: Vec<u64>,
}

/// One link's part in a [`Budget`].
pub struct Share<K> {
    client: K,
    link: u64,
    agreed: Caps,
    /// Frames received since the last write.
    received: usize,
}

impl<K> Share<K> {
    /// The share of a client's link with this number, whose handshake settled on `agreed`.
    pub fn new(client: K, link: u64, agreed: Caps) -> Self {
        Self {
            client,
            link,
            agreed,
            received: 0,
        }
    }

    /// Counts a read.
    pub fn count_received(&mut self, frames: usize) {
        self.received += frames;
    }
}

impl<K: Copy + Eq + Hash> Budget<K> {
    /// `None` if the operator set no cap. Its time begins now.
    pub fn new(client_rate: Option<u32>, total_rate: Option<u32>) -> Option<Self> {
        client_rate.or(total_rate)?;
        let total_rate = f64::from(total_rate.unwrap_or(u32::MAX));
        Some(Self {
            client_rate: f64::from(client_rate.unwrap_or(u32::MAX)),
            total_rate,
            period_began: Duration::ZERO,
            share: total_rate,
            debt: 0.0,
            current: HashMap::new(),
            previous: HashMap::new(),
        })
    }

    /// Counts a write, and returns the link's caps from now on, which hold in each direction.
    pub fn spend(&mut self, now: Duration, share: &mut Share<K>, frames: usize) -> Caps {
        if now >= self.period_began + PERIOD {
            self.next_period(now);
        }
        let before = self
            .previous
            .get(&share.client)
            .map_or(0, |usage| usage.links.len());
        let usage = self.current.entry(share.client).or_default();
        usage.sent += frames;
        usage.received += std::mem::take(&mut share.received);
        if !usage.links.contains(&share.link) {
            usage.links.push(share.link);
        }
        // More links give a client no more.
        let links = usage.links.len().max(before);
        let rate = self.share.min(self.client_rate) / links as f64;
        Caps {
            max_rate: share.agreed.max_rate.min(rate as u32),
        }
    }

    fn next_period(&mut self, now: Duration) {
        let total_rate = self.total_rate;
        let seconds = (now - std::mem::replace(&mut self.period_began, now)).as_secs_f64();
        self.previous = std::mem::take(&mut self.current);
        let mut rates: Vec<f64> = self
            .previous
            .values()
            .map(|usage| {
                // A client that sends more than it was told to must not run up a debt for the others.
                let received = (usage.received as f64 / seconds).min(self.share);
                received.max(usage.sent as f64 / seconds)
            })
            .collect();
        rates.sort_by(f64::total_cmp);
        self.debt = (self.debt + (rates.iter().sum::<f64>() - total_rate) * seconds).max(0.0);

        // Max-min fairness: the modest get what they use, and the rest split what is left.
        let mut left = (total_rate - self.debt / REPAYMENT).max(0.0);
        let mut claimants = rates.len().max(1);
        for rate in rates {
            if claimants == 1 || rate >= HUNGRY * self.share || rate * claimants as f64 >= left {
                break;
            }
            left -= rate;
            claimants -= 1;
        }
        self.share = left / claimants as f64;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A client that floods the bridge, whatever its cap.
    const FLOODER: u64 = 8;
    /// A client whose wanted rate is upstream.
    const UPLOADER: u64 = 9;

    /// The rates over a minute of links that are each a client's number and the rate it wants.
    fn rates(client_rate: Option<u32>, total_rate: Option<u32>, links: &[(u64, u32)]) -> Vec<f64> {
        let mut budget = Budget::new(client_rate, total_rate).expect("a cap");
        let mut caps = vec![Caps::default(); links.len()];
        let mut rates = vec![0.0; links.len()];
        for step in 0..1200 {
            for (link, &(client, wanted)) in links.iter().enumerate() {
                let mut share = Share::new(client, link as u64, Caps::default());
                let frames = wanted.min(caps[link].max_rate).div_ceil(20);
                let (sent, received) = match client {
                    FLOODER => (1, 100_000),
                    UPLOADER => (1, frames),
                    _ => (frames, 1),
                };
                share.count_received(received as usize);
                caps[link] =
                    budget.spend(Duration::from_millis(50 * step), &mut share, sent as usize);
                rates[link] += f64::from(frames) / 60.0;
            }
        }
        rates
    }

    fn assert_near(rates: &[f64], expected: &[f64]) {
        let near = |(rate, expected): (&f64, &f64)| (rate / expected - 1.0).abs() < 0.05;
        assert!(rates.iter().zip(expected).all(near), "{rates:?}");
    }

    #[test]
    fn the_total_holds_and_a_client_with_many_links_starves_nobody() {
        let links = [(1, 200), (2, 9000), (3, 9000), (3, 9000), (3, 9000)];
        let rates = rates(None, Some(6200), &links);
        assert_near(&rates, &[200.0, 3000.0, 1000.0, 1000.0, 1000.0]);
        assert!(rates.iter().sum::<f64>() < 6200.0 * 1.005);
    }

    #[test]
    fn uploads_take_a_share_and_a_flood_takes_no_more() {
        let rates = rates(
            None,
            Some(6000),
            &[(1, 9000), (UPLOADER, 9000), (FLOODER, 9000)],
        );
        assert_near(&rates[..2], &[2000.0, 2000.0]);
    }

    #[test]
    fn a_clients_links_share_its_cap() {
        let rates = rates(Some(2000), None, &[(1, 9000), (2, 9000), (2, 9000)]);
        assert_near(&rates, &[2000.0, 1000.0, 1000.0]);
    }
}
