//! Records on a socket, without a buffer for each link.

use std::cell::RefCell;
use std::io;

use super::link_error::LinkError;
use super::loss::LossWatch;
use super::socket::Socket;
use sad_proto::defense::{Header, Violation};
use sad_proto::link::{FRAME_LEN, Opener, Session, record_len};

/// The most bytes in one read, from a link or from tor.
const READ_LEN: usize = 640 * FRAME_LEN;

thread_local! {
    static INCOMING: RefCell<Box<[u8]>> = RefCell::new(vec![0; READ_LEN].into());
    static OUTGOING: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

/// Lends the thread's read buffer.
pub fn with_read_buffer<T>(user: impl FnOnce(&mut [u8]) -> T) -> T {
    INCOMING.with_borrow_mut(|buffer| user(buffer))
}

/// A link's socket and keys.
pub struct Wire {
    pub socket: Socket,
    session: Session,
    /// The start of a record whose rest has not arrived.
    partial: Vec<u8>,
    /// Sealed records that the socket has not taken.
    unsent: Vec<u8>,
    /// Records sealed for the next write.
    batch: Option<Vec<u8>>,
    loss: LossWatch,
}

impl Wire {
    pub fn new(socket: Socket, session: Session) -> Self {
        Self {
            socket,
            session,
            partial: Vec::new(),
            unsent: Vec::new(),
            batch: None,
            loss: LossWatch::default(),
        }
    }

    /// Reads once, at `most` so many bytes, and hands over each record that is now whole.
    ///
    /// True if the peer closed, between two records.
    pub fn receive(
        &mut self,
        most: usize,
        take: impl FnMut(Header, &[u8]) -> Result<(), Violation>,
    ) -> Result<bool, LinkError> {
        with_read_buffer(|buffer| {
            let kept = self.partial.len();
            let room = most.min(READ_LEN - kept);
            match self.socket.read(&mut buffer[kept..][..room])? {
                None => Ok(false),
                Some(0) if kept == 0 => Ok(true),
                Some(0) => Err(Violation::Cut.into()),
                Some(len) => {
                    buffer[..kept].copy_from_slice(&self.partial);
                    self.partial =
                        open_all(&mut self.session.opener, &mut buffer[..kept + len], take)?;
                    Ok(false)
                }
            }
        })
    }

    /// Adds a record to the next [`write`](Self::write).
    pub fn seal(&mut self, header: Header, payload: &[u8]) {
        let batch = self.batch.get_or_insert_with(|| OUTGOING.take());
        self.session.sealer.seal(header, payload, batch);
    }

    /// Bytes sealed since the last write.
    pub fn sealed(&self) -> usize {
        self.batch.as_ref().map_or(0, Vec::len)
    }

    /// Sends what was sealed, in one write. The link must not be [full](Self::is_full).
    pub fn write(&mut self) -> io::Result<()> {
        if let Some(mut batch) = self.batch.take() {
            let sent = self.socket.write(&batch)?;
            self.unsent.extend_from_slice(&batch[sent..]);
            self.loss.count(&self.socket.stream, batch.len());
            batch.clear();
            OUTGOING.set(batch);
        }
        Ok(())
    }

    /// Goes on with a write that the socket took only part of. True if it took more.
    pub fn flush(&mut self) -> io::Result<bool> {
        let sent = self.socket.write(&self.unsent)?;
        if sent > 0 {
            self.unsent = self.unsent[sent..].to_vec();
        }
        Ok(sent > 0)
    }

    /// Whether the last write has not fully left.
    pub fn is_full(&self) -> bool {
        !self.unsent.is_empty()
    }

    /// The memory of what waits to be opened, and to be sent.
    pub fn capacity(&self) -> (usize, usize) {
        (self.partial.capacity(), self.unsent.capacity())
    }
}

/// Returns the bytes after the last whole record.
fn open_all(
    opener: &mut Opener,
    mut bytes: &mut [u8],
    mut take: impl FnMut(Header, &[u8]) -> Result<(), Violation>,
) -> Result<Vec<u8>, LinkError> {
    while let Some((header, payload)) = opener.open(bytes)? {
        take(header, payload)?;
        bytes = &mut bytes[record_len(header.frames())..];
    }
    Ok(bytes.to_vec())
}
