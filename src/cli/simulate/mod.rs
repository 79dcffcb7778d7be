//! `sad-pt simulate`: pages, other uses and recorded traces through the proxy's own engine.

mod args;
mod batch;
mod browse;
mod defender;
mod input;
mod outputs;
mod playback;

use std::error::Error;
use std::io::{self, Write};

pub use args::Args;
use input::Input;

/// Runs the command.
pub fn run(args: &Args) -> Result<(), Box<dyn Error>> {
    let profile = args.profile.profile()?;
    args.check(profile)?;
    let report = match Input::open(args)? {
        Input::Traces(file) => playback::run(args, profile, *file)?,
        Input::Runs(runs) => browse::run(args, profile, &runs)?,
    };
    Ok(writeln!(io::stdout(), "{report}")?)
}
