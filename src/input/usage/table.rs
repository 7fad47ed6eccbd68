//! Usage in a CSV, or as `kubectl top pods` prints it.

use anyhow::{Result, ensure};

use super::series::{Subject, UsageFiles};
use crate::controllers::hpa::Resource;
use crate::diagnostics::{Code, Warning};
use crate::input::limits::check_trace_rows;
use crate::input::table::{ColumnNames, CsvTable};
use crate::input::table_times::{self, TIME, TableTime};
use crate::objects::{Quantity, Sym, Time};

const NAMESPACE: ColumnNames = &["namespace"];
const POD: ColumnNames = &["pod", "pod_name", "name"];
const WORKLOAD: ColumnNames = &["workload", "deployment"];
const CONTAINER: ColumnNames = &["container", "container_name"];
const CPU: ColumnNames = &["cpu", "cpu(cores)", "cpu_usage"];
const MEMORY: ColumnNames = &["memory", "memory(bytes)", "memory_usage"];
/// No container runs in fewer bytes, so such a number has lost its unit.
const LEAST_MEMORY: f64 = 65_536.0;

/// With `--containers`, kubectl heads the containers' column NAME.
fn top_as_csv(text: &str) -> Option<String> {
    let is_header = |line: &str| line.to_lowercase().contains(" cpu(cores)") && !line.contains([',', ';', '|']);
    let header = text.lines().take(20).find(|line| is_header(line))?;
    let row = |line: &str| match line.split_whitespace().any(|cell| cell == "POD") {
        true => line
            .split_whitespace()
            .map(|cell| if cell == "NAME" { "container" } else { cell })
            .collect::<Vec<_>>()
            .join(","),
        false => Vec::from_iter(line.split_whitespace()).join(","),
    };
    let mut is_first = true;
    let lines = text.lines().map(|line| if line == header && !std::mem::take(&mut is_first) { "" } else { line });
    Some(lines.map(|line| row(line) + "\n").collect())
}

pub(super) fn read(text: &str, usage: &mut UsageFiles) -> Result<()> {
    let of_top = top_as_csv(text);
    let forms: [&[ColumnNames]; 4] = [&[POD, CPU], &[WORKLOAD, CPU], &[POD, MEMORY], &[WORKLOAD, MEMORY]];
    let (table, _) = CsvTable::find(of_top.as_deref().unwrap_or(text), &forms)?;
    let known = [TIME, NAMESPACE, POD, WORKLOAD, CONTAINER, CPU, MEMORY];
    let [time, namespace, pod, workload, container, cpu, memory] = known.map(|names| table.field(names));
    if time.exists() {
        table_times::beginning(&table, &[time])?;
    }
    let (mut rows, mut most_memory) = (0, None::<f64>);
    table.for_each(|row| {
        rows += 1;
        check_trace_rows(rows)?;
        let at = match time.exists().then(|| row.required(time, table_times::read(row, time)?)).transpose()? {
            Some(TableTime::Dated(time)) => time,
            Some(TableTime::Elapsed(span)) => Time::UNIX_EPOCH + span,
            None => Time::UNIX_EPOCH,
        };
        let written = row.required(if pod.exists() { pod } else { workload }, row.name(pod).or(row.name(workload)))?;
        let (within, name) =
            written.split_once('/').map_or((row.name(namespace), written), |(own, name)| (Some(own), name));
        let (is_pod, container) = (row.name(pod).is_some(), row.name(container).map(Sym::new));
        let subject = Subject { namespace: within.map(Sym::new), name: name.into(), is_pod, container };
        for (resource, column) in [(Resource::Cpu, cpu), (Resource::Memory, memory)] {
            let Some(milli) = row.amount::<Quantity>(column)?.map(Quantity::milli_f64) else { continue };
            if resource == Resource::Memory && milli > 0.0 {
                most_memory = Some(most_memory.unwrap_or(0.0).max(milli / 1000.0));
            }
            usage.samples(subject.clone(), resource).push((at, milli));
        }
        Ok(())
    })?;
    ensure!(
        most_memory.is_none_or(|bytes| bytes >= LEAST_MEMORY),
        "memory: the amounts are too small for bytes; give their unit, as in 512Mi"
    );
    let what = "These columns of the usage are not read";
    usage.warnings.extend(Warning::naming(Code::TraceColumnsIgnored, what, table.other_columns(&known)));
    Ok(())
}
