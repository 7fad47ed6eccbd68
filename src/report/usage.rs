//! How much CPU, memory and GPUs pods request, in words. GPUs are left out where there are none and none is asked for.

use super::text::{amount, percent};
use crate::cluster::Gpus;
use crate::objects::keys;
use crate::sim::picture::State;
use crate::sim::usage::Usage;
use crate::study::measures::Measures;

fn counted_gpus(count: f64) -> String {
    format!("{} GPU{}", (count * 100.0).round() / 100.0, if count == 1.0 { "" } else { "s" })
}

/// At one moment.
pub fn tell_requested(state: &State) -> String {
    let Usage { requested, allocatable } = state.usage;
    let used = |name, part, all| format!("{} of {} ({})", amount(name, part), amount(name, all), percent(part, all));
    let mut words = format!(
        "Requested: CPU {}, memory {}",
        used(*keys::CPU, requested.cpu_milli, allocatable.cpu_milli),
        used(*keys::MEMORY, requested.memory_bytes, allocatable.memory_bytes)
    );
    if state.involves_gpus() {
        let (part, all) = (requested.gpus, allocatable.gpus);
        words += &format!(", GPUs {part} of {all} ({})", percent(part.parts(), all.parts()));
    }
    if state.pending_gpus > Gpus::ZERO {
        words += &format!(". Pods without a node ask for {}", counted_gpus(state.pending_gpus.as_f64()));
    }
    words + "." + &tell_used(state.used.amounts())
}

/// In the order of `Used::amounts`. It is empty where no usage is known.
fn tell_used([cpu, of_cpu, memory, of_memory]: [i64; 4]) -> String {
    let known = [("CPU", *keys::CPU, cpu, of_cpu), ("memory", *keys::MEMORY, memory, of_memory)];
    let parts = known.into_iter().filter(|own| own.2 > 0 || own.3 > 0).map(|(word, name, used, requested)| {
        format!(
            "{word} {} of the {} that they request ({})",
            amount(name, used),
            amount(name, requested),
            percent(used, requested)
        )
    });
    let parts = Vec::from_iter(parts).join(", ");
    if parts.is_empty() { parts } else { format!(" Used, by the pods whose usage is known: {parts}.") }
}

/// Over a run.
pub fn tell_mean(measures: &Measures) -> String {
    let [cpu, memory, gpu] = [measures.cpu, measures.memory, measures.gpu].map(|resource| 100.0 * resource.share);
    let mut words = match measures.gpu.allocatable > 0.0 {
        true => format!(
            "Pods request {cpu:.0}% of its CPU, {memory:.0}% of its memory and {gpu:.0}% of its GPUs ({}).",
            mean_gpus(measures)
        ),
        false => format!("Pods request {cpu:.0}% of its CPU and {memory:.0}% of its memory."),
    };
    if measures.mean_pending_gpus >= 0.005 {
        words += &format!(" On average, pods without a node ask for {}.", counted_gpus(measures.mean_pending_gpus));
    }
    let (cpu, memory) = (measures.cpu, measures.memory);
    let [used_cpu, of_cpu] =
        [cpu.used, cpu.requested_by_measured].map(|cpus| (cpus.unwrap_or(0.0) * 10.0).round() as i64 * 100);
    let [used_memory, of_memory] = [memory.used, memory.requested_by_measured].map(|bytes| bytes.unwrap_or(0.0) as i64);
    words + &tell_used([used_cpu, of_cpu, used_memory, of_memory])
}

/// Requested of allocatable.
pub fn mean_gpus(measures: &Measures) -> String {
    let [part, all] = [measures.gpu.requested, measures.gpu.allocatable].map(|count| (count * 10.0).round() / 10.0);
    format!("{part} of {all}")
}

/// What a node's pods request of it.
pub fn of_node(usage: Usage) -> String {
    let Usage { requested, allocatable } = usage;
    let cpu = percent(requested.cpu_milli, allocatable.cpu_milli);
    let memory = percent(requested.memory_bytes, allocatable.memory_bytes);
    if !usage.has_gpus() {
        return format!("{cpu} of its CPU and {memory} of its memory");
    }
    let (part, all) = (requested.gpus, counted_gpus(allocatable.gpus.as_f64()));
    format!("{cpu} of its CPU, {memory} of its memory and {part} of its {all}")
}
