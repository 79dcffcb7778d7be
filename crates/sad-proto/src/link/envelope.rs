//! The wrapping that makes a handshake message look random to anyone without the bridge line.
//!
//! Noise sends its ephemeral keys in the clear, and curve points can be recognised.

use rand::CryptoRng;
use ring::aead::{Aad, LessSafeKey};
use ring::hmac;

use super::record::{TAG_LEN, cipher, nonce, seal_in_place};
use super::{HandshakeError, PublicKey};

const SALT_LEN: usize = 32;
const HEAD_LEN: usize = SALT_LEN + 2 + TAG_LEN;
/// The longest Noise message that an envelope may announce.
pub const MAX_MESSAGE: usize = 4096;

pub const HELLO: &[u8] = b"sad-pt hello";
pub const REPLY: &[u8] = b"sad-pt reply";

/// Wraps a message of at most [`MAX_MESSAGE`] bytes.
pub fn seal(bridge: &PublicKey, label: &[u8], message: &[u8], rng: &mut impl CryptoRng) -> Vec<u8> {
    let mut salt = [0; SALT_LEN];
    rng.fill_bytes(&mut salt);
    let key = derive(bridge, label, &salt);
    let length = (message.len() as u16).to_be_bytes();
    let mut envelope = [&salt[..], &length, &[0; TAG_LEN], message, &[0; TAG_LEN]].concat();
    seal_in_place(&key, 0, &mut envelope[SALT_LEN..HEAD_LEN]);
    seal_in_place(&key, 1, &mut envelope[HEAD_LEN..]);
    envelope
}

fn derive(bridge: &PublicKey, label: &[u8], salt: &[u8]) -> LessSafeKey {
    let key = hmac::Key::new(hmac::HMAC_SHA256, &bridge.0);
    let mut derived = [0; 32];
    derived.copy_from_slice(hmac::sign(&key, &[label, salt].concat()).as_ref());
    cipher(&derived)
}

/// Unwraps one handshake message, and never asks for a byte past its end.
pub struct Unsealer {
    candidates: Vec<PublicKey>,
    label: &'static [u8],
    found: Option<Box<(PublicKey, LessSafeKey)>>,
    buffer: Vec<u8>,
}

impl Unsealer {
    pub(super) fn new(candidates: &[PublicKey], label: &'static [u8]) -> Self {
        Self {
            candidates: candidates.into(),
            label,
            found: None,
            buffer: vec![0; HEAD_LEN],
        }
    }

    /// Fill all of this from the stream, then call [`advance`](Self::advance).
    pub fn wanted(&mut self) -> &mut [u8] {
        &mut self.buffer
    }

    /// Which of the bridge's keys the message was wrapped for, once its head has opened.
    pub fn bridge(&self) -> Option<PublicKey> {
        self.found.as_ref().map(|found| found.0)
    }

    /// The message, or `None` if more is [`wanted`](Self::wanted).
    pub fn advance(&mut self) -> Result<Option<&[u8]>, HandshakeError> {
        if let Some((_, key)) = self.found.as_deref() {
            return open(key, 1, &mut self.buffer).map(Some);
        }
        let (salt, sealed) = self.buffer.split_at(SALT_LEN);
        let mut opened = Err(HandshakeError::Unauthentic);
        // All are tried, so the time taken does not tell which one fits.
        for &bridge in &self.candidates {
            let key = derive(&bridge, self.label, salt);
            if let Ok(&[high, low]) = open(&key, 0, &mut sealed.to_vec()) {
                opened = Ok((bridge, key, usize::from(u16::from_be_bytes([high, low]))));
            }
        }
        let (bridge, key, length) = opened?;
        if length > MAX_MESSAGE {
            return Err(HandshakeError::Malformed);
        }
        self.buffer.resize(length + TAG_LEN, 0);
        self.found = Some(Box::new((bridge, key)));
        Ok(None)
    }
}

fn open<'a>(
    key: &LessSafeKey,
    count: u64,
    sealed: &'a mut [u8],
) -> Result<&'a [u8], HandshakeError> {
    match key.open_in_place(nonce(count), Aad::empty(), sealed) {
        Ok(plain) => Ok(plain),
        Err(_) => Err(HandshakeError::Unauthentic),
    }
}
