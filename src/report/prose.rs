//! Text that knows which of the cluster's objects it names, so that a reader can be led to them.

use serde::Serialize;

use crate::cluster::{Cluster, NodeId, ObjectRef, PodId};
use crate::diagnostics::{MOST_NAMED, some_of};

#[derive(Clone, Debug)]
pub struct Mention {
    /// As the text spells it.
    pub name: String,
    pub object: ObjectRef,
}

/// In JSON it is a string. It has no `Display`, since `format!` would lose its mentions: use [`prose!`].
#[derive(Clone, Debug, Default, Serialize)]
#[serde(transparent)]
pub struct Prose {
    pub text: String,
    /// In the order of the text.
    #[serde(skip)]
    pub mentions: Vec<Mention>,
}

/// Like `format!`. Its positional arguments are [`Prose`]; plain values are named in the string.
macro_rules! prose {
    ($format:literal $(, $part:expr)+ $(,)?) => {{
        let mut mentions = Vec::new();
        let text = format!($format $(, $part.lend(&mut mentions))+);
        $crate::report::prose::Prose { text, mentions }
    }};
}
pub(crate) use prose;

impl Prose {
    pub fn naming(object: ObjectRef, name: impl ToString) -> Self {
        Self { text: name.to_string(), mentions: vec![Mention { name: name.to_string(), object }] }
    }

    pub fn node(cluster: &Cluster, id: NodeId) -> Self {
        Self::naming(ObjectRef::Node(id), cluster.nodes[id].name)
    }

    pub fn pod(cluster: &Cluster, id: PodId) -> Self {
        Self::naming(ObjectRef::Pod(id), cluster.pod_name(id))
    }

    pub fn join(parts: &[Self], separator: &str) -> Self {
        let mut mentions = Vec::new();
        let texts: Vec<_> = parts.iter().map(|part| part.lend(&mut mentions)).collect();
        Self { text: texts.join(separator), mentions }
    }

    /// The first few, and how many more.
    pub fn some_of(parts: &[Self]) -> Self {
        let mentions = parts.iter().take(MOST_NAMED).flat_map(|part| part.mentions.clone()).collect();
        Self { text: some_of(parts.iter().map(|part| &part.text)), mentions }
    }

    /// The text, for a larger one whose mentions are `mentions`.
    pub fn lend(&self, mentions: &mut Vec<Mention>) -> &str {
        mentions.extend_from_slice(&self.mentions);
        &self.text
    }
}

impl From<String> for Prose {
    fn from(text: String) -> Self {
        Self { text, mentions: Vec::new() }
    }
}

impl From<&str> for Prose {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}
