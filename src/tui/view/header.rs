//! The views, and a rule that carries the run, where one is or the scenario's latest event, and the clock.

use ratatui::prelude::*;

use super::split;
use crate::tui::app::{App, ClickTarget};
use crate::tui::keys::KeyAction;
use crate::tui::pane::{Among, Page, Subject};
use crate::tui::sheets::workloads;
use crate::tui::{theme, words};

pub fn draw(app: &App, area: Rect, buffer: &mut Buffer) {
    let [top, rule] = split(area, 1);
    draw_tabs(app, top, buffer);

    Line::styled("─".repeat(rule.width.into()), theme::MUTED).render(rule, buffer);
    let (clock, mut line) = (clock(app), Line::default());
    if app.runs.len() > 1 {
        line.push_span(Span::styled(format!(" {} ", app.run().name()), theme::FORK.bold().reversed()));
        app.offer(Rect { x: rule.x + 1, width: line.width() as u16, ..rule }, ClickTarget::Key(KeyAction::Switch(1)));
    }
    let filter = Some(&app.pane().list.filter).filter(|it| !it.is_empty());
    let filter = filter.map(|it| Span::styled(format!("/{} ", words::cut(it, 16)), theme::NOTICE.bold()));
    let taken = line.width() + clock.width() + filter.as_ref().map_or(0, Span::width) + 4;
    let room = usize::from(rule.width).saturating_sub(taken);
    line.push_span(match app.opened.is_empty() {
        true => Span::styled(format!(" {} ", words::cut(&caption(app), room)), theme::MUTED),
        false => Span::raw(format!(" {} ", trail(app, room))),
    });
    line.extend(filter);
    buffer.set_line(rule.x + 1, rule.y, &line, rule.width - 1);
    clock.right_aligned().render(rule, buffer);
}

fn draw_tabs(app: &App, area: Rect, buffer: &mut Buffer) {
    let run = app.run();
    let findings = run.warnings().len() + run.results().map_or(0, |it| it.measures.loops.len());
    let mut x = area.x;
    if area.width >= 100 {
        x = buffer.set_span(x, area.y, &Span::styled(" sandtable ", theme::ACCENT.bold()), area.width).0;
    }
    for (index, page) in app.views.iter().map(|view| view.page).enumerate() {
        let (count, style) = match page {
            Page::Findings if findings > 0 => (format!("({findings})"), theme::NOTICE),
            _ => (String::new(), theme::PLAIN),
        };
        let name = format!("{page:?}");
        let name = if area.width >= 80 || index == app.view { &name } else { &name[..3] };
        let style = if index == app.view { style.bold().reversed() } else { style };
        let tab = Span::styled(format!(" {} {name}{count} ", index + 1), style);
        let end = buffer.set_span(x, area.y, &tab, area.right().saturating_sub(x)).0;
        app.offer(Rect { x, width: end - x, ..area }, ClickTarget::Key(KeyAction::View(index)));
        x = end;
    }
    if area.width >= 120 {
        let date = (run.recording.start + app.clock.cursor).timestamp().strftime("%a %Y-%m-%d %H:%M UTC ");
        Span::styled(date.to_string(), theme::MUTED).into_right_aligned_line().render(area, buffer);
    }
}

fn clock(app: &App) -> Line<'static> {
    let speed = words::length(app.clock.speed());
    let (words, style) = match app.clock.is_playing {
        true if app.is_moving() => (format!("▶ {speed}/s"), theme::GOOD),
        _ if app.clock.is_playing || !app.is_known() => ("▷ waiting".into(), theme::NOTICE),
        _ if app.clock.is_at_end() => ("■ ended".into(), theme::PLAIN),
        _ => (format!("‖ {speed}/s"), theme::NOTICE),
    };
    let time = words::clock(app.clock.cursor, app.clock.duration);
    Line::from_iter([
        Span::styled(format!(" {words} "), style),
        Span::styled(format!(" {time} "), Style::reset().bold()),
    ])
}

/// The pages that have been opened; the first are left out if there is no room.
fn trail(app: &App, room: usize) -> String {
    let names = &app.run().recording.latest;
    let name = |subject| match subject {
        Subject::Node(node) => names.nodes.get(node).map(|it| words::host(&it.facts.name).into()),
        Subject::Pod(pod) => names.pods.get(pod).map(|it| it.facts.name.to_string()),
        Subject::Workload(workload) => names.workloads.get(workload).map(workloads::name),
        Subject::Decision(index) => app.run().recording.decision(index).map(|it| it.action.into()),
        Subject::Binding(id) => app.shown_fleet()?.latest.bindings.get(id).map(|it| it.facts.name.to_string()),
        _ => None,
    };
    let crumb = |page| match page {
        Page::Why(subject) => format!("why {}", name(subject).unwrap_or_default()),
        Page::Pods(Among::Node(node)) => name(Subject::Node(node)).unwrap_or_default(),
        Page::Pods(Among::Workload(workload)) => name(Subject::Workload(workload)).unwrap_or_default(),
        Page::Pods(Among::Pending) => "pending pods".into(),
        page => format!("{page:?}"),
    };
    let crumbs = Vec::from_iter(app.opened.iter().map(|pane| format!("› {}", crumb(pane.page))));
    let first = (0..crumbs.len()).find(|&first| crumbs[first..].join(" ").chars().count() <= room);
    words::fit(&crumbs[first.unwrap_or(crumbs.len() - 1)..].join(" "), room)
}

/// What a fork changes, or else the scenario's latest event.
fn caption(app: &App) -> String {
    let (run, events) = (app.run(), &app.run().recording.events);
    let past = &events[..events.partition_point(|event| event.0 <= app.clock.cursor)];
    match past.last() {
        _ if run.is_fork() => run.changes_in_words(),
        None => run
            .outline
            .as_ref()
            .and_then(|it| it.spec.description.clone())
            .unwrap_or("the snapshot, from here on".into()),
        Some((at, latest)) => {
            let others = past.len() - 1 - past.partition_point(|event| event.0 < *at);
            let more = if others > 0 { format!(", and {others} more") } else { String::new() };
            format!("{} {}{more}", words::clock(*at, app.clock.duration), latest.words)
        }
    }
}
