//! Figures, times and names, cut to fit.

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::objects::Span;
use crate::report::html::number as decimal;
use crate::report::text::printable;

/// `12,345`.
pub fn count(number: i64) -> String {
    decimal(number as f64, 0)
}

pub fn whole(number: f64) -> String {
    decimal(number, 0)
}

/// `+3`, `-0.25`, and `=` for what rounds to nothing.
pub fn signed(number: f64, words: fn(f64) -> String) -> String {
    match words(number.abs()) {
        text if !text.contains(|digit| ('1'..='9').contains(&digit)) => "=".into(),
        text => format!("{}{text}", if number < 0.0 { '-' } else { '+' }),
    }
}

pub fn price(amount: f64) -> String {
    decimal(amount, if amount < 99.0 { 3 } else { 0 })
}

/// Without the domain that EC2 gives to all its nodes.
pub fn host(name: &str) -> &str {
    name.split_once('.').filter(|parts| parts.1.ends_with(".internal")).map_or(name, |parts| parts.0)
}

pub fn money(amount: f64) -> String {
    decimal(
        amount,
        if amount < 0.0995 && amount > 0.0 {
            3
        } else if amount < 1000.0 {
            2
        } else {
            0
        },
    )
}

/// `07:30:00`, or `2d 07:30:00` in a run of over a day.
pub fn clock(elapsed: Span, duration: Span) -> String {
    let seconds = elapsed.as_micros() / 1_000_000;
    let (hours, rest) = (seconds / 3600, format!("{:02}:{:02}", seconds / 60 % 60, seconds % 60));
    match duration > Span::hours(24) {
        true => format!("{}d {:02}:{rest}", hours / 24, hours % 24),
        false => format!("{hours:02}:{rest}"),
    }
}

/// `15m`, `24h`, `7d`.
pub fn length(span: Span) -> String {
    let (micros, day) = (span.as_micros(), Span::hours(24).as_micros());
    if micros > day && micros % day == 0 { format!("{}d", micros / day) } else { span.to_string() }
}

fn within(letters: impl Iterator<Item = char>, mut room: usize) -> Vec<char> {
    letters
        .take_while(|letter| room.checked_sub(letter.width().unwrap_or(0)).map(|left| room = left).is_some())
        .collect()
}

/// A long name loses its middle, since the end tells it from its like.
pub fn fit(text: &str, width: usize) -> String {
    let text = printable(text);
    if text.width() <= width {
        return text.into_owned();
    }
    let Some(room) = width.checked_sub(1) else { return String::new() };
    let head = if room < 5 { 0 } else { room * 2 / 5 };
    let tail = within(text.chars().rev(), room - head);
    within(text.chars(), head).into_iter().chain(['…']).chain(tail.into_iter().rev()).collect()
}

/// Prose loses its end.
pub fn cut(text: &str, width: usize) -> String {
    let text = printable(text);
    if text.width() <= width {
        return text.into_owned();
    }
    within(text.chars(), width.saturating_sub(1)).into_iter().chain(['…']).collect()
}

/// A word that is longer than a line is broken.
pub fn wrap(text: &str, width: usize) -> Vec<String> {
    let (text, mut lines) = (printable(text), Vec::new());
    let mut rest = text.trim();
    while !rest.is_empty() {
        let most: usize = within(rest.chars(), width.max(2)).into_iter().map(char::len_utf8).sum();
        let is_between_words = most == rest.len() || rest[most..].starts_with(' ');
        let (line, after) = rest.split_at(
            if is_between_words { most } else { rest[..most].rfind(' ').unwrap_or(most) }
                .max(rest.ceil_char_boundary(1)),
        );
        lines.push(line.to_owned());
        rest = after.trim_start();
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn groups_thousands() {
        assert_eq!([0, 999, 1000, 1_234_567].map(count), ["0", "999", "1,000", "1,234,567"]);
        assert_eq!([0.0, 0.0416, 12.5, 98_765.4].map(money), ["0.00", "0.042", "12.50", "98,765"]);
    }

    #[test]
    fn names_fit_and_cannot_steer_the_terminal() {
        assert_eq!(fit("ip-10-0-12-34.internal", 11), "ip-1…ternal");
        assert_eq!(fit("us-east-1a", 4), "…-1a");
        assert_eq!(fit("a\x1b[2J", 20), "a\\u{1b}[2J");
        assert!((0..12).all(|width| fit("ノードのなまえ", width).width() <= width));
    }

    #[test]
    fn wrapping_loses_nothing() {
        assert_eq!(wrap("one two three-and-more four", 7), ["one two", "three-a", "nd-more", "four"]);
    }
}
