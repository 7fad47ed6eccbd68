//! A cluster of two nodes and one Deployment, for tests of the readers.

use std::io::Write;

use flate2::{Compression, write::GzEncoder};
use serde_json::Value;

use crate::support::Folder;

/// An on-demand m5.large in eu-west-1a and a spot c5.large in eu-west-1b. `shop/web` has two pods and fits only the first.
pub const CLUSTER: &str = include_str!("files/cluster.yaml");

pub const POOL: &str = "{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: default}}";

pub const POLICY: &str = "\
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
profiles:
- plugins: {balance: {enabled: [RemovePodsViolatingTopologySpreadConstraint]}}
";

/// With the cluster as `c.yaml` and a NodePool as `pool.yaml`.
pub fn folder() -> Folder {
    let folder = Folder::new();
    folder.write("c.yaml", CLUSTER).write("pool.yaml", POOL);
    folder
}

pub fn list() -> Value {
    serde_yaml::from_str(CLUSTER).unwrap()
}

pub fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut packer = GzEncoder::new(Vec::new(), Compression::default());
    packer.write_all(bytes.as_ref()).unwrap();
    packer.finish().unwrap()
}

pub fn utf16(text: &str) -> Vec<u8> {
    [0xfeff].into_iter().chain(text.encode_utf16()).flat_map(u16::to_le_bytes).collect()
}

/// A count in each row of a run.
pub fn series(run: &Value, field: &str) -> Vec<u64> {
    run["series"].as_array().unwrap().iter().map(|row| row[field].as_u64().unwrap()).collect()
}

pub fn warns(answer: &Value, part: &str) -> bool {
    answer["warnings"].as_array().unwrap().iter().any(|warning| warning.as_str().unwrap().contains(part))
}
