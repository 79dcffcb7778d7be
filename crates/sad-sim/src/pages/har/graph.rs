//! Makes one load of a HAR into a graph of the requests that crossed the network.

use std::collections::HashMap;
use std::time::Duration;

use jiff::tz::Offset;

use super::entry::Entry;
use super::loads::Load;
use super::parents;
use crate::page::Request;
use crate::pages::error::Problem;
use crate::pages::limits::{MAX_PAGE_REQUESTS, MAX_RESPONSE_BYTES, MAX_THINK};
use crate::pages::saved::{SavedPage, SiteName};

/// With no load event, a page is loaded once this share of its bytes has arrived.
const MOST_BYTES: f64 = 0.95;
/// A request that begins this many milliseconds after that is no part of the load.
const AFTERMATH: f64 = 5_000.0;
/// Browsers cut start times to the millisecond.
const ROUNDING: f64 = 2.0;

/// None if all of it came from the cache.
pub fn saved_page(load: &Load) -> Result<Option<SavedPage>, Problem> {
    let entries = &load.entries;
    let first = &entries[0];
    let (Some(site), Some(loaded)) = (&first.origin, loaded(load)) else {
        return Ok(None);
    };
    let mut requests = Vec::new();
    let mut origins = HashMap::new();
    // For each entry its request and its end, or, where it is left out, those of its parent.
    let mut stand_ins: Vec<Option<(usize, f64)>> = Vec::new();
    for (entry, parent) in entries.iter().zip(parents::find(entries)) {
        if entry.start() > loaded + AFTERMATH {
            break;
        }
        let parent = parent.and_then(|parent| stand_ins[parent]);
        if entry.bytes == 0 {
            stand_ins.push(parent);
            continue;
        }
        let waited_from = parent.map_or(first.start(), |(_, end)| end);
        let think = Duration::from_millis((entry.start() - waited_from).round() as u64);
        check(entry, think, requests.len())?;
        let next_origin = origins.len() as u32;
        stand_ins.push(Some((requests.len(), entry.end())));
        requests.push(Request {
            origin: *origins.entry(&entry.origin).or_insert(next_origin),
            parent: parent.map(|(request, _)| request),
            think,
            bytes: entry.bytes,
            kind: entry.kind,
            counts: entry.end() <= loaded + ROUNDING && !entry.is_websocket(),
        });
    }
    Ok(Some(SavedPage {
        site: SiteName::Host(site.host().into()),
        year: Offset::UTC.to_datetime(first.began).year().try_into().ok(),
        requests,
    }))
}

/// When the page had loaded, which is never before its first response.
fn loaded(load: &Load) -> Option<f64> {
    let fetched = |entry: &&Entry| entry.bytes > 0 && !entry.is_websocket();
    let mut fetched: Vec<_> = load.entries.iter().filter(fetched).collect();
    let earliest = fetched.first()?.end();
    if let Some(event) = load
        .loaded
        .filter(|&event| event >= load.entries[0].end() - ROUNDING)
    {
        return Some(event.max(earliest));
    }
    fetched.sort_by(|a, b| a.end().total_cmp(&b.end()));
    let mut awaited = MOST_BYTES * fetched.iter().map(|entry| entry.bytes as f64).sum::<f64>();
    let last = fetched.iter().find(|entry| {
        awaited -= entry.bytes as f64;
        awaited <= 0.0
    })?;
    Some(last.end().max(earliest))
}

fn check(entry: &Entry, think: Duration, earlier_requests: usize) -> Result<(), Problem> {
    let cause = if earlier_requests == MAX_PAGE_REQUESTS {
        format!("its page has over {MAX_PAGE_REQUESTS} requests")
    } else if entry.bytes > MAX_RESPONSE_BYTES {
        format!("{} bytes is over {MAX_RESPONSE_BYTES}", entry.bytes)
    } else if think > MAX_THINK {
        let longest = MAX_THINK.as_secs();
        format!("it began over {longest} s after its cause; save the log sooner after the load")
    } else {
        return Ok(());
    };
    let index = entry.index;
    Err(Problem::Entry { index, cause })
}
