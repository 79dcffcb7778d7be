//! `sad-pt manual`: the man pages and shell completions, for packagers.

use std::error::Error;
use std::fs;
use std::path::PathBuf;

use clap_complete::Shell;

/// The flags of `sad-pt manual`.
#[derive(clap::Args)]
pub struct Args {
    /// Where to write them
    folder: PathBuf,
}

/// Writes a page for each command, and completions for bash, zsh and fish.
pub fn run(args: Args, program: clap::Command) -> Result<(), Box<dyn Error>> {
    fs::create_dir_all(&args.folder)?;
    clap_mangen::generate_to(program.clone(), &args.folder)?;
    for shell in [Shell::Bash, Shell::Zsh, Shell::Fish] {
        clap_complete::generate_to(shell, &mut program.clone(), "sad-pt", &args.folder)?;
    }
    Ok(())
}
