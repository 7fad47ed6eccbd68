//! How long a run lasts, and how far apart the rows of its series are.

use anyhow::{Result, ensure};

use crate::input::limits;
use crate::input::request::Resolved;
use crate::objects::Span;

#[derive(Clone, Copy)]
pub struct Timing {
    pub duration: Span,
    pub step: Span,
}

impl Timing {
    /// Unless it is given, the duration is that of the history, or else a day.
    pub fn new(Resolved { request, scenario, .. }: &Resolved, of_history: Span) -> Result<Self> {
        let of_history = Some(of_history).filter(|&length| length > Span::ZERO);
        let duration = request.duration.or(scenario.duration).or(of_history).unwrap_or(Span::hours(24));
        ensure!(duration <= limits::DURATION, "duration: {duration} is over the limit of ten years");
        let step = request.step.or(scenario.step).unwrap_or(default_step(duration));
        ensure!(step > Span::ZERO, "step: it must be more than 0s");
        let rows = duration.as_micros() / step.as_micros();
        ensure!(
            rows <= limits::ROWS,
            "step: {step} over {duration} makes {rows} rows, and the limit is {}",
            limits::ROWS
        );
        Ok(Self { duration, step })
    }
}

/// The shortest of the usual steps that gives a run at most some three thousand rows.
fn default_step(duration: Span) -> Span {
    let usual = [1, 5, 15, 60, 360, 1440, 10_080].map(Span::minutes);
    usual.into_iter().find(|&step| step * 3000 >= duration).unwrap_or(Span::hours(8760))
}
