//! One figure over the whole run: solid up to the cursor, and a dotted line for what is simulated beyond it.

use ratatui::prelude::*;

use super::theme;
use super::timeline::{Axis, GUTTER};
use crate::tui::app::App;
use crate::tui::recording::Peaks;

const EIGHTHS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
/// Both dots of a braille row, from the bottom.
const DOT_ROWS: [u32; 4] = [0xc0, 0x24, 0x12, 0x09];

pub struct Chart {
    pub title: &'static str,
    pub style: Style,
    pub value: fn(&Peaks) -> f64,
    pub words: fn(f64) -> String,
    /// The smallest round number for a scale that may begin above zero.
    pub finest_floor: Option<f64>,
    /// Its share of the height.
    pub weight: u16,
}

/// A round number well below the lowest value: from zero, a few rows would show most runs as a slab.
fn floor(lowest: f64, peak: f64, finest: f64) -> f64 {
    let range = (peak - lowest).max(peak / 5.0).max(finest);
    let unit = 10f64.powf((range / 2.0).log10().floor()).max(finest);
    (((lowest - range / 4.0) / unit).floor() * unit).max(0.0)
}

impl Chart {
    pub fn draw(&self, app: &App, area: Rect, buffer: &mut Buffer) {
        if area.height < 2 {
            return;
        }
        let plot = Rect::new(area.x + GUTTER, area.y + 1, area.width - GUTTER, area.height - 1);
        let axis = Axis { duration: app.recording.duration, places: plot.width.into() };
        let columns = self.columns(app, axis);
        let peak = columns.iter().copied().fold(0.0, f64::max);
        let floor =
            self.finest_floor.map_or(0.0, |finest| floor(columns.iter().copied().fold(peak, f64::min), peak, finest));

        let now = (self.words)((self.value)(&Peaks::of(&app.state())));
        let title = Line::from_iter([Span::styled(self.title, self.style.bold()), format!("  {now}").into()]);
        buffer.set_line(plot.x, area.y, &title, plot.width);
        for y in plot.top()..plot.bottom() {
            let label = match y {
                _ if y == plot.top() && peak > 0.0 => self.label(peak),
                _ if y + 1 == plot.bottom() => self.label(floor),
                _ => String::new(),
            };
            let edge = if label.is_empty() { '│' } else { '┤' };
            buffer.set_string(area.x, y, format!("{label:>0$}{edge}", usize::from(GUTTER - 1)), theme::MUTED);
        }

        for (place, &value) in columns.iter().enumerate() {
            // Anything above zero shows.
            let level = |steps: u16| match value > 0.0 {
                true => (((value - floor) / (peak - floor) * f64::from(plot.height) * f64::from(steps)).round()
                    as usize)
                    .max(1),
                false => 0,
            };
            let at = |row: usize| (plot.x + place as u16, plot.bottom() - 1 - row as u16);
            if place <= axis.place(app.cursor) {
                for row in 0..level(8).div_ceil(8) {
                    buffer[at(row)].set_char(EIGHTHS[(level(8) - 8 * row).min(8)]).set_style(self.style);
                }
            } else if let Some(dot) = level(4).checked_sub(1) {
                let dots = char::from_u32(0x2800 + DOT_ROWS[dot % 4]).unwrap_or('·');
                buffer[at(dot / 4)].set_char(dots).set_style(self.style);
            }
        }
    }

    fn label(&self, value: f64) -> String {
        let fitting = Some((self.words)(value)).filter(|label| label.len() < GUTTER.into());
        fitting.unwrap_or_else(|| format!("{:.0}k", value / 1000.0))
    }

    /// The highest value in each column that the simulation has reached.
    fn columns(&self, app: &App, axis: Axis) -> Vec<f64> {
        let mut columns = Vec::new();
        for (until, peaks) in &app.recording.peaks {
            let (place, value) = (axis.place(*until), (self.value)(peaks));
            columns.resize(place + 1, value);
            columns[place] = value.max(columns[place]);
        }
        columns
    }
}
