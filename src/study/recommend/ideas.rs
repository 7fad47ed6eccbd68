//! Changes that might save money. Only a replay tells whether they do.

use serde_json::json;

use super::group_ideas::{self, safe_to_evict};
use super::idea::{Idea, Risk};
use super::survey::{Blocker, Survey};
use crate::cloud::azure;
use crate::cluster::{CapacityType, Cluster, Pool};
use crate::controllers::karpenter::disruption::Command;
use crate::input::Variant;
use crate::input::events::{Allow, Delete, HandOver, WrittenEvent};
use crate::objects::{Span, Sym, keys};
use crate::sim::Simulation;

/// Of the ideas that each undo one hold, only those behind the most idle money are tried.
const MOST_HOLDS: usize = 12;

pub fn all(simulation: &Simulation, survey: &Survey) -> Vec<Idea> {
    let cluster = simulation.cluster();
    let leading = survey.held.iter().map(|held| held.blocker);
    let blockers: indexmap::IndexSet<_> = leading.chain(survey.blockers.iter().copied()).collect();
    // A change is made at the beginning, and cannot name what only the run brings.
    let origin = simulation.script().origin();
    let is_there = |blocker: &Blocker| match *blocker {
        Blocker::NodeAnnotation(id) | Blocker::ScaleDownDisabled(id) => origin.nodes.get(id).is_some(),
        Blocker::PodAnnotation(id) | Blocker::UnsafePod(id) => origin.pods.get(id).is_some(),
        Blocker::WorkloadAnnotation(id) | Blocker::UnsafeWorkload(id) => origin.workloads.get(id).is_some(),
        Blocker::Pdb(id) => origin.pdbs.get(id).is_some(),
        Blocker::OnlyWhenEmpty(id) | Blocker::Delay(id) | Blocker::Budget(id) => origin.pools.get(id).is_some(),
        _ => true,
    };
    let of_blocker = |blocker| Some(against(cluster, blocker)?.risking(risk_of(blocker)));
    let mut ideas = Vec::from_iter(blockers.into_iter().filter(is_there).filter_map(of_blocker).take(MOST_HOLDS));
    let pools = cluster.pools.iter().filter(|&(id, pool)| pool.totals.staying > 0 && origin.pools.get(id).is_some());
    ideas.extend(pools.flat_map(|(_, pool)| wider(cluster, pool)));
    ideas.extend(group_ideas::all(simulation));
    ideas.extend(merging(simulation, &survey.merges));
    ideas
}

fn risk_of(blocker: Blocker) -> Risk {
    use Blocker::{Budget, ConsolidationOff, Delay, OnlyWhenEmpty, SpotToSpotOff, Unmanaged};
    match blocker {
        ConsolidationOff | SpotToSpotOff | OnlyWhenEmpty(_) | Delay(_) | Budget(_) => Risk::Safe,
        Unmanaged(_) => Risk::Bold,
        _ => Risk::Balanced,
    }
}

fn against(cluster: &Cluster, blocker: Blocker) -> Option<Idea> {
    let unmarked =
        json!({"metadata": {"annotations": {"karpenter.sh/do-not-disrupt": null, "karpenter.sh/do-not-evict": null}}});
    let unmark = |kind, name: &str, merge| {
        Idea::patch(format!("Take do-not-disrupt off {name}"), kind, name, merge)
            .provided(format!("{name} can be interrupted"))
    };
    let disruption = |pool, what, change| Idea::of_pool(&cluster.pools[pool], what, json!({"disruption": change}));
    Some(match blocker {
        Blocker::Unmanaged(group) => {
            let offered = cluster.catalog.cloud.rules().karpenter_name();
            let karpenter = offered.or(cluster.pools.values().next().map(|_| "Karpenter"))?;
            // AKS has to keep its system pool.
            let mut nodes = cluster.staying_in_group(cluster.find_group(group?)?);
            if nodes.any(|(id, _)| cluster.label(id, azure::MODE.into()) == Some("system".into())) {
                return None;
            }
            let hand_over = Some(HandOver { group: group?, node_pool: None }.into());
            let events = Variant::of_events([WrittenEvent { hand_over, ..WrittenEvent::default() }]);
            Idea::new(format!("Hand node group {} over to {karpenter}", group?), events)
                .deciding(format!("the type of {}", group?))
                .deciding(format!("the minimum of {}", group?))
                .provided(match karpenter {
                    "Karpenter" => "Karpenter itself runs elsewhere, and the group's pods can be moved",
                    _ => "the cluster keeps a system node pool, and the group's pods can be moved",
                })
        }
        Blocker::ConsolidationOff => {
            Idea::new("Turn consolidation on".into(), Variant::setting("karpenter.consolidation", true.into()))
        }
        Blocker::SpotToSpotOff => Idea::new(
            "Turn spot-to-spot consolidation on".into(),
            Variant::setting("karpenter.spotToSpotConsolidation", true.into()),
        ),
        Blocker::NodeAnnotation(node) => unmark("Node", &cluster.nodes[node].name, unmarked),
        Blocker::PodAnnotation(pod) => unmark("Pod", &cluster.pod_name(pod), unmarked),
        Blocker::WorkloadAnnotation(id) => {
            let workload =
                Some(&cluster.workloads[id]).filter(|workload| workload.kind.has_revisions() && !workload.traced)?;
            unmark(workload.kind.name(), &workload.full_name(), json!({"spec": {"template": unmarked}}))
        }
        Blocker::ScaleDownDisabled(node) => {
            let (name, merge) = (
                cluster.nodes[node].name,
                json!({"metadata": {"annotations": {"cluster-autoscaler.kubernetes.io/scale-down-disabled": null}}}),
            );
            Idea::patch(format!("Take scale-down-disabled off {name}"), "Node", &name, merge)
                .provided(format!("{name} can go"))
        }
        Blocker::UnsafePod(pod) => {
            let name = cluster.pod_name(pod);
            Idea::patch(format!("Mark {name} safe-to-evict"), "Pod", &name, safe_to_evict())
                .provided(format!("{name} can be lost"))
        }
        Blocker::UnsafeWorkload(id) => {
            let workload =
                Some(&cluster.workloads[id]).filter(|workload| workload.kind.has_revisions() && !workload.traced)?;
            let (name, merge) = (workload.full_name(), json!({"spec": {"template": safe_to_evict()}}));
            Idea::patch(format!("Mark {name} safe-to-evict"), workload.kind.name(), &name, merge)
                .provided(format!("{name} can be interrupted, and lose what its nodes store"))
        }
        Blocker::Threshold(_) | Blocker::GroupMinimum(_) | Blocker::NoRoom(_) => return None,
        Blocker::Pdb(pdb) => {
            let (name, all_but_one) =
                (cluster.pdb_name(pdb), cluster.most_healthy(&cluster.pdbs[pdb]).saturating_sub(1));
            let looser = match cluster.pdb_status(pdb).fault {
                Some(_) => json!({"spec": {"minAvailable": all_but_one, "maxUnavailable": null}}),
                None => json!({"spec": {"minAvailable": null, "maxUnavailable": 1}}),
            };
            Idea::patch(format!("Let PDB {name} allow one pod to be down"), "PodDisruptionBudget", &name, looser)
                .provided("its workload can do without one pod for a while")
        }
        Blocker::OnlyWhenEmpty(pool) => {
            disruption(pool, "consolidate underused nodes", json!({"consolidationPolicy": "WhenEmptyOrUnderutilized"}))
                .provided("its pods can be moved")
        }
        Blocker::Delay(pool) if cluster.pools[pool].consolidate_after().is_none_or(|wait| wait > Span::minutes(1)) => {
            disruption(pool, "consolidate after a minute", json!({"consolidateAfter": "1m"}))
        }
        Blocker::Budget(pool) => {
            disruption(pool, "disrupt a tenth of its nodes at any time", json!({"budgets": [{"nodes": "10%"}]}))
        }
        Blocker::Delay(_) | Blocker::TooFewSpotTypes(_) | Blocker::Constraints(_) | Blocker::NothingCheaper(_) => {
            return None;
        }
    })
}

/// What a pool says of GPUs and disks is a need, and not a taste.
fn picks_types(key: Sym) -> bool {
    let endings = [
        "family",
        "size",
        "cpu",
        "memory",
        "category",
        "generation",
        "cpu-manufacturer",
        "shape",
        "name",
        "series",
        "version",
    ];
    let fact = key.rsplit_once("/instance-").or(key.rsplit_once("/sku-")).map(|(_, fact)| fact);
    key == *keys::INSTANCE_TYPE || key.ends_with("/machine-family") || fact.is_some_and(|fact| endings.contains(&fact))
}

fn wider(cluster: &Cluster, pool: &Pool) -> Vec<Idea> {
    let (catalog, own) = (&cluster.catalog, &pool.claim_spec().requirements);
    let nodes = cluster.live_nodes().filter(|(id, _)| cluster.owner_name(*id) == Some(pool.name));
    let general = catalog.general_purpose(|category| nodes.filter_map(move |(id, _)| cluster.label(id, category)));
    let is_narrow = own.iter().any(|need| picks_types(catalog.normalize(need.key)) && Some(need) != general.as_ref());
    let kept = own.iter().filter(|need| !picks_types(catalog.normalize(need.key))).cloned();
    let any_type = json!({"template": {"spec": {"requirements": Vec::from_iter(kept.chain(general))}}});
    let more_types = is_narrow.then(|| Idea::of_pool(pool, "choose among more types", any_type));

    let allowing = |key: Sym, value: &str, allow: Allow, mut variant: Variant| {
        let is_sold = catalog.label_values(key).any(|own| own == value);
        let allow = Some(Allow { node_pool: Some(pool.name), ..allow }.into());
        variant.events.push(WrittenEvent { allow, ..WrittenEvent::default() });
        let idea = Idea::new(format!("Let pool {} use {value} too", pool.name), variant).risking(Risk::Bold);
        (is_sold && !pool.requirements.allows(key, value.into())).then_some(idea)
    };
    // A pool that lists its types lists none of another architecture.
    let any_family = more_types.as_ref().map(|idea| idea.variant.clone()).unwrap_or_default();
    let arm = allowing(*keys::ARCH, "arm64", Allow { arch: Some("arm64".into()), ..Allow::default() }, any_family);
    let for_arm = |mut idea: Idea| {
        let images = "every image that can land there runs on arm64, those of DaemonSets too";
        if !is_narrow {
            return idea.provided(images);
        }
        idea.title = format!("Let pool {} choose among more types, arm64 too", pool.name);
        idea.provided(format!("{images}, and its pods need no particular type"))
    };
    let (spot, notice) = (CapacityType::Spot.name(), catalog.cloud.rules().spot_handling().notice);
    let spot = allowing(
        *keys::CAPACITY_TYPE,
        spot,
        Allow { capacity_type: Some(spot.into()), ..Allow::default() },
        Variant::default(),
    );
    [
        more_types
            .map(|idea| idea.risking(Risk::Balanced).provided("its pods need nothing of a node but what they request")),
        arm.map(for_arm),
        spot.map(|idea| idea.provided(format!("its pods can take spot, which is reclaimed at a notice of {notice}"))),
    ]
    .into_iter()
    .flatten()
    .collect()
}

/// Nodes of the snapshot are deleted together, and Karpenter launches for their pods.
fn merging(simulation: &Simulation, merges: &[Command]) -> Option<Idea> {
    let (cluster, origin) = (simulation.cluster(), simulation.script().origin());
    let of_snapshot = merges.iter().filter(|merge| merge.nodes.iter().all(|&node| origin.nodes.get(node).is_some()));
    let nodes = &of_snapshot.max_by_key(|merge| merge.saving(cluster))?.nodes;
    let names = Vec::from_iter(nodes.iter().map(|&node| cluster.nodes[node].name.as_str()));
    let deletions = names.iter().map(|&name| Delete { kind: Some("Node".into()), name: name.into() });
    let events = deletions.map(|delete| WrittenEvent { delete: Some(delete.into()), ..WrittenEvent::default() });
    Some(Idea::new(format!("Delete nodes {} together", names.join(" and ")), Variant::of_events(events)))
}
