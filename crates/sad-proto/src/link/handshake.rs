//! The client's hello and the bridge's reply.

use std::ops::RangeInclusive;

use bytes::{Buf, BufMut};
use rand::{CryptoRng, Rng};
use snow::HandshakeState;
use zeroize::Zeroizing;

use super::envelope::{self, Unsealer};
use super::{
    HandshakeError, Minute, PublicKey, Refusal, SecretKey, Session, Stamp, VERSION, noise,
};
use crate::defense::{Caps, Level, Percent, Profile};

/// A payload is padded to a length drawn from here, whatever it says.
const PAYLOAD_LEN: RangeInclusive<usize> = 32..=1056;
const ACCEPTED: u8 = 0;

/// What each end states about the link.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Terms {
    /// The client names it and the bridge repeats it.
    pub profile: Profile,
    /// The lower of the two ends' caps holds in each direction.
    pub caps: Caps,
}

impl From<snow::Error> for HandshakeError {
    fn from(_: snow::Error) -> Self {
        Self::Unauthentic
    }
}

/// A client that has sent its hello.
pub struct ClientHandshake {
    noise: HandshakeState,
    bridge: PublicKey,
    profile: Profile,
}

impl ClientHandshake {
    /// Starts a handshake, and returns the hello to send.
    pub fn start(
        bridge: PublicKey,
        terms: Terms,
        now: Minute,
        rng: &mut impl CryptoRng,
    ) -> Result<(Self, Vec<u8>), HandshakeError> {
        let payload = [&[VERSION][..], &now.0.to_be_bytes(), &terms.encode()].concat();
        Self::start_with(bridge, terms.profile, payload, rng)
    }

    pub(super) fn start_with(
        bridge: PublicKey,
        profile: Profile,
        payload: Vec<u8>,
        rng: &mut impl CryptoRng,
    ) -> Result<(Self, Vec<u8>), HandshakeError> {
        let mut noise = noise::initiator(&bridge, rng)?;
        let message = write_padded(&mut noise, payload, rng)?;
        let hello = envelope::seal(&bridge, envelope::HELLO, &message, rng);
        Ok((
            Self {
                noise,
                bridge,
                profile,
            },
            hello,
        ))
    }

    /// Unwraps the bridge's reply.
    pub fn reply_unsealer(&self) -> Unsealer {
        Unsealer::new(&[self.bridge], envelope::REPLY)
    }

    /// Takes the unwrapped reply, and returns the link's keys and the bridge's caps.
    pub fn finish(mut self, reply: &[u8]) -> Result<(Session, Caps), HandshakeError> {
        let payload = read_padded(&mut self.noise, reply)?;
        let (version, status) = (payload[0], payload[1]);
        if version != VERSION {
            return Err(Refusal::Version(version).into());
        }
        if status != ACCEPTED {
            return Err(Refusal::from_status(status).into());
        }
        match Terms::decode(&payload[2..]) {
            Some(terms) if terms.profile == self.profile => Ok((split(self.noise), terms.caps)),
            _ => Err(HandshakeError::OtherProfile),
        }
    }
}

/// Unwraps a client's hello to any of a bridge's keys.
pub fn hello_unsealer(keys: &[PublicKey]) -> Unsealer {
    Unsealer::new(keys, envelope::HELLO)
}

/// An authentic hello. It may be a replay: answer only once the filter has admitted its stamp.
pub struct Hello {
    noise: HandshakeState,
    bridge: PublicKey,
    /// What the replay filter knows it by.
    pub stamp: Stamp,
    /// What the client asks for, if this release understands it.
    pub terms: Result<Terms, Refusal>,
}

impl Hello {
    /// Reads an unwrapped hello.
    pub fn read(
        key: &SecretKey,
        message: &[u8],
        rng: &mut impl CryptoRng,
    ) -> Result<Self, HandshakeError> {
        let mut noise = noise::responder(key, rng)?;
        let payload = read_padded(&mut noise, message)?;
        let mut rest = &payload[..];
        let (version, time) = (rest.get_u8(), Minute(rest.get_u32()));
        let terms = match version {
            VERSION => Terms::decode(rest).ok_or(Refusal::Profile),
            _ => Err(Refusal::Version(VERSION)),
        };
        // Not the envelope's salt: anyone with the bridge line can wrap an old hello anew.
        let id = noise.get_handshake_hash().first_chunk().copied();
        let stamp = Stamp {
            id: id.ok_or(HandshakeError::Malformed)?,
            time,
        };
        Ok(Self {
            noise,
            bridge: *key.public(),
            stamp,
            terms,
        })
    }

    /// Returns the link's keys and the reply to send.
    pub fn accept(
        mut self,
        terms: Terms,
        rng: &mut impl CryptoRng,
    ) -> Result<(Session, Vec<u8>), HandshakeError> {
        let reply = self.reply([&[VERSION, ACCEPTED][..], &terms.encode()].concat(), rng)?;
        Ok((split(self.noise), reply))
    }

    /// Returns the reply to send before closing.
    pub fn refuse(
        mut self,
        refusal: Refusal,
        rng: &mut impl CryptoRng,
    ) -> Result<Vec<u8>, HandshakeError> {
        self.reply(vec![VERSION, refusal.status()], rng)
    }

    fn reply(
        &mut self,
        payload: Vec<u8>,
        rng: &mut impl CryptoRng,
    ) -> Result<Vec<u8>, HandshakeError> {
        let message = write_padded(&mut self.noise, payload, rng)?;
        Ok(envelope::seal(&self.bridge, envelope::REPLY, &message, rng))
    }
}

impl Terms {
    fn encode(&self) -> Vec<u8> {
        let mut bytes = match self.profile {
            Profile::Paper {
                injection_rate,
                head_rate,
            } => {
                vec![1, injection_rate.get(), head_rate.get()]
            }
            Profile::Paced(level) => vec![2, level as u8 + 1, 0],
        };
        bytes.put_u32(self.caps.max_rate);
        bytes
    }

    fn decode(bytes: &[u8]) -> Option<Self> {
        let (profile, mut rest) = bytes.split_first_chunk()?;
        let profile = match *profile {
            [1, injection_rate, head_rate] => Profile::Paper {
                injection_rate: Percent::new(injection_rate)?,
                head_rate: Percent::new(head_rate)?,
            },
            [2, level @ 1..=u8::MAX, 0] => Profile::Paced(*Level::ALL.get(usize::from(level) - 1)?),
            _ => return None,
        };
        let max_rate = rest.try_get_u32().ok()?;
        Some(Self {
            profile,
            caps: Caps { max_rate },
        })
    }
}

impl Refusal {
    fn status(self) -> u8 {
        match self {
            Self::Version(_) => 1,
            Self::Profile => 2,
            Self::NoModel => 3,
            Self::Capacity => 4,
            Self::Unknown => u8::MAX,
        }
    }

    fn from_status(status: u8) -> Self {
        let known = [
            Self::Version(VERSION),
            Self::Profile,
            Self::NoModel,
            Self::Capacity,
        ];
        known
            .into_iter()
            .find(|refusal| refusal.status() == status)
            .unwrap_or(Self::Unknown)
    }
}

fn write_padded(
    noise: &mut HandshakeState,
    mut payload: Vec<u8>,
    rng: &mut impl CryptoRng,
) -> Result<Vec<u8>, HandshakeError> {
    payload.resize(rng.random_range(PAYLOAD_LEN), 0);
    let mut message = vec![0; payload.len() + noise::OVERHEAD];
    noise.write_message(&payload, &mut message)?;
    Ok(message)
}

/// A payload of at least the shortest padded length.
fn read_padded(noise: &mut HandshakeState, message: &[u8]) -> Result<Vec<u8>, HandshakeError> {
    let mut payload = vec![0; message.len()];
    let len = noise.read_message(message, &mut payload)?;
    payload.truncate(len);
    (len >= *PAYLOAD_LEN.start())
        .then_some(payload)
        .ok_or(HandshakeError::Malformed)
}

fn split(mut noise: HandshakeState) -> Session {
    let keys = Zeroizing::new(noise.dangerously_get_raw_split());
    let (upstream, downstream) = &*keys;
    if noise.is_initiator() {
        Session::new(upstream, downstream)
    } else {
        Session::new(downstream, upstream)
    }
}
