//! Tests that need the inside of a simulation: properties over random scenarios.

mod fuzz;
mod measures;
mod overlay;
mod properties;
mod random;

use crate::diagnostics::Unwatched;
use crate::input::{self, Loaded, Request, Source};

/// The first file is the scenario.
pub fn load(files: &[(&'static str, &str)]) -> Loaded {
    let bundle = files.iter().map(|&(name, text)| (name, text.to_owned().leak().as_bytes())).collect::<Vec<_>>().leak();
    let request = Request { scenario: Some(Source::Embedded(bundle, files[0].0.into())), ..Request::default() };
    input::load(&request, &Unwatched).unwrap_or_else(|error| panic!("{error:#}"))
}
