//! A load as its file gives it, before its site has a number.

use crate::page::Request;

pub struct SavedPage {
    pub site: SiteName,
    pub year: Option<u16>,
    pub requests: Vec<Request>,
}

/// How a file tells which site a load is of.
#[derive(PartialEq, Eq, Hash)]
pub enum SiteName {
    /// A page graph's number, which means nothing outside its file.
    Number { file: usize, number: i32 },
    /// The host of a HAR's first document.
    Host(String),
}
