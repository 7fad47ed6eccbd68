//! What several seeds say of one figure, and whether two options differ by more than the seeds do.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde::Serialize;

use super::summary::{Figure, Summary};
use crate::diagnostics::{Code, Warning};

/// Student's t at 97.5%, from one degree of freedom on.
const STUDENT: [f64; 10] = [12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262, 2.228];

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Distribution {
    pub mean: f64,
    pub low: f64,
    pub high: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Difference {
    pub mean: f64,
    /// Half the 95% confidence interval. One seed gives none.
    pub margin: Option<f64>,
    pub within_noise: Option<bool>,
}

impl Distribution {
    pub fn of(values: &[f64]) -> Self {
        let [low, high] = [f64::min, f64::max].map(|pick| values.iter().copied().reduce(pick).unwrap_or(0.0));
        Self { mean: tidy(values.iter().sum::<f64>() / values.len() as f64).max(low).min(high), low, high }
    }

    /// Of each that all the runs have.
    pub fn of_each_figure(runs: &[Summary]) -> BTreeMap<Figure, Self> {
        let of = |figure| Self::of(&Vec::from_iter(runs.iter().map(|run| run.figure(figure))));
        let is_known = |figure: &&Figure| runs.iter().all(|run| run.figures.contains_key(figure));
        Figure::ALL.iter().filter(is_known).map(|&figure| (figure, of(figure))).collect()
    }
}

impl Difference {
    /// A paired t-test: each value is the difference between two runs of one seed.
    pub fn paired(differences: &[f64]) -> Self {
        let (count, mean) = (differences.len() as f64, Distribution::of(differences).mean);
        let squares: f64 = differences.iter().map(|it| (it - mean) * (it - mean)).sum();
        let margin =
            (count > 1.0).then(|| tidy(student(differences.len() - 1) * (squares / (count - 1.0) / count).sqrt()));
        Self { mean: tidy(mean), margin, within_noise: margin.map(|margin| tidy(mean).abs() <= margin) }
    }

    /// In every seed.
    pub fn is_none(&self) -> bool {
        self.mean == 0.0 && self.margin.is_none_or(|margin| margin == 0.0)
    }
}

/// Without the dust of floating point, or a negative zero.
pub fn tidy(value: f64) -> f64 {
    (value * 1e9).round() / 1e9 + 0.0
}

/// Past the table, Fisher's expansion is right to three decimals.
fn student(freedom: usize) -> f64 {
    let n = freedom as f64;
    STUDENT.get(freedom - 1).copied().unwrap_or(1.96 + 2.3723 / n + 2.8225 / (n * n) + 2.5558 / (n * n * n))
}

/// Each warning once, with the names of the options that have it unless all do. An option's runs come together.
pub fn warnings<'a>(runs: impl IntoIterator<Item = (String, &'a Summary)>) -> Vec<Warning> {
    let runs = Vec::from_iter(runs);
    // Stored results may lack the code of a warning that other runs give with it.
    let coded = runs.iter().flat_map(|(_, run)| &run.warnings).filter(|warning| warning.code != Code::Unknown);
    let coded: BTreeMap<_, _> = coded.map(|warning| (&warning.message, warning)).collect();
    let (mut owners, mut all) = (IndexMap::<&Warning, Vec<String>>::new(), Vec::new());
    for (name, run) in &runs {
        let add = |names: &mut Vec<String>| names.extend((names.last() != Some(name)).then(|| name.clone()));
        add(&mut all);
        for warning in &run.warnings {
            let twin = coded.get(&warning.message).filter(|_| warning.code == Code::Unknown);
            add(owners.entry(twin.unwrap_or(&warning)).or_default());
        }
    }
    let told = |(warning, names): (&Warning, Vec<String>)| Warning {
        runs: if names.len() == all.len() { Vec::new() } else { names },
        ..warning.clone()
    };
    owners.into_iter().map(told).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_difference_is_judged_by_its_own_scatter() {
        // The standard deviation is 1.5811, so the margin is 2.776 * 1.5811 / sqrt(5).
        let steady = Difference::paired(&[1.0, 2.0, 3.0, 4.0, 5.0]);
        assert!((steady.margin.unwrap() - 1.963).abs() < 1e-3);
        assert_eq!((steady.mean, steady.within_noise), (3.0, Some(false)));
        assert_eq!(Difference::paired(&[-1.0, 0.0, 1.0, 2.0, 3.0]).within_noise, Some(true));
        assert_eq!(Difference::paired(&[7.0]).within_noise, None);
        assert!((student(11) - 2.201).abs() < 1e-3 && (student(30) - 2.042).abs() < 1e-3);
    }
}
