//! The protection that a client asks for, as its bridge line spells it.

use std::{fmt, str::FromStr};

use serde::Deserialize;

/// A defense and its settings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Profile {
    /// The SAD paper's design: dummies after each segment, nothing delayed.
    Paper {
        /// Dummies per real cell.
        injection_rate: Percent,
        /// How much of an episode is padded: all of it at 1.0, else this share of 5,000 cells.
        head_rate: Percent,
    },
    /// Buffered segments sent at the rate that a model picks.
    Paced(Level),
}

impl Default for Profile {
    fn default() -> Self {
        Self::Paced(Level::Standard)
    }
}

impl Profile {
    /// Reads the arguments of a bridge line. One that the profile would ignore is an error, since
    /// whoever typed it expects protection that they would not get.
    pub fn from_args(
        profile: Option<&str>,
        level: Option<&str>,
        injection_rate: Option<&str>,
        head_rate: Option<&str>,
    ) -> Result<Self, ProfileError> {
        let misplaced = |argument, profile| Err(ProfileError::Misplaced { argument, profile });
        match profile.unwrap_or("paced") {
            "paced" if injection_rate.is_some() => misplaced("injection-rate", "paper"),
            "paced" if head_rate.is_some() => misplaced("head-rate", "paper"),
            "paced" => Ok(Self::Paced(level.map_or(Ok(Level::Standard), str::parse)?)),
            "paper" if level.is_some() => misplaced("level", "paced"),
            "paper" => {
                let rate = |argument, text: Option<&str>, default| {
                    text.map_or(Ok(default), str::parse)
                        .map_err(|NotAPercent| ProfileError::Rate(argument))
                };
                Ok(Self::Paper {
                    injection_rate: rate("injection-rate", injection_rate, Percent(40))?,
                    head_rate: rate("head-rate", head_rate, Percent::WHOLE)?,
                })
            }
            _ => Err(ProfileError::Profile),
        }
    }
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Paper {
                injection_rate,
                head_rate,
            } => write!(
                f,
                "profile=paper injection-rate={injection_rate} head-rate={head_rate}"
            ),
            Self::Paced(level) => write!(f, "profile=paced level={level}"),
        }
    }
}

/// Which menu a `paced` link runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Level {
    /// Less data, more delay and less protection.
    Light,
    /// The default.
    Standard,
    /// More protection for more data.
    Strong,
    /// The bridge's own menu, which comes with no promise.
    Custom,
    /// The same, if its folder has one named `light` too.
    CustomLight,
    /// The same, for `strong`.
    CustomStrong,
}

impl Level {
    /// The levels whose menus ship with the program, cheapest first.
    pub const SHIPPED: [Self; 3] = [Self::Light, Self::Standard, Self::Strong];
    /// Every level, in the order of the handshake's numbers.
    pub const ALL: [Self; 6] = [
        Self::Light,
        Self::Standard,
        Self::Strong,
        Self::Custom,
        Self::CustomLight,
        Self::CustomStrong,
    ];

    /// The level's name on a bridge line.
    pub fn name(self) -> &'static str {
        match self {
            Self::Light => "light",
            Self::Standard => "standard",
            Self::Strong => "strong",
            Self::Custom => "custom",
            Self::CustomLight => "custom-light",
            Self::CustomStrong => "custom-strong",
        }
    }

    /// The level that asks for a bridge's own menu of this name.
    pub fn custom(self) -> Self {
        match self {
            Self::Light | Self::CustomLight => Self::CustomLight,
            Self::Standard | Self::Custom => Self::Custom,
            Self::Strong | Self::CustomStrong => Self::CustomStrong,
        }
    }

    /// Whether it takes whatever menu the bridge has.
    pub fn is_custom(self) -> bool {
        self == self.custom()
    }
}

impl FromStr for Level {
    type Err = ProfileError;

    fn from_str(text: &str) -> Result<Self, ProfileError> {
        let named = Self::ALL.into_iter().find(|level| level.name() == text);
        named.ok_or(ProfileError::Level)
    }
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// A rate from 0.01 to 1.0, in hundredths, so that both ends compare it exactly.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "f64")]
pub struct Percent(u8);

impl Percent {
    /// 1.0.
    pub const WHOLE: Self = Self(100);

    /// The rate of so many hundredths, from 1 to 100.
    pub fn new(hundredths: u8) -> Option<Self> {
        (1..=100).contains(&hundredths).then_some(Self(hundredths))
    }

    /// The rate in hundredths.
    pub fn get(self) -> u8 {
        self.0
    }

    /// This share of `count`, with halves rounded up.
    pub fn of(self, count: usize) -> usize {
        (count * usize::from(self.0) + 50) / 100
    }
}

/// A number that no [`Percent`] stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected a number from 0.01 to 1.0 with at most two decimals")]
pub struct NotAPercent;

impl TryFrom<f64> for Percent {
    type Error = NotAPercent;

    fn try_from(rate: f64) -> Result<Self, NotAPercent> {
        let hundredths = (rate * 100.0).round();
        let exact = (rate * 100.0 - hundredths).abs() < 1e-6;
        Self::new(hundredths as u8)
            .filter(|_| exact)
            .ok_or(NotAPercent)
    }
}

impl FromStr for Percent {
    type Err = NotAPercent;

    fn from_str(text: &str) -> Result<Self, NotAPercent> {
        text.parse::<f64>().map_err(|_| NotAPercent)?.try_into()
    }
}

impl fmt::Display for Percent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let decimals = if self.0.is_multiple_of(10) { 1 } else { 2 };
        write!(f, "{:.decimals$}", f64::from(self.0) / 100.0)
    }
}

/// What is wrong with a profile's arguments. The values stay out, as these reach tor's log.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ProfileError {
    /// An unknown `profile=`.
    #[error("unknown profile: use paced or paper")]
    Profile,
    /// An unknown `level=`.
    #[error(
        "unknown level: use light, standard or strong, or custom for a bridge with its own menu"
    )]
    Level,
    /// A rate out of range, or no number.
    #[error("bad {0}: {NotAPercent}, such as 0.4")]
    Rate(&'static str),
    /// An argument of the other profile.
    #[error("{argument} belongs to the {profile} profile: remove it, or choose profile={profile}")]
    Misplaced {
        /// The argument that was given.
        argument: &'static str,
        /// The profile that takes it.
        profile: &'static str,
    },
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn missing_arguments_take_the_defaults() {
        let spelled =
            |profile| Profile::from_args(profile, None, None, None).map(|p| p.to_string());
        assert_eq!(spelled(None).as_deref(), Ok("profile=paced level=standard"));
        assert_eq!(
            spelled(Some("paper")).as_deref(),
            Ok("profile=paper injection-rate=0.4 head-rate=1.0")
        );
    }

    #[test]
    fn an_argument_of_the_other_profile_is_refused() {
        for (profile, level, injection, head) in [
            (None, None, Some("0.4"), None),
            (Some("paced"), None, None, Some("0.5")),
            (Some("paper"), Some("strong"), None, None),
        ] {
            let parsed = Profile::from_args(profile, level, injection, head);
            assert!(matches!(parsed, Err(ProfileError::Misplaced { .. })));
        }
    }

    #[test]
    fn rates_are_whole_hundredths() {
        for (text, hundredths) in [("1", 100), (".07", 7), ("0.40", 40), ("0.29", 29)] {
            assert_eq!(text.parse().map(Percent::get), Ok(hundredths));
        }
        for text in ["0", "-0.4", "1.01", "40", "0,4", "0.405", "nan", "inf", ""] {
            assert_eq!(text.parse::<Percent>(), Err(NotAPercent), "{text}");
        }
    }
}
