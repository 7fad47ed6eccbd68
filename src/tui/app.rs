//! All that the screens show.

use super::node_list::NodeList;
use super::recording::{Checkpoint, Recording};
use super::scroll::Scroll;
use crate::objects::Span;
use crate::sim::picture::{Picture, State};

/// Simulated time for each second of play.
pub const SPEEDS: [Span; 10] = [
    Span::seconds(1),
    Span::seconds(10),
    Span::minutes(1),
    Span::minutes(5),
    Span::minutes(15),
    Span::hours(1),
    Span::hours(6),
    Span::hours(24),
    Span::hours(7 * 24),
    Span::hours(30 * 24),
];

/// At the first speed, a run plays within this many seconds.
const PLAYING_TIME: i64 = 150;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Screen {
    Overview,
    Nodes,
    Warnings,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overlay {
    Help,
}

pub struct App {
    pub recording: Recording,
    pub description: Option<String>,
    pub warnings: Vec<String>,
    pub has_colour: bool,

    /// Since the beginning, and never past what is recorded.
    pub cursor: Span,
    /// The cluster at the cursor.
    pub shown: Checkpoint,
    pub is_playing: bool,
    /// In `SPEEDS`.
    pub speed: usize,
    pub step: Span,

    pub screen: Screen,
    pub overlay: Option<Overlay>,
    pub zone_scroll: Scroll,
    pub nodes: NodeList,
    pub warning_scroll: Scroll,
    pub has_quit: bool,
}

impl Screen {
    pub const ALL: [Self; 3] = [Self::Overview, Self::Nodes, Self::Warnings];
}

impl App {
    pub fn new(recording: Recording, step: Span, description: Option<String>, warnings: Vec<String>) -> Self {
        let is_brisk = |&speed: &Span| speed * PLAYING_TIME >= recording.duration;
        Self {
            description,
            warnings,
            has_colour: true,
            cursor: Span::ZERO,
            shown: recording.beginning(),
            is_playing: true,
            speed: SPEEDS.iter().position(is_brisk).unwrap_or(SPEEDS.len() - 1),
            step,
            screen: Screen::Overview,
            overlay: None,
            zone_scroll: Scroll::default(),
            nodes: NodeList::default(),
            warning_scroll: Scroll::default(),
            has_quit: false,
            recording,
        }
    }

    pub fn picture(&self) -> &Picture {
        &self.shown.picture
    }

    pub fn state(&self) -> State {
        self.picture().state(self.recording.start + self.cursor)
    }

    /// Otherwise nothing changes until a key is pressed or more is recorded.
    pub fn is_moving(&self) -> bool {
        self.is_playing && self.cursor < self.recording.reached()
    }

    pub fn is_at_end(&self) -> bool {
        self.recording.is_complete() && self.cursor >= self.recording.duration
    }
}
