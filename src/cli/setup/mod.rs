//! `sad-pt setup`: shows a change to tor's files, asks, makes it, and can take it back.

mod apparmor;
mod arti;
mod block;
mod bridge;
mod browser;
mod client;
mod dialogue;
mod file;
mod handshake;
mod host;
mod journal;
mod plan;
mod prefs;
mod program;
mod undo;

use std::error::Error;
use std::path::PathBuf;

use super::pasted::{FullLine, LineArgs};
pub(super) use browser::Browser;
use dialogue::say;
use host::Host;
use journal::Journal;
use plan::Plan;

type Result<T, E = Box<dyn Error>> = std::result::Result<T, E>;

/// The flags of `sad-pt setup`.
#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("task").required(true).multiple(true).args(["words", "bridge", "undo"])))]
pub struct Args {
    #[command(flatten)]
    line: LineArgs,
    /// Make this machine's tor a bridge, or add sad-pt to the bridge that it is
    #[arg(long, conflicts_with_all = ["words", "tor_browser", "arti"])]
    bridge: bool,
    /// The port for the bridge's clients [default: 8443, or the next free one]
    #[arg(long, conflicts_with_all = ["words", "undo"], value_parser = clap::value_parser!(u16).range(1..))]
    port: Option<u16>,
    /// Put back what setup changed
    #[arg(long, conflicts_with = "words")]
    undo: bool,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
    #[command(flatten)]
    host: host::HostArgs,
    /// The tor that verifies the change [default: the one that reads the torrc]
    #[arg(long, value_name = "PROGRAM", conflicts_with_all = ["arti", "undo"])]
    tor: Option<PathBuf>,
}

/// Changes no file unless the user agrees.
pub fn run(args: Args) -> Result<()> {
    if args.undo {
        let host = match args.bridge {
            true => args.host.find_tor()?,
            false => args.host.find_set_up()?,
        };
        return undo::run(&host, args.yes);
    }
    let named = args.tor.as_deref();
    let Some(line) = args.line.read()? else {
        let host = args.host.find_tor()?;
        return carry_out(
            &host,
            &bridge::plan(host.config(), named, args.port)?,
            args.yes,
        );
    };
    let host = args.host.find_client()?;
    refuse_syntax(&line)?;
    let (plan, way) = match &host {
        Host::Browser(browser) => browser.plan(&line, named)?,
        Host::Tor(torrc) => client::plan(torrc, &line, named)?,
        Host::Arti(file) => arti::plan(file, &line)?,
    };
    carry_out(&host, &plan, args.yes)?;
    way.try_bridge(&line)
}

/// The line goes unquoted into a torrc and a preference. No sound line has other characters.
fn refuse_syntax(line: &FullLine) -> Result<()> {
    let is_plain = |c: &char| c.is_ascii_alphanumeric() || " .:[]=+/_-".contains(*c);
    match line.to_string().chars().find(|c| !is_plain(c)) {
        Some(found) => Err(format!("bad bridge line: it holds {found:?}").into()),
        None => Ok(()),
    }
}

fn carry_out(host: &Host, plan: &Plan, yes: bool) -> Result<()> {
    plan.notes.iter().for_each(say);
    let notes = if plan.changes.is_empty() {
        let notes = plan.verify()?;
        say(format!("Nothing to change: {host} is set up already."));
        notes
    } else {
        say(format!("This will change {host}:"));
        plan.changes.iter().for_each(dialogue::show);
        dialogue::confirm(yes)?;
        // The user may have started it while the question waited.
        host.must_be_closed()?;
        let notes = apply(host, plan)?;
        say(format!(
            "Done. `sad-pt setup --undo {}` takes it back.",
            host.flag()
        ));
        notes
    };
    notes.iter().for_each(|note| say(format!("Note: {note}.")));
    say(&plan.next);
    Ok(())
}

/// Leaves every change made and verified, or none.
fn apply(host: &Host, plan: &Plan) -> Result<Vec<String>> {
    let mut journal = Journal::open(host.config())?;
    let (earlier, mut made) = (journal.record.clone(), 0);
    let mut attempt = || {
        plan.changes
            .iter()
            .try_for_each(plan::Change::must_be_current)?;
        journal.note(&plan.changes)?;
        for change in &plan.changes {
            made += 1;
            file::put(&change.path, change.new.as_ref())?;
        }
        let notes = plan.verify()?;
        apparmor::reload(&plan.changes).map(|()| notes)
    };
    let error = match attempt() {
        Ok(notes) => return Ok(notes),
        Err(error) => error,
    };
    let mut roll_back = || {
        for change in plan.changes[..made].iter().rev() {
            file::put(&change.path, change.old.as_ref())?;
        }
        journal.go_back_to(earlier.clone())
    };
    Err(match roll_back() {
        Ok(()) => format!("{error}. Every file is as it was"),
        Err(second) => format!(
            "{error}; then {second}. Run `sad-pt setup --undo {}`",
            host.flag()
        ),
    }
    .into())
}
