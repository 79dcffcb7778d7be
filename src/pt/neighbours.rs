//! The other transports that our tor runs, as far as Linux shows them.
//!
//! tor starts a client's transport only if a Bridge line needs it, so each is a way around us.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use super::TRANSPORT;
use super::state::StateFolder;

/// The process that started this one, where its other children can be seen.
pub fn parent() -> Option<u32> {
    #[cfg(target_os = "linux")]
    return Some(std::os::unix::process::parent_id());
    #[cfg(not(target_os = "linux"))]
    None
}

/// What to tell the user, if the process `tor` runs another transport with this state folder.
pub fn bypass(tor: u32, state: &StateFolder) -> Option<String> {
    let children = fs::read_to_string(format!("/proc/{tor}/task/{tor}/children")).ok()?;
    let ours = state.folder().canonicalize().ok()?;
    let others: BTreeSet<String> = (children.split_whitespace())
        .filter_map(|child| other_transports(child, &ours))
        .collect();
    (!others.is_empty()).then(|| {
        format!(
            "tor also runs a transport for {}, whose traffic goes around sad-pt unprotected; \
             remove every Bridge line that is not `{TRANSPORT}`, and restart tor",
            Vec::from_iter(others).join(" and ")
        )
    })
}

fn other_transports(process: &str, state: &Path) -> Option<String> {
    let environment = fs::read(format!("/proc/{process}/environ")).ok()?;
    let environment = String::from_utf8_lossy(&environment);
    let variable = |name| (environment.split('\0')).find_map(|entry| entry.strip_prefix(name));
    let names = variable("TOR_PT_CLIENT_TRANSPORTS=")?;
    let folder = Path::new(variable("TOR_PT_STATE_LOCATION=")?);
    let is_ours = names
        .split(',')
        .any(|name| [TRANSPORT, "*"].contains(&name));
    (!is_ours && folder.canonicalize().ok()? == state).then(|| names.to_owned())
}
