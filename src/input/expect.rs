//! What a scenario expects of its answer.

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[serde(expecting = "an expectation such as {metric: totalCost, atMost: 500}")]
pub struct Expectation {
    /// A dotted path into the JSON answer of `run`, such as `end.pendingPods`.
    pub metric: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub at_most: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub at_least: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub equals: Option<Value>,
}

pub fn vet(expectations: &[Expectation]) -> Result<()> {
    for (index, it) in expectations.iter().enumerate() {
        let is_bounded = it.at_most.or(it.at_least).is_some();
        ensure!(is_bounded || it.equals.is_some(), "expect[{index}]: give atMost, atLeast or equals");
        let (low, high) = (it.at_least.unwrap_or(f64::MIN), it.at_most.unwrap_or(f64::MAX));
        ensure!(low <= high, "expect[{index}]: no number lies within atLeast and atMost");
    }
    Ok(())
}
