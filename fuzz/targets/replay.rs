#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let _ = sad_pt_fuzz::replay::run(&mut arbitrary::Unstructured::new(data));
});
