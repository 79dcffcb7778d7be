//! tor's own limits, which see none of the padding.

use super::report::Report;
use crate::cli::tor::Config;

/// Each option, with the value that it has when it is not set.
const VOLUME: [(&str, &str); 1] = [("AccountingMax", "0")];
const RATE: [(&str, &str); 2] = [("RelayBandwidthRate", "0"), ("BandwidthRate", "1073741824")];

pub(super) fn volume(config: &Config, remedy: &str, report: &mut Report) {
    name_limits(&VOLUME, config, remedy, report);
}

pub(super) fn rate(config: &Config, remedy: &str, report: &mut Report) {
    name_limits(&RATE, config, remedy, report);
}

fn name_limits(limits: &[(&str, &str)], config: &Config, remedy: &str, report: &mut Report) {
    for &(name, unset) in limits {
        if let Some(value) = config.last(name).filter(|&value| value != unset) {
            report.note(format!(
                "{}: {name} does not count padding, which is most of the traffic; {remedy}",
                config.place(name, value)
            ));
        }
    }
}
