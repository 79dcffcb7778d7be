//! The replay filter under floods, clock jumps, failing writes, kills and power cuts.

use std::collections::HashSet;
use std::io;

use arbitrary::{Result, Unstructured};
use sad_proto::link::{Minute, ReplayDisk, ReplayFilter, Stamp};

use crate::input::edited;

/// Small enough for a short input to fill.
const CAPACITY: usize = 128;

#[derive(Default)]
struct Disk {
    content: Vec<u8>,
    synced: Vec<u8>,
    /// Each call takes a bit from here, and fails if it is set.
    failures: u16,
    /// Bytes that a failing write gets done.
    partial: usize,
    /// A new file took the name, but may not outlast a power cut.
    is_detached: bool,
}

impl Disk {
    fn call(&mut self) -> io::Result<()> {
        self.failures = self.failures.rotate_right(1);
        match self.failures & 1 {
            0 => Ok(()),
            _ => Err(io::ErrorKind::Other.into()),
        }
    }

    fn call_on_file(&mut self) -> io::Result<()> {
        match self.is_detached {
            true => Err(io::ErrorKind::Other.into()),
            false => self.call(),
        }
    }
}

impl ReplayDisk for Disk {
    fn replace(&mut self, content: &[u8]) -> io::Result<()> {
        self.call()?;
        (self.content, self.is_detached) = (content.into(), false);
        self.sync().inspect_err(|_| self.is_detached = true)
    }

    fn write_at(&mut self, offset: usize, mut bytes: &[u8]) -> io::Result<()> {
        let outcome = self.call_on_file();
        if outcome.is_err() {
            // The floor lies within one sector, so it is written whole or not at all.
            let tears = !self.is_detached && bytes.len() > 4;
            bytes = &bytes[..bytes.len().min(if tears { self.partial } else { 0 })];
        }
        if !bytes.is_empty() {
            let end = offset + bytes.len();
            self.content.resize(self.content.len().max(end), 0);
            self.content[offset..end].copy_from_slice(bytes);
        }
        outcome
    }

    fn sync(&mut self) -> io::Result<()> {
        self.call_on_file()?;
        self.synced.clone_from(&self.content);
        Ok(())
    }
}

/// No hello is admitted twice, and the file stays readable and within its bound.
pub fn run(input: &mut Unstructured) -> Result<()> {
    let content = edited(ReplayFilter::new(Minute(0), CAPACITY).to_bytes(), input)?;
    let Some(mut filter) = ReplayFilter::from_bytes(&content, CAPACITY) else {
        return Ok(());
    };
    let mut disk = Disk {
        synced: content.clone(),
        content,
        ..Disk::default()
    };
    let mut now = Minute(*input.choose(&[30_000_000, 0, (1 << 31) - 9, u32::MAX - 9])?);
    let (mut sent, mut admitted) = (Vec::<Stamp>::new(), HashSet::new());
    while !input.is_empty() {
        let mut hellos = Vec::new();
        match input.int_in_range(0..=7)? {
            0 => now = moved(now, input)?,
            1 => (disk.failures, disk.partial) = (input.arbitrary()?, input.int_in_range(0..=99)?),
            2 => disk.failures = 0,
            3 => {
                if input.arbitrary()? {
                    disk.content.clone_from(&disk.synced);
                }
                disk.is_detached = false;
                filter = ReplayFilter::from_bytes(&disk.content, CAPACITY).expect("our own file");
            }
            4 => hellos.extend(sent.iter().rev().take(300).map(|&stamp| (stamp, 0))),
            _ => {
                let (time, count) = (moved(now, input)?, input.int_in_range(0..=3)?);
                for _ in 0..input.int_in_range(1..=64)? {
                    let mut id = [1; 12];
                    id[..4].copy_from_slice(&(sent.len() as u32).to_be_bytes());
                    sent.push(Stamp { id, time });
                    hellos.push((Stamp { id, time }, count));
                }
            }
        }
        let (verdicts, _) = filter.admit(&hellos, now, &mut disk);
        for ((stamp, _), verdict) in hellos.iter().zip(verdicts) {
            assert!(verdict.is_err() || admitted.insert(stamp.id));
        }
        assert!(disk.content.len() <= ReplayFilter::max_stored(CAPACITY));
    }
    Ok(())
}

/// Mostly by a few minutes, and at most by some days.
fn moved(time: Minute, input: &mut Unstructured) -> Result<Minute> {
    let step = i32::from(input.arbitrary::<i8>()?);
    let minutes = *input.choose(&[0, step / 64, step / 8, step * 3, step * 40])?;
    Ok(Minute(time.0.saturating_add_signed(minutes)))
}
