//! The rules of Azure Kubernetes Service.

use super::rules::CloudRules;

pub struct Azure;

impl CloudRules for Azure {
    fn is_own_type_name(&self, name: &str) -> bool {
        name.split_once('_').is_some_and(|(tier, _)| tier.eq_ignore_ascii_case("standard"))
    }
}
