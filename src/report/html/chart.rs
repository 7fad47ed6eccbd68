//! Charts in inline SVG. Places are percentages, so that a chart fills any width while its text keeps its size.

use maud::{Markup, html};

use super::axis::Axis;
use crate::objects::Time;

/// A longer series is thinned to the lowest and highest point of each of this many stretches.
const STRETCHES: usize = 600;
const MOST_MARKS: usize = 40;
const COLOURS: usize = 8;

pub struct Series {
    pub name: String,
    /// Seconds from the beginning, and the value.
    pub points: Vec<(f64, f64)>,
}

/// Values over time, from zero up.
#[derive(Default)]
pub struct Chart<'a> {
    pub title: &'a str,
    pub series: Vec<Series>,
    /// Events, by their seconds. They are left out if there are too many to tell apart.
    pub marks: &'a [(f64, String)],
    /// Points are joined by straight lines, and not by steps.
    pub sloped: bool,
    /// Each series lies on top of those before it. All have their points at the same times.
    pub is_stacked: bool,
    pub began: Option<Time>,
}

pub struct Dot {
    pub x: f64,
    pub y: f64,
    /// Shown under the pointer.
    pub name: String,
    /// It stands out, and this short text is beside it.
    pub label: Option<String>,
}

fn percent(place: f64) -> String {
    format!("{place:.2}%")
}

fn frame(x: &Axis, y: &Axis, title: &str, body: Markup) -> Markup {
    html! { div.plot { svg role="img" aria-label=(title) {
        @for (value, label) in &y.ticks {
            @let at = percent(100.0 - y.place(*value));
            line.grid x1="0" x2="100%" y1=(at) y2=(at) {}
            text x="-6" y=(at) dy="4" text-anchor="end" { (label) }
        }
        @for (value, label) in &x.ticks {
            @let at = percent(x.place(*value));
            line.grid x1=(at) x2=(at) y1="0" y2="100%" {}
            @for (row, line) in label.lines().enumerate() { text x=(at) y="100%" dy=(17 + 14 * row) text-anchor="middle" { (line) } }
        }
        (body)
    } } }
}

fn thinned(points: &[(f64, f64)]) -> Vec<(f64, f64)> {
    let mut kept = Vec::from_iter(points.first().copied());
    for stretch in points.chunks(points.len().div_ceil(STRETCHES).max(1)) {
        let by_value = |a: &usize, b: &usize| stretch[*a].1.total_cmp(&stretch[*b].1);
        let mut ends =
            [(0..stretch.len()).min_by(by_value), (0..stretch.len()).max_by(by_value), Some(stretch.len() - 1)];
        ends.sort_unstable();
        kept.extend(ends.into_iter().flatten().map(|at| stretch[at]));
    }
    kept.dedup();
    kept
}

impl Chart<'_> {
    pub fn html(mut self) -> Markup {
        for upper in (1..self.series.len()).filter(|_| self.is_stacked) {
            let (below, above) = self.series.split_at_mut(upper);
            above[0].points.iter_mut().zip(&below[upper - 1].points).for_each(|(point, under)| point.1 += under.1);
        }
        let points = || self.series.iter().flat_map(|series| &series.points);
        let x = Axis::elapsed(points().fold(0.0, |end, point| point.0.max(end)), self.began);
        let y = Axis::around(points().map(|point| point.1).chain([0.0]));
        let marks = if self.marks.len() <= MOST_MARKS { self.marks } else { &[] };
        let body = html! {
            @for (seconds, words) in marks {
                @let at = percent(x.place(*seconds));
                g.mark { title { (words) } line x1=(at) x2=(at) y1="0" y2="100%" {} circle cx=(at) cy="0" r="3.5" {} }
            }
            svg viewBox="0 0 100 100" preserveAspectRatio="none" { @for (index, series) in self.series.iter().enumerate().rev() {
                @let closing = if self.is_stacked { "V100H0Z" } else { "" };
                path class={ "s" (index % COLOURS) @if self.is_stacked { " area" } } d={ (self.path(series, &x, &y)) (closing) } { title { (series.name) } }
            } }
        };
        html! { figure {
            figcaption { (self.title) }
            (frame(&x, &y, self.title, body))
            @if self.series.len() > 1 || self.is_stacked || !marks.is_empty() { div.legend {
                @for (index, series) in self.series.iter().enumerate() {
                    span { i class={ "s" (index % COLOURS) } {} (series.name) }
                }
                @if !marks.is_empty() { span { i.mark {} "event" } }
            } }
        } }
    }

    fn path(&self, series: &Series, x: &Axis, y: &Axis) -> String {
        let points = thinned(&series.points);
        let step = |(index, point): (usize, &(f64, f64))| {
            let (x, y) = (x.place(point.0), 100.0 - y.place(point.1));
            match index {
                0 => format!("M{x:.2} {y:.1}"),
                _ if self.sloped => format!("L{x:.2} {y:.1}"),
                _ if points[index - 1].1 == point.1 && index + 1 < points.len() => String::new(),
                _ => format!("H{x:.2}V{y:.1}"),
            }
        };
        points.iter().enumerate().map(step).collect()
    }
}

/// `title` says what goes up, and `across` what goes to the right.
pub fn scatter(title: &str, across: &str, dots: &[Dot]) -> Markup {
    let (x, y) = (Axis::around(dots.iter().map(|dot| dot.x)), Axis::around(dots.iter().map(|dot| dot.y)));
    let (plain, marked) = dots.iter().partition::<Vec<_>, _>(|dot| dot.label.is_none());
    let body = html! { @for dot in plain.into_iter().chain(marked) {
        @let (cx, cy) = (percent(x.place(dot.x)), percent(100.0 - y.place(dot.y)));
        circle.dot.s0[dot.label.is_some()] cx=(cx) cy=(cy) r="5" { title { (dot.name) } }
        @if let Some(label) = &dot.label {
            @let (dx, anchor) = if x.place(dot.x) > 60.0 { (-8, "end") } else { (8, "start") };
            text.label x=(cx) y=(cy) dx=(dx) dy="-6" text-anchor=(anchor) { (label) }
        }
    } };
    html! { figure.tall { figcaption { (title) } (frame(&x, &y, title, body)) div.across { (across) } } }
}
