//! Moving through time, and what the screen then has in common with the commands.

use std::time::Duration;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::fixture::{assert_shows, demo, open, scenario, screen, type_in};
use crate::diagnostics::Unwatched;
use crate::input;
use crate::objects::{Span, Time};
use crate::report::WithWarnings;
use crate::report::explain_node::NodeExplanation;
use crate::report::log_file::LogFile;
use crate::study::run::Run;
use crate::tui::clock::Clock;
use crate::tui::pane::Subject;
use crate::tui::words;

const DAY: Span = Span::hours(24);
const HALF: Span = Span::hours(12);

#[test]
fn play_step_speed_and_zoom() {
    let mut clock = Clock::new(DAY, Span::minutes(1));
    clock.pass(Duration::from_millis(2010), DAY);
    assert_eq!(clock.cursor, Span::seconds(1809));
    clock.step(1);
    clock.pass(Duration::from_secs(5), DAY);
    assert_eq!((clock.cursor, clock.is_playing), (Span::minutes(31), false));
    clock.change_speed(1);
    clock.play_or_pause();
    clock.pass(Duration::from_secs(100), Span::hours(9));
    assert_eq!((clock.cursor, clock.is_playing), (Span::hours(9), true));
    (0..3).for_each(|_| clock.zoom(true));
    clock.step(-1);
    assert_eq!((clock.from, clock.width, clock.cursor), (Span::minutes(525), Span::minutes(30), Span::seconds(32_370)));
    clock.go(DAY);
    clock.play_or_pause();
    assert_eq!((clock.from, clock.cursor, clock.is_playing), (Span::ZERO, Span::ZERO, true));
}

#[test]
fn a_time_is_read_as_people_type_it() {
    let read = |text| Clock::new(DAY * 3, DAY).read(text, Time::Y2K);
    for (text, minutes) in
        [("90m", 90), ("7:30", 450), ("2d 01:00:00", 2940), ("1d 2h", 1560), ("2000-01-01T02:00:00Z", 120)]
    {
        assert_eq!(read(text), Ok(Span::minutes(minutes)), "{text}");
    }
    ["", "soon", "4d", "1:2:3:4", "1999-01-01T00:00:00Z"]
        .into_iter()
        .for_each(|text| assert!(read(text).is_err(), "{text}"));
}

#[test]
fn the_screen_has_the_figures_and_the_log_of_run() {
    let request = input::Request { step: Some(Span::seconds(20)), ..demo(HALF) };
    let mut run = Run::new(input::load(&request, &Unwatched).unwrap());
    let (mut app, mut log, mut random) =
        (open(demo(HALF)), LogFile::new(Vec::new(), run.fleet()), ChaCha8Rng::seed_from_u64(1));
    let series = run.finish(&mut [&mut log]).unwrap().outcome.series;
    for _ in 0..60 {
        let row = &series[random.random_range(0..series.len())];
        let screen = type_in(&mut app, &format!("2t{}\r", row.elapsed)).replace('"', "");
        let line = |at| Vec::from_iter(screen.lines().nth(at).unwrap().split_whitespace().map(String::from));
        let (hourly, monthly) =
            (words::money(row.cost_per_hour.as_f64()), words::whole(row.cost_per_hour.monthly().as_f64()));
        let counts = [row.nodes, row.running_pods, row.pending_pods, row.max_skew.into()].map(words::count);
        let figures = Vec::from_iter(line(3).into_iter().filter(|word| word != "USD" && !word.contains('/')));
        assert_eq!(figures, [&[hourly, monthly, words::money(row.total_cost.as_f64())][..], &counts].concat());
        for (at, (name, zone)) in (6..).zip(&row.zones) {
            let cost = words::money(zone.cost_per_hour.as_f64());
            assert_eq!(line(at)[..4], [name.to_string(), words::count(zone.nodes), words::count(zone.pods), cost]);
        }
        assert_eq!(app.run().recording.levels_at(row.elapsed).unwrap().cost_per_hour, row.cost_per_hour);
    }
    let recording = &app.run().recording;
    let ours = (0..recording.log.len()).map(|at| serde_json::to_string(&recording.decision(at)).unwrap() + "\n");
    assert!(ours.collect::<String>().as_bytes() == log.to);

    type_in(&mut app, "c");
    assert!(series.iter().all(|row| row.cost_per_hour <= app.run().moment.state().cost_per_hour));
    type_in(&mut app, "x");
    assert_eq!(i64::from(app.run().moment.state().max_skew), app.run().results().unwrap().measures.peak_skew);
}

#[test]
fn why_is_the_answer_of_explain_at_that_moment() {
    let mut app = open(demo(Span::hours(4)));
    for minutes in [200, 125, 121, 239] {
        type_in(&mut app, &format!("3t{minutes}m\rj"));
        let Some(Subject::Node(node)) = app.selected() else { panic!("no node is selected") };
        type_in(&mut app, "w");
        let mut simulation = input::load(&demo(Span::hours(4)), &Unwatched).unwrap().fleet.into_single().unwrap();
        while simulation.step(simulation.start() + Span::minutes(minutes)) {}
        let wanted = WithWarnings { answer: NodeExplanation::of(&mut simulation, node), warnings: &[] }.to_text();
        assert!(app.pane().answer.as_ref().unwrap().text.starts_with(wanted.trim_end()), "at {minutes}m");
    }
}

#[test]
fn the_log_and_the_cursor_move_each_other() {
    let mut app = open(scenario("eviction-loop", Span::minutes(30)));
    assert_shows(&mut app, "6t17m\r", "›00:15:00");
    type_in(&mut app, "j");
    assert_eq!(app.clock.cursor, Span::minutes(20));
    assert_shows(&mut app, "NNn", "›00:15:00");
    assert!(!screen(&app, 80, 24).to_string().contains("bind"));
    assert_shows(&mut app, "a", "bind");
}

#[test]
fn costs_are_the_same_by_steps_as_by_a_jump() {
    let mut app = open(demo(Span::hours(3)));
    let stepped = type_in(&mut app, &format!("5t100m\r{}", "l".repeat(40)));
    assert_eq!(type_in(&mut app, "}t140m\r"), stepped);
}

#[test]
fn a_fleets_screen_has_the_figures_of_run() {
    let request = scenario("fleet-failover", Span::hours(4));
    let mut run = Run::new(input::load(&request, &Unwatched).unwrap());
    let series = run.finish(&mut []).unwrap().fleet.unwrap().series;
    let mut app = open(request);
    for minute in [33, 240, 0, 180, 31, 181, 90] {
        type_in(&mut app, &format!("t{minute}m\r"));
        assert_eq!(app.shown_fleet().unwrap().state, series[minute]);
    }
}

/// The fork is taken up from a checkpoint, and its recording begins as a copy of its parent's.
#[test]
fn a_forks_screens_are_those_of_its_scenario_run_from_the_beginning() {
    let forks = [
        (scenario("eviction-loop", Span::hours(2)), "t100m\rf/zone\r\r\r", "6"),
        (scenario("fleet-failover", Span::hours(4)), "t200m\rf/Lose a\r\r\r", "4"),
        (scenario("fleet-failover", Span::hours(4)), "t200m\r2\rf/zone\r\r\r", "6"),
    ];
    for (request, keys, log) in forks {
        let mut forked = open(request);
        assert_shows(&mut forked, keys, "difference");
        let mut whole = open(forked.run().request.clone());
        if forked.run().member.is_some() {
            type_in(&mut whole, "2\r");
        }
        for (time, view) in [("0m", "2"), ("99m", "3"), ("119m", log), ("2h", "2")] {
            let body = |app| {
                Vec::from_iter(type_in(app, &format!("{view}t{time}\r")).lines().skip(2).take(18).map(String::from))
            };
            assert_eq!(body(&mut forked), body(&mut whole), "{keys:?}, view {view} at {time}");
        }
        assert_eq!(forked.run().recording.levels, whole.run().recording.levels, "{keys:?}");
        assert_eq!(forked.run().recording.log.len(), whole.run().recording.log.len(), "{keys:?}");
        assert_shows(&mut forked, "Dy", "Dropped fork 1");
        assert_eq!((forked.runs.len(), forked.shown), (whole.runs.len(), whole.shown));
    }
}
