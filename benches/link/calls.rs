//! Reads the log of strace.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::path::Path;

use crate::pair::sad_pt;

/// Calls that take a path and change nothing, unless their flags say so.
const LOOKING: [&str; 9] = [
    "open",
    "openat",
    "access",
    "stat",
    "lstat",
    "statx",
    "statfs",
    "newfstatat",
    "readlink",
];

/// What strace saw besides reading files, writing in `state`, listening and connecting to `peers`.
pub fn unasked_calls<'a>(log: &'a str, state: &Path, peers: &[SocketAddr]) -> BTreeSet<&'a str> {
    let written = |peer: &SocketAddr| {
        format!(
            "htons({}), sin_addr=inet_addr(\"{}\")",
            peer.port(),
            peer.ip()
        )
    };
    // Each line starts with a thread's number.
    let calls = log
        .lines()
        .filter_map(|line| line.split_once(' '))
        .map(|(_, call)| call.trim());
    let is_asked_for = |call: &&str| {
        let writes = ["O_WRONLY", "O_RDWR", "O_CREAT"]
            .iter()
            .any(|flag| call.contains(flag));
        let mut paths = call.split('"').skip(1).step_by(2);
        match call.split('(').next().unwrap() {
            _ if call.starts_with("<...") => true,
            "execve" => paths.next() == sad_pt().to_str(),
            "socket" => call.starts_with("socket(AF_INET, SOCK_STREAM"),
            "bind" => call.contains("127.0.0.1"),
            "connect" => peers.iter().any(|peer| call.contains(&written(peer))),
            name if LOOKING.contains(&name) && !writes => true,
            _ => paths.all(|path| Path::new(path).starts_with(state)),
        }
    };
    calls.filter(|call| !is_asked_for(call)).collect()
}
