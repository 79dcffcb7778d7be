//! Turns a browser's HTTP Archive (HAR 1.2) into page loads.

mod entry;
mod graph;
mod loads;
mod parents;
mod schema;
mod url;

pub use loads::Log;

use super::error::Problem;
use super::recording::Recording;

/// The log's page loads, in the order in which they began.
pub fn recordings(log: Log) -> Result<Vec<Recording>, Problem> {
    let mut recordings = Vec::new();
    for load in log.loads() {
        recordings.extend(graph::recording(&load)?);
    }
    if recordings.is_empty() {
        return Err(Problem::NoLoad);
    }
    Ok(recordings)
}
