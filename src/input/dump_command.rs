//! The commands that fetch a dump. The manual prints them, and the role that they need, from the lists here.

use crate::objects::{Sighting, Snapshot};

/// A kind, and kubectl's name for it.
type Resource = (&'static str, &'static str);

/// What a cluster holds that changes an answer or its warnings.
const OF_CLUSTER: Resources = Resources {
    built_in: &[
        ("Namespace", "namespaces"),
        ("Node", "nodes"),
        ("Pod", "pods"),
        ("Service", "services"),
        ("PersistentVolume", "persistentvolumes"),
        ("PersistentVolumeClaim", "persistentvolumeclaims"),
        ("ResourceQuota", "resourcequotas"),
        ("LimitRange", "limitranges"),
        ("ReplicationController", "replicationcontrollers"),
        ("Deployment", "deployments.apps"),
        ("ReplicaSet", "replicasets.apps"),
        ("StatefulSet", "statefulsets.apps"),
        ("DaemonSet", "daemonsets.apps"),
        ("Job", "jobs.batch"),
        ("CronJob", "cronjobs.batch"),
        ("HorizontalPodAutoscaler", "horizontalpodautoscalers.autoscaling"),
        ("PodDisruptionBudget", "poddisruptionbudgets.policy"),
        ("PriorityClass", "priorityclasses.scheduling.k8s.io"),
        ("RuntimeClass", "runtimeclasses.node.k8s.io"),
        ("StorageClass", "storageclasses.storage.k8s.io"),
        ("CSIDriver", "csidrivers.storage.k8s.io"),
        ("CSINode", "csinodes.storage.k8s.io"),
        ("VolumeAttachment", "volumeattachments.storage.k8s.io"),
    ],
    custom: &[
        ("NodePool", "nodepools.karpenter.sh"),
        ("NodeClaim", "nodeclaims.karpenter.sh"),
        ("NodeOverlay", "nodeoverlays.karpenter.sh"),
        ("Provisioner", "provisioners.karpenter.sh"),
        ("Machine", "machines.karpenter.sh"),
        ("EC2NodeClass", "ec2nodeclasses.karpenter.k8s.aws"),
        ("AWSNodeTemplate", "awsnodetemplates.karpenter.k8s.aws"),
        ("NodeClass", "nodeclasses.eks.amazonaws.com"),
        ("AKSNodeClass", "aksnodeclasses.karpenter.azure.com"),
        ("ScaledObject", "scaledobjects.keda.sh"),
        ("ScaledJob", "scaledjobs.keda.sh"),
        ("VerticalPodAutoscaler", "verticalpodautoscalers.autoscaling.k8s.io"),
        ("PodMetrics", "pods.metrics.k8s.io"),
        ("Rollout", "rollouts.argoproj.io"),
        ("DeploymentConfig", "deploymentconfigs.apps.openshift.io"),
    ],
    config_maps: &[POLICIES[0], POLICIES[1], STATUS, PRIORITIES],
};

/// The names that the descheduler's chart and its manifests give to its policy.
const POLICIES: [&str; 2] = ["descheduler", "descheduler-policy-configmap"];
const STATUS: &str = "cluster-autoscaler-status";
const PRIORITIES: &str = "cluster-autoscaler-priority-expander";

const WIDTH: usize = 120;

struct Resources<'a> {
    built_in: &'a [Resource],
    /// kubectl fetches nothing if one name is unknown to the cluster, so these are looked up first.
    custom: &'a [Resource],
    /// They are fetched by name, since others may hold secrets.
    config_maps: &'a [&'a str],
}

impl Resources<'_> {
    /// `output` is a redirection or a pipe.
    fn command(&self, kubectl: &str, output: &str) -> String {
        let (get, mut lines) = (format!("{kubectl} get -A -o json"), Vec::new());
        let built_in = self.built_in.iter().filter_map(|(_, name)| name.split('.').next());
        lines.extend(wrapped(built_in, ",", WIDTH - get.len()).iter().map(|names| format!("{get} {names}")));
        if !self.custom.is_empty() {
            let patterns = wrapped(self.custom.iter().map(|(_, name)| *name), " -e ", WIDTH - 10);
            lines.push(format!("for kind in $({kubectl} api-resources -o name | grep -Fx \\"));
            lines.push(format!("  -e {})", patterns.join(" \\\n    -e ")));
            lines.push(format!("do {get} \"$kind\"; done"));
        }
        for name in self.config_maps {
            lines.push(format!("{get} configmaps --field-selector metadata.name={name}"));
        }
        format!("{{\n  {}\n}} {output}", lines.join("\n  "))
    }
}

fn wrapped<'a>(words: impl Iterator<Item = &'a str>, separator: &str, width: usize) -> Vec<String> {
    let mut lines = Vec::<String>::new();
    for word in words {
        match lines.last_mut() {
            Some(line) if line.len() + separator.len() + word.len() <= width => line.extend([separator, word]),
            _ => lines.push(word.into()),
        }
    }
    lines
}

/// Fetches the kinds of which the snapshot has nothing, and those of which it has only a `part`.
pub fn for_missing(snapshot: &Snapshot, part: &[&str]) -> String {
    let missing = |all: &[Resource]| {
        Vec::from_iter(all.iter().copied().filter(|(kind, _)| snapshot.count(kind) == 0 || part.contains(kind)))
    };
    // The name goes into a shell, and the snapshot may be anyone's.
    let is_plain = |name: &str| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-.".contains(&byte));
    let mounted = Vec::from_iter(snapshot.sightings.iter().filter_map(|seen| match seen {
        Sighting::PolicyMount { name, .. } if is_plain(name) => Some(name.as_str()),
        _ => None,
    }));
    let policies = match mounted[..] {
        _ if snapshot.has_descheduler_policy() => &[],
        [] => &POLICIES[..],
        _ => &mounted[..],
    };
    let has_status = snapshot.sightings.iter().any(|seen| matches!(seen, Sighting::AutoscalerStatus(_)));
    let config_maps = &[policies, if has_status { &[] } else { &[STATUS, PRIORITIES] }].concat();
    Resources { built_in: &missing(OF_CLUSTER.built_in), custom: &missing(OF_CLUSTER.custom), config_maps }
        .command("kubectl", "> more.json")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::objects::Object;

    const OF_KARMADA: Resources = Resources {
        built_in: &[("Deployment", "deployments.apps"), ("StatefulSet", "statefulsets.apps")],
        custom: &[
            ("Cluster", "clusters.cluster.karmada.io"),
            ("ResourceBinding", "resourcebindings.work.karmada.io"),
            ("ClusterResourceBinding", "clusterresourcebindings.work.karmada.io"),
            ("PropagationPolicy", "propagationpolicies.policy.karmada.io"),
            ("ClusterPropagationPolicy", "clusterpropagationpolicies.policy.karmada.io"),
            ("ClusterTaintPolicy", "clustertaintpolicies.policy.karmada.io"),
        ],
        config_maps: &[],
    };

    fn rules(resources: &Resources) -> String {
        let names = resources.built_in.iter().chain(resources.custom);
        let names = Vec::from_iter(names.map(|(_, name)| name.split_once('.').unwrap_or((name, "\"\""))));
        let mut rules = String::from("rules:\n");
        for group in names.chunk_by(|one, other| one.1 == other.1) {
            let plurals = Vec::from_iter(group.iter().map(|name| name.0)).join(", ");
            rules += &format!("  - {{apiGroups: [{}], verbs: [list], resources: [{plurals}]}}\n", group[0].1);
        }
        let names = resources.config_maps.join(", ");
        rules
            + &format!(
                "  - {{apiGroups: [\"\"], verbs: [list], resources: [configmaps], resourceNames: [{names}]}}\n```"
            )
    }

    #[test]
    fn every_kind_that_is_read_is_fetched() {
        let all = [OF_CLUSTER.built_in, OF_CLUSTER.custom, OF_KARMADA.custom].concat();
        for kind in Object::KINDS {
            assert!(all.iter().any(|resource| resource.0 == *kind), "no command fetches {kind}");
        }
    }

    #[test]
    fn the_manual_has_these_commands_and_their_role() {
        let (readme, history) = (include_str!("../../README.md"), include_str!("../../docs/history.md"));
        for (page, text) in [
            (readme, OF_CLUSTER.command("kubectl", "> cluster.json")),
            (readme, rules(&OF_CLUSTER)),
            (history, OF_CLUSTER.command("kubectl", "| gzip > dumps/$(date -u +%Y-%m-%dT%H%M).json.gz")),
            (include_str!("../../docs/fleet.md"), OF_KARMADA.command("kubectl --context karmada", "> karmada.json")),
        ] {
            assert!(page.contains(&text), "the manual lacks:\n{text}");
        }
    }
}
