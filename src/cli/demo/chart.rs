//! The demo's result, and the arithmetic that both of its drawings share.

pub(super) const TITLE: &str = "One page through sad-pt";
/// What both drawings say about their bars.
pub(super) const SCALE_NOTE: &str = "All panels share one square-root scale";

pub(super) struct Chart {
    pub settings: String,
    pub series: Vec<Series>,
    pub summary: Vec<String>,
}

/// The traffic at one place during one load.
pub(super) struct Series {
    pub title: &'static str,
    pub defended: bool,
    /// Seconds until the page was complete.
    pub loaded: f64,
    /// Seconds since the load began, whether upstream, and bytes.
    pub bursts: Vec<(f64, bool, usize)>,
}

/// One span of time, with heights from 0 to 1.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Bar {
    pub down: f64,
    pub up: f64,
}

impl Chart {
    /// Seconds between the axis's labels, and how many such steps cover every series.
    pub fn axis(&self) -> (u32, u32) {
        let ends = self.series.iter().flat_map(|series| {
            series
                .bursts
                .iter()
                .map(|burst| burst.0)
                .chain([series.loaded])
        });
        let end = ends.fold(1.0, f64::max).ceil() as u32;
        let step = [1, 2, 5, 10, 20]
            .into_iter()
            .find(|step| end <= step * 9)
            .unwrap_or(60);
        (step, end.div_ceil(step))
    }

    /// The axis's length in seconds.
    pub fn seconds(&self) -> f64 {
        let (step, steps) = self.axis();
        f64::from(step * steps)
    }

    /// `columns` bars for each series, and the bytes a second of a full bar.
    ///
    /// On a linear scale one burst would flatten all else, so heights are square roots.
    pub fn bars(&self, columns: usize) -> (Vec<Vec<Bar>>, f64) {
        let span = self.seconds() / columns as f64;
        let mut panels = vec![vec![Bar::default(); columns]; self.series.len()];
        for (series, bars) in self.series.iter().zip(&mut panels) {
            for &(time, upstream, bytes) in &series.bursts {
                let bar = &mut bars[((time / span) as usize).min(columns - 1)];
                *(if upstream { &mut bar.up } else { &mut bar.down }) += bytes as f64;
            }
        }
        let peak = panels
            .iter()
            .flatten()
            .map(|bar| bar.down.max(bar.up))
            .fold(1.0, f64::max);
        for bar in panels.iter_mut().flatten() {
            *bar = Bar {
                down: (bar.down / peak).sqrt(),
                up: (bar.up / peak).sqrt(),
            };
        }
        (panels, peak / span)
    }
}

impl Series {
    pub fn totals(&self) -> String {
        let total = |upstream| {
            let bursts = self.bursts.iter().filter(|burst| burst.1 == upstream);
            amount(bursts.map(|burst| burst.2).sum::<usize>() as f64)
        };
        format!(
            "{} down, {} up, loaded in {:.1} s",
            total(false),
            total(true),
            self.loaded
        )
    }
}

pub(super) fn amount(bytes: f64) -> String {
    if bytes < 1e6 {
        format!("{:.0} kB", bytes / 1e3)
    } else {
        format!("{:.1} MB", bytes / 1e6)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn panels_share_their_axis_and_scale() {
        let series = |bursts| Series {
            title: "",
            defended: false,
            loaded: 1.0,
            bursts,
        };
        let chart = Chart {
            settings: String::new(),
            series: vec![
                series(vec![(0.1, false, 300), (0.2, false, 100)]),
                series(vec![(12.0, true, 100)]),
            ],
            summary: Vec::new(),
        };
        assert_eq!(chart.axis(), (2, 6));
        let (panels, peak) = chart.bars(3);
        let empty = Bar::default();
        assert_eq!(
            panels,
            [
                [Bar { down: 1.0, up: 0.0 }, empty, empty],
                [empty, empty, Bar { down: 0.0, up: 0.5 }]
            ]
        );
        assert_eq!(peak, 100.0);
    }
}
