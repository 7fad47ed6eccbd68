//! A digest of the fields of a pod template that nothing reads, such as `env`: a change to any of them is a rollout.
//!
//! It is taken as the template streams by, from whatever its types skip. There is one part for each value that a merge
//! patch can replace, so that a patch and the patch that undoes it give the first digest again.
//!
//! Upstream, for the defaults: kubernetes/kubernetes, pkg/apis/core/v1/defaults.go.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt;

use serde::de::value::StrDeserializer;
use serde::de::{DeserializeSeed, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::{Name, PodTemplate, Quantity, Sym, fingerprint, stir};

/// Names a part by the keys that lead to it, with 16 bits for each of the first four. A list is one part.
#[derive(Clone, Copy, Default)]
struct Part {
    id: u64,
    depth: u32,
    is_whole: bool,
}

impl Part {
    fn below(self, key_hash: u64) -> Self {
        if self.is_whole {
            return self;
        }
        let depth = self.depth + 1;
        Self { id: self.id | (key_hash >> 48).max(1) << (64 - 16 * depth), depth, is_whole: depth == 4 }
    }

    fn contains(self, id: u64) -> bool {
        (id ^ self.id).leading_zeros() >= 16 * self.depth
    }
}

/// The hash of each part. It travels in an annotation of the template.
#[derive(Default)]
struct Digest(BTreeMap<u64, u64>);

impl Digest {
    /// What `scrub` has put in its place still tells templates apart.
    fn of(template: &PodTemplate) -> Self {
        let Some(text) = template.metadata.annotations().unread_fields else { return Self::default() };
        let part = |part: &str| {
            let (id, hash) = part.split_once(':')?;
            Some((u64::from_str_radix(id, 16).ok()?, u64::from_str_radix(hash, 16).ok()?))
        };
        Self(text.split(',').map(part).collect::<Option<_>>().unwrap_or_else(|| [(0, fingerprint(&text))].into()))
    }

    fn write_to(&self, template: &mut PodTemplate) {
        let parts = Vec::from_iter(self.0.iter().map(|(id, hash)| format!("{id:x}:{hash:x}")));
        template.metadata.annotations_mut().unread_fields = Sym::new(&parts.join(",")).non_empty();
    }

    fn forget(&mut self, part: Part, patch: &Value) {
        match patch {
            Value::Object(fields) => {
                for (key, change) in fields {
                    self.forget(part.below(fingerprint(field_name(key))), change);
                }
            }
            _ => self.0.retain(|&id, _| !part.contains(id)),
        }
    }
}

impl PodTemplate {
    /// Takes out of the digest what a merge patch to this template replaces or removes.
    pub(super) fn forget_overwritten(&mut self, patch: &Value) {
        let mut digest = Digest::of(self);
        let before = digest.0.len();
        digest.forget(Part::default(), patch);
        if digest.0.len() != before {
            digest.write_to(self);
        }
    }

    pub(super) fn with_digest<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let scalars = RefCell::default();
        let root = Place { scalars: &scalars, key: "", path: 0, part: Part::default() };
        let mut template = Self::deserialize(Watched(deserializer, root))?;
        let mut scalars = scalars.take();
        for (list, containers) in
            [("containers", &template.spec.containers), ("initContainers", &template.spec.init_containers)]
        {
            for (index, container) in containers.iter().enumerate() {
                let policy = root.field("spec").field(list).item(index).field("imagePullPolicy");
                let implied = policy.scalar(default_pull_policy(&container.image));
                scalars.retain(|&scalar| scalar != implied);
            }
        }
        if !scalars.is_empty() {
            scalars.sort_unstable();
            scalars.dedup();
            let mut digest = Digest::of(&template);
            for part in scalars.chunk_by(|one, other| one.0 == other.0) {
                digest.0.insert(part[0].0, part.iter().fold(0, |hash, scalar| stir(hash, scalar.1)));
            }
            digest.write_to(&mut template);
        }
        Ok(template)
    }
}

/// The API server copies either of these two fields into the other.
fn field_name(key: &str) -> &str {
    if key == "serviceAccount" { "serviceAccountName" } else { key }
}

fn default_pull_policy(image: &str) -> &'static str {
    let name = image.split('@').next().unwrap_or_default();
    let is_latest = match name.rsplit('/').next().unwrap_or_default().split_once(':') {
        Some((_, tag)) => tag == "latest",
        None => name == image,
    };
    if is_latest { "Always" } else { "IfNotPresent" }
}

/// Whether the API server stores the same template without this value.
fn is_implied(key: &str, value: &str) -> bool {
    let implied = match key {
        "dnsPolicy" => "ClusterFirst",
        "restartPolicy" => "Always",
        "terminationMessagePath" => "/dev/termination-log",
        "terminationMessagePolicy" => "File",
        "timeoutSeconds" | "successThreshold" => "1",
        "periodSeconds" => "10",
        "failureThreshold" => "3",
        "scheme" => "HTTP",
        "path" => "/",
        "apiVersion" => "v1",
        "defaultMode" => "420",
        "expirationSeconds" => "3600",
        "iscsiInterface" => "default",
        "cachingMode" => "ReadWrite",
        "fsType" => "ext4",
        "initialDelaySeconds" | "divisor" | "partition" => "0",
        "readOnly" | "stdin" | "stdinOnce" | "tty" | "hostPID" | "hostIPC" => "false",
        _ => "",
    };
    value == implied || value.is_empty()
}

/// Where in the template a value is.
#[derive(Clone, Copy)]
struct Place<'a> {
    /// The part and the hash of each scalar that was skipped.
    scalars: &'a RefCell<Vec<(u64, u64)>>,
    key: &'a str,
    path: u64,
    part: Part,
}

impl<'a> Place<'a> {
    fn field(self, key: &'a str) -> Self {
        let hash = fingerprint(field_name(key));
        Self { key, path: stir(self.path, hash), part: self.part.below(hash), ..self }
    }

    fn item(self, index: usize) -> Self {
        Self { path: stir(self.path, index as u64), part: Part { is_whole: true, ..self.part }, ..self }
    }

    fn scalar(self, text: &str) -> (u64, u64) {
        (self.part.id, stir(self.path, fingerprint(text)))
    }

    fn note(self, text: &str) {
        // The API server rewrites amounts, and file modes that a manifest has in octal.
        let rewritten = match self.key {
            "sizeLimit" | "divisor" => text.parse::<Quantity>().ok().map(|amount| amount.to_string()),
            "defaultMode" | "mode" if text.starts_with('0') => {
                u32::from_str_radix(text, 8).ok().map(|mode| mode.to_string())
            }
            _ => None,
        };
        let text = rewritten.as_deref().unwrap_or(text);
        if !is_implied(self.key, text) {
            self.scalars.borrow_mut().push(self.scalar(text));
        }
    }
}

macro_rules! as_text {
    ($($method:ident($type:ty)),*) => {$(
        fn $method<E: Error>(self, value: $type) -> Result<(), E> {
            self.visit_str(&compact_str::format_compact!("{value}"))
        }
    )*};
}

/// Takes in a value that is skipped.
impl<'de> Visitor<'de> for Place<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    as_text!(visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64));

    fn visit_str<E: Error>(self, text: &str) -> Result<(), E> {
        self.note(text);
        Ok(())
    }

    fn visit_unit<E: Error>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<(), A::Error> {
        Watched(IgnoredAny, self).visit_seq(items).map(drop)
    }

    fn visit_map<A: MapAccess<'de>>(self, fields: A) -> Result<(), A::Error> {
        Watched(IgnoredAny, self).visit_map(fields).map(drop)
    }
}

/// A deserializer, visitor or seed that keeps its place through structs, lists and options.
struct Watched<'a, T>(T, Place<'a>);

macro_rules! forward {
    ($wrap:expr; $($method:ident($($argument:ident: $type:ty),*)),*) => {$(
        fn $method<V: Visitor<'de>>(self, $($argument: $type,)* visitor: V) -> Result<V::Value, D::Error> {
            self.0.$method($($argument,)* $wrap(visitor, self.1))
        }
    )*};
}

fn unwatched<V>(visitor: V, _: Place) -> V {
    visitor
}

impl<'de, D: Deserializer<'de>> Deserializer<'de> for Watched<'_, D> {
    type Error = D::Error;

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, D::Error> {
        self.0.deserialize_any(self.1)?;
        visitor.visit_unit()
    }

    /// A hook's command is read, and then dropped all the same.
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, D::Error> {
        if self.1.key != "command" {
            return self.0.deserialize_any(visitor);
        }
        let word = Sym::deserialize(self.0)?;
        self.1.note(&word);
        visitor.visit_str(&word)
    }

    forward!(Watched; deserialize_struct(name: &'static str, fields: &'static [&'static str]), deserialize_seq(),
        deserialize_option());
    forward!(unwatched; deserialize_bool(), deserialize_i8(), deserialize_i16(), deserialize_i32(),
        deserialize_i64(), deserialize_u8(), deserialize_u16(), deserialize_u32(), deserialize_u64(), deserialize_f32(),
        deserialize_f64(), deserialize_char(), deserialize_str(), deserialize_string(), deserialize_bytes(),
        deserialize_byte_buf(), deserialize_unit(), deserialize_map(), deserialize_identifier(),
        deserialize_unit_struct(name: &'static str), deserialize_newtype_struct(name: &'static str),
        deserialize_tuple(length: usize), deserialize_tuple_struct(name: &'static str, length: usize),
        deserialize_enum(name: &'static str, variants: &'static [&'static str]));
}

impl<'de, S: DeserializeSeed<'de>> DeserializeSeed<'de> for Watched<'_, S> {
    type Value = S::Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<S::Value, D::Error> {
        self.0.deserialize(Watched(deserializer, self.1))
    }
}

impl<'de, V: Visitor<'de>> Visitor<'de> for Watched<'_, V> {
    type Value = V::Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.expecting(f)
    }

    fn visit_none<E: Error>(self) -> Result<V::Value, E> {
        self.0.visit_none()
    }

    fn visit_unit<E: Error>(self) -> Result<V::Value, E> {
        self.0.visit_unit()
    }

    fn visit_some<D: Deserializer<'de>>(self, deserializer: D) -> Result<V::Value, D::Error> {
        self.0.visit_some(Watched(deserializer, self.1))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<V::Value, A::Error> {
        self.0.visit_seq(WatchedItems { items, place: self.1, index: 0 })
    }

    fn visit_map<A: MapAccess<'de>>(self, fields: A) -> Result<V::Value, A::Error> {
        self.0.visit_map(WatchedFields { fields, place: self.1, key: Name::default() })
    }
}

struct WatchedItems<'a, A> {
    items: A,
    place: Place<'a>,
    index: usize,
}

impl<'de, A: SeqAccess<'de>> SeqAccess<'de> for WatchedItems<'_, A> {
    type Error = A::Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, A::Error> {
        let place = self.place.item(self.index);
        self.index += 1;
        self.items.next_element_seed(Watched(seed, place))
    }
}

struct WatchedFields<'a, A> {
    fields: A,
    place: Place<'a>,
    key: Name,
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for WatchedFields<'_, A> {
    type Error = A::Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, A::Error> {
        let Some(key) = self.fields.next_key()? else { return Ok(None) };
        self.key = key;
        seed.deserialize(StrDeserializer::new(&self.key)).map(Some)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, A::Error> {
        self.fields.next_value_seed(Watched(seed, self.place.field(&self.key)))
    }
}
