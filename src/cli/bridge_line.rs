//! `sad-pt bridge-line`: the line to hand to users, from tor's data directory.

use std::error::Error;
use std::fs;
use std::io::{self, IsTerminal, Write};
use std::net::{IpAddr, SocketAddr};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use qrcode::QrCode;
use qrcode::render::unicode::Dense1x2;

use super::ProfileArgs;
use super::pasted::FullLine;
use crate::managed::key_file;
use crate::proxy::{is_private, own_address};
use crate::pt::TRANSPORT;
use crate::pt::state::TOR_DATA_DIRECTORY;
use sad_proto::defense::Profile;

pub(super) const TEMPLATE: &str = "pt_state/sad_bridgeline.txt";
pub(super) const KEY: &str = "pt_state/sad_key";
/// tor empties this file each time that it starts.
const LOCK: &str = "lock";
/// How long tor may take to start the transport, and then to write down its own address.
const TRANSPORT_START: Duration = Duration::from_secs(60);
const ADDRESS_UPDATE: Duration = Duration::from_secs(3);

/// The flags of `sad-pt bridge-line`.
#[derive(clap::Args)]
pub struct Args {
    /// tor's DataDirectory
    #[arg(long, value_name = "FOLDER", default_value = TOR_DATA_DIRECTORY)]
    data_dir: PathBuf,
    /// The public address, and the port if it is forwarded [default: this machine's own]
    #[arg(long, value_name = "IP[:PORT]", value_parser = address)]
    address: Option<(IpAddr, Option<u16>)>,
    /// Also show the line as a QR code
    #[arg(long)]
    qr: bool,
    #[command(flatten)]
    profile: ProfileArgs,
}

fn address(text: &str) -> Result<(IpAddr, Option<u16>), &'static str> {
    let with_port = text
        .parse::<SocketAddr>()
        .map(|address| (address.ip(), Some(address.port())));
    with_port
        .or_else(|_| text.trim_matches(['[', ']']).parse().map(|ip| (ip, None)))
        .ok()
        .filter(|&(ip, port)| !ip.is_unspecified() && port != Some(0))
        .ok_or("give the numeric address that clients dial, such as 192.0.2.7 or [2001:db8::7]:443")
}

/// Prints the line.
pub fn run(args: Args) -> Result<(), Box<dyn Error>> {
    let profile = args.profile.profile()?;
    // systemd calls tor started before tor has started us, and the last run's files may be wrong.
    if Stage::of(&args.data_dir) == Stage::Starting {
        writeln!(io::stderr(), "Waiting for tor to start the bridge")?;
        while Stage::of(&args.data_dir) == Stage::Starting {
            thread::sleep(Duration::from_millis(200));
        }
    }
    let mut line = assemble(&args.data_dir, args.address, own_address().ok(), profile)?;
    if let Some(rotated) = after_rotation(&line, &args.data_dir) {
        line = rotated;
        writeln!(
            io::stderr(),
            "The bridge has not taken up this new key yet; restart tor."
        )?;
    }
    if Stage::of(&args.data_dir) == Stage::NotStarted {
        writeln!(
            io::stderr(),
            "This line is from an earlier run: the bridge did not come up when tor last started. See tor's log."
        )?;
    }
    if is_private(line.address.ip()) {
        writeln!(
            io::stderr(),
            "Nobody on the internet can reach this address; give the public one with --address."
        )?;
    }
    let mut out = io::stdout().lock();
    writeln!(out, "Bridge {line}")?;
    if args.qr {
        // Scanners want dark on light, whatever the terminal's own colours are.
        let (start, end) = if out.is_terminal() {
            ("\x1b[30;107m", "\x1b[0m")
        } else {
            ("", "")
        };
        let code = QrCode::new(line.to_string()).map_err(|error| error.to_string())?;
        for row in code.render::<Dense1x2>().build().lines() {
            writeln!(out, "{start}{row}{end}")?;
        }
    }
    Ok(())
}

/// How far the last start of tor has come.
#[derive(Debug, PartialEq, Eq)]
enum Stage {
    Starting,
    Started,
    NotStarted,
}

impl Stage {
    fn of(folder: &Path) -> Self {
        let age = |name| {
            fs::metadata(folder.join(name))
                .ok()?
                .modified()
                .ok()?
                .elapsed()
                .ok()
        };
        match (age(LOCK), age(TEMPLATE)) {
            (None, _) => Self::Started,
            (Some(tor), Some(ours)) if ours <= tor && ours < ADDRESS_UPDATE => Self::Starting,
            (Some(tor), Some(ours)) if ours <= tor => Self::Started,
            (Some(tor), _) if tor < TRANSPORT_START => Self::Starting,
            _ => Self::NotStarted,
        }
    }
}

/// For a file in tor's DataDirectory that cannot be read.
pub(super) fn remedy(error: &io::Error) -> &'static str {
    match error.kind() {
        io::ErrorKind::PermissionDenied => "run this with sudo",
        _ => {
            "start the bridge first and see tor's log, or name tor's DataDirectory with --data-dir"
        }
    }
}

/// The line with the key file's key, if the bridge has not seen that one yet.
fn after_rotation(line: &FullLine, folder: &Path) -> Option<FullLine> {
    let (old, new) = (
        line.arguments.key,
        *key_file::load(&folder.join(KEY)).ok()?.public(),
    );
    let text = line.to_string().replace(&old.encode(), &new.encode());
    FullLine::from_torrc(&text).ok().filter(|_| new != old)
}

fn assemble(
    folder: &Path,
    address: Option<(IpAddr, Option<u16>)>,
    own_address: Option<IpAddr>,
    profile: Profile,
) -> Result<FullLine, String> {
    let read = |name: &str| {
        let path = folder.join(name);
        fs::read_to_string(&path).map_err(|error| {
            let remedy = remedy(&error);
            format!("cannot read {}: {error}; {remedy}", path.display())
        })
    };
    let prefix = format!("Bridge {TRANSPORT} ");
    let our_line = |text: &str| {
        text.lines()
            .find_map(|line| line.strip_prefix(&prefix))
            .map(str::to_owned)
    };

    let template = our_line(&read(TEMPLATE)?).unwrap_or_default();
    let fingerprint = read("fingerprint")?;
    let mut text = format!("{TRANSPORT} {template}")
        .replace("<ADDRESS>", "0.0.0.0")
        .replace(
            "<FINGERPRINT>",
            fingerprint.split_whitespace().nth(1).unwrap_or("?"),
        );
    if profile != Profile::default() {
        text += &format!(" {profile}");
    }
    let mut line = FullLine::from_torrc(&text).map_err(|_| {
        format!(
            "the files in {} make no bridge line; restart tor, which writes them anew",
            folder.display()
        )
    })?;
    // With its ORPort on loopback, tor knows another address only if the torrc gives one.
    let known_to_tor = || {
        let line = our_line(&read("bridgelines").ok()?)?;
        let address: SocketAddr = line.split(' ').next()?.parse().ok()?;
        Some(address.ip()).filter(|ip| !ip.is_unspecified() && !ip.is_loopback())
    };
    let listening = Some(line.address.ip()).filter(|ip| !ip.is_unspecified());
    let found = || Some((listening.or_else(known_to_tor).or(own_address)?, None));
    let (ip, port) = address
        .or_else(found)
        .ok_or("this bridge's public address is not known; give it with --address")?;
    line.address = SocketAddr::new(ip, port.unwrap_or(line.address.port()));
    Ok(line)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cli::pasted::tests::clean_line;
    use sad_proto::defense::Level;

    #[test]
    fn files_from_before_tors_last_start_are_not_trusted() {
        for (tor_age, our_age, stage) in [
            (5, None, Stage::Starting),
            (5, Some(9000), Stage::Starting),
            (5, Some(0), Stage::Starting),
            (20, Some(15), Stage::Started),
            (600, None, Stage::NotStarted),
            (600, Some(9000), Stage::NotStarted),
        ] {
            let folder = tempfile::tempdir().unwrap();
            fs::create_dir(folder.path().join("pt_state")).unwrap();
            for (name, age) in [(LOCK, Some(tor_age)), (TEMPLATE, our_age)] {
                let Some(age) = age else { continue };
                let time = std::time::SystemTime::now() - Duration::from_secs(age);
                let file = fs::File::create(folder.path().join(name)).unwrap();
                file.set_modified(time).unwrap();
            }
            assert_eq!(Stage::of(folder.path()), stage, "{tor_age} {our_age:?}");
        }
    }

    #[test]
    fn the_address_is_the_flags_or_the_listeners_or_tors_or_the_machines() {
        let folder = tempfile::tempdir().unwrap();
        let write = |name: &str, text: String| fs::write(folder.path().join(name), text).unwrap();
        let line = |flag: Option<&str>| {
            assemble(
                folder.path(),
                flag.map(|text| address(text).unwrap()),
                None,
                Profile::default(),
            )
            .map(|line| line.to_string())
        };
        assert!(line(None).unwrap_err().contains("start the bridge first"));

        let (clean, fingerprint) = (clean_line().replace(" level=strong", ""), "4A".repeat(20));
        let template = clean
            .replace("192.0.2.7", "<ADDRESS>")
            .replace(&fingerprint, "<FINGERPRINT>");
        fs::create_dir(folder.path().join("pt_state")).unwrap();
        write(
            "pt_state/sad_bridgeline.txt",
            format!("# A note.\n\nBridge {template}\n"),
        );
        write("fingerprint", format!("Unnamed {fingerprint}\n"));
        write(
            "bridgelines",
            format!("Bridge {}\n", clean.replace("192.0.2.7", "127.0.0.1")),
        );
        assert!(line(None).unwrap_err().contains("--address"));
        assert!(address("0.0.0.0").is_err() && address("192.0.2.7:0").is_err());
        let own = "192.0.2.8".parse().ok();
        let with_own = || {
            assemble(folder.path(), None, own, Profile::default())
                .unwrap()
                .address
                .to_string()
        };
        assert_eq!(with_own(), "192.0.2.8:8443");
        assert_eq!(
            line(Some("2001:db8::7")),
            Ok(clean.replace("192.0.2.7", "[2001:db8::7]"))
        );
        assert_eq!(
            line(Some("192.0.2.7:443")),
            Ok(clean.replace("8443", "443"))
        );

        write(
            "bridgelines",
            format!("Bridge obfs4 192.0.2.9:1 x\nBridge {clean}\n"),
        );
        assert_eq!(line(None), Ok(clean));
        assert_eq!(with_own(), "192.0.2.7:8443");
        write(
            TEMPLATE,
            format!("Bridge {}\n", template.replace("<ADDRESS>", "192.0.2.6")),
        );
        assert_eq!(with_own(), "192.0.2.6:8443");
        let strong = assemble(folder.path(), None, None, Profile::Paced(Level::Strong)).unwrap();
        assert!(strong.to_string().ends_with(" level=strong"));
        let custom = assemble(
            folder.path(),
            None,
            None,
            Profile::Paced(Level::CustomLight),
        );
        assert!(custom.unwrap().to_string().ends_with(" level=custom-light"));
    }
}
