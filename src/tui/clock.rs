//! The cursor, how fast it plays, and the part of the run that the timeline shows.

use std::time::Duration;

use crate::objects::{Span, Time};

/// Simulated time for each second of play.
const SPEEDS: [i64; 10] = [1, 10, 60, 300, 900, 3600, 6 * 3600, 86_400, 7 * 86_400, 30 * 86_400];
/// At the first speed, a run plays within this many seconds.
const PLAYING_TIME: i64 = 150;
const LEAPS: i64 = 24;
const NARROWEST: Span = Span::minutes(1);

pub struct Clock {
    /// Since the beginning.
    pub cursor: Span,
    pub duration: Span,
    pub is_playing: bool,
    speed: usize,
    step: Span,
    /// The timeline shows so much time, from then on.
    pub width: Span,
    pub from: Span,
}

/// Lengths that people count in, the shortest first.
pub fn round_lengths() -> impl DoubleEndedIterator<Item = Span> {
    let minutes = [1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720].map(Span::minutes);
    let days = [1, 2, 5, 10, 30, 90, 365, 730].map(|days| Span::hours(24 * days));
    [1, 5, 15, 30].map(Span::seconds).into_iter().chain(minutes).chain(days)
}

impl Clock {
    pub fn new(duration: Span, step: Span) -> Self {
        let speed = SPEEDS.iter().position(|&speed| Span::seconds(speed * PLAYING_TIME) >= duration);
        let speed = speed.unwrap_or(SPEEDS.len() - 1);
        Self { cursor: Span::ZERO, duration, is_playing: true, speed, step, width: duration, from: Span::ZERO }
    }

    pub fn speed(&self) -> Span {
        Span::seconds(SPEEDS[self.speed])
    }

    pub fn change_speed(&mut self, by: isize) {
        self.speed = self.speed.saturating_add_signed(by).min(SPEEDS.len() - 1);
    }

    pub fn is_at_end(&self) -> bool {
        self.cursor >= self.duration
    }

    pub fn play_or_pause(&mut self) {
        if self.is_playing {
            return self.pause();
        }
        if self.is_at_end() {
            self.go(Span::ZERO);
        }
        self.is_playing = true;
    }

    /// On the whole second that the clock shows.
    pub fn pause(&mut self) {
        if self.is_playing {
            self.go(self.cursor.rough());
        }
    }

    pub fn go(&mut self, to: Span) {
        (self.is_playing, self.cursor) = (false, to.clamp(Span::ZERO, self.duration));
        if self.cursor < self.from || self.cursor > self.from + self.width {
            self.centre();
        }
    }

    /// So much real time has gone by. Play waits for the simulation.
    pub fn pass(&mut self, time: Duration, reached: Span) {
        if self.is_playing {
            let passed = Span::from_seconds_f64(self.speed().as_seconds_f64() * time.as_secs_f64());
            self.go((self.cursor + passed).min(reached).max(self.cursor));
            self.is_playing = !self.is_at_end();
        }
    }

    /// By `--step`, so that it lands on the rows of `run`; by less when zoomed in far.
    pub fn step(&mut self, by: isize) {
        let fine = round_lengths().rfind(|&unit| unit * 60 <= self.width).unwrap_or(Span::seconds(1));
        self.move_on_grid(if self.width < self.duration { self.step.min(fine) } else { self.step }, by);
    }

    pub fn leap(&mut self, by: isize) {
        self.move_on_grid(Span::micros(self.width.as_micros() / LEAPS), by);
    }

    pub fn zoom(&mut self, is_in: bool) {
        let mut widths = round_lengths().filter(|&width| (NARROWEST..self.duration).contains(&width));
        self.width = match is_in {
            true => widths.rfind(|&width| width * 3 <= self.width).unwrap_or(self.width.min(NARROWEST)),
            false => widths.find(|&width| width >= self.width * 3).unwrap_or(self.duration),
        };
        self.centre();
    }

    /// `90m`, `07:30`, `2d 07:30:00` or an RFC 3339 time.
    pub fn read(&self, text: &str, start: Time) -> Result<Span, String> {
        let as_clock = || {
            let (days, time) = text.trim().rsplit_once(' ').unwrap_or(("0", text.trim()));
            let parts = time.split(':').map(|part| part.parse::<u16>().ok()).collect::<Option<Vec<_>>>()?;
            let seconds = parts.iter().zip([3600, 60, 1]).map(|(&part, unit)| i64::from(part) * unit).sum();
            Some(days.parse::<Span>().ok()? + Span::seconds(seconds)).filter(|_| (2..=3).contains(&parts.len()))
        };
        let at = as_clock().or_else(|| text.parse().ok()).or_else(|| text.parse::<Time>().ok().map(|it| it - start));
        match at.ok_or("That is not a time such as 90m, 07:30 or 2026-01-05T08:00:00Z.")? {
            at if (Span::ZERO..=self.duration).contains(&at) => Ok(at),
            _ => Err(format!("The run lasts {}, from {start}.", self.duration)),
        }
    }

    fn centre(&mut self) {
        let (width, duration) = (self.width.as_micros(), self.duration.as_micros());
        self.from = Span::micros((self.cursor.as_micros() - width / 2).clamp(0, duration - width));
    }

    fn move_on_grid(&mut self, unit: Span, by: isize) {
        let (at, unit) = (self.cursor.as_micros(), unit.as_micros().max(1));
        let line = if by > 0 { at.div_euclid(unit) + 1 } else { (at - 1).div_euclid(unit) };
        self.go(Span::micros(unit) * line);
    }
}

/// Maps what the timeline shows to a row of places.
#[derive(Clone, Copy)]
pub struct TimeAxis {
    from: Span,
    width: i128,
    pub places: usize,
}

impl TimeAxis {
    pub fn new(clock: &Clock, places: u16) -> Self {
        Self { from: clock.from, width: clock.width.as_micros().max(1).into(), places: places.max(1).into() }
    }

    pub fn place(self, at: Span) -> usize {
        let offset = i128::from(at.as_micros() - self.from.as_micros()).max(0);
        ((offset * self.places as i128 / self.width) as usize).min(self.places - 1)
    }

    /// When a place begins.
    pub fn time(self, place: usize) -> Span {
        self.from + Span::micros(((self.width * place as i128) as u128).div_ceil(self.places as u128) as i64)
    }

    /// When it has ended. The last one holds the very end too.
    pub fn end(self, place: usize) -> Span {
        self.time(place + 1) + Span::micros((place + 1 == self.places).into())
    }
}
