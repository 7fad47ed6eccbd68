//! The terminal UI. A thread simulates ahead and fills a `Recording`; the screens show only that.
//!
//! `app` is the state, `update` changes it by the actions of `keys`, and `view` draws it.

mod app;
mod keys;
mod node_list;
mod recorder;
mod recording;
mod scroll;
#[cfg(test)]
mod tests;
mod update;
mod view;

use std::io::{self, IsTerminal};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};
use std::{env, panic, process, thread};

use anyhow::{Context, Result, ensure};
use crossterm::event::{self, Event};
use crossterm::{cursor, execute};
use ratatui::DefaultTerminal;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;

use self::app::App;
use self::recording::{Recording, Stretch};
use crate::input::Loaded;

const FRAME: Duration = Duration::from_millis(50);

enum Message {
    Terminal(io::Result<Event>),
    Recorded(Stretch),
    Signal(i32),
}

pub fn ensure_terminal() -> Result<()> {
    ensure!(
        io::stdout().is_terminal(),
        "the terminal UI needs a terminal; `sandtable run` prints the same replay as text, JSON or CSV"
    );
    Ok(())
}

pub fn run(Loaded { simulation, duration, step, description, warnings, .. }: Loaded) -> Result<()> {
    let mut app = App::new(Recording::new(simulation.start, duration), step, description, warnings);
    app.has_colour = env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    let mut signals = Signals::new([SIGTERM, SIGINT])?;
    let mut terminal = ratatui::try_init().context("cannot take over the terminal")?;
    exit_on_panic();

    let (sender, messages) = mpsc::channel();
    spawn(&sender, move |to| recorder::record(simulation, duration, |it| to.send(Message::Recorded(it)).is_ok()));
    spawn(&sender, move |to| signals.forever().for_each(|signal| _ = to.send(Message::Signal(signal))));
    spawn(&sender, |to| while to.send(Message::Terminal(event::read())).is_ok() {});
    let ending = show(&mut terminal, &mut app, &messages);

    drop((terminal, messages));
    ratatui::try_restore()?;
    Ok(ending?.map_or(Ok(()), emulate_default_handler)?)
}

fn spawn(sender: &Sender<Message>, work: impl FnOnce(Sender<Message>) + Send + 'static) {
    let sender = sender.clone();
    thread::spawn(move || work(sender));
}

/// Ratatui's hook restores the terminal, but after a panic of the simulation we would go on drawing over the message.
fn exit_on_panic() {
    let restore_and_report = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        let mut screen = io::stdout().lock();
        _ = execute!(screen, cursor::Show);
        restore_and_report(panic);
        process::exit(101);
    }));
}

/// Until the user quits, or else a signal comes.
fn show(terminal: &mut DefaultTerminal, app: &mut App, messages: &Receiver<Message>) -> Result<Option<i32>> {
    while !app.has_quit {
        let (began, was_moving) = (Instant::now(), app.is_moving());
        let screen = io::stdout().lock();
        terminal.draw(|frame| view::draw(app, frame.buffer_mut()))?;
        drop(screen);

        let first = match was_moving {
            true => messages.recv_timeout(FRAME.saturating_sub(began.elapsed())).ok(),
            false => Some(messages.recv()?),
        };
        if was_moving {
            app.pass(began.elapsed());
        }
        for message in first.into_iter().chain(messages.try_iter()) {
            match message {
                Message::Terminal(event) => {
                    if let Some(key) = event.context("cannot read the keyboard")?.as_key_press_event() {
                        app.press(key);
                    }
                }
                Message::Recorded(stretch) => app.recording.extend(stretch),
                Message::Signal(signal) => return Ok(Some(signal)),
            }
        }
        app.settle();
    }
    Ok(None)
}
