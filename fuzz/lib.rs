//! The bodies of the fuzz targets. `cargo test` builds this too, and runs each on seeded input.

pub mod established;
pub mod files;
pub mod handshake;
mod input;
pub mod replay;
pub mod tor_side;

// The command line's parser is private, so it is compiled again here.
#[path = "../src/cli/pasted.rs"]
#[allow(dead_code, reason = "only its parser is fuzzed")]
mod pasted;

use sad_pt::{pt, settings};

#[test]
fn no_target_panics_on_seeded_input() {
    use arbitrary::Unstructured;
    use rand::Rng;

    let mut rng = input::rng();
    for round in 0..150 {
        let data: Vec<u8> = (0..2 * round).map(|_| rng.random()).collect();
        for target in [
            tor_side::run,
            files::run,
            handshake::run,
            replay::run,
            established::bridge,
            established::client,
        ] {
            let _ = target(&mut Unstructured::new(&data));
        }
    }
}
