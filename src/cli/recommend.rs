//! The command `recommend`.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Args;

use super::progress::Bar;
use super::studies::{Heading, StudyOptions, deliver};
use crate::input;
use crate::report::output::Output;
use crate::report::recommend::Recommendations;
use crate::report::{edits, outputs};
use crate::study::recommend::{Advice, SearchOptions, SizingRule, advise};

#[derive(Args)]
#[command(mut_arg("step", |it| it.hide(true)))]
pub struct RecommendOptions {
    /// Measure each saving by this many seeds, and confirm each plan by as many others
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..=100))]
    seeds: u8,
    /// Try at most so many combinations of changes
    #[arg(long, value_name = "N", default_value_t = SearchOptions::default().runs as u16)]
    runs: u16,
    /// What a savings plan takes off [default: that of the scenario's own, else 25]
    #[arg(long, value_name = "PERCENT", value_parser = clap::value_parser!(u8).range(1..=99))]
    plan_discount: Option<u8>,
    /// Size CPU requests to this percentile of the usage
    #[arg(long, value_name = "N", default_value_t = 95, value_parser = clap::value_parser!(u8).range(50..=100))]
    percentile: u8,
    /// Leave so many percent on top of that, and on top of the peak of memory
    #[arg(long, value_name = "PERCENT", default_value_t = 15, value_parser = clap::value_parser!(u16).range(0..=1000))]
    headroom: u16,
    /// Write each plan there for kubectl and for run --patch, and each single change as 1.yaml, 2.yaml and so on
    #[arg(long, value_name = "DIR")]
    patches: Option<PathBuf>,
    #[command(flatten)]
    study: StudyOptions,
}

/// By their paths within the folder.
fn patch_files(advice: &Advice) -> Result<Vec<(String, String)>> {
    let mut files = Vec::new();
    for (number, trial) in (1..).zip(&advice.recommended) {
        files.push((format!("{number}.yaml"), serde_yaml::to_string(&trial.idea.variant)?));
    }
    for plan in &advice.plans {
        let name = plan.name.name();
        files.push((format!("{name}.yaml"), serde_yaml::to_string(&plan.variant)?));
        files.extend(edits::files(plan)?.into_iter().map(|(file, text)| (format!("{name}/{file}"), text)));
    }
    Ok(files)
}

pub fn recommend(options: RecommendOptions) -> Result<()> {
    let ((request, page, json), progress) = (options.study.begin()?, Bar::default());
    let loaded = input::load(&request, &progress)?;
    let make = |folder: &Path| std::fs::create_dir_all(folder).with_context(|| folder.display().to_string());
    options.patches.as_deref().map(make).transpose()?;
    let (inputs, heading) = (loaded.spec.files.clone(), Heading::of(&loaded.spec));
    let [page] = Output::each([&page], &inputs)?;
    outputs::rehearse(&loaded.spec, loaded.fleet.karmada.is_some())?;
    let search = SearchOptions {
        seeds: options.seeds.into(),
        runs: options.runs.into(),
        sizing: SizingRule { percentile: options.percentile, headroom: f64::from(options.headroom) / 100.0 },
        plan_discount: options.plan_discount.map(|percent| f64::from(percent) / 100.0),
    };
    let advice = advise(&request, loaded, search, outputs::judge, &progress)?;
    drop(progress);
    let mut files = Vec::new();
    if let Some(folder) = &options.patches {
        for (name, text) in patch_files(&advice)? {
            let path = folder.join(name);
            path.parent().map(make).transpose()?;
            let mut file = Output::create(&path, &inputs)?;
            file.write_all(text.as_bytes())?;
            files.push(Some(file));
        }
    }
    deliver(Recommendations::from(&advice), heading, &advice.warnings, files, page, json)
}
