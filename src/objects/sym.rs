//! Interned text: label keys and values, namespaces, node and resource names.

use std::cell::Cell;
use std::cmp::Ordering;
use std::fmt;
use std::hash::BuildHasher;
use std::ops::Deref;

use rustc_hash::FxBuildHasher;
use serde::de::{self, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use ustr::Ustr;

/// Compares by pointer and orders by text, so no result depends on the order of interning.
/// The empty text, which every absent field has, is `None` and takes no look-up.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Sym(Option<Ustr>);

impl Sym {
    pub fn new(text: &str) -> Self {
        const SLOTS: usize = 2048;
        thread_local! {
            /// A dump repeats its words, and the shared table takes a lock.
            static RECENT: [Cell<Sym>; SLOTS] = const { [const { Cell::new(Sym(None)) }; SLOTS] };
        }
        RECENT.with(|recent| {
            let slot = &recent[FxBuildHasher.hash_one(text) as usize % SLOTS];
            if slot.get().as_str() != text {
                slot.set(Self((!text.is_empty()).then(|| Ustr::from(text))));
            }
            slot.get()
        })
    }

    pub fn as_str(self) -> &'static str {
        self.0.map_or("", |text| text.as_str())
    }

    /// One of 64 bits, for masks that may collide.
    pub fn bit(self) -> u64 {
        1 << (self.0.map_or(0, |text| text.precomputed_hash()) % 64)
    }

    pub fn non_empty(self) -> Option<Self> {
        self.0.map(|_| self)
    }
}

/// FNV-1a, which is the same on every platform and in every release.
pub fn fingerprint(text: &str) -> u64 {
    text.bytes().fold(0xcbf2_9ce4_8422_2325, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3))
}

/// The fingerprint of a value as JSON. Objects leave their defaults out, so it stays the same when they gain a field.
pub fn json_fingerprint(value: &impl serde::Serialize) -> u64 {
    fingerprint(&serde_json::to_string(value).expect("every map of ours has text for its keys"))
}

/// Stirs two numbers into one, to hash them, or to shuffle thousands of objects by a single draw.
pub fn stir(a: u64, b: u64) -> u64 {
    let wide = u128::from(a ^ 0x9e37_79b9_7f4a_7c15) * u128::from(b ^ 0xd1b5_4a32_d192_ed03);
    (wide >> 64) as u64 ^ wide as u64
}

impl Deref for Sym {
    type Target = str;

    fn deref(&self) -> &str {
        self.as_str()
    }
}

impl From<&str> for Sym {
    fn from(text: &str) -> Self {
        Self::new(text)
    }
}

impl PartialEq<&str> for Sym {
    fn eq(&self, other: &&str) -> bool {
        self.as_str() == *other
    }
}

impl Ord for Sym {
    fn cmp(&self, other: &Self) -> Ordering {
        if self == other { Ordering::Equal } else { self.as_str().cmp(other.as_str()) }
    }
}

impl PartialOrd for Sym {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for Sym {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(f)
    }
}

impl fmt::Debug for Sym {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(f)
    }
}

impl Serialize for Sym {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self)
    }
}

impl<'de> Deserialize<'de> for Sym {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        parse_scalar(deserializer, "text", |text| Ok(Self::new(text)))
    }
}

/// Hands any scalar to `parse` as text: people leave `cpu: 2` and `enabled: true` unquoted.
pub fn parse_scalar<'de, D: Deserializer<'de>, T>(
    deserializer: D,
    expecting: &'static str,
    parse: impl FnOnce(&str) -> Result<T, String>,
) -> Result<T, D::Error> {
    struct Scalar<F>(&'static str, F);

    impl<T, F: FnOnce(&str) -> Result<T, String>> Visitor<'_> for Scalar<F> {
        type Value = T;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str(self.0)
        }

        fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
            self.1(text).map_err(E::custom)
        }

        fn visit_bool<E: de::Error>(self, value: bool) -> Result<T, E> {
            self.visit_str(&value.to_string())
        }

        fn visit_i64<E: de::Error>(self, value: i64) -> Result<T, E> {
            self.visit_str(&value.to_string())
        }

        fn visit_u64<E: de::Error>(self, value: u64) -> Result<T, E> {
            self.visit_str(&value.to_string())
        }

        fn visit_f64<E: de::Error>(self, value: f64) -> Result<T, E> {
            self.visit_str(&value.to_string())
        }
    }

    deserializer.deserialize_any(Scalar(expecting, parse))
}

/// Serde for a type that is written as its `Display` and read by its `FromStr`.
macro_rules! scalar_serde {
    ($type:ty, $expecting:literal) => {
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                $crate::objects::parse_scalar(deserializer, $expecting, str::parse)
            }
        }

        $crate::objects::scalar_schema!($type, $expecting);
    };
}
pub(crate) use scalar_serde;

/// The JSON Schema of a type that `parse_scalar` reads.
macro_rules! scalar_schema {
    ($type:ty, $expecting:literal) => {
        impl schemars::JsonSchema for $type {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!({"type": ["string", "number"], "description": $expecting})
            }
        }
    };
}
pub(crate) use scalar_schema;

scalar_schema!(Sym, "a name");
