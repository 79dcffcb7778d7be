//! One number for each site, across files that know nothing of each other.

use std::collections::{HashMap, HashSet};

use super::recording::{Recording, SiteName};
use crate::page::Page;

/// The first file to use a number keeps it, and every other site gets the lowest that is free.
pub fn number(recordings: Vec<Recording>) -> Vec<Page> {
    let mut numbers = HashMap::new();
    let mut taken = HashSet::new();
    for recording in &recordings {
        if let SiteName::Number { file, number } = recording.site
            && taken.insert(number)
        {
            numbers.insert(SiteName::Number { file, number }, number);
        }
    }
    let mut lowest = 0;
    let mut take_lowest = || {
        while !taken.insert(lowest) {
            lowest += 1;
        }
        lowest
    };
    let page = |recording: Recording| Page {
        site: *numbers
            .entry(recording.site)
            .or_insert_with(&mut take_lowest),
        year: recording.year,
        requests: recording.requests,
    };
    recordings.into_iter().map(page).collect()
}
