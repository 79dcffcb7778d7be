//! What each level promises. A client has no menus to count, so a test holds these to the shipped ones.

use sad_proto::defense::{Bound, Level, Profile};

pub fn promised(profile: Profile) -> Option<Bound> {
    let (opening, minute) = match profile {
        Profile::Paced(Level::Light) => (15.7, 60.7),
        Profile::Paced(Level::Standard) => (15.9, 61.1),
        Profile::Paced(Level::Strong) => (15.5, 59.9),
        _ => return None,
    };
    Some(Bound {
        opening,
        minute,
        lone_minute: 239.8,
    })
}

#[cfg(all(test, feature = "bridge"))]
mod tests {
    use sad_infer::{Backend, ModelSettings, Models};

    use super::*;

    #[test]
    fn each_promise_is_its_shipped_menus_bound() {
        let settings = ModelSettings {
            backend: Backend::Builtin,
            ..ModelSettings::default()
        };
        let models = Models::load(&settings).expect("the shipped models");
        assert_eq!(models.menus().count(), Level::SHIPPED.len());
        for (level, plan) in models.menus() {
            let promise = promised(Profile::Paced(level)).expect("a promise");
            assert_eq!(promise.to_string(), plan.menu.bound().to_string());
        }
    }
}
