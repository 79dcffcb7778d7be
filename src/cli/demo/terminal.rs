//! Draws the chart in block characters, 80 columns wide.

use std::env;
use std::io::{self, IsTerminal, Write};

use super::chart::{Chart, SCALE_NOTE, TITLE, amount};

const COLUMNS: usize = 72;
const ROWS: usize = 4;
const BLOCKS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

pub(super) fn draw(chart: &Chart, out: &mut (impl Write + IsTerminal)) -> io::Result<()> {
    let colour = out.is_terminal() && env::var_os("NO_COLOR").is_none();
    let paint = |code: u8, text: &str| {
        if colour {
            format!("\x1b[{code}m{text}\x1b[0m")
        } else {
            text.to_owned()
        }
    };
    let (panels, peak) = chart.bars(COLUMNS);

    writeln!(out, "\n{}\n{}", paint(1, TITLE), chart.settings)?;
    for (series, bars) in chart.series.iter().zip(&panels) {
        writeln!(out, "\n{}: {}", paint(1, series.title), series.totals())?;
        let shade = if series.defended { 32 } else { 33 };
        let (down, up): (Vec<f64>, Vec<f64>) = bars.iter().map(|bar| (bar.down, bar.up)).unzip();
        for (label, shade, heights) in [("down", shade, down), ("up", 36, up)] {
            for row in (0..ROWS).rev() {
                let line: String = heights.iter().map(|&height| block(height, row)).collect();
                if row == 0 || !line.trim().is_empty() {
                    let label = if row == 0 { label } else { "" };
                    writeln!(out, "{label:>5} │{}", paint(shade, line.trim_end()))?;
                }
            }
        }
    }

    let (step, steps) = chart.axis();
    let (mut axis, mut labels) = (String::new(), String::new());
    for mark in 1..=steps {
        let width = COLUMNS * mark as usize / steps as usize - axis.chars().count();
        axis += &format!("{:─>width$}", '┬');
        labels += &format!("{:>width$}", format!("{} s", mark * step));
    }
    writeln!(out, "      └{axis}\n      0{labels}")?;
    writeln!(
        out,
        "{}\n",
        paint(
            2,
            &format!("      {SCALE_NOTE}; a full bar is {}/s.", amount(peak))
        )
    )?;
    chart
        .summary
        .iter()
        .try_for_each(|line| writeln!(out, "{line}"))
}

/// The part of a bar that lies in `row`. Any traffic at all shows.
fn block(height: f64, row: usize) -> char {
    let eighths = (height * (ROWS * 8) as f64).ceil() as usize;
    BLOCKS[eighths.saturating_sub(row * 8).min(8)]
}
