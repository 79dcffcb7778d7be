//! A worker's socket, which remembers what it is ready for, so that no system call is in vain.

use std::io::{self, ErrorKind, Read};

use mio::event::Event;
use mio::net::TcpStream;

use super::net;

pub struct Socket {
    pub stream: TcpStream,
    readable: bool,
    writable: bool,
    /// An end or an error follows the data, and no further event will say so.
    ending: bool,
}

impl Socket {
    /// Takes a socket out of tokio's care.
    pub fn new(stream: tokio::net::TcpStream) -> io::Result<Self> {
        Ok(Self {
            stream: TcpStream::from_std(stream.into_std()?),
            readable: true,
            writable: true,
            ending: false,
        })
    }

    pub fn note(&mut self, event: &Event) {
        self.ending |= event.is_read_closed() || event.is_error();
        self.readable |= event.is_readable() || self.ending;
        self.writable |= event.is_writable() || event.is_write_closed() || event.is_error();
    }

    pub fn is_readable(&self) -> bool {
        self.readable
    }

    pub fn is_writable(&self) -> bool {
        self.writable
    }

    /// At most one read. `None` means that an event comes when there is something.
    pub fn read(&mut self, buffer: &mut [u8]) -> io::Result<Option<usize>> {
        if !self.readable {
            return Ok(None);
        }
        let len = unless_blocked(self.stream.read(buffer))?;
        // After a short read, epoll reports the next arrival. Other systems want to be asked again.
        self.readable =
            len.is_some_and(|len| len == buffer.len() || self.ending || !cfg!(target_os = "linux"));
        Ok(len)
    }

    /// Sends what the socket takes. If that is not all, an event comes when it takes more.
    pub fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut sent = 0;
        while self.writable && sent < bytes.len() {
            match unless_blocked(net::send(&self.stream, &bytes[sent..]))? {
                Some(len) => sent += len,
                None => self.writable = false,
            }
        }
        Ok(sent)
    }
}

fn unless_blocked(outcome: io::Result<usize>) -> io::Result<Option<usize>> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(None),
        outcome => outcome.map(Some),
    }
}
