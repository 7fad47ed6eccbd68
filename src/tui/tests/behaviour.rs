//! Tables, the mouse, following names, and forks.

use std::collections::HashSet;

use crossterm::event::{MouseButton, MouseEventKind};

use super::fixture::{assert_shows, demo, mouse, open, scenario, screen, type_in, work};
use crate::cluster::Phase;
use crate::diagnostics::Code;
use crate::objects::Span;
use crate::tui::app::App;
use crate::tui::keys::bindings;
use crate::tui::pane::{Page, Subject};
use crate::tui::track::AdviceState;

#[test]
fn no_key_is_bound_twice() {
    let mut seen = HashSet::new();
    bindings().flat_map(|binding| binding.keys).for_each(|key| assert!(seen.insert(key.0), "{key:?}"));
}

#[test]
fn the_selection_follows_its_node_through_sorting_filtering_and_time() {
    let mut app = open(demo(Span::hours(3)));
    type_in(&mut app, "3jjj");
    let chosen = app.selected();
    for keys in ["r", "sss", "]", "S", "/us-east\r", "/ nothing\x1b", "}{"] {
        type_in(&mut app, keys);
        assert_eq!(app.selected(), chosen, "after {keys}");
    }
    assert_shows(&mut app, "/nothing\r", "Nothing passes the filter");
    let screen = type_in(&mut app, "\x1b/!spot EAST-1A\r");
    assert!(screen.contains("on-demand") && !screen.contains(" spot ") && !screen.contains("1b "), "{screen}");
}

#[test]
fn the_mouse_selects_sorts_opens_and_scrubs() {
    let (mut app, left) = (open(demo(Span::minutes(71))), MouseButton::Left);
    let point = |app: &mut App, kind, column, row| {
        screen(app, 80, 24);
        app.take(mouse(kind, column, row));
        work(app);
    };
    point(&mut app, MouseEventKind::Down(left), 18, 21);
    assert_eq!(app.clock.cursor, Span::minutes(10));
    point(&mut app, MouseEventKind::Drag(left), 38, 3);
    assert_eq!(app.clock.cursor, Span::minutes(30));
    point(&mut app, MouseEventKind::Down(left), 25, 0);
    point(&mut app, MouseEventKind::Down(left), 2, 5);
    assert_shows(&mut app, "", "NAME↑");
    point(&mut app, MouseEventKind::Down(left), 2, 8);
    point(&mut app, MouseEventKind::ScrollDown, 2, 8);
    assert_eq!(app.pane().list.place, 3);
    point(&mut app, MouseEventKind::Down(left), 2, 9);
    assert!(matches!(app.pane().page, Page::Pods(_)));
}

#[test]
fn a_node_shows_its_volumes_and_names_in_its_explanation_can_be_followed() {
    let mut app = open(scenario("held-by-volumes", Span::hours(1)));
    assert_shows(&mut app, "}3\r", "Gi, ");
    assert_shows(&mut app, "\x1bw", " stays: ");
    assert_shows(&mut app, "\r", "Were it pending");
    assert!(matches!(app.pane().page, Page::Why(Subject::Pod(_))));
    assert_shows(&mut app, "\x1b", " stays: ");
}

#[test]
fn each_kind_of_fork_happens_at_the_cursor() {
    let mut app = open(demo(Span::minutes(2)));
    let forks = [
        ("f/scale\r/cart\r90\r", "scale shop/cart to 90"),
        ("f/zone\rj\rG\r", "zone us-east-1b fails"),
        ("f/drain\rG\r", "drain node"),
        ("f/Reclaim\r\r", "reclaim the spot nodes"),
        ("f/setting\r\r", "change settings"),
        ("f/disruption\r\r\r", "patch NodePool"),
        ("f/disruption\r\r/After\rNever\r", "patch NodePool"),
        ("f/disruption\r\r/budget\r0\r", "patch NodePool"),
        ("f/disruption\r/data\r/spot\r", "allow spot in pool data"),
        ("f/Grow\r\r", "multiply replicas by 1.3"),
        ("f/demand\r3\r", "multiply demand by 3"),
        ("f/group\r\r\r", "hand node group system over"),
        ("f/any event\rcordon: {count: 2}\r", "cordon 2 of"),
    ];
    for (keys, event) in forks {
        assert_shows(&mut app, &format!("t1m\r{keys}"), "difference");
        let [baseline, fork] = [0, 1].map(|run| &app.runs[run].recording);
        assert!(fork.events.iter().any(|it| it.0 == Span::minutes(1) && it.1.words.starts_with(event)), "{keys:?}");
        assert_eq!(fork.levels_at(Span::seconds(59)), baseline.levels_at(Span::seconds(59)));
        let unexpected = fork.latest.warnings.iter().find(|warning| warning.code != Code::InterruptionQueueAssumed);
        assert_eq!(unexpected, None, "{keys:?}");
        assert_shows(&mut app, "bbD", "Drop fork");
        assert_shows(&mut app, "y", "Dropped fork");
    }
}

#[test]
fn a_fork_still_knows_the_pods_that_went_before_it() {
    let mut app = open(demo(Span::hours(3)));
    assert_shows(&mut app, "t170m\rf/Grow\r\r", "difference");
    let [baseline, fork] = [0, 1].map(|run| {
        let recording = &app.runs[run].recording;
        let decisions = (0..recording.decided(Span::minutes(169))).map(|at| recording.decision(at));
        Vec::from_iter(decisions.map(|decision| format!("{decision:?}")))
    });
    assert!(app.runs[0].recording.latest.pods.values().filter(|pod| pod.phase == Phase::Gone).count() > 8);
    assert_eq!(baseline.len(), fork.len());
    baseline.iter().zip(&fork).for_each(|(expected, found)| assert_eq!(expected, found));
}

#[test]
fn a_bad_fork_says_why_and_leaves_the_baseline() {
    let mut app = open(demo(Span::ZERO));
    assert_shows(&mut app, "f/scale\r\rmany\r", "not a number");
    assert_shows(&mut app, "\x1b\x1b\x1bf/setting\r/descheduler\r0s\r", "must be 1s");
    assert_eq!((app.runs.len(), app.shown), (1, 0));
}

#[test]
fn a_plan_becomes_a_fork_that_saves_what_it_said() {
    let mut app = open(scenario("held-by-volumes", Span::hours(1)));
    assert_shows(&mut app, "f/a plan\r", "plan saves");
    let AdviceState::Given(all) = &app.run().advice else { panic!("no advice") };
    let text = all[0].text.clone();
    assert_shows(&mut app, "\r", "difference");
    let [baseline, fork] = [0, 1].map(|run| app.runs[run].results().unwrap().monthly_bill());
    let after = |word: &str| text.split(word).nth(1).unwrap().split([' ', ')']).next().unwrap().parse::<f64>().unwrap();
    let saved = (baseline - fork).as_f64();
    assert!(saved > 0.0 && (saved - after("saves ")).abs() <= after("± "), "{saved}: {text}");
}

#[test]
fn a_group_shows_its_bounds_and_a_fork_changes_them_or_takes_a_variant() {
    let mut app = open(scenario("group-growth", Span::minutes(20)));
    assert_shows(&mut app, "f/group\r/general\r/bounds\r1-77\r5", " of 1-77");
    assert_shows(&mut app, "f/variant\r/double\r", "the variant d");
    assert_shows(&mut app, "}v", "Cost an hour █ eu-");
    assert_shows(&mut app, "v", "general");
}

#[test]
fn a_loop_leads_to_its_decisions() {
    let mut app = open(scenario("eviction-loop", Span::hours(1)));
    assert_shows(&mut app, "7j", "evicted again and again");
    assert_shows(&mut app, "\r", "descheduler");
}

#[test]
fn an_event_leads_to_the_workload_that_it_names() {
    let mut app = open(scenario("eviction-loop", Span::minutes(2)));
    type_in(&mut app, "t1m\rf/scale\r\r2\r");
    assert_shows(&mut app, "6/scale\r\r", "scale ");
    assert_shows(&mut app, "\r", " running and ");
    assert!(matches!(app.pane().page, Page::Why(Subject::Workload(_))));
}
