//! The answer, and the findings that it rests on.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use sad_proto::defense::Profile;
use serde::Serialize;
use serde_json::{Value, json};

use super::tor::Tor;
use super::torrc::Torrc;
use super::transport::Transport;
use super::{bound, routes};
use crate::pt::neighbours;
use crate::status::{self, Link, Links, Status};

/// The worst first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Weight {
    Problem,
    Unverified,
    Note,
}

#[derive(PartialEq, Serialize)]
pub struct Finding {
    pub weight: Weight,
    pub text: String,
}

#[derive(Default, PartialEq)]
pub struct Findings(pub Vec<Finding>);

#[derive(PartialEq)]
pub struct Report {
    pub data_dir: PathBuf,
    pub status: Option<Status>,
    pub is_running: bool,
    pub findings: Findings,
}

impl Findings {
    pub fn problem(&mut self, text: impl Into<String>) {
        self.add(Weight::Problem, text.into());
    }

    pub fn doubt(&mut self, text: impl Into<String>) {
        self.add(Weight::Unverified, text.into());
    }

    pub fn note(&mut self, text: impl Into<String>) {
        self.add(Weight::Note, text.into());
    }

    fn add(&mut self, weight: Weight, text: String) {
        // Root may print what tor's user wrote.
        let text = text.replace(char::is_control, "?");
        let finding = Finding { weight, text };
        if !self.0.contains(&finding) {
            let place = self.0.partition_point(|other| other.weight <= weight);
            self.0.insert(place, finding);
        }
    }
}

impl Report {
    pub fn new(data_dir: &Path, tor: &mut Tor, torrc: &mut Torrc) -> Self {
        let mut findings = Findings::default();
        let transport = look(data_dir, tor, torrc, &mut findings).unwrap_or_else(|cause| {
            findings.doubt(cause);
            None
        });
        Self {
            data_dir: data_dir.into(),
            is_running: transport.as_ref().is_some_and(|found| found.is_running),
            status: transport.map(|found| found.status),
            findings,
        }
    }

    /// The finding that decides the answer, unless all is well.
    pub fn worst(&self) -> Option<&Finding> {
        (self.findings.0.first()).filter(|finding| finding.weight < Weight::Note)
    }

    pub fn verdict(&self) -> &'static str {
        let is_bridge = self.status.as_ref().is_some_and(Status::is_bridge);
        match (self.worst().map(|finding| finding.weight), is_bridge) {
            (None, false) => "protected",
            (None, true) => "serving",
            (Some(Weight::Problem), false) => "not protected",
            (Some(Weight::Problem), true) => "not serving",
            _ => "not verified",
        }
    }

    pub fn reason(&self) -> String {
        match (self.worst(), &self.status) {
            (Some(finding), _) => finding.text.clone(),
            (None, Some(status)) if !status.is_bridge() => format!(
                "all of this tor's connections go through sad-pt, with {}",
                protections(&status.links)
            ),
            (None, _) => "the bridge's transport is running".into(),
        }
    }

    pub fn exit_code(&self) -> ExitCode {
        match self.worst().map(|finding| finding.weight) {
            None => ExitCode::SUCCESS,
            Some(Weight::Problem) => ExitCode::FAILURE,
            // 2 is for a mistyped flag.
            Some(_) => ExitCode::from(3),
        }
    }

    /// The saved file's keys, and the answer.
    pub fn to_json(&self) -> serde_json::Result<Value> {
        let mut json = serde_json::to_value(&self.status)?;
        json["verdict"] = self.verdict().into();
        json["reason"] = self.reason().into();
        json["running"] = self.is_running.into();
        json["findings"] = serde_json::to_value(&self.findings.0)?;
        let links = self.status.iter().flat_map(|status| &status.links);
        for (place, Links { link, .. }) in links.enumerate() {
            let bound = link.profile().and_then(bound::promised);
            json["links"][place]["bound_bits"] = bound.map_or(Value::Null, |bound| {
                json!({"opening": bound.opening, "minute": bound.minute, "lone_minute": bound.lone_minute})
            });
        }
        Ok(json)
    }
}

fn look(
    data_dir: &Path,
    tor: &mut Tor,
    torrc: &mut Torrc,
    findings: &mut Findings,
) -> Result<Option<Transport>, String> {
    let earlier = Transport::find(data_dir)?;
    if let Some(bridge) = earlier.as_ref().filter(|found| found.status.is_bridge()) {
        judge_process(bridge, findings);
        if let (true, Some(obstacle)) = (bridge.is_running, &bridge.status.failure) {
            findings.problem(obstacle);
        }
        return Ok(earlier);
    }
    let view = (!status::is_sole_route(data_dir)).then(|| tor.view(data_dir));
    let transport = Transport::find(data_dir)?;
    let [links, earlier] = [&transport, &earlier]
        .map(|found| found.as_ref().map_or(&[][..], |found| &found.status.links));
    if transport
        .as_ref()
        .is_some_and(|found| found.is_running && found.status.version.is_none())
    {
        findings.doubt("an older sad-pt is running, which does not list its links; restart tor");
        return Ok(transport);
    }
    if let Some(Ok(view)) = &view {
        routes::compare(view, links, earlier, findings);
        torrc.compare(view, findings);
    }
    match &transport {
        Some(client) => {
            judge_process(client, findings);
            judge_links(client, findings);
        }
        None => findings.problem(format!(
            "sad-pt has never run in {}; start tor, or name its DataDirectory with --data-dir",
            data_dir.display()
        )),
    }
    let Some(Err(cause)) = view else {
        return Ok(transport);
    };
    findings.note(cause);
    if let (Some(client), [_, ..]) = (&transport, links) {
        let tor = client.status.parent;
        if let Some(problem) = tor.and_then(|tor| neighbours::bypass(tor, &client.state)) {
            findings.problem(problem);
        }
        findings.doubt(format!(
            "sad-pt is connected with {}, but cannot tell whether other traffic goes around it",
            protections(links)
        ));
        findings
            .doubt("a Bridge line may have changed, which takes a restart of tor to be in force");
    }
    Ok(transport)
}

fn judge_process(transport: &Transport, findings: &mut Findings) {
    if !transport.is_running {
        findings.problem(
            "sad-pt is not running, or cannot write to its state folder; start tor, or read its log",
        );
    }
}

fn judge_links(client: &Transport, findings: &mut Findings) {
    let status = &client.status;
    if client.is_running && status.links.is_empty() {
        let cause = status.failure.as_deref();
        findings.problem(format!(
            "no link to a bridge is open: {}",
            cause.unwrap_or(
                "tor is starting or asleep, or does not accept the bridge's fingerprint"
            )
        ));
    }
    for Links { link, .. } in &status.links {
        judge_protection(link, findings);
    }
}

fn judge_protection(link: &Link, findings: &mut Findings) {
    let protection = &link.protection;
    match link.profile() {
        Some(Profile::Paced(level)) if level.is_custom() => findings.doubt(format!(
            "a link runs {protection}, the bridge's own menu, which comes with no promise"
        )),
        Some(Profile::Paced(_)) if link.shipped_models => {}
        Some(Profile::Paced(_)) => findings.note(
            "with the bridge's own models the bound holds, but the measured protection need not",
        ),
        _ => findings.problem(format!(
            "a link runs {protection}, which does not stop an attacker who retrains; remove the \
             profile and its rates from the Bridge line, and restart tor"
        )),
    }
}

fn protections(links: &[Links]) -> String {
    let names = links.iter().map(|links| links.link.protection.as_str());
    Vec::from_iter(names.collect::<BTreeSet<_>>()).join(" and ")
}
