//! The library's whole public surface: load, run, fork, and read the outcome.

use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use crate::diagnostics::Unwatched;
use crate::input::events::{ClusterFails, Nodes, Scale, WrittenEvent, ZoneOutage};
use crate::input::{self, Request, RunSpec, Variant};
use crate::objects::{Span, Sym};
use crate::report::outputs::{self, Outputs};
use crate::sim::picture::State;
use crate::study::finished::Finished;
use crate::study::run;

/// The inputs of a replay of a cluster or a fleet, as `sandtable run` takes them.
#[derive(Clone, Debug)]
pub struct Replay(Request);

/// A replay that is under way. A clone is cheap and goes on by itself, so a fork is a clone with further events.
///
/// ```
/// use std::time::Duration;
/// use sandtable::{Event, Replay};
///
/// let minutes = |count: u64| Duration::from_secs(60 * count);
/// let mut calm = Replay::of_scenario("scenarios/settling.yaml").set("duration", "30m").start()?;
/// calm.advance_to(minutes(9))?;
/// let mut fork = calm.clone();
/// fork.inject(minutes(10), Event::zone_outage("us-east-1a", None))?;
/// assert!(fork.finish()?.evictions() > calm.finish()?.evictions());
/// # Ok::<(), sandtable::Error>(())
/// ```
#[derive(Clone)]
pub struct Run(run::Run);

/// Something that is made to happen to a [`Run`].
#[derive(Clone, Debug)]
pub struct Event(WrittenEvent);

/// What a replay cost, and how the cluster or the fleet fared.
#[derive(Clone, Debug)]
pub struct Outcome {
    finished: Finished,
    spec: Arc<RunSpec>,
    warnings: Vec<String>,
    warning_codes: Vec<String>,
}

/// The cluster, or the whole fleet, at one moment of a replay.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Sample {
    pub seconds: f64,
    pub cost_per_hour: f64,
    pub nodes: u64,
    pub running_pods: u64,
    pub pending_pods: u64,
    pub max_skew: u64,
}

/// Bad input. Its message has the file, the place and the cause.
#[derive(Debug)]
pub struct Error(anyhow::Error);

fn span(duration: Duration) -> Span {
    Span::from_seconds_f64(duration.as_secs_f64())
}

impl Replay {
    pub fn of_scenario(path: impl AsRef<Path>) -> Self {
        Self(Request { scenario: Some(path.as_ref().into()), ..Request::default() })
    }

    pub fn of_snapshot(path: impl AsRef<Path>) -> Self {
        Self(Request { snapshots: vec![path.as_ref().into()], ..Request::default() })
    }

    /// Overrides a key of the scenario, as `--set` does: `prices`, `duration`, `karpenter.nodeStartup`.
    #[must_use]
    pub fn set(mut self, key: &str, value: &str) -> Self {
        self.0.overrides.push(format!("{key}={value}"));
        self
    }

    /// Reads the inputs. Nothing has happened yet in the run that it returns.
    pub fn start(&self) -> Result<Run, Error> {
        Ok(Run(run::Run::new(input::load(&self.0, &Unwatched).map_err(Error)?)))
    }

    pub fn run(&self) -> Result<Outcome, Error> {
        self.start()?.finish()
    }
}

impl Run {
    /// Does all that happens up to and at this time since the beginning, or up to the end, and gives the state then.
    pub fn advance_to(&mut self, elapsed: Duration) -> Result<Sample, Error> {
        self.0.advance(self.0.fleet().start() + span(elapsed), &mut []).map_err(Error)?;
        Ok(Sample::of(&self.0.picture().state(self.0.fleet().now()).total))
    }

    /// The run goes on as if its scenario had had this event. Its time has to be later than any that the run has
    /// advanced to. After an error the run is unchanged.
    pub fn inject(&mut self, elapsed: Duration, event: Event) -> Result<(), Error> {
        let event = WrittenEvent { at: span(elapsed), ..event.0 };
        self.0.inject(&Variant::of_events([event]).named("inject")).map_err(Error)
    }

    pub fn finish(mut self) -> Result<Outcome, Error> {
        let finished = self.0.finish(&mut []).map_err(Error)?;
        let told = finished.warnings.iter().map(|warning| (warning.to_string(), warning.code.to_string()));
        let (warnings, warning_codes) = told.unzip();
        Ok(Outcome { finished, spec: self.0.spec().clone(), warnings, warning_codes })
    }
}

impl Event {
    /// `workload` is `namespace/name`.
    pub fn scale(workload: &str, replicas: u32) -> Self {
        let scale = Scale { workload: workload.into(), kind: None, replicas };
        Self(WrittenEvent { scale: Some(scale), ..WrittenEvent::default() })
    }

    /// Without a length, for good.
    pub fn zone_outage(zone: &str, lasts: Option<Duration>) -> Self {
        let outage = ZoneOutage { zone: zone.into(), lasts: lasts.map(span), launches_only: false, api_down: false };
        Self(WrittenEvent { zone_outage: Some(outage.into()), ..WrittenEvent::default() })
    }

    pub fn drain(node: &str) -> Self {
        let nodes = Nodes { node: Some(node.into()), ..Nodes::default() };
        Self(WrittenEvent { drain: Some(nodes.into()), ..WrittenEvent::default() })
    }

    /// A member of a fleet fails. Without a length, for good.
    pub fn cluster_fails(cluster: &str, lasts: Option<Duration>) -> Self {
        let failure = ClusterFails { cluster: cluster.into(), lasts: lasts.map(span) };
        Self(WrittenEvent { cluster_fails: Some(failure.into()), ..WrittenEvent::default() })
    }

    /// Any event, as a scenario writes it but without its `at`: `rollout: {workload: shop/cart}`.
    pub fn from_yaml(text: &str) -> Result<Self, Error> {
        WrittenEvent::parse_untimed(text).map(Self).map_err(Error)
    }

    /// In a fleet, the event is for this member and not for Karmada.
    #[must_use]
    pub fn in_member(self, name: &str) -> Self {
        Self(WrittenEvent { member: Some(Sym::new(name)), ..self.0 })
    }
}

impl Sample {
    fn of(state: &State) -> Self {
        Self {
            seconds: state.elapsed.as_seconds_f64(),
            cost_per_hour: state.cost_per_hour.as_f64(),
            nodes: state.nodes as u64,
            running_pods: state.running_pods as u64,
            pending_pods: state.pending_pods as u64,
            max_skew: state.max_skew.into(),
        }
    }
}

impl Outcome {
    /// Of the nodes, at list prices.
    pub fn total_cost(&self) -> f64 {
        self.finished.outcome.end.total_cost.as_f64()
    }

    /// With discounts, commitments, disks and the control plane.
    pub fn billed_cost(&self) -> f64 {
        self.finished.bill.total.as_f64()
    }

    /// Of all its costs, such as `USD`.
    pub fn currency(&self) -> &str {
        &self.finished.pricing.currency
    }

    /// False if its costs leave out nodes or clusters that had no price at some time.
    pub fn is_fully_priced(&self) -> bool {
        self.finished.pricing.is_complete()
    }

    pub fn evictions(&self) -> u64 {
        self.finished.outcome.churn.evictions
    }

    /// One for each step, first and last instant included.
    pub fn samples(&self) -> impl Iterator<Item = Sample> + '_ {
        self.finished.outcome.series.iter().map(Sample::of)
    }

    /// Every measure, as `sandtable run --json` prints it. It fails if an expectation names no figure.
    pub fn to_json(&self) -> Result<String, Error> {
        let checked = Outputs::new(&self.finished, &self.spec).map_err(Error)?.checked;
        let document = outputs::document(&self.finished, &checked).map_err(|cause| Error(cause.into()))?;
        Ok(document.to_string())
    }

    /// All that was missing, guessed or not modelled.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// The stable code of each of [`warnings`](Self::warnings), in the same order, such as `node-unpriced`.
    pub fn warning_codes(&self) -> &[String] {
        &self.warning_codes
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#}", self.0)
    }
}

impl std::error::Error for Error {}
