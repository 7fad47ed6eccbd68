//! Finds the workloads that run Karpenter, Cluster Autoscaler, the descheduler and the Node Termination Handler, and keeps their options.
//!
//! Only these few have their arguments and environment read.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::objects::{Meta, Object, PodSpec, Sighting, Snapshot, Sym};

pub const KARPENTER: &str = "karpenter";
pub const AUTOSCALER: &str = "cluster-autoscaler";
pub const DESCHEDULER: &str = "descheduler";
pub const TERMINATION_HANDLER: &str = "node-termination-handler";
/// The value of an option that is set from a source which the dump does not show.
pub const UNSEEN: &str = "?";

/// Each is also an environment variable, in capitals and with underscores.
pub const KARPENTER_OPTIONS: [&str; 8] = [
    "feature-gates",
    "batch-idle-duration",
    "batch-max-duration",
    "preference-policy",
    "min-values-policy",
    "vm-memory-overhead-percent",
    "reserved-enis",
    "interruption-queue",
];

/// How the flags of Cluster Autoscaler begin that change none of its decisions. Some of them hold private names.
const IDLE_FLAGS: &str = "cloud- log alsolog stderr skip-headers skip-log namespace leader- write-status status-config address aws- gce- \
    azure- kube cluster-name clusterapi- record- max-inactivity max-failing profiling regional emit- debugging- user-agent estimator \
    cordon-node daemonset-eviction vmodule";

type Options = BTreeMap<&'static str, String>;

/// A cheap first look, which rules out nearly every object.
pub fn may_run_one(object: &Object) -> bool {
    let hints =
        |text: &str| [KARPENTER, AUTOSCALER, DESCHEDULER, TERMINATION_HANDLER].iter().any(|name| text.contains(name));
    let images = object.pod_template().into_iter().flat_map(|template| &template.spec.containers);
    matches!(object, Object::Deployment(_) | Object::CronJob(_) | Object::DaemonSet(_))
        && (hints(&object.metadata().name) || images.into_iter().any(|container| hints(&container.image)))
}

pub fn runs(spec: &PodSpec, program: &str) -> bool {
    let is_it = |image: &str| image.rsplit('/').next().and_then(|name| name.split([':', '@']).next()) == Some(program);
    spec.containers.iter().any(|container| is_it(&container.image))
}

/// Notes on the object what it runs. `whole` is all that the input had of it.
pub fn note(object: &mut Object, whole: &Value) -> Option<Sighting> {
    let (metadata, spec) = match object {
        Object::Deployment(workload) | Object::DaemonSet(workload) => (&mut workload.metadata, &whole["spec"]),
        Object::CronJob(cron) => (&mut cron.metadata, &whole["spec"]["jobTemplate"]["spec"]),
        _ => return None,
    };
    let pod = &spec["template"]["spec"];
    let (program, options) = items(&pod["containers"]).find_map(|container| program_of(container, metadata))?;
    // A saved or scrubbed snapshot has the note, and no longer what it was made from.
    if metadata.annotations().program.is_none() {
        let words = options.iter().map(|(name, value)| format!(" {name}={}", value.replace(char::is_whitespace, "")));
        metadata.annotations_mut().program = Some(Sym::new(&format!("{program}{}", String::from_iter(words))));
    }
    let name = items(&pod["volumes"]).find_map(|volume| volume["configMap"]["name"].as_str())?.into();
    (program == DESCHEDULER).then(|| Sighting::PolicyMount { namespace: metadata.namespace(), name })
}

/// The options of a workload that runs `program`.
pub fn options_of(metadata: &Meta, program: &str) -> Option<BTreeMap<&'static str, &'static str>> {
    let mut words = metadata.annotations().program?.as_str().split(' ');
    (words.next()? == program).then(|| words.filter_map(|word| word.split_once('=')).collect())
}

/// Gives each descheduler the policy in its namespace, and of several the one that it mounts.
pub fn attach_policies(snapshot: &mut Snapshot) {
    let workloads = snapshot.deployments.iter_mut().map(|deployment| &mut deployment.metadata);
    for metadata in workloads.chain(snapshot.cron_jobs.iter_mut().map(|cron| &mut cron.metadata)) {
        if options_of(metadata, DESCHEDULER).is_none() {
            continue;
        }
        let nearby = snapshot.sightings.iter().filter_map(|seen| match *seen {
            Sighting::PolicyConfigMap { namespace, name, policy } if namespace == metadata.namespace() => {
                Some((snapshot.sightings.contains(&Sighting::PolicyMount { namespace, name }), policy))
            }
            _ => None,
        });
        if let Some((_, policy)) = nearby.max() {
            metadata.annotations_mut().descheduler_policy = Some(policy);
        }
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn text(scalar: &Value) -> String {
    scalar.as_str().map_or_else(|| scalar.to_string(), str::to_owned)
}

fn program_of(container: &Value, workload: &Meta) -> Option<(&'static str, Options)> {
    let image = container["image"].as_str().unwrap_or_default().split('@').next().unwrap_or_default();
    let (repository, tag) = image.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).unwrap_or((image, ""));
    if repository.ends_with(TERMINATION_HANDLER) {
        return Some((TERMINATION_HANDLER, Options::new()));
    }
    let is_named = |name: &str| [AUTOSCALER, "cluster-autoscaler-default"].iter().any(|own| name.ends_with(own));
    if is_named(repository) || is_named(&workload.name) {
        let version = release(tag).map(|version| ("version", version));
        return Some((AUTOSCALER, autoscaler_flags(container).into_iter().chain(version).collect()));
    }
    if repository.rsplit('/').next() == Some(DESCHEDULER) || flag(container, "policy-config-file").is_some() {
        let mut options = Options::from_iter(flag(container, "descheduling-interval").map(|span| ("interval", span)));
        if flag(container, "dry-run").is_some_and(|value| value != "false") {
            options.insert("dry-run", "true".into());
        }
        return Some((DESCHEDULER, options));
    }

    let mut options = Options::new();
    for name in KARPENTER_OPTIONS {
        let variable = || variable(container, &name.to_uppercase().replace('-', "_"));
        options.extend(flag(container, name).or_else(variable).map(|value| (name, value)));
    }
    let is_its_image = repository.contains(KARPENTER) && repository.ends_with("controller");
    let has_its_options = !options.is_empty() && (repository.contains(KARPENTER) || workload.name.ends_with(KARPENTER));
    if !is_its_image && !has_its_options && variable(container, "KARPENTER_SERVICE").is_none() {
        return None;
    }
    options.retain(|_, value| !value.is_empty());
    // The queue's name is no business of ours, and only the AWS provider needs one.
    let is_of_other_cloud = ["/aks/", "azure", "gcp"].iter().any(|mark| repository.contains(mark));
    if options.contains_key("interruption-queue") || is_of_other_cloud {
        options.insert("interruption-queue", "true".into());
    }
    if items(&container["envFrom"]).next().is_some() {
        options.insert("env-from", UNSEEN.into());
    }
    let label = workload.labels.get("app.kubernetes.io/version".into()).unwrap_or_default();
    options.insert("version", release(tag).or_else(|| release(&label)).unwrap_or(UNSEEN.into()));
    Some((KARPENTER, options))
}

fn release(tag: &str) -> Option<String> {
    let numbers =
        Vec::from_iter(tag.trim_start_matches('v').split(['.', '-']).map_while(|part| part.parse::<u16>().ok()));
    (numbers.len() >= 2).then(|| format!("v{}.{}", numbers[0], numbers[1]))
}

/// A flag that may be repeated has its values between commas. The command may be one line for a shell.
fn autoscaler_flags(container: &Value) -> Options {
    let line = Vec::from_iter(items(&container["command"]).chain(items(&container["args"])).map(text)).join(" ");
    let (mut words, mut options) = (line.split_whitespace().filter(|&word| word != "\\").peekable(), Options::new());
    while let Some(word) = words.next() {
        let Some(flag) = word.strip_prefix("--") else { continue };
        let apart = || (flag, words.next_if(|next| !next.starts_with('-')).unwrap_or("true"));
        let (name, value) = flag.split_once('=').unwrap_or_else(apart);
        if name == "v" || IDLE_FLAGS.split_whitespace().any(|start| name.starts_with(start)) {
            continue;
        }
        let (own, value) = (options.entry(Sym::new(name).as_str()).or_default(), value.trim_matches(['"', '\'']));
        *own = match name {
            "node-group-auto-discovery" => "true".into(),
            "nodes" | "balancing-label" | "balancing-ignore-label" if !own.is_empty() => format!("{own},{value}"),
            _ => value.into(),
        };
    }
    options
}

/// The last of `--name=value` and `--name value`. A flag that stands alone has the value `true`.
fn flag(container: &Value, name: &str) -> Option<String> {
    let words = Vec::from_iter(items(&container["command"]).chain(items(&container["args"])).map(text));
    let mut found = None;
    for (at, word) in words.iter().enumerate().filter(|(_, word)| word.starts_with('-')) {
        match word.trim_start_matches('-').strip_prefix(name) {
            Some("") => {
                found = Some(words.get(at + 1).filter(|next| !next.starts_with('-')).map_or("true", String::as_str))
            }
            Some(rest) => found = rest.strip_prefix('=').or(found),
            None => {}
        }
    }
    found.map(str::to_owned)
}

fn variable(container: &Value, name: &str) -> Option<String> {
    let entry = items(&container["env"]).filter(|entry| entry["name"] == name).last()?;
    if entry["valueFrom"].is_object() {
        return Some(UNSEEN.into());
    }
    Some(entry.get("value").map(text).unwrap_or_default())
}
