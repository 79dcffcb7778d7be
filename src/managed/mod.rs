//! The process as tor starts it: read the environment, report a method, serve until told to stop.

#[cfg(feature = "bridge")]
mod bridge;
#[cfg(feature = "bridge")]
pub(crate) mod key_file;
#[cfg(feature = "bridge")]
mod key_keeper;
#[cfg(not(feature = "bridge"))]
mod no_bridge;
#[cfg(feature = "bridge")]
mod old_keys;
#[cfg(feature = "bridge")]
pub(crate) mod rotation;

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::process::ExitCode;

use crate::proxy::client::{ClientProxy, Route};
use crate::pt::TRANSPORT;
use crate::pt::control::Line;
use crate::pt::env::{EnvError, Environment, RoleEnvironment, Variables};
use crate::pt::shutdown::{Running, Shutdown};
use crate::pt::state::StateFolder;
use crate::pt::upstream::Upstream;
use crate::quota::Meters;
use crate::status::{self, Role};
use crate::{proxy, pt};
#[cfg(not(feature = "bridge"))]
use no_bridge as bridge;

/// Threads for handshakes, the disk and name look-ups. Links have threads of their own.
const HELPER_THREADS: usize = 4;

/// Runs the transport for the tor or arti that started this process.
pub fn run() -> ExitCode {
    pt::log::install();
    let variables = Variables::new(std::env::vars_os());
    match variables.offers_our_version() {
        Ok(true) => Line::Version.send(),
        Ok(false) => {
            Line::VersionError.send();
            return ExitCode::FAILURE;
        }
        Err(error) => {
            Line::EnvError(&error.to_string()).send();
            return ExitCode::FAILURE;
        }
    }
    let arguments = pt::command_line::check(std::env::args_os().skip(1));
    let outcome = match arguments.and_then(|()| variables.environment()) {
        Ok(environment) => run_in_runtime(environment),
        Err(error) => Ok(refuse_environment(&error)),
    };
    outcome.unwrap_or_else(|error| {
        tracing::error!("cannot start: {error}; check tor's limits on threads and open files");
        ExitCode::FAILURE
    })
}

fn refuse_environment(error: &EnvError) -> ExitCode {
    // After VERSION, tor does not show the text of ENV-ERROR.
    tracing::error!("{error}");
    Line::EnvError(&error.to_string()).send();
    ExitCode::FAILURE
}

fn run_in_runtime(environment: Environment) -> io::Result<ExitCode> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .max_blocking_threads(HELPER_THREADS)
        .build()?;
    let outcome = runtime.block_on(serve(environment));
    runtime.shutdown_background();
    outcome
}

async fn serve(environment: Environment) -> io::Result<ExitCode> {
    let Environment {
        role,
        wanted,
        wants_others,
        exit_on_stdin_close,
        outbound,
    } = environment;
    let shutdown = Shutdown::watch(exit_on_stdin_close)?;
    Line::Implementation.send();
    if wants_others {
        tracing::warn!(
            "tor expects other transports from sad-pt, which has only {TRANSPORT}; their bridges \
             would not be protected, so name only {TRANSPORT} on sad-pt's plugin line"
        );
    }
    let meters = match &role {
        RoleEnvironment::Client { state, .. } => Meters::new(state.clone(), "client"),
        RoleEnvironment::Bridge(bridge) => Meters::new(Some(bridge.state.clone()), "bridge"),
    };
    match role {
        RoleEnvironment::Client { proxy, state } => {
            let proxy = match proxy.as_deref().map(str::parse::<Upstream>).transpose() {
                Ok(proxy) => proxy.inspect(|_| Line::ProxyDone.send()),
                Err(error) => {
                    tracing::error!("cannot use tor's proxy: {error}; correct it in the torrc");
                    Line::ProxyError(&error.to_string()).send();
                    return Ok(ExitCode::FAILURE);
                }
            };
            if wanted {
                let state = state.and_then(|path| StateFolder::open(&path).ok());
                match start_client(
                    Route { proxy, outbound },
                    state,
                    &meters,
                    shutdown.running(),
                ) {
                    Ok(address) => Line::ClientMethod(address).send(),
                    Err(error) => {
                        let text = format!("cannot open a SOCKS port on loopback: {error}");
                        tracing::error!("{text}");
                        Line::ClientMethodError(&text).send();
                    }
                }
            }
            Line::ClientMethodsDone.send();
        }
        RoleEnvironment::Bridge(environment) => {
            if wanted {
                match bridge::start(environment, outbound, &meters, shutdown.running()) {
                    Ok((address, key)) => Line::ServerMethod(address, &key.encode()).send(),
                    Err(error) => {
                        tracing::error!("{error}");
                        Line::ServerMethodError(&error.to_string()).send();
                    }
                }
            }
            Line::ServerMethodsDone.send();
        }
    }
    // Also after a method error: tor would start an exited transport again every second.
    shutdown.wait().await;
    meters.settle();
    Ok(ExitCode::SUCCESS)
}

fn start_client(
    route: Route,
    state: Option<StateFolder>,
    meters: &Meters,
    running: Running,
) -> io::Result<SocketAddr> {
    let listener = proxy::listen((Ipv4Addr::LOCALHOST, 0).into())?;
    let address = listener.local_addr()?;
    if let Some(state) = &state {
        tokio::spawn(status::publish(state.clone(), Role::Client));
    }
    tokio::spawn(ClientProxy::new(route, state, meters.clone()).serve(listener, running));
    Ok(address)
}
