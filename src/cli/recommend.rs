//! The command `recommend`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;

use super::args::ReplayOptions;
use super::console::print;
use super::progress::Bar;
use crate::input::{self, Request};
use crate::report::output::Output;
use crate::report::recommend::Recommendations;
use crate::study::recommend::{SizingRule, advise};

#[derive(Args)]
#[command(mut_arg("step", |it| it.hide(true)))]
pub struct RecommendOptions {
    /// Measure each saving by this many seeds, to tell it from chance
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u64).range(1..=100))]
    seeds: u64,
    /// Size CPU requests to this percentile of the usage
    #[arg(long, value_name = "N", default_value_t = 95, value_parser = clap::value_parser!(u8).range(50..=100))]
    percentile: u8,
    /// Leave so many percent on top of that, and on top of the peak of memory
    #[arg(long, value_name = "PERCENT", default_value_t = 15, value_parser = clap::value_parser!(u16).range(0..=1000))]
    headroom: u16,
    /// Write the changes there as 1.yaml, 2.yaml and so on, for run --patch
    #[arg(long, value_name = "DIR")]
    patches: Option<PathBuf>,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    replay: ReplayOptions,
}

pub fn recommend(options: RecommendOptions) -> Result<()> {
    let request = Request::from(options.replay).sharing_inputs();
    let loaded = input::load(&request, &Bar::default())?;
    options.patches.iter().try_for_each(|it| std::fs::create_dir_all(it).with_context(|| it.display().to_string()))?;
    let files = loaded.spec.files.clone();
    let rule = SizingRule { percentile: options.percentile, headroom: f64::from(options.headroom) / 100.0 };
    let advice = advise(&request, loaded, options.seeds, rule, &Bar::default())?;
    let mut outputs = Vec::new();
    for (folder, (number, trial)) in options.patches.iter().cycle().zip((1..).zip(&advice.recommended)) {
        let mut file = Output::create(&folder.join(format!("{number}.yaml")), &files)?;
        file.write_all(serde_yaml::to_string(&trial.idea.variant)?.as_bytes())?;
        outputs.push(Some(file));
    }
    Output::commit_all(outputs)?;
    print(Recommendations::from(&advice), &advice.warnings, options.json)
}
