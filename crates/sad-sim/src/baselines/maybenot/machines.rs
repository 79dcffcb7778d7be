//! One side's machines, from the texts that Maybenot's tools write and take.

use maybenot::Machine;
use maybenot_machines::{StaticMachine, get_machine};
use rand::RngCore;

/// A day in microseconds, the longest that a machine can wait.
const DAY: f64 = maybenot::constants::MAX_SAMPLED_TIMEOUT;
/// From about 3,000 on, the search for FRONT's states would never end.
const MAX_STATES: usize = 1000;

/// Why a text names no machine.
#[derive(Debug, thiserror::Error)]
#[error("machine {number}: {cause}")]
pub struct MachineError {
    number: usize,
    cause: String,
}

/// What one framework runs.
#[derive(Debug)]
pub struct Machines(Vec<Named>);

#[derive(Debug)]
enum Named {
    Serialized(Machine),
    ReadyMade(StaticMachine),
}

impl Machines {
    /// Each text is a serialized machine, or a ready-made one as `maybenot fixed` takes it.
    pub fn parse(texts: &[String]) -> Result<Self, MachineError> {
        let parse = |(text, number): (&String, usize)| {
            Named::parse(text).map_err(|cause| MachineError { number, cause })
        };
        let named = texts.iter().zip(1..).map(parse);
        named.collect::<Result<_, _>>().map(Self)
    }

    /// FRONT and Interspace are different machines for each connection.
    pub(super) fn draw(&self, rng: &mut impl RngCore) -> Vec<Machine> {
        let draw = |named: &Named| match named {
            Named::Serialized(machine) => vec![machine.clone()],
            Named::ReadyMade(kind) => get_machine(&[*kind], rng),
        };
        self.0.iter().flat_map(draw).collect()
    }
}

impl Named {
    fn parse(text: &str) -> Result<Self, String> {
        // A serialized machine begins with its version.
        if text.starts_with(|first: char| first.is_ascii_digit()) {
            let machine = text.parse::<Machine>();
            return machine.map(Self::Serialized).map_err(|e| e.to_string());
        }
        let kind = text.parse::<StaticMachine>().map_err(|e| e.to_string())?;
        match unmet_need(kind) {
            Some(need) => Err(format!("`{text}` needs {need}")),
            None => Ok(Self::ReadyMade(kind)),
        }
    }
}

/// `maybenot-machines` panics, or makes a machine that never pauses, on parameters that make no sense.
fn unmet_need(kind: StaticMachine) -> Option<&'static str> {
    let rise = |values: &[f64]| values.is_sorted();
    let few = |states: usize| (1..=MAX_STATES).contains(&states);
    let (is_met, need) = match kind {
        StaticMachine::Front {
            padding_budget_max,
            window_min,
            window_max,
            num_states,
        } => (
            padding_budget_max >= 2
                && rise(&[1.0, window_min, window_max, DAY])
                && window_min < window_max
                && few(num_states),
            "a budget of 2 or more, windows that rise from 1 µs to a day, and 1 to 1,000 states",
        ),
        StaticMachine::Tamaraw { p, stop_window } => (
            rise(&[1.0, p * 1e6, DAY]) && rise(&[0.0, stop_window, DAY]),
            "an interval from 1 µs to a day, and a window of at most a day",
        ),
        StaticMachine::RegulatorClient { u, c } => (
            u > 1.0 && u <= 1e6 && (u.fract() as f32) < 1.0 && rise(&[0.0, c * 1e6, DAY]),
            "U above 1, and C from 0 to a day",
        ),
        StaticMachine::RegulatorServer { r, d, t, n, b } => (
            r > 1.0
                && r <= 1e6
                && d > 0.0
                && d < 1.0
                && rise(&[0.0, t, 1e6])
                && rise(&[1.0, n, 1e9])
                && few(b),
            "R above 1, D between 0 and 1, T from 0, N from 1, and 1 to 1,000 bins",
        ),
        StaticMachine::ScramblerServer {
            interval,
            min_count,
            min_trail,
            max_trail,
        } => (
            rise(&[1.0, interval, DAY])
                && rise(&[1.0, min_count, 1e9])
                && rise(&[0.0, min_trail, max_trail, 1e9]),
            "an interval from 1 µs to a day, a count of 1 or more, and trails that rise from 0",
        ),
        _ => return None,
    };
    (!is_met).then_some(need)
}
