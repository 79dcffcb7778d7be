//! `snow`, set up so that its randomness is passed in and its X25519 secrets are wiped.

use curve25519_dalek::MontgomeryPoint;
use rand::CryptoRng;
use snow::params::{CipherChoice, DHChoice, HashChoice};
use snow::resolvers::{CryptoResolver, RingResolver};
use snow::types::{Cipher, Dh, Hash, Random};
use snow::{Builder, Error, HandshakeState};
use zeroize::Zeroizing;

use super::{PublicKey, SecretKey};

pub const PATTERN: &str = "Noise_NK_25519_AESGCM_SHA256";
pub const PROLOGUE: &[u8] = b"sad-pt";
/// What either message of NK adds to its payload: an ephemeral key and a tag.
pub const OVERHEAD: usize = 32 + 16;

pub fn initiator(bridge: &PublicKey, rng: &mut impl CryptoRng) -> Result<HandshakeState, Error> {
    builder(rng)?
        .remote_public_key(&bridge.0)?
        .build_initiator()
}

pub fn responder(key: &SecretKey, rng: &mut impl CryptoRng) -> Result<HandshakeState, Error> {
    builder(rng)?
        .local_private_key(&*key.secret)?
        .build_responder()
}

fn builder<'a>(rng: &mut impl CryptoRng) -> Result<Builder<'a>, Error> {
    let mut ephemeral = Box::new(Ephemeral::default());
    rng.fill_bytes(&mut *ephemeral.0);
    Builder::with_resolver(PATTERN.parse()?, ephemeral).prologue(PROLOGUE)
}

/// The only random bytes that one end of NK needs.
#[derive(Clone, Default)]
struct Ephemeral(Zeroizing<[u8; 32]>);

impl Random for Ephemeral {
    fn try_fill_bytes(&mut self, secret: &mut [u8]) -> Result<(), Error> {
        *<&mut [u8; 32]>::try_from(secret).map_err(|_| Error::Rng)? = *self.0;
        Ok(())
    }
}

impl CryptoResolver for Ephemeral {
    fn resolve_rng(&self) -> Option<Box<dyn Random>> {
        Some(Box::new(self.clone()))
    }

    fn resolve_dh(&self, _: &DHChoice) -> Option<Box<dyn Dh>> {
        Some(Box::new(X25519::default()))
    }

    fn resolve_hash(&self, choice: &HashChoice) -> Option<Box<dyn Hash>> {
        RingResolver.resolve_hash(choice)
    }

    fn resolve_cipher(&self, choice: &CipherChoice) -> Option<Box<dyn Cipher>> {
        RingResolver.resolve_cipher(choice)
    }
}

#[derive(Default)]
struct X25519 {
    secret: Zeroizing<[u8; 32]>,
    public: [u8; 32],
}

impl Dh for X25519 {
    fn name(&self) -> &'static str {
        "25519"
    }

    fn pub_len(&self) -> usize {
        32
    }

    fn priv_len(&self) -> usize {
        32
    }

    fn set(&mut self, secret: &[u8]) {
        self.secret.copy_from_slice(secret);
        self.public = MontgomeryPoint::mul_base_clamped(*self.secret).0;
    }

    fn generate(&mut self, rng: &mut dyn Random) -> Result<(), Error> {
        rng.try_fill_bytes(&mut *self.secret)?;
        self.public = MontgomeryPoint::mul_base_clamped(*self.secret).0;
        Ok(())
    }

    fn pubkey(&self) -> &[u8] {
        &self.public
    }

    fn privkey(&self) -> &[u8] {
        &*self.secret
    }

    fn dh(&self, public: &[u8], shared: &mut [u8]) -> Result<(), Error> {
        let public = MontgomeryPoint(*public.first_chunk().ok_or(Error::Dh)?);
        let shared = shared.first_chunk_mut().ok_or(Error::Dh)?;
        *shared = public.mul_clamped(*self.secret).0;
        // A point of small order gives zero, which anyone can compute.
        match shared.iter().fold(0, |bits, byte| bits | byte) {
            0 => Err(Error::Dh),
            _ => Ok(()),
        }
    }
}
