//! Equal-sized frames: Noise transport messages, sealed and opened in place.

use ring::aead::{AES_256_GCM, Aad, LessSafeKey, Nonce, UnboundKey};
use zeroize::Zeroizing;

use crate::defense::{HEADER_LEN, Header, MAX_PAYLOAD, Violation};

pub(super) const TAG_LEN: usize = 16;
const PLAIN_LEN: usize = HEADER_LEN + MAX_PAYLOAD;
/// Bytes of every frame on the wire.
pub const FRAME_LEN: usize = PLAIN_LEN + TAG_LEN;
/// Frames under one key, which stays far below AES-GCM's limits.
pub(super) const REKEY_INTERVAL: u64 = 1 << 16;

/// One frame as it travels.
pub type Frame = [u8; FRAME_LEN];

/// Why a frame ends its link.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FrameError {
    /// The network's fault: a frame was changed, dropped, repeated or moved.
    #[error("a frame was altered on its way")]
    Altered,
    /// The peer's fault.
    #[error(transparent)]
    Violation(#[from] Violation),
}

/// The two directions of a link.
pub struct Session {
    /// For what this end sends.
    pub sealer: Sealer,
    /// For what it receives.
    pub opener: Opener,
}

impl Session {
    /// A session under these keys. A live link gets its own from the handshake.
    pub fn new(send: &[u8; 32], receive: &[u8; 32]) -> Self {
        Self {
            sealer: Sealer(Direction::new(send)),
            opener: Opener(Direction::new(receive)),
        }
    }
}

/// Seals frames in order.
pub struct Sealer(Direction);

impl Sealer {
    /// Appends a frame to `wire`. The cipher's work is the same for a dummy, whose payload is empty.
    pub fn seal(&mut self, header: Header, payload: &[u8], wire: &mut Vec<u8>) {
        let start = wire.len();
        wire.extend_from_slice(&header.encode(payload.len()));
        wire.extend_from_slice(payload);
        wire.resize(start + FRAME_LEN, 0);
        let (key, count) = self.0.next();
        seal_in_place(key, count, &mut wire[start..]);
    }
}

/// Opens frames in order.
pub struct Opener(Direction);

impl Opener {
    /// The next frame's header and payload.
    pub fn open<'a>(&mut self, frame: &'a mut Frame) -> Result<(Header, &'a [u8]), FrameError> {
        let (key, count) = self.0.next();
        let plain = key.open_in_place(nonce(count), Aad::empty(), frame);
        let plain = plain.map_err(|_| FrameError::Altered)?;
        let (header, body) = plain.split_first_chunk().ok_or(FrameError::Altered)?;
        let (header, len) = Header::decode(header)?;
        Ok((header, &body[..len]))
    }
}

/// Noise's CipherState. The key is boxed so that moving a link leaves no copy of it behind.
struct Direction {
    key: Box<LessSafeKey>,
    count: u64,
}

impl Direction {
    fn new(key: &[u8; 32]) -> Self {
        Self {
            key: Box::new(cipher(key)),
            count: 0,
        }
    }

    fn next(&mut self) -> (&LessSafeKey, u64) {
        let count = self.count;
        self.count += 1;
        if count > 0 && count.is_multiple_of(REKEY_INTERVAL) {
            // Noise's REKEY.
            let mut next = Zeroizing::new([0; 32]);
            let _ = self
                .key
                .seal_in_place_separate_tag(nonce(u64::MAX), Aad::empty(), &mut *next);
            *self.key = cipher(&next);
        }
        (&self.key, count)
    }
}

impl Drop for Direction {
    fn drop(&mut self) {
        // ring does not wipe a key schedule, so overwrite it with that of a known key.
        *self.key = cipher(&[0; 32]);
        std::hint::black_box(&self.key);
    }
}

pub(super) fn cipher(key: &[u8; 32]) -> LessSafeKey {
    LessSafeKey::new(UnboundKey::new(&AES_256_GCM, key).expect("AES-256 takes 32 bytes"))
}

pub(super) fn nonce(count: u64) -> Nonce {
    let mut nonce = [0; 12];
    nonce[4..].copy_from_slice(&count.to_be_bytes());
    Nonce::assume_unique_for_key(nonce)
}

/// Encrypts all but the last [`TAG_LEN`] bytes, and puts the tag there.
pub(super) fn seal_in_place(key: &LessSafeKey, count: u64, buffer: &mut [u8]) {
    let (plain, room) = buffer.split_at_mut(buffer.len() - TAG_LEN);
    let tag = key.seal_in_place_separate_tag(nonce(count), Aad::empty(), plain);
    room.copy_from_slice(tag.expect("AES-GCM takes 64 GiB").as_ref());
}
