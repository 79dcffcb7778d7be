//! Logging in. Plain COOKIE is never used: it hands the file that the peer names to the peer.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

use ring::hmac;
use zeroize::Zeroizing;

use super::reply::field;
use super::{ControlError, Session};

/// As Tor Browser names it.
pub const PASSWORD_VARIABLE: &str = "TOR_CONTROL_PASSWD";
const SERVER_KEY: &[u8] = b"Tor safe cookie authentication server-to-controller hash";
const CLIENT_KEY: &[u8] = b"Tor safe cookie authentication controller-to-server hash";
const COOKIE_LEN: u64 = 32;

pub fn log_in(session: &mut Session, must_know: Option<&Path>) -> Result<(), ControlError> {
    let info = session.ask("PROTOCOLINFO 1")?;
    let line = info.iter().find(|line| line.starts_with("AUTH "));
    let line = line.ok_or(ControlError::Malformed)?;
    let methods = field(line, "METHODS").unwrap_or_default();
    let offers = |method| methods.split(',').any(|offered| offered == method);
    let password = env::var(PASSWORD_VARIABLE).ok().map(Zeroizing::new);
    let password = password.filter(|_| offers("HASHEDPASSWORD") && must_know.is_none());

    let named = field(line, "COOKIEFILE").map(PathBuf::from);
    let file = (must_know.or(named.as_deref())).filter(|_| offers("SAFECOOKIE"));
    let proof = match (file.map(read_cookie), password) {
        (Some(Ok(cookie)), _) => answer_challenge(session, &cookie)?,
        (_, Some(password)) => hex::encode(&*password),
        (Some(Err(error)), None) => return Err(error),
        (None, None) if offers("NULL") && must_know.is_none() => String::new(),
        (None, None) => return Err(ControlError::NoMethod),
    };
    session.ask(format!("AUTHENTICATE {proof}").trim_end())?;
    Ok(())
}

fn read_cookie(path: &Path) -> Result<Zeroizing<Vec<u8>>, ControlError> {
    let read = || match fs::metadata(path)? {
        found if found.is_file() && found.len() == COOKIE_LEN => fs::read(path),
        _ => Err(io::Error::other("it is not a cookie")),
    };
    (read().map(Zeroizing::new)).map_err(|error| ControlError::Cookie(path.into(), error))
}

fn answer_challenge(session: &mut Session, cookie: &[u8]) -> Result<String, ControlError> {
    let ours: [u8; 32] = rand::random();
    let reply = session.ask(&format!("AUTHCHALLENGE SAFECOOKIE {}", hex::encode(ours)))?;
    let bytes = |name| hex::decode(field(reply.first()?, name)?).ok();
    let (hash, theirs) =
        (bytes("SERVERHASH").zip(bytes("SERVERNONCE"))).ok_or(ControlError::Malformed)?;
    let message = Zeroizing::new([cookie, &ours, &theirs].concat());
    let key = |label| hmac::Key::new(hmac::HMAC_SHA256, label);
    hmac::verify(&key(SERVER_KEY), &message, &hash).map_err(|_| ControlError::Stranger)?;
    Ok(hex::encode(hmac::sign(&key(CLIENT_KEY), &message)))
}
