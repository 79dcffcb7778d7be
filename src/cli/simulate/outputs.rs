//! The files that the command was asked to write.

use std::time::Duration;

use sad_proto::defense::Menu;
use sad_sim::{FileError, Frame, Outcome, PicksWriter, TraceWriter};

use super::args::Args;

pub struct Outputs {
    defended: Option<TraceWriter>,
    picks: Option<PicksWriter>,
    undefended: Option<TraceWriter>,
}

impl Outputs {
    pub fn create(args: &Args, menu: Option<&Menu>) -> Result<Self, FileError> {
        Ok(Self {
            defended: args
                .output
                .as_deref()
                .map(TraceWriter::create)
                .transpose()?,
            picks: (args.picks.as_deref().zip(menu))
                .map(|(path, menu)| PicksWriter::create(path, menu))
                .transpose()?,
            undefended: args
                .usage
                .undefended
                .as_deref()
                .map(TraceWriter::create)
                .transpose()?,
        })
    }

    pub fn push_defended(&mut self, label: i32, outcome: &Outcome) -> Result<(), FileError> {
        (self.defended.iter_mut()).try_for_each(|file| file.push(label, &outcome.frames))?;
        (self.picks.iter_mut()).try_for_each(|file| file.push(label, &outcome.symbols))
    }

    pub fn push_undefended(&mut self, label: i32, outcome: &Outcome) -> Result<(), FileError> {
        (self.undefended.iter_mut()).try_for_each(|file| file.push(label, &outcome.frames))
    }

    /// Each page of a tour becomes a load, which lasts until the next page begins.
    pub fn push_tour(
        &mut self,
        tour: &[(i32, Duration)],
        plain: &Outcome,
        defended: &Outcome,
    ) -> Result<(), FileError> {
        for (place, &(site, start)) in tour.iter().enumerate() {
            let end = tour.get(place + 1).map_or(Duration::MAX, |next| next.1);
            let seconds = [start, end].map(|time| time.as_secs_f32());
            self.push_undefended(site, &part(plain, seconds))?;
            self.push_defended(site, &part(defended, seconds))?;
        }
        Ok(())
    }

    pub fn finish(self) -> Result<(), FileError> {
        let mut traces = self.defended.into_iter().chain(self.undefended);
        traces.try_for_each(TraceWriter::finish)?;
        self.picks.map_or(Ok(()), PicksWriter::finish)
    }
}

/// On a clock that begins at `start`. The last symbol before it stays, since it is still in force.
fn part(outcome: &Outcome, [start, end]: [f32; 2]) -> Outcome {
    let (frames, symbols) = (&outcome.frames, &outcome.symbols);
    let frame_at = |time| frames.partition_point(|frame| frame.time < time);
    let symbol_at = |time| symbols.partition_point(|symbol| symbol.1 < time);
    let frames = frames[frame_at(start)..frame_at(end)].iter();
    let symbols = symbols[symbol_at(start).saturating_sub(1)..symbol_at(end)].iter();
    Outcome {
        frames: frames
            .map(|&frame| Frame {
                time: frame.time - start,
                ..frame
            })
            .collect(),
        symbols: symbols
            .map(|&(symbol, time)| (symbol, time - start))
            .collect(),
        ..Outcome::default()
    }
}
