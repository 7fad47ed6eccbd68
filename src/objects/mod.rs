//! Kubernetes objects as plain serde types, trimmed to the fields that affect placement or cost.

mod aks;
mod batch;
mod cron;
pub mod descheduler;
mod hooks;
mod hpa;
pub mod karmada;
mod karpenter;
mod keda;
pub mod keys;
mod list;
mod map;
mod merge;
mod meta;
mod node;
mod node_class;
mod object;
mod operators;
mod pod;
mod quantity;
mod quota;
pub mod scheduler;
mod selector;
mod storage;
mod sym;
mod template;
mod time;
mod unread;
mod usage;
mod workload;

pub use aks::*;
pub use batch::*;
pub use cron::*;
pub use hooks::*;
pub use hpa::*;
pub use karpenter::*;
pub use keda::*;
pub use list::List;
pub use map::*;
pub use merge::merge;
pub use meta::*;
pub use node::*;
pub use node_class::*;
pub use object::*;
pub use operators::*;
pub use pod::*;
pub use quantity::*;
pub use quota::*;
pub use selector::*;
pub use storage::*;
pub use sym::{Sym, fingerprint, json_fingerprint, parse_scalar, stir};
pub(crate) use sym::{scalar_schema, scalar_serde};
pub use time::*;
pub use usage::*;
pub use workload::*;

/// A name that few objects share, so that interning it would gain nothing.
pub type Name = compact_str::CompactString;

/// Declares structs in the API's form: camel case, every field optional, unknown fields ignored.
macro_rules! record {
    ($($(#[$attribute:meta])* pub struct $name:ident {
        $($(#[$of_field:meta])* pub $field:ident: $type:ty),* $(,)?
    })*) => {$(
        #[derive(Clone, Debug, Default, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
        #[serde(default, rename_all = "camelCase", expecting = "a map")]
        $(#[$attribute])*
        pub struct $name {$(
            #[serde(skip_serializing_if = "crate::objects::goes_without_saying")]
            $(#[$of_field])*
            pub $field: $type,
        )*}
    )*};
}
pub(crate) use record;

/// The API requires an operator and `whenUnsatisfiable`, though we have defaults for them.
pub fn goes_without_saying<T: Default + PartialEq + std::any::Any>(value: &T) -> bool {
    let any: &dyn std::any::Any = value;
    *value == T::default() && !any.is::<Operator>() && !any.is::<WhenUnsatisfiable>()
}
