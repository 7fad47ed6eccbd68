//! The rules of Google Kubernetes Engine.

use super::rules::CloudRules;

pub struct Gcp;

impl CloudRules for Gcp {
    /// Such as `n2-standard-4`, `e2-medium` or `custom-4-16384`.
    fn is_own_type_name(&self, name: &str) -> bool {
        const SHAPES: [&str; 14] = [
            "standard", "highmem", "highcpu", "custom", "micro", "small", "medium", "megamem", "ultramem", "hypermem",
            "highgpu", "megagpu", "ultragpu", "edgegpu",
        ];
        let mut parts = name.split('-');
        let (family, shape) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
        let is_family =
            matches!(family.as_bytes(), [b'a'..=b'z', b'1'..=b'9'] | [b'a'..=b'z', b'1'..=b'9', b'a'..=b'z']);
        (is_family && SHAPES.contains(&shape)) || (family == "custom" && shape.parse::<u16>().is_ok())
    }
}
