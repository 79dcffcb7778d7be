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
use crate::pt::control::Line;
use crate::pt::env::{EnvError, Environment, RoleEnvironment, Variables};
use crate::pt::shutdown::{Running, Shutdown};
use crate::pt::state::StateFolder;
use crate::pt::upstream::Upstream;
use crate::{proxy, pt, status};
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
    let outcome = match variables.environment() {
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
        exit_on_stdin_close,
        outbound,
    } = environment;
    let shutdown = Shutdown::watch(exit_on_stdin_close)?;
    Line::Implementation.send();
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
                if let Some(Ok(state)) = state.as_deref().map(StateFolder::open) {
                    tokio::spawn(status::publish(state, None));
                }
                match start_client(Route { proxy, outbound }, shutdown.running()) {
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
                match bridge::start(environment, outbound, shutdown.running()) {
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
    Ok(ExitCode::SUCCESS)
}

fn start_client(route: Route, running: Running) -> io::Result<SocketAddr> {
    let listener = proxy::listen((Ipv4Addr::LOCALHOST, 0).into())?;
    let address = listener.local_addr()?;
    tokio::spawn(ClientProxy::new(route).serve(listener, running));
    Ok(address)
}
