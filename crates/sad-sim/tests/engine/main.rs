//! Both ends of a link on virtual time, with stand-ins for the models.

#![allow(clippy::unwrap_used)]

mod delivery;
mod hostile;
mod paced;
mod paper;
mod support;
