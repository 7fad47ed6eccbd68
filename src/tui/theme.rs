//! Middle tones, which read on light and dark backgrounds. None carries a meaning alone.

use ratatui::style::{Color, Style};

const fn tone(index: u8) -> Style {
    Style::new().fg(Color::Indexed(index))
}

pub const PLAIN: Style = Style::new();
pub const MUTED: Style = tone(244);
pub const ACCENT: Style = tone(32);
pub const GOOD: Style = tone(29);
pub const NOTICE: Style = tone(166);
pub const BAD: Style = tone(197);

pub const COST: Style = GOOD;
pub const NODES: Style = ACCENT;
pub const PENDING: Style = NOTICE;
pub const SKEW: Style = tone(134);
pub const FORK: Style = SKEW;

/// Waste is the fault, so full is good.
pub fn fullness(share: f64) -> Style {
    match share {
        0.6.. => GOOD,
        0.3.. => NOTICE,
        _ => BAD,
    }
}
