//! The demo, which is built into the binary.

use crate::input::{Bundle, Request, Source};

macro_rules! bundle {
    ($($path:literal),*) => {
        &[$(($path, include_bytes!(concat!("../../scenarios/", $path))),)*]
    };
}

/// Under the paths by which the scenario names them.
const FILES: Bundle = bundle!(
    "daily-wave.yaml",
    "../snapshots/shop/shop.json.gz",
    "../snapshots/shop/hpas.yaml",
    "../snapshots/shop/prices.json"
);

/// With no input of its own, a request is for the demo.
pub fn or_demo(request: Request) -> Request {
    let is_bare = request.scenario.is_none() && request.snapshots.is_empty() && request.trace.is_empty();
    Request {
        scenario: is_bare.then(|| Source::Embedded(FILES, FILES[0].0.into())).or(request.scenario.clone()),
        ..request
    }
}
