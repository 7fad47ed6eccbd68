//! The pods of a node or of a workload, or all that are pending.

use super::Kind::{Figure, Name, Prose};
use super::{Cell, RowIndex, Sheet};
use crate::cluster::{Gpus, Id, Phase, PodId, Role};
use crate::objects::keys;
use crate::report::text::amount;
use crate::sim::picture::PodView;
use crate::tui::pane::{Among, Subject};
use crate::tui::recording::Moment;
use crate::tui::{theme, words};

fn state(pod: &PodView) -> Cell {
    match pod.phase {
        Phase::Pending if pod.node.is_none() => Cell::ranked(0, "Pending").styled(theme::NOTICE.bold()),
        Phase::Pending => Cell::ranked(1, "Starting").styled(theme::ACCENT),
        Phase::Running if pod.facts.role == Role::Daemon => Cell::ranked(4, "Daemon").styled(theme::MUTED),
        Phase::Running => Cell::ranked(3, "Running"),
        _ => Cell::ranked(2, "Stopping").styled(theme::NOTICE),
    }
}

pub fn sheet<'a>(moment: &'a Moment, among: Among, volumes: &'a [(PodId, String)]) -> Sheet<'a> {
    let picture = &moment.picture;
    let pod = move |row: RowIndex| &picture.pods[PodId::at(row)];
    let node = move |row| pod(row).node.map(|node| &picture.nodes[node]);
    let belongs = move |pod: &PodView| match among {
        _ if matches!(pod.phase, Phase::Gone | Phase::Finished) => false,
        Among::Node(node) => pod.node == Some(node),
        Among::Workload(workload) => pod.facts.workload == Some(workload),
        Among::Pending => pod.phase == Phase::Pending,
    };
    let rows = move || picture.pods.iter().filter(|it| belongs(it.1)).map(|it| it.0.index()).collect();
    let if_empty =
        if among == Among::Pending { "No pod is pending at this moment." } else { "It has no pods at this moment." };
    let mut sheet = Sheet::new(moment.entries, if_empty, rows)
        .about(|row| Some(Subject::Pod(PodId::at(row))))
        .column("POD", Name(24), 0, move |row| Cell::text(picture.pod_name(PodId::at(row))))
        .column("STATE", Name(8), 0, move |row| state(pod(row)))
        .sorted()
        .column("CPU", Figure, 0, move |row| {
            Cell::figure(pod(row).facts.requests.cpu as f64, |it| amount(*keys::CPU, it as i64))
        })
        .column("MEMORY", Figure, 0, move |row| {
            Cell::figure(pod(row).facts.requests.memory as f64, |it| amount(*keys::MEMORY, it as i64))
        });
    if picture.counts().involves_gpus() {
        sheet = sheet.column("GPUS", Figure, 0, move |row| {
            let asked = &pod(row).facts.requests.extended;
            match node(row)
                .map_or_else(|| Gpus::among(asked), |node| Gpus::taken(asked, &node.facts.allocatable.extended))
            {
                Gpus::ZERO => Cell::none(),
                gpus => Cell::ranked(gpus.as_f64(), gpus.to_string()),
            }
        });
    }
    let sheet = sheet.column("COST/H", Figure, 1, move |row| {
        let cost = node(row)
            .filter(|node| node.facts.purchase.price.is_some())
            .map(|node| node.share(&pod(row).facts.requests));
        cost.map_or_else(Cell::none, |cost| Cell::figure(cost.as_f64(), words::price))
    });
    match among {
        Among::Node(_) => sheet.column("VOLUMES", Prose(24), 0, move |row| {
            Cell::text(Vec::from_iter(volumes.iter().filter(|it| it.0.index() == row).map(|it| &*it.1)).join(", "))
        }),
        _ => sheet
            .column("NODE", Name(13), 0, move |row| {
                node(row).map_or_else(Cell::none, |node| Cell::text(words::host(node.facts.name.as_str())))
            })
            .column("ZONE", Name(4), 0, move |row| Cell::name(node(row).map(|node| node.zone()))),
    }
}
