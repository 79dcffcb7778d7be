//! Both ends of a link on virtual time, with stand-ins for the models.

#![allow(clippy::unwrap_used)]

mod bound;
mod closing;
mod delivery;
mod hostile;
mod invariant;
mod on_menu;
mod paced;
mod paper;
mod ration;
mod support;
mod thin;
mod written_menu;
