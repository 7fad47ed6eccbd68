//! How keys and passing time change the state.

use std::time::Duration;

use crossterm::event::KeyEvent;

use super::app::{App, Overlay, SPEEDS, Screen};
use super::keys::{self, Action};
use super::node_list::Field;
use crate::objects::Span;

const LEAPS: i64 = 24;

fn cycle<T: Copy + PartialEq>(all: &[T], from: T, by: isize) -> T {
    let at = all.iter().position(|&item| item == from).unwrap_or(0);
    all[(at as isize + by).rem_euclid(all.len() as isize) as usize]
}

impl App {
    pub fn press(&mut self, key: KeyEvent) {
        let Some(action) = keys::action(key, self.screen) else { return };
        if self.overlay.take().is_some() && matches!(action, Action::Help | Action::Back) {
            return;
        }
        match action {
            Action::PlayOrPause if self.is_at_end() => (self.cursor, self.is_playing) = (Span::ZERO, true),
            Action::PlayOrPause => self.is_playing = !self.is_playing,
            Action::Step(by) => {
                self.is_playing = false;
                self.move_on_grid(self.step, by);
            }
            Action::Leap(by) => self.move_on_grid(Span::micros(self.recording.duration.as_micros() / LEAPS), by),
            Action::ToBeginning => self.move_to(Span::ZERO),
            Action::ToEnd => self.move_to(self.recording.duration),
            Action::Speed(by) => self.speed = self.speed.saturating_add_signed(by).min(SPEEDS.len() - 1),
            Action::Open(screen) => self.screen = screen,
            Action::Cycle(by) => self.screen = cycle(&Screen::ALL, self.screen, by),
            Action::Go(by) => match self.screen {
                Screen::Overview => self.zone_scroll.shift(by),
                Screen::Warnings => self.warning_scroll.shift(by),
                Screen::Nodes => {
                    self.settle();
                    self.nodes.go(by);
                }
            },
            Action::Sort(by) => {
                self.nodes.sort = cycle(&Field::ALL, self.nodes.sort, by);
                self.nodes.is_reversed = self.nodes.sort.begins_high();
            }
            Action::Reverse => self.nodes.is_reversed = !self.nodes.is_reversed,
            Action::Help => self.overlay = Some(Overlay::Help),
            Action::Back => self.screen = Screen::Overview,
            Action::Quit => self.has_quit = true,
        }
    }

    /// So much real time has gone by.
    pub fn pass(&mut self, time: Duration) {
        if self.is_playing {
            self.move_to(
                self.cursor + Span::from_seconds_f64(SPEEDS[self.speed].as_seconds_f64() * time.as_secs_f64()),
            );
        }
    }

    /// Brings the picture and the lists to the cursor. Once a frame, so that a held key does not pile up work.
    pub fn settle(&mut self) {
        self.is_playing &= !self.is_at_end();
        self.recording.seek(&mut self.shown, self.cursor);
        if self.screen == Screen::Nodes {
            self.nodes.refresh(&self.shown);
        }
    }

    fn move_to(&mut self, elapsed: Span) {
        self.cursor = elapsed.clamp(Span::ZERO, self.recording.reached());
    }

    /// To the neighbouring multiple of `unit`, so that steps land on the rows of `run`.
    fn move_on_grid(&mut self, unit: Span, by: isize) {
        let (at, unit) = (self.cursor.as_micros(), unit.as_micros().max(1));
        let line = if by > 0 { at.div_euclid(unit) + 1 } else { (at - 1).div_euclid(unit) };
        self.move_to(Span::micros(unit) * line);
    }
}
