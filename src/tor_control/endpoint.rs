//! Where a control port is: named by the user, or where tor's packages put it.

use std::fmt;
use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpStream};
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use crate::pt::state::TOR_DATA_DIRECTORY;

/// For connecting, and for each read and write.
pub(super) const PATIENCE: Duration = Duration::from_secs(3);
const TOR_PORT: u16 = 9051;
const TOR_BROWSER_PORT: u16 = 9151;

/// A control port or socket.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Endpoint {
    Tcp(SocketAddr),
    Unix(PathBuf),
}

/// An endpoint to try.
pub struct Place {
    pub endpoint: Endpoint,
    /// Any user can listen on a port that was only guessed. So it gets no password, and must prove
    /// that it knows the cookie in this file.
    pub must_know: Option<PathBuf>,
}

pub(super) trait Stream: Read + Write {}
impl<T: Read + Write> Stream for T {}

impl Place {
    /// A place that the user named, or that tor's own folder protects.
    pub fn trusted(endpoint: Endpoint) -> Self {
        Self {
            endpoint,
            must_know: None,
        }
    }

    /// Where the tor with this data directory may listen. All are on this machine.
    pub fn usual(data_dir: &Path) -> Vec<Self> {
        let data_dir = data_dir.canonicalize().unwrap_or(data_dir.into());
        let mut sockets = vec![data_dir.join("control"), data_dir.join("control.socket")];
        // Debian's service, and its further instances.
        if data_dir == Path::new(TOR_DATA_DIRECTORY) {
            sockets.push("/run/tor/control".into());
        } else if let Ok(name) = data_dir.strip_prefix("/var/lib/tor-instances") {
            sockets.push(Path::new("/run/tor-instances").join(name).join("control"));
        }
        let sockets = sockets.into_iter().filter(|socket| socket.exists());
        let mut places: Vec<_> = sockets.map(Endpoint::Unix).map(Self::trusted).collect();

        let cookie = data_dir.join("control_auth_cookie");
        if cookie.exists() {
            places.extend([TOR_BROWSER_PORT, TOR_PORT].map(|port| Self {
                endpoint: Endpoint::loopback(port),
                must_know: Some(cookie.clone()),
            }));
        }
        places
    }
}

impl Endpoint {
    fn loopback(port: u16) -> Self {
        Self::Tcp((Ipv4Addr::LOCALHOST, port).into())
    }

    pub(super) fn connect(&self) -> io::Result<Box<dyn Stream>> {
        match self {
            Self::Tcp(address) => {
                let stream = TcpStream::connect_timeout(address, PATIENCE)?;
                stream.set_read_timeout(Some(PATIENCE))?;
                stream.set_write_timeout(Some(PATIENCE))?;
                Ok(Box::new(stream))
            }
            #[cfg(unix)]
            Self::Unix(path) => {
                let stream = std::os::unix::net::UnixStream::connect(path)?;
                stream.set_read_timeout(Some(PATIENCE))?;
                stream.set_write_timeout(Some(PATIENCE))?;
                Ok(Box::new(stream))
            }
            #[cfg(not(unix))]
            Self::Unix(_) => Err(io::ErrorKind::Unsupported.into()),
        }
    }
}

impl FromStr for Endpoint {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if let Ok(port) = text.strip_prefix("localhost:").unwrap_or(text).parse() {
            Ok(Self::loopback(port))
        } else if let Ok(address) = text.parse() {
            Ok(Self::Tcp(address))
        } else if let Some(path) = text.strip_prefix("unix:") {
            Ok(Self::Unix(path.into()))
        } else if text.contains('/') {
            Ok(Self::Unix(text.into()))
        } else {
            Err("give a port, a numeric ADDRESS:PORT, or a socket's path, such as /run/tor/control")
        }
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tcp(address) => address.fmt(f),
            Self::Unix(path) => path.display().fmt(f),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_endpoint_is_written_as_in_a_torrc() {
        let read = |text: &str| {
            text.parse::<Endpoint>()
                .map(|endpoint| endpoint.to_string())
        };
        for (text, meaning) in [
            ("9151", "127.0.0.1:9151"),
            ("localhost:9051", "127.0.0.1:9051"),
            ("[::1]:9051", "[::1]:9051"),
            ("unix:control", "control"),
            ("./a b/control", "./a b/control"),
        ] {
            assert_eq!(read(text).as_deref(), Ok(meaning));
        }
        for text in ["", "auto", "70000", "tor.example:9051"] {
            assert!(read(text).is_err(), "{text}");
        }
    }
}
