//! `prices`: the catalog in use.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::args::QuestionOptions;
use super::console::print;
use super::progress::Bar;
use crate::input;
use crate::report::output::Output;
use crate::report::prices::PriceList;

#[derive(Args)]
pub struct PricesOptions {
    /// Write every price as a CSV that --prices reads
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,
    #[command(flatten)]
    question: QuestionOptions,
}

pub fn show(PricesOptions { csv, question }: PricesOptions) -> Result<()> {
    let (prices, files) = input::load_prices(&question.inputs.into(), &Bar::default())?;
    let (list, [mut file]) = (PriceList::of(&prices), Output::each([&csv], &files)?);
    file.iter_mut().try_for_each(|file| list.write_csv(file))?;
    Output::commit_all([file])?;
    print(list, &Vec::from_iter(prices.warnings.iter().chain(&prices.spot_warning).cloned()), question.json)
}
