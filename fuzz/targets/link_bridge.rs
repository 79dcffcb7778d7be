//! The bridge's state after the handshake.
#![no_main]

use libfuzzer_sys::{arbitrary::Unstructured, fuzz_target};

fuzz_target!(|data: &[u8]| {
    let _ = sad_pt_fuzz::link::bridge(&mut Unstructured::new(data));
});
