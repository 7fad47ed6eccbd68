//! The screens, the clock, and a rule that carries the scenario's latest event.

use ratatui::prelude::*;

use super::{padded, theme, words};
use crate::tui::app::{App, SPEEDS, Screen};

pub fn draw(app: &App, area: Rect, buffer: &mut Buffer) {
    let [top, rule] = Layout::vertical([Constraint::Length(1); 2]).areas(area);
    let (tabs, room) = (tabs(app), usize::from(top.width) - 2);
    let (clock, name) =
        (clock(app, area.width), (area.width >= 80).then(|| Span::styled("sandtable ", theme::ACCENT.bold())));
    let name = name.filter(|name| name.width() + tabs.width() + clock.width() <= room);
    Line::from_iter(name.into_iter().chain(tabs)).render(padded(top), buffer);
    clock.right_aligned().render(padded(top), buffer);

    Line::styled("─".repeat(rule.width.into()), theme::MUTED).render(rule, buffer);
    if let Some(caption) = caption(app) {
        buffer.set_string(rule.x + 2, rule.y, format!(" {} ", words::cut(&caption, room - 4)), theme::MUTED);
    }
}

fn tabs(app: &App) -> Line<'static> {
    let tab = |(index, screen)| {
        let (name, style) = match (screen, app.warnings.len()) {
            (Screen::Overview, _) => ("Overview".into(), theme::PLAIN),
            (Screen::Nodes, _) => ("Nodes".into(), theme::PLAIN),
            (Screen::Warnings, 0) => ("Warnings (0)".into(), theme::PLAIN),
            (Screen::Warnings, count) => (format!("Warnings ({count})"), theme::NOTICE),
        };
        Span::styled(
            format!(" {} {name} ", index + 1),
            if screen == app.screen { style.bold().reversed() } else { style },
        )
    };
    Screen::ALL.into_iter().enumerate().map(tab).collect()
}

fn clock(app: &App, width: u16) -> Line<'static> {
    let (sign, word, style) = match app.is_playing {
        _ if app.is_at_end() => ("■", "ended ", theme::PLAIN),
        true if app.is_moving() => ("▶", "", theme::GOOD),
        true => ("▷", "waiting ", theme::NOTICE),
        false => ("‖", "paused ", theme::NOTICE),
    };
    let date = (app.recording.start + app.cursor).timestamp().strftime("%a %Y-%m-%d %H:%M UTC");
    let mut line = Line::default();
    if width >= 120 {
        line.push_span(Span::styled(format!("{date}   "), theme::MUTED));
    }
    line.push_span(Span::styled(format!("{sign} "), style));
    if width >= 72 {
        line.push_span(Span::styled(format!("{word}{}/s  ", words::length(SPEEDS[app.speed])), style));
    }
    line.push_span(words::clock(app.cursor, app.recording.duration).bold());
    line
}

fn caption(app: &App) -> Option<String> {
    let events = &app.recording.events;
    let past = &events[..events.partition_point(|event| event.0 <= app.cursor)];
    let Some((at, latest)) = past.last() else { return app.description.clone() };
    let others = past.len() - 1 - past.partition_point(|event| event.0 < *at);
    let more = if others > 0 { format!(", and {others} more") } else { String::new() };
    Some(format!("{}  {latest}{more}", words::clock(*at, app.recording.duration)))
}
