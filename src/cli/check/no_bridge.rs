//! What a build without the bridge says in place of a bridge's checks.

use std::path::Path;

use super::report::Report;
use super::service::Service;
use crate::cli::tor::Config;
use crate::feature::MissingFeature;

pub(super) fn check(_: &Config, _: &Service, report: &mut Report) {
    report.problem(MissingFeature {
        task: "checking a bridge's torrc",
        feature: "bridge",
    });
}

pub(super) fn check_file(_: Option<&Path>, report: &mut Report) {
    report.problem(MissingFeature {
        task: "checking a bridge's settings and models",
        feature: "bridge",
    });
}
