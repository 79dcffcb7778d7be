//! Which tor the answer is about.

use std::error::Error;
use std::path::{Path, PathBuf, absolute};

use super::tor::Tor;
use crate::cli::setup::Browser;
use crate::pt::state::TOR_DATA_DIRECTORY;

/// The flags that name a tor.
#[derive(clap::Args)]
#[group(multiple = false)]
pub struct FolderArgs {
    #[arg(long, value_name = "FOLDER", help = format!(
        "tor's DataDirectory, or arti's state folder [default: that of --control, of a running Tor \
         Browser, or {TOR_DATA_DIRECTORY}]"
    ))]
    data_dir: Option<PathBuf>,
    /// Tor Browser's folder
    #[arg(long, value_name = "FOLDER")]
    tor_browser: Option<PathBuf>,
}

impl FolderArgs {
    pub fn data_dir(&self, tor: &mut Tor) -> Result<PathBuf, Box<dyn Error>> {
        if let Some(folder) = &self.tor_browser {
            return Ok(data_dir_of(&Browser::at(&absolute(folder)?)?));
        }
        let named = self.data_dir.clone().or_else(|| tor.data_dir());
        Ok(named.unwrap_or_else(usual))
    }
}

/// An open Tor Browser comes first: a protected system tor does nothing for it.
fn usual() -> PathBuf {
    let (browsers, system) = (Browser::search(), Path::new(TOR_DATA_DIRECTORY));
    let open = browsers.iter().find(|browser| browser.is_running());
    let browser = open.or_else(|| browsers.first().filter(|_| !system.exists()));
    browser.map_or(system.into(), data_dir_of)
}

fn data_dir_of(browser: &Browser) -> PathBuf {
    browser.torrc.parent().unwrap_or(&browser.torrc).into()
}
