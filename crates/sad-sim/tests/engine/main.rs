//! Both ends of a link on virtual time, with stand-ins for the models.

#![allow(clippy::unwrap_used)]

mod closing;
mod delivery;
mod hostile;
mod invariant;
mod paced;
mod paper;
mod support;
