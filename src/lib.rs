//! sad-pt
