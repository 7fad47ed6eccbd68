//! One figure over time: bars for the run that is shown, and a dotted line for its rival where that differs.

use ratatui::prelude::*;

use super::split;
use super::timeline::{GUTTER, track};
use crate::tui::recording::Levels;
use crate::tui::{theme, words};

const EIGHTHS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
/// From the bottom.
const DOTS: [char; 4] = ['⣀', '⠤', '⠒', '⠉'];

pub struct BarChart {
    pub title: &'static str,
    pub style: Style,
    pub value: fn(&Levels) -> f64,
    pub words: fn(f64) -> String,
    /// The smallest round number for a scale that may begin above zero.
    pub finest_floor: Option<f64>,
    /// Its share of the height.
    pub weight: u16,
}

/// What all the charts draw of one run.
pub struct ChartColumns {
    pub name: String,
    pub at_cursor: Option<Levels>,
    /// The highest in each column that the simulation has reached.
    pub columns: Vec<Levels>,
}

/// A round number well below the lowest value: from zero, a few rows would show most runs as a slab.
fn floor(lowest: f64, peak: f64, finest: f64) -> f64 {
    let range = (peak - lowest).max(peak / 10.0).max(finest);
    let unit = 10f64.powf((range / 2.0).log10().floor()).max(finest);
    (((lowest - range / 4.0) / unit).floor() * unit).max(0.0)
}

impl BarChart {
    /// `cursor` is a column.
    pub fn draw(
        &self,
        shown: &ChartColumns,
        rival: Option<&ChartColumns>,
        cursor: usize,
        area: Rect,
        buffer: &mut Buffer,
    ) {
        let [title, plot] = split(track(area), 1);
        self.title(shown, rival).render(title, buffer);
        if plot.is_empty() {
            return;
        }
        let values = || shown.columns.iter().chain(rival.iter().flat_map(|it| &it.columns)).map(self.value);
        let peak = values().fold(0.0, f64::max);
        let floor = self.finest_floor.map_or(0.0, |finest| floor(values().fold(peak, f64::min), peak, finest));
        for y in plot.top()..plot.bottom() {
            let label = match y {
                _ if y == plot.top() && peak > 0.0 => self.label(peak),
                _ if y + 1 == plot.bottom() => self.label(floor),
                _ => String::new(),
            };
            let edge = if label.is_empty() { '│' } else { '┤' };
            buffer.set_string(area.x, y, format!("{label:>0$}{edge}", usize::from(GUTTER - 1)), theme::MUTED);
            buffer[(plot.x + cursor as u16, y)].set_char('┊').set_style(theme::MUTED);
        }

        // Anything above zero shows.
        let eighths = |value: f64| match value > 0.0 {
            true => (((value - floor) / (peak - floor) * f64::from(8 * plot.height)).round() as usize).max(1),
            false => 0,
        };
        for (place, value) in shown.columns.iter().map(self.value).enumerate() {
            let (level, at) = (eighths(value), |row: usize| (plot.x + place as u16, plot.bottom() - 1 - row as u16));
            let style = if place == cursor { theme::PLAIN.fg(Color::Reset) } else { self.style };
            for row in 0..level.div_ceil(8) {
                buffer[at(row)].set_char(EIGHTHS[(level - 8 * row).min(8)]).set_style(style);
            }
            let other = rival.and_then(|it| it.columns.get(place)).map(self.value).filter(|&other| other != value);
            if let Some(dot) = other.map(|other| eighths(other).saturating_sub(1)) {
                let is_on_bar = level > dot / 8 * 8 + 4;
                let style = if is_on_bar { style.reversed() } else { theme::PLAIN.fg(Color::Reset) };
                buffer[at(dot / 8)].set_char(DOTS[dot % 8 / 2]).set_style(style);
            }
        }
    }

    fn title(&self, shown: &ChartColumns, rival: Option<&ChartColumns>) -> Line<'static> {
        let now = |series: &ChartColumns| series.at_cursor.as_ref().map(self.value);
        let in_words = |series| now(series).map_or("…".into(), self.words);
        let mut line = Line::from(Span::styled(format!("{}  ", self.title), self.style.bold()));
        let Some(rival) = rival else { return line + Span::raw(in_words(shown)) };
        let difference = now(shown).zip(now(rival)).map(|(one, other)| words::signed(one - other, self.words));
        line.extend([
            Span::styled("▆ ", self.style),
            Span::raw(format!("{} {}  ⠒⠒ {} {}  ", shown.name, in_words(shown), rival.name, in_words(rival))),
            difference.unwrap_or_default().bold(),
        ]);
        line
    }

    fn label(&self, value: f64) -> String {
        let fitting = Some((self.words)(value)).filter(|label| label.len() < GUTTER.into());
        fitting.unwrap_or_else(|| format!("{:.0}k", value / 1000.0))
    }
}
