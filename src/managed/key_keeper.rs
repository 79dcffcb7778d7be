//! Keeps a running bridge's keys as its files have them, and removes each old one at its end.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::task::spawn_blocking;

use super::key_file::{self, KeyFileError};
use super::old_keys::{self, OldKey};
use crate::clock;
use crate::proxy::KeyRing;
use crate::pt::state::StateFolder;
use sad_proto::link::{PublicKey, SecretKey};

const LOOK_EVERY: Duration = Duration::from_secs(1);
/// The most that an old key can gain from a restart with a clock that was set back.
const SAVE_EVERY: Duration = Duration::from_secs(600);

pub struct KeyKeeper {
    state: StateFolder,
    pub ring: Arc<KeyRing>,
    /// Old keys' ends by the clock that nobody can set. They only ever come nearer.
    ends: Vec<(PublicKey, Instant)>,
    last_trouble: Option<String>,
}

impl KeyKeeper {
    /// Makes the first key if there is none.
    pub fn open(state: StateFolder) -> Result<Self, KeyFileError> {
        let mut keeper = Self {
            ring: KeyRing::new(key_file::load_or_create(&state)?),
            state,
            ends: Vec::new(),
            last_trouble: None,
        };
        if let Ok(_lock) = keeper.state.try_lock() {
            keeper.state.remove_unfinished(old_keys::FILE);
        }
        keeper.look();
        Ok(keeper)
    }

    /// Follows the files for ever, and calls `announce` with each new key once it works.
    pub async fn follow(mut self, announce: impl Fn(&PublicKey) + Clone + Send + 'static) {
        loop {
            tokio::time::sleep(LOOK_EVERY).await;
            let announce = announce.clone();
            let looked = spawn_blocking(move || {
                let before = *self.ring.current().public();
                self.look();
                let after = *self.ring.current().public();
                if after != before {
                    tracing::info!("took up a new key; back it up, and hand out the new line");
                    announce(&after);
                }
                self
            });
            let Ok(keeper) = looked.await else { return };
            self = keeper;
        }
    }

    fn look(&mut self) {
        let outcome = self.refresh(clock::unix_time(), Instant::now());
        let trouble = outcome.err().map(|error| error.to_string());
        if let Some(text) = &trouble
            && trouble != self.last_trouble
        {
            tracing::warn!("{text}; until then the bridge keeps the keys that it has");
        }
        self.last_trouble = trouble;
    }

    /// A file that cannot be read changes nothing, and the old keys still end in time.
    fn refresh(&mut self, date: Duration, now: Instant) -> Result<(), KeyFileError> {
        let lock = self.state.try_lock();
        // The reverse of a rotation's order, so that no key is missed while one is under way.
        let loaded = key_file::load(&self.state.path(key_file::FILE)).map(Arc::new);
        let current = (loaded.as_ref()).map_or_else(|_| self.ring.current(), Arc::clone);
        let stored = old_keys::load(&self.state);
        let working = match &stored {
            Ok(stored) => self.time(stored, current.public(), date, now),
            Err(_) => (self.ends.iter())
                .filter_map(|(key, end)| Some((self.ring.secret(key, now)?, *end)))
                .collect(),
        };
        self.ring.set(current, working.clone());

        let (_, stored) = (loaded?, stored?);
        let due = working.len() < stored.len()
            || (stored.iter().zip(&working))
                .any(|(old, (_, end))| old.at_most >= *end - now + SAVE_EVERY);
        if !due || lock.is_err() {
            return Ok(());
        }
        let kept = stored.into_iter().filter_map(|old| {
            let (_, end) = working
                .iter()
                .find(|(key, _)| key.public() == old.key.public())?;
            let at_most = *end - now;
            Some(OldKey { at_most, ..old })
        });
        old_keys::store(&self.state, &kept.collect::<Vec<_>>(), None)
    }

    /// The stored keys that still work, each with its end.
    fn time(
        &mut self,
        stored: &[OldKey],
        current: &PublicKey,
        date: Duration,
        now: Instant,
    ) -> Vec<(Arc<SecretKey>, Instant)> {
        // A rotation that crashed leaves the current key among the old ones.
        let old = stored.iter().filter(|old| old.key.public() != current);
        let mut timed: Vec<_> = old
            .map(|old| {
                let known = self.ends.iter().filter(|(key, _)| key == old.key.public());
                let end = known.fold(now + old.left(date), |end, known| end.min(known.1));
                (Arc::clone(&old.key), end)
            })
            .collect();
        self.ends = timed
            .iter()
            .map(|(key, end)| (*key.public(), *end))
            .collect();
        timed.retain(|(_, end)| now < *end);
        timed
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::managed::rotation::{RotationError, rotate};

    const DAY: Duration = Duration::from_secs(86_400);

    /// A bridge on days of its own: the date's, and those that really passed.
    struct Bridge {
        keeper: KeyKeeper,
        start: Instant,
        _folder: tempfile::TempDir,
    }

    fn date(day: u32) -> Duration {
        DAY * (20_000 + day)
    }

    impl Bridge {
        fn new() -> (Self, PublicKey) {
            let _folder = tempfile::tempdir().unwrap();
            let keeper = KeyKeeper::open(StateFolder::open(_folder.path()).unwrap()).unwrap();
            let (key, start) = (*keeper.ring.current().public(), Instant::now());
            (
                Self {
                    keeper,
                    start,
                    _folder,
                },
                key,
            )
        }

        fn rotate(&self, keep: u32, day: u32) -> PublicKey {
            rotate(&self.keeper.state, DAY * keep, date(day))
                .unwrap()
                .key
        }

        fn answers<const N: usize>(
            &mut self,
            keys: [PublicKey; N],
            day: u32,
            passed: u32,
        ) -> [bool; N] {
            let now = self.start + DAY * passed;
            let _ = self.keeper.refresh(date(day), now);
            keys.map(|key| self.keeper.ring.secret(&key, now).is_some())
        }

        fn old_file(&self) -> std::path::PathBuf {
            self.keeper.state.path(old_keys::FILE)
        }
    }

    #[test]
    fn each_old_key_ends_at_its_own_time_and_is_then_removed() {
        let (mut bridge, first) = Bridge::new();
        let keys = [first, bridge.rotate(30, 0), bridge.rotate(30, 10)];
        assert_eq!(bridge.answers(keys, 29, 29), [true, true, true]);
        assert_eq!(bridge.answers(keys, 30, 30), [false, true, true]);
        assert_eq!(old_keys::load(&bridge.keeper.state).unwrap().len(), 1);
        assert_eq!(bridge.answers(keys, 40, 40), [false, false, true]);
        assert!(!bridge.old_file().exists());
    }

    #[test]
    fn a_later_rotation_shortens_earlier_keys_and_a_fourth_must_end_them() {
        let (mut bridge, first) = Bridge::new();
        let keys = [
            first,
            bridge.rotate(30, 0),
            bridge.rotate(2, 0),
            bridge.rotate(9, 0),
        ];
        let refused = rotate(&bridge.keeper.state, DAY, date(0));
        assert!(matches!(refused, Err(RotationError::TooMany)));
        assert_eq!(bridge.answers(keys, 1, 1), [true; 4]);
        assert_eq!(bridge.answers(keys, 2, 2), [false, false, true, true]);
        let last = bridge.rotate(0, 2);
        assert_eq!(bridge.answers(keys, 2, 2), [false; 4]);
        assert!(bridge.answers([last], 2, 2) == [true] && !bridge.old_file().exists());
    }

    #[test]
    fn a_clock_that_is_set_back_gains_nothing_even_with_a_restart() {
        for restart in [false, true] {
            let (mut bridge, first) = Bridge::new();
            bridge.rotate(30, 100);
            assert_eq!(bridge.answers([first], 100, 0), [true]);
            assert_eq!(bridge.answers([first], 0, 20), [true]);
            if restart {
                bridge.keeper.ends.clear();
            }
            assert_eq!(bridge.answers([first], 0, 20), [true]);
            assert_eq!(bridge.answers([first], 9, 29), [true]);
            assert_eq!(bridge.answers([first], 10, 30), [false]);
        }
    }

    #[test]
    fn a_rotation_that_crashed_half_way_leaves_the_key_for_good_and_can_be_repeated() {
        for repeat in [false, true] {
            let (mut bridge, first) = Bridge::new();
            let path = bridge.keeper.state.path(key_file::FILE);
            let before = fs::read(&path).unwrap();
            bridge.rotate(1, 0);
            fs::write(path, before).unwrap();
            if repeat {
                bridge.rotate(30, 0);
            }
            assert_eq!(bridge.answers([first], 29, 29), [true]);
            assert_eq!(bridge.answers([first], 30, 30), [!repeat]);
            assert!(!bridge.old_file().exists());
        }
    }

    #[test]
    fn a_damaged_file_is_left_alone_and_its_keys_still_end() {
        let (mut bridge, first) = Bridge::new();
        let keys = [first, bridge.rotate(30, 0)];
        assert_eq!(bridge.answers(keys, 0, 0), [true, true]);
        fs::write(bridge.old_file(), "sad-pt old keys 2\n").unwrap();
        assert_eq!(bridge.answers(keys, 29, 29), [true, true]);
        assert_eq!(bridge.answers(keys, 30, 30), [false, true]);
        assert!(rotate(&bridge.keeper.state, DAY, date(30)).is_err());
        assert_eq!(fs::read(bridge.old_file()).unwrap(), b"sad-pt old keys 2\n");
        bridge.rotate(0, 30);
        assert_eq!(bridge.answers(keys, 30, 30), [false, false]);
    }

    #[test]
    fn a_file_of_format_1_opens() {
        let (bridge, _) = Bridge::new();
        let text = "sad-pt old keys 1\n\nuntil 1800000000 at-most 60\nsad-pt secret key 1\ndrjgraDxPZBAXWrlU4a9KL3SGbigje0aqDbvzIt3DcePzwOp\n";
        fs::write(bridge.old_file(), text).unwrap();
        let keys = old_keys::load(&bridge.keeper.state).unwrap();
        assert!(keys[0].key.public().encode().starts_with("vAHVXcoX"));
        let left = |date| keys[0].left(Duration::from_secs(date)).as_secs();
        assert_eq!([0, 1_799_999_990, 1_800_000_000].map(left), [60, 10, 0]);
    }
}
