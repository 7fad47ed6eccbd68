//! Label selectors, node selector terms, taints and tolerations, with Kubernetes' rules for matching them.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Labels, List, Sym, record};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Operator {
    #[default]
    In,
    NotIn,
    Exists,
    DoesNotExist,
    Gt,
    Lt,
    Gte,
    Lte,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Effect {
    /// Only in a toleration, where it matches every effect.
    #[default]
    #[serde(rename = "")]
    Any,
    NoSchedule,
    PreferNoSchedule,
    NoExecute,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum TolerationOperator {
    #[default]
    #[serde(alias = "")]
    Equal,
    Exists,
    Gt,
    Lt,
}

record! {
    #[derive(PartialOrd, Ord)]
    pub struct Expression {
        pub key: Sym,
        pub operator: Operator,
        pub values: List<Sym>,
        /// Karpenter's extension.
        pub min_values: Option<u32>,
    }

    pub struct LabelSelector {
        pub match_labels: Labels,
        pub match_expressions: List<Expression>,
    }

    pub struct NodeSelector {
        pub node_selector_terms: List<NodeSelectorTerm>,
    }

    pub struct NodeSelectorTerm {
        pub match_expressions: List<Expression>,
        pub match_fields: List<Expression>,
    }

    #[derive(Copy)]
    pub struct Taint {
        pub key: Sym,
        pub value: Sym,
        pub effect: Effect,
    }

    /// As a Node or a Karmada Cluster has it. Tolerations count from its date.
    #[derive(Copy)]
    pub struct DatedTaint {
        pub key: Sym,
        pub value: Sym,
        pub effect: Effect,
        pub time_added: Option<super::Time>,
    }

    #[derive(Copy)]
    pub struct Toleration {
        pub key: Sym,
        pub operator: TolerationOperator,
        pub value: Sym,
        pub effect: Effect,
        pub toleration_seconds: Option<i64>,
    }
}

impl From<&DatedTaint> for Taint {
    fn from(&DatedTaint { key, value, effect, .. }: &DatedTaint) -> Self {
        Self { key, value, effect }
    }
}

impl From<Taint> for DatedTaint {
    fn from(Taint { key, value, effect }: Taint) -> Self {
        Self { key, value, effect, time_added: None }
    }
}

impl Expression {
    pub fn new(key: Sym, operator: Operator, values: impl IntoIterator<Item = Sym>) -> Self {
        Self { key, operator, values: values.into_iter().collect(), min_values: None }
    }

    pub fn equals(key: Sym, value: Sym) -> Self {
        Self::new(key, Operator::In, [value])
    }

    /// Whether it compares with a bound, and has no integer to compare with.
    pub fn lacks_integer_bound(&self) -> bool {
        matches!(self.operator, Operator::Gt | Operator::Lt | Operator::Gte | Operator::Lte)
            && self.values.first().is_none_or(|value| value.parse::<i64>().is_err())
    }

    pub fn admits(&self, value: Option<Sym>) -> bool {
        let order = || Some(value?.parse::<i64>().ok()?.cmp(&self.values.first()?.parse::<i64>().ok()?));
        match self.operator {
            Operator::In => value.is_some_and(|value| self.values.contains(&value)),
            Operator::NotIn => !value.is_some_and(|value| self.values.contains(&value)),
            Operator::Exists => value.is_some(),
            Operator::DoesNotExist => value.is_none(),
            Operator::Gt => order().is_some_and(|order| order.is_gt()),
            Operator::Lt => order().is_some_and(|order| order.is_lt()),
            Operator::Gte => order().is_some_and(|order| order.is_ge()),
            Operator::Lte => order().is_some_and(|order| order.is_le()),
        }
    }
}

impl fmt::Display for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let values = self.values.iter().map(|value| value.as_str()).collect::<Vec<_>>().join(", ");
        match (self.operator, self.values.len()) {
            (Operator::In, 1) => write!(f, "{}={values}", self.key),
            (Operator::Exists | Operator::DoesNotExist, _) => write!(f, "{} {:?}", self.key, self.operator),
            _ => write!(f, "{} {:?} [{values}]", self.key, self.operator),
        }
    }
}

impl LabelSelector {
    pub fn of(labels: Labels) -> Self {
        Self { match_labels: labels, match_expressions: List::default() }
    }

    pub fn matches(&self, labels: &Labels) -> bool {
        self.match_labels.iter().all(|(key, value)| labels.get(key) == Some(value))
            && self.match_expressions.iter().all(|expression| expression.admits(labels.get(expression.key)))
    }

    pub fn expressions(&self) -> impl Iterator<Item = Expression> + '_ {
        let labels = self.match_labels.iter().map(|(key, value)| Expression::equals(key, value));
        labels.chain(self.match_expressions.iter().cloned())
    }
}

impl NodeSelectorTerm {
    pub fn of(expressions: impl IntoIterator<Item = Expression>) -> Self {
        Self { match_expressions: expressions.into_iter().collect(), match_fields: List::default() }
    }

    /// An empty term matches nothing.
    pub fn matches(&self, node_name: Sym, label: impl Fn(Sym) -> Option<Sym>) -> bool {
        !(self.match_expressions.is_empty() && self.match_fields.is_empty())
            && self.match_expressions.iter().all(|expression| expression.admits(label(expression.key)))
            && self.match_fields.iter().all(|field| field.admits(Some(node_name)))
    }
}

impl NodeSelector {
    pub fn matches(&self, node_name: Sym, label: impl Fn(Sym) -> Option<Sym>) -> bool {
        self.node_selector_terms.iter().any(|term| term.matches(node_name, &label))
    }
}

impl Taint {
    pub fn new(key: Sym, effect: Effect) -> Self {
        Self { key, value: Sym::default(), effect }
    }

    pub fn is_hard(&self) -> bool {
        self.effect != Effect::PreferNoSchedule
    }

    pub fn is_tolerated_by(&self, tolerations: &[Toleration]) -> bool {
        tolerations.iter().any(|toleration| toleration.tolerates(self))
    }
}

impl fmt::Display for Taint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let equals = if self.value.is_empty() { "" } else { "=" };
        write!(f, "{}{equals}{}:{:?}", self.key, self.value, self.effect)
    }
}

impl Toleration {
    pub fn exists(key: Sym, effect: Effect) -> Self {
        Self { key, operator: TolerationOperator::Exists, effect, ..Self::default() }
    }

    pub fn tolerates(&self, taint: &Taint) -> bool {
        let compare = |operator| Expression::new(self.key, operator, [self.value]).admits(Some(taint.value));
        (self.effect == Effect::Any || self.effect == taint.effect)
            && (self.key == taint.key || self.key.is_empty())
            && match self.operator {
                TolerationOperator::Equal => self.value == taint.value,
                TolerationOperator::Exists => true,
                TolerationOperator::Gt => compare(Operator::Gt),
                TolerationOperator::Lt => compare(Operator::Lt),
            }
    }
}
