//! A trace in CSV: a row for each pod, or a row for each change of replicas.

use anyhow::{Result, anyhow, ensure};
use indexmap::IndexSet;
use rustc_hash::FxHashSet;

use super::limits::{check_replicas, check_trace_rows};
use super::table::{ColumnNames, CsvColumn, CsvRow, CsvTable};
use super::table_times::{self, TIME, TableTime};
use crate::cluster::Cluster;
use crate::diagnostics::{Code, Warning, counted, some_of};
use crate::objects::{Name, Quantity, ResourceList, Span, Sym, Time, keys};
use crate::sim::script::{Action, Event, Place, Row, Target};

const NAME: ColumnNames = &["name", "pod", "pod_name"];
const START: ColumnNames = &["start", "start_time"];
const END: ColumnNames = &["end", "end_time"];
const CPU: ColumnNames = &["cpu"];
const MEMORY: ColumnNames = &["memory"];
const NAMESPACE: ColumnNames = &["namespace"];
const WORKLOAD: ColumnNames = &["workload"];
const GPU: ColumnNames = &["gpu", "gpus"];
const MAX_PER_NODE: ColumnNames = &["max_per_node"];
const REPLICAS: ColumnNames = &["replicas"];

pub const NO_WORKLOAD: &str = "(no workload)";

#[derive(Clone, Default)]
pub struct Trace {
    pub rows: Vec<Row>,
    pub events: Vec<Event>,
    /// If its times are dates.
    pub beginning: Option<Time>,
    /// How long it was recorded for, which may be past its last change.
    pub until: Span,
    /// The pods that are known to have no owner, whatever their names suggest.
    pub ownerless: FxHashSet<(Sym, Name)>,
    pub warnings: Vec<Warning>,
}

impl Trace {
    pub fn parse(text: &str, file: Sym) -> Result<Self> {
        let forms: [&[ColumnNames]; 2] = [&[NAME, START, END, CPU, MEMORY], &[TIME, WORKLOAD, REPLICAS]];
        let (table, form) = CsvTable::find(text, &forms)?;
        let optional: &[ColumnNames] = if form == 0 { &[NAMESPACE, WORKLOAD, GPU, MAX_PER_NODE] } else { &[NAMESPACE] };
        let (mut trace, unread) = (Self::default(), table.other_columns(&[forms[form], optional].concat()));
        if !unread.is_empty() {
            trace.warnings.push(Warning::new(
                Code::TraceColumnsIgnored,
                format!("These columns of the trace are not read: {}.", unread.join(", ")),
            ));
        }
        let times = if form == 0 { vec![table.field(START), table.field(END)] } else { vec![table.field(TIME)] };
        trace.beginning = table_times::beginning(&table, &times)?;
        if form == 0 { trace.read_pods(&table, file) } else { trace.read_replicas(&table, file) }?;
        trace.warn_of(Code::TraceMemoryTiny, "ask for less than 1Mi of memory; a bare number means bytes", |row| {
            row.requests.get(*keys::MEMORY).is_some_and(|memory| (1..1 << 20).contains(&memory.units()))
        });
        let mut seen = FxHashSet::default();
        trace.warn_of(
            Code::TraceRowRepeated,
            "repeat the name and start of an earlier one, and each counts as a pod",
            |row| !seen.insert((row.name.clone(), row.workload, row.start)),
        );
        Ok(trace)
    }

    /// Traces with dates keep their distance; the others begin with the earliest.
    pub fn merged(traces: Vec<Self>) -> Result<Self> {
        let mut all = Self { beginning: traces.iter().filter_map(|trace| trace.beginning).min(), ..Self::default() };
        for mut trace in traces {
            let delay = trace.beginning.zip(all.beginning).map_or(Span::ZERO, |(own, first)| own - first);
            trace.move_times(|at| at + delay);
            all.rows.append(&mut trace.rows);
            all.events.append(&mut trace.events);
            all.warnings.append(&mut trace.warnings);
            all.ownerless.extend(trace.ownerless);
            all.until = all.until.max(trace.until);
        }
        check_trace_rows(all.rows.len() + all.events.len())?;
        Ok(all)
    }

    fn warn_of(&mut self, code: Code, what: &str, mut is_odd: impl FnMut(&Row) -> bool) {
        let mut odd = self.rows.iter().filter(|row| is_odd(row));
        if let Some(first) = odd.next() {
            let rows = counted(1 + odd.count(), "row");
            self.warnings.push(Warning::new(code, format!("Rows of the trace {what} ({rows}, from {}).", first.place)));
        }
    }

    pub fn length(&self) -> Span {
        let of_rows = self.rows.iter().map(|row| row.end.unwrap_or(row.start));
        of_rows.chain(self.events.iter().map(|event| event.at)).fold(self.until, Span::max)
    }

    pub fn move_times(&mut self, moved: impl Fn(Span) -> Span) {
        self.rows.iter_mut().for_each(|row| (row.start, row.end) = (moved(row.start), row.end.map(&moved)));
        self.events.iter_mut().for_each(|event| event.at = moved(event.at));
        self.until = moved(self.until);
    }

    fn elapsed(&self, line: &CsvRow, field: CsvColumn) -> Result<Option<Span>> {
        Ok(table_times::read(line, field)?.map(|time| match time {
            TableTime::Elapsed(span) => span,
            TableTime::Dated(time) => time - self.beginning.unwrap_or(time),
        }))
    }

    fn read_pods(&mut self, table: &CsvTable, file: Sym) -> Result<()> {
        let [name, start, end, cpu, memory, namespace, workload, gpu, cap] =
            [NAME, START, END, CPU, MEMORY, NAMESPACE, WORKLOAD, GPU, MAX_PER_NODE].map(|column| table.field(column));
        table.for_each(|line| {
            let pod = line.required(name, line.name(name))?;
            let (start, end) = (self.elapsed(line, start)?.unwrap_or_default(), self.elapsed(line, end)?);
            ensure!(end.is_none_or(|end| end >= start), "{pod} ends before it starts");
            let mut requests = ResourceList::default();
            requests.insert(*keys::CPU, line.required(cpu, line.amount(cpu)?)?);
            requests.insert(*keys::MEMORY, line.required(memory, line.amount(memory)?)?);
            requests.extend(line.amount(gpu)?.map(|count: Quantity| (*keys::NVIDIA_GPU, count)));
            let max_per_node = line.count(cap)?;
            ensure!(
                max_per_node != Some(0),
                "max_per_node: 0 would allow the pod nowhere; leave it empty for no limit"
            );
            let workload = target(line, namespace, line.name(workload).unwrap_or(NO_WORKLOAD));
            let place = Place::Line { file, line: line.number };
            self.rows.push(Row {
                name: pod.into(),
                workload,
                like: None,
                model: None,
                start,
                end,
                requests,
                max_per_node,
                place,
            });
            Ok(())
        })
    }

    fn read_replicas(&mut self, table: &CsvTable, file: Sym) -> Result<()> {
        let [time, workload, replicas, namespace] =
            [TIME, WORKLOAD, REPLICAS, NAMESPACE].map(|column| table.field(column));
        table.for_each(|line| {
            let at = line.required(time, self.elapsed(line, time)?)?;
            let count = check_replicas(line.required(replicas, line.count(replicas)?)?)
                .map_err(|cause| anyhow!("replicas: {cause}"))?;
            let action = Action::Scale(target(line, namespace, line.required(workload, line.name(workload))?), count);
            self.events.push(Event { at, action, place: Place::Line { file, line: line.number } });
            Ok(())
        })
    }
}

/// A misspelt workload would have its pods counted twice: once in the snapshot and once in the trace.
pub fn strangers(rows: &[Row], cluster: &Cluster) -> Option<Warning> {
    let known: FxHashSet<_> =
        cluster.workloads.values().flat_map(|it| [(Some(it.namespace), it.name), (None, it.name)]).collect();
    let is_stranger = |it: &Target| it.name != NO_WORKLOAD && !known.contains(&(it.namespace, it.name));
    let strangers: IndexSet<_> = rows.iter().map(|row| row.workload).filter(is_stranger).collect();
    (!known.is_empty() && !strangers.is_empty()).then(|| {
        Warning::new(
            Code::TraceWorkloadUnknown,
            format!(
                "The snapshot lacks these workloads of the trace, so their pods are extra: {}.",
                some_of(strangers)
            ),
        )
    })
}

pub fn no_workload(namespace: Sym) -> Target {
    Target { kind: None, namespace: Some(namespace), name: Sym::new(NO_WORKLOAD) }
}

fn target(line: &CsvRow, namespace: CsvColumn, workload: &str) -> Target {
    let named = Target::parse(workload, None);
    Target { namespace: named.namespace.or(line.name(namespace).map(Sym::new)), ..named }
}
