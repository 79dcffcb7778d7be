//! One number for each site, across files that know nothing of each other.

use std::collections::{HashMap, HashSet};

/// How a file tells which site a load is of.
#[derive(PartialEq, Eq, Hash)]
pub enum SiteName {
    /// A page graph's number, which means nothing outside its file.
    Number { file: usize, number: i32 },
}

/// A number for each of `names`. The first file to use a number keeps it, and every other site
/// gets the lowest that is free.
pub fn number(names: &[SiteName]) -> Vec<i32> {
    let mut numbers = HashMap::new();
    let mut taken = HashSet::new();
    for name in names {
        let SiteName::Number { number, .. } = *name;
        if taken.insert(number) {
            numbers.insert(name, number);
        }
    }
    let mut lowest = 0;
    let mut take_lowest = || {
        while !taken.insert(lowest) {
            lowest += 1;
        }
        lowest
    };
    names
        .iter()
        .map(|name| *numbers.entry(name).or_insert_with(&mut take_lowest))
        .collect()
}
