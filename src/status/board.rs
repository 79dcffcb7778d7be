//! What is saved as soon as it changes. A bridge's links are not: that would log its users' visits.

use std::collections::BTreeMap;
use std::sync::Mutex;

use tokio::sync::Notify;

use super::{Link, Links, QuotaUse, Status};
use crate::mutex::lock;
use crate::settings::Period;

/// This process's board.
pub static BOARD: Board = Board {
    notices: Mutex::new(Notices {
        links: BTreeMap::new(),
        failure: None,
        quotas: BTreeMap::new(),
    }),
    changed: Notify::const_new(),
};

/// No thread that carries links may use it, since it takes a lock.
pub struct Board {
    notices: Mutex<Notices>,
    pub(super) changed: Notify,
}

struct Notices {
    links: BTreeMap<Link, u64>,
    failure: Option<String>,
    quotas: BTreeMap<Period, QuotaUse>,
}

/// A link is on the board until this is dropped.
pub struct Listing(Link);

impl Board {
    /// A client's link opened.
    pub fn list(&self, link: Link) -> Listing {
        self.change(|notices| {
            *notices.links.entry(link.clone()).or_default() += 1;
            notices.failure = None;
        });
        Listing(link)
    }

    /// Why a client's link failed, or why a bridge refuses everyone. True if that is news.
    pub fn note_failure(&self, text: Option<String>) -> bool {
        let is_news = lock(&self.notices).failure != text;
        if is_news {
            self.change(|notices| notices.failure = text);
        }
        is_news
    }

    /// It waits for the next save, since it follows the traffic.
    pub fn show_quota(&self, count: QuotaUse) {
        lock(&self.notices).quotas.insert(count.quota.period, count);
    }

    /// Whether the live links differ in their protection.
    pub fn has_mixed_profiles(&self) -> bool {
        let notices = lock(&self.notices);
        let mut profiles = notices.links.keys().map(|link| &link.protection);
        let first = profiles.next();
        profiles.any(|other| Some(other) != first)
    }

    pub(super) fn copy_to(&self, status: &mut Status) {
        let notices = lock(&self.notices);
        let links = notices.links.clone().into_iter();
        status.links = links.map(|(link, count)| Links { link, count }).collect();
        status.quotas = notices.quotas.values().copied().collect();
        status.failure.clone_from(&notices.failure);
    }

    fn change(&self, change: impl FnOnce(&mut Notices)) {
        change(&mut lock(&self.notices));
        self.changed.notify_one();
    }
}

impl Drop for Listing {
    fn drop(&mut self) {
        BOARD.change(|notices| {
            notices.links.retain(|link, count| {
                *count -= u64::from(*link == self.0);
                *count > 0
            });
        });
    }
}
