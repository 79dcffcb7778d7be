//! Shares the operator's rate caps among the links.
//!
//! A link's cap shows in its own rate. So it follows who is connected, and never what they send:
//! a client that was given what the others leave would read their picks from it.

use super::caps::Caps;

/// The caps of a bridge, in frames a second each way.
#[derive(Clone, Copy, Debug, Default)]
pub struct Budget {
    /// For all links of one client.
    pub client_rate: Option<u32>,
    /// For all clients.
    pub total_rate: Option<u32>,
}

impl Budget {
    /// The caps of a link whose client has `links` of them, among so many `clients`.
    pub fn share(self, agreed: Caps, clients: u32, links: u32) -> Caps {
        let of_total = self.total_rate.map(|rate| rate / clients.max(1));
        let of_client = of_total.into_iter().chain(self.client_rate).min();
        let of_link = of_client.map_or(u32::MAX, |rate| rate / links.max(1));
        Caps {
            max_rate: agreed.max_rate.min(of_link),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tightest_cap_holds_and_more_links_give_a_client_no_more() {
        let budget = Budget {
            client_rate: Some(2000),
            total_rate: Some(6000),
        };
        let rate = |max_rate, clients, links| {
            let agreed = Caps { max_rate };
            budget.share(agreed, clients, links).max_rate
        };
        assert_eq!(rate(500, 1, 1), 500);
        assert_eq!(rate(9000, 2, 1), 2000);
        assert_eq!(rate(9000, 6, 1), 1000);
        assert_eq!(rate(9000, 6, 4), 250);
    }
}
