//! Shares the operator's rate caps among the links.
//!
//! A link's cap shows in its own rate. So it follows who is connected, and never what they send:
//! a client that was given what the others leave would read their picks from it.

use super::MIN_RATE;
use super::caps::Caps;

/// The caps of a bridge, in frames a second each way.
#[derive(Clone, Copy, Debug, Default)]
pub struct Budget {
    /// For all links of one client.
    pub client_rate: Option<u32>,
    /// For all clients.
    pub total_rate: Option<u32>,
}

/// Who is connected, as one link sees it. Each count includes the link.
#[derive(Clone, Copy, Debug)]
pub struct Company {
    /// The networks that have a link.
    pub networks: u32,
    /// The addresses of its network that have one.
    pub network_addresses: u32,
    /// The links of its network.
    pub network_links: u32,
    /// The links of its address.
    pub address_links: u32,
}

impl Budget {
    /// The most links of one address. No link runs below the lowest rate, so a rate cap also caps
    /// their number.
    pub fn links_of_address(self) -> usize {
        (self.client_rate.unwrap_or(u32::MAX) / MIN_RATE) as usize
    }

    /// The most links of one among so many `networks`.
    pub fn links_of_network(self, networks: u32) -> usize {
        let of_network = self.total_rate.map(|rate| rate / networks.max(1));
        (of_network.unwrap_or(u32::MAX) / MIN_RATE) as usize
    }

    /// A link's caps. Networks share the total evenly, so more addresses bring no more of it. In a
    /// network each link has the lowest rate, and the addresses share the rest evenly.
    pub fn share(self, agreed: Caps, company: Company) -> Caps {
        let links = company.address_links.max(1);
        let of_total = self.total_rate.map(|rate| {
            let lowest = MIN_RATE.saturating_mul(company.network_links);
            let rest = (rate / company.networks.max(1)).saturating_sub(lowest);
            MIN_RATE.saturating_add(rest / company.network_addresses.max(1) / links)
        });
        let of_client = self.client_rate.map(|rate| rate / links);
        let caps = of_total.into_iter().chain(of_client);
        Caps {
            max_rate: caps.fold(agreed.max_rate, u32::min),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tightest_cap_holds_and_more_links_or_addresses_bring_no_more() {
        let budget = Budget {
            client_rate: Some(2000),
            total_rate: Some(6000),
        };
        let rate = |max_rate, networks, network_addresses, address_links| {
            let company = Company {
                networks,
                network_addresses,
                network_links: network_addresses * address_links,
                address_links,
            };
            budget.share(Caps { max_rate }, company).max_rate
        };
        assert_eq!(rate(500, 1, 1, 1), 500);
        assert_eq!(rate(9000, 2, 1, 1), 2000);
        assert_eq!(rate(9000, 6, 1, 1), 1000);
        assert_eq!(rate(9000, 6, 1, 4), 250);
        assert_eq!(rate(9000, 6, 5, 4), 50);
    }
}
