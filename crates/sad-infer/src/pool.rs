//! Lends each call a session of its own, so that no call waits for another.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// The idle sessions of one model. It grows to the most calls that ever ran at once.
pub(super) struct Pool<T> {
    idle: Mutex<Vec<T>>,
}

impl<T> Pool<T> {
    pub fn new(first: T) -> Self {
        Self {
            idle: Mutex::new(vec![first]),
        }
    }

    /// Runs `call` on an idle session, or else on a new one. The lock is held during neither.
    pub fn with<R, E>(
        &self,
        open: impl FnOnce() -> Result<T, E>,
        call: impl FnOnce(&mut T) -> Result<R, E>,
    ) -> Result<R, E> {
        let idle = self.idle().pop();
        let mut session = idle.map_or_else(open, Ok)?;
        let outcome = call(&mut session);
        self.idle().push(session);
        outcome
    }

    fn idle(&self) -> MutexGuard<'_, Vec<T>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_session_is_reused_but_never_shared_or_waited_for() {
        let pool = Pool::new("first");
        let name = |new| pool.with(|| new, |session| Ok(*session));
        assert_eq!(name(Err(())), Ok("first"));
        let meanwhile = |_: &mut _| Ok([Err(()), Ok("second"), Ok("third")].map(name));
        assert_eq!(
            pool.with(|| Err(()), meanwhile),
            Ok([Err(()), Ok("second"), Ok("second")])
        );
    }
}
