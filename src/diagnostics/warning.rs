//! Whatever affects an answer and is missing, guessed or not modelled.

use std::fmt;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::wording::{counted, some_of};

/// Scripts rely on these names, so a variant is never renamed or given another meaning. `docs/warnings.md` lists them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Code {
    // Of the run.
    LabelUnused,
    EventMatchedNothing,
    PatchNotApplied,
    PatchDropsContainers,
    PatchShortensList,
    RolloutImpossible,
    RolloutLimitsIgnored,
    RolloutOnDelete,
    RolloutPaused,
    NodeGroupSoldOut,
    NodeGroupUneven,
    StorageClassAssumed,
    VolumeReachAssumed,
    VolumeMultiAttach,
    PriceLimitReached,
    LaunchFailed,
    PodNotCreated,
    JobExitCodeAssumed,

    // Prices.
    BuiltInPrices,
    SpotPriceAssumed,
    SpotPricesFixed,
    SpotZonesMissing,
    TypeUnpriced,
    TypeSizeUnknown,
    TypeCloudUnknown,
    NodeUnpriced,
    PriceDerived,
    PriceLevelFollowed,
    PriceLevelsMixed,
    PricesOfElsewhere,
    PriceRowsIgnored,
    SpotRateUnknown,
    DedicatedPricedAsShared,
    VolumeUnpriced,
    NodeDiskUnpriced,
    DiskPriceDerived,
    DiskPerformanceUnpriced,
    ControlPlaneUnpriced,
    ControlPlaneTierAssumed,

    // The snapshot.
    KindMissing,
    KindNotModelled,
    KindOfOtherGroup,
    ObjectRepeated,
    WatchEventsCollapsed,
    SnapshotBackdated,
    NodeNotReady,
    NodeUnreachable,
    NodeClaimNotLaunched,
    PodNodeMissing,
    PodOfOtherScheduler,
    FargateAssumed,
    FargatePodRefused,
    NodeBilledByPod,
    ResourceClaimsNotModelled,
    PodGated,
    PodWithoutOwner,
    VolumeClaimMissing,
    VolumeClaimAssumed,
    PriorityClassMissing,
    PdbScaleAssumed,
    BoundNotInteger,
    CronScheduleInvalid,
    JobRunTimeAssumed,
    JobManagedElsewhere,
    NodeOvercommitted,

    // Karpenter.
    KarpenterVersionApproximated,
    KarpenterOptionsIgnored,
    InterruptionQueueAssumed,
    NodePoolStatic,
    NodePoolNotReady,
    BalancedPolicyUnavailable,
    ReservationsNotModelled,
    NodePoolLabelUnknown,
    BudgetHole,
    BudgetNeverApplies,
    NodeClassAssumed,
    NodeClassFieldsIgnored,
    DeviceUnknownToKarpenter,
    AutoModeAssumed,
    KubeletExpressionIgnored,
    KubeletSettingsIgnored,
    NodeOverlayAssumed,
    NodeOverlayRefused,

    // Other controllers.
    SchedulerProfileUnused,
    SchedulerConfigIgnored,
    DeschedulerPolicyIgnored,
    DeschedulerPolicyMissing,
    AutoscalerAssumed,
    AutoscalerApproximated,
    GroupsAssumed,
    GroupBoundsAssumed,
    GroupWithoutTemplate,
    AutoscalerOptionsIgnored,

    // Demand.
    DemandUnknown,
    DemandNotFollowed,
    HpaInactive,
    KedaOptionsIgnored,
    ReplicaLimitReached,
    UsageUnmatched,
    UsageTooShort,

    // The scenario's events.
    EventAfterEnd,
    ArrivalsNamedLikeWorkload,
    AppliedKindIgnored,
    PatchFieldsIgnored,
    ControllerChangeIgnored,

    // Traces and histories.
    TraceColumnsIgnored,
    TraceMemoryTiny,
    TraceRowRepeated,
    TraceWorkloadUnknown,
    HistoryShifted,
    HistoryBeginsLate,
    HistoryDaemonPodsIgnored,
    HistoryWorkloadMissing,
    HistoryPodsIgnored,
    HistoryVolumesMissing,
    HistoryIncludesChurn,
    PrometheusWarned,
    QueryMatchedNothing,
    SeriesStepAssumed,
    SeriesIgnored,
    SeriesMeaningAssumed,
    SeriesRequestsMissing,
    SeriesOwnersAssumed,
    SeriesPhasesMissing,
    SeriesInitContainersAssumed,
    SeriesRequestsChange,
    SeriesHasGaps,
    DumpTimeAssumed,
    DumpTimeRepeated,
    DumpsApart,
    DumpWithoutLoad,
    DumpNodePoolsChange,
    SimkubePodsUntimed,

    // Import.
    CsvEndsEarly,
    CsvDropsConstraints,
    CsvDropsObjects,
    CsvDropsResources,
    CsvRequestsUnknown,
    CsvDropsWorkloads,
    CsvReplicasAsRows,

    // Fleets.
    KarmadaObjectsIgnored,
    PropagationPolicyUnused,
    WorkloadAffinityNotModelled,
    ComponentsNotSized,
    FailoverAssumed,
    FailoverOff,
    MemberSummaryOnly,
    MemberUnpriced,
    BindingWorkloadMissing,
    ApplicationFailoverNotModelled,
    BindingOfOtherScheduler,

    // Studies.
    DurationsDiffer,
    TradeOffLeavesPodsPending,
    TradeOffFailsJobs,
    NodesWithoutZone,
    ChangeNotTried,
    MigrationIncomplete,
    ObservedNodeUnpriced,
    #[serde(other)]
    Unknown,
}

/// Its `Display` is the sentence that the user reads.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Warning {
    pub code: Code,
    /// One or more whole sentences, without the names of members and runs.
    pub message: String,
    /// The members of a fleet that give it; none if it is about the whole.
    pub members: Vec<String>,
    /// The runs of a study that give it; none if all do.
    pub runs: Vec<String>,
}

impl Warning {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), members: Vec::new(), runs: Vec::new() }
    }

    /// Says `what` holds for `items`, counts them as `noun`s and names the first few. No items give no warning.
    pub fn about<T: fmt::Display>(
        code: Code,
        noun: &str,
        items: impl IntoIterator<Item = T>,
        what: &str,
    ) -> Option<Self> {
        let items = Vec::from_iter(items);
        (!items.is_empty())
            .then(|| Self::new(code, format!("{what} ({}): {}.", counted(items.len(), noun), some_of(&items))))
    }

    /// Says `what`, and ends in the first few of `names`. No names give no warning.
    pub fn naming<T: fmt::Display>(code: Code, what: &str, names: impl IntoIterator<Item = T>) -> Option<Self> {
        let names = some_of(names);
        (!names.is_empty()).then(|| Self::new(code, format!("{what}: {names}.")))
    }

    /// Merges the warnings of a fleet's members: each comes once, with the members that give it.
    pub fn of_members<N: fmt::Display>(warnings: impl IntoIterator<Item = (N, Self)>) -> Vec<Self> {
        let mut merged = IndexMap::<Self, Vec<String>>::new();
        for (member, warning) in warnings {
            merged.entry(warning).or_default().push(member.to_string());
        }
        merged.into_iter().map(|(warning, members)| Self { members, ..warning }).collect()
    }

    /// As a file gives it back, which keeps only the code and the whole sentence.
    pub fn as_stored(&self) -> Self {
        Self::new(self.code, self.to_string())
    }
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.runs.is_empty() {
            write!(f, "In {}: ", some_of(self.runs.iter().map(|name| format!("\"{name}\""))))?;
        }
        if !self.members.is_empty() {
            write!(f, "In {}: ", some_of(&self.members))?;
        }
        f.write_str(&self.message)
    }
}

/// For `#[serde(flatten, with)]`: writes a list of warnings as the two fields `warnings` and `warningCodes`.
pub mod sentences_and_codes {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use super::{Code, Warning};

    #[derive(Serialize, Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Lists {
        warnings: Vec<String>,
        #[serde(default)]
        warning_codes: Vec<Code>,
    }

    pub fn serialize<S: Serializer>(warnings: &[Warning], serializer: S) -> Result<S::Ok, S::Error> {
        let (warnings, warning_codes) = warnings.iter().map(|warning| (warning.to_string(), warning.code)).unzip();
        Lists { warnings, warning_codes }.serialize(serializer)
    }

    /// Codes that are missing, or do not pair up with the sentences, are unknown.
    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Warning>, D::Error> {
        let Lists { warnings, mut warning_codes } = Lists::deserialize(deserializer)?;
        if warning_codes.len() != warnings.len() {
            warning_codes = vec![Code::Unknown; warnings.len()];
        }
        Ok(warning_codes.into_iter().zip(warnings).map(|(code, sentence)| Warning::new(code, sentence)).collect())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use serde_json::json;

    use super::*;

    #[test]
    fn the_docs_list_every_code_and_no_other() {
        let schema = schemars::schema_for!(Code).to_value();
        let codes: BTreeSet<_> = schema["enum"].as_array().unwrap().iter().map(|code| code.as_str().unwrap()).collect();
        let rows = include_str!("../../docs/warnings.md").lines().filter_map(|line| line.strip_prefix("| `"));
        let listed: BTreeSet<_> = rows.filter_map(|row| row.split('`').next()).collect();
        assert_eq!(Vec::from_iter(codes.symmetric_difference(&listed)), Vec::<&&str>::new());
    }

    #[test]
    fn members_share_a_warning_only_if_its_code_and_message_agree() {
        let (gated, bare) = (Warning::new(Code::PodGated, "Same."), Warning::new(Code::PodWithoutOwner, "Same."));
        let merged = Warning::of_members([("a", gated.clone()), ("a", bare), ("b", gated)]);
        assert_eq!(Vec::from_iter(merged.iter().map(Warning::to_string)), ["In a, b: Same.", "In a: Same."]);
        assert_eq!(merged[0].code.to_string(), "pod-gated");
    }

    #[test]
    fn stored_warnings_open_without_codes_and_with_later_ones() {
        let code = |stored| sentences_and_codes::deserialize::<serde_json::Value>(stored).unwrap()[0].code;
        assert_eq!(code(json!({"warnings": ["A."], "warningCodes": ["pod-gated"]})), Code::PodGated);
        assert_eq!(code(json!({"warnings": ["A."]})), Code::Unknown);
        assert_eq!(code(json!({"warnings": ["A."], "warningCodes": ["of-a-later-version"]})), Code::Unknown);
    }
}
