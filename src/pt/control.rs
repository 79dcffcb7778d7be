//! The lines that tor reads from our standard output.

use std::fmt;
use std::io::Write;
use std::net::SocketAddr;

use super::TRANSPORT;

/// Free text is cut here, so that a line stays one atomic write to a pipe.
const MAX_TEXT: usize = 1500;

/// One line to tor. Free text in it can never end the line or its quotes.
#[derive(Debug)]
pub enum Line<'a> {
    /// We speak version 1.
    Version,
    /// tor offered no version that we speak.
    VersionError,
    /// The environment is unusable.
    EnvError(&'a str),
    /// Our name and release, for the bridge's descriptor.
    Implementation,
    /// The upstream proxy will be used.
    ProxyDone,
    /// The upstream proxy cannot be used.
    ProxyError(&'a str),
    /// The client's SOCKS port.
    ClientMethod(SocketAddr),
    /// The client cannot start.
    ClientMethodError(&'a str),
    /// The client's configuration is over.
    ClientMethodsDone,
    /// The bridge's port and the `key=` of its bridge line.
    ServerMethod(SocketAddr, &'a str),
    /// The bridge cannot start.
    ServerMethodError(&'a str),
    /// The bridge's configuration is over.
    ServerMethodsDone,
    /// A severity and a message for tor's log.
    Log(&'static str, &'a str),
}

impl Line<'_> {
    /// Writes the line. tor closes the pipe as it stops us, so failure is ignored.
    pub fn send(&self) {
        let line = format!("{self}\n");
        let mut stdout = std::io::stdout().lock();
        let _ = stdout.write_all(line.as_bytes());
        let _ = stdout.flush();
    }
}

impl fmt::Display for Line<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Version => write!(f, "VERSION 1"),
            Self::VersionError => write!(f, "VERSION-ERROR no-version"),
            Self::EnvError(text) => write!(f, "ENV-ERROR {}", printable(text)),
            // Older tors and artis insist on TRANSPORT in every STATUS line.
            Self::Implementation => write!(
                f,
                "STATUS TRANSPORT={TRANSPORT} TYPE=version IMPLEMENTATION={} VERSION={}",
                env!("CARGO_PKG_NAME"),
                env!("CARGO_PKG_VERSION")
            ),
            Self::ProxyDone => write!(f, "PROXY DONE"),
            Self::ProxyError(text) => write!(f, "PROXY-ERROR {}", printable(text)),
            Self::ClientMethod(address) => write!(f, "CMETHOD {TRANSPORT} socks5 {address}"),
            Self::ClientMethodError(text) => {
                write!(f, "CMETHOD-ERROR {TRANSPORT} {}", printable(text))
            }
            Self::ClientMethodsDone => write!(f, "CMETHODS DONE"),
            Self::ServerMethod(address, key) => {
                write!(f, "SMETHOD {TRANSPORT} {address} ARGS:key={key}")
            }
            Self::ServerMethodError(text) => {
                write!(f, "SMETHOD-ERROR {TRANSPORT} {}", printable(text))
            }
            Self::ServerMethodsDone => write!(f, "SMETHODS DONE"),
            // arti drops a transport that uses octal escapes, so these two are all.
            Self::Log(severity, text) => {
                let quoted = printable(text).replace('\\', r"\\").replace('"', "\\\"");
                write!(f, "LOG SEVERITY={severity} MESSAGE=\"{quoted}\"")
            }
        }
    }
}

fn printable(text: &str) -> String {
    let words: Vec<_> = text.split_ascii_whitespace().collect();
    let ascii = |c| if (' '..='~').contains(&c) { c } else { '?' };
    words.join(" ").chars().map(ascii).take(MAX_TEXT).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_cannot_forge_a_line() {
        let hostile = "a\"\\\nSMETHODS  DONE\0é";
        assert_eq!(
            Line::Log("error", hostile).to_string(),
            r#"LOG SEVERITY=error MESSAGE="a\"\\ SMETHODS DONE??""#
        );
        assert_eq!(
            Line::EnvError(hostile).to_string(),
            r#"ENV-ERROR a"\ SMETHODS DONE??"#
        );
    }

    #[test]
    fn long_text_is_cut_before_it_is_escaped() {
        let line = Line::Log("info", &"\\".repeat(9999)).to_string();
        assert_eq!(line.matches('\\').count(), 2 * MAX_TEXT);
    }
}
