//! What a build says when it is asked for a part that was left out.

/// A task that this build cannot do.
#[derive(Debug, thiserror::Error)]
#[error(
    "{task} needs the `{feature}` feature, which this sad-pt was built without; build it with \
     `--features {feature}`"
)]
pub struct MissingFeature {
    pub task: &'static str,
    pub feature: &'static str,
}
