//! The client half of tor's Extended ORPort protocol.

use std::io::{self, Read};
use std::net::SocketAddr;
use std::path::Path;

use ring::hmac;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use zeroize::Zeroizing;

use super::TRANSPORT;

const COOKIE_HEADER: &[u8; 32] = b"! Extended ORPort Auth Cookie !\n";
const SERVER_LABEL: &[u8] = b"ExtORPort authentication server-to-client hash";
const CLIENT_LABEL: &[u8] = b"ExtORPort authentication client-to-server hash";
const SAFE_COOKIE: u8 = 1;
const MAX_AUTH_TYPES: usize = 256;

const DONE: u16 = 0x0000;
const USERADDR: u16 = 0x0001;
const TRANSPORT_NAME: u16 = 0x0002;
const OKAY: u16 = 0x1000;
const DENY: u16 = 0x1001;

/// Why tor did not take a client.
#[derive(Debug, thiserror::Error)]
pub enum OrPortError {
    /// The connection failed.
    #[error("{0}; check that tor is running and its ORPort and ExtORPort are open")]
    Io(#[from] io::Error),
    /// The cookie file cannot be read.
    #[error("cannot read the ExtORPort cookie file ({0}); check its permissions")]
    CookieFile(io::Error),
    /// The cookie file has the wrong size or header.
    #[error("the ExtORPort cookie file is damaged; restart tor to renew it")]
    CookieFormat,
    /// tor does not offer cookie authentication.
    #[error("the ExtORPort offers no cookie authentication; check that the port is tor's")]
    AuthType,
    /// The two ends hold different cookies.
    #[error("the ExtORPort does not share our cookie; restart tor to renew it")]
    WrongCookie,
    /// tor answered DENY.
    #[error("tor denied the connection; its own log may say why")]
    Denied,
}

/// The secret that tor shares through a file.
pub struct Cookie(hmac::Key);

impl Cookie {
    /// Reads the file. Do so for every connection: tor renews it on each run.
    pub fn read(path: &Path) -> Result<Self, OrPortError> {
        let mut bytes = Zeroizing::new(Vec::with_capacity(128));
        std::fs::File::open(path)
            .and_then(|file| file.take(65).read_to_end(&mut bytes))
            .map_err(OrPortError::CookieFile)?;
        match bytes.strip_prefix(COOKIE_HEADER) {
            Some(key) if key.len() == 32 => Ok(Self(hmac::Key::new(hmac::HMAC_SHA256, key))),
            _ => Err(OrPortError::CookieFormat),
        }
    }
}

/// Authenticates and names the client. It reads nothing past tor's OKAY.
pub async fn introduce(
    stream: &mut (impl AsyncRead + AsyncWrite + Unpin),
    cookie: &Cookie,
    nonce: [u8; 32],
    client: SocketAddr,
) -> Result<(), OrPortError> {
    authenticate(stream, cookie, nonce).await?;
    // This unmaps ::ffff:a.b.c.d and drops any scope, neither of which tor parses.
    let client = SocketAddr::new(client.ip().to_canonical(), client.port()).to_string();
    let mut commands = Vec::new();
    for (command, body) in [
        (USERADDR, &*client),
        (TRANSPORT_NAME, TRANSPORT),
        (DONE, ""),
    ] {
        commands.extend(command.to_be_bytes());
        commands.extend((body.len() as u16).to_be_bytes());
        commands.extend(body.as_bytes());
    }
    stream.write_all(&commands).await?;
    loop {
        let command = stream.read_u16().await?;
        let mut body = vec![0; stream.read_u16().await?.into()];
        stream.read_exact(&mut body).await?;
        match command {
            OKAY => return Ok(()),
            DENY => return Err(OrPortError::Denied),
            _ => {}
        }
    }
}

async fn authenticate(
    stream: &mut (impl AsyncRead + AsyncWrite + Unpin),
    Cookie(key): &Cookie,
    nonce: [u8; 32],
) -> Result<(), OrPortError> {
    if !offers_cookie(stream).await? {
        stream.write_u8(0).await?;
        return Err(OrPortError::AuthType);
    }
    stream
        .write_all(&[&[SAFE_COOKIE][..], &nonce].concat())
        .await?;
    let mut challenge = [0; 64];
    stream.read_exact(&mut challenge).await?;
    let (server_hash, server_nonce) = challenge.split_at(32);
    let transcript = |label: &[u8]| [label, &nonce, server_nonce].concat();
    hmac::verify(key, &transcript(SERVER_LABEL), server_hash)
        .map_err(|_| OrPortError::WrongCookie)?;
    stream
        .write_all(hmac::sign(key, &transcript(CLIENT_LABEL)).as_ref())
        .await?;
    match stream.read_u8().await? {
        1 => Ok(()),
        _ => Err(OrPortError::WrongCookie),
    }
}

async fn offers_cookie(stream: &mut (impl AsyncRead + Unpin)) -> io::Result<bool> {
    let mut offered = false;
    for _ in 0..MAX_AUTH_TYPES {
        match stream.read_u8().await? {
            0 => return Ok(offered),
            auth_type => offered |= auth_type == SAFE_COOKIE,
        }
    }
    Ok(false)
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn run(types: &[u8], key: u8, replies: &[u8]) -> Result<Vec<u8>, OrPortError> {
        let cookie = |byte| hmac::Key::new(hmac::HMAC_SHA256, &[byte; 32]);
        let hash = hmac::sign(&cookie(1), &[SERVER_LABEL, &[2; 32], &[3; 32]].concat());
        assert!(
            hash.as_ref()
                .starts_with(&0xa364_5b15_cfdb_3204_u64.to_be_bytes())
        );
        let input = [types, hash.as_ref(), &[3; 32], &[1], replies, b"rest"].concat();
        let mut stream = tokio::io::join(&input[..], Vec::new());
        let client = "[::ffff:192.0.2.1]:5".parse().expect("address");
        introduce(&mut stream, &Cookie(cookie(key)), [2; 32], client).await?;
        assert_eq!(*stream.reader(), b"rest");
        Ok(stream.into_inner().1)
    }

    static_assertions::assert_not_impl_any!(Cookie: std::fmt::Debug, std::fmt::Display);

    #[tokio::test]
    async fn unknown_types_and_commands_are_skipped() {
        let sent = run(&[7, 1, 0], 1, b"\x20\0\0\x02hi\x10\0\0\0")
            .await
            .expect("okay");
        assert_eq!(sent[33..41], 0x5c01_ae3d_5e1b_f504_u64.to_be_bytes());
        assert_eq!(
            &sent[65..],
            b"\0\x01\0\x0b192.0.2.1:5\0\x02\0\x03sad\0\0\0\0"
        );
    }

    #[tokio::test]
    async fn each_refusal_has_its_cause() {
        assert!(matches!(
            run(&[7, 0], 1, b"").await,
            Err(OrPortError::AuthType)
        ));
        assert!(matches!(
            run(&[1; 300], 1, b"").await,
            Err(OrPortError::AuthType)
        ));
        assert!(matches!(
            run(&[1, 0], 9, b"").await,
            Err(OrPortError::WrongCookie)
        ));
        assert!(matches!(
            run(&[1, 0], 1, b"\x10\x01\0\0").await,
            Err(OrPortError::Denied)
        ));
    }
}
