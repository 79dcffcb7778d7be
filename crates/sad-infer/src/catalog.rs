//! Reads both manifests and their files, and knows which model serves which profile.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::sync::Arc;

use ring::digest::{SHA256, digest};

use super::ModelError;
use super::manifest::{FileName, Manifest, PacedManifest, PaperManifest, invalid};
use super::signature::Signature;
use super::source::{Source, unreadable};
use sad_proto::defense::{
    Level, Menu, ModelId, PacedPlan, PaperPlan, Percent, Plan, Profile, Submodel,
};

const MAX_MODEL_MIB: u64 = 16;
const MAX_TOTAL_MIB: usize = 256;

/// An ONNX file that matches its manifest.
#[derive(Clone)]
pub(super) struct ModelFile {
    /// Its name in the manifest.
    pub name: String,
    /// How messages name it.
    pub place: String,
    pub signature: Signature,
    pub onnx: Arc<Cow<'static, [u8]>>,
    /// Whether it may stay unopened until a client asks for it: tests have run the embedded
    /// `paper` models, which are many and seldom wanted.
    pub may_wait: bool,
}

#[derive(Default)]
pub(super) struct Catalog {
    paper: BTreeMap<Percent, Vec<Submodel>>,
    paced: Vec<(Level, Arc<PacedPlan>)>,
}

impl Catalog {
    /// The catalog, and the files in the order of their [`ModelId`]s.
    pub fn read(replacement: Option<&Path>) -> Result<(Self, Vec<ModelFile>), ModelError> {
        let paper = Source::locate(PaperManifest::FAMILY, replacement)?;
        let paced = Source::locate(PacedManifest::FAMILY, replacement)?;
        if let Some(folder) = replacement {
            fs::metadata(folder).map_err(|error| unreadable(folder, &error))?;
            if ![&paper, &paced]
                .iter()
                .any(|source| matches!(source, Some(Source::Folder(_))))
            {
                return Err(ModelError::EmptyFolder {
                    folder: folder.display().to_string(),
                });
            }
        }

        let (mut catalog, mut files) = (Self::default(), Vec::new());
        if let Some(source) = paper {
            for entry in PaperManifest::read(&source)?.submodel {
                let signature = Signature {
                    inputs: entry.segment,
                    outputs: entry.dummies,
                };
                let model = admit(&mut files, &source, entry.file, &entry.sha256, signature)?;
                let submodel = Submodel {
                    model,
                    segment: entry.segment,
                    dummies: entry.dummies,
                };
                catalog
                    .paper
                    .entry(entry.injection_rate)
                    .or_default()
                    .push(submodel);
            }
        }
        if let Some(source) = paced {
            let promised = promised_menus(&source)?;
            for entry in PacedManifest::read(&source)?.model {
                let menu = entry.menu().map_err(|cause| invalid(&source, cause))?;
                let signature = Signature {
                    inputs: menu.inputs(),
                    outputs: menu.outputs(),
                };
                let model = admit(&mut files, &source, entry.file, &entry.sha256, signature)?;
                // A level promises the bound of its shipped menu, which holds under any model.
                let keeps_promise = promised.as_ref().is_none_or(|menus| {
                    (menus.iter()).any(|(level, ours)| *level == entry.level && *ours == menu)
                });
                let plan = Arc::new(PacedPlan { model, menu });
                if keeps_promise {
                    catalog.paced.push((entry.level, Arc::clone(&plan)));
                }
                catalog.paced.push((entry.level.custom(), plan));
            }
        }
        Ok((catalog, files))
    }

    pub fn plan(&self, profile: Profile) -> Result<Plan, ModelError> {
        match profile {
            Profile::Paper {
                injection_rate,
                head_rate,
            } => match self.paper.get(&injection_rate) {
                Some(submodels) => Ok(Plan::Paper(PaperPlan {
                    head_rate,
                    submodels: submodels.clone(),
                })),
                None => Err(no_model(
                    "paper",
                    "injection-rate",
                    injection_rate,
                    self.paper.keys().copied(),
                )),
            },
            Profile::Paced(level) => match self.paced.iter().find(|entry| entry.0 == level) {
                Some((_, plan)) => Ok(Plan::Paced(Arc::clone(plan))),
                None => Err(no_model(
                    "paced",
                    "level",
                    level,
                    self.paced.iter().map(|entry| entry.0),
                )),
            },
        }
    }
}

/// The embedded menus, if `source` is another one.
fn promised_menus(source: &Source) -> Result<Option<Vec<(Level, Menu)>>, ModelError> {
    let Source::Folder(_) = source else {
        return Ok(None);
    };
    let embedded = Source::Embedded(PacedManifest::FAMILY);
    let entries = PacedManifest::read(&embedded)?.model.into_iter();
    let menus = entries.map(|entry| Ok((entry.level, entry.menu()?)));
    let menus: Result<_, String> = menus.collect();
    menus.map(Some).map_err(|cause| invalid(&embedded, cause))
}

fn no_model<T: ToString>(
    family: &str,
    argument: &str,
    wanted: T,
    present: impl Iterator<Item = T>,
) -> ModelError {
    let present: Vec<String> = present.map(|value| value.to_string()).collect();
    let available = if present.is_empty() {
        format!("set `models` to a folder that holds {family}/")
    } else {
        format!("choose {argument} from {}", present.join(", "))
    };
    ModelError::NoModel {
        wanted: format!("profile={family} {argument}={}", wanted.to_string()),
        available,
    }
}

/// Adds the file to `files` if it is what its manifest says.
fn admit(
    files: &mut Vec<ModelFile>,
    source: &Source,
    FileName(name): FileName,
    sha256: &str,
    signature: Signature,
) -> Result<ModelId, ModelError> {
    let (place, onnx) = (source.describe(&name), source.read(&name, MAX_MODEL_MIB)?);
    if onnx.len() + files.iter().map(|file| file.onnx.len()).sum::<usize>() > MAX_TOTAL_MIB << 20 {
        return Err(ModelError::TooLarge {
            file: place,
            limit: format!("{MAX_TOTAL_MIB} MiB for all models together"),
        });
    }
    if !sha256_hex(&onnx).eq_ignore_ascii_case(sha256) {
        return Err(ModelError::Checksum { file: place });
    }
    if let Err(cause) = signature.check(&onnx) {
        return Err(ModelError::Misfit { file: place, cause });
    }
    files.push(ModelFile {
        name,
        place,
        signature,
        onnx: Arc::new(onnx),
        may_wait: matches!(source, Source::Embedded(PaperManifest::FAMILY)),
    });
    Ok(ModelId(files.len() - 1))
}

pub(super) fn sha256_hex(bytes: &[u8]) -> String {
    digest(&SHA256, bytes)
        .as_ref()
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect()
}
