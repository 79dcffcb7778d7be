//! Draws the chart as SVG. All its text is this program's own, so none needs escaping.

use std::fmt::{self, Write};

use super::chart::{Bar, Chart, SCALE_NOTE, Series, TITLE, amount};

const COLUMNS: usize = 160;
const LEFT: f64 = 64.0;
const WIDTH: f64 = 800.0;
const TOP: f64 = 56.0;
const FULL_BAR: f64 = 90.0;
const TITLE_ROOM: f64 = 30.0;
const LINE: f64 = 22.0;

const STYLE: &str = "text{font:14px sans-serif;fill:#1f2328}.title{font-size:19px}.title,.name{font-weight:bold}\
    .note{font-size:12px;fill:#59636e}.end{text-anchor:end}.middle{text-anchor:middle}\
    line{stroke:#d1d9e0}.loaded{stroke:#59636e;stroke-dasharray:4 3}";

pub(super) fn draw(chart: &Chart) -> Result<String, fmt::Error> {
    let (panels, peak) = chart.bars(COLUMNS);
    let tallest_up = panels
        .iter()
        .flatten()
        .map(|bar| bar.up)
        .fold(0.25, f64::max);
    let below = (tallest_up * FULL_BAR).ceil();
    let pitch = TITLE_ROOM + FULL_BAR + below + 16.0;

    let mut body = String::new();
    text(&mut body, "title", LEFT, 36.0, TITLE)?;
    text(&mut body, "end", LEFT + WIDTH, 36.0, &chart.settings)?;
    let mut y = TOP;
    for (series, bars) in chart.series.iter().zip(&panels) {
        panel(&mut body, chart, series, bars, y, below)?;
        y += pitch;
    }
    for (x, seconds) in marks(chart) {
        text(&mut body, "note middle", x, y, &format!("{seconds} s"))?;
    }
    y += LINE;
    let note = format!(
        "{SCALE_NOTE}; a full bar is {}/s. The dashed line is where the page was complete.",
        amount(peak)
    );
    text(&mut body, "note", LEFT, y, &note)?;
    y += 8.0;
    for line in &chart.summary {
        y += LINE;
        text(&mut body, "", LEFT, y, line)?;
    }

    let (width, height) = (LEFT + WIDTH + 36.0, y + 24.0);
    Ok(format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='{width}' height='{height}' viewBox='0 0 {width} {height}'>\n\
         <title>{TITLE}</title>\n<style>{STYLE}</style>\n<rect width='100%' height='100%' fill='white'/>\n{body}</svg>\n"
    ))
}

fn panel(
    out: &mut String,
    chart: &Chart,
    series: &Series,
    bars: &[Bar],
    top: f64,
    below: f64,
) -> fmt::Result {
    let (ceiling, zero) = (top + TITLE_ROOM, top + TITLE_ROOM + FULL_BAR);
    text(out, "name", LEFT, ceiling - 10.0, series.title)?;
    text(
        out,
        "note end",
        LEFT + WIDTH,
        ceiling - 10.0,
        &series.totals(),
    )?;
    text(out, "note end", LEFT - 8.0, zero - 6.0, "down")?;
    text(out, "note end", LEFT - 8.0, zero + 14.0, "up")?;
    for (x, _) in marks(chart) {
        writeln!(
            out,
            "<line x1='{x:.1}' x2='{x:.1}' y1='{ceiling}' y2='{}'/>",
            zero + below
        )?;
    }
    writeln!(
        out,
        "<line x1='{LEFT}' x2='{}' y1='{zero}' y2='{zero}'/>",
        LEFT + WIDTH
    )?;

    let down = bars.iter().map(|bar| -bar.down);
    skyline(
        out,
        if series.defended {
            "#1a7f5a"
        } else {
            "#d9822b"
        },
        zero,
        down,
    )?;
    skyline(out, "#3d6fb4", zero, bars.iter().map(|bar| bar.up))?;
    let x = LEFT + WIDTH * series.loaded / chart.seconds();
    writeln!(
        out,
        "<line class='loaded' x1='{x:.1}' x2='{x:.1}' y1='{ceiling}' y2='{}'/>",
        zero + below
    )
}

fn skyline(
    out: &mut String,
    colour: &str,
    zero: f64,
    heights: impl Iterator<Item = f64>,
) -> fmt::Result {
    write!(out, "<path fill='{colour}' d='M{LEFT} {zero}")?;
    for height in heights {
        write!(
            out,
            "V{:.1}h{}",
            zero + height * FULL_BAR,
            WIDTH / COLUMNS as f64
        )?;
    }
    writeln!(out, "V{zero}z'/>")
}

/// The place and the time of each grid line.
fn marks(chart: &Chart) -> impl Iterator<Item = (f64, u32)> {
    let (step, steps) = chart.axis();
    (0..=steps).map(move |mark| {
        (
            LEFT + WIDTH * f64::from(mark) / f64::from(steps),
            mark * step,
        )
    })
}

fn text(out: &mut String, class: &str, x: f64, y: f64, words: &str) -> fmt::Result {
    writeln!(
        out,
        "<text class='{class}' x='{x:.1}' y='{y:.1}'>{words}</text>"
    )
}
