//! The two kinds of `manifest.toml`.

use std::ops::RangeInclusive;

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::ModelError;
use super::error::one_line;
use super::source::Source;
use sad_proto::defense::{Level, Menu, Percent, Policy};

pub(super) const FILE: &str = "manifest.toml";
const MAX_MANIFEST_MIB: u64 = 1;
const MAX_ENTRIES: usize = 256;
const SEGMENT_LENGTHS: RangeInclusive<usize> = 1..=1000;

/// What both kinds have in common.
pub(super) trait Manifest: DeserializeOwned {
    /// The name of its folder.
    const FAMILY: &str;
    /// Every format from 1 up to this one is read.
    const NEWEST_FORMAT: u32;

    /// How many models it lists.
    fn count(&self) -> usize;

    /// Finds what the types cannot rule out.
    fn validate(&self) -> Result<(), String>;

    fn read(source: &Source) -> Result<Self, ModelError> {
        let invalid = |cause| invalid(source, cause);
        let bytes = source.read(FILE, MAX_MANIFEST_MIB)?;
        let text =
            str::from_utf8(&bytes).map_err(|_| invalid("it is not saved as UTF-8".into()))?;
        let Versioned { format } = parse(text).map_err(invalid)?;
        if !(1..=Self::NEWEST_FORMAT).contains(&format) {
            return Err(invalid(format!(
                "its format is {format}, and this release of sad-pt reads up to format {}",
                Self::NEWEST_FORMAT
            )));
        }
        let manifest: Self = parse(text).map_err(invalid)?;
        if manifest.count() > MAX_ENTRIES {
            return Err(ModelError::TooLarge {
                file: source.describe(FILE),
                limit: format!("{MAX_ENTRIES} models"),
            });
        }
        manifest.validate().map_err(invalid)?;
        Ok(manifest)
    }
}

pub(super) fn invalid(source: &Source, cause: String) -> ModelError {
    ModelError::Manifest {
        file: source.describe(FILE),
        cause,
    }
}

#[derive(Deserialize)]
struct Versioned {
    format: u32,
}

fn parse<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    toml::from_str(text).map_err(|error| {
        let before = error.span().map_or(0, |span| span.start);
        let line = 1 + text
            .bytes()
            .take(before)
            .filter(|&byte| byte == b'\n')
            .count();
        format!("line {line}: {}", one_line(error.message()))
    })
}

/// A plain name, so that a manifest reads nothing outside its folder.
#[derive(Deserialize)]
#[serde(try_from = "String")]
pub(super) struct FileName(pub String);

impl TryFrom<String> for FileName {
    type Error = &'static str;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        if name.ends_with(".onnx") && !name.contains(['/', '\\', ':']) {
            Ok(Self(name))
        } else {
            Err("`file` must be the name of an .onnx file in the manifest's folder")
        }
    }
}

#[derive(Deserialize)]
pub(super) struct PaperManifest {
    pub submodel: Vec<PaperEntry>,
}

#[derive(Deserialize)]
pub(super) struct PaperEntry {
    pub injection_rate: Percent,
    pub segment: usize,
    pub dummies: usize,
    pub file: FileName,
    pub sha256: String,
}

impl Manifest for PaperManifest {
    const FAMILY: &str = "paper";
    const NEWEST_FORMAT: u32 = 1;

    fn count(&self) -> usize {
        self.submodel.len()
    }

    fn validate(&self) -> Result<(), String> {
        for (place, entry) in self.submodel.iter().enumerate() {
            let PaperEntry {
                injection_rate: rate,
                segment,
                dummies,
                file: FileName(file),
                ..
            } = entry;
            if !SEGMENT_LENGTHS.contains(segment) {
                let (least, most) = SEGMENT_LENGTHS.into_inner();
                return Err(format!(
                    "the segment of {file} is not from {least} to {most}"
                ));
            }
            let wanted = rate.of(*segment);
            if wanted == 0 {
                return Err(format!(
                    "the segment of {file} is too short for one dummy at rate {rate}"
                ));
            }
            if *dummies != wanted {
                return Err(format!(
                    "{file} has {dummies} dummies, but {segment} cells at rate {rate} need {wanted}"
                ));
            }
            if self.submodel[..place]
                .iter()
                .any(|other| (other.injection_rate, other.segment) == (*rate, *segment))
            {
                return Err(format!("segment {segment} at rate {rate} is listed twice"));
            }
        }
        Ok(())
    }
}

#[derive(Deserialize)]
pub(super) struct PacedManifest {
    pub model: Vec<PacedEntry>,
}

#[derive(Deserialize)]
pub(super) struct PacedEntry {
    pub level: Level,
    pub file: FileName,
    pub sha256: String,
    menu: Option<Menu>,
    /// Format 1 has this for a menu.
    policy: Option<Policy>,
}

impl PacedEntry {
    pub fn menu(&self) -> Result<Menu, String> {
        let level = self.level;
        match (self.menu.clone(), self.policy.clone()) {
            (Some(menu), None) => Ok(menu),
            (None, Some(policy)) => Menu::try_from(policy)
                .map_err(|error| format!("the policy of level {level}: {error}")),
            _ => Err(format!("level {level} needs either a menu or a policy")),
        }
    }
}

impl Manifest for PacedManifest {
    const FAMILY: &str = "paced";
    const NEWEST_FORMAT: u32 = 2;

    fn count(&self) -> usize {
        self.model.len()
    }

    fn validate(&self) -> Result<(), String> {
        for (place, PacedEntry { level, .. }) in self.model.iter().enumerate() {
            let is_same = |other: &PacedEntry| other.level.custom() == level.custom();
            if self.model[..place].iter().any(is_same) {
                return Err(format!("level {level} is listed twice"));
            }
        }
        Ok(())
    }
}
