//! Starting a bridge: settings, models, key, port and bridge line.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use super::key_file::KeyFileError;
use super::key_keeper::KeyKeeper;
use crate::proxy::{self, bridge::BridgeProxy};
use crate::pt::TRANSPORT;
use crate::pt::env::{BridgeEnvironment, OrPort, Outbound};
use crate::pt::shutdown::Running;
use crate::pt::state::StateFolder;
use crate::settings::{BridgeSettings, SettingsError};
use crate::status;
use sad_infer::{ModelError, Models};
use sad_proto::link::PublicKey;

const BRIDGE_LINE_FILE: &str = "bridgeline.txt";

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(transparent)]
    Settings(#[from] SettingsError),
    #[error(transparent)]
    Models(#[from] ModelError),
    #[error(
        "cannot create the state folder: {0}; check that tor's user may write to its DataDirectory"
    )]
    State(io::Error),
    #[error(transparent)]
    Key(#[from] KeyFileError),
    #[error("cannot listen on port {port}: {cause}; {}", listen_remedy(.cause))]
    Listen { port: u16, cause: io::Error },
    #[error("cannot start: {0}; check tor's limits on threads and open files")]
    System(#[from] io::Error),
}

/// Returns where the bridge listens, and its key.
pub fn start(
    environment: BridgeEnvironment,
    outbound: Outbound,
    running: Running,
) -> Result<(SocketAddr, PublicKey), StartError> {
    let BridgeEnvironment {
        state,
        listen,
        options,
        tor,
    } = environment;
    let settings = BridgeSettings::from_options(&options)?;
    let models = Models::load(&settings.models)?;
    if let Some(notice) = models.custom_menus_notice() {
        tracing::warn!("{notice}");
    }
    let state = StateFolder::open(&state).map_err(StartError::State)?;
    let keeper = KeyKeeper::open(state.clone())?;
    let keys = Arc::clone(&keeper.ring);
    let listener = proxy::listen(listen).map_err(|cause| StartError::Listen {
        port: listen.port(),
        cause,
    })?;
    let (address, public) = (listener.local_addr()?, *keys.current().public());
    warn_of_doubtful_addresses(listen, &tor);
    write_bridge_line(&state, address, &public);
    let folder = state.clone();
    tokio::spawn(keeper.follow(move |key| write_bridge_line(&folder, address, key)));
    tokio::spawn(status::publish(
        state.clone(),
        Some(models.backend().to_string()),
    ));
    let bridge = BridgeProxy::new(keys, models, &settings, state, tor, outbound)?;
    tokio::spawn(bridge.serve(listener, running));
    Ok((address, public))
}

fn listen_remedy(cause: &io::Error) -> &'static str {
    match cause.kind() {
        io::ErrorKind::PermissionDenied => {
            "tor's user may not open a port under 1024: use a higher one and redirect the low one \
             to it, lower net.ipv4.ip_unprivileged_port_start, or give sad-pt cap_net_bind_service \
             with setcap and set NoNewPrivileges=no in an override of tor's unit"
        }
        io::ErrorKind::AddrInUse => "stop what uses it, or change ServerTransportListenAddr",
        _ => "give ServerTransportListenAddr an address of this machine, or 0.0.0.0",
    }
}

fn warn_of_doubtful_addresses(listen: SocketAddr, tor: &OrPort) {
    if listen.port() == 0 {
        tracing::warn!(
            "listening on a random port, which a firewall may block; set ServerTransportListenAddr"
        );
    }
    if proxy::is_private(listen.ip()) {
        tracing::warn!(
            "listening on a private address, which clients on the internet cannot reach; use \
             0.0.0.0 in ServerTransportListenAddr, and forward the port if behind NAT"
        );
    }
    if matches!(tor, OrPort::Extended(port, _) if !port.ip().is_loopback()) {
        tracing::warn!(
            "the ExtORPort is not on loopback, so clients' addresses cross the network in the \
             clear; set ExtORPort auto"
        );
    }
}

fn write_bridge_line(state: &StateFolder, address: SocketAddr, key: &PublicKey) {
    let address = if address.ip().is_unspecified() {
        format!("<ADDRESS>:{}", address.port())
    } else {
        address.to_string()
    };
    let text = format!(
        "# The line for your users' torrc. sad-pt writes this file at each start.\n\
         # <ADDRESS> is this bridge's public address. <FINGERPRINT> is the 40 digits\n\
         # in the file 'fingerprint' in tor's DataDirectory.\n\n\
         Bridge {TRANSPORT} {address} <FINGERPRINT> key={}\n",
        key.encode()
    );
    if let Err(error) = state.replace(BRIDGE_LINE_FILE, text.as_bytes()) {
        let path = state.path(BRIDGE_LINE_FILE);
        tracing::warn!(
            "cannot write {} ({}); make the folder writable, or free some space",
            path.display(),
            error.kind()
        );
    }
}
