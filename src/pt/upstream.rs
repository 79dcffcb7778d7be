//! The proxy that tor may tell a client to connect through.

use std::io;
use std::net::SocketAddr;
use std::str::FromStr;

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use super::socks::{CONNECT, NO_AUTHENTICATION, PASSWORD, PASSWORD_VERSION, VERSION};
use super::target::Target;

/// The longest response header taken from an HTTP proxy.
const MAX_HTTP_HEADER: usize = 16 * 1024;
const SOCKS4_GRANTED: u8 = 0x5a;

/// A parsed `TOR_PT_PROXY`. It has no `Debug`, since it holds credentials.
pub struct Upstream {
    /// Where the proxy listens.
    pub address: SocketAddr,
    protocol: Protocol,
    credentials: Option<Credentials>,
}

enum Protocol {
    Socks4a,
    Socks5,
    Http,
}

struct Credentials {
    user: Vec<u8>,
    password: Vec<u8>,
}

/// Why a proxy's URI cannot be used.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum UriError {
    /// An unknown scheme.
    #[error("the proxy must be socks4a, socks5 or http")]
    Scheme,
    /// A name, a path, a query or no port.
    #[error("the proxy must be a numeric address and a port, with nothing after it")]
    Address,
    /// SOCKS4a cannot carry these credentials.
    #[error("a socks4a proxy takes a plain user name and no password")]
    Socks4Credentials,
    /// SOCKS5 cannot carry these credentials.
    #[error("a socks5 proxy's user name and password must each have 1 to 255 bytes")]
    Socks5Credentials,
}

/// Why a proxy gave no tunnel.
#[derive(Debug, thiserror::Error)]
pub enum TunnelError {
    /// The connection to the proxy failed.
    #[error("the connection to it failed ({0}); check that it is running")]
    Io(#[from] io::Error),
    /// The proxy speaks another protocol, or its reply is too long.
    #[error("its reply is malformed or too long; check which kind of proxy it is")]
    Malformed,
    /// The proxy wants other credentials.
    #[error("it refused the credentials; check the user name and password")]
    Credentials,
    /// The proxy would not or could not reach the bridge.
    #[error("it answered with code {0}; check that it may reach the bridge's address and port")]
    Refused(u16),
    /// SOCKS4a has no IPv6 addresses.
    #[error("socks4a cannot reach an IPv6 bridge; use socks5 or an IPv4 bridge")]
    Ipv6,
}

/// Makes a true URI of tor's, in which credentials stand as they are and `%41` means just that.
pub fn escape_tors(uri: &str) -> String {
    uri.replace('%', "%25")
}

impl FromStr for Upstream {
    type Err = UriError;

    fn from_str(uri: &str) -> Result<Self, UriError> {
        let (scheme, rest) = uri.split_once("://").ok_or(UriError::Scheme)?;
        let protocol = match scheme.to_ascii_lowercase().as_str() {
            // arti writes the second.
            "socks4a" | "socks4" => Protocol::Socks4a,
            "socks5" => Protocol::Socks5,
            "http" => Protocol::Http,
            _ => return Err(UriError::Scheme),
        };
        // tor does not encode credentials, so they may hold '@' and ':' themselves.
        let (credentials, address) = match rest.rsplit_once('@') {
            Some((credentials, address)) => (Some(Credentials::parse(credentials)), address),
            None => (None, rest),
        };
        if let Some(Credentials { user, password }) = &credentials {
            let fits = |field: &[u8]| (1..=255).contains(&field.len());
            match protocol {
                Protocol::Socks4a if !password.is_empty() || user.contains(&0) => {
                    return Err(UriError::Socks4Credentials);
                }
                Protocol::Socks5 if !fits(user) || !fits(password) => {
                    return Err(UriError::Socks5Credentials);
                }
                _ => {}
            }
        }
        let address = address.parse().map_err(|_| UriError::Address)?;
        Ok(Self {
            address,
            protocol,
            credentials,
        })
    }
}

impl Credentials {
    fn parse(text: &str) -> Self {
        let (user, password) = text.split_once(':').unwrap_or((text, ""));
        Self {
            user: percent_decode_str(user).collect(),
            password: percent_decode_str(password).collect(),
        }
    }
}

impl Upstream {
    /// Asks the proxy on `stream` for a tunnel, and reads nothing past its reply.
    pub async fn tunnel<S>(&self, stream: &mut S, target: &Target) -> Result<(), TunnelError>
    where
        S: AsyncRead + AsyncWrite + Unpin,
    {
        let credentials = self.credentials.as_ref();
        match self.protocol {
            Protocol::Socks4a => socks4a(stream, target, credentials).await,
            Protocol::Socks5 => socks5(stream, target, credentials).await,
            Protocol::Http => http(stream, target, credentials).await,
        }
    }
}

async fn socks4a(
    stream: &mut (impl AsyncRead + AsyncWrite + Unpin),
    target: &Target,
    credentials: Option<&Credentials>,
) -> Result<(), TunnelError> {
    let (ip, port, name) = match target {
        Target::Address(SocketAddr::V4(a)) => (a.ip().octets(), a.port(), String::new()),
        Target::Address(SocketAddr::V6(_)) => return Err(TunnelError::Ipv6),
        Target::Name(name, port) => ([0, 0, 0, 1], *port, format!("{}\0", name.as_str())),
    };
    let user = credentials.map_or(&[][..], |credentials| &credentials.user);
    let request = [
        &[4, CONNECT][..],
        &port.to_be_bytes(),
        &ip,
        user,
        &[0],
        name.as_bytes(),
    ];
    match exchange::<8>(stream, &request.concat()).await? {
        [0, SOCKS4_GRANTED, ..] => Ok(()),
        [0, code, ..] => Err(TunnelError::Refused(code.into())),
        _ => Err(TunnelError::Malformed),
    }
}

async fn socks5(
    stream: &mut (impl AsyncRead + AsyncWrite + Unpin),
    target: &Target,
    credentials: Option<&Credentials>,
) -> Result<(), TunnelError> {
    let greeting: &[u8] = match credentials {
        Some(_) => &[VERSION, 2, NO_AUTHENTICATION, PASSWORD],
        None => &[VERSION, 1, NO_AUTHENTICATION],
    };
    match (exchange(stream, greeting).await?, credentials) {
        ([VERSION, NO_AUTHENTICATION], _) => {}
        ([VERSION, PASSWORD], Some(Credentials { user, password })) => {
            let head = [PASSWORD_VERSION, user.len() as u8];
            let login = [&head[..], user, &[password.len() as u8], password].concat();
            let [_, 0] = exchange(stream, &login).await? else {
                return Err(TunnelError::Credentials);
            };
        }
        ([VERSION, _], _) => return Err(TunnelError::Credentials),
        _ => return Err(TunnelError::Malformed),
    }
    let request = [&[VERSION, CONNECT, 0][..], &target.to_socks5()].concat();
    let bound_len = match exchange(stream, &request).await? {
        [VERSION, 0, _, 1] => 4,
        [VERSION, 0, _, 3] => stream.read_u8().await?.into(),
        [VERSION, 0, _, 4] => 16,
        [VERSION, code @ 1..=u8::MAX, ..] => return Err(TunnelError::Refused(code.into())),
        _ => return Err(TunnelError::Malformed),
    };
    stream.read_exact(&mut vec![0; bound_len + 2]).await?;
    Ok(())
}

async fn http(
    stream: &mut (impl AsyncRead + AsyncWrite + Unpin),
    target: &Target,
    credentials: Option<&Credentials>,
) -> Result<(), TunnelError> {
    let authority = target.authority();
    let mut request = format!("CONNECT {authority} HTTP/1.1\r\nHost: {authority}\r\n");
    if let Some(Credentials { user, password }) = credentials {
        let token = BASE64_STANDARD.encode([&user[..], b":", password].concat());
        request += &format!("Proxy-Authorization: Basic {token}\r\n");
    }
    request += "\r\n";
    let mut header = exchange::<7>(stream, request.as_bytes()).await?.to_vec();
    if header != b"HTTP/1." {
        return Err(TunnelError::Malformed);
    }
    // A byte at a time, since what follows the header belongs to the bridge.
    while !header.ends_with(b"\n\r\n") && !header.ends_with(b"\n\n") {
        if header.len() == MAX_HTTP_HEADER {
            return Err(TunnelError::Malformed);
        }
        header.push(stream.read_u8().await?);
    }
    let header = String::from_utf8_lossy(&header);
    match header.split_ascii_whitespace().nth(1).map(str::parse) {
        Some(Ok(200)) => Ok(()),
        Some(Ok(407)) => Err(TunnelError::Credentials),
        Some(Ok(status)) => Err(TunnelError::Refused(status)),
        _ => Err(TunnelError::Malformed),
    }
}

async fn exchange<const N: usize>(
    stream: &mut (impl AsyncRead + AsyncWrite + Unpin),
    request: &[u8],
) -> io::Result<[u8; N]> {
    stream.write_all(request).await?;
    let mut reply = [0; N];
    stream.read_exact(&mut reply).await?;
    Ok(reply)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What a proxy that says `replies` hears, once the bytes after them are seen to be left.
    async fn heard(uri: &str, mut target: &[u8], replies: &[u8]) -> Result<Vec<u8>, TunnelError> {
        let target = Target::read(&mut target).await?.expect("target");
        let input = [replies, b"rest"].concat();
        let mut stream = tokio::io::join(&input[..], Vec::new());
        let proxy: Upstream = uri.parse().expect("uri");
        proxy.tunnel(&mut stream, &target).await?;
        assert_eq!(*stream.reader(), b"rest");
        Ok(stream.into_inner().1)
    }

    const NAME: &[u8] = b"\x03\x06a.test\0\x50";

    static_assertions::assert_not_impl_any!(Upstream: std::fmt::Debug, std::fmt::Display);

    #[tokio::test]
    async fn names_go_to_the_proxy_unresolved() {
        let socks4 = heard("socks4://me@127.0.0.1:1", NAME, b"\0\x5a\0\0\0\0\0\0").await;
        assert_eq!(
            socks4.expect("socks4"),
            b"\x04\x01\0\x50\0\0\0\x01me\0a.test\0"
        );

        let replies = b"\x05\x02\x01\0\x05\0\0\x03\x01x\0\0";
        let socks5 = heard("socks5://a%40:p@:%zz@[::1]:1", NAME, replies).await;
        let expected = [b"\x05\x02\0\x02\x01\x02a@\x06p@:%zz\x05\x01\0", NAME].concat();
        assert_eq!(socks5.expect("socks5"), expected);

        let http = heard(
            "http://a:b@127.0.0.1:1",
            NAME,
            b"HTTP/1.0 200 OK\r\nA: b\r\n\r\n",
        )
        .await;
        assert_eq!(
            http.expect("http"),
            b"CONNECT a.test:80 HTTP/1.1\r\nHost: a.test:80\r\nProxy-Authorization: Basic YTpi\r\n\r\n"
        );
    }

    #[tokio::test]
    async fn refusals_and_endless_replies_are_errors() {
        let endless = [&b"HTTP/1.1 200 OK\r\n"[..], &[b'a'; MAX_HTTP_HEADER]].concat();
        for (scheme, replies, cause) in [
            ("http", &endless[..], "too long"),
            ("http", b"HTTP/1.1 407 No\r\n\r\n", "credentials"),
            ("http", b"HTTP/1.1 403 No\r\n\r\n", "code 403"),
            ("socks5", b"\x05\xff", "credentials"),
            ("socks5", b"\x05\0\x05\x05\0\x01", "code 5"),
            ("socks4a", b"\0\x5b\0\0\0\0\0\0", "code 91"),
            ("socks4a", b"HTTP/1.1", "malformed"),
        ] {
            let result = heard(&format!("{scheme}://127.0.0.1:1"), NAME, replies).await;
            assert!(result.expect_err(cause).to_string().contains(cause));
        }
    }

    #[test]
    fn unusable_uris_are_refused() {
        for (uri, error) in [
            ("https://127.0.0.1:1", UriError::Scheme),
            ("http://127.0.0.1", UriError::Address),
            ("http://127.0.0.1:1/path", UriError::Address),
            ("http://127.0.0.1:1?query", UriError::Address),
            ("socks4a://a:b@127.0.0.1:1", UriError::Socks4Credentials),
            ("socks5://a@127.0.0.1:1", UriError::Socks5Credentials),
        ] {
            assert_eq!(uri.parse::<Upstream>().err(), Some(error));
        }
    }
}
