//! What `sad-pt check` found.

use std::fmt;

#[derive(Default)]
pub(super) struct Report {
    lines: Vec<String>,
    problems: usize,
}

impl Report {
    pub fn ok(&mut self, text: impl fmt::Display) {
        self.add("ok", text);
    }

    /// Something that works, but perhaps not as meant.
    pub fn note(&mut self, text: impl fmt::Display) {
        self.add("note", text);
    }

    /// Something that matters, and that we have no way to try.
    pub fn unverified(&mut self, text: impl fmt::Display) {
        self.add("unsure", format_args!("not verified: {text}"));
    }

    pub fn problem(&mut self, text: impl fmt::Display) {
        self.problems += 1;
        self.add("PROBLEM", text);
    }

    pub fn problems(&self) -> usize {
        self.problems
    }

    fn add(&mut self, label: &str, text: impl fmt::Display) {
        // Findings quote files, which must not drive the terminal.
        self.lines.push(format!(
            "{label:<8} {}",
            text.to_string().replace(char::is_control, "?")
        ));
    }
}

impl fmt::Display for Report {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.lines
            .iter()
            .try_for_each(|line| writeln!(formatter, "{line}"))
    }
}
