//! The parts of NodePools, node classes and overlays that are guessed, not modelled or probably a mistake.

use super::audit::Audit;
use super::findings::BudgetHole;
use crate::cluster::{CapacityType, Pool};
use crate::diagnostics::{Code, Warning};
use crate::objects::{ConsolidationPolicy, DisruptionReason, KubeletConfiguration, Span, Sym, keys};

/// Label domains of providers, whose keys only a catalog can give a meaning.
const PROVIDER_DOMAINS: [&str; 4] =
    ["karpenter.k8s.aws/instance-", "karpenter.azure.com/sku-", "eks.amazonaws.com/instance-", "karpenter.k8s.gcp/"];

impl Audit<'_> {
    pub(super) fn pools(&mut self) {
        let (cluster, rules) = (self.cluster, self.settings.karpenter.rules());
        let pools_where = |keep: &dyn Fn(&Pool) -> bool| {
            cluster.pools.values().filter(|pool| keep(pool)).map(|pool| pool.name).collect::<Vec<_>>()
        };
        self.about(
            Code::NodePoolStatic,
            "NodePool",
            pools_where(&Pool::is_static),
            "A fixed number of replicas is not modelled: the nodes stay as they are",
        );
        self.about(
            Code::NodePoolNotReady,
            "NodePool",
            pools_where(&|pool| !pool.is_ready()),
            "Not ready, and so never launching a node",
        );
        let is_balanced = |pool: &Pool| pool.policy() == ConsolidationPolicy::Balanced && !rules.balanced_policy;
        self.about(
            Code::BalancedPolicyUnavailable,
            "NodePool",
            pools_where(&is_balanced),
            "The Balanced policy needs karpenter.version v1.14, and acts as WhenEmptyOrUnderutilized",
        );
        let may_reserve = |pool: &Pool| {
            pool.requirements
                .get(*keys::CAPACITY_TYPE)
                .and_then(|it| it.listed())
                .is_some_and(|it| it.contains(&CapacityType::Reserved.sym()))
        };
        self.about(
            Code::ReservationsNotModelled,
            "NodePool",
            pools_where(&may_reserve),
            "Capacity reservations are not modelled: a reserved offering, if priced, never runs out",
        );
        for pool in cluster.pools.values() {
            let is_unknown = |key: &Sym| {
                PROVIDER_DOMAINS.iter().any(|domain| key.starts_with(domain)) && !cluster.catalog.is_well_known(*key)
            };
            let unknown = pool.requirements.iter().map(|(key, _)| key).filter(is_unknown);
            self.about(
                Code::NodePoolLabelUnknown,
                "label",
                unknown,
                &format!(
                    "NodePool {} requires labels that no type in the catalog has, so they rule out none",
                    pool.name
                ),
            );
            if rules.budgets {
                self.budget_holes(pool);
                self.idle_budgets(pool);
            }
        }
    }

    pub(super) fn node_config(&mut self) {
        let (pools, node_config) = (&self.cluster.pools, &self.cluster.node_config);
        let names = |keep: &dyn Fn(&Pool) -> bool| {
            pools.values().filter(|pool| keep(pool)).map(|pool| pool.name).collect::<Vec<_>>()
        };
        self.about(
            Code::AutoModeAssumed,
            "NodePool",
            names(&Pool::is_auto_mode),
            "EKS Auto Mode's fee is taken as 12% of the on-demand price, and its new nodes are sized as Bottlerocket with at most 110 pods and an 80Gi volume",
        );
        let expressions =
            pools.values().filter_map(|pool| node_config.kubelet_of(pool)).flat_map(KubeletConfiguration::expressions);
        self.about(
            Code::KubeletExpressionIgnored,
            "value",
            expressions,
            "Kubelet settings that are expressions keep their defaults",
        );
        let types = &self.cluster.catalog.types;
        let is_fixed = !types.values().any(|kind| kind.sizing_facts.is_some());
        self.about(
            Code::KubeletSettingsIgnored,
            "NodePool",
            names(&|pool| is_fixed && node_config.kubelet_of(pool).is_some()),
            "Kubelet settings have no effect, since the prices fix the size of each type",
        );
        let in_force = node_config.overlays_in_force();
        self.about(
            Code::NodeOverlayAssumed,
            "NodeOverlay",
            in_force.iter().map(|overlay| &overlay.metadata.name),
            match self.settings.karpenter.node_overlay {
                None => "Taken to have their feature gate on. They change what Karpenter chooses, and costs stay at the listed prices",
                Some(_) => "Overlays change what Karpenter chooses, and costs stay at the listed prices",
            },
        );
        let refused = node_config.overlays.values().filter(|overlay| !in_force.contains(overlay));
        self.about(
            Code::NodeOverlayRefused,
            "NodeOverlay",
            refused.map(|it| &it.metadata.name),
            if node_config.options.ignores_overlays {
                "Their feature gate is off, so these are left out"
            } else {
                "Refused by Karpenter, and left out"
            },
        );
    }

    fn idle_budgets(&mut self, pool: &Pool) {
        let schedules = pool.budgets().iter().filter_map(|budget| budget.schedule.as_ref());
        for schedule in schedules.filter(|schedule| schedule.never_fires()) {
            let message =
                format!("A budget of NodePool {} never applies, as no day meets its schedule {schedule}.", pool.name);
            self.warnings.push(Warning::new(Code::BudgetNeverApplies, message));
        }
    }

    /// Looks a week ahead, a quarter of an hour at a time.
    fn budget_holes(&mut self, pool: &Pool) {
        let lists =
            |reason| pool.budgets().iter().any(|budget| budget.reasons.is_empty() || budget.reasons.contains(&reason));
        for reason in [DisruptionReason::Empty, DisruptionReason::Underutilized, DisruptionReason::Drifted]
            .into_iter()
            .filter(|&it| lists(it))
        {
            let mut times = (0..7 * 96).map(|quarter| self.now.floor(Span::hours(1)) + Span::minutes(15) * quarter);
            if let Some(hole) = times.find(|&time| !pool.budgets().iter().any(|budget| budget.applies(reason, time))) {
                let name = pool.name;
                let warning = Warning::new(
                    Code::BudgetHole,
                    format!(
                        "NodePool {name} has a hole between its budgets: at times such as {hole}, none limits {reason:?} disruptions."
                    ),
                );
                self.findings.budget_holes.push(BudgetHole { pool: name, message: warning.message.clone() });
                self.warnings.push(warning);
            }
        }
    }
}
