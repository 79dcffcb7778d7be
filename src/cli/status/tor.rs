//! What tor says of its bridges and connections.

use std::path::{Path, PathBuf};

use crate::tor_control::{ControlError, Endpoint, Place, Session};

/// Keeps its connection between looks, since tor logs each new one.
pub struct Tor {
    named: Option<Endpoint>,
    session: Option<Session>,
}

pub struct TorView {
    pub uses_bridges: bool,
    /// What follows `Bridge` on each line that tor runs with.
    pub bridges: Vec<String>,
    /// The far end of each open connection: a fingerprint, or else an address.
    pub connections: Vec<String>,
    pub torrc: PathBuf,
}

impl Tor {
    pub fn new(named: Option<Endpoint>) -> Self {
        Self {
            named,
            session: None,
        }
    }

    /// The data directory of the tor whose port was named.
    pub fn data_dir(&mut self) -> Option<PathBuf> {
        let mut session = Session::open(&Place::trusted(self.named.clone()?)).ok()?;
        let data_dir = data_dir_of(&mut session).ok()??;
        self.session = Some(session);
        Some(data_dir)
    }

    /// The error says why tor could not be asked.
    pub fn view(&mut self, data_dir: &Path) -> Result<TorView, String> {
        if let Some(Ok(view)) = self.session.as_mut().map(ask) {
            return Ok(view);
        }
        self.session = None;
        let session = self.session.insert(connect(self.named.clone(), data_dir)?);
        ask(session).map_err(|error| format!("tor's control port failed: {error}"))
    }
}

fn connect(named: Option<Endpoint>, data_dir: &Path) -> Result<Session, String> {
    let places = named.map_or_else(|| Place::usual(data_dir), |at| vec![Place::trusted(at)]);
    let mut causes = Vec::new();
    for place in places {
        let open = || {
            let mut session = Session::open(&place)?;
            Ok::<_, ControlError>((data_dir_of(&mut session)?, session))
        };
        let cause = match open() {
            Ok((Some(theirs), _)) if theirs.canonicalize().ok() != data_dir.canonicalize().ok() => {
                format!("it belongs to the tor in {}", theirs.display())
            }
            Ok((_, session)) => return Ok(session),
            // That nothing listens at a guess is no news.
            Err(ControlError::Io(_)) if place.must_know.is_some() => continue,
            Err(error) => error.to_string(),
        };
        let place = place.endpoint;
        causes.push(format!("cannot ask tor at {place}: {cause}"));
    }
    Err(causes.into_iter().next().unwrap_or_else(|| {
        "found no control port; name tor's with --control, or add `ControlPort 9051` and \
         `CookieAuthentication 1` to its torrc. Arti has none"
            .into()
    }))
}

/// Unless it is tor's default, or relative to a folder that we do not know.
fn data_dir_of(session: &mut Session) -> Result<Option<PathBuf>, ControlError> {
    let folder = session.option("DataDirectory")?.pop().map(PathBuf::from);
    Ok(folder.filter(|folder| folder.is_absolute()))
}

fn ask(session: &mut Session) -> Result<TorView, ControlError> {
    let connections = session.info("orconn-status")?;
    let open = (connections.lines()).filter_map(|line| line.strip_suffix(" CONNECTED"));
    // A known relay is `$FINGERPRINT~nickname`.
    let peers = open.filter_map(|name| name.trim_start_matches('$').split(['~', '=']).next());
    Ok(TorView {
        uses_bridges: session.option("UseBridges")? == ["1"],
        bridges: session.option("Bridge")?,
        connections: peers.map(str::to_owned).collect(),
        torrc: session.info("config-file")?.into(),
    })
}
