//! The bridge's lasting key pair, and its two written forms.

use std::fmt;
use std::str::FromStr;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use curve25519_dalek::MontgomeryPoint;
use rand::CryptoRng;
use ring::digest;
use zeroize::Zeroizing;

const PUBLIC_LABEL: &str = "sad-pt public key 1";
/// Also the first line of the key file.
const SECRET_LABEL: &str = "sad-pt secret key 1";
/// Characters of a key with its checksum.
const TEXT_LEN: usize = 48;

/// Why a written key is not a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum KeyError {
    /// Characters are missing, or were added.
    #[error("it is cut short or too long (a key has {TEXT_LEN} characters)")]
    Length,
    /// A character is wrong.
    #[error("its checksum does not match, so a character is wrong")]
    Checksum,
    /// The file is something else, or from a later release.
    #[error("its first line is not '{SECRET_LABEL}'")]
    Format,
}

/// The `key=` of a bridge line. Whoever knows it can recognise the bridge, so it cannot be
/// printed by accident.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct PublicKey(pub(super) [u8; 32]);

impl PublicKey {
    /// The text for a bridge line.
    pub fn encode(&self) -> String {
        encode(PUBLIC_LABEL, &self.0).to_string()
    }
}

impl FromStr for PublicKey {
    type Err = KeyError;

    fn from_str(text: &str) -> Result<Self, KeyError> {
        decode(PUBLIC_LABEL, text).map(|key| Self(*key))
    }
}

impl fmt::Debug for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("PublicKey(..)")
    }
}

/// The bridge's secret. It is wiped when dropped, and has no `Debug`.
pub struct SecretKey {
    pub(super) secret: Zeroizing<[u8; 32]>,
    public: PublicKey,
}

impl SecretKey {
    /// A new key.
    pub fn generate(rng: &mut impl CryptoRng) -> Self {
        let mut secret = Zeroizing::new([0; 32]);
        rng.fill_bytes(&mut *secret);
        Self::new(secret)
    }

    fn new(secret: Zeroizing<[u8; 32]>) -> Self {
        let public = PublicKey(MontgomeryPoint::mul_base_clamped(*secret).0);
        Self { secret, public }
    }

    /// The half that goes on the bridge line.
    pub fn public(&self) -> &PublicKey {
        &self.public
    }

    /// The content of the key file.
    pub fn to_file(&self) -> Zeroizing<String> {
        let key = encode(SECRET_LABEL, &self.secret);
        Zeroizing::new([SECRET_LABEL, "\n", &key, "\n"].concat())
    }

    /// Reads a key file, which may have been through an editor on its way back from a backup.
    pub fn from_file(text: &str) -> Result<Self, KeyError> {
        let text = text.trim_start_matches('\u{feff}').trim();
        let (label, key) = text.split_once('\n').unwrap_or((text, ""));
        if label.trim() != SECRET_LABEL {
            return Err(KeyError::Format);
        }
        decode(SECRET_LABEL, key.trim()).map(Self::new)
    }
}

fn encode(label: &str, key: &[u8; 32]) -> Zeroizing<String> {
    let mut hash = digest::Context::new(&digest::SHA256);
    hash.update(label.as_bytes());
    hash.update(key);
    let checked = Zeroizing::new([key, &hash.finish().as_ref()[..4]].concat());
    Zeroizing::new(BASE64.encode(&checked))
}

fn decode(label: &str, text: &str) -> Result<Zeroizing<[u8; 32]>, KeyError> {
    if text.chars().count() != TEXT_LEN {
        return Err(KeyError::Length);
    }
    let bytes = Zeroizing::new(BASE64.decode(text).map_err(|_| KeyError::Checksum)?);
    let key = Zeroizing::new(*bytes.first_chunk().ok_or(KeyError::Length)?);
    (*encode(label, &key) == text)
        .then_some(key)
        .ok_or(KeyError::Checksum)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key() -> SecretKey {
        SecretKey::new([7; 32].into())
    }

    #[test]
    fn any_slip_in_a_public_key_is_caught() {
        let text = key().public().encode();
        assert_eq!(text.parse().as_ref(), Ok(key().public()));
        assert_eq!(text[1..].parse::<PublicKey>(), Err(KeyError::Length));
        for place in 0..TEXT_LEN {
            let mut slipped = text.clone();
            let other = if &text[place..=place] == "A" {
                "B"
            } else {
                "A"
            };
            slipped.replace_range(place..=place, other);
            assert_eq!(slipped.parse::<PublicKey>(), Err(KeyError::Checksum));
        }
    }

    #[test]
    fn a_key_file_survives_windows_and_is_no_public_key() {
        let file = key().to_file();
        let saved = format!("\u{feff}{}", file.replace('\n', "\r\n"));
        assert_eq!(
            SecretKey::from_file(&saved).expect("key").public(),
            key().public()
        );
        assert_eq!(SecretKey::from_file("").err(), Some(KeyError::Format));
        let secret = file.lines().nth(1).expect("two lines");
        assert_eq!(secret.parse::<PublicKey>(), Err(KeyError::Checksum));
    }
}
