//! The trial handshake, which goes the way that the transport will.

use std::net::IpAddr;

use super::Result;
use super::dialogue::say;
use crate::cli::pasted::FullLine;
use crate::cli::tor::Config;
use crate::proxy::client::Route;
use crate::pt::env::Outbound;
use crate::pt::target::Target;
use crate::pt::upstream;

#[derive(Default)]
pub struct Way {
    /// A proxy's URI.
    pub proxy: Option<String>,
    pub outbound: Outbound,
}

/// From a login as tor takes it, with nothing escaped.
pub fn proxy_uri(scheme: &str, login: Option<&str>, address: &str) -> String {
    let login = login.map_or(String::new(), |login| format!("{login}@"));
    upstream::escape_tors(&format!("{scheme}://{login}{address}"))
}

impl Way {
    pub fn of(config: &Config) -> Self {
        let socks5 = (config
            .last("Socks5ProxyUsername")
            .zip(config.last("Socks5ProxyPassword")))
        .map(|(user, password)| format!("{user}:{password}"));
        let proxies = [
            ("Socks4Proxy", "socks4a", None),
            ("Socks5Proxy", "socks5", socks5.as_deref()),
            ("HTTPSProxy", "http", config.last("HTTPSProxyAuthenticator")),
        ];
        let proxy = (proxies.into_iter())
            .find_map(|(name, scheme, login)| Some(proxy_uri(scheme, login, config.last(name)?)));
        let mut outbound = Outbound::default();
        for source in config
            .all("OutboundBindAddress")
            .chain(config.all("OutboundBindAddressPT"))
        {
            match source.trim_matches(['[', ']']).parse() {
                Ok(IpAddr::V4(address)) => outbound.v4 = Some(address),
                Ok(IpAddr::V6(address)) => outbound.v6 = Some(address),
                Err(_) => {}
            }
        }
        Self { proxy, outbound }
    }

    /// The change stays if this fails: the bridge may be down for now, and tor then waits for it.
    pub fn try_bridge(self, line: &FullLine) -> Result<()> {
        let Ok(proxy) = self.proxy.as_deref().map(str::parse).transpose() else {
            say(
                "The bridge was not tried, since its proxy is not given as a numeric address and a port.",
            );
            return Ok(());
        };
        say("Trying the bridge ...");
        let route = Route {
            proxy,
            outbound: self.outbound,
        };
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        let dialed = runtime.block_on(route.dial(&Target::Address(line.address), &line.arguments));
        dialed.map_err(|error| {
            format!("{error}. The files stay set up, so Tor will not connect until this is mended")
        })?;
        say(format!(
            "The bridge holds this key and accepts {}.",
            line.arguments.terms.profile
        ));
        Ok(())
    }
}
