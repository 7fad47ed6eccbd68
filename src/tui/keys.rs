//! The one table of keys. The help line and the help page are made from it.

use crossterm::event::KeyCode::{self, BackTab, Char, Down, End, Esc, Home, Left, PageDown, PageUp, Right, Tab, Up};
use crossterm::event::{KeyEvent, KeyModifiers};

use self::Action::*;
use super::app::Screen;
use super::scroll::Move;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    PlayOrPause,
    Step(isize),
    Leap(isize),
    ToBeginning,
    ToEnd,
    Speed(isize),
    Open(Screen),
    Cycle(isize),
    Go(Move),
    Sort(isize),
    Reverse,
    Help,
    Back,
    Quit,
}

pub struct Binding {
    pub keys: &'static [(KeyCode, Action)],
    pub help: &'static str,
    /// Where it works, if not everywhere.
    pub only: Option<Screen>,
    pub hint: Option<Hint>,
}

/// A binding's place in the help line.
pub struct Hint {
    /// How many of the keys are named.
    pub keys: usize,
    pub word: &'static str,
    pub screens: &'static [Screen],
}

const fn bind(keys: &'static [(KeyCode, Action)], help: &'static str) -> Binding {
    Binding { keys, help, only: None, hint: None }
}

/// On a narrow screen, the hints before the last two drop out from the right.
pub const BINDINGS: &[Binding] = &[
    bind(&[(Char(' '), PlayOrPause)], "play or pause").hint(1, "play", &Screen::ALL),
    bind(&[(Left, Step(-1)), (Right, Step(1)), (Char('h'), Step(-1)), (Char('l'), Step(1))], "step back, forward")
        .hint(2, "step", &Screen::ALL),
    bind(&[(Char('['), Leap(-1)), (Char(']'), Leap(1))], "leap by a 24th of the run").hint(
        2,
        "leap",
        &[Screen::Overview],
    ),
    bind(&[(Char('{'), ToBeginning), (Char('}'), ToEnd)], "go to the beginning, the end"),
    bind(&[(Char('-'), Speed(-1)), (Char('+'), Speed(1)), (Char('='), Speed(1))], "play slower, faster").hint(
        2,
        "speed",
        &Screen::ALL,
    ),
    bind(&[(Tab, Cycle(1)), (BackTab, Cycle(-1))], "next, previous screen").hint(1, "screen", &[Screen::Overview]),
    bind(
        &[(Char('1'), Open(Screen::Overview)), (Char('2'), Open(Screen::Nodes)), (Char('3'), Open(Screen::Warnings))],
        "overview, nodes, warnings",
    ),
    bind(&[(Char('s'), Sort(1)), (Char('S'), Sort(-1))], "sort by the next, previous column").only(Screen::Nodes).hint(
        1,
        "sort",
        &[Screen::Nodes],
    ),
    bind(&[(Char('r'), Reverse)], "reverse the order").only(Screen::Nodes).hint(1, "reverse", &[Screen::Nodes]),
    bind(
        &[
            (Up, Go(Move::Rows(-1))),
            (Down, Go(Move::Rows(1))),
            (Char('k'), Go(Move::Rows(-1))),
            (Char('j'), Go(Move::Rows(1))),
        ],
        "up, down a row",
    )
    .hint(2, "scroll", &[Screen::Nodes, Screen::Warnings]),
    bind(&[(PageUp, Go(Move::Pages(-1))), (PageDown, Go(Move::Pages(1)))], "up, down a page"),
    bind(
        &[(Home, Go(Move::First)), (End, Go(Move::Last)), (Char('g'), Go(Move::First)), (Char('G'), Go(Move::Last))],
        "first, last row",
    ),
    bind(&[(Esc, Back)], "close, or back to the overview"),
    bind(&[(Char('?'), Help)], "this help").hint(1, "help", &Screen::ALL),
    bind(&[(Char('q'), Quit)], "quit, as does Ctrl-C").hint(1, "quit", &Screen::ALL),
];

impl Binding {
    const fn only(self, screen: Screen) -> Self {
        Self { only: Some(screen), ..self }
    }

    const fn hint(self, keys: usize, word: &'static str, screens: &'static [Screen]) -> Self {
        Self { hint: Some(Hint { keys, word, screens }), ..self }
    }

    pub fn names(&self) -> Vec<String> {
        let name = |key| match key {
            Left => "←".into(),
            Right => "→".into(),
            Up => "↑".into(),
            Down => "↓".into(),
            PageUp => "PgUp".into(),
            PageDown => "PgDn".into(),
            BackTab => "Shift-Tab".into(),
            other => other.to_string(),
        };
        self.keys.iter().map(|key| name(key.0)).collect()
    }
}

pub fn action(key: KeyEvent, screen: Screen) -> Option<Action> {
    if key.modifiers == KeyModifiers::CONTROL {
        return (key.code == Char('c')).then_some(Quit);
    }
    let here = BINDINGS.iter().filter(|binding| binding.only.is_none_or(|only| only == screen));
    here.flat_map(|binding| binding.keys).find(|bound| bound.0 == key.code).map(|bound| bound.1)
}
