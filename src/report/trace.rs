//! A history as the trace CSV.

use std::io::{self, Write};

use super::text::printable;
use crate::input::Scaling;
use crate::input::{Flat, NO_WORKLOAD, as_text};
use crate::objects::{Span, keys};
use crate::sim::script::Target;

fn cell(name: &str) -> String {
    as_text(&printable(name))
}

pub fn write(flat: &Flat, to: impl Write) -> io::Result<()> {
    let mut writer = csv::Writer::from_writer(to);
    let mut put = |cells: Vec<String>| {
        writer.write_record(cells).map_err(|error| match error.into_kind() {
            csv::ErrorKind::Io(error) => error,
            other => io::Error::other(format!("{other:?}")),
        })
    };
    let time =
        |at: Span| flat.beginning.map_or(at.as_seconds_f64().to_string(), |beginning| (beginning + at).to_string());
    let names = |workload: Target| {
        let name = if workload.name == NO_WORKLOAD { "" } else { workload.name.as_str() };
        [cell(&workload.namespace.unwrap_or_default()), cell(name)]
    };
    let header = match flat.pods.is_empty() {
        true => "time,namespace,workload,replicas",
        false => "name,start,end,cpu,memory,namespace,workload,gpu,max_per_node",
    };
    put(header.split(',').map(String::from).collect())?;
    for &Scaling { at, workload, replicas } in &flat.scalings {
        let [namespace, workload] = names(workload);
        put(vec![time(at), namespace, workload, replicas.to_string()])?;
    }
    for row in &flat.pods {
        let [cpu, memory] =
            [*keys::CPU, *keys::MEMORY].map(|name| row.requests.get(name).unwrap_or_default().to_string());
        let gpu = row.requests.get(*keys::NVIDIA_GPU).map(|count| count.to_string()).unwrap_or_default();
        let cap = row.max_per_node.map(|cap| cap.to_string()).unwrap_or_default();
        let ([namespace, workload], end) = (names(row.workload), row.end.map(time).unwrap_or_default());
        put(vec![cell(&row.name), time(row.start), end, cpu, memory, namespace, workload, gpu, cap])?;
    }
    writer.flush()
}
