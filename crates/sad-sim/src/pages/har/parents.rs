//! Finds what caused each entry of a load.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};

use super::entry::Entry;
use super::url::UrlId;
use crate::page::Kind;

/// Requests that begin within this many milliseconds share an inferred parent.
const BATCH: f64 = 30.0;

/// For each entry an earlier one: the redirect that led to it, else its initiator, else a guess.
pub fn find(entries: &[Entry]) -> Vec<Option<usize>> {
    let mut parents = Vec::with_capacity(entries.len());
    let mut by_url: HashMap<UrlId, usize> = HashMap::new();
    let mut redirects: HashMap<UrlId, (usize, UrlId)> = HashMap::new();
    let mut guesser = Guesser::default();
    for (index, entry) in entries.iter().enumerate() {
        let redirect = redirects.remove(&entry.url);
        // Every script in the stack had to arrive, so the last of them is the one waited for.
        let initiators = entry.initiators.iter().filter_map(|url| by_url.get(url));
        let parent = redirect.map(|(from, _)| from).or(initiators.max().copied());
        parents.push(parent.or_else(|| guesser.guess(entry)));

        // A stack names a script by the URL that was first asked for.
        let asked_for = redirect.map_or(entry.url, |(_, first)| first);
        by_url.extend([(entry.url, index), (asked_for, index)]);
        redirects.extend(entry.redirect.map(|target| (target, (index, asked_for))));
        guesser.note(index, entry);
    }
    parents
}

/// Takes the document, script, stylesheet or xhr that ended last before a request began.
#[derive(Default)]
struct Guesser {
    /// By their ends, in microseconds.
    pending: BinaryHeap<Reverse<(i64, usize)>>,
    /// Until something has ended this is the document, which is parsed as it arrives.
    latest: Option<usize>,
    has_document: bool,
    /// The start and the parent of the present batch.
    batch: Option<(f64, usize)>,
}

impl Guesser {
    fn note(&mut self, index: usize, entry: &Entry) {
        if !self.has_document {
            if entry.kind == Kind::Document {
                (self.latest, self.batch) = (Some(index), None);
                self.has_document = entry.redirect.is_none();
            }
        } else if entry.bytes > 0 && entry.redirect.is_none() && can_ask(entry.kind) {
            self.pending
                .push(Reverse(((entry.end() * 1e3) as i64, index)));
        }
    }

    fn guess(&mut self, entry: &Entry) -> Option<usize> {
        if let Some((start, parent)) = self.batch
            && entry.start() - start <= BATCH
        {
            return Some(parent);
        }
        while let Some(&Reverse((end, index))) = self.pending.peek()
            && end <= entry.began.as_microsecond()
        {
            self.latest = Some(index);
            self.pending.pop();
        }
        self.batch = self.latest.map(|parent| (entry.start(), parent));
        self.latest
    }
}

fn can_ask(kind: Kind) -> bool {
    matches!(
        kind,
        Kind::Document | Kind::Script | Kind::Stylesheet | Kind::Xhr
    )
}
