//! The terminal UI. Threads simulate ahead and fill a `Recording` for each run; the views show only that.
//!
//! `app` is the state, `update` changes it by the actions of `keys`, `view` draws it, and `work` does what is slow.

mod app;
mod clock;
mod counter;
mod dialog;
mod fleet;
mod fleet_forks;
mod forks;
mod keys;
mod list;
mod pane;
mod recording;
mod scroll;
mod sheets;
mod sizing_forks;
mod suggestion;
mod terminal;
#[cfg(test)]
mod tests;
mod theme;
mod track;
mod update;
mod view;
mod why;
mod words;
mod work;

use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};
use std::{env, io, thread};

use anyhow::{Context, Result};
use crossterm::event::{self, Event, KeyCode, MouseEventKind};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;

use self::counter::Counter;
pub use self::terminal::ensure_terminal;

use self::app::{App, Mode};
use self::terminal::Terminal;
use self::work::{About, News, WorkItem};
use crate::input::{self, Loaded, Request};

const FRAME: Duration = Duration::from_millis(50);

enum Message {
    Terminal(io::Result<Event>),
    Loaded(Box<Result<Loaded>>),
    News(About<News>),
    Signal(i32),
}

/// The signal that ended it, if one did.
type Ending = Option<i32>;

pub fn run(request: Request) -> Result<()> {
    let mut signals = Signals::new([SIGTERM, SIGINT, SIGHUP])?;
    let (mut terminal, (sender, messages)) = (Terminal::take_over()?, mpsc::channel());
    spawn(&sender, move |to| signals.forever().for_each(|signal| _ = to.send(Message::Signal(signal))));
    spawn(&sender, |to| {
        let is_idle = |event: &_| matches!(event, Ok(Event::Mouse(it)) if it.kind == MouseEventKind::Moved);
        let events = std::iter::repeat_with(event::read);
        events.filter(|it| !is_idle(it)).all(|it| to.send(Message::Terminal(it)).is_ok());
    });
    let ending = match load(&mut terminal, request.sharing_inputs(), &sender, &messages)? {
        // It lives as long as the process: freeing a large recording would only delay the exit.
        Continue(app) => show(&mut terminal, Box::leak(app), &sender, &messages)?,
        Break(ending) => ending,
    };
    drop(terminal);
    Ok(ending.map_or(Ok(()), emulate_default_handler)?)
}

fn spawn(sender: &Sender<Message>, work: impl FnOnce(Sender<Message>) + Send + 'static) {
    let sender = sender.clone();
    thread::spawn(move || work(sender));
}

fn work((run, job): About<WorkItem>, to: &Sender<Message>) {
    job.work(run, &|news| _ = to.send(Message::News(news)));
}

fn load(
    terminal: &mut Terminal,
    request: Request,
    sender: &Sender<Message>,
    messages: &Receiver<Message>,
) -> Result<ControlFlow<Ending, Box<App>>> {
    let progress = Arc::new(Counter::default());
    let (asked, counted) = (request.clone(), progress.clone());
    spawn(sender, move |to| _ = to.send(Message::Loaded(input::load(&asked, &*counted).into())));
    loop {
        match messages.recv_timeout(2 * FRAME) {
            Ok(Message::Loaded(loaded)) => return Ok(Continue(App::new(request, (*loaded)?).into())),
            Ok(Message::Signal(signal)) => return Ok(Break(Some(signal))),
            Ok(Message::Terminal(event)) => {
                let key = event.context("cannot read the keyboard")?.as_key_press_event();
                if key.is_some_and(|it| matches!(it.code, KeyCode::Char('q') | KeyCode::Esc) || update::is_ctrl_c(it)) {
                    return Ok(Break(None));
                }
            }
            _ => terminal.draw(|buffer| view::draw_loading(&progress, buffer))?,
        }
    }
}

fn show(
    terminal: &mut Terminal,
    app: &mut App,
    sender: &Sender<Message>,
    messages: &Receiver<Message>,
) -> Result<Ending> {
    app.has_colour = env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    // Of the questions that wait, only the newest is answered.
    let (questions, waiting) = mpsc::channel();
    spawn(sender, move |to| waiting.iter().for_each(|first| work(waiting.try_iter().last().unwrap_or(first), &to)));
    while app.mode != Mode::Quitting {
        let began = Instant::now();
        app.settle();
        for job in app.jobs.drain(..) {
            match job.1 {
                WorkItem::Ask(..) => _ = questions.send(job),
                _ => spawn(sender, |to| work(job, &to)),
            }
        }
        terminal.draw(|buffer| view::draw(app, buffer))?;

        let was_moving = app.is_moving();
        let first = match was_moving || app.is_counting() {
            true => messages.recv_timeout(FRAME.saturating_sub(began.elapsed())).ok(),
            false => Some(messages.recv()?),
        };
        app.pass(if was_moving { began.elapsed() } else { Duration::ZERO });
        for message in first.into_iter().chain(messages.try_iter()) {
            match message {
                Message::Terminal(event) => app.take(event.context("cannot read the keyboard")?),
                Message::News(news) => app.hear(news),
                Message::Signal(signal) => return Ok(Some(signal)),
                Message::Loaded(_) => {}
            }
        }
    }
    Ok(None)
}
