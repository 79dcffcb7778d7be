//! What the user sees, and the question.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};

use super::Result;
use super::file::Content;
use super::plan::{Change, Kind};

/// A closed output must not stop a change halfway, and quoted files must not drive the terminal.
pub fn say(text: impl Display) {
    let text = text.to_string();
    let text = text.replace(|c: char| c.is_control() && !"\n\t".contains(c), "?");
    let _ = writeln!(io::stdout(), "{text}");
}

pub fn show(change: &Change) {
    let verb = match (&change.old, &change.new) {
        (None, _) => "create",
        (_, None) => "remove",
        _ if change.kind == Kind::Program => "replace",
        _ => "edit",
    };
    say(format!("\n  {verb} {}", change.path.display()));
    if change.kind == Kind::Program {
        return;
    }
    let [old, new] = [&change.old, &change.new]
        .map(|side| String::from_utf8_lossy(Content::bytes_of(side.as_ref())));
    for (sign, text, other) in [('-', &old, &new), ('+', &new, &old)] {
        let mut unmatched: Vec<&str> = other.lines().collect();
        for line in text.lines().filter(|line| !line.trim().is_empty()) {
            match unmatched.iter().position(|theirs| *theirs == line) {
                Some(place) => drop(unmatched.remove(place)),
                None => say(format!("    {sign} {line}")),
            }
        }
    }
}

pub fn confirm(yes: bool) -> Result<()> {
    say("");
    if yes {
        return Ok(());
    } else if !io::stdin().is_terminal() {
        return Err(
            "nothing was changed: there is no terminal to ask on; add --yes to agree".into(),
        );
    }
    write!(io::stderr(), "Go ahead? [y/N] ")?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    match answer.trim().to_ascii_lowercase().as_str() {
        "y" | "yes" => Ok(()),
        _ => Err("nothing was changed".into()),
    }
}
