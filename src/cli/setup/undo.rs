//! `sad-pt setup --undo`.

use super::dialogue::{self, say};
use super::file::{self, Content};
use super::host::Host;
use super::journal::{Entry, Journal};
use super::plan::{Change, Kind};
use super::{Result, apparmor};

pub fn run(host: &Host, yes: bool) -> Result<()> {
    let mut journal = Journal::open(host.config())?;
    say(format!("This will take sad-pt out of {host}:"));
    let (mut changes, mut to_keep) = (Vec::new(), Vec::new());
    // The program goes last, when nothing names it any more.
    let mut entries: Vec<&Entry> = journal.record.files.iter().rev().collect();
    entries.sort_by_key(|entry| entry.kind == Kind::Program);
    for entry in entries {
        let (change, edited) = reversal(entry, journal.original(entry)?)?;
        if change.old != change.new {
            dialogue::show(&change);
            if edited {
                let place = journal.place_for(&change.path, change.old_bytes());
                let place = place.display();
                say(format!(
                    "    It has changed since setup. A copy of it as it is now goes to {place}"
                ));
                to_keep.push(changes.len());
            }
        }
        changes.push(change);
    }
    dialogue::confirm(yes)?;
    host.must_be_closed()?;
    changes.iter().try_for_each(Change::must_be_current)?;
    for change in to_keep.into_iter().map(|place| &changes[place]) {
        journal.keep(&change.path, change.old_bytes())?;
    }
    for change in &changes {
        file::put(&change.path, change.new.as_ref())?;
    }
    journal.clear()?;
    say(format!(
        "Done. From its next start, {host} runs without sad-pt."
    ));
    apparmor::reload(&changes)
}

/// The change back, and whether it could lose something that others wrote.
fn reversal(entry: &Entry, original: Option<Content>) -> Result<(Change, bool)> {
    let mut change = Change::to(&entry.path, entry.kind)?;
    let Some(current) = change.old.clone() else {
        // A profile that the user has deleted stays deleted.
        let has_folder = entry.path.parent().is_some_and(|folder| folder.is_dir());
        change.new = original.filter(|_| has_folder);
        return Ok((change, false));
    };
    let earlier = Content::bytes_of(original.as_ref());
    let edited = !entry.is_as_we_left_it(&current.bytes) && current.bytes != earlier;
    let merged = edited.then(|| entry.kind.without_ours(&current.bytes, earlier));
    change.new = (merged.flatten().map(|bytes| Content { bytes, ..current })).or(original);
    // The browser rewrites its preferences at every start, and all but ours stay.
    Ok((change, edited && entry.kind != Kind::Prefs))
}
