//! Counts, lists and guesses at a mistyped name, as messages spell them.

use std::fmt::Display;

/// How many items of a list a message names.
pub const MOST_NAMED: usize = 4;

/// The first few, and how many more.
pub fn some_of<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    let mut items = items.into_iter();
    let named: Vec<_> = items.by_ref().take(MOST_NAMED).map(|item| item.to_string()).collect();
    match items.count() {
        0 => named.join(", "),
        more => format!("{} and {more} more", named.join(", ")),
    }
}

pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The one of `known` that `written` is most likely a typo for.
pub fn nearest<T: AsRef<str>>(written: &str, known: impl IntoIterator<Item = T>) -> Option<T> {
    let letters = |name: &str| name.to_lowercase().replace(['_', '-', ' '], "");
    let distance = |name: &T| strsim::damerau_levenshtein(&letters(written), &letters(name.as_ref()));
    let comparable = known.into_iter().filter(|name| written.len() <= 4 * name.as_ref().len());
    comparable.min_by_key(distance).filter(|name| distance(name) <= name.as_ref().len().div_ceil(4))
}

/// The end of a message about an unknown name: a guess at the one that was meant, or nothing.
pub fn did_you_mean<T: AsRef<str>>(written: &str, known: impl IntoIterator<Item = T>) -> String {
    nearest(written, known).map(|meant| format!("; did you mean {}?", meant.as_ref())).unwrap_or_default()
}
