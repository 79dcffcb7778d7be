//! One number for each site, across files that know nothing of each other.

use std::collections::{HashMap, HashSet};

use super::saved::{SavedPage, SiteName};
use crate::page::Page;

/// The first file to use a number keeps it, and every other site gets the lowest that is free.
pub fn number(saved: Vec<SavedPage>) -> Vec<Page> {
    let mut numbers = HashMap::new();
    let mut taken = HashSet::new();
    for load in &saved {
        if let SiteName::Number { file, number } = load.site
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
    let page = |load: SavedPage| Page {
        site: *numbers.entry(load.site).or_insert_with(&mut take_lowest),
        year: load.year,
        requests: load.requests,
    };
    saved.into_iter().map(page).collect()
}
