//! The 16 bytes of control that ride in every record, under its encryption.

use bytes::{Buf, BufMut};

use super::violation::Violation;

/// Bytes of tor's stream in a frame: one cell in a TLS record.
pub const MAX_PAYLOAD: usize = 536;
/// The most frames in one record.
pub const MAX_RECORD: usize = 64;
/// Bytes of an encoded [`Header`].
pub const HEADER_LEN: usize = 16;

/// What a record says besides its payload.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Header {
    /// No data follows this record's.
    pub close: bool,
    /// With `close`: the stream did not end, but was reset.
    pub reset: bool,
    /// Further bytes that the peer may send.
    pub credit: u32,
    /// Frames received so far, real and dummy, modulo 2³².
    pub received: u32,
    /// When the last of them arrived, in milliseconds modulo 2¹⁶.
    pub received_at: u16,
    /// The profile's own message.
    pub control: Control,
    /// Frames in this record after its first. In `paper` there are none.
    pub more: u16,
}

/// A profile's message to the other end.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Control {
    /// Nothing. In `paced` this marks a lone frame.
    #[default]
    None,
    /// `paper`, from the bridge: answer with so many dummies.
    Mark(u16),
    /// `paced`, from the bridge: an episode runs; send so many frames a second.
    Pace(u16),
    /// `paced`, from the bridge: the episode's last record.
    End,
    /// `paced`, from the client: it has begun an episode, and so many frames wait.
    Open(u16),
    /// `paced`, from the client: so many frames wait.
    Report(u16),
}

impl Header {
    /// The frames in its record, real and dummy.
    pub fn frames(&self) -> usize {
        1 + usize::from(self.more)
    }

    /// The header of a record with `payload_len` bytes of data, which fit its frames.
    pub fn encode(&self, payload_len: usize) -> [u8; HEADER_LEN] {
        let (kind, value) = match self.control {
            Control::None => (0, 0),
            Control::Mark(dummies) => (1, dummies),
            Control::Pace(rate) => (2, rate),
            Control::End => (3, 0),
            Control::Open(queue) => (4, queue),
            Control::Report(queue) => (5, queue),
        };
        let mut bytes = [0; HEADER_LEN];
        let mut rest = &mut bytes[..];
        rest.put_u16(payload_len as u16);
        rest.put_u8(u8::from(self.close) << u8::from(self.reset));
        rest.put_u8(kind);
        rest.put_u16(value);
        rest.put_uint(self.credit.into(), 3);
        rest.put_u32(self.received);
        rest.put_u16(self.received_at);
        rest.put_u8(self.more as u8);
        bytes
    }

    /// The header and its record's payload length.
    pub fn decode(bytes: &[u8; HEADER_LEN]) -> Result<(Self, usize), Violation> {
        let mut rest = &bytes[..];
        let payload_len = usize::from(rest.get_u16());
        let flags = rest.get_u8();
        let control = match (rest.get_u8(), rest.get_u16()) {
            (0, 0) => Control::None,
            (1, dummies) => Control::Mark(dummies),
            (2, rate) => Control::Pace(rate),
            (3, 0) => Control::End,
            (4, queue) => Control::Open(queue),
            (5, queue) => Control::Report(queue),
            _ => return Err(Violation::MalformedHeader),
        };
        let header = Self {
            close: flags > 0,
            reset: flags == 2,
            credit: rest.get_uint(3) as u32,
            received: rest.get_u32(),
            received_at: rest.get_u16(),
            control,
            more: rest.get_u8().into(),
        };
        let frames = header.frames();
        if frames > MAX_RECORD || payload_len > frames * MAX_PAYLOAD || flags > 2 {
            return Err(Violation::MalformedHeader);
        }
        Ok((header, payload_len))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BYTES: [u8; HEADER_LEN] = [2, 24, 2, 2, 0, 40, 1, 0, 0, 0, 0, 0, 9, 1, 3, 0];

    #[test]
    fn the_layout_is_pinned() {
        let header = Header {
            close: true,
            reset: true,
            credit: 65_536,
            received: 9,
            received_at: 259,
            control: Control::Pace(40),
            more: 0,
        };
        assert_eq!(header.encode(536), BYTES);
        assert_eq!(Header::decode(&BYTES), Ok((header, 536)));
    }

    #[test]
    fn undefined_values_are_refused() {
        for (place, value) in [(1, 25), (2, 3), (3, 6), (3, 3), (15, 64)] {
            let mut bytes = BYTES;
            bytes[place] = value;
            assert_eq!(Header::decode(&bytes), Err(Violation::MalformedHeader));
        }
    }
}
