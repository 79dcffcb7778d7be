//! `sad-pt connect`: a local SOCKS port into Tor, for someone who has no tor.

use std::error::Error;
use std::io::{self, Write};
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;
use std::{env, fs};

use arti_client::config::pt::TransportConfigBuilder;
use arti_client::config::{BoolOrAuto, CfgPath, TorClientConfigBuilder};
use arti_client::isolation::IsolationHelper;
use arti_client::{ErrorKind, HasKind, StreamPrefs, TorClient, TorClientConfig};
use futures_util::StreamExt;
use tokio::io::copy_bidirectional;
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{sleep, timeout};
use tor_rtcompat::PreferredRuntime;
use tracing::Level;
use tracing_subscriber::filter::dynamic_filter_fn;
use tracing_subscriber::layer::SubscriberExt;

use super::pasted::{FullLine, LineArgs};
use crate::proxy::client::Route;
use crate::pt::TRANSPORT;
use crate::pt::socks::{self, Reply};
use crate::pt::target::Target;
use crate::pt::upstream::Upstream;
use sad_proto::defense::Profile;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);

/// Whether programs are being served, so that Arti's messages could name their sites.
static SERVING: AtomicBool = AtomicBool::new(false);

type ArtiClient = Arc<TorClient<PreferredRuntime>>;

/// The flags of `sad-pt connect`.
#[derive(clap::Args)]
#[command(mut_arg("words", |line| line.required(true)))]
pub struct Args {
    #[command(flatten)]
    line: LineArgs,
    /// The SOCKS5 port, on 127.0.0.1; 0 takes any free one
    #[arg(long, default_value_t = 9250)]
    port: u16,
    /// Reach the bridge through this proxy, such as socks5://127.0.0.1:1080
    #[arg(long, value_name = "URL")]
    proxy: Option<String>,
    /// Where the Tor directory and state are kept [default: .sad-pt in your home folder]
    #[arg(long, value_name = "FOLDER")]
    data_dir: Option<PathBuf>,
    /// Arti's settings, as for a private network; its bridges and folders are not used
    #[arg(long, value_name = "FILE")]
    arti_config: Option<PathBuf>,
}

/// Serves until Ctrl-C.
pub fn run(args: Args) -> Result<(), Box<dyn Error>> {
    let line = args.line.read()?.ok_or("give a bridge line")?;
    let data_dir = args
        .data_dir
        .or_else(|| Some(env::home_dir()?.join(".sad-pt")))
        .ok_or("name a folder with --data-dir")?;
    let data_dir = std::path::absolute(data_dir)?;
    let mut config = configure(&line, &data_dir, args.arti_config.as_deref())?;
    let route = route(&mut config, args.proxy)?;
    let config = config.build()?;
    let _sole_route = crate::status::vouch_for_sole_route(&data_dir);
    show_warnings();
    // It fails only if a provider is installed already.
    #[allow(
        deprecated,
        reason = "the post-quantum provider is a second C library to build"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
    tokio::runtime::Runtime::new()?.block_on(async {
        tokio::select! {
            outcome = serve(&line, route, config, args.port) => outcome,
            _ = tokio::signal::ctrl_c() => Ok(()),
        }
    })
}

fn configure(
    line: &FullLine,
    data_dir: &Path,
    file: Option<&Path>,
) -> Result<TorClientConfigBuilder, Box<dyn Error>> {
    if line.fingerprint.is_none() {
        return Err(
            "this command needs the bridge's fingerprint; ask its operator for the whole line"
                .into(),
        );
    }
    let mut config = match file {
        Some(path) => {
            let read = || Ok::<_, Box<dyn Error>>(toml::from_str(&fs::read_to_string(path)?)?);
            read().map_err(|error| format!("{}: {error}", path.display()))?
        }
        None => TorClientConfigBuilder::default(),
    };
    config
        .storage()
        .state_dir(CfgPath::new_literal(data_dir))
        .cache_dir(CfgPath::new_literal(data_dir.join("cache")));
    let mut transport = TransportConfigBuilder::default();
    transport
        .protocols(vec![TRANSPORT.parse()?])
        .path(CfgPath::new_literal(env::current_exe()?));

    // Whatever the file said, this bridge is the only way out.
    let bridges = config.bridges();
    bridges.enabled(BoolOrAuto::Explicit(true));
    *bridges.bridges() = vec![line.to_string().parse()?];
    *bridges.transports() = vec![transport];
    Ok(config)
}

/// Our own trial handshake must take the same proxy as Arti, whether the flag or the file named it.
fn route(
    config: &mut TorClientConfigBuilder,
    flag: Option<String>,
) -> Result<Route, Box<dyn Error>> {
    if let Some(url) = flag {
        // Arti would take an empty one for no proxy.
        url.parse::<Upstream>()?;
        let mut channel = toml::Table::try_from(&*config.channel())?;
        channel.insert("outbound_proxy".into(), url.into());
        *config.channel() = channel.try_into()?;
    }
    let channel = config.channel().build()?;
    let url = channel.outbound_proxy().map(ToString::to_string);
    Ok(Route {
        proxy: url.as_deref().map(str::parse).transpose()?,
        ..Route::default()
    })
}

/// Arti's warnings say why a bootstrap stalls. After it, only the transport's lines are shown.
fn show_warnings() {
    let printer = tracing_subscriber::fmt::layer()
        .without_time()
        .with_target(false)
        .with_ansi(false)
        .with_writer(io::stderr);
    let wanted = dynamic_filter_fn(|event, _| {
        *event.level() <= Level::WARN
            && (!SERVING.load(Relaxed) || event.target().starts_with("tor_ptmgr"))
    })
    .with_max_level_hint(Level::WARN);
    let subscriber = tracing_subscriber::registry().with(printer).with(wanted);
    // It fails only if the embedding program has a subscriber of its own.
    let _ = tracing::subscriber::set_global_default(subscriber);
}

async fn serve(
    line: &FullLine,
    route: Route,
    config: TorClientConfig,
    port: u16,
) -> Result<(), Box<dyn Error>> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
        .await
        .map_err(|error| {
            format!("cannot listen on port {port}: {error}; choose another with --port")
        })?;
    // Arti would retry a bridge that refuses us for ever, and never say why.
    route
        .dial(&Target::Address(line.address), &line.arguments)
        .await?;
    let profile = line.arguments.terms.profile;
    writeln!(io::stderr(), "The bridge accepts {profile}")?;
    if matches!(profile, Profile::Paper { .. }) {
        writeln!(
            io::stderr(),
            "Warning: profile=paper does not stop an attacker who retrains"
        )?;
    }

    let tor = TorClient::builder()
        .config(config)
        .create_unbootstrapped_async()
        .await
        .map_err(with_causes)?;
    tokio::select! {
        outcome = tor.bootstrap() => outcome.map_err(with_causes)?,
        () = show_progress(&tor) => return Err("the Tor client stopped".into()),
    }
    SERVING.store(true, Relaxed);
    writeln!(io::stdout(), "Ready: socks5h://{}", listener.local_addr()?)?;
    loop {
        match listener.accept().await {
            Ok((stream, _)) => drop(tokio::spawn(carry(Arc::clone(&tor), stream))),
            // Out of descriptors, most likely; some will come back.
            Err(_) => sleep(Duration::from_millis(100)).await,
        }
    }
}

/// Arti's own message names only the kind of failure.
fn with_causes(error: arti_client::Error) -> String {
    let chain = std::iter::successors(Some(&error as &dyn Error), |&error| error.source());
    chain
        .map(ToString::to_string)
        .collect::<Vec<_>>()
        .join(": ")
}

async fn show_progress(tor: &ArtiClient) {
    let (mut events, mut shown) = (tor.bootstrap_events(), String::new());
    while let Some(status) = events.next().await {
        let obstacle = status.blocked().map_or(String::new(), |blockage| {
            format!(" ({})", blockage.message())
        });
        let text = format!(
            "Connecting to Tor: {:.0}%{obstacle}",
            (status.as_frac() * 20.0).floor() * 5.0
        );
        if text != shown {
            let _ = writeln!(io::stderr(), "{text}");
            shown = text;
        }
    }
}

/// As in tor, streams with different SOCKS credentials never share a circuit.
#[derive(Clone, Debug)]
struct IsolationKey(String);

impl IsolationHelper for IsolationKey {
    fn compatible_same_type(&self, other: &Self) -> bool {
        self.0 == other.0
    }

    fn join_same_type(&self, other: &Self) -> Option<Self> {
        self.compatible_same_type(other).then(|| self.clone())
    }
}

async fn carry(tor: ArtiClient, mut local: TcpStream) -> io::Result<()> {
    local.set_nodelay(true)?;
    let request = timeout(REQUEST_TIMEOUT, socks::accept(&mut local))
        .await?
        .map_err(io::Error::other)?;
    let (host, port) = match &request.target {
        Target::Address(address) => (address.ip().to_string(), address.port()),
        Target::Name(name, port) => (name.as_str().to_owned(), *port),
    };
    let mut preferences = StreamPrefs::new();
    preferences.set_isolation(IsolationKey(request.arguments));
    match tor.connect_with_prefs((host, port), &preferences).await {
        Ok(mut remote) => {
            socks::answer(&mut local, Reply::Succeeded).await?;
            copy_bidirectional(&mut local, &mut remote)
                .await
                .map(|_| ())
        }
        Err(error) => {
            let reply = match error.kind() {
                ErrorKind::RemoteConnectionRefused => Reply::ConnectionRefused,
                ErrorKind::RemoteHostNotFound | ErrorKind::RemoteHostResolutionFailed => {
                    Reply::HostUnreachable
                }
                ErrorKind::ExitTimeout | ErrorKind::RemoteNetworkTimeout => Reply::TimedOut,
                ErrorKind::ExitPolicyRejected | ErrorKind::ForbiddenStreamTarget => {
                    Reply::NotAllowed
                }
                _ => Reply::GeneralFailure,
            };
            socks::answer(&mut local, reply).await
        }
    }
}
