//! Hints at what is wrong with a text, beyond what its parser can tell.

/// The end of a message about YAML that was typed or pasted: what an editor does not show, or nothing.
pub fn unseen_slip(text: &str) -> String {
    let slip = text.lines().zip(1..).find_map(|(line, number)| {
        let what = match line.trim_start_matches(' ') {
            line if line.starts_with('\t') => "is indented with a tab, and YAML needs spaces",
            line if line.starts_with("```") => "is a Markdown fence",
            line if line.starts_with('\u{a0}') || line.contains(":\u{a0}") => "has a no-break space for a space",
            _ => return None,
        };
        Some(format!("; line {number} {what}"))
    });
    slip.unwrap_or_default()
}
