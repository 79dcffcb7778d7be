//! Loads under a baseline that holds cells back, or under no defense.

use numpy::{PyArrayMethods, PyReadonlyArray1};
use pyo3::prelude::*;
use sad_sim::baselines::{
    Baseline, CsBuflo, CsSender, FixedRate, Live, Maybenot, Palette, PaletteRow, Regulator, Stop,
    Switch, WarmUp,
};
use sad_sim::{Outcome, SimError, undefended};

use crate::error::{aligned, of_load, one_each, refusal};
use crate::load::Load;
use crate::machines::Machines;
use crate::outcomes::Outcomes;
use crate::path::NetworkPath;

type Cells<'py> = PyReadonlyArray1<'py, u32>;

#[pyclass(frozen, from_py_object, module = "sadlab._sim")]
#[derive(Clone)]
pub struct Schedule(Baseline);

#[pymethods]
impl Schedule {
    #[staticmethod]
    fn until_done(up: f64, down: f64, multiple: u32, least_seconds: f64) -> PyResult<Self> {
        Self::checked(Baseline::FixedRate(FixedRate {
            up_interval: up,
            down_interval: down,
            multiple,
            growth: 0.0,
            stop: Stop::Told(least_seconds),
            switch: None,
        }))
    }

    #[staticmethod]
    fn adaptive_tamaraw(
        intervals: [f64; 2],
        multiple: u32,
        growth: f64,
        idle_seconds: Option<f64>,
        switch: Option<(f64, [f64; 2])>,
    ) -> PyResult<Self> {
        Self::checked(Baseline::FixedRate(FixedRate {
            up_interval: intervals[0],
            down_interval: intervals[1],
            multiple,
            growth,
            stop: idle_seconds.map_or(Stop::Told(0.0), Stop::Idle),
            switch: switch.map(|(after, intervals)| Switch { after, intervals }),
        }))
    }

    #[staticmethod]
    fn palette(
        up: (Cells, Cells, usize, u32),
        down: (Cells, Cells, usize, u32),
        slot_seconds: f64,
        tail_multiple: usize,
        idle_slots: usize,
    ) -> PyResult<Self> {
        let copied = |cells: Cells| -> PyResult<_> {
            aligned(cells.as_untyped())?;
            Ok(cells.as_array().iter().copied().collect())
        };
        let row = |(shrunk, refined, lookahead, least_early)| -> PyResult<_> {
            Ok(PaletteRow {
                shrunk: copied(shrunk)?,
                refined: copied(refined)?,
                lookahead,
                least_early,
            })
        };
        Self::checked(Baseline::Palette(Palette {
            rows: [row(up)?, row(down)?],
            slot_seconds,
            tail_multiple,
            idle_slots,
        }))
    }

    #[staticmethod]
    fn regulator(
        surge_rate: f64,
        decay: f64,
        threshold: f64,
        budget: u32,
        downs_per_up: f64,
        longest_up_wait: f64,
    ) -> PyResult<Self> {
        Self::checked(Baseline::Regulator(Regulator {
            surge_rate,
            decay,
            threshold,
            budget,
            downs_per_up,
            longest_up_wait,
            warm_up: WarmUp::PUBLISHED,
            live: None,
        }))
    }

    #[staticmethod]
    fn live_regulator(
        parameters: (f64, f64, f64, u32, f64, f64),
        warm_up: (usize, f64, f64),
        idle_seconds: f64,
        seed: u64,
    ) -> PyResult<Self> {
        let (surge_rate, decay, threshold, budget, downs_per_up, longest_up_wait) = parameters;
        let (cells, up_interval, down_interval) = warm_up;
        Self::checked(Baseline::Regulator(Regulator {
            surge_rate,
            decay,
            threshold,
            budget,
            downs_per_up,
            longest_up_wait,
            warm_up: WarmUp {
                cells,
                up_interval,
                down_interval,
            },
            live: Some(Live { idle_seconds, seed }),
        }))
    }

    #[staticmethod]
    fn maybenot(
        machines: [Machines; 2],
        limits: [[f64; 2]; 2],
        idle_seconds: f64,
        seed: u64,
    ) -> PyResult<Self> {
        Self::checked(Baseline::Maybenot(Maybenot {
            machines: machines.map(|machines| machines.0),
            limits,
            idle_seconds,
            seed,
        }))
    }

    #[staticmethod]
    fn cs_buflo(
        senders: [(f64, f64, f64, bool); 2],
        quiet_seconds: f64,
        early_termination: bool,
        seed: u64,
    ) -> PyResult<Self> {
        Self::checked(Baseline::CsBuflo(CsBuflo {
            senders: senders.map(|(first, shortest, longest, pads_payload)| CsSender {
                first,
                shortest,
                longest,
                pads_payload,
            }),
            quiet_seconds,
            early_termination,
            seed,
        }))
    }
}

impl Schedule {
    fn checked(baseline: Baseline) -> PyResult<Self> {
        baseline.validate().map_err(refusal)?;
        Ok(Self(baseline))
    }
}

#[pyfunction]
#[pyo3(signature = (loads, path=NetworkPath::default(), schedules=None))]
pub fn carry(
    py: Python,
    loads: Vec<Load>,
    path: NetworkPath,
    schedules: Option<Vec<Schedule>>,
) -> PyResult<Outcomes> {
    if let Some(schedules) = &schedules {
        one_each("schedules", schedules.len(), loads.len())?;
    }
    let mut outcomes = Vec::with_capacity(loads.len());
    for (number, load) in loads.iter().enumerate() {
        let schedule = schedules.as_ref().map(|schedules| &schedules[number]);
        let outcome = py.detach(|| carry_one(load, path.0, schedule));
        outcomes.push(outcome.map_err(|error| of_load(number, error))?);
        py.check_signals()?;
    }
    Ok(Outcomes(outcomes))
}

fn carry_one(
    load: &Load,
    path: sad_sim::NetworkPath,
    schedule: Option<&Schedule>,
) -> Result<Outcome, SimError> {
    let workload = load.workload(path)?;
    if let Some(Schedule(baseline)) = schedule {
        return baseline.defend(workload, path, load.origin());
    }
    let mut outcome = undefended(workload, path)?;
    for frame in &mut outcome.frames {
        frame.time += load.origin() as f32;
    }
    Ok(outcome)
}
