//! No damage to a history makes its readers panic or take much memory.

use anyhow::Result;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::json;

use super::format::Format;
use super::reading::HistoryFiles;
use super::*;
use crate::diagnostics::Unwatched;
use crate::input::source::Source;
use crate::objects::{Snapshot, Sym, Time};

/// All that `import` and a replay do with one file, short of running it.
fn digest(bytes: &[u8]) -> Result<Flat> {
    let read = || {
        let mut parts = HistoryFiles { files: vec![Source::Stdin], ..HistoryFiles::default() };
        parts.parse(Format::of(bytes), bytes, Sym::new("file"))?;
        _ = observed::of_series(&Vec::from_iter(&parts.series), &mut Vec::new());
        parts.into_history(&Unwatched)
    };
    let mut history = read()?;
    history.begin_at(Time::Y2K);
    _ = history.fit(&mut Snapshot::default(), Time::Y2K);
    flatten::flatten(read()?, Default::default())
}

fn samples() -> [Vec<u8>; 5] {
    let series = |metric| json!({"metric": metric, "values": [[1_700_000_000.5, "2"], [1_700_000_060.5, "3"], [1_700_000_240.5, "1"]]});
    let pods = json!([
        series(json!({"pod": "web-5d8f9c7b6-x2k4p", "container": "app", "resource": "cpu", "uid": "1"})),
        series(json!({"pod": "db-0"})),
        series(json!({"__name__": "kube_pod_owner", "pod": "db-0", "owner_kind": "StatefulSet", "owner_name": "db"})),
        series(
            json!({"__name__": "kube_node_labels", "node": "a", "label_node_kubernetes_io_instance_type": "m5.large"})
        ),
    ]);
    let replicas = json!({"data": {"result": [series(json!({"deployment": "web"})), series(json!({"replicaset": "api-5d8f9c7b6"}))]}});
    let spec = json!({"containers": [{"resources": {"requests": {"cpu": "1"}}}]});
    let web =
        json!({"kind": "Deployment", "metadata": {"name": "web"}, "spec": {"replicas": 2, "template": {"spec": spec}}});
    let pod = json!({"kind": "Pod", "metadata": {"name": "one"}, "spec": spec});
    let simkube = json!({
        "version": 2,
        "events": [{"ts": 1_700_000_000, "applied_objs": [web, pod]}, {"ts": 1_700_000_090, "deleted_objs": [web]}],
        "pod_lifecycles": {"default/one": {"7": [{"Finished": [1_700_000_001, 1_700_000_030]}]}},
    });
    [
        pods.to_string().into(),
        replicas.to_string().into(),
        rmp_serde::to_vec(&simkube).unwrap(),
        "Title\nname;start;end;cpu;memory;gpu\n\"a\";0;1.800;0,5;1 Gi;1\n'=b;;;2;5Mi;\n".into(),
        "time,workload,replicas\n2026-03-01 08:00,web,1\n2026-03-01T09:00:00Z,shop/api,\"1,200.0\"\n".into(),
    ]
}

#[test]
fn damaged_files_cause_no_panic() {
    let rounds = std::env::var("MUTATIONS").map_or(400, |count| count.parse().unwrap());
    let mut chance = ChaCha8Rng::seed_from_u64(0);
    let mut below = |limit: usize| chance.next_u32() as usize % limit;
    let pieces: [&[u8]; 12] = [
        b"-",
        b"e17",
        b"99999999999",
        b"\"",
        b"\n",
        b",",
        b".",
        b"\xdd\xff\xff\xff\xff",
        b"\xc0",
        b"0",
        "é".as_bytes(),
        b"\r",
    ];
    for sample in samples() {
        digest(&sample).unwrap();
        let mut refused = 0;
        for _ in 0..rounds {
            let mut bytes = sample.clone();
            for _ in 0..=below(3) {
                let at = below(bytes.len());
                match below(4) {
                    0 => bytes[at] = below(256) as u8,
                    1 => bytes[at] = sample[below(sample.len())],
                    2 => drop(bytes.splice(at..at, pieces[below(pieces.len())].iter().copied())),
                    _ => drop(bytes.drain(at + 1..bytes.len().min(at + 1 + below(12)))),
                }
            }
            refused += usize::from(digest(&bytes).is_err());
        }
        assert!((1..rounds).contains(&refused), "some damage is harmless, and some is refused");
    }
}

#[test]
fn forged_lengths_and_deep_nesting_are_refused() {
    let refusal = |bytes: &[u8]| format!("{:#}", digest(bytes).err().unwrap());
    for forged in [
        &b"\xdd\xff\xff\xff\xff"[..],
        b"\xdf\xff\xff\xff\xff",
        b"\x91\xdb\xff\xff\xff\xff",
        b"\x91\xc6\xff\xff\xff\xff",
    ] {
        assert!(refusal(forged).contains("cut off or damaged"), "{forged:?}");
    }
    assert!(refusal(&[0x91; 100_000]).contains("nested deeper than the limit"));
    let empty_maps = [&b"\xdd\xff\xff\xff\xff"[..], &vec![0x80; 1_500_000]].concat();
    assert!(refusal(&empty_maps).contains("over the limit of 1024 MiB"));
}

#[test]
fn a_name_tells_when_a_dump_was_taken() {
    for name in [
        "2026-03-01T08:30:00Z.json",
        "k8s-prod2-20260301-0830.yaml.gz",
        "2026/03/01/08_30/pods.json",
        "dump.1772353800.json",
        "dump.1772353800000.json",
    ] {
        assert_eq!(dumps::time_in(name), "2026-03-01T08:30:00Z".parse().ok(), "{name}");
    }
    for name in ["dump-007.json", "2026-13-01.json", "monday.yaml"] {
        assert_eq!(dumps::time_in(name), None, "{name}");
    }
}
