//! Records of equal-sized frames, sealed and opened in place.
//!
//! A record is one Noise transport message for its header and first frame, and another for any
//! further frames. So its length is known, and authentic, before its rest has arrived.

use std::ops::Range;

use ring::aead::{AES_256_GCM, Aad, LessSafeKey, Nonce, UnboundKey};
use zeroize::Zeroizing;

use crate::defense::{HEADER_LEN, Header, MAX_PAYLOAD, Violation};

pub(super) const TAG_LEN: usize = 16;
const PLAIN_LEN: usize = HEADER_LEN + MAX_PAYLOAD;
/// Bytes on the wire of a record with one frame. No frame takes more.
pub const FRAME_LEN: usize = PLAIN_LEN + TAG_LEN;
/// Messages under one key, which stays far below AES-GCM's limits.
pub(super) const REKEY_INTERVAL: u64 = 1 << 16;

/// Bytes on the wire of a record with so many frames, however many are real.
pub const fn record_len(frames: usize) -> usize {
    match frames {
        ..=1 => FRAME_LEN,
        _ => FRAME_LEN + (frames - 1) * MAX_PAYLOAD + TAG_LEN,
    }
}

/// Why a record ends its link.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RecordError {
    /// The network's fault: a record was changed, dropped, repeated or moved.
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
            opener: Opener {
                direction: Direction::new(receive),
                head: None,
            },
        }
    }
}

/// Seals records in order.
pub struct Sealer(Direction);

impl Sealer {
    /// Appends a record to `wire`. The cipher's work is the same however long its payload is.
    pub fn seal(&mut self, header: Header, payload: &[u8], wire: &mut Vec<u8>) {
        let start = wire.len();
        let (first, rest) = payload.split_at(payload.len().min(MAX_PAYLOAD));
        wire.extend_from_slice(&header.encode(payload.len()));
        self.seal_message(first, start..start + FRAME_LEN, wire);
        if header.more > 0 {
            let end = start + record_len(header.frames());
            self.seal_message(rest, start + FRAME_LEN..end, wire);
        }
    }

    fn seal_message(&mut self, payload: &[u8], place: Range<usize>, wire: &mut Vec<u8>) {
        wire.extend_from_slice(payload);
        wire.resize(place.end, 0);
        let (key, count) = self.0.next();
        seal_in_place(key, count, &mut wire[place]);
    }
}

/// Opens records in order.
pub struct Opener {
    direction: Direction,
    /// The header and payload length of a record whose rest has not arrived.
    head: Option<(Header, usize)>,
}

impl Opener {
    /// The header and payload of the record that `bytes` begin with, if it is whole.
    ///
    /// It takes [`record_len`] of them. If it is not whole, pass the bytes again as this left them.
    pub fn open<'a>(
        &mut self,
        bytes: &'a mut [u8],
    ) -> Result<Option<(Header, &'a [u8])>, RecordError> {
        let Some((first, rest)) = bytes.split_at_mut_checked(FRAME_LEN) else {
            return Ok(None);
        };
        let (header, len) = match self.head.take() {
            Some(head) => head,
            None => {
                self.open_message(first)?;
                Header::decode(first.first_chunk().ok_or(RecordError::Altered)?)?
            }
        };
        let mut start = HEADER_LEN;
        if header.more > 0 {
            let Some(rest) = rest.get_mut(..record_len(header.frames()) - FRAME_LEN) else {
                self.head = Some((header, len));
                return Ok(None);
            };
            self.open_message(rest)?;
            // Closes the gap that the first tag leaves in the payload.
            start += TAG_LEN;
            bytes.copy_within(HEADER_LEN..PLAIN_LEN, start);
        }
        Ok(Some((header, &bytes[start..start + len])))
    }

    fn open_message(&mut self, message: &mut [u8]) -> Result<(), RecordError> {
        let (key, count) = self.direction.next();
        let plain = key.open_in_place(nonce(count), Aad::empty(), message);
        plain.map(drop).or(Err(RecordError::Altered))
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
