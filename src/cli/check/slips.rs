//! Finds the line that tor complains of, and the causes that its message leaves out.

use super::report::Report;
use crate::cli::pasted::FullLine;
use crate::cli::tor::Line;

const MAX_BLAMED: usize = 4;

/// The places that tor's reasons point to, each followed by a colon.
pub(super) fn blamed(reasons: &[String], lines: &[Line]) -> String {
    let reasons = reasons.join(" ");
    let quoted: Vec<&str> = (reasons.split(' '))
        .filter_map(|word| word.strip_prefix(['\'', '"'])?.split(['\'', '"']).next())
        .filter(|word| !word.is_empty())
        .collect();
    let is_quoted = |line: &&Line| {
        let holds = |word: &&str| {
            line.name.eq_ignore_ascii_case(word) || line.rest.split(' ').any(|own| own == *word)
        };
        quoted.iter().any(holds)
    };
    let is_named = |line: &&Line| {
        (reasons.split(|c: char| !c.is_ascii_alphanumeric())).any(|word| {
            word.starts_with(char::is_uppercase) && line.name.eq_ignore_ascii_case(word)
        })
    };
    let mut found: Vec<&Line> = lines.iter().filter(is_quoted).collect();
    if found.is_empty() {
        found = lines.iter().filter(is_named).collect();
    }
    let places = found.iter().take(MAX_BLAMED);
    places.map(|line| format!("{}: ", line.place)).collect()
}

/// Names what an editor or a web page left in a file that tor refused.
pub(super) fn explain(lines: &[Line], report: &mut Report) {
    let causes = lines
        .iter()
        .filter_map(|line| Some((&line.place, cause(line)?)));
    for (place, cause) in causes.take(MAX_BLAMED) {
        report.note(format!("{place}: {cause}"));
    }
}

fn cause(Line { name, rest, .. }: &Line) -> Option<String> {
    let mut characters = name.chars().chain(rest.chars());
    if name.starts_with('\u{feff}') || name.contains('\0') {
        Some("tor cannot read its encoding; save it as UTF-8 without a BOM".into())
    } else if rest.contains('\r') {
        Some("tor sees it all as one line; save it with Unix or Windows line ends".into())
    } else if name == "bridge"
        && FullLine::from_torrc(rest).is_err()
        && let Ok(tidy) = FullLine::from_paste(rest)
    {
        Some(format!("write: Bridge {tidy}"))
    } else if let Some(unseen) = characters.find(is_unseen) {
        Some(format!(
            "it holds U+{:04X}, which looks like a space or like nothing; type the line anew",
            u32::from(unseen)
        ))
    } else if name.contains('=') {
        Some("join this line to the one above".into())
    } else {
        None
    }
}

fn is_unseen(c: &char) -> bool {
    !c.is_ascii() && c.is_whitespace()
        || matches!(c, '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{feff}')
}
