//! Tells owners from amounts where a query has dropped the metric's name.
//!
//! An owner metric is always 1. For an object without an owner it has no owner labels either, and then looks just like
//! one core or one replica. Only the other series can tell which it is.

use indexmap::IndexMap;
use rustc_hash::FxHashSet;

use super::series::TimeSeries;
use crate::objects::Sym;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Subject {
    Pod,
    ReplicaSet,
    Job,
}

fn subject(series: &TimeSeries) -> Option<Subject> {
    let is_amount =
        series.label("resource").is_some() || (series.label("container").is_some() && !series.has_owner_labels());
    if !series.metric().is_empty() || is_amount {
        return None;
    }
    let is_of_pod = series.pod().is_some_and(|pod| !pod.contains("kube-state-metrics"));
    match (series.label("replicaset"), series.label("job_name")) {
        (Some(_), _) if !is_of_pod => Some(Subject::ReplicaSet),
        (_, Some(_)) if !is_of_pod => Some(Subject::Job),
        _ => series.pod().filter(|_| is_of_pod || series.workload().is_none()).map(|_| Subject::Pod),
    }
}

/// The series of owners, by their file and index.
pub fn find(all: &[TimeSeries]) -> FxHashSet<(Sym, usize)> {
    let mut groups = IndexMap::<_, Vec<&TimeSeries>>::new();
    for series in all {
        if let Some(subject) = subject(series) {
            groups.entry((series.file, series.reply, subject)).or_default().push(series);
        }
    }
    groups.retain(|_, group| group.iter().flat_map(|series| &series.samples).all(|sample| sample.1 == 1.0));
    let has_requests = all.iter().any(|series| series.label("resource").and(series.label("container")).is_some());
    let mut owners = FxHashSet::default();
    for ((.., subject), group) in groups {
        let is_of_owners = group.iter().any(|series| series.has_owner_labels())
            || match subject {
                Subject::Pod => has_requests,
                Subject::ReplicaSet => are_counted_elsewhere(&group, all),
                Subject::Job => true,
            };
        if is_of_owners {
            owners.extend(group.iter().map(|series| (series.file, series.index)));
        }
    }
    owners
}

/// Whether one of these ReplicaSets has pods in the history, or another count at the same time.
fn are_counted_elsewhere(group: &[&TimeSeries], all: &[TimeSeries]) -> bool {
    let spans: IndexMap<_, _> =
        group.iter().map(|series| ((series.namespace(), series.label("replicaset")), series.span())).collect();
    all.iter().any(|other| {
        let span_of = |label| spans.get(&(other.namespace(), other.label(label)));
        let differs =
            |&(from, to): &_| other.samples.iter().any(|&(at, value)| value != 1.0 && (from..=to).contains(&at));
        let has_pods = other.label("owner_kind") == Some("ReplicaSet") && span_of("owner_name").is_some();
        has_pods || span_of("replicaset").is_some_and(differs)
    })
}
