//! Moving through time and through lists.

use std::collections::HashSet;
use std::time::Duration;

use indicatif::ProgressBar;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::fixture::{DAY, Journal, type_in};
use crate::cli::demo::or_demo;
use crate::input::{self, Request};
use crate::objects::{Span, Time};
use crate::sim::picture::Picture;
use crate::sim::replay::replay;
use crate::tui::keys::BINDINGS;
use crate::tui::recorder::record;
use crate::tui::recording::Recording;

#[test]
fn play_pause_step_and_speed() {
    let mut app = Journal::wave().open(DAY, DAY);
    app.pass(Duration::from_millis(2010));
    assert_eq!(app.cursor, Span::seconds(1809));
    type_in(&mut app, "l");
    app.pass(Duration::from_secs(5));
    assert_eq!((app.cursor, app.is_moving()), (Span::minutes(31), false));
    type_in(&mut app, "hh+ ");
    app.pass(Duration::from_secs(1));
    assert_eq!(app.cursor, Span::minutes(89));
    app.pass(Duration::from_secs(100));
    app.settle();
    assert_eq!((app.cursor, app.is_playing), (DAY, false));
    type_in(&mut app, " ");
    assert_eq!((app.cursor, app.is_moving()), (Span::ZERO, true));
}

#[test]
fn the_selection_follows_its_node() {
    let mut app = Journal::wave().open(DAY, DAY);
    type_in(&mut app, "]]]]]]]2G");
    let chosen = app.nodes.selected();
    for keys in ["r", "sssss", "]", "S"] {
        type_in(&mut app, keys);
        assert_eq!(app.nodes.selected(), chosen, "after {keys}");
    }
    type_in(&mut app, "}");
    assert!(app.nodes.selected().is_some_and(|node| Some(node) != chosen));
    type_in(&mut app, &"[".repeat(12));
    assert_eq!(app.nodes.selected(), chosen);
}

#[test]
fn no_key_is_bound_twice() {
    let mut seen = HashSet::new();
    BINDINGS.iter().flat_map(|binding| binding.keys).for_each(|key| assert!(seen.insert(key.0), "{key:?}"));
}

#[test]
fn any_moment_is_the_same_from_either_side() {
    let journal = Journal::churn(20, 500, 4000);
    assert!(journal.record(DAY, DAY).stretch.checkpoints.len() > 2);
    let (mut app, mut random) = (journal.open(DAY, DAY), ChaCha8Rng::seed_from_u64(1));
    let summary = |picture: &Picture, at| {
        (picture.state(at), picture.churn, picture.nodes.values().map(|node| node.requested).collect::<Vec<_>>())
    };
    for _ in 0..60 {
        app.cursor = Span::seconds(random.random_range(0..=86_400));
        app.settle();
        let (at, mut plain) = (Time::Y2K + app.cursor, Picture::new(Time::Y2K));
        journal.entries.iter().filter(|entry| entry.at <= at).for_each(|entry| plain.apply(entry));
        assert_eq!(summary(app.picture(), at), summary(&plain, at));
    }
}

#[test]
fn checkpoints_hold_no_more_objects_than_the_journal_has_entries() {
    let stretch = Journal::churn(100, 5000, 20_000).record(DAY, DAY).stretch;
    let objects: usize = stretch.checkpoints.iter().map(|it| it.picture.pods.len() + it.picture.nodes.len()).sum();
    assert!(objects > 0 && objects <= stretch.entries.len());
}

#[test]
fn the_demo_shows_the_figures_of_run() {
    let request = or_demo(Request { duration: Some(Span::hours(3)), ..Request::default() });
    let mut loaded = input::load(&request, &ProgressBar::hidden()).unwrap();
    let mut recording = Recording::new(loaded.simulation.start, loaded.duration);
    record(loaded.simulation.clone(), loaded.duration, |stretch| {
        recording.extend(stretch);
        true
    });
    assert!(recording.is_complete());
    let mut shown = recording.beginning();
    for row in replay(&mut loaded.simulation, loaded.duration, Span::minutes(7), &mut []).unwrap().series.iter().rev() {
        recording.seek(&mut shown, row.elapsed);
        let mut state = shown.picture.state(recording.start + row.elapsed);
        row.zones.keys().for_each(|&zone| _ = state.zones.entry(zone).or_default());
        assert_eq!(&state, row);
    }
}
