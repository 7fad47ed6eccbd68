//! A plan's edits as short YAML diffs, and as files for `kubectl`.

use anyhow::Result;
use serde_json::Value;

use super::text::printable;
use crate::input::spelled;
use crate::study::recommend::{Edit, PatchType, Plan};

/// The lines in which `patch` differs from `before`. Maps with one key are joined by dots.
fn compare(path: &str, before: &Value, patch: &Value, lines: &mut Vec<String>) {
    let below = |name: &str| if path.is_empty() { name.to_owned() } else { format!("{path}.{name}") };
    match patch {
        Value::Object(fields) => {
            let is_leaf = |value: &Value| !value.is_object() && !value.is_array();
            let leaves = Vec::from_iter(fields.iter().filter(|&(name, new)| is_leaf(new) && before[name] != *new));
            lines.extend((!leaves.is_empty()).then(|| format!("  {path}:")));
            for &(name, _) in &leaves {
                let old = Some(&before[name]).filter(|old| !old.is_null()).map(|old| format!(": {}", spelled(old)));
                // Of a node or a pod, nothing is looked up.
                lines.extend(
                    old.or(before.is_null().then(String::new).filter(|_| fields[name].is_null()))
                        .map(|old| format!("-   {name}{old}")),
                );
            }
            lines.extend(
                leaves
                    .iter()
                    .filter(|(_, new)| !new.is_null())
                    .map(|(name, new)| format!("+   {name}: {}", spelled(new))),
            );
            for (name, new) in fields.iter().filter(|(_, new)| !is_leaf(new)) {
                compare(&below(name), &before[name], new, lines);
            }
        }
        Value::Array(new) => {
            let old = before.as_array().map_or(&[][..], Vec::as_slice);
            if let ([container], true) = (&new[..], path.ends_with(".containers")) {
                let own = old.iter().find(|own| own["name"] == container["name"]).unwrap_or(&Value::Null);
                return compare(&format!("{path}[{}]", spelled(&container["name"])), own, container, lines);
            }
            lines.extend((old != new).then(|| format!("  {path}:")));
            lines.extend(old.iter().filter(|item| !new.contains(item)).map(|item| format!("-   - {}", spelled(item))));
            lines.extend(new.iter().filter(|item| !old.contains(item)).map(|item| format!("+   - {}", spelled(item))));
        }
        _ => {}
    }
}

pub fn diff(edits: &[Edit]) -> Vec<String> {
    let mut lines = Vec::new();
    for edit in edits {
        match edit {
            Edit::Patch { kind, name, patch, before, .. } => {
                let heading = format!("# {kind} {name}");
                lines.extend((!lines.contains(&heading)).then_some(heading));
                compare("", before, patch, &mut lines);
            }
            Edit::Apply { manifest } => {
                lines.push(format!(
                    "# a new {} {}",
                    spelled(&manifest["kind"]),
                    spelled(&manifest["metadata"]["name"])
                ));
            }
            Edit::Delete { kind, name } => lines.push(format!("# delete {kind} {name}")),
            Edit::ByHand { what } => lines.push(format!("# by hand: {what}")),
        }
    }
    lines
}

/// Names come from a dump, which may be anyone's.
fn quoted(word: &str) -> String {
    format!("'{}'", word.replace('\'', "'\\''"))
}

fn object(kind: &str, name: &str) -> String {
    let (namespace, name) = name.split_once('/').map_or((None, name), |(namespace, name)| (Some(namespace), name));
    // HyperShift and others have a NodePool too.
    let kind = if kind == "NodePool" { "nodepools.karpenter.sh".into() } else { kind.to_lowercase() };
    let namespace = namespace.map(|own| format!(" --namespace={}", quoted(own))).unwrap_or_default();
    format!("{}{namespace}", quoted(&format!("{kind}/{name}")))
}

/// By name: a file for each patch and manifest, and a script that applies them in order.
pub fn files(plan: &Plan) -> Result<Vec<(String, String)>> {
    let mut script = format!(
        "#!/bin/sh\n# The {} plan. Its arguments go to each kubectl, so try --dry-run=server first.\nset -eu\nhere=$(dirname \"$0\")\n",
        plan.name.name()
    );
    let mut files = Vec::new();
    for (number, step) in (1..).zip(&plan.steps) {
        script += &format!("\n# {number}. {}\n", printable(&step.idea.title));
        script.extend(step.idea.condition.iter().map(|words| format!("# Only if {}.\n", printable(words))));
        for (part, edit) in (1..).zip(&step.edits) {
            let mut write = |kind: &str, body: &Value| -> Result<String> {
                let name = format!(
                    "{number}.{part}-{}.yaml",
                    kind.to_lowercase().replace(|own: char| !own.is_ascii_alphanumeric(), "")
                );
                files.push((name.clone(), serde_yaml::to_string(body)?));
                Ok(format!("\"$here/{name}\""))
            };
            script += &match edit {
                Edit::Patch { kind, name, patch_type, patch, .. } => {
                    let patch_type = if *patch_type == PatchType::Merge { "merge" } else { "strategic" };
                    format!(
                        "kubectl patch {} --type={patch_type} --patch-file {} \"$@\"\n",
                        object(kind, name),
                        write(kind, patch)?
                    )
                }
                Edit::Apply { manifest } => {
                    format!("kubectl apply -f {} \"$@\"\n", write(&spelled(&manifest["kind"]), manifest)?)
                }
                Edit::Delete { kind, name } => format!("kubectl delete {} --wait=false \"$@\"\n", object(kind, name)),
                Edit::ByHand { what } => format!("echo {}\n", quoted(&printable(&format!("By hand: {what}.")))),
            };
        }
    }
    files.push(("apply.sh".into(), script));
    Ok(files)
}
