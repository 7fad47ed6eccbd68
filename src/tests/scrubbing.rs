//! A scrubbed cluster fares as the cluster does.

use serde_json::Value;

use super::random::World;
use crate::diagnostics::Unwatched;
use crate::input;
use crate::input::scrub::Names;
use crate::objects::{Object, Span};
use crate::study::run::Run;

fn load(files: &[(&str, String); 6]) -> Run {
    Run::new(super::load(&files.each_ref().map(|(name, text)| (*name, text.as_str()))))
}

/// The random worlds' own names are in small letters, so a capital shows a term that the public lists lack.
#[test]
fn the_terms_of_the_api_survive_and_the_cluster_starts_the_same() {
    for seed in super::seeds(24) {
        // The prices are not scrubbed, so they can name only a public resource.
        let mut files = World::files(seed).map(|(name, text)| (name, text.replace("example.com/gpu", "amd.com/gpu")));
        if seed % 2 == 1 {
            // A saved snapshot has more: statuses, revisions and what controllers remember.
            let mut run = load(&files);
            run.advance(run.fleet().start() + Span::minutes(10), &mut []).unwrap();
            files[1].1 =
                Value::from_iter(run.fleet().single().unwrap().objects().iter().map(Object::to_value)).to_string();
        }
        let source = super::request([files[1].clone()]).scenario.unwrap();
        let objects = input::objects(&[source], &Unwatched).unwrap();
        let mut names = Names::of(&objects).unwrap();
        // What has a quote is a piece of an annotation's JSON, which is left out whole.
        let is_term = |text: &str| text.starts_with(char::is_uppercase) && !text.contains('"');
        let terms = Vec::from_iter(names.pairs().map(|pair| pair.1).filter(|text| is_term(text)));
        assert_eq!(terms, Vec::<String>::new(), "scenario {seed}");

        files[0].1 = "{snapshot: cluster, prices: prices, duration: 1s}".into();
        let start = |files: &[(&str, String); 6]| {
            let mut run = load(files);
            let codes = Vec::from_iter(run.spec().warnings().iter().map(|warning| warning.code));
            (run.finish(&mut []).unwrap().outcome.start, codes)
        };
        let before = start(&files);
        files[1].1 = Value::from_iter(objects.iter().map(|object| names.scrub(object).unwrap())).to_string();
        assert_eq!(start(&files), before, "scenario {seed}");
    }
}
