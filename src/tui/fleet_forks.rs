//! The changes that a fork of a whole fleet can make. A member has those of a single cluster.

use super::dialog::{Choice, Step};
use super::fleet::FleetRecording;
use super::forks::{Blank, Choosing, fork, lengths};
use super::pane::Subject;
use crate::cluster::{BindingId, MemberId};
use crate::diagnostics::counted;
use crate::input::events::{ClusterFails, OfCluster, Rebalance, WrittenEvent};
use crate::objects::Sym;
use crate::sim::karmada::journal::Readiness;

pub fn changes(fleet: &FleetRecording, selected: Option<Subject>) -> Vec<Choice> {
    let at_hand = match selected {
        Some(Subject::Binding(id)) => scaling(fleet, id).map(|choice| ("Scale", choice)),
        Some(Subject::Member(id)) => losing(fleet, id).map(|choice| ("Lose", choice)),
        _ => None,
    };
    let at_hand = at_hand.map(|(verb, choice)| Choice { label: format!("{verb} {}", choice.label), ..choice });
    let down = fleet.picture.members.values().filter(|member| member.readiness == Readiness::Down);
    let recoveries = down.map(|member| {
        let recovery = Some(OfCluster { cluster: member.name }.into());
        let event = WrittenEvent { cluster_recovers: recovery, ..WrittenEvent::default() };
        Choice::new(format!("Recover {}", member.name), "it is down", fork(format!("recover {}", member.name), event))
    });
    let rebalance = Some(Rebalance { workload: None, kind: None }.into());
    let rebalance = fork("rebalance".into(), WrittenEvent { rebalance, ..WrittenEvent::default() });
    let kinds = [
        Choice::new("Scale a workload", "Karmada divides it anew", Step::Choose(Choosing::Binding)),
        Choice::new(
            "Lose a cluster",
            "its pods stop, and move only if failover is on",
            Step::Choose(Choosing::Cluster),
        ),
        Choice::new("Rebalance every workload", "as a WorkloadRebalancer does", rebalance),
    ];
    at_hand.into_iter().chain(kinds).chain(recoveries).collect()
}

pub fn scaling(fleet: &FleetRecording, id: BindingId) -> Option<Choice> {
    let facts = &fleet.picture.bindings.get(id).filter(|binding| binding.facts.replicas > 0)?.facts;
    let (kind, namespace, name) = facts.workload;
    let (name, note) = (format!("{namespace}/{name}"), counted(facts.replicas as usize, "replica"));
    Some(Choice::new(&name, note, Step::Fill(Blank::Replicas { name: name.clone(), kind, now: facts.replicas })))
}

pub fn losing(fleet: &FleetRecording, id: MemberId) -> Option<Choice> {
    let member = fleet.picture.members.get(id).filter(|member| member.readiness == Readiness::Ready)?;
    let note = counted(member.running as usize, "replica");
    Some(Choice::new(member.name, note, Step::Choose(Choosing::ClusterOutage(member.name))))
}

pub fn outages(cluster: Sym) -> Vec<Choice> {
    lengths(cluster, |lasts| WrittenEvent {
        cluster_fails: Some(ClusterFails { cluster, lasts }.into()),
        ..WrittenEvent::default()
    })
}
