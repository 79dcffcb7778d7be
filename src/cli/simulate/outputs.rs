//! The files that the command was asked to write.

use sad_sim::{FileError, Outcome, PicksWriter, TraceWriter};

use super::args::Args;

pub struct Outputs {
    defended: Option<TraceWriter>,
    picks: Option<PicksWriter>,
    undefended: Option<TraceWriter>,
}

impl Outputs {
    pub fn create(args: &Args) -> Result<Self, FileError> {
        Ok(Self {
            defended: args
                .output
                .as_deref()
                .map(TraceWriter::create)
                .transpose()?,
            picks: args.picks.as_deref().map(PicksWriter::create).transpose()?,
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

    pub fn finish(self) -> Result<(), FileError> {
        let mut traces = self.defended.into_iter().chain(self.undefended);
        traces.try_for_each(TraceWriter::finish)?;
        self.picks.map_or(Ok(()), PicksWriter::finish)
    }
}
