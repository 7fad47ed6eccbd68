//! What a namespace may hold.

use super::{List, Meta, Operator, ResourceList, Sym, record};

record! {
    pub struct ResourceQuota {
        pub metadata: Meta,
        pub spec: QuotaSpec,
    }

    pub struct QuotaSpec {
        pub hard: ResourceList,
        pub scopes: List<Sym>,
        pub scope_selector: ScopeSelector,
    }

    pub struct ScopeSelector {
        pub match_expressions: List<ScopeExpression>,
    }

    pub struct ScopeExpression {
        pub scope_name: Sym,
        pub operator: Operator,
        pub values: List<Sym>,
    }

    pub struct LimitRange {
        pub metadata: Meta,
        pub spec: LimitRangeSpec,
    }

    pub struct LimitRangeSpec {
        pub limits: List<LimitRangeItem>,
    }

    pub struct LimitRangeItem {
        #[serde(rename = "type")]
        pub kind: Sym,
        pub default: ResourceList,
        pub default_request: ResourceList,
        pub min: ResourceList,
        pub max: ResourceList,
        pub max_limit_request_ratio: ResourceList,
    }
}
