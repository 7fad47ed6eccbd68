//! Whole screens.

use std::time::Duration;

use crossterm::event::KeyCode;
use insta::assert_snapshot;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use ratatui::style::{Color, Modifier};

use super::fixture::{DAY, Journal, press, screen, type_in};
use crate::objects::Span;
use crate::tui::keys::BINDINGS;

#[test]
fn each_screen_at_both_sizes() {
    for (name, keys) in [("overview", "]]]]]]]]]]l"), ("nodes", "]]]]]]l2sssssjj"), ("warnings", " 3"), ("help", "}?")]
    {
        let mut app = Journal::wave().open(DAY, DAY);
        type_in(&mut app, keys);
        for (width, height) in [(80, 24), (160, 50)] {
            assert_snapshot!(format!("{name}_{width}x{height}"), screen(&app, width, height));
        }
    }
}

#[test]
fn the_cursor_waits_for_the_simulation() {
    let mut app = Journal::wave().open(DAY, Span::hours(9));
    type_in(&mut app, "}");
    assert!(app.is_playing && !app.is_moving());
    assert_snapshot!(screen(&app, 80, 24));
}

#[test]
fn the_smallest_screen_and_one_too_small() {
    let app = Journal::wave().open(DAY, DAY);
    assert_snapshot!("smallest", screen(&app, 60, 20));
    assert_snapshot!("too_small", screen(&app, 30, 5));
}

#[test]
fn empty_screens_say_why() {
    let mut app = Journal::default().open(DAY, DAY);
    app.warnings.clear();
    for (key, why) in [("1", "no nodes, and so no zones"), ("2", "no nodes at this moment"), ("3", "no cause for a")] {
        type_in(&mut app, key);
        assert!(screen(&app, 80, 24).to_string().contains(why), "{why}");
    }
}

#[test]
fn the_last_of_many_warnings_can_be_read() {
    let mut app = Journal::wave().open(DAY, DAY);
    app.warnings = (1..=40).map(|number| format!("Warning {number} \x1b[2J.")).collect();
    type_in(&mut app, "3G");
    assert!(screen(&app, 80, 24).to_string().contains("Warning 40 \\u{1b}[2J."));
}

#[test]
fn without_colour_the_selection_still_shows() {
    let mut app = Journal::wave().open(DAY, DAY);
    app.has_colour = false;
    type_in(&mut app, "2");
    let screen = screen(&app, 80, 24);
    assert!(screen.buffer().content.iter().all(|cell| (cell.fg, cell.bg) == (Color::Reset, Color::Reset)));
    let is_reversed = |y| screen.buffer()[(5, y)].modifier.contains(Modifier::REVERSED);
    assert!(is_reversed(6) && !is_reversed(7));
}

#[test]
fn random_keys_and_sizes_never_panic() {
    let keys: Vec<KeyCode> = BINDINGS.iter().flat_map(|binding| binding.keys).map(|key| key.0).collect();
    let runs = [(DAY, DAY), (DAY, Span::hours(7)), (Span::ZERO, Span::ZERO), (Span::micros(3), Span::micros(3))];
    for (seed, (duration, reached)) in runs.into_iter().chain([(DAY * 3650, DAY * 3650)]).enumerate() {
        for journal in [Journal::wave(), Journal::default()] {
            let (mut random, mut app) = (ChaCha8Rng::seed_from_u64(seed as u64), journal.open(duration, reached));
            for _ in 0..300 {
                app.pass(Duration::from_millis(random.random_range(0..3000)));
                press(&mut app, [keys[random.random_range(0..keys.len())]]);
                let (width, height) = [(1..=1, 1..=1), (1..=62, 1..=22), (60..=90, 20..=26), (60..=220, 20..=70)]
                    [random.random_range(0..4)]
                .clone();
                screen(&app, random.random_range(width), random.random_range(height));
                assert!((Span::ZERO..=reached).contains(&app.cursor), "seed {seed}");
            }
        }
    }
}
