//! Takes the terminal over, and gives it back however the program ends.

use std::io::{self, IsTerminal};
use std::{panic, process};

use anyhow::{Context, Result, ensure};
use crossterm::event::{DisableMouseCapture, EnableMouseCapture};
use crossterm::{cursor, execute};
use ratatui::DefaultTerminal;
use ratatui::buffer::Buffer;

pub struct Terminal(DefaultTerminal);

pub fn ensure_terminal() -> Result<()> {
    ensure!(
        io::stdout().is_terminal(),
        "the terminal UI needs a terminal; `sandtable run` prints the same replay as text, JSON or CSV"
    );
    Ok(())
}

impl Terminal {
    pub fn take_over() -> Result<Self> {
        let terminal = Self(ratatui::try_init().context("cannot take over the terminal")?);
        // Ratatui's hook restores the rest, but after a panic of a worker we would go on drawing over the message.
        let restore_and_report = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            let mut screen = io::stdout().lock();
            _ = execute!(screen, DisableMouseCapture, cursor::Show);
            restore_and_report(panic);
            process::exit(101);
        }));
        execute!(io::stdout(), EnableMouseCapture)?;
        Ok(terminal)
    }

    pub fn draw(&mut self, draw: impl FnOnce(&mut Buffer)) -> Result<()> {
        let _screen = io::stdout().lock();
        self.0.draw(|frame| draw(frame.buffer_mut()))?;
        Ok(())
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        _ = execute!(io::stdout(), DisableMouseCapture, cursor::Show);
        _ = ratatui::try_restore();
    }
}
