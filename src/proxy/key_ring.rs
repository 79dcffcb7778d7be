//! The keys that a bridge answers to: its own, and earlier ones whose time is not over.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use super::lock;
use sad_proto::link::{PublicKey, SecretKey};

/// How many earlier keys can work at once.
pub const MAX_OLD_KEYS: usize = 3;

/// Shared by the handshakes, which read it, and the task that follows the key files.
pub struct KeyRing(Mutex<Keys>);

struct Keys {
    current: Arc<SecretKey>,
    old: Vec<(Arc<SecretKey>, Instant)>,
}

impl KeyRing {
    /// A ring of one key.
    pub fn new(current: SecretKey) -> Arc<Self> {
        let (current, old) = (Arc::new(current), Vec::new());
        Arc::new(Self(Mutex::new(Keys { current, old })))
    }

    /// The key for new bridge lines.
    pub fn current(&self) -> Arc<SecretKey> {
        Arc::clone(&lock(&self.0).current)
    }

    /// Changes all keys at once. Each old one has the moment at which it stops working.
    pub fn set(&self, current: Arc<SecretKey>, old: Vec<(Arc<SecretKey>, Instant)>) {
        *lock(&self.0) = Keys { current, old };
    }

    /// The keys to try on a hello. They are always as many, so the time taken tells nothing.
    pub(super) fn candidates(&self) -> [PublicKey; 1 + MAX_OLD_KEYS] {
        let keys = lock(&self.0);
        std::array::from_fn(|index| {
            let key = keys.old.get(index).map_or(&keys.current, |(key, _)| key);
            *key.public()
        })
    }

    /// The secret for a hello that was sent to `public`, if that key works at `now`.
    pub fn secret(&self, public: &PublicKey, now: Instant) -> Option<Arc<SecretKey>> {
        let keys = lock(&self.0);
        let working = keys.old.iter().filter(|(_, end)| now < *end);
        let mut all = working.map(|(key, _)| key).chain([&keys.current]);
        all.find(|key| key.public() == public).cloned()
    }
}
