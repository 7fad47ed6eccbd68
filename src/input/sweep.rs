//! The grid of a sweep: axes from the scenario's `sweep` key and from `--vary`, and a variant for each point.

use anyhow::{Context, Result, bail, ensure};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::events::Patch;
use super::limits;
use super::request::Request;
use super::variants::Variant;
use super::written_sweep::WrittenSweep;
use super::yaml::{self, OverLimit};

/// The axis whose values are the names of variants.
const VARIANT: &str = "variant";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SweepAxis {
    pub key: String,
    pub values: Vec<Value>,
}

/// Points are numbered with the last axis changing fastest.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Grid {
    pub axes: Vec<SweepAxis>,
    pub seeds: usize,
}

/// Refuses a study of no runs, or of too many.
pub fn check_runs(options: usize, seeds: usize) -> Result<()> {
    ensure!(seeds > 0, "seeds: it must be 1 or more");
    let runs = options.saturating_mul(seeds);
    ensure!(runs <= limits::RUNS, "{options} options by {seeds} seeds are over the limit of {} runs", limits::RUNS);
    Ok(())
}

/// A value as one would type it after `--vary`.
pub fn spelled(value: &Value) -> String {
    let joined = |parts: Vec<String>| parts.join(", ");
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => format!("[{}]", joined(items.iter().map(spelled).collect())),
        Value::Object(fields) => {
            format!("{{{}}}", joined(fields.iter().map(|(key, it)| format!("{key}: {}", spelled(it))).collect()))
        }
        other => other.to_string(),
    }
}

impl Grid {
    /// A flag takes the place of the scenario's axis of the same key.
    pub fn read(request: &Request, flags: &[String], seeds: Option<usize>) -> Result<Self> {
        let WrittenSweep { mut vary, seeds: written_seeds } = request.resolve()?.scenario.sweep;
        let mut flagged = IndexMap::<String, Vec<Value>>::new();
        for flag in flags {
            let (key, values) = parse_flag(flag).with_context(|| format!("--vary {flag}"))?;
            flagged.entry(key).or_default().extend(values);
        }
        vary.extend(flagged);
        ensure!(!vary.is_empty(), "there is nothing to vary: give --vary KEY=A,B or a scenario with sweep.vary");
        let axes = vary.into_iter().map(|(key, values)| SweepAxis { key, values }).collect();
        let grid = Self { axes, seeds: seeds.or(written_seeds).unwrap_or(3) };
        grid.check()?;
        Ok(grid)
    }

    pub fn check(&self) -> Result<()> {
        check_runs(self.points(), self.seeds)?;
        for SweepAxis { key, values } in &self.axes {
            ensure!(key != "seed", "vary {key}: seeds are no axis; give their number as --seeds or sweep.seeds");
            ensure!(!values.is_empty(), "vary {key}: there are no values");
            let mut seen = std::collections::BTreeSet::new();
            if let Some(twice) = values.iter().find(|value| !seen.insert(value.to_string())) {
                bail!("vary {key}: {} comes twice", spelled(twice));
            }
        }
        Ok(())
    }

    pub fn points(&self) -> usize {
        self.axes.iter().fold(1, |points, axis| points.saturating_mul(axis.values.len()))
    }

    pub fn runs(&self) -> usize {
        self.points() * self.seeds
    }

    /// One for each axis.
    pub fn values(&self, mut point: usize) -> Vec<&Value> {
        let mut values = Vec::new();
        for axis in self.axes.iter().rev() {
            values.insert(0, &axis.values[point % axis.values.len()]);
            point /= axis.values.len();
        }
        values
    }

    /// For each axis the last part of its key, or all of it where two would be the same.
    pub fn titles(&self) -> Vec<&str> {
        let short: Vec<_> = self.axes.iter().filter_map(|axis| axis.key.rsplit(['.', ':']).next()).collect();
        let is_shared = |title: &str| short.iter().filter(|&&other| other == title).count() > 1;
        short.iter().zip(&self.axes).map(|(&title, axis)| if is_shared(title) { &axis.key } else { title }).collect()
    }

    pub fn name(&self, point: usize) -> String {
        let parts = self.titles().into_iter().zip(self.values(point));
        parts.map(|(title, value)| format!("{title}={}", spelled(value))).collect::<Vec<_>>().join(", ")
    }

    pub fn request(&self, base: &Request, point: usize) -> Result<Request> {
        let mut request = base.clone();
        for (SweepAxis { key, .. }, value) in self.axes.iter().zip(self.values(point)) {
            let origin = format!("vary {key}={}", spelled(value));
            match key.as_str() {
                VARIANT => request.variant = Some(spelled(value)),
                _ => request.changes.push(change(key, value).context(origin.clone())?.named(&origin)),
            }
        }
        Ok(request)
    }
}

fn parse_flag(flag: &str) -> Result<(String, Vec<Value>)> {
    let (key, values) = flag.split_once('=').context("expected KEY=A,B")?;
    let values = match yaml::parse(&format!("[{values}]")).and_then(|list| Ok(list.read()?)) {
        Err(error) if !error.is::<OverLimit>() => bail!("expected values between commas, as in a list of YAML"),
        values => values?,
    };
    Ok((key.trim().into(), values))
}

fn change(key: &str, value: &Value) -> Result<Variant> {
    const FORM: &str = "a field of an object is written KIND/NAME:FIELD, as in NodePool/general:spec.weight";
    let Some((object, field)) = key.rsplit_once(':') else {
        ensure!(!key.split('.').next().unwrap_or_default().contains('/'), FORM);
        return Ok(Variant::setting(key, value.clone()));
    };
    let (kind, name) = object.split_once('/').context(FORM)?;
    ensure!(
        !field.contains('[') && field.split('.').all(|part| part.parse::<usize>().is_err()),
        "a patch replaces a list whole, so end the field at the list and give lists as values"
    );
    let merge = field.trim().rsplit('.').fold(value.clone(), |inner, part| json!({part: inner}));
    Ok(Variant::patching(Patch { kind: kind.into(), name: name.into(), merge }))
}
