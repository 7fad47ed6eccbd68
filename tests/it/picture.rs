//! Draws the README's picture from the real program: `cargo test --test it picture -- --ignored`.

use std::fs;

use maud::{Markup, html};
use vt100::{Cell, Color};

use crate::support::{Folder, shipped};
use crate::terminal::open_sized;

const COLUMNS: u16 = 110;
const ROWS: u16 = 36;
const WIDTH: u16 = 8;
const HEIGHT: u16 = 16;
const PAPER: &str = "#14161b";

fn ink(cell: &Cell) -> String {
    let level = |step: u8| if step == 0 { 0 } else { 55 + 40 * step };
    let [red, green, blue] = match cell.fgcolor() {
        Color::Idx(grey @ 232..) => [8 + 10 * (grey - 232); 3],
        Color::Idx(index @ 16..) => [36, 6, 1].map(|unit| level((index - 16) / unit % 6)),
        _ => [0xe0; 3],
    };
    format!("#{red:02x}{green:02x}{blue:02x}")
}

/// Blocks and dots are drawn as shapes, as fonts leave gaps between them.
fn draw(cell: &Cell, x: u16, y: u16) -> Markup {
    let (ink, sign) = (ink(cell), cell.contents());
    let letter = if cell.inverse() { PAPER } else { &ink };
    let place = |signs: &str| signs.chars().position(|it| sign.starts_with(it)).map(|at| at as u16);
    html! {
        @if cell.inverse() { rect x=(x) y=(y) width=(WIDTH) height=(HEIGHT) fill=(ink) {} }
        @if let Some(at) = place("▁▂▃▄▅▆▇█") {
            rect x=(x) y=(y + HEIGHT - 2 * (at + 1)) width=(WIDTH) height=(2 * (at + 1)) fill=(ink) {}
        } @else if let Some(at) = place("⠉⠒⠤⣀") {
            path d=(format!("M{} {}h2m2 0h2", x + 1, y + 2 + 4 * at)) stroke=(letter) stroke-width="2" {}
        } @else if let Some(at) = place("─━") {
            rect x=(x) y=(y + 8 - at) width=(WIDTH) height=(1 + at) fill=(ink) {}
        } @else if !sign.trim().is_empty() {
            text x=(x) y=(y + 12) fill=(letter) font-weight=[cell.bold().then_some("bold")] { (sign) }
        }
    }
}

#[test]
#[ignore = "it writes docs/tui.svg"]
fn draws_the_readmes_picture() {
    let folder = Folder::new();
    let mut terminal = open_sized(&folder, "", COLUMNS, ROWS);
    terminal.has_simulated().press("t9h\rf/zone\r\rjj\r").shows(" fork 1 ").has_simulated();
    let screen = terminal.press("t12h\r").shows(" 12:00:00").screen();
    let (width, height) = ((COLUMNS + 2) * WIDTH, (ROWS + 1) * HEIGHT);
    let picture = html! {
        svg xmlns="http://www.w3.org/2000/svg" viewBox=(format!("0 0 {width} {height}")) width=(width) font-size="13"
            font-family="ui-monospace,Menlo,Consolas,DejaVu Sans Mono,monospace" shape-rendering="crispEdges" {
            rect width=(width) height=(height) rx="6" fill=(PAPER) {}
            @for row in 0..ROWS {
                @for column in 0..COLUMNS {
                    (draw(screen.cell(row, column).unwrap(), (column + 1) * WIDTH, row * HEIGHT + HEIGHT / 2))
                }
                "\n"
            }
        }
    };
    fs::write(shipped("docs/tui.svg"), picture.into_string()).unwrap();
}
