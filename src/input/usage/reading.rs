//! Tells what kind of file holds usage, and reads those that are not tables.

use anyhow::{Context, Result, bail, ensure};

use super::series::{Subject, UsageFiles};
use super::table;
use crate::controllers::hpa::Resource;
use crate::input::documents::{self, InputObject};
use crate::input::history::{TimeSeries, parse_prometheus};
use crate::input::source::Source;
use crate::objects::{Object, PodMetrics, Sym, Time};

pub fn read(sources: &[Source]) -> Result<UsageFiles> {
    let mut usage = UsageFiles::default();
    for source in sources {
        for file in source.files()? {
            file.parse(|text| add(text, Sym::new(&file.to_string()), &mut usage))?;
        }
    }
    usage.sort();
    Ok(usage)
}

fn add(text: &str, file: Sym, usage: &mut UsageFiles) -> Result<()> {
    if text.contains("apiVersion") || text.contains("PodMetrics") {
        let mut count = 0;
        documents::read(text.as_bytes(), &mut |item: InputObject| {
            if let Some(Object::PodMetrics(metrics)) = item.object {
                add_metrics(&metrics, usage);
                count += 1;
            }
            Ok(())
        })?;
        ensure!(count > 0, "it holds no PodMetrics; pass other objects, VerticalPodAutoscalers too, with --snapshot");
        Ok(())
    } else if text.trim_start().starts_with(['{', '[']) {
        let all = parse_prometheus(text, file, &mut usage.warnings)?;
        let has_containers = all.iter().any(|series| container(series).is_some());
        // cAdvisor also has a series for each pod as a whole.
        let parts = all.into_iter().filter(|series| container(series).is_some() == has_containers);
        parts.into_iter().try_for_each(|series| {
            let place = format!("result[{}]", series.index);
            add_series(series, usage).context(place)
        })
    } else {
        table::read(text, usage)
    }
}

/// Those of a snapshot.
pub fn of_pod_metrics(all: &[PodMetrics]) -> UsageFiles {
    let mut usage = UsageFiles::default();
    all.iter().for_each(|metrics| add_metrics(metrics, &mut usage));
    usage
}

fn add_metrics(PodMetrics { metadata, timestamp, containers }: &PodMetrics, usage: &mut UsageFiles) {
    for container in containers {
        for resource in Resource::BOTH {
            let Some(amount) = container.usage.get(resource.name()) else { continue };
            let (namespace, name) = (Some(metadata.namespace()), metadata.name.clone());
            let subject = Subject { namespace, name, is_pod: true, container: container.name.non_empty() };
            usage.samples(subject, resource).push((timestamp.unwrap_or(Time::Y2K), amount.milli_f64()));
        }
    }
}

fn container(series: &TimeSeries) -> Option<Sym> {
    series.label("container").or(series.label("container_name")).filter(|&name| name != "POD").map(Sym::new)
}

fn add_series(series: TimeSeries, usage: &mut UsageFiles) -> Result<()> {
    ensure!(!series.metric().ends_with("_total"), "{} is a counter; ask for its rate()", series.metric());
    let told = series.label("resource").unwrap_or(series.metric());
    let Some(resource) = Resource::BOTH.into_iter().find(|own| told.contains(own.name().as_str())) else {
        bail!("nothing tells whether it is CPU or memory; give it a label `resource`, as the manual's queries do");
    };
    let name = series.pod().map(|pod| (pod, true)).or(series.workload().map(|own| (own.name.as_str(), false)));
    let (name, is_pod) = name.context("it has neither a label pod nor a label workload")?;
    let subject =
        Subject { namespace: Some(series.namespace()), name: name.into(), is_pod, container: container(&series) };
    usage.samples(subject, resource).extend(series.samples.iter().map(|&(at, value)| (at, value * 1000.0)));
    Ok(())
}
