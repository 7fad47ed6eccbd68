//! Reads types from JSON, with messages that name the field.

use anyhow::{Result, anyhow};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::input::yaml::Yaml;

/// Kubernetes reads a null as a field that is not there.
pub fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => {
            items.retain(|item| !item.is_null());
            items.iter_mut().for_each(drop_nulls);
        }
        _ => {}
    }
}

/// With the path to the field in any error.
pub fn typed<T: DeserializeOwned>(mut value: Value) -> Result<T> {
    drop_nulls(&mut value);
    Ok(Yaml::from(&value).read()?)
}

/// The first value of a JSON text, with the path and the line in any error.
pub fn from_json<T: DeserializeOwned>(text: &str) -> Result<T> {
    T::deserialize(&mut serde_json::Deserializer::from_str(text)).map_err(|terse| {
        // Reading it again as a tree is slower, and tells the field's path.
        let whole = serde_json::from_str::<Value>(text).ok();
        match whole.and_then(|whole| Yaml::from(&whole).read::<T>().err()) {
            Some(misfit) => anyhow!("{misfit} at line {} column {}", terse.line(), terse.column()),
            None if terse.is_eof() => anyhow!("the file is cut off: {terse}"),
            None => terse.into(),
        }
    })
}

/// The entries of a command's reply, of several pages of one, or of the bare list that a query leaves.
pub fn json_entries(text: &str, lists: &[&str]) -> Result<Vec<Value>> {
    let mut entries = Vec::new();
    for page in serde_json::Deserializer::from_str(text).into_iter() {
        let page =
            page.map_err(|error| anyhow!("{}{error}", if error.is_eof() { "the file is cut off: " } else { "" }))?;
        entries.extend(entries_of_page(page, lists)?);
    }
    Ok(entries)
}

/// `lists` are the keys under which a page may have them.
pub fn entries_of_page(mut page: Value, lists: &[&str]) -> Result<Vec<Value>> {
    let list = lists.iter().find_map(|list| page.get_mut(list).map(Value::take));
    match list.unwrap_or(page) {
        Value::Array(entries) => Ok(entries),
        _ => Err(anyhow!("expected a list of {}", lists.join(" or "))),
    }
}
