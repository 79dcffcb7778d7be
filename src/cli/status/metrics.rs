//! The report in Prometheus's text format. It holds nothing finer than the saved file does.

use super::report::Report;
use crate::status::{QuotaUse, Status};

#[derive(Default)]
struct Metrics(String);

pub fn of(report: &Report) -> String {
    let mut metrics = Metrics::default();
    metrics.add(
        "up",
        "Whether the transport is running.",
        report.is_running.into(),
    );
    metrics.add(
        "ok",
        "Whether a client is verified as protected, or a bridge serves.",
        report.worst().is_none().into(),
    );
    if let Some(status) = &report.status {
        metrics.add_saved(status);
        metrics.add_quotas(&status.quotas);
    }
    metrics.0
}

impl Metrics {
    fn add_saved(&mut self, status: &Status) {
        let Status {
            role,
            counts,
            bytes,
            ..
        } = status;
        let backend = status.backend.as_deref().unwrap_or_default();
        let info = format!("info{{role=\"{role}\",backend=\"{backend}\"}}");
        self.add(&info, "The role and the inference backend.", 1);
        for (name, help, value) in [
            (
                "updated_timestamp_seconds",
                "When the totals were taken.",
                status.updated,
            ),
            (
                "connections_total",
                "Links opened, rounded up.",
                counts.connections,
            ),
            (
                "refusals_total",
                "Links refused, rounded up.",
                counts.refusals,
            ),
            (
                "real_bytes_total",
                "Bytes of tor's stream, rounded down.",
                bytes.real_bytes,
            ),
            (
                "padding_bytes_total",
                "All other bytes of frames, rounded down.",
                bytes.padding_bytes,
            ),
        ] {
            self.add(name, help, value);
        }
        let Some(version) = &status.version else {
            return;
        };
        let build = format!("build_info{{version=\"{version}\"}}");
        for (name, help, value) in [
            (build.as_str(), "The transport's version.", 1),
            (
                "live_links",
                "Open links; on a bridge, rounded up.",
                counts.live_links,
            ),
            (
                "sent_bytes_total",
                "Bytes of frames sent, rounded down.",
                bytes.sent_bytes,
            ),
            (
                "received_bytes_total",
                "Bytes of frames received, rounded down.",
                bytes.received_bytes,
            ),
        ] {
            self.add(name, help, value);
        }
    }

    fn add_quotas(&mut self, quotas: &[QuotaUse]) {
        let series =
            |name, count: &QuotaUse| format!("{name}{{period=\"{}\"}}", count.quota.period);
        for count in quotas {
            self.add(
                &series("quota_bytes", count),
                "The quota.",
                count.quota.bytes,
            );
        }
        for count in quotas {
            let help = "Bytes of the quota that are used or reserved.";
            self.add(
                &series("quota_counted_bytes", count),
                help,
                count.counted_bytes,
            );
        }
    }

    /// `series` is a name, with its labels if it has any. Those of one name must come together.
    fn add(&mut self, series: &str, help: &str, value: u64) {
        let name = series.split('{').next().unwrap_or(series);
        let kind = if name.ends_with("_total") {
            "counter"
        } else {
            "gauge"
        };
        let head = format!("# HELP sad_pt_{name} {help}\n# TYPE sad_pt_{name} {kind}\n");
        if !self.0.contains(&head) {
            self.0 += &head;
        }
        self.0 += &format!("sad_pt_{series} {value}\n");
    }
}
