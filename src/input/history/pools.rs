//! The changes to NodePools and their classes from one dump to the next.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use rustc_hash::FxHashSet;
use serde_json::{Map, Value, json};

use super::owners::target;
use crate::diagnostics::{Code, Warning};
use crate::input::trace::Trace;
use crate::objects::{Object, Snapshot, Sym};
use crate::sim::script::{Action, Target};

const POOL: &str = "NodePool";
const KINDS: [&str; 3] = [POOL, "EC2NodeClass", "AKSNodeClass"];

/// The classes come first, as pools refer to them.
#[derive(Clone, Default)]
pub struct Pools(IndexMap<Target, Object>);

fn target_of(object: &Object) -> Target {
    Target { namespace: None, ..target(object.kind(), Sym::default(), &object.metadata().name) }
}

impl Pools {
    pub fn of(snapshot: &Snapshot) -> Self {
        let classes = snapshot.node_classes.iter().map(|class| Object::EC2NodeClass(class.clone().into()));
        let aks_classes = snapshot.aks_classes.iter().map(|class| Object::AKSNodeClass(class.clone().into()));
        let pools = snapshot.pools.iter().map(|pool| Object::NodePool(pool.clone().into()));
        Self(classes.chain(aks_classes).chain(pools).map(|object| (target_of(&object), object)).collect())
    }

    /// Catches up with a later dump. A change comes as a patch, so that it leaves alone what a variant has changed.
    pub fn follow(&mut self, later: &Self) -> Vec<Action> {
        let mut actions = Vec::new();
        for (&target, object) in &later.0 {
            match self.0.insert(target, object.clone()) {
                None => actions.push(Action::Apply([object.clone()].into())),
                Some(known) => {
                    let change = difference(&replayed_part(&known), &replayed_part(object));
                    actions.extend(change.map(|change| Action::Patch(target, change.into())));
                }
            }
        }
        if later.0.values().any(|object| object.kind() == POOL) {
            let gone = Vec::from_iter(self.0.keys().filter(|&known| !later.0.contains_key(known)).copied());
            for pool in gone.into_iter().filter(|known| known.kind == Some(POOL.into())) {
                self.0.shift_remove(&pool);
                actions.push(Action::Delete(pool));
            }
        }
        actions
    }
}

/// A class's generation tells that its status goes with its selectors.
fn replayed_part(object: &Object) -> Value {
    match object {
        Object::EC2NodeClass(class) => {
            let mut status = class.status.clone();
            status.conditions = [].into();
            json!({"metadata": {"generation": class.metadata.generation}, "spec": class.spec, "status": status})
        }
        Object::AKSNodeClass(class) => {
            let mut status = class.status.clone();
            status.conditions = [].into();
            json!({"spec": class.spec, "status": status})
        }
        _ => json!({"spec": object.to_value()["spec"]}),
    }
}

/// The merge patch from one to the other, if they differ.
fn difference(old: &Value, new: &Value) -> Option<Value> {
    let (Value::Object(old), Value::Object(new)) = (old, new) else { return (old != new).then(|| new.clone()) };
    let mut patch =
        Map::from_iter(old.keys().filter(|&key| !new.contains_key(key)).map(|key| (key.clone(), Value::Null)));
    for (key, value) in new {
        patch.extend(difference(old.get(key).unwrap_or(&Value::Null), value).map(|change| (key.clone(), change)));
    }
    (!patch.is_empty()).then(|| patch.into())
}

/// Leaves out the changes to pools and classes that the snapshot lacks. The events are in order.
pub fn fit(trace: &mut Trace, snapshot: &Snapshot) {
    let (mut known, mut lacking) = (FxHashSet::from_iter(Pools::of(snapshot).0.into_keys()), BTreeSet::new());
    trace.events.retain(|event| match &event.action {
        Action::Apply(objects) => {
            known.extend(objects.iter().filter(|object| KINDS.contains(&object.kind())).map(target_of));
            true
        }
        Action::Patch(target, _) | Action::Delete(target)
            if target.kind.is_some_and(|kind| KINDS.contains(&kind.as_str())) =>
        {
            lacking.extend((!known.contains(target)).then_some(target.name));
            known.contains(target)
        }
        _ => true,
    });
    let what = "The history changes these NodePools or classes, which the snapshot lacks, so that is not replayed";
    trace.warnings.extend(Warning::naming(Code::DumpNodePoolsChange, what, lacking));
}
