//! When two pod templates are the same one, and what is left of a workload that a later file writes again.

use rustc_hash::FxHashMap;

use super::{Annotations, PodTemplate, Snapshot, Sym, keys};

impl PodTemplate {
    /// With the API server's defaults, and without the label of a revision. Templates are compared in this form.
    pub fn normalized(&self) -> Self {
        let mut template = self.clone();
        let Self { metadata, spec } = &mut template;
        metadata.labels.remove(*keys::TEMPLATE_HASH);
        metadata.labels.remove(*keys::ROLLOUT_HASH);
        metadata.labels.remove(*keys::REVISION_HASH);
        metadata.annotations.take_if(|annotations| **annotations == Annotations::default());
        spec.scheduler_name = spec.scheduler_name.non_empty().unwrap_or("default-scheduler".into());
        spec.termination_grace_period_seconds.get_or_insert(30);
        for container in spec.containers.iter_mut().chain(&mut spec.init_containers) {
            for port in &mut container.ports {
                port.protocol = port.protocol.non_empty().unwrap_or("TCP".into());
                if spec.host_network && port.host_port == 0 {
                    port.host_port = port.container_port;
                }
            }
        }
        for source in spec.volumes.iter_mut().filter_map(|volume| volume.ephemeral.as_mut()) {
            let claim = &mut source.volume_claim_template.spec;
            claim.volume_mode = claim.volume_mode.non_empty().unwrap_or("Filesystem".into());
        }
        template
    }

    pub fn is_same_as(&self, other: &Self) -> bool {
        self.normalized() == other.normalized()
    }

    /// No manifest has the mark of `kubectl rollout restart`, and `kubectl apply` leaves it in place.
    pub fn keep_restart_of(&mut self, live: &Self) {
        if let Some(restarted_at) = live.metadata.annotations().restarted_at {
            self.metadata.annotations_mut().restarted_at.get_or_insert(restarted_at);
        }
    }
}

impl Snapshot {
    /// The pods of a dump come from the workloads of that dump, whatever a later manifest says. A higher generation
    /// shows a later dump.
    pub(super) fn note_rewritten_workloads(&mut self) {
        for (kind, all) in [
            ("Deployment", &mut self.deployments),
            ("StatefulSet", &mut self.stateful_sets),
            ("DaemonSet", &mut self.daemon_sets),
        ] {
            let mut dumped = FxHashMap::<(Sym, Sym, Sym), usize>::default();
            for index in 0..all.len() {
                let key = (Sym::new(kind), all[index].metadata.namespace(), all[index].metadata.sym());
                let first = dumped.entry(key).or_insert(index);
                if *first == index || all[index].metadata.generation > all[*first].metadata.generation {
                    *first = index;
                    self.rewritten.remove(&key);
                } else {
                    let live = all[*first].clone();
                    if all[index].metadata.generation == 0 {
                        let manifest = &mut all[index].spec;
                        manifest.replicas = manifest.replicas.or(live.spec.replicas);
                        manifest.template.keep_restart_of(&live.spec.template);
                    }
                    self.rewritten.insert(key, live);
                }
            }
        }
    }
}
