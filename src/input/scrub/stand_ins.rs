//! The texts that are replaced, and what stands for each.
//!
//! Names are replaced word by word, so that a claim's name still tells its StatefulSet, and in alphabetical order, so
//! that ties by name mostly fall as before.

use std::collections::{BTreeMap, BTreeSet};

use crate::objects::{Meta, Object, Uid, keys};

/// The name of a namespace, and of many pools and classes.
const DEFAULT: &str = "default";
/// It is above every ordinal that is kept.
const FIRST_NUMBER: u64 = 100_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum NameKind {
    Word,
    /// Its name often holds its address, so it is replaced whole.
    Node,
    Image,
    /// A cloud's id of a machine or a disk.
    Id,
    /// Controllers break ties by its order, and Karmada goes by whether its hash is odd.
    Uid,
}

/// Stand-ins are empty until all texts have been met and `assign` is called.
#[derive(Default)]
pub struct StandIns {
    texts: BTreeMap<(NameKind, String), String>,
    /// They stay numbers in the same order, as requirements compare them.
    numbers: BTreeMap<u64, String>,
    /// Their pods and claims keep their ordinals.
    stateful_sets: BTreeSet<String>,
}

impl StandIns {
    pub fn for_objects(objects: &[Object]) -> Self {
        let mut own = Self::default();
        for object in objects {
            let Meta { name, labels, owner_references, .. } = object.metadata();
            match object {
                Object::Node(_) => {
                    own.whole(NameKind::Node, name);
                    own.whole(NameKind::Node, labels.get(*keys::HOSTNAME).as_deref().unwrap_or(name));
                }
                Object::StatefulSet(_) => _ = own.stateful_sets.insert(name.to_string()),
                _ => {}
            }
            let owners = owner_references.iter().filter(|owner| owner.kind == "StatefulSet");
            own.stateful_sets.extend(owners.map(|owner| owner.name.to_string()));
        }
        own
    }

    pub fn assign(&mut self) {
        let width = self.texts.len().to_string().len();
        for (index, ((kind, text), stand_in)) in self.texts.iter_mut().enumerate() {
            *stand_in = match kind {
                NameKind::Word if text.as_str() < DEFAULT => format!("a{index:0width$}"),
                NameKind::Word => format!("w{index:0width$}"),
                NameKind::Node => format!("n{index:0width$}"),
                NameKind::Image => format!("i{index:0width$}:0"),
                NameKind::Id => format!("d{index:0width$}"),
                NameKind::Uid => Uid(index as u64 + 1, text.parse().is_ok_and(|uid: Uid| uid.1)).to_string(),
            };
        }
        // Where there is room between two bounds, room stays.
        let (mut before, mut next) = (0, FIRST_NUMBER);
        for (&number, stand_in) in &mut self.numbers {
            next += (number - before).min(2);
            (before, *stand_in) = (number, next.to_string());
        }
    }

    /// Stand-ins, with what they replace.
    pub fn pairs(&self) -> impl Iterator<Item = (&str, String)> {
        let texts = self.texts.iter().map(|((_, text), stand_in)| (stand_in.as_str(), text.clone()));
        texts.chain(self.numbers.iter().map(|(number, stand_in)| (stand_in.as_str(), number.to_string())))
    }

    pub fn whole(&mut self, kind: NameKind, text: &str) -> String {
        self.texts.entry((kind, text.into())).or_default().clone()
    }

    pub fn words(&mut self, text: &str) -> String {
        // A static pod's name ends in its node's.
        let node = tails(text).find_map(|at| Some((at, self.texts.get(&(NameKind::Node, text[at..].into()))?.clone())));
        let (end, node) = node.unwrap_or((text.len(), String::new()));
        let (mut replaced, mut at) = (String::new(), 0);
        let is_separator = |c: char| "-._/".contains(c);
        for part in text[..end].split_inclusive(is_separator) {
            let word = part.trim_end_matches(is_separator);
            replaced += &if self.is_ordinal(&text[..at], word) { word.into() } else { self.word(word) };
            replaced += &part[word.len()..];
            at += part.len();
        }
        replaced + &node
    }

    fn word(&mut self, word: &str) -> String {
        match word.parse::<u64>() {
            _ if word.is_empty() || word == DEFAULT => word.into(),
            Ok(number) if number.to_string() == word => self.numbers.entry(number).or_default().clone(),
            _ => self.whole(NameKind::Word, word),
        }
    }

    /// In the name of a StatefulSet's pod, or of one of that pod's claims.
    fn is_ordinal(&self, before: &str, word: &str) -> bool {
        let Some(stem) = before.strip_suffix('-') else { return false };
        word.parse().is_ok_and(|ordinal: u64| ordinal < FIRST_NUMBER)
            && tails(stem).any(|at| self.stateful_sets.contains(&stem[at..]))
    }
}

/// The beginning, and each place after a dash.
fn tails(text: &str) -> impl Iterator<Item = usize> {
    [0].into_iter().chain(text.match_indices('-').map(|(at, _)| at + 1))
}
