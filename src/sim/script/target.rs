//! How an event names an object, and where in the input the event stands.

use std::fmt;

use crate::cluster::{Cluster, Workload, WorkloadId, WorkloadKind};
use crate::objects::{Object, Sym};

/// Where in the input something was written.
#[derive(Clone, Copy, Debug)]
pub enum Place {
    Event { file: Sym, index: usize },
    Patch { file: Sym, index: usize },
    Item { file: Sym, list: &'static str, index: usize },
    Line { file: Sym, line: u64 },
    File(Sym),
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Event { file, index } => write!(f, "{file}: events[{index}]"),
            Self::Patch { file, index } => write!(f, "{file}: patch[{index}]"),
            Self::Item { file, list, index } => write!(f, "{file}: {list}[{index}]"),
            Self::Line { file, line } => write!(f, "{file}: line {line}"),
            Self::File(file) => file.fmt(f),
        }
    }
}

/// An object by name. Without a namespace, a name that only one namespace has is enough.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    pub kind: Option<Sym>,
    pub namespace: Option<Sym>,
    pub name: Sym,
}

impl Target {
    pub fn parse(text: &str, kind: Option<Sym>) -> Self {
        let (namespace, name) =
            text.trim().split_once('/').map_or((None, text.trim()), |(space, name)| (Some(Sym::new(space)), name));
        Self { kind, namespace, name: Sym::new(name) }
    }

    pub fn of(workload: &Workload) -> Self {
        Self { kind: Some(workload.kind.name().into()), namespace: Some(workload.namespace), name: workload.name }
    }

    pub fn names(&self, object: &Object) -> bool {
        let meta = object.metadata();
        (self.kind, self.namespace(), self.name) == (Some(object.kind().into()), meta.namespace(), meta.sym())
    }

    /// For a target that a script has resolved.
    pub fn workload(&self, cluster: &Cluster) -> Option<WorkloadId> {
        let mut named = cluster.workloads_named(self.namespace(), self.name);
        named.find(|&id| self.kind == Some(cluster.workloads[id].kind.name().into()))
    }

    pub fn workload_kind(&self) -> WorkloadKind {
        WorkloadKind::named(self.kind.unwrap_or_default())
    }

    pub fn namespace(&self) -> Sym {
        self.namespace.unwrap_or_else(|| Sym::new("default"))
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.namespace.iter().try_for_each(|namespace| write!(f, "{namespace}/"))?;
        self.name.fmt(f)
    }
}
