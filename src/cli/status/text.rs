//! The report for people. Its first line is the answer.

use super::bound;
use super::report::{Report, Weight};
use super::transport::age;
use crate::status::{BYTE_STEP, COUNT_STEP, INTERVAL, Links, QuotaUse, Status};

type Row = (&'static str, String);

pub fn of(report: &Report) -> String {
    let mut text = format!("{}: {}\n", report.verdict().to_uppercase(), report.reason());
    let others = (report.findings.0.iter()).skip(usize::from(report.worst().is_some()));
    let findings = others.map(|finding| {
        let label = match finding.weight {
            Weight::Problem => "PROBLEM",
            Weight::Unverified => "Not verified",
            Weight::Note => "Note",
        };
        (label, finding.text.clone())
    });
    let mut rows: Vec<Row> = findings.collect();
    if let Some(status) = &report.status {
        rows.extend(status.links.iter().flat_map(link_rows));
        rows.push(("Folder", report.data_dir.display().to_string()));
        rows.extend(totals(status));
        rows.extend(status.quotas.iter().map(quota_row));
    }
    text.extend(
        rows.iter()
            .map(|(label, value)| format!("{label:12} {value}\n")),
    );
    if let Some(status) = &report.status {
        text += &format!(
            "Totals since the transport started, taken {} min ago and every {} min.\n",
            age(status) / 60,
            INTERVAL.as_secs() / 60
        );
    }
    text
}

fn link_rows(Links { link, count }: &Links) -> [Row; 3] {
    let bridge = link.bridge.map_or("a bridge".into(), |at| at.to_string());
    let times = match count {
        1 => String::new(),
        _ => format!(" ({count} links)"),
    };
    let bound = link.profile().and_then(bound::promised);
    let models = match link.shipped_models {
        true => "the shipped ones, by the bridge's word",
        false => "the bridge's own, not the shipped ones",
    };
    [
        ("Link", format!("{} to {bridge}{times}", link.protection)),
        ("  Bound", bound.map_or("none".into(), |it| it.to_string())),
        ("  Models", models.into()),
    ]
}

fn quota_row(count: &QuotaUse) -> Row {
    let [counted, most] = [count.counted_bytes, count.quota.bytes].map(|it| it.div_ceil(1 << 20));
    let period = count.quota.period;
    (
        "Quota",
        format!("{counted} of {most} MBytes used or reserved this {period}"),
    )
}

fn totals(status: &Status) -> Vec<Row> {
    let count = |most: u64| match most {
        0 => "0".into(),
        _ => format!("{} to {most}", most.saturating_sub(COUNT_STEP - 1)),
    };
    let size = |least: u64| {
        let most = least.saturating_add(BYTE_STEP);
        format!("{} to {} MB", least / 1_000_000, most / 1_000_000)
    };
    let Status { counts, bytes, .. } = status;
    let is_recent = status.version.is_some();
    let rows = [
        ("Role", Some(status.role.clone())),
        ("Version", status.version.clone()),
        ("Backend", status.backend.clone()),
        (
            "Live links",
            (is_recent && status.is_bridge()).then(|| count(counts.live_links)),
        ),
        ("Connections", Some(count(counts.connections))),
        ("Refusals", Some(count(counts.refusals))),
        ("Real data", Some(size(bytes.real_bytes))),
        ("Padding", Some(size(bytes.padding_bytes))),
        ("Sent", is_recent.then(|| size(bytes.sent_bytes))),
        ("Received", is_recent.then(|| size(bytes.received_bytes))),
    ];
    (rows
        .into_iter()
        .filter_map(|(label, value)| Some((label, value?))))
    .collect()
}
