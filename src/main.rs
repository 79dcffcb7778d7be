//! sad-pt
fn main() {}
