//! From text to a tree, within the limits.

use std::{fmt, panic, thread};

use anyhow::{Result, anyhow, ensure};
use serde::de::{Error, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::granit_parser::ErrorKind;
use serde_saphyr::{
    Budget, DuplicateKeyPolicy, ExternalMessageSource, NonFiniteFloatPolicy, Options, Spanned, UserMessageFormatter,
};

use super::tree::{Literal, Position, Yaml, YamlValue};
use crate::input::{hints, limits};

/// The parser recurses, and at the deepest nesting that is allowed it may need more than a worker thread has.
const STACK_BYTES: usize = 16 << 20;

/// The text may well be YAML, but is too large or too deep.
#[derive(Debug)]
pub struct OverLimit(String);

impl fmt::Display for OverLimit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for OverLimit {}

/// For dumps. The default budget refuses one of a thousand pods; the limits on depth and aliases stay.
pub fn stream_options() -> Options {
    let mut budget = Budget::default();
    (budget.max_nodes, budget.max_events, budget.max_documents) = (usize::MAX, usize::MAX, usize::MAX);
    (budget.max_total_scalar_bytes, budget.max_reader_input_bytes) = (usize::MAX, None);
    (budget.max_depth, budget.enforce_alias_anchor_ratio) = (limits::DEPTH, false);
    (budget.max_aliases, budget.max_anchors, budget.max_merge_keys) =
        (limits::ALIASES, limits::ALIASES, limits::ALIASES);
    let mut options = Options::default();
    options.budget = Some(budget);
    options.duplicate_keys = DuplicateKeyPolicy::LastWins;
    options.non_finite_float_policy = NonFiniteFloatPolicy::AsString;
    (options.strict_booleans, options.leading_zero_numbers_as_strings, options.with_snippet) = (true, true, false);
    options
}

/// For a text that is held whole. `1_000` and `0X1F` are text, as YAML 1.2 has it.
fn tree_options(duplicate_keys: DuplicateKeyPolicy) -> Options {
    let mut options = stream_options();
    if let Some(budget) = &mut options.budget {
        (budget.max_nodes, budget.max_total_scalar_bytes) = (limits::YAML_VALUES, 2 * limits::YAML_BYTES);
    }
    options.duplicate_keys = duplicate_keys;
    options.non_finite_float_policy = NonFiniteFloatPolicy::PassThrough;
    (options.allow_numeric_underscores, options.lowercase_radix_prefixes_only) = (false, true);
    options.emit_comments = false;
    options
}

/// Our words for the limit that the parser has met, if it has.
pub fn over_limit(error: &serde_saphyr::Error) -> Option<OverLimit> {
    use serde_saphyr::Error::{
        AliasExpansionLimitExceeded, AliasReplayCounterOverflow, AliasReplayLimitExceeded,
        AliasReplayStackDepthExceeded, Budget, ExternalMessage,
    };
    let cause = match error.original_error() {
        Budget { breach: BudgetBreach::Depth { .. }, .. } => limits::too_deep(),
        ExternalMessage { source, .. } => match &**source {
            ExternalMessageSource::Parser(scan) if matches!(scan.kind(), ErrorKind::RecursionLimitExceeded) => {
                limits::too_deep()
            }
            _ => return None,
        },
        Budget { .. }
        | AliasExpansionLimitExceeded { .. }
        | AliasReplayCounterOverflow { .. }
        | AliasReplayLimitExceeded { .. }
        | AliasReplayStackDepthExceeded { .. } => {
            "the YAML is over the limit on aliases, or on its size with them written out".into()
        }
        _ => return None,
    };
    Some(OverLimit(match error.location() {
        Some(place) => format!("line {}: {cause}", place.line()),
        None => cause,
    }))
}

/// The one document of a file, which is null if there are only comments.
pub fn parse(text: &str) -> Result<Yaml> {
    let mut documents = parse_with(text, DuplicateKeyPolicy::LastWins)?;
    ensure!(documents.len() <= 1, "it holds more than one YAML document, and one is expected");
    Ok(documents.pop().unwrap_or_default())
}

/// All that are not empty. No map may have a key twice.
pub fn documents(text: &str) -> Result<Vec<Yaml>> {
    parse_with(text, DuplicateKeyPolicy::Error)
}

/// The value of a flag. What is no YAML is text, and no message about it names a line.
pub fn parse_flag(text: &str) -> Yaml {
    let Ok(mut value) = parse(text) else { return text.into() };
    value.walk(&mut |node| node.place = None);
    value
}

fn parse_with(text: &str, duplicate_keys: DuplicateKeyPolicy) -> Result<Vec<Yaml>> {
    if text.len() > limits::YAML_BYTES {
        return Err(OverLimit(format!("the file is over the limit of {} MiB", limits::YAML_BYTES >> 20)).into());
    }
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    let parse = || {
        let parsed = serde_saphyr::from_multiple_with_options::<Yaml>(text, tree_options(duplicate_keys));
        parsed.map_err(|error| match over_limit(&error) {
            Some(limit) => limit.into(),
            None => anyhow!("{}{}", error.render_with_formatter(&UserMessageFormatter), hints::unseen_slip(text)),
        })
    };
    let mut documents = thread::scope(|threads| {
        let parser = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(threads, parse)?;
        parser.join().unwrap_or_else(|panic| panic::resume_unwind(panic))
    })?;
    documents.retain(|document| !document.is_null());
    for document in &mut documents {
        document.walk(&mut |node| note_spelling(node, text));
    }
    Ok(documents)
}

fn note_spelling(node: &mut Yaml, text: &str) {
    let (YamlValue::Literal(literal, spelling), Some(place)) = (&mut node.content, node.place) else { return };
    let start = place.byte_offset as usize;
    let typed = text.get(start..start + place.byte_length as usize);
    match (*literal, typed) {
        // A name such as 5e1234 is too large to be a number.
        (Literal::Float(value), Some(typed)) if !value.is_finite() && typed.contains(['e', 'E']) => {
            node.content = YamlValue::Text(typed.into());
        }
        // The place of a value that is left out covers the mark before it.
        (Literal::Null, Some(typed)) if !["~", "null", "Null", "NULL"].contains(&typed) => *spelling = Some("".into()),
        _ => *spelling = Some(typed.map_or_else(|| literal.spelled(), Into::into)),
    }
}

impl<'de> Deserialize<'de> for Yaml {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Spanned { value: content, defined, .. } = Spanned::<YamlValue>::deserialize(deserializer)?;
        // The limit on a text's size keeps these within 32 bits.
        let place = Position {
            line: defined.line() as u32,
            column: defined.column() as u32,
            byte_offset: defined.span().byte_offset().unwrap_or(0) as u32,
            byte_length: defined.span().byte_len().unwrap_or(0) as u32,
        };
        Ok(Self { content, place: Some(place) })
    }
}

impl<'de> Deserialize<'de> for YamlValue {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(YamlValueVisitor)
    }
}

struct YamlValueVisitor;

macro_rules! literals {
    ($($method:ident($value:ident: $type:ty) => $literal:expr;)*) => {$(
        fn $method<E: Error>(self, $value: $type) -> Result<YamlValue, E> {
            Ok(YamlValue::Literal($literal, None))
        }
    )*};
}

impl<'de> Visitor<'de> for YamlValueVisitor {
    type Value = YamlValue;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    literals! {
        visit_bool(value: bool) => Literal::Bool(value);
        visit_u64(value: u64) => Literal::Unsigned(value);
        visit_i64(value: i64) => Literal::Signed(value);
        visit_f64(value: f64) => Literal::Float(value);
        visit_u128(value: u128) => Literal::Float(value as f64);
        visit_i128(value: i128) => Literal::Float(value as f64);
    }

    fn visit_unit<E: Error>(self) -> Result<YamlValue, E> {
        Ok(YamlValue::Literal(Literal::Null, None))
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<YamlValue, E> {
        Ok(YamlValue::Text(text.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<YamlValue, A::Error> {
        let items: Result<Box<[_]>, _> = std::iter::from_fn(|| items.next_element().transpose()).collect();
        Ok(YamlValue::List(items?.into()))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<YamlValue, A::Error> {
        // Boxed on the way, so that a day of small events keeps no spare room.
        let entries: Result<Box<[_]>, _> = std::iter::from_fn(|| entries.next_entry().transpose()).collect();
        Ok(YamlValue::Map(entries?.into()))
    }
}
