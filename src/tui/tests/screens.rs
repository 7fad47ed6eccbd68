//! Whole screens, and the terminal that they are drawn on.

use std::time::Duration;
use std::{env, thread};

use crossterm::event::{Event, MouseButton, MouseEventKind};
use insta::assert_snapshot;
use portable_pty::CommandBuilder;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use ratatui::style::{Color, Modifier};

use super::fixture::{assert_shows, demo, key, loaded, mouse, open, scenario, screen, type_in, work};
use super::pty;
use crate::objects::Span;
use crate::tui::app::Mode;
use crate::tui::keys::bindings;
use crate::tui::terminal::Terminal;
use crate::tui::work::WorkItem;

#[test]
fn each_view_at_both_sizes() {
    let mut app = open(demo(Span::hours(9)));
    let tour = [
        ("overview", "t8h30s\r"),
        ("stacked", "vv"),
        ("why_launch", "vw"),
        ("zones", "2"),
        ("nodes", "3j"),
        ("node", "\r"),
        ("why_node", "\x1bw"),
        ("workloads", "4"),
        ("cost", "5"),
        ("decisions", "6"),
        ("findings", "7j"),
        ("help", "?"),
        ("fork_menu", "\x1b4t4h\r/storefront\rf"),
        ("fork", "\r150\rt5h\r"),
    ];
    for (name, keys) in tour {
        type_in(&mut app, keys);
        for (width, height) in [(80, 24), (160, 50)] {
            assert_snapshot!(format!("{name}_{width}x{height}"), screen(&app, width, height));
        }
    }
    assert_snapshot!("smallest", screen(&app, 60, 20));
    assert_snapshot!("too_small", screen(&app, 30, 5));
}

#[test]
fn a_fleet_and_one_of_its_members() {
    let mut app = open(scenario("fleet-failover", Span::hours(4)));
    let tour = [
        ("fleet_clusters", "t33m\r"),
        ("fleet_overview", "1"),
        ("fleet_log", "4"),
        ("fleet_bindings", "3"),
        ("fleet_why", "w"),
        ("fleet_member", "2j\r3"),
    ];
    for (name, keys) in tour {
        type_in(&mut app, keys);
        assert_snapshot!(name, screen(&app, 80, 24));
    }
    // Its pods came from Karmada, so the answer needs the fleet's past and not only the member's.
    assert_shows(&mut app, "t50m\r4/billing\r\rw", "shop/billing");
    assert_shows(&mut app, "1\x1b", "2 Clusters");
}

#[test]
fn no_figure_is_shown_for_a_moment_that_is_not_simulated() {
    let mut app = loaded(demo(Span::hours(1)));
    for view in "12345p".chars() {
        app.take(key(view));
        app.settle();
        let screen = screen(&app, 80, 24).to_string();
        assert!(screen.contains("Setting up baseline") && !screen.contains("COST/H"), "{screen}");
    }
}

#[test]
fn without_colour_the_selection_still_shows() {
    let mut app = open(demo(Span::ZERO));
    app.has_colour = false;
    assert_shows(&mut app, "3", "›");
    let screen = screen(&app, 80, 24);
    assert!(screen.buffer().content.iter().all(|cell| (cell.fg, cell.bg) == (Color::Reset, Color::Reset)));
    let is_reversed = |y| screen.buffer()[(5, y)].modifier.contains(Modifier::REVERSED);
    assert!(is_reversed(6) && !is_reversed(7));
}

#[test]
fn random_keys_clicks_and_sizes_never_panic() {
    let keys = Vec::from_iter(bindings().flat_map(|binding| binding.keys).map(|key| Event::Key(key.0.into())));
    let (left, answers) = (MouseButton::Left, Vec::from_iter("\r\r\r\r\x1b\x1b\x1b\x1bjwfyé".chars().map(key)));
    let clicks =
        [MouseEventKind::Down(left), MouseEventKind::Drag(left), MouseEventKind::Up(left), MouseEventKind::ScrollDown];
    let runs = [
        scenario("eviction-loop", Span::minutes(30)),
        scenario("held-by-volumes", Span::hours(2)),
        scenario("scale-down-skew", Span::hours(3)),
        scenario("fleet-failover", Span::hours(2)),
        scenario("held-by-volumes", Span::ZERO),
        scenario("held-by-volumes", Span::micros(3)),
        scenario("held-by-volumes", Span::hours(24 * 3650)),
    ];
    for (seed, request) in runs.into_iter().enumerate() {
        let (mut random, mut app) = (ChaCha8Rng::seed_from_u64(seed as u64), loaded(request));
        for _ in 0..500 {
            app.pass(Duration::from_millis(random.random_range(0..3000)));
            app.take(match random.random_range(0..6) {
                0 => mouse(
                    clicks[random.random_range(0..7usize).saturating_sub(3)],
                    random.random_range(0..90),
                    random.random_range(0..26),
                ),
                1 | 2 => answers[random.random_range(0..answers.len())].clone(),
                _ => keys[random.random_range(0..keys.len())].clone(),
            });
            if app.mode == Mode::Quitting {
                (app.mode, app.dialogs) = (Mode::Browsing, Vec::new());
            }
            app.jobs.retain(|job| !matches!(job.1, WorkItem::Write(_)));
            match random.random_range(0..8) {
                0 => work(&mut app),
                1..4 => continue,
                _ => app.settle(),
            }
            let sizes = [(1..=1, 1..=1), (1..=62, 1..=22), (60..=62, 20..=21), (60..=90, 20..=26), (60..=220, 20..=70)];
            let (width, height) = sizes[random.random_range(0..sizes.len())].clone();
            screen(&app, random.random_range(width), random.random_range(height));
            assert!((Span::ZERO..=app.clock.duration).contains(&app.clock.cursor), "seed {seed}");
        }
    }
}

/// The test runs itself in a pseudo-terminal, where a worker panics.
#[test]
fn a_panic_restores_the_terminal() {
    const INNER: &str = "SANDTABLE_TEST_PANICS";
    if env::var_os(INNER).is_some() {
        let mut terminal = Terminal::take_over().unwrap();
        terminal.draw(|buffer| buffer.set_string(0, 0, "all is well", Color::Reset)).unwrap();
        crossterm::event::read().unwrap();
        thread::spawn(|| panic!("on purpose"));
        loop {
            thread::park();
        }
    }
    let mut command = CommandBuilder::new(env::current_exe().unwrap());
    command.args(["a_panic_restores_the_terminal", "--nocapture"]);
    command.env(INNER, "1");
    command.env("RUST_BACKTRACE", "0");
    let mut terminal = pty::Terminal::open(command, 80, 24);
    assert_eq!(terminal.shows("all is well").press("x").ends_restored().exit_code(), 101);
    assert!(terminal.screen().contents().contains("on purpose"));
}
