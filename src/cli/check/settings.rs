//! Whether a bridge can start with its settings and models.

use std::path::Path;

use super::report::Report;
use crate::settings::{BridgeSettings, SettingsError};
use sad_infer::{Backend, ModelSettings, Models};
use sad_proto::defense::Profile;

/// Without a file, it checks the defaults.
pub(super) fn check_file(path: Option<&Path>, report: &mut Report) {
    let defaults = || Ok(BridgeSettings::default());
    check(
        path.map_or_else(defaults, BridgeSettings::from_file),
        report,
    );
}

pub(super) fn check(settings: Result<BridgeSettings, SettingsError>, report: &mut Report) {
    let settings = match settings {
        Ok(settings) => settings.models,
        Err(error) => return report.problem(error),
    };
    let models = match Models::load(&settings) {
        Ok(models) => models,
        Err(error) => return report.problem(error),
    };
    if let Err(error) = models.open_all() {
        return report.problem(error);
    }
    report.ok(format!(
        "{} models match their manifests and run on the {} backend",
        models.count(),
        models.backend()
    ));
    for (level, plan) in models.menus() {
        report.ok(format!("level={level} tells {}", plan.menu.bound()));
    }
    if let Some(notice) = models.custom_menus_notice() {
        report.note(notice);
    } else if let Err(error) = models.plan(Profile::default()) {
        report.problem(format!(
            "clients with a plain bridge line would be refused: {error}"
        ));
    }
    let library_passed_over = settings.backend == Backend::Auto
        && settings.onnxruntime.is_some()
        && models.backend() == Backend::Builtin;
    if library_passed_over
        && let Err(error) = Models::load(&ModelSettings {
            backend: Backend::Cpu,
            ..settings
        })
    {
        report.problem(error);
    }
}
