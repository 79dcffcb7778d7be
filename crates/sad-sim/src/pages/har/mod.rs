//! Turns a browser's HTTP Archive (HAR 1.2) into page loads.

mod entry;
mod graph;
mod loads;
mod parents;
mod schema;
mod url;

pub use loads::Log;

use super::error::Problem;
use super::saved::SavedPage;

/// The log's page loads, in the order in which they began.
pub fn saved(log: Log) -> Result<Vec<SavedPage>, Problem> {
    let mut saved = Vec::new();
    for load in log.loads() {
        saved.extend(graph::saved_page(&load)?);
    }
    if saved.is_empty() {
        return Err(Problem::NoLoad);
    }
    Ok(saved)
}
