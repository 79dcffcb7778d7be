//! Splits a HAR's entries into page loads.

use std::collections::{HashMap, HashSet};

use serde::Deserialize;

use super::entry::{Entry, milliseconds};
use super::schema::{Creator, HarPage};
use crate::page::Kind;
use crate::pages::limits::{AtMost, MAX_HAR_ENTRIES};

#[derive(Deserialize)]
#[serde(expecting = "a HAR's log")]
pub struct Log {
    creator: Option<Creator>,
    pages: Option<AtMost<HarPage, MAX_HAR_ENTRIES>>,
    entries: AtMost<Entry, MAX_HAR_ENTRIES>,
}

/// The entries from one navigation to the next.
pub struct Load {
    /// In the order of their starts. The first is a document, or a redirect to one.
    pub entries: Vec<Entry>,
    /// The time of the load event, if it can be trusted.
    pub loaded: Option<f64>,
}

impl Log {
    pub fn loads(self) -> Vec<Load> {
        let mut entries = self.entries.0;
        let creator = self.creator.and_then(|creator| creator.name);
        let firefox = creator.is_some_and(|name| name == "Firefox")
            || entries.iter().any(|entry| entry.marked_by_firefox);
        for (index, entry) in entries.iter_mut().enumerate() {
            entry.index = index;
            if firefox {
                entry.bytes = entry.bytes_in_firefox;
            }
        }
        entries.sort_by_key(|entry| entry.began);
        mark_redirects_to_documents(&mut entries);

        let pages = self.pages.map_or_else(Vec::new, |pages| pages.0);
        let mut loads = split(entries, &load_events(&pages), firefox);
        // Firefox has one load event for all its pages, and does not say whose it is.
        if firefox && loads.len() > 1 {
            loads.iter_mut().for_each(|load| load.loaded = None);
        }
        loads
    }
}

fn load_events(pages: &[HarPage]) -> HashMap<&str, f64> {
    let mut events = HashMap::new();
    for page in pages {
        let on_load = page
            .page_timings
            .as_ref()
            .and_then(|timings| timings.on_load);
        if let Some(on_load) = on_load.filter(|&on_load| on_load > 0.0) {
            events.insert(&*page.id, milliseconds(page.started_date_time) + on_load);
        }
    }
    events
}

/// Where kinds come from the content, a redirect has none of its own.
fn mark_redirects_to_documents(entries: &mut [Entry]) {
    let mut documents = HashSet::new();
    for entry in entries.iter_mut().rev() {
        if entry.kind == Kind::Other && entry.redirect.is_some_and(|to| documents.contains(&to)) {
            entry.kind = Kind::Document;
        }
        if entry.kind == Kind::Document {
            documents.insert(entry.url);
        }
    }
}

fn split(entries: Vec<Entry>, load_events: &HashMap<&str, f64>, firefox: bool) -> Vec<Load> {
    let mut loads: Vec<Load> = Vec::new();
    let mut load_of_page = HashMap::new();
    let mut redirected = false;
    for entry in entries {
        let navigates = entry.navigates == Some(true);
        let follows_redirect = navigates && redirected;
        if navigates {
            redirected = entry.redirect.is_some();
        }
        let mut load = match &entry.pageref {
            Some(page) if !follows_redirect => load_of_page.get(page).copied(),
            // A service worker's requests name no page.
            _ => loads.len().checked_sub(1),
        };
        // Firefox files every navigation under one page, unless it is set otherwise.
        if navigates && !follows_redirect && (firefox || entry.pageref.is_none()) {
            load = None;
        }
        if load.is_none() && can_begin_load(&entry) {
            load = Some(loads.len());
            let page = entry.pageref.as_deref();
            loads.push(Load {
                entries: Vec::new(),
                loaded: page.and_then(|page| load_events.get(page)).copied(),
            });
        }
        if let Some(load) = load {
            load_of_page.extend(entry.pageref.clone().map(|page| (page, load)));
            loads[load].entries.push(entry);
        }
    }
    loads
}

fn can_begin_load(entry: &Entry) -> bool {
    let in_frame = entry.navigates == Some(false);
    entry.kind == Kind::Document && !in_frame && entry.origin.is_some() && entry.answered
}
