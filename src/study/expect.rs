//! Holds a scenario's expectations against any JSON answer.

use std::fmt;

use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;
use serde_json::Value;

use super::measures::cause_names;
use crate::diagnostics::nearest;
use crate::input::expect::Expectation;

#[derive(Clone, Debug, Serialize)]
pub struct Checked {
    #[serde(flatten)]
    pub expectation: Expectation,
    pub value: Value,
    pub met: bool,
    /// It is a cost that lacks some nodes, and so meets nothing.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub unpriced: bool,
}

/// The error behind exit status 1.
#[derive(Debug)]
pub struct Unmet(Vec<String>);

/// Before the run, against a blank answer: a path may lead anywhere through its empty maps and lists.
pub fn rehearse(expectations: &[Expectation], blank: &Value) -> Result<()> {
    judge(expectations, blank, true).map(drop)
}

pub fn check(expectations: &[Expectation], answer: &Value) -> Result<Vec<Checked>> {
    judge(expectations, answer, false)
}

pub fn ensure_met(checked: &[Checked]) -> Result<(), Unmet> {
    let missed = Vec::from_iter(checked.iter().filter(|it| !it.met).map(Checked::to_string));
    if missed.is_empty() { Ok(()) } else { Err(Unmet(missed)) }
}

fn judge(expectations: &[Expectation], answer: &Value, is_blank: bool) -> Result<Vec<Checked>> {
    let one = |it: &Expectation| {
        let path = it.metric.trim().replace('[', ".").replace(']', "");
        let (value, unpriced) = (find(answer, "", &path, is_blank)?, lacks_prices(answer, &path));
        let (number, is_bounded) = (value.as_f64(), it.at_most.or(it.at_least).is_some());
        ensure!(!is_bounded || number.is_some() || value.is_null(), "it is {value}, and not a number");
        let is_same = |wanted: &Value| *wanted == value || (number.is_some() && wanted.as_f64() == number);
        let met = !unpriced
            && it.at_most.is_none_or(|most| number.is_some_and(|number| number <= most))
            && it.at_least.is_none_or(|least| number.is_some_and(|number| number >= least))
            && it.equals.as_ref().is_none_or(is_same);
        Ok(Checked { expectation: it.clone(), value, met, unpriced })
    };
    let each = expectations.iter().enumerate();
    each.map(|(index, it)| one(it).with_context(|| format!("expect[{index}]: metric {}", it.metric))).collect()
}

/// Whether the path leads to a cost of nodes, in a cluster or a fleet that had some without a price at any time.
fn lacks_prices(answer: &Value, path: &str) -> bool {
    let members = answer["clusters"].as_object().into_iter().flatten();
    let within = members.filter_map(|(name, own)| Some((own, path.strip_prefix(&format!("clusters.{name}."))?)));
    let (answer, path) = within.min_by_key(|(_, rest)| rest.len()).unwrap_or((answer, path));
    let (steps, last) = (Vec::from_iter(path.split('.')), path.rsplit('.').next().unwrap_or_default());
    let is_cost = match steps[..] {
        ["bill", "volumes" | "nodeDisks" | "controlPlane", ..] => false,
        ["bill" | "cost", ..] => true,
        _ => ["cost", "totalCost", "billedCost", "monthlyCost", "costPerHour", "meanCostPerHour"].contains(&last),
    };
    is_cost && answer["costStatus"].as_str().is_some_and(|status| status != "complete")
}

/// Names may hold dots, so the longest that begins the path is taken. A list stands for its length.
fn find(value: &Value, parent: &str, path: &str, is_blank: bool) -> Result<Value> {
    let children: Vec<(&str, &Value)> = match value {
        Value::Object(fields) => fields.iter().map(|(key, it)| (key.as_str(), it)).collect(),
        Value::Array(items) if path.is_empty() => return Ok(items.len().into()),
        Value::Array(items) => items.iter().filter_map(|it| Some((it["name"].as_str()?, it))).collect(),
        _ if path.is_empty() || (is_blank && value.is_null()) => return Ok(value.clone()),
        _ => bail!("{parent} is {value}, and has no {path}"),
    };
    let rest =
        |key: &str| path.strip_prefix(key).and_then(|it| if it.is_empty() { Some(it) } else { it.strip_prefix('.') });
    let named = children.iter().copied().filter(|it| rest(it.0).is_some()).max_by_key(|it| it.0.len());
    let first = path.split('.').next().unwrap_or_default();
    if let Some((key, child)) = named.or_else(|| Some((first, value.get(first.parse::<usize>().ok()?)?))) {
        return find(child, key, rest(key).unwrap_or_default(), is_blank);
    }
    let mut known = Vec::from_iter(children.iter().map(|it| it.0.to_owned()));
    if parent == "evictionsByCause" {
        known = cause_names();
        if known.iter().any(|cause| cause == path) {
            return Ok(0.into());
        }
    }
    if is_blank && known.is_empty() && !path.is_empty() {
        return Ok(Value::Null);
    }
    let hint = match (nearest(first, known.iter().map(String::as_str)), value) {
        (Some(meant), _) if !path.is_empty() => format!("; did you mean {meant}?"),
        (_, Value::Array(items)) if known.is_empty() => format!("; it is a list of {}, numbered from 0", items.len()),
        _ if known.is_empty() => String::new(),
        _ => format!(
            "; it has {}{}",
            known[..known.len().min(40)].join(", "),
            if known.len() > 40 { ", ..." } else { "" }
        ),
    };
    let parent = if parent.is_empty() { "the answer" } else { parent };
    ensure!(!path.is_empty(), "{parent} is not one figure{hint}");
    bail!("{parent} has no {first}{hint}")
}

impl Checked {
    pub fn wanted(&self) -> String {
        let Expectation { at_most, at_least, equals, .. } = &self.expectation;
        let bounds = [
            at_least.map(|it| format!("at least {it}")),
            at_most.map(|it| format!("at most {it}")),
            equals.as_ref().map(|it| format!("exactly {it}")),
        ];
        Vec::from_iter(bounds.into_iter().flatten()).join(" and ")
    }

    /// Rounded, unless that could hide why it missed.
    pub fn found(&self) -> String {
        if self.unpriced {
            return "unknown".into();
        }
        let Expectation { at_most, at_least, equals, .. } = &self.expectation;
        let is_clear = |it: &f64| ![*at_most, *at_least, equals.as_ref().and_then(Value::as_f64)].contains(&Some(*it));
        let rounded = self.value.as_f64().map(|it| (it * 1e4).round() / 1e4).filter(|it| self.met || is_clear(it));
        rounded.map_or_else(|| self.value.to_string(), |it| it.to_string())
    }
}

impl fmt::Display for Checked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cause = if self.unpriced { " as some nodes have no price" } else { "" };
        write!(f, "{} is {}{cause}, and should be {}", self.expectation.metric, self.found(), self.wanted())
    }
}

impl fmt::Display for Unmet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "expect: {}", self.0.join("; "))
    }
}

impl std::error::Error for Unmet {}
