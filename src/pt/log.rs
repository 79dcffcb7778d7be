//! Turns `tracing` events and panics into `LOG` lines.
//!
//! tor stamps each line with the time and scrubs nothing. So events carry no
//! address, key or count, and a message is not repeated for a while: a log
//! must not become a record of connections.

use std::collections::HashMap;
use std::fmt::{self, Write};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use tracing::field::{Field, Visit};
use tracing::{Event, Level, Metadata, Subscriber};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use super::control::Line;

/// How long a message is held back after it was logged.
const REPEAT_AFTER: Duration = Duration::from_secs(600);
/// Different messages within that time.
const MAX_MESSAGES: usize = 100;

/// Sends this crate's events, and every panic, to tor from now on.
pub fn install() {
    let subscriber = tracing_subscriber::registry().with(TorLog::default());
    // It fails only if the embedding program has a subscriber of its own.
    let _ = tracing::subscriber::set_global_default(subscriber);
    std::panic::set_hook(Box::new(|panic| {
        // The panic's text could quote anything, a key included.
        let place = panic.location().map(ToString::to_string);
        let place = place.unwrap_or_default();
        tracing::error!("internal error at {place}; please report it");
    }));
}

#[derive(Default)]
struct TorLog(Mutex<Limiter>);

impl<S: Subscriber> Layer<S> for TorLog {
    fn enabled(&self, metadata: &Metadata<'_>, _: Context<'_, S>) -> bool {
        metadata.target().starts_with("sad_") && *metadata.level() <= Level::DEBUG
    }

    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let mut message = LogText::default();
        event.record(&mut message);
        let severity = match *event.metadata().level() {
            Level::ERROR => "error",
            Level::WARN => "warning",
            Level::INFO => "notice",
            _ => "info",
        };
        let mut limiter = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if limiter.admits(&message.0, Instant::now()) {
            Line::Log(severity, &message.0).send();
        }
    }
}

#[derive(Default)]
struct LogText(String);

impl Visit for LogText {
    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        let _ = match field.name() {
            "message" => write!(self.0, "{value:?}"),
            name => write!(self.0, " {name}={value:?}"),
        };
    }
}

#[derive(Default)]
struct Limiter {
    logged: HashMap<String, Instant>,
}

impl Limiter {
    fn admits(&mut self, message: &str, now: Instant) -> bool {
        self.logged.retain(|_, at| now - *at < REPEAT_AFTER);
        if self.logged.len() >= MAX_MESSAGES || self.logged.contains_key(message) {
            return false;
        }
        self.logged.insert(message.to_owned(), now);
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn repeats_and_floods_are_held_back() {
        let (mut limiter, start) = (Limiter::default(), Instant::now());
        assert!(limiter.admits("a", start));
        assert!(!limiter.admits("a", start + REPEAT_AFTER / 2));
        let flood = (0..1000).filter(|n| limiter.admits(&n.to_string(), start));
        assert_eq!(flood.count(), MAX_MESSAGES - 1);
        assert!(limiter.admits("a", start + REPEAT_AFTER));
    }
}
