//! Changes that might save money. Only a replay tells whether they do.

use serde_json::json;

use super::group_ideas::{self, safe_to_evict};
use super::idea::Idea;
use super::survey::{Blocker, Survey};
use crate::cloud::azure;
use crate::cluster::{CapacityType, Cluster, Pool};
use crate::controllers::karpenter::disruption::Command;
use crate::input::Variant;
use crate::input::events::{Delete, HandOver, WrittenEvent};
use crate::objects::{Expression, Operator, Span, Sym, keys};
use crate::sim::Simulation;

/// Of the ideas that each undo one hold, only those behind the most idle money are tried.
const MOST_HOLDS: usize = 12;

pub fn all(simulation: &Simulation, survey: &Survey) -> Vec<Idea> {
    let cluster = simulation.cluster();
    let leading = survey.held.iter().map(|held| held.blocker);
    let blockers: indexmap::IndexSet<_> = leading.chain(survey.blockers.iter().copied()).collect();
    let mut ideas: Vec<_> = blockers.into_iter().filter_map(|it| against(cluster, it)).take(MOST_HOLDS).collect();
    ideas.extend(cluster.pools.values().filter(|pool| pool.totals.staying > 0).flat_map(|pool| wider(cluster, pool)));
    ideas.extend(group_ideas::all(simulation));
    ideas.extend(merging(simulation, &survey.merges));
    ideas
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
            Idea::new(format!("Hand node group {} over to {karpenter}", group?), events).provided(match karpenter {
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
    let without = |all: &[Expression], dropped: &dyn Fn(Sym) -> bool| -> Vec<Expression> {
        all.iter().filter(|need| !dropped(catalog.normalize(need.key))).cloned().collect()
    };
    let also = |all: &[Expression], key: Sym, value: &str| {
        let is_sold = catalog.label_values(key).any(|it| it == value);
        let allowed = pool.requirements.get(key).filter(|it| is_sold && !it.has(value.into()))?.listed()?;
        let need = Expression::new(key, Operator::In, allowed.iter().copied().chain([value.into()]));
        Some([without(all, &|other| other == key), vec![need]].concat())
    };
    let nodes = cluster.live_nodes().filter(|(id, _)| cluster.owner_name(*id) == Some(pool.name));
    let general = catalog.general_purpose(|category| nodes.filter_map(move |(id, _)| cluster.label(id, category)));
    let is_narrow = own.iter().any(|need| picks_types(catalog.normalize(need.key)) && Some(need) != general.as_ref());
    let any_type =
        if is_narrow { [without(own, &picks_types), Vec::from_iter(general)].concat() } else { own.to_vec() };

    let arm = also(&any_type, *keys::ARCH, "arm64");
    let spot = also(own, *keys::CAPACITY_TYPE, CapacityType::Spot.name());
    let notice = catalog.cloud.rules().spot_handling().notice;
    let takes_spot = format!("its pods can take spot, which is reclaimed at a notice of {notice}");
    let ideas = [
        (
            is_narrow.then_some(any_type),
            "choose among more types",
            "its pods need nothing of a node but what they request",
        ),
        (arm, "use arm64 types too", "every image that can land there runs on arm64, those of DaemonSets too"),
        (spot, "use spot too", takes_spot.as_str()),
    ];
    let idea = |(requirements, what, condition): (Option<Vec<Expression>>, _, &str)| {
        Some(
            Idea::of_pool(pool, what, json!({"template": {"spec": {"requirements": requirements?}}}))
                .provided(condition),
        )
    };
    ideas.into_iter().filter_map(idea).collect()
}

/// The nodes are deleted together once they are all there, and Karpenter launches for their pods.
fn merging(simulation: &Simulation, merges: &[Command]) -> Option<Idea> {
    let nodes: Vec<_> = merges.iter().max_by_key(|it| it.saving(simulation.cluster()))?.nodes.clone();
    let nodes = || nodes.iter().map(|&node| &simulation.cluster().nodes[node]);
    let created = nodes().filter_map(|node| Some(node.node_claim.as_ref()?.created)).max()?;
    let at = if created > simulation.start() {
        (created - simulation.start()).rough() + Span::minutes(5)
    } else {
        Span::ZERO
    };
    let deletions = nodes().map(|node| Delete { kind: Some("Node".into()), name: node.name.to_string() });
    let events = deletions.map(|delete| WrittenEvent { at, delete: Some(delete.into()), ..WrittenEvent::default() });
    let names: Vec<_> = nodes().map(|node| node.name.as_str()).collect();
    Some(Idea::new(format!("Delete nodes {} together", names.join(" and ")), Variant::of_events(events)))
}
