//! Answers about a fleet.

pub mod decisions;
pub mod inspect;
pub mod plan;
pub mod run;

use std::collections::BTreeMap;

use crate::objects::Sym;

/// `east 4, west 2`.
pub fn shares(clusters: &BTreeMap<Sym, u32>) -> String {
    let share =
        |(name, replicas): (&Sym, &u32)| if *replicas > 0 { format!("{name} {replicas}") } else { name.to_string() };
    let (mut shown, more) = (Vec::from_iter(clusters.iter().take(6).map(share)), clusters.len().saturating_sub(6));
    shown.extend((more > 0).then(|| format!("and {more} more")));
    if shown.is_empty() { "nowhere".into() } else { shown.join(", ") }
}
