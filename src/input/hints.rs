//! Parsers' messages in plain words, with a guess at what was meant.

use crate::diagnostics::nearest;
use anyhow::{Error, anyhow};

/// serde hands on nothing but text, in which it puts the unknown name and then the known ones in backticks.
pub fn plain(error: impl ToString) -> Error {
    let mut message = error.to_string();
    let types = ["u8", "u16", "u32", "u64", "usize"].map(|name| (name, "a whole number, not negative or huge"));
    for (name, words) in
        types.into_iter().chain([("i32", "a whole number"), ("i64", "a whole number"), ("f64", "a number")])
    {
        message = message.replace(&format!("expected {name}"), &format!("expected {words}"));
    }
    let mut names = message.split_once("unknown ").map_or("", |parts| parts.1).split('`').skip(1).step_by(2);
    match names.next().and_then(|written| nearest(written, names)) {
        Some(meant) => anyhow!("{message}; did you mean `{meant}`?"),
        None => anyhow!(message),
    }
}

/// For YAML that was typed or pasted: names what an editor does not show.
pub fn in_yaml(error: serde_yaml::Error, text: &str) -> Error {
    let slip = text.lines().zip(1..).find_map(|(line, number)| {
        let what = match line.trim_start_matches(' ') {
            line if line.starts_with('\t') => "is indented with a tab, and YAML needs spaces",
            line if line.starts_with("```") => "is a Markdown fence",
            line if line.starts_with('\u{a0}') || line.contains(":\u{a0}") => "has a no-break space for a space",
            _ => return None,
        };
        Some(format!("; line {number} {what}"))
    });
    anyhow!("{}{}", plain(error), slip.unwrap_or_default())
}
