//! The words after the program's path on a `TransportPlugin` line.

use std::ffi::OsString;

use super::env::EnvError;

/// What guides to obfs4 and its forerunners put there, and whether a value follows.
const HARMLESS: [(&str, bool); 8] = [
    ("managed", false),
    ("enableLogging", false),
    ("unsafeLogging", false),
    ("no-log", false),
    ("logLevel", true),
    ("log", true),
    ("log-file", true),
    ("log-min-severity", true),
];

/// Lets those words pass with a warning. Any other may be a setting that the user relies on.
pub fn check(words: impl IntoIterator<Item = OsString>) -> Result<(), EnvError> {
    let mut words = words.into_iter();
    while let Some(word) = words.next() {
        let word = word.to_string_lossy();
        let flag = word.trim_start_matches('-');
        let given = flag.split('=').next().unwrap_or_default();
        let known = HARMLESS.into_iter().find(|(name, _)| *name == given);
        let (name, takes_value) = known.ok_or(EnvError::Arguments)?;
        if takes_value && !flag.contains('=') {
            words.next();
        }
        tracing::warn!("ignoring the argument '{name}', which is for another transport");
    }
    Ok(())
}
