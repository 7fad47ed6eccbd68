//! The scenario's day at the load of each coming month, and the first month in which each thing breaks.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use serde::Serialize;

use super::month::MonthBasis;
use super::run::Run;
use super::runs;
use super::spread::{self, Distribution};
use super::summary::Summary;
use crate::cluster::Limit;
use crate::controllers::scheduler::Plugin;
use crate::diagnostics::{Progress, Task, Unwatched, Warning};
use crate::input::events::{Multiply, WrittenEvent};
use crate::input::{self, Growth, MONTH, ONE_CLUSTER_ONLY, Request, RunSpec, Variant, check_runs};
use crate::objects::Sym;
use crate::sim::Simulation;
use crate::sim::pricing::Pricing;

#[derive(Serialize)]
pub struct Outlook {
    pub growth: Growth,
    /// Those that grow. With none, all do.
    pub namespaces: Vec<Sym>,
    #[serde(skip)]
    pub months: usize,
    pub seeds: usize,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Forecast {
    #[serde(flatten)]
    pub outlook: Outlook,
    #[serde(flatten)]
    pub pricing: Pricing,
    pub month_basis: MonthBasis,
    /// Today is the first.
    pub months: Vec<Month>,
    /// The earliest first. Those of month 0 are broken today.
    pub breaks: Vec<Break>,
    #[serde(skip)]
    pub warnings: Vec<Warning>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Month {
    pub month: usize,
    /// Such as 2027-03.
    pub date: String,
    /// Of today's load.
    pub factor: f64,
    pub bill: Distribution,
    pub nodes: Distribution,
    pub peak_nodes: Distribution,
    pub stuck_pods: Distribution,
    /// Something that holds today keeps part of the load from running, so the bill is too low.
    pub held_back: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(tag = "by", content = "limit", rename_all = "camelCase")]
pub enum Obstacle {
    /// A group that no autoscaler grows.
    FixedGroup(Sym),
    AttachLimit,
    /// Pods find no node, for none of the other causes.
    NoNode,
    /// The cluster would not survive it.
    ZoneLoss(Sym),
    #[serde(untagged)]
    Limit(Limit),
}

#[derive(Serialize)]
pub struct Break {
    pub month: usize,
    #[serde(flatten)]
    pub obstacle: Obstacle,
    pub workloads: BTreeSet<String>,
    /// In how many it breaks in that month.
    pub seeds: usize,
}

/// Each with the workloads that it holds back.
type Obstacles = BTreeMap<Obstacle, BTreeSet<String>>;

struct Replayed {
    /// The bill, the mean and the peak of nodes, and the stuck pods.
    figures: [f64; 4],
    obstacles: Obstacles,
    summary: Summary,
}

/// For the pods that are stuck at the peak, and that no limit accounts for.
fn add_causes_of_stuck_pods(peak: &Simulation, obstacles: &mut Obstacles) {
    let (cluster, stuck) = (peak.cluster(), peak.stuck());
    let mut seen =
        BTreeSet::from_iter(obstacles.iter().filter(|(own, _)| own.is_of_nodes()).flat_map(|(_, names)| names.clone()));
    for pod in stuck.pods {
        let name =
            cluster.pods[pod].workload.map_or_else(|| cluster.pod_name(pod), |id| cluster.workloads[id].full_name());
        if !seen.insert(name.clone()) {
            continue;
        }
        let refusals = peak.review_pod(pod).nodes.into_iter().filter_map(|(_, verdict)| verdict.err());
        let group = stuck.missing_nodes.iter().map(|missing| missing.group).find(|&group| {
            cluster.find_group(group).is_some_and(|id| cluster.group_would_suit(id, cluster.pods[pod].shape))
        });
        let obstacle = match refusals.map(|refusal| refusal.plugin()).any(|plugin| plugin == Plugin::NodeVolumeLimits) {
            true => Obstacle::AttachLimit,
            false => group.map_or(Obstacle::NoNode, Obstacle::FixedGroup),
        };
        obstacles.entry(obstacle).or_default().insert(name);
    }
}

impl Obstacle {
    fn is_of_nodes(self) -> bool {
        matches!(self, Self::Limit(Limit::NodePool(_) | Limit::NodeGroup(_)))
    }
}

impl Outlook {
    fn factor(&self, month: usize) -> f64 {
        self.growth.over(MONTH * month as i64)
    }

    fn variant(&self, month: usize) -> Variant {
        let scopes = self.namespaces.iter().copied().map(Some).chain(self.namespaces.is_empty().then_some(None));
        let by = |namespace| Multiply { namespace, replicas: Some(self.factor(month)), ..Multiply::default() };
        let events =
            scopes.map(|namespace| WrittenEvent { multiply: Some(by(namespace).into()), ..WrittenEvent::default() });
        Variant::of_events(events).named(&format!("month {month} of --growth"))
    }
}

fn replay(request: &Request) -> Result<Replayed> {
    let mut loaded = input::load(request, &Unwatched)?;
    loaded.spec.step = loaded.spec.step.max(loaded.spec.duration);
    let (finished, peak) = Run::new(loaded).finish_with_peak()?;
    let mut obstacles = Obstacles::new();
    for held in &finished.measures.held_back {
        obstacles.entry(Obstacle::Limit(held.limit)).or_default().insert(held.workload.to_string());
    }
    add_causes_of_stuck_pods(&peak, &mut obstacles);
    let zones = BTreeSet::from_iter(peak.cluster().live_nodes().filter_map(|(_, node)| node.purchase.zone));
    obstacles.extend(
        zones
            .into_iter()
            .filter(|&zone| !peak.survives_loss_of(zone))
            .map(|zone| (Obstacle::ZoneLoss(zone), BTreeSet::new())),
    );
    let (measures, stuck) = (&finished.measures, finished.stuck.count() as f64);
    let (from, history) = (finished.typical_stretch()[0], finished.bill_history().context(ONE_CLUSTER_ONLY)?);
    let [nodes, peak_nodes] =
        history.nodes_in([from, finished.typical_stretch()[1]]).unwrap_or([measures.mean_nodes; 2]);
    let figures = [finished.monthly_bill().as_f64(), nodes, peak_nodes, stuck];
    let pricing = finished.bill.pricing(&finished.pricing);
    Ok(Replayed { figures, obstacles, summary: Summary { pricing, ..finished.into() } })
}

/// `months` has the runs of each month.
fn breaks(months: &[&[Replayed]]) -> Vec<Break> {
    let (mut all, mut known) = (Vec::new(), Obstacles::new());
    for (month, runs) in months.iter().enumerate() {
        let mut new = BTreeMap::<Obstacle, Break>::new();
        for (&obstacle, names) in runs.iter().flat_map(|run| &run.obstacles) {
            // A limit that holds one workload back today may reach another later. Any other breaks once.
            let workloads = match known.get(&obstacle) {
                None => names.clone(),
                Some(old)
                    if matches!(obstacle, Obstacle::NoNode | Obstacle::Limit(Limit::MaxReplicas(_)))
                        && !names.is_subset(old) =>
                {
                    names - old
                }
                Some(_) => continue,
            };
            let own = new.entry(obstacle).or_insert(Break { month, obstacle, workloads: BTreeSet::new(), seeds: 0 });
            own.workloads.extend(workloads);
            own.seeds += 1;
        }
        new.values().for_each(|own| known.entry(own.obstacle).or_default().extend(own.workloads.clone()));
        all.extend(new.into_values());
    }
    all
}

impl Forecast {
    /// `spec` is that of `request`.
    pub fn of(request: &Request, spec: &RunSpec, outlook: Outlook, progress: &dyn Progress) -> Result<Self> {
        let (seeds, last) = (outlook.seeds, outlook.months);
        check_runs(last + 1, seeds)?;
        // The last month is the likeliest to be over a limit of the input.
        let loaded = input::load(&request.with(outlook.variant(last)), &Unwatched)?;
        ensure!(loaded.fleet.single().is_some(), ONE_CLUSTER_ONLY);
        drop(loaded);
        let all = runs::each(Task::Studying, progress, &Vec::from_iter(0..(last + 1) * seeds), |run| {
            replay(&runs::seeded(request, spec, run % seeds).with(outlook.variant(run / seeds)))
        })?;
        let by_month = Vec::from_iter(all.chunks(seeds));
        let (breaks, today) =
            (breaks(&by_month), jiff::tz::TimeZone::UTC.to_datetime(spec.subject.began.timestamp()).date());
        let month = |(month, runs): (usize, &&[Replayed])| {
            let [bill, nodes, peak_nodes, stuck_pods] =
                [0, 1, 2, 3].map(|at| Distribution::of(&Vec::from_iter(runs.iter().map(|run| run.figures[at]))));
            let holds =
                |own: &Break| (1..=month).contains(&own.month) && !matches!(own.obstacle, Obstacle::ZoneLoss(_));
            let was_held = |own: &Break| month > 0 && own.month == 0 && matches!(own.obstacle, Obstacle::Limit(_));
            let date = today.saturating_add(jiff::Span::new().months(month as i64)).strftime("%Y-%m").to_string();
            let held_back = breaks.iter().any(|own| holds(own) || was_held(own));
            Month {
                month,
                date,
                factor: spread::tidy(outlook.factor(month)),
                bill,
                nodes,
                peak_nodes,
                stuck_pods,
                held_back,
            }
        };
        Ok(Self {
            pricing: Pricing::worst(all.iter().map(|run| run.summary.pricing)),
            month_basis: all[0].summary.month_basis,
            months: by_month.iter().enumerate().map(month).collect(),
            warnings: spread::warnings(
                all.iter().enumerate().map(|(run, own)| (format!("month {}", run / seeds), &own.summary)),
            ),
            breaks,
            outlook,
        })
    }
}
