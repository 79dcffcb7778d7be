//! The arguments of a client's `Bridge` line.

use ring::digest::{SHA256, digest};

use super::{NotAQuota, Quota, RateError, parse_rate};
use crate::pt::args::{self, SyntaxError};
use sad_proto::defense::{Caps, Profile, ProfileError};
use sad_proto::link::{KeyError, PublicKey, Terms};

const NAMES: [&str; 7] = [
    "key",
    "profile",
    "level",
    "injection-rate",
    "head-rate",
    "max-rate",
    "quota",
];
/// A longer unknown name is not quoted, since it may be a key that lost its `key=`.
const MAX_QUOTED: usize = 16;

/// What a bridge line says besides the address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BridgeLine {
    /// The bridge's key.
    pub key: PublicKey,
    /// The protection and the cap that the user asks for.
    pub terms: Terms,
    /// The most that this client may carry. The bridge is not told.
    pub quota: Option<Quota>,
}

/// What is wrong with a bridge line. The values stay out, as these reach tor's log.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum BridgeLineError {
    /// The arguments are not `name=value`.
    #[error("{0}; write each argument as name=value")]
    Syntax(#[from] SyntaxError),
    /// A name that we do not know. Ignoring it could give less protection than was meant.
    #[error("unknown argument '{0}': use {names}", names = NAMES.join(", "))]
    Unknown(String),
    /// An argument is there twice.
    #[error("{0} is given twice; keep one")]
    Repeated(&'static str),
    /// The line has no key.
    #[error("it has no key=; copy the whole line from the bridge's operator")]
    NoKey,
    /// The key is cut or mistyped.
    #[error("bad key: {0}; copy the whole line again")]
    Key(#[from] KeyError),
    /// The profile or one of its arguments is wrong.
    #[error(transparent)]
    Profile(#[from] ProfileError),
    /// The cap is wrong.
    #[error("bad max-rate: {0}")]
    Rate(#[from] RateError),
    /// The quota is wrong.
    #[error("bad quota: {0}")]
    Quota(#[from] NotAQuota),
}

impl BridgeLine {
    /// Tells lines that ask for different things apart, and does not give the key away.
    pub fn digest(&self) -> String {
        let Self { key, terms, quota } = self;
        let quota = quota.map_or(String::new(), |it| format!("{}/{}", it.bytes, it.period));
        let (key, max_rate) = (key.encode(), terms.caps.max_rate);
        let text = format!("{key} {} {max_rate} {quota}", terms.profile);
        hex::encode(&digest(&SHA256, text.as_bytes()).as_ref()[..8])
    }

    /// Reads the arguments as tor passes them over SOCKS.
    pub fn from_socks(arguments: &str) -> Result<Self, BridgeLineError> {
        let pairs = args::client_arguments(arguments)?;
        let mut values = [None; NAMES.len()];
        for (name, value) in &pairs {
            let Some(place) = NAMES.iter().position(|known| known == name) else {
                let quoted = if name.len() <= MAX_QUOTED {
                    name
                } else {
                    "..."
                };
                return Err(BridgeLineError::Unknown(quoted.to_owned()));
            };
            if values[place].replace(value.trim()).is_some() {
                return Err(BridgeLineError::Repeated(NAMES[place]));
            }
        }
        let [
            key,
            profile,
            level,
            injection_rate,
            head_rate,
            max_rate,
            quota,
        ] = values;
        let max_rate = max_rate.map(parse_rate).transpose()?;
        Ok(Self {
            key: key.ok_or(BridgeLineError::NoKey)?.parse()?,
            terms: Terms {
                profile: Profile::from_args(profile, level, injection_rate, head_rate)?,
                caps: max_rate.map_or_else(Caps::default, |max_rate| Caps { max_rate }),
            },
            quota: quota.map(str::parse).transpose()?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use sad_proto::link::SecretKey;

    #[test]
    fn a_key_alone_gives_the_default_and_each_slip_is_named() {
        let key = SecretKey::generate(&mut rand::rng()).public().encode();
        let read = |text: &str| BridgeLine::from_socks(&text.replace("KEY", &key));
        assert_eq!(
            read("key=KEY").expect("line").terms.profile,
            Profile::default()
        );
        assert_eq!(
            read("max-rate=20Mbit;key=KEY")
                .expect("line")
                .terms
                .caps
                .max_rate,
            4401
        );
        for (text, cause) in [
            ("", "no key="),
            ("key=KEYx", "cut short or too long"),
            ("key=KEY;levle=strong", "'levle': use key, profile, level"),
            ("KEY=", "'...'"),
            ("key=KEY;level=light;level=strong", "level is given twice"),
            ("key=KEY;level=max", "light, standard or strong"),
            ("key=KEY;max-rate=5", "such as 20Mbit"),
            ("key=KEY;quota=5GB", "/day or /month"),
        ] {
            let message = read(text).expect_err(text).to_string();
            assert!(
                message.contains(cause) && !message.contains(&key),
                "{message}"
            );
        }
    }
}
