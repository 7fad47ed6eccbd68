//! The command `run`.

use anyhow::Result;

use super::args::Run;
use super::progress::Replaying;
use crate::objects::Object;
use crate::report::log::Log;
use crate::report::output::Output;
use crate::report::run::RunAnswer;
use crate::sim::check::Checker;
use crate::sim::replay::Observer;
use crate::study::run::finish;
use crate::{input, report};

pub fn run(options: Run) -> Result<()> {
    let loaded = super::load(&options.replay.into())?;
    let [mut csv, log, mut saved] = Output::each([&options.csv, &options.log, &options.save_snapshot], &loaded.files)?;
    let mut log = log.map(Log);
    let (mut checker, mut progress) = (options.check.then(Checker::default), Replaying::new(loaded.duration));

    let mut observers: Vec<&mut dyn Observer> = vec![&mut progress];
    observers.extend(log.as_mut().map(|log| log as &mut dyn Observer));
    observers.extend(checker.as_mut().map(|checker| checker as &mut dyn Observer));
    let mut finished = finish(loaded, &mut observers)?;
    drop(progress);
    finished.warnings.extend(checker.into_iter().flat_map(|checker| checker.inherited));

    csv.iter_mut().try_for_each(|file| report::csv::write(&finished.outcome, file))?;
    if let Some(file) = &mut saved {
        input::export::write(loaded.simulation.objects().iter().map(Object::to_value), &file.path.clone(), file)?;
    }
    Output::commit_all([csv, log.map(|log| log.0), saved])?;
    super::print(RunAnswer::from(&finished.outcome), &finished.warnings, options.json)
}
