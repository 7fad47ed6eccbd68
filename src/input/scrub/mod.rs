//! Makes a dump safe to share: only the fields that we use, with every text replaced that is not known to be public.

mod annotations;
mod public;
mod scrubber;
mod stand_ins;

use anyhow::{Result, anyhow};
use serde_json::Value;

use self::scrubber::Scrubber;
use self::stand_ins::StandIns;
use crate::objects::Object;

/// Each replaced text of some objects, and what stands for it.
pub struct Names(Scrubber);

impl Names {
    pub fn of(objects: &[Object]) -> Result<Self> {
        let mut names = Self(Scrubber { stand_ins: StandIns::for_objects(objects) });
        for object in objects {
            names.scrub(object)?;
        }
        names.0.stand_ins.assign();
        Ok(names)
    }

    /// Stand-ins, with what they replace.
    pub fn pairs(&self) -> impl Iterator<Item = (&str, String)> {
        self.0.stand_ins.pairs()
    }

    pub fn scrub(&mut self, object: &Object) -> Result<Value> {
        let (mut value, kind) = (object.to_value(), object.kind());
        let api = value["apiVersion"].clone();
        self.0
            .document(&mut value, |probe| Some(Object::read("", kind, probe).ok()??.to_value()))
            .ok_or_else(|| anyhow!("{kind} {} cannot be scrubbed: it does not read back", object.metadata().name))?;
        value["apiVersion"] = api;
        if let Some(annotations) = value.pointer_mut("/metadata/annotations").and_then(Value::as_object_mut) {
            annotations::rewrite(&mut self.0, object.metadata().annotations(), annotations);
        }
        Ok(value)
    }
}
