//! A bridge's address, as SOCKS5 carries it.

use std::io;
use std::net::{IpAddr, SocketAddr};

use tokio::io::{AsyncRead, AsyncReadExt};

const IPV4: u8 = 1;
const NAME: u8 = 3;
const IPV6: u8 = 4;

/// Where tor wants to connect. It has no `Debug` or `Display`, to stay out of logs.
#[derive(Clone, PartialEq, Eq)]
pub enum Target {
    /// A numeric address.
    Address(SocketAddr),
    /// A host name and a port.
    Name(HostName, u16),
}

/// At most 255 letters, digits and `.-_`, so it is safe in any proxy's request.
#[derive(Clone, PartialEq, Eq)]
pub struct HostName(String);

impl HostName {
    /// The name itself.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl Target {
    /// Reads a type, an address and a port. `None` is an unknown type or an impossible name.
    pub(super) async fn read(stream: &mut (impl AsyncRead + Unpin)) -> io::Result<Option<Self>> {
        let host = match stream.read_u8().await? {
            IPV4 => IpAddr::V4(stream.read_u32().await?.into()),
            IPV6 => IpAddr::V6(stream.read_u128().await?.into()),
            NAME => {
                let name = read_counted(stream).await?;
                return Ok(Self::named(name, stream.read_u16().await?));
            }
            _ => return Ok(None),
        };
        Ok(Some(Self::Address((host, stream.read_u16().await?).into())))
    }

    fn named(name: Vec<u8>, port: u16) -> Option<Self> {
        let name = String::from_utf8(name).ok()?;
        if let Ok(ip) = name.parse::<IpAddr>() {
            return Some(Self::Address((ip, port).into()));
        }
        let allowed = |c: char| c.is_ascii_alphanumeric() || ".-_".contains(c);
        (!name.is_empty() && name.chars().all(allowed)).then_some(Self::Name(HostName(name), port))
    }

    /// The form that [`Target::read`] reads.
    pub(super) fn to_socks5(&self) -> Vec<u8> {
        let (host, port) = match self {
            Self::Address(SocketAddr::V4(a)) => {
                ([&[IPV4], &a.ip().octets()[..]].concat(), a.port())
            }
            Self::Address(SocketAddr::V6(a)) => {
                ([&[IPV6], &a.ip().octets()[..]].concat(), a.port())
            }
            Self::Name(HostName(name), port) => {
                ([&[NAME, name.len() as u8], name.as_bytes()].concat(), *port)
            }
        };
        [&host[..], &port.to_be_bytes()].concat()
    }

    /// `host:port`, for an HTTP proxy.
    pub(super) fn authority(&self) -> String {
        match self {
            Self::Address(address) => address.to_string(),
            Self::Name(HostName(name), port) => format!("{name}:{port}"),
        }
    }
}

/// Reads a length byte and that many bytes.
pub(super) async fn read_counted(stream: &mut (impl AsyncRead + Unpin)) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; stream.read_u8().await?.into()];
    stream.read_exact(&mut bytes).await?;
    Ok(bytes)
}
