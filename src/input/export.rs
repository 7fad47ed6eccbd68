//! Writes Kubernetes objects: JSON, or YAML if the file's name says so, packed if it ends in `.gz`.

use std::io::Write;
use std::path::Path;

use anyhow::Result;
use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::Value;

use crate::objects::Object;
use crate::sim::Simulation;

/// The cluster as it is now, in a form that loads again.
pub fn snapshot(simulation: &Simulation, name: &Path, to: &mut dyn Write) -> Result<()> {
    write(simulation.objects().iter().map(Object::to_value).map(Ok), name, to)
}

pub fn write(objects: impl IntoIterator<Item = Result<Value>>, name: &Path, to: &mut dyn Write) -> Result<()> {
    let name = name.to_string_lossy().to_lowercase();
    if let Some(inner) = name.strip_suffix(".gz") {
        let mut packer = GzEncoder::new(to, Compression::default());
        list(objects, inner, &mut packer)?;
        return Ok(packer.try_finish()?);
    }
    list(objects, &name, to)
}

/// Its kind comes last, as kubectl has it, so that a file that is cut off does not load.
fn list(objects: impl IntoIterator<Item = Result<Value>>, name: &str, to: &mut dyn Write) -> Result<()> {
    if name.ends_with(".yaml") || name.ends_with(".yml") {
        to.write_all(b"apiVersion: v1\nitems:\n")?;
        for object in objects {
            to.write_all(serde_yaml::to_string(&[object?])?.as_bytes())?;
        }
        return Ok(to.write_all(b"kind: List\n")?);
    }
    to.write_all(br#"{"apiVersion":"v1","items":["#)?;
    for (index, object) in objects.into_iter().enumerate() {
        to.write_all(format!("{}\n{}", if index == 0 { "" } else { "," }, object?).as_bytes())?;
    }
    Ok(to.write_all(b"\n],\"kind\":\"List\"}\n")?)
}
