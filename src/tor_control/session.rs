//! A connection that has logged in.

use std::io::BufReader;

use super::endpoint::Stream;
use super::{ControlError, Place, auth, reply};

pub struct Session(BufReader<Box<dyn Stream>>);

impl Session {
    pub fn open(place: &Place) -> Result<Self, ControlError> {
        let mut session = Self(BufReader::new(place.endpoint.connect()?));
        auth::log_in(&mut session, place.must_know.as_deref())?;
        Ok(session)
    }

    /// Each value that tor runs with for an option.
    pub fn option(&mut self, name: &str) -> Result<Vec<String>, ControlError> {
        let lines = self.ask(&format!("GETCONF {name}"))?;
        Ok(values(&lines, name).map(reply::unquote).collect())
    }

    /// The answer to a `GETINFO`.
    pub fn info(&mut self, name: &str) -> Result<String, ControlError> {
        let lines = self.ask(&format!("GETINFO {name}"))?;
        let value = values(&lines, name).next();
        Ok(value.ok_or(ControlError::Malformed)?.trim().to_owned())
    }

    pub(super) fn ask(&mut self, command: &str) -> Result<Vec<String>, ControlError> {
        (self.0.get_mut()).write_all(format!("{command}\r\n").as_bytes())?;
        reply::read(&mut self.0)
    }
}

fn values<'a>(lines: &'a [String], name: &'a str) -> impl Iterator<Item = &'a str> {
    (lines.iter()).filter_map(move |line| line.strip_prefix(name)?.strip_prefix('='))
}
