//! The one table of keys. The hints and the help page are made from it.

use crossterm::event::KeyCode::{
    self, BackTab, Char, Down, End, Enter, Esc, Home, Left, PageDown, PageUp, Right, Tab, Up,
};

use self::KeyAction::*;
use super::app::{App, Mode};
use super::dialog::Dialog;
use super::pane::Page;
use super::scroll::Movement;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyAction {
    PlayOrPause,
    Step(isize),
    Leap(isize),
    ToBeginning,
    ToEnd,
    ToTime,
    ToDecision(isize),
    ToPeakCost,
    ToWorstSkew,
    Speed(isize),
    Zoom(isize),
    View(usize),
    Cycle(isize),
    Pending,
    Go(Movement),
    Open,
    Why,
    Filter,
    Sort(isize),
    Reverse,
    AllDecisions,
    Stack,
    Fork,
    Switch(isize),
    Save,
    DropFork,
    Export,
    Help,
    Back,
    Quit,
}

/// The answers to a question.
pub const YES: char = 'y';
pub const NO: char = 'n';
/// With Ctrl, it empties what has been typed.
pub const CLEAR: char = 'u';

pub struct KeyBinding {
    pub keys: &'static [(KeyCode, KeyAction)],
    pub help: &'static str,
    pub hint: Option<Hint>,
}

/// A binding's place among the hints.
pub struct Hint {
    /// Where there is no room for all, the highest drops out.
    pub spare: u8,
    /// How many of the keys are named.
    pub keys: usize,
    /// `None` where it is of no use.
    pub word: fn(&App) -> Option<&'static str>,
}

const fn bind(keys: &'static [(KeyCode, KeyAction)], help: &'static str) -> KeyBinding {
    KeyBinding { keys, help, hint: None }
}

fn on(app: &App, page: Page, word: &'static str) -> Option<&'static str> {
    (app.pane().page == page).then_some(word)
}

const TIME: &[KeyBinding] = &[
    bind(&[(Char(' '), PlayOrPause)], "play or pause").hint(4, 1, |app| match app.pane().page {
        Page::Why(_) => None,
        _ => Some(if app.clock.is_playing { "pause" } else { "play" }),
    }),
    bind(&[(Left, Step(-1)), (Right, Step(1)), (Char('h'), Step(-1)), (Char('l'), Step(1))], "step back, forward")
        .hint(5, 2, |_| Some("step")),
    bind(&[(Char('['), Leap(-1)), (Char(']'), Leap(1))], "leap back, forward")
        .hint(6, 2, |app| on(app, Page::Overview, "leap")),
    bind(&[(Char('{'), ToBeginning), (Char('}'), ToEnd)], "the beginning, the end"),
    bind(&[(Char('t'), ToTime)], "go to a time").hint(8, 1, |_| Some("time")),
    bind(&[(Char('n'), ToDecision(1)), (Char('N'), ToDecision(-1))], "next, previous decision")
        .hint(7, 1, |app| on(app, Page::Overview, "next decision")),
    bind(&[(Char('c'), ToPeakCost)], "the peak of cost").hint(3, 1, |app| on(app, Page::Overview, "peak")),
    bind(&[(Char('x'), ToWorstSkew)], "the worst skew").hint(3, 1, |app| on(app, Page::Zones, "worst")),
    bind(&[(Char('z'), Zoom(1)), (Char('Z'), Zoom(-1))], "zoom in, out")
        .hint(7, 2, |app| on(app, Page::Overview, "zoom")),
    bind(&[(Char('-'), Speed(-1)), (Char('+'), Speed(1)), (Char('='), Speed(1))], "play slower, faster").hint(
        9,
        2,
        |_| Some("speed"),
    ),
];

const TABLES: &[KeyBinding] = &[
    bind(
        &[
            (Up, Go(Movement::Rows(-1))),
            (Down, Go(Movement::Rows(1))),
            (Char('k'), Go(Movement::Rows(-1))),
            (Char('j'), Go(Movement::Rows(1))),
        ],
        "up, down",
    )
    .hint(2, 2, |app| matches!(app.pane().page, Page::Why(_)).then_some("pick a name")),
    bind(&[(PageUp, Go(Movement::Pages(-1))), (PageDown, Go(Movement::Pages(1)))], "by a page"),
    bind(
        &[
            (Home, Go(Movement::First)),
            (End, Go(Movement::Last)),
            (Char('g'), Go(Movement::First)),
            (Char('G'), Go(Movement::Last)),
        ],
        "first, last",
    ),
    bind(&[(Char('/'), Filter)], "filter; !word excludes")
        .hint(3, 1, |app| app.pane().page.is_table().then_some("filter")),
    bind(&[(Char('s'), Sort(1)), (Char('S'), Sort(-1))], "sort by another column")
        .hint(4, 1, |app| app.pane().page.is_table().then_some("sort")),
    bind(&[(Char('r'), Reverse)], "reverse the order"),
    bind(&[(Char('a'), AllDecisions)], "every decision, or not")
        .hint(3, 1, |app| on(app, Page::Decisions, if app.shows_all_decisions { "fewer" } else { "all" })),
];

const LOOKING: &[KeyBinding] = &[
    bind(
        &[
            (Char('1'), View(0)),
            (Char('2'), View(1)),
            (Char('3'), View(2)),
            (Char('4'), View(3)),
            (Char('5'), View(4)),
            (Char('6'), View(5)),
            (Char('7'), View(6)),
        ],
        "a view",
    ),
    bind(&[(Char('v'), Stack)], "cost by zone, by pool")
        .hint(6, 1, |app| on(app, Page::Overview, "stack").filter(|_| app.shown_fleet().is_none())),
    bind(&[(Tab, Cycle(1)), (BackTab, Cycle(-1))], "next, previous view"),
    bind(&[(Char('p'), Pending)], "the pending pods")
        .hint(8, 1, |app| on(app, Page::Overview, "pending").filter(|_| app.shown_fleet().is_none())),
    bind(&[(Enter, Open)], "open, or follow a name").hint(2, 1, |app| match app.pane().page {
        Page::Overview | Page::Decisions | Page::Pods(_) | Page::Bindings | Page::Karmada => None,
        Page::Why(_) => Some("follow"),
        Page::Zones | Page::Nodes | Page::Workloads => Some("pods"),
        Page::Cost | Page::Findings | Page::Clusters => Some("open"),
    }),
    bind(&[(Char('w'), Why)], "why?").hint(1, 1, |app| match app.pane().page {
        Page::Cost | Page::Findings | Page::Clusters | Page::Why(_) => None,
        Page::Overview if app.shown_fleet().is_some() => None,
        _ => Some("why"),
    }),
    bind(&[(Esc, Back)], "back").hint(1, 1, |app| match app.opened.is_empty() && app.pane().list.filter.is_empty() {
        true => app.run().member.map(|_| "the fleet"),
        false => Some("back"),
    }),
];

const FORKS: &[KeyBinding] = &[
    bind(&[(Char('f'), Fork)], "fork at the cursor").hint(1, 1, |_| Some("fork")),
    bind(&[(Char('b'), Switch(1)), (Char('B'), Switch(-1))], "switch between runs")
        .hint(2, 1, |app| (app.runs.len() > 1).then_some("switch")),
    bind(&[(Char('W'), Save)], "save the fork").hint(2, 1, |app| (!app.run().is_saved).then_some("save")),
    bind(&[(Char('D'), DropFork)], "drop the fork").hint(5, 1, |app| app.run().is_fork().then_some("drop")),
    bind(&[(Char('e'), Export)], "export").hint(6, 1, |_| Some("export")),
    bind(&[(Char('?'), Help)], "this help").hint(0, 1, |_| Some("help")),
    bind(&[(Char('q'), Quit)], "quit, as does Ctrl-C").hint(0, 1, |_| Some("quit")),
];

pub const GROUPS: [(&str, &[KeyBinding]); 4] =
    [("Time", TIME), ("Tables", TABLES), ("Looking", LOOKING), ("Forks and files", FORKS)];

pub fn bindings() -> impl Iterator<Item = &'static KeyBinding> {
    GROUPS.into_iter().flat_map(|group| group.1)
}

impl KeyBinding {
    const fn hint(self, spare: u8, keys: usize, word: fn(&App) -> Option<&'static str>) -> Self {
        Self { hint: Some(Hint { spare, keys, word }), ..self }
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
            Enter => "Enter".into(),
            other => other.to_string(),
        };
        self.keys.iter().map(|key| name(key.0)).collect()
    }
}

impl KeyAction {
    /// The first that does it.
    pub fn key(self) -> String {
        let mut named = bindings().flat_map(|binding| binding.names().into_iter().zip(binding.keys));
        named.find(|(_, bound)| bound.1 == self).map(|(name, _)| name).unwrap_or_default()
    }
}

/// The keys of a dialog or a filter, with what each does there.
pub fn modal_hints(app: &App) -> Option<Vec<(String, &'static str)>> {
    let (rows, open, back) = ([-1, 1].map(|by| Go(Movement::Rows(by)).key()).concat(), Open.key(), Back.key());
    Some(match app.dialogs.last() {
        _ if app.mode == Mode::Filtering => vec![(open, "done"), (back, "clear")],
        Some(Dialog::Menu(_)) => vec![(rows, "move"), (open, "choose"), (Filter.key(), "filter"), (back, "back")],
        Some(Dialog::Prompt(_)) => {
            vec![(open, "done"), (format!("Ctrl-{}", CLEAR.to_ascii_uppercase()), "clear"), (back, "back")]
        }
        Some(Dialog::Confirm(..)) => vec![(YES.into(), "yes"), (NO.into(), "no")],
        Some(Dialog::Help(_)) => vec![(rows, "scroll"), (back, "close")],
        Some(Dialog::Failure(..)) => vec![(back, "close")],
        None => return None,
    })
}

pub fn action(key: KeyCode) -> Option<KeyAction> {
    bindings().flat_map(|binding| binding.keys).find(|bound| bound.0 == key).map(|bound| bound.1)
}
