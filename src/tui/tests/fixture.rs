//! The real UI without its threads: each job is done as soon as it is asked for.

use std::cell::RefCell;

use crossterm::event::{Event, KeyCode, KeyModifiers, MouseEvent, MouseEventKind};
use ratatui::Terminal;
use ratatui::backend::TestBackend;

use crate::cli::demo::or_demo;
use crate::diagnostics::Unwatched;
use crate::input::{self, Request};
use crate::objects::Span;
use crate::tui::app::App;
use crate::tui::view;

pub fn demo(duration: Span) -> Request {
    or_demo(Request { duration: Some(duration), ..Request::default() })
}

/// One of the shipped ones.
pub fn scenario(name: &str, duration: Span) -> Request {
    let path = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("scenarios/{name}.yaml"));
    Request { scenario: Some(path.as_path().into()), duration: Some(duration), ..Request::default() }
}

/// Its simulation has not begun.
pub fn loaded(request: Request) -> App {
    let request = request.sharing_inputs();
    App::new(request.clone(), input::load(&request, &Unwatched).unwrap())
}

pub fn open(request: Request) -> App {
    let mut app = loaded(request);
    work(&mut app);
    app
}

pub fn work(app: &mut App) {
    app.settle();
    while !app.jobs.is_empty() {
        let ((run, job), told) = (app.jobs.remove(0), RefCell::new(Vec::new()));
        job.work(run, &|news| told.borrow_mut().push(news));
        told.take().into_iter().for_each(|news| app.hear(news));
        app.settle();
    }
}

pub fn key(letter: char) -> Event {
    let code = match letter {
        '\r' => KeyCode::Enter,
        '\x1b' => KeyCode::Esc,
        letter => KeyCode::Char(letter),
    };
    Event::Key(code.into())
}

pub fn mouse(kind: MouseEventKind, column: u16, row: u16) -> Event {
    Event::Mouse(MouseEvent { kind, column, row, modifiers: KeyModifiers::NONE })
}

pub fn screen(app: &App, width: u16, height: u16) -> TestBackend {
    let mut terminal = Terminal::new(TestBackend::new(width, height)).unwrap();
    terminal.draw(|frame| view::draw(app, frame.buffer_mut())).unwrap();
    terminal.backend().clone()
}

/// The screen afterwards, at 80x24.
pub fn type_in(app: &mut App, keys: &str) -> String {
    for letter in keys.chars() {
        app.take(key(letter));
        work(app);
        screen(app, 80, 24);
    }
    screen(app, 80, 24).to_string()
}

#[track_caller]
pub fn assert_shows(app: &mut App, keys: &str, text: &str) {
    let screen = type_in(app, keys);
    assert!(screen.contains(text), "after {keys:?}, {text:?} is not in:\n{screen}");
}
