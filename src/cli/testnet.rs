//! `sad-pt testnet`: the private network, for other programs to drive.

use std::collections::BTreeMap;
use std::error::Error;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::net::{Ipv4Addr, SocketAddr};
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};
use std::{env, thread};

use serde_json::json;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::oneshot;

use sad_infer::ModelSettings;
use sad_proto::defense::Profile;
use sad_testnet::{
    Access, BridgeNode, BridgeOptions, ClientNode, ClientOptions, Network, NetworkOptions,
    Programs, Shape,
};

/// Enough for several pairs of conflux legs that share only their exit.
const RELAYS_FOR_DEFAULTS: u8 = 7;

/// The flags of `sad-pt testnet`.
#[derive(clap::Args)]
pub struct Args {
    /// tor, with tor-gencert beside it [default: $SAD_PT_TOR, else the one on PATH]
    #[arg(long, value_name = "PROGRAM")]
    tor: Option<PathBuf>,
    /// An empty folder in which the nodes' files stay [default: a temporary one]
    #[arg(long, value_name = "FOLDER")]
    dir: Option<PathBuf>,
    /// The sad-pt that bridge and clients run [default: this one]
    #[arg(long, value_name = "PROGRAM")]
    transport: Option<PathBuf>,
    /// Relays beside the authority [default: 2, or 7 with --tor-defaults]
    #[arg(long, value_name = "COUNT", value_parser = clap::value_parser!(u8).range(2..))]
    relays: Option<u8>,
    /// Leave the clients' conflux and learned circuit timeout on
    #[arg(long)]
    tor_defaults: bool,
    /// Give each client a control socket
    #[arg(long)]
    control: bool,
    /// Start a bridge that reaches relays through a proxy at this port of 127.0.0.1 (tor's
    /// TCPProxy); with several, the clients take the bridges in turn
    #[arg(long = "bridge-via", value_name = "PORT")]
    proxy_ports: Vec<u16>,
    /// One-way delay of each connection to a relay
    #[arg(long, value_name = "MS", default_value_t = 0)]
    relay_delay: u16,
    /// One-way delay between each client and the bridge
    #[arg(long, value_name = "MS", default_value_t = 0)]
    link_delay: u16,
    /// The most that each client's link carries in each direction, in kbit/s
    #[arg(long, value_name = "KBIT")]
    link_rate: Option<NonZeroU32>,
    /// obfs4proxy, so that the bridge serves obfs4 too
    #[arg(long, value_name = "PROGRAM")]
    obfs4: Option<PathBuf>,
    /// Add a client: sad, obfs4, plain, or bridge-line arguments such as "profile=paper"
    #[arg(long = "client", value_name = "ROUTE", value_parser = access)]
    clients: Vec<Access>,
    /// A further setting of the bridge's transport
    #[arg(long = "setting", value_name = "KEY=VALUE", value_parser = setting)]
    settings: Vec<String>,
    #[command(flatten)]
    models: ModelSettings,
}

fn access(text: &str) -> Result<Access, String> {
    let mut given = match text {
        "obfs4" => return Ok(Access::Obfs4),
        "plain" => return Ok(Access::Plain),
        "sad" => BTreeMap::new(),
        _ => text
            .split_whitespace()
            .map(|word| word.split_once('=').unwrap_or((word, "")))
            .collect(),
    };
    let [profile, level, injection_rate, head_rate] =
        ["profile", "level", "injection-rate", "head-rate"].map(|key| given.remove(key));
    if !given.is_empty() {
        return Err(
            "use sad, obfs4, plain, or the arguments profile, level, injection-rate and head-rate"
                .into(),
        );
    }
    Profile::from_args(profile, level, injection_rate, head_rate)
        .map(Access::Sad)
        .map_err(|error| error.to_string())
}

fn setting(text: &str) -> Result<String, &'static str> {
    let fits = text.contains('=') && !text.contains(|c: char| c.is_whitespace() || c == '#');
    fits.then(|| text.to_owned())
        .ok_or("a torrc takes KEY=VALUE with neither a space nor a #")
}

/// Prints the network's endpoints as one line of JSON once it is ready.
pub fn run(args: Args) -> Result<(), Box<dyn Error>> {
    let (closed, on_close) = oneshot::channel::<()>();
    thread::spawn(move || {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        drop(closed);
    });
    until_interrupted(async {
        tokio::select! {
            outcome = serve(args) => outcome,
            _ = on_close => Ok(()),
        }
    })?;
    Ok(())
}

/// Runs `work`, or gives `None` on a signal to stop. Either way all that it owns is dropped.
pub(super) fn until_interrupted<T>(
    work: impl Future<Output = Result<T, Box<dyn Error>>>,
) -> Result<Option<T>, Box<dyn Error>> {
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?
        .block_on(async {
            let mut interrupt = signal(SignalKind::interrupt())?;
            let mut terminate = signal(SignalKind::terminate())?;
            let mut hangup = signal(SignalKind::hangup())?;
            tokio::select! {
                outcome = work => outcome.map(Some),
                _ = interrupt.recv() => Ok(None),
                _ = terminate.recv() => Ok(None),
                _ = hangup.recv() => Ok(None),
            }
        })
}

async fn serve(args: Args) -> Result<(), Box<dyn Error>> {
    let transport = args.transport.map_or_else(env::current_exe, Ok)?;
    let programs = Programs::find(args.tor.as_deref(), &transport)?;
    let progress = |step: &str| eprintln!("{step}");
    let options = NetworkOptions {
        relay_delay: Duration::from_millis(args.relay_delay.into()),
        folder: args.dir,
    };
    let relays = args.relays.unwrap_or(match args.tor_defaults {
        true => RELAYS_FOR_DEFAULTS,
        false => Network::FEWEST_RELAYS,
    });
    let mut network =
        Network::boot_with_relays(programs.clone(), &options, relays, progress).await?;
    network.configure_clients(ClientOptions {
        tor_defaults: args.tor_defaults,
        control: args.control,
    });
    let network = Arc::new(network);

    progress("Starting the bridge");
    let options = BridgeOptions {
        models: args.models,
        settings: args.settings,
        obfs4: args.obfs4,
        via: None,
    };
    let bridges = start_bridges(&network, &options, &args.proxy_ports).await?;
    let bridge = &bridges[0];

    progress("Starting the clients");
    let link = Shape {
        delay: Duration::from_millis(args.link_delay.into()),
        kbit: args.link_rate,
        ..Shape::default()
    };
    let start = |(access, bridge)| {
        let (network, bridge) = (Arc::clone(&network), Arc::clone(bridge));
        tokio::spawn(async move { network.add_client(&bridge, access, link).await })
    };
    let (mut clients, mut endpoints) = (Vec::new(), Vec::new());
    let wanted = args.clients.into_iter().zip(bridges.iter().cycle());
    for starting in wanted.map(start).collect::<Vec<_>>() {
        let client = starting.await??;
        let tap = client.folder().join("tap");
        endpoints.push(json!({
            "socks": client.socks(),
            "control": client.control(),
            "folder": client.folder(),
            "tap": tap,
        }));
        clients.push((client, BufWriter::new(File::create(tap)?)));
    }
    let ready = json!({
        "tor": programs.tor.to_string_lossy(),
        "client_torrc": network.client_lines(),
        "authority": network.authority(),
        "bridge_folder": bridge.folder(),
        "bridges": { "sad": bridge.line(), "obfs4": bridge.obfs4_line() },
        "clients": endpoints,
    });
    writeln!(io::stdout(), "{ready}")?;
    loop {
        for (client, file) in &mut clients {
            save_sightings(client, file)?;
        }
        tokio::time::sleep(Duration::from_millis(250)).await;
    }
}

/// One behind each proxy, or a single one with none.
async fn start_bridges(
    network: &Arc<Network>,
    options: &BridgeOptions,
    proxy_ports: &[u16],
) -> Result<Vec<Arc<BridgeNode>>, Box<dyn Error>> {
    let start = |place| {
        let (network, mut options) = (Arc::clone(network), options.clone());
        let port: Option<&u16> = proxy_ports.get(place);
        options.via = port.map(|&port| SocketAddr::from((Ipv4Addr::LOCALHOST, port)));
        tokio::spawn(async move { network.add_bridge(&options).await })
    };
    let mut bridges = Vec::new();
    for starting in (0..proxy_ports.len().max(1)).map(start).collect::<Vec<_>>() {
        bridges.push(Arc::new(starting.await??));
    }
    Ok(bridges)
}

/// One line each: Unix time, then bytes, negative when they go to the client.
fn save_sightings(client: &ClientNode, file: &mut impl Write) -> Result<(), Box<dyn Error>> {
    for sighting in client.tap().take() {
        let time = (SystemTime::now() - sighting.time.elapsed()).duration_since(UNIX_EPOCH)?;
        let sign = if sighting.upstream { "" } else { "-" };
        writeln!(file, "{:.6}\t{sign}{}", time.as_secs_f64(), sighting.bytes)?;
    }
    Ok(file.flush()?)
}
