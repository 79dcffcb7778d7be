//! Browsing for a while: page after page on one link, with stragglers between.

use std::ops::Range;
use std::time::Duration;

use rand::Rng;
use rand::seq::SliceRandom;

use super::script::{Exchange, Script, Start, cells_for};
use super::spreads::{LogNormal, Spreads};
use super::visit::add_visit;
use crate::page::Page;

/// From one page's start to the next one's.
const PERIOD: Duration = Duration::from_secs(30);
/// Small requests that a page makes while it is read, such as beacons and lazy images.
const STRAGGLERS: usize = 3;
/// Seconds from a page's start to each of them.
const LATENESS: Range<f64> = 10.0..30.0;
const STRAGGLER_BYTES: LogNormal = LogNormal {
    median: 1500.0,
    sigma: 1.0,
};
/// The chance that one goes to an origin that the page has not used.
const NEW_ORIGIN: f64 = 0.25;

/// Visits every page once, in a random order, before any comes again.
pub fn add_tour(
    script: &mut Script,
    pages: &[Page],
    length: Duration,
    spreads: &Spreads,
    rng: &mut impl Rng,
) {
    let mut unvisited: Vec<&Page> = Vec::new();
    let starts = (0..).map(|count| PERIOD * count);
    for start in starts.take_while(|&start| start < length) {
        if unvisited.is_empty() {
            unvisited.extend(pages);
            unvisited.shuffle(rng);
        }
        let page = unvisited.pop().expect("there is a page");
        let first_connection = script.connections.len();
        add_visit(script, page, Start::At(start), spreads, rng);
        script.tour.push((page.site, start));
        for _ in 0..STRAGGLERS {
            add_straggler(script, first_connection, spreads, rng);
        }
    }
}

/// To the last page, whose connections begin at `first_connection`.
fn add_straggler(
    script: &mut Script,
    first_connection: usize,
    spreads: &Spreads,
    rng: &mut impl Rng,
) {
    let connection = match rng.random_bool(NEW_ORIGIN) {
        true => script.add_connection(script.circuits.len() - 1, spreads, rng),
        false => rng.random_range(first_connection..script.connections.len()),
    };
    script.add_exchange(Exchange {
        task: script.tasks.len() - 1,
        parent: None,
        think: Duration::from_secs_f64(rng.random_range(LATENESS)),
        connection,
        upload: 0,
        server_wait: spreads.server_wait.seconds(rng),
        response: cells_for(STRAGGLER_BYTES.draw(rng) as u64),
        counts: false,
    });
}
