//! The command `run`.

use anyhow::{Context, Result};

use super::args::{OutputOptions, RunOptions};
use super::console::{load, print};
use super::progress::Replaying;
use crate::diagnostics::Warning;
use crate::input::export;
use crate::report::bill_csv::BillCsv;
use crate::report::log_file::LogFile;
use crate::report::output::Output;
use crate::report::outputs::{self, Outputs};
use crate::sim::check::Checkers;
use crate::sim::observer::Observer;
use crate::study::expect;
use crate::study::itemized::Itemizer;
use crate::study::run::Run;

const ONE_CLUSTER_SAVED: &str = "--save-snapshot: a snapshot holds one cluster, and this is a fleet";

pub fn run(RunOptions { written, detail, replay }: RunOptions) -> Result<()> {
    let OutputOptions { csv, bill_csv, html, log, save_snapshot, check, json } = written;
    // It lives as long as the process: freeing a large cluster piece by piece would only delay the exit.
    let run = Box::leak(Box::new(Run::new(load(replay.into())?)));
    let (spec, is_fleet) = (run.spec().clone(), run.fleet().karmada.is_some());
    anyhow::ensure!(!is_fleet || save_snapshot.is_none(), ONE_CLUSTER_SAVED);
    outputs::rehearse(&spec, is_fleet)?;
    let [mut csv, mut bill, mut page, log, mut saved] =
        Output::each([&csv, &bill_csv, &html, &log, &save_snapshot], &spec.files)?;

    let mut itemizer = None;
    if let Some(file) = &mut bill {
        let detail = detail.into();
        let rows = BillCsv::new(file, &detail, spec.currency(), is_fleet)?;
        itemizer = Some(Itemizer::new(run.fleet(), &spec, detail, rows));
    }
    let mut log = log.map(|file| LogFile::new(file, run.fleet()));
    let (mut checkers, mut progress) = (check.then(Checkers::default), Replaying::new(spec.duration));
    let mut observers: Vec<&mut dyn Observer> = vec![&mut progress];
    observers.extend(itemizer.as_mut().map(|itemizer| itemizer as &mut dyn Observer));
    observers.extend(log.as_mut().map(|log| log as &mut dyn Observer));
    observers.extend(checkers.as_mut().map(|checkers| checkers as &mut dyn Observer));
    let mut finished = run.finish(&mut observers)?;
    drop(progress);
    finished.warnings.extend(itemizer.map(Itemizer::finish).transpose()?.and_then(|(_, warning)| warning));
    let inherited = checkers.iter().flat_map(Checkers::inherited);
    if is_fleet {
        let members = &run.fleet().members;
        finished.warnings.extend(Warning::of_members(inherited.map(|(id, warning)| (members[id].name, warning))));
    } else {
        finished.warnings.extend(inherited.map(|(_, warning)| warning));
    }

    let outputs = Outputs::new(&finished, &spec)?;
    page.iter_mut().try_for_each(|file| outputs.write_page(None, file))?;
    csv.iter_mut().try_for_each(|file| outputs.write_csv(file))?;
    if let Some(file) = &mut saved {
        export::snapshot(run.fleet().single().context(ONE_CLUSTER_SAVED)?, &file.path.clone(), file)?;
    }
    Output::commit_all([csv, bill, page, log.map(|log| log.to), saved])?;
    let printed = print(outputs.answer(), &finished.warnings, json);
    // A reader that closes the pipe early must not turn a miss into a pass.
    expect::ensure_met(&outputs.checked)?;
    printed
}
