//! The annotations that hold a document or a list of their own.

use serde_json::{Map, Value, json};

use super::public::{self, Rule};
use super::scrubber::Scrubber;
use crate::cloud::fargate;
use crate::controllers::autoscaler::AutoscalerSettings;
use crate::controllers::descheduler::parse_selector;
use crate::input::configs;
use crate::input::documents::programs::KARPENTER_OPTIONS;
use crate::objects::descheduler::Unread;
use crate::objects::karmada::Placement;
use crate::objects::{Annotations, Operator};

/// What could not be read has to stay so: an empty placement would differ from the binding's, and reschedule it.
const UNREADABLE: &str = "unreadable";

/// Keys of a policy that are not read, and whose presence matters.
const UNREAD_KEYS: [&str; 9] = [
    "apiVersion",
    "kind",
    "metadata",
    "conditions",
    "exitCodes",
    "evictionFailureEventNotification",
    "metricsCollector",
    "metricsProviders",
    "clientConnection",
];

/// `scrubbed` has them replaced word by word, which is safe and leaves them no meaning.
pub fn rewrite(scrubber: &mut Scrubber, own: &Annotations, scrubbed: &mut Map<String, Value>) {
    let placement =
        |scrubber: &mut Scrubber, text: &str| scrubber.typed(&serde_json::from_str::<Placement>(text).ok()?);
    let readable = |document: Option<Value>| document.map_or(UNREADABLE.into(), |document| document.to_string());
    let rewritten = [
        ("policy.karmada.io/applied-placement", own.applied_placement.map(|text| readable(placement(scrubber, &text)))),
        (
            "storage.alpha.kubernetes.io/migrated-plugins",
            own.migrated_plugins.map(|text| list(scrubber, &text, |_| false)),
        ),
        (
            "CapacityProvisioned",
            own.capacity_provisioned.and_then(|text| Some(fargate::Size::parse(&text)?.to_string())),
        ),
        ("sandtable/descheduler-policy", own.descheduler_policy.map(|text| readable(policy(scrubber, &text)))),
        ("sandtable/program", own.program.map(|text| program(scrubber, &text))),
        (
            "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes",
            own.safe_to_evict_local_volumes.map(|text| list(scrubber, &text, |_| false)),
        ),
        ("sandtable/job-state", own.job_state.as_ref().and_then(|state| Some(scrubber.typed(&state.0)?.to_string()))),
    ];
    // Any other of our own that has lost its meaning might not load again. A digest only has to differ from others.
    let written = json!(own);
    scrubbed.retain(|key, text| {
        !key.starts_with("sandtable/") || key == "sandtable/unread-fields" || written[key] == *text
    });
    scrubbed.extend(rewritten.into_iter().filter_map(|(key, text)| Some((key.to_owned(), text?.into()))));
}

/// The nodes' marks have taken the place of the autoscaler's `--nodes`.
fn program(scrubber: &mut Scrubber, text: &str) -> String {
    let part = |option: &str| match option.split_once('=') {
        Some(("nodes", _)) => None,
        Some((flag @ ("balancing-label" | "balancing-ignore-label"), keys)) => {
            Some(format!("{flag}={}", Vec::from_iter(keys.split(',').map(|key| scrubber.key(key))).join(",")))
        }
        _ => Some(list(scrubber, option, is_of_program)),
    };
    Vec::from_iter(text.split(' ').filter_map(part)).join(" ")
}

fn is_of_program(word: &str) -> bool {
    let is_totals = word
        .split_once(':')
        .is_some_and(|(least, most)| [least, most].iter().all(|bound| bound.parse::<u32>().is_ok()));
    is_totals
        || AutoscalerSettings::has_flag(word)
        || KARPENTER_OPTIONS.contains(&word)
        || Rule::Word.keeps(word)
        || Rule::Amount.keeps(word)
        || public::is_version(word)
}

fn list(scrubber: &mut Scrubber, text: &str, is_public: fn(&str) -> bool) -> String {
    const SEPARATORS: [char; 3] = [' ', ',', '='];
    let mut scrubbed = String::new();
    for part in text.split_inclusive(SEPARATORS) {
        let word = part.trim_end_matches(SEPARATORS);
        scrubbed += &if is_public(word) { word.into() } else { scrubber.text(Rule::TermsOnly, word) };
        scrubbed += &part[word.len()..];
    }
    scrubbed
}

fn policy(scrubber: &mut Scrubber, text: &str) -> Option<Value> {
    let written = configs::written_policy(text).ok()?;
    let mut policy = scrubber.typed(&written)?;
    policy["nodeSelector"] = selector(scrubber, written.node_selector.as_deref())?;
    add_unread(scrubber, &written.unread, &mut policy);
    for (profile_index, profile) in written.profiles.iter().enumerate() {
        for (index, plugin) in profile.plugin_config.iter().enumerate() {
            let (own, args) = (&plugin.args, &mut policy["profiles"][profile_index]["pluginConfig"][index]["args"]);
            args["nodeSelector"] = selector(scrubber, own.node_selector.as_deref())?;
            args["excludedTaints"] = own.excluded_taints.iter().map(|text| taint(scrubber, text)).collect();
            if let Some(taints) = &own.included_taints {
                args["includedTaints"] = taints.iter().map(|text| taint(scrubber, text)).collect();
            }
            add_unread(scrubber, &own.unread, args);
        }
    }
    Some(policy)
}

fn add_unread(scrubber: &mut Scrubber, unread: &Unread, to: &mut Value) {
    for key in unread.keys() {
        to[if UNREAD_KEYS.contains(&key.as_str()) { key.clone() } else { scrubber.stand_ins.words(key) }] = true.into();
    }
}

fn taint(scrubber: &mut Scrubber, text: &str) -> String {
    match text.split_once('=') {
        Some((key, value)) => format!("{}={}", scrubber.key(key), scrubber.label_value(key, value)),
        None => scrubber.key(text),
    }
}

fn selector(scrubber: &mut Scrubber, text: Option<&str>) -> Option<Value> {
    let Some(text) = text else { return Some(Value::Null) };
    let mut parts = Vec::new();
    for need in parse_selector(text).ok()?.match_expressions {
        let values = Vec::from_iter(need.values.iter().map(|value| scrubber.label_value(&need.key, value))).join(",");
        let key = scrubber.key(&need.key);
        parts.push(match need.operator {
            Operator::In => format!("{key} in ({values})"),
            Operator::NotIn => format!("{key} notin ({values})"),
            Operator::DoesNotExist => format!("!{key}"),
            _ => key,
        });
    }
    Some(parts.join(",").into())
}
