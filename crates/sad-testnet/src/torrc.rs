//! The lines that each kind of node is configured with.

use std::net::SocketAddr;
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

const EXAMPLE: &str = include_str!("../../../torrc.example");

/// Seconds between votes. While they are short, clients poll the directory and pollute traces.
const VOTING_INTERVAL: u64 = 1800;

/// What any client of the network needs, beside [`common`].
pub(super) const CLIENT: &str = "\
TestingBridgeDownloadInitialDelay 10800
MapAddress *.test 127.0.0.1
";

/// Keeps a client from building circuits that nobody asked for.
///
/// Three relays are too few for the two paths of conflux, and tor would try to build them for ever.
pub(super) const FEW_CIRCUITS: &str = "\
LearnCircuitBuildTimeout 0
ConfluxEnabled 0
";

/// One `## ` section of `torrc.example`, with its placeholders filled in.
pub(super) fn example(section: &str, values: &[(&str, &str)]) -> String {
    let heading = format!("## {section}");
    let lines = EXAMPLE.lines().skip_while(|line| *line != heading).skip(1);
    let settings = lines
        .take_while(|line| !line.starts_with("## "))
        .filter(|line| !line.is_empty() && !line.starts_with('#'));
    let template: String = settings.flat_map(|line| [line, "\n"]).collect();
    values.iter().fold(template, |text, (name, value)| {
        text.replace(&format!("<{name}>"), value)
    })
}

/// Naming an authority also switches off tor's built-in authorities and fallbacks.
pub(super) fn common(
    or_port: u16,
    directory: SocketAddr,
    v3_identity: &str,
    fingerprint: &str,
) -> String {
    format!(
        "TestingTorNetwork 1\n\
         DirAuthority authority orport={or_port} no-v2 v3ident={v3_identity} {directory} {fingerprint}\n"
    )
}

/// For relays and bridges. `resolv_conf` names a closed port, so that no name is ever looked up.
pub(super) fn server(resolv_conf: &Path) -> String {
    format!(
        "SocksPort 0\n\
         Address 127.0.0.1\n\
         AddressDisableIPv6 1\n\
         ContactInfo none\n\
         NumCPUs 1\n\
         ServerDNSResolvConfFile {}\n\
         ServerDNSDetectHijacking 0\n\
         ServerDNSTestAddresses\n",
        resolv_conf.display()
    )
}

/// A relay that others reach at `advertised`, where a delay may stand in front of `listening`.
///
/// A policy of loopback alone is summarised to clients as "rejects everything". So the policy is
/// wide, and the source address is what keeps an exit's connections on this machine.
pub(super) fn exit(advertised: SocketAddr, listening: SocketAddr) -> String {
    let ports = if advertised == listening {
        format!("ORPort {listening}")
    } else {
        format!("ORPort {advertised} NoListen\nORPort {listening} NoAdvertise")
    };
    format!(
        "{ports}\n\
         AssumeReachable 1\n\
         ExitRelay 1\n\
         RefuseUnknownExits 0\n\
         __DisablePredictedCircuits 1\n\
         OutboundBindAddressExit 127.0.0.1\n\
         ExitPolicyRejectPrivate 0\n\
         ExitPolicy accept 127.0.0.0/8:*, reject private:*, accept *:*\n"
    )
}

/// The first consensus lasts long, so the authority holds its vote until it knows every relay.
pub(super) fn authority(directory: SocketAddr, may_vote: bool) -> String {
    let now = SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .unwrap_or_default()
        .as_secs();
    let (first_interval, offset) = if may_vote {
        (5, 0)
    } else {
        (
            VOTING_INTERVAL,
            (now + VOTING_INTERVAL / 2) % VOTING_INTERVAL,
        )
    };
    format!(
        "AuthoritativeDirectory 1\n\
         V3AuthoritativeDirectory 1\n\
         DirPort {directory}\n\
         TestingDirAuthVoteExit *\n\
         TestingDirAuthVoteGuard *\n\
         TestingV3AuthInitialVotingInterval {first_interval}\n\
         TestingV3AuthVotingStartOffset {offset}\n\
         TestingV3AuthInitialVoteDelay 2\n\
         TestingV3AuthInitialDistDelay 2\n\
         V3AuthVotingInterval {VOTING_INTERVAL}\n\
         V3AuthVoteDelay 2\n\
         V3AuthDistDelay 2\n"
    )
}
