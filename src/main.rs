//! sad-pt
fn main(){}
