//! Tests that need the inside of a simulation: properties over random scenarios.

mod forks;
mod forms;
mod fuzz;
mod items;
mod measures;
mod overlay;
mod properties;
mod random;
mod random_demand;
mod random_fleet;
mod resuming;
mod scrubbing;

use std::ops::Range;

use crate::diagnostics::Unwatched;
use crate::input::{self, Loaded, Request, Source};

/// `SCENARIOS=2000` runs more than usual, and `SCENARIOS=17..18` runs one.
pub fn seeds(usual: u64) -> Range<u64> {
    let asked = std::env::var("SCENARIOS").unwrap_or(usual.to_string());
    let (from, to) = asked.split_once("..").unwrap_or(("0", &asked));
    from.parse().unwrap()..to.parse().unwrap()
}

/// The first file is the scenario.
pub fn request(files: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>) -> Request {
    let leaked = files.into_iter().map(|(name, text)| (&*name.into().leak(), text.into().leak().as_bytes()));
    let bundle = Vec::from_iter(leaked).leak();
    Request { scenario: Some(Source::Embedded(bundle, bundle[0].0.into())), ..Request::default() }
}

pub fn load(files: &[(&str, &str)]) -> Loaded {
    input::load(&request(files.iter().copied()), &Unwatched).unwrap_or_else(|error| panic!("{error:#}"))
}
