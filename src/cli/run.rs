//! The command `run`.

use anyhow::{Context, Result};
use serde_json::Value;

use super::args::Run;
use super::progress::Replaying;
use crate::objects::Object;
use crate::report::html::run::{Events, RunPage};
use crate::report::log::Log;
use crate::report::output::Output;
use crate::report::run::{RunAnswer, document};
use crate::sim::check::Checker;
use crate::sim::replay::Observer;
use crate::study::expect;
use crate::study::run::{Finished, finish};
use crate::{input, report};

pub fn run(Run { written: options, replay }: Run) -> Result<()> {
    let request = input::Request::from(replay);
    let origin = request.scenario.as_ref().map_or("--set".into(), |it| it.to_string());
    let loaded = match super::load_any(&request)? {
        input::Any::Cluster(loaded) => loaded,
        input::Any::Fleet(loaded) => return super::fleet::run(loaded, &options, origin),
    };
    expect::rehearse(&loaded.expect, &document(&Finished::default())?).context(origin.clone())?;
    let [mut csv, mut page, log, mut saved] =
        Output::each([&options.csv, &options.html, &options.log, &options.save_snapshot], &loaded.files)?;
    let (mut log, mut events) = (log.map(Log), Events::default());
    let (mut checker, mut progress) = (options.check.then(Checker::default), Replaying::new(loaded.duration));

    let mut observers: Vec<&mut dyn Observer> = vec![&mut progress, &mut events];
    observers.extend(log.as_mut().map(|log| log as &mut dyn Observer));
    observers.extend(checker.as_mut().map(|checker| checker as &mut dyn Observer));
    let mut finished = finish(loaded, &mut observers)?;
    drop(progress);
    finished.warnings.extend(checker.into_iter().flat_map(|checker| checker.inherited));
    let answer = if loaded.expect.is_empty() { Value::Null } else { document(&finished)? };
    let checked = expect::check(&loaded.expect, &answer).context(origin)?;

    if let Some(file) = &mut page {
        let report = RunPage { finished: &finished, expect: &checked, events: &events };
        report::html::write(&report, loaded.description.as_deref(), &finished.warnings, file)?;
    }
    csv.iter_mut().try_for_each(|file| report::csv::write(&finished.outcome, file))?;
    if let Some(file) = &mut saved {
        input::export::write(loaded.simulation.objects().iter().map(Object::to_value), &file.path.clone(), file)?;
    }
    Output::commit_all([csv, page, log.map(|log| log.0), saved])?;
    let printed = super::print(RunAnswer::new(&finished, &checked), &finished.warnings, options.json);
    // A reader that closes the pipe early must not turn a miss into a pass.
    expect::ensure_met(&checked)?;
    printed
}
