//! The `TOR_PT_*` variables.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::PathBuf;
use std::str::FromStr;

use super::TRANSPORT;
use super::args::{self, Pairs, SyntaxError};
use super::upstream;

/// What tor asks of this process.
pub struct Environment {
    /// Which end to run.
    pub role: RoleEnvironment,
    /// Whether our transport is among those that tor wants.
    pub wanted: bool,
    /// Whether tor also wants transports from this process that it does not have.
    pub wants_others: bool,
    /// Whether the end of standard input means "stop".
    pub exit_on_stdin_close: bool,
    /// The source of outgoing connections.
    pub outbound: Outbound,
}

/// The end of the link that tor started.
pub enum RoleEnvironment {
    /// The user's end.
    Client {
        /// The URI of a proxy that every connection must go through, with `%` escaped.
        proxy: Option<String>,
        /// The state folder. A client works without one.
        state: Option<PathBuf>,
    },
    /// The bridge's end.
    Bridge(BridgeEnvironment),
}

/// The variables that only a bridge gets.
pub struct BridgeEnvironment {
    /// The one folder that we may write to.
    pub state: PathBuf,
    /// Where clients connect.
    pub listen: SocketAddr,
    /// Our `ServerTransportOptions`.
    pub options: Pairs,
    /// Where clients' streams go.
    pub tor: OrPort,
}

/// The bridge's way into tor.
pub enum OrPort {
    /// Takes the bare stream.
    Plain(SocketAddr),
    /// Takes the client's address first; the path is tor's cookie file.
    Extended(SocketAddr, PathBuf),
}

/// tor's `OutboundBindAddress` for each family.
#[derive(Clone, Copy, Default)]
pub struct Outbound {
    /// The source address for IPv4 targets.
    pub v4: Option<Ipv4Addr>,
    /// The source address for IPv6 targets.
    pub v6: Option<Ipv6Addr>,
}

/// An unusable environment. It names the variable, never its value.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum EnvError {
    /// A required variable is unset or empty.
    #[error("TOR_PT_{0} is not set; let tor start sad-pt, with the lines of torrc.example")]
    Missing(&'static str),
    /// A variable does not have the form that the specification gives it.
    #[error("TOR_PT_{0} is not {1}; compare your torrc with torrc.example")]
    Malformed(&'static str, &'static str),
    /// The options' syntax is broken.
    #[error("cannot read ServerTransportOptions: {0}; write them as name=value")]
    Options(#[from] SyntaxError),
    /// One process cannot be both ends.
    #[error("both TOR_PT_CLIENT_TRANSPORTS and TOR_PT_SERVER_TRANSPORTS are set; set one")]
    BothRoles,
    /// Words follow the program's path. They are not quoted, since one may be a key.
    #[error(
        "sad-pt takes no arguments; remove what follows its path on the TransportPlugin line. \
         A client's settings go on the Bridge line, a bridge's in ServerTransportOptions"
    )]
    Arguments,
}

/// The non-empty `TOR_PT_*` variables, without that prefix.
pub struct Variables(HashMap<String, OsString>);

impl Variables {
    /// Picks our variables out of an environment.
    pub fn new(all: impl IntoIterator<Item = (OsString, OsString)>) -> Self {
        let ours = all.into_iter().filter_map(|(name, value)| {
            let name = name.to_str()?.strip_prefix("TOR_PT_")?.to_owned();
            (!value.is_empty()).then_some((name, value))
        });
        Self(ours.collect())
    }

    /// Whether tor speaks version 1.
    pub fn offers_our_version(&self) -> Result<bool, EnvError> {
        const NAME: &str = "MANAGED_TRANSPORT_VER";
        let versions = self.text(NAME)?.ok_or(EnvError::Missing(NAME))?;
        Ok(versions.split(',').any(|version| version == "1"))
    }

    /// Reads everything but the version.
    pub fn environment(&self) -> Result<Environment, EnvError> {
        let client = self.text("CLIENT_TRANSPORTS")?;
        let (names, role) = match (client, self.text("SERVER_TRANSPORTS")?) {
            (Some(names), None) => {
                let state = self.path("STATE_LOCATION").ok();
                let proxy = self.text("PROXY")?.map(|uri| match &state {
                    // Only tor gives this folder itself. Arti gives one in it, named after the program.
                    Some(folder) if folder.ends_with("pt_state") => upstream::escape_tors(uri),
                    _ => uri.to_owned(),
                });
                (names, RoleEnvironment::Client { proxy, state })
            }
            (None, Some(names)) => (names, RoleEnvironment::Bridge(self.bridge()?)),
            (Some(_), Some(_)) => return Err(EnvError::BothRoles),
            (None, None) => {
                let either = "CLIENT_TRANSPORTS or TOR_PT_SERVER_TRANSPORTS";
                return Err(EnvError::Missing(either));
            }
        };
        Ok(Environment {
            role,
            wanted: names == "*" || names.split(',').any(|name| name == TRANSPORT),
            wants_others: names != "*" && names.split(',').any(|name| name != TRANSPORT),
            exit_on_stdin_close: self.text("EXIT_ON_STDIN_CLOSE")? == Some("1"),
            outbound: Outbound {
                v4: self.address("OUTBOUND_BIND_ADDRESS_V4")?,
                v6: self
                    .address("OUTBOUND_BIND_ADDRESS_V6")?
                    .map(|Bracketed(ip)| ip),
            },
        })
    }

    fn bridge(&self) -> Result<BridgeEnvironment, EnvError> {
        let tor = match (
            self.address("EXTENDED_SERVER_PORT")?,
            self.address("ORPORT")?,
        ) {
            (Some(port), _) => OrPort::Extended(port, self.path("AUTH_COOKIE_FILE")?),
            (None, Some(port)) => OrPort::Plain(port),
            (None, None) => return Err(EnvError::Missing("ORPORT")),
        };
        let options = self.text("SERVER_TRANSPORT_OPTIONS")?.unwrap_or_default();
        Ok(BridgeEnvironment {
            state: self.path("STATE_LOCATION")?,
            listen: self.listen_address()?,
            options: args::server_options(options, TRANSPORT)?,
            tor,
        })
    }

    fn listen_address(&self) -> Result<SocketAddr, EnvError> {
        const NAME: &str = "SERVER_BINDADDR";
        let malformed = || EnvError::Malformed(NAME, "a list of name-address:port, each name once");
        let mut ours = SocketAddr::from((Ipv4Addr::UNSPECIFIED, 0));
        let mut names = HashSet::new();
        for item in self
            .text(NAME)?
            .into_iter()
            .flat_map(|list| list.split(','))
        {
            let (name, address) = item.split_once('-').ok_or_else(malformed)?;
            let address = address.parse().map_err(|_| malformed())?;
            if !names.insert(name) {
                return Err(malformed());
            }
            if name == TRANSPORT {
                ours = address;
            }
        }
        Ok(ours)
    }

    fn text(&self, name: &'static str) -> Result<Option<&str>, EnvError> {
        let malformed = EnvError::Malformed(name, "UTF-8 text");
        let value = self.0.get(name);
        value.map(|text| text.to_str().ok_or(malformed)).transpose()
    }

    fn address<T: FromStr>(&self, name: &'static str) -> Result<Option<T>, EnvError> {
        let address = self.text(name)?.map(str::parse).transpose();
        address.map_err(|_| EnvError::Malformed(name, "a numeric address"))
    }

    fn path(&self, name: &'static str) -> Result<PathBuf, EnvError> {
        self.0
            .get(name)
            .map(Into::into)
            .ok_or(EnvError::Missing(name))
    }
}

/// An IPv6 address as tor writes it, `[2001:db8::4]`.
struct Bracketed(Ipv6Addr);

impl FromStr for Bracketed {
    type Err = std::net::AddrParseError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.trim_matches(['[', ']']).parse().map(Self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BRIDGE: &str = "SERVER_TRANSPORTS=obfs4,sad STATE_LOCATION=/s ORPORT=127.0.0.1:1";

    fn read(assignments: &str) -> Result<Environment, EnvError> {
        let all = assignments
            .split(' ')
            .filter_map(|item| item.split_once('='));
        Variables::new(all.map(|(k, v)| (format!("TOR_PT_{k}").into(), v.into()))).environment()
    }

    fn bridge(extra: &str) -> BridgeEnvironment {
        match read(&format!("{BRIDGE} {extra}")).map(|env| env.role) {
            Ok(RoleEnvironment::Bridge(bridge)) => bridge,
            _ => panic!("not a bridge"),
        }
    }

    #[test]
    fn a_bridge_takes_its_own_address_or_any_port() {
        let listen = bridge("SERVER_BINDADDR=obfs4-1.2.3.4:5,sad-[::1]:6").listen;
        assert_eq!(listen.to_string(), "[::1]:6");
        assert_eq!(bridge("").listen.to_string(), "0.0.0.0:0");
    }

    #[test]
    fn the_extended_port_is_preferred_unless_empty() {
        let extended = bridge("EXTENDED_SERVER_PORT=127.0.0.1:2 AUTH_COOKIE_FILE=/c");
        assert!(matches!(extended.tor, OrPort::Extended(port, _) if port.port() == 2));
        assert!(matches!(
            bridge("EXTENDED_SERVER_PORT=").tor,
            OrPort::Plain(_)
        ));
    }

    #[test]
    fn transports_and_outbound_addresses_are_read() {
        let env = read("CLIENT_TRANSPORTS=* OUTBOUND_BIND_ADDRESS_V6=[2001:db8::4]").expect("env");
        assert!(env.wanted && !env.exit_on_stdin_close);
        assert_eq!(env.outbound.v6, "2001:db8::4".parse().ok());
        assert!(!read("CLIENT_TRANSPORTS=sadder").expect("env").wanted);
    }

    #[test]
    fn each_fault_names_its_variable() {
        for (extra, named) in [
            ("CLIENT_TRANSPORTS=sad", "both"),
            ("ORPORT=localhost:1", "TOR_PT_ORPORT"),
            ("EXTENDED_SERVER_PORT=127.0.0.1:2", "AUTH_COOKIE_FILE"),
            ("SERVER_BINDADDR=a-1.1.1.1:1,a-1.1.1.1:2", "SERVER_BINDADDR"),
            ("SERVER_TRANSPORT_OPTIONS=sad:x", "ServerTransportOptions"),
            ("OUTBOUND_BIND_ADDRESS_V4=::1", "BIND_ADDRESS_V4"),
        ] {
            let error = read(&format!("{BRIDGE} {extra}")).err().expect(extra);
            assert!(error.to_string().contains(named), "{error}");
        }
    }
}
