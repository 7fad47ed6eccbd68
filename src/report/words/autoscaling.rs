//! Why Cluster Autoscaler grows a group for a pod or does not, and why it keeps a node.

use super::volume;
use crate::cluster::{Cluster, NodeId, Owner, PodId};
use crate::controllers::autoscaler::{GroupPart, GroupRefusal, Hold, Kept, PodFate, Template};
use crate::controllers::scheduler::Rejection;
use crate::diagnostics::{counted, some_of};
use crate::objects::{Expression, keys};
use crate::report::prose::{Prose, prose};
use crate::report::text::amount;
use crate::sim::Simulation;

fn group(cluster: &Cluster, part: GroupPart) -> String {
    let zone = part.zone.map(|zone| format!(" in {zone}")).unwrap_or_default();
    format!("{}{zone}", cluster.groups[part.group].name)
}

pub fn fate(simulation: &Simulation, pod: PodId, fate: &PodFate) -> Prose {
    let (cluster, settings) = (simulation.cluster(), &simulation.settings().autoscaler);
    let text = match fate {
        PodFate::FitsNode(node) => {
            return prose!(
                "Cluster Autoscaler adds nothing, as it finds room for the pod on {}",
                Prose::node(cluster, *node)
            );
        }
        PodFate::Expendable => format!(
            "Cluster Autoscaler adds nothing for a pod whose priority is below {}",
            settings.expendable_pods_priority_cutoff
        ),
        PodFate::OfDaemonSet => "Cluster Autoscaler adds nothing for the pod of a DaemonSet".into(),
        PodFate::TooNew => "Cluster Autoscaler waits for a later loop, as the pending pods are new".into(),
        PodFate::ClusterFull => {
            format!("no group grows, as the cluster has its maxNodesTotal of {}", settings.max_nodes_total)
        }
        PodFate::FitsUpcoming(part) => {
            format!("Cluster Autoscaler expects it on a node of {} that is still starting", group(cluster, *part))
        }
        PodFate::Grows(part) => {
            format!("Cluster Autoscaler grows {} for it, by the expander {}", group(cluster, *part), settings.expander)
        }
        PodFate::Later(parts) => format!(
            "it fits {}, and waits for a later loop of Cluster Autoscaler",
            some_of(parts.iter().map(|&part| group(cluster, part)))
        ),
        PodFate::FitsNoGroup(refusals) if refusals.is_empty() => "Cluster Autoscaler has no group to grow".into(),
        PodFate::FitsNoGroup(refusals) => {
            // A group that is only held back is nearer to an answer than one that the pod does not fit.
            let mut refusals = refusals.to_vec();
            refusals
                .sort_by_key(|(_, why)| matches!(why, GroupRefusal::Filter(Rejection::Taint | Rejection::Affinity, _)));
            let of_group =
                |(part, why): &_| format!("{} {}", group(cluster, *part), refusal(simulation, pod, *part, why));
            format!("no group grows for it: {}", Vec::from_iter(refusals.iter().map(of_group)).join("; "))
        }
    };
    text.into()
}

fn refusal(simulation: &Simulation, pod: PodId, part: GroupPart, why: &GroupRefusal) -> String {
    let (cluster, settings) = (simulation.cluster(), &simulation.settings().autoscaler);
    match why {
        GroupRefusal::AtMax => {
            format!("is at its maximum of {}", counted(*cluster.groups[part.group].bounds.end(), "node"))
        }
        GroupRefusal::Unhealthy => "has too many unready nodes".into(),
        GroupRefusal::BackedOff(until) => {
            format!("failed to launch, and is backed off for another {}", (*until - simulation.now()).rough())
        }
        GroupRefusal::CoresTotal => format!("would pass the coresTotal of {}", settings.cores_total.most),
        GroupRefusal::MemoryTotal => format!("would pass the memoryTotal of {} GiB", settings.memory_total.most),
        GroupRefusal::NoTemplate => "has no node, and nothing describes one".into(),
        GroupRefusal::Filter(why, template) => on_new_node(cluster, pod, template, *why),
    }
}

fn on_new_node(cluster: &Cluster, pod: PodId, template: &Template, why: Rejection) -> String {
    let (shape, class) = (cluster.shape_of(pod), &template.node.class);
    let zone = class.label_or_beta(*keys::ZONE).map(|zone| format!(" in {zone}")).unwrap_or_default();
    match why {
        Rejection::Taint => {
            let taint =
                class.taints.iter().find(|taint| taint.is_hard() && !taint.is_tolerated_by(&shape.spec().tolerations));
            format!("has the taint {}", taint.copied().unwrap_or_default())
        }
        Rejection::Affinity => {
            let placement = &cluster.placements[shape.placement];
            let selector = placement.node_selector.iter().map(|(key, value)| Expression::equals(key, value));
            let first_term = placement.required().into_iter().flat_map(|required| required.node_selector_terms.first());
            let mut needs = selector.chain(first_term.flat_map(|term| term.match_expressions.iter().cloned()));
            let unmet = needs.find(|need| !need.admits(class.labels.get(need.key)));
            unmet.map_or("is not what its node affinity names".into(), |need| format!("does not meet {need}"))
        }
        Rejection::Resource(name) => format!(
            "has {} {name} free on a new node, and the pod needs {}",
            amount(name, template.free(cluster).get(name).max(0)),
            amount(name, shape.requests.get(name))
        ),
        Rejection::VolumeElsewhere(claim) | Rejection::VolumeZone(claim) => {
            format!("is judged by a node{zone}, and {}", volume(cluster, claim))
        }
        Rejection::Skew { skew, limit, .. } => {
            format!("is judged by a node{zone}, where the skew would be {skew} and maxSkew is {limit}")
        }
        _ => format!("is judged by a node{zone} that {:?} rejects", why.plugin()),
    }
}

pub fn kept(simulation: &Simulation, id: NodeId, why: Kept) -> Prose {
    let (cluster, settings) = (simulation.cluster(), &simulation.settings().autoscaler);
    let text = match why {
        Kept::NotAutoscaled => "it is in no group that Cluster Autoscaler sizes".into(),
        Kept::NodeGroupMinSizeReached => match cluster.nodes[id].owner {
            Owner::Group(own) => {
                let group = &cluster.groups[own];
                format!("its group {} is at its minimum of {}", group.name, counted(*group.bounds.start(), "node"))
            }
            _ => "its group is at its minimum".into(),
        },
        Kept::ScaleDownDisabledAnnotation => {
            "it has the annotation cluster-autoscaler.kubernetes.io/scale-down-disabled".into()
        }
        Kept::ScaleDownUnreadyDisabled => "it is unready, and scaleDownUnreadyEnabled is off".into(),
        Kept::NotUnderutilized { resource, share, threshold } => format!(
            "{:.0}% of its {resource} is requested, and Cluster Autoscaler looks only at nodes below {:.0}%",
            share * 100.0,
            threshold * 100.0
        ),
        Kept::NoPlaceToMovePods(pod) => return prose!("no other node takes {}", Prose::pod(cluster, pod)),
        Kept::BlockedByPod(pod, hold) => {
            let what = match hold {
                Hold::ControllerNotFound => "has an owner that is gone".into(),
                Hold::MinReplicasReached => {
                    format!("has fewer replicas than the minReplicaCount of {}", settings.min_replica_count)
                }
                Hold::NotReplicated => "has no controller that Cluster Autoscaler trusts to replace it".into(),
                Hold::UnmovableKubeSystemPod => "is in kube-system and has no PDB".into(),
                Hold::NotSafeToEvictAnnotation => {
                    "has the annotation cluster-autoscaler.kubernetes.io/safe-to-evict: \"false\"".into()
                }
                Hold::LocalStorageRequested => "has a hostPath or an emptyDir, and is not marked safe-to-evict".into(),
                Hold::NotEnoughPdb(pdb) => {
                    format!("is under the PDB {}, which has no disruption left", cluster.pdb_name(pdb))
                }
            };
            return prose!("{} {what}", Prose::pod(cluster, pod));
        }
    };
    text.into()
}
