//! The YAML shapes that the language is built from.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer, StrDeserializer};
use serde::de::{DeserializeOwned, DeserializeSeed, Error, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};
use serde_saphyr::Spanned;

use crate::Verdict;
use crate::diagnostic::Fault;

/// A list, whose brackets may be left out around a single item.
#[derive(Debug, Clone, PartialEq)]
pub struct List<T>(pub Vec<T>);

/// A map that remembers where each key was written.
#[derive(Debug, Clone)]
pub struct Entries<K, V>(pub Vec<(Spanned<K>, V)>);

/// An entry, or just a verdict in its place.
#[derive(Debug)]
pub(crate) enum OrVerdict<T> {
    Entry(T),
    Verdict(Verdict),
}

/// The keys of `T` that one layer sets, so that a later layer leaves the others alone.
#[derive(Debug)]
pub(crate) struct Partial<T>(pub Map<String, Value>, PhantomData<T>);

/// For a key that may be absent but not empty: an empty `when` or `allow` must not mean "always".
pub(crate) fn filled<'de, D: Deserializer<'de>, T: Deserialize<'de>>(input: D) -> Result<Option<T>, D::Error> {
    let empty = || D::Error::custom(Fault::new("this key has no value").help("give it one, or remove the key"));
    Option::<T>::deserialize(input)?.ok_or_else(empty).map(Some)
}

impl<T> Default for List<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Deref for List<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for List<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        struct Items<T>(PhantomData<T>);
        impl<'de, T: Deserialize<'de>> Visitor<'de> for Items<T> {
            type Value = Vec<T>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("text, or a list in [brackets]")
            }

            fn visit_str<E: Error>(self, text: &str) -> Result<Vec<T>, E> {
                Ok(vec![T::deserialize(StrDeserializer::new(text))?])
            }

            fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Vec<T>, A::Error> {
                Vec::deserialize(SeqAccessDeserializer::new(items))
            }
        }
        input.deserialize_any(Items(PhantomData)).map(Self)
    }
}

impl<K, V> Default for Entries<K, V> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<K, V> Entries<K, V> {
    pub fn iter(&self) -> impl Iterator<Item = (&K, &V)> {
        self.0.iter().map(|(key, value)| (&key.value, value))
    }
}

impl<'de, K: Deserialize<'de>, V: Deserialize<'de>> Deserialize<'de> for Entries<K, V> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        struct Pairs<K, V>(PhantomData<(K, V)>);
        impl<'de, K: Deserialize<'de>, V: Deserialize<'de>> Visitor<'de> for Pairs<K, V> {
            type Value = Entries<K, V>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("lines of the form `name: …`")
            }

            // What is left of a section whose lines were all commented out.
            fn visit_unit<E: Error>(self) -> Result<Self::Value, E> {
                Ok(Entries::default())
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
                std::iter::from_fn(|| map.next_entry().transpose()).collect::<Result<_, _>>().map(Entries)
            }
        }
        input.deserialize_any(Pairs(PhantomData))
    }
}

impl<'de, T: Deserialize<'de> + Default> Deserialize<'de> for OrVerdict<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        struct Either<T>(PhantomData<T>);
        impl<'de, T: Deserialize<'de> + Default> Visitor<'de> for Either<T> {
            type Value = OrVerdict<T>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("settings, or a verdict such as `deny`")
            }

            fn visit_unit<E: Error>(self) -> Result<Self::Value, E> {
                Ok(OrVerdict::Entry(T::default()))
            }

            fn visit_str<E: Error>(self, text: &str) -> Result<Self::Value, E> {
                Verdict::deserialize(StrDeserializer::new(text)).map(OrVerdict::Verdict)
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
                T::deserialize(MapAccessDeserializer::new(map)).map(OrVerdict::Entry)
            }
        }
        input.deserialize_any(Either(PhantomData))
    }
}

impl<T> Default for Partial<T> {
    fn default() -> Self {
        Self(Map::new(), PhantomData)
    }
}

impl<'de, T: DeserializeOwned> Deserialize<'de> for Partial<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        struct Keys<T>(Partial<T>);
        impl<'de, T: DeserializeOwned> Visitor<'de> for Keys<T> {
            type Value = Partial<T>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("settings")
            }

            fn visit_unit<E: Error>(self) -> Result<Self::Value, E> {
                Ok(self.0)
            }

            fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self::Value, A::Error> {
                while let Some(key) = map.next_key()? {
                    map.next_value_seed(Setting(&mut self.0, key))?;
                }
                Ok(self.0)
            }
        }
        input.deserialize_any(Keys(Partial::default()))
    }
}

/// Reads the value of one key and checks it at once, so that an error points at its own line.
struct Setting<'a, T>(&'a mut Partial<T>, String);

impl<'de, T: DeserializeOwned> DeserializeSeed<'de> for Setting<'_, T> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<(), D::Error> {
        let Self(Partial(keys, _), key) = self;
        keys.insert(key, Value::deserialize(input)?);
        T::deserialize(&*keys).map(drop).map_err(D::Error::custom)
    }
}

macro_rules! inline_schema {
    ($shape:ty, [$($parameters:tt)*], |$generator:ident| $schema:expr) => {
        impl<$($parameters)*> JsonSchema for $shape {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> Cow<'static, str> {
                std::any::type_name::<Self>().into()
            }

            fn json_schema($generator: &mut SchemaGenerator) -> Schema {
                $schema
            }
        }
    };
}

inline_schema!(List<T>, [T: JsonSchema], |schemas| {
    json_schema!({ "anyOf": [schemas.subschema_for::<T>(), schemas.subschema_for::<Vec<T>>()] })
});
inline_schema!(Entries<K, V>, [K, V: JsonSchema], |schemas| {
    json_schema!({ "type": ["object", "null"], "additionalProperties": schemas.subschema_for::<V>() })
});
inline_schema!(OrVerdict<T>, [T: JsonSchema], |schemas| {
    json_schema!({ "anyOf": [schemas.subschema_for::<T>(), schemas.subschema_for::<Verdict>(), { "type": "null" }] })
});
inline_schema!(Partial<T>, [T: JsonSchema], |schemas| schemas.subschema_for::<T>());
