//! Damages small valid inputs at random. Any may be refused; none may panic. `MUTATIONS=100000` runs it for longer.

use std::panic::catch_unwind;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::diagnostics::Unwatched;
use crate::input::{self, Request, Source};
use crate::objects::{Portion, Quantity, Schedule, Span, SpanOrNever, Time};
use crate::report::inspect::Inspection;

const CLUSTER: &str = include_str!("../../tests/it/files/cluster.yaml");
const POOLS: &str = "\
{kind: NodePool, metadata: {name: p}, spec: {limits: {cpu: 1k}, template: {spec: {nodeClassRef: {name: c}, expireAfter: 168h0m0s}},
  disruption: {budgets: [{nodes: 10%, schedule: '0 9 * * 1-5', duration: 8h}]}}}
---
{kind: EC2NodeClass, metadata: {name: c}, spec: {blockDeviceMappings: [{rootVolume: true, ebs: {volumeSize: 50Gi}}],
  kubelet: {maxPods: 58, podsPerCore: 9, kubeReserved: {cpu: 80m}, evictionHard: {memory.available: 5%}}}}
---
{kind: NodeOverlay, metadata: {name: o}, spec: {weight: 1, priceAdjustment: '-10%', capacity: {a/b: 2}}}
---
{kind: Pod, metadata: {name: a}, spec: {containers: [{resources: {requests: {cpu: 2, memory: 1.5Gi}}}]}}
";
const WATCH: &str = r#"{"kind":"NodeList","items":[{"metadata":{"name":"n"},"status":{"capacity":{"cpu":"2"}}}]}
==== START logs for container c ====
==== END logs for container c ====
{"type":"DELETED","object":{"kind":"Node","metadata":{"name":"n"}}}
[{"apiVersion":"v1","kind":"Namespace","metadata":{"name":"shop"}},{"apiVersion":"v1","kind":"ConfigMap"}]"#;
const KWOK: &str = r#"[{"name": "m5.large", "resources": {"cpu": "2", "memory": "8Gi"}, "offerings": [{"Price": 0.5, "Requirements": []}]}]"#;
const SCENARIO: &str =
    "{snapshot: [cluster, more], prices: prices, trace: trace, descheduler: {policy: policy}, duration: 1h30m,
  now: 2026-03-01T08:00:00Z, spotDiscount: 60%, events: [{at: 90s, every: 20m, scale: {workload: web, replicas: 3}}]}";
const POLICY: &str = "{kind: DeschedulerPolicy, profiles: [{plugins: {balance: {enabled: [LowNodeUtilization]}},
  pluginConfig: [{name: LowNodeUtilization, args: {thresholds: {cpu: 20}, targetThresholds: {cpu: 50}}}]}]}";

/// The first six are a whole set; each of the others stands in for its namesake.
const FILES: [(&str, &str); 10] = [
    ("scenario", SCENARIO),
    ("cluster", CLUSTER),
    ("more", POOLS),
    ("prices", KWOK),
    ("policy", POLICY),
    (
        "trace",
        "name,start,end,cpu,memory\na,2026-03-01 08:00,,500m,1Gi\n\"b\",2026-03-01T08:10:00Z,2026-03-01T09:00:00+00:00,2,\"1,5Gi\"\n",
    ),
    ("more", WATCH),
    ("prices", "Ours\ntype;price;spot;vcpu;memory;max_pods\nbox;0,5 €;0,1;4;16 GB;30\nm5.large;1.200,5;;;;\n"),
    ("prices", include_str!("../../tests/it/files/instance-types.json")),
    ("prices", include_str!("../../tests/it/files/spot-history.json")),
];

const SPLINTERS: &str = "0 -1 4294967295 9223372036854775807 99999999999999999999999 1e308 1e-9 NaN inf 8Ei null {} [] \" ' , ; : . % \n \r \t \
    é \u{a0} 𝄞 \0 --- &a *a # 9999-12-31 0000 d h";

fn mutated(text: &str, dice: &mut ChaCha8Rng) -> Vec<u8> {
    let mut below = |count: usize| dice.next_u64() as usize % count;
    let (mut bytes, splinters) = (text.as_bytes().to_vec(), SPLINTERS.split(' ').collect::<Vec<_>>());
    for _ in 0..=below(3) {
        let at = below(bytes.len() + 1);
        let (end, splinter) =
            ((at + below(12)).min(bytes.len()), splinters[below(splinters.len())].as_bytes().to_vec());
        let number = at + bytes[at..].iter().take_while(|byte| !byte.is_ascii_digit()).count();
        let digits = bytes[number..].iter().take_while(|byte| byte.is_ascii_digit()).count();
        let (range, with) = match below(12) {
            0 => (at..bytes.len(), Vec::new()),
            1 => (at..end, Vec::new()),
            2 => (at..at, bytes[at..end].to_vec()),
            3 => (at..end, vec![below(256) as u8]),
            4 | 5 => (at..at, splinter),
            6 => (at..end, splinter),
            _ => (number..number + digits, splinters[below(10)].into()),
        };
        bytes.splice(range, with);
    }
    bytes
}

fn rounds(usual: u64) -> u64 {
    std::env::var("MUTATIONS").map_or(usual, |count| count.parse().unwrap())
}

#[test]
fn no_scalar_panics() {
    let samples =
        ["1.5Gi", "500m", "12e3", "1h30m0.5s", "7d", "90", "25%", "2026-03-01T08:00:00.5+01:00", "*/5 9-17 * * 1"];
    let mut dice = ChaCha8Rng::seed_from_u64(0);
    for sample in samples.iter().cycle().take(50 * rounds(400) as usize) {
        let text = String::from_utf8_lossy(&mutated(sample, &mut dice)).into_owned();
        let outcome = catch_unwind(|| {
            _ = text.parse::<Quantity>().map(|it| (it.milli(), it.units(), it.to_string()));
            _ = text.parse::<Span>().map(|it| (Time::Y2K + it).to_string() + &it.to_string());
            _ = (text.parse::<Time>().map(|it| it.to_string()), text.parse::<SpanOrNever>(), text.parse::<Schedule>());
            _ = text.parse::<Portion>().map(|it| it.rounded_up(u32::MAX));
        });
        assert!(outcome.is_ok(), "{text:?}");
    }
}

#[test]
fn no_file_panics() {
    let (mut loaded, rounds) = (0, rounds(200));
    for seed in 0..rounds {
        let (name, text) = FILES[seed as usize % FILES.len()];
        let damaged: &[u8] = mutated(text, &mut ChaCha8Rng::seed_from_u64(seed)).leak();
        let files = FILES[..6].iter().map(|file| (file.0, if file.0 == name { damaged } else { file.1.as_bytes() }));
        let scenario = Source::Embedded(files.collect::<Vec<_>>().leak(), "scenario".into());
        let outcome = catch_unwind(|| {
            let request = Request { scenario: Some(scenario), ..Request::default() };
            let Ok(mut loaded) = input::load(&request, &Unwatched) else { return false };
            for (&id, inputs) in &loaded.spec.members {
                Inspection::of(loaded.fleet.members[id].simulation.as_mut().unwrap(), inputs);
            }
            true
        });
        loaded +=
            u64::from(outcome.unwrap_or_else(|_| panic!("seed {seed}, {name}: {}", String::from_utf8_lossy(damaged))));
    }
    assert!(loaded > rounds / 20, "only {loaded} got past the readers");
}
