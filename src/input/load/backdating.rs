//! A run that begins before its snapshot was taken.

use anyhow::Result;
use serde_json::Value;

use crate::diagnostics::{Code, Warning};
use crate::objects::{Object, Snapshot, Span, Time};

/// Moves all times of the snapshot back, so that at `now` everything is as old as it was in the dump. Controllers
/// would otherwise wait for what has happened already.
pub fn backdate(snapshot: &mut Snapshot, now: Time) -> Result<Warning> {
    let taken = snapshot.newest_timestamp().unwrap_or(now);
    for object in snapshot.take_objects() {
        let mut value = object.to_value();
        move_back(&mut value, taken - now);
        let api = value["apiVersion"].as_str().unwrap_or_default();
        snapshot.push(Object::read(api, object.kind(), &value)?.unwrap_or(object));
    }
    let message = format!(
        "The run begins at {now}, before the snapshot's newest timestamp, {taken}. All its times are moved back by \
         the difference, so that nodes and pods keep their ages."
    );
    Ok(Warning::new(Code::SnapshotBackdated, message))
}

/// No name or label can pass for a time, which has colons.
fn move_back(value: &mut Value, by: Span) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| move_back(item, by)),
        Value::Object(fields) => fields.values_mut().for_each(|field| move_back(field, by)),
        Value::String(text) if text.ends_with('Z') && text.contains(':') => {
            if let Ok(time) = text.parse::<Time>() {
                *text = (time - by).to_string();
            }
        }
        _ => {}
    }
}
