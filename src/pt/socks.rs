//! The SOCKS5 server that tor connects to, with the bridge line's arguments
//! in place of a user name and password.

use std::io;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use super::target::{Target, read_counted};

pub(super) const VERSION: u8 = 5;
pub(super) const NO_AUTHENTICATION: u8 = 0;
pub(super) const PASSWORD: u8 = 2;
pub(super) const PASSWORD_VERSION: u8 = 1;
pub(super) const CONNECT: u8 = 1;
const NO_METHOD: u8 = 0xff;

/// tor's request for a connection to a bridge.
pub struct SocksRequest {
    /// The bridge.
    pub target: Target,
    /// The bridge line's arguments, still escaped.
    pub arguments: String,
}

/// The outcome that tor is told.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names are RFC 1928's")]
pub enum Reply {
    Succeeded = 0,
    GeneralFailure = 1,
    NotAllowed = 2,
    NetworkUnreachable = 3,
    HostUnreachable = 4,
    ConnectionRefused = 5,
    TimedOut = 6,
    CommandNotSupported = 7,
    AddressTypeNotSupported = 8,
}

/// Why a local connection made no request. It has been answered where SOCKS allows.
#[derive(Debug, thiserror::Error)]
pub enum SocksError {
    /// The connection failed or ended.
    #[error("{0}")]
    Io(#[from] io::Error),
    /// It does not speak SOCKS5.
    #[error("it is not SOCKS5")]
    Version,
    /// It offers neither method that we know.
    #[error("it offers no usable authentication method")]
    Method,
    /// It asks for something other than CONNECT.
    #[error("its command is not CONNECT")]
    Command,
    /// Its address is of an unknown type, or not a host name.
    #[error("its address is not valid")]
    Address,
}

/// Negotiates up to the request, which the caller must [`answer`].
pub async fn accept<S>(stream: &mut S) -> Result<SocksRequest, SocksError>
where
    S: AsyncRead + AsyncWrite + Unpin,
{
    if stream.read_u8().await? != VERSION {
        return Err(SocksError::Version);
    }
    let offered = read_counted(stream).await?;
    let known = [PASSWORD, NO_AUTHENTICATION];
    let method = known.into_iter().find(|method| offered.contains(method));
    stream
        .write_all(&[VERSION, method.unwrap_or(NO_METHOD)])
        .await?;
    let arguments = match method.ok_or(SocksError::Method)? {
        PASSWORD => read_arguments(stream).await?,
        _ => String::new(),
    };

    let mut head = [0; 3];
    stream.read_exact(&mut head).await?;
    let (reply, error) = match (head, Target::read(stream).await?) {
        ([VERSION, CONNECT, _], Some(target)) => return Ok(SocksRequest { target, arguments }),
        ([VERSION, CONNECT, _], None) => (Reply::AddressTypeNotSupported, SocksError::Address),
        ([VERSION, ..], _) => (Reply::CommandNotSupported, SocksError::Command),
        _ => (Reply::GeneralFailure, SocksError::Version),
    };
    answer(stream, reply).await?;
    Err(error)
}

/// Ends the negotiation.
pub async fn answer(stream: &mut (impl AsyncWrite + Unpin), reply: Reply) -> io::Result<()> {
    let message = [VERSION, reply as u8, 0, 1, 0, 0, 0, 0, 0, 0];
    stream.write_all(&message).await
}

async fn read_arguments<S>(stream: &mut S) -> Result<String, SocksError>
where
    S: AsyncRead + AsyncWrite + Unpin,
{
    if stream.read_u8().await? != PASSWORD_VERSION {
        stream.write_all(&[PASSWORD_VERSION, 1]).await?;
        return Err(SocksError::Version);
    }
    let mut arguments = read_counted(stream).await?;
    let overflow = read_counted(stream).await?;
    // SOCKS forbids an empty password, so tor sends one NUL in its place.
    if overflow != [0] {
        arguments.extend(overflow);
    }
    stream.write_all(&[PASSWORD_VERSION, 0]).await?;
    Ok(String::from_utf8_lossy(&arguments).into_owned())
}

impl From<&io::Error> for Reply {
    fn from(error: &io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::PermissionDenied => Self::NotAllowed,
            io::ErrorKind::NetworkUnreachable => Self::NetworkUnreachable,
            io::ErrorKind::HostUnreachable => Self::HostUnreachable,
            io::ErrorKind::ConnectionRefused => Self::ConnectionRefused,
            io::ErrorKind::TimedOut => Self::TimedOut,
            _ => Self::GeneralFailure,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn run(input: &[u8]) -> (Result<SocksRequest, SocksError>, Vec<u8>) {
        let mut stream = tokio::io::join(input, Vec::new());
        (accept(&mut stream).await, stream.into_inner().1)
    }

    #[tokio::test]
    async fn arguments_span_user_and_password() {
        for (credentials, joined) in [
            (&b"\x03a=b\x01\0"[..], "a=b"),
            (b"\x03a=\\\x02;c", r"a=\;c"),
        ] {
            let input = [
                b"\x05\x02\0\x02\x01",
                credentials,
                b"\x05\x01\0\x01\x7f\0\0\x01\0\x50",
            ];
            let (request, output) = run(&input.concat()).await;
            let request = request.expect("request");
            assert_eq!(request.arguments, joined);
            assert_eq!(request.target.authority(), "127.0.0.1:80");
            assert_eq!(output, [5, 2, 1, 0]);
        }
    }

    #[tokio::test]
    async fn a_name_is_a_target() {
        let (request, _) = run(b"\x05\x01\0\x05\x01\0\x03\x06a.test\x01\xbb").await;
        assert_eq!(request.expect("request").target.authority(), "a.test:443");
    }

    #[tokio::test]
    async fn each_fault_gets_its_code() {
        for (input, expected) in [
            (&b"\x05\x01\x01"[..], &[5, 0xff][..]),
            (b"\x05\x01\x02\x09", &[5, 2, 1, 1]),
            (b"\x05\x01\0\x05\x02\0\x01\0\0\0\0\0\0", &[5, 0, 5, 7]),
            (b"\x05\x01\0\x05\x01\0\x09", &[5, 0, 5, 8]),
            (b"\x05\x01\0\x05\x01\0\x03\x04a\r\nb\0\x50", &[5, 0, 5, 8]),
        ] {
            let (request, output) = run(input).await;
            assert!(
                request.is_err() && output.starts_with(expected),
                "{output:?}"
            );
        }
    }
}
