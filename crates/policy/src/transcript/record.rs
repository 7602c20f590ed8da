//! Stands between a type and a deserializer, and writes down what passes.

use std::cell::RefCell;
use std::fmt;

use serde::de::{DeserializeSeed, EnumAccess, Error, MapAccess, SeqAccess, VariantAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::{Question, Step, questions};

/// A value, and the transcript of reading it.
pub(crate) struct Recorded<T>(pub T, pub Vec<u8>);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Recorded<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let notes = Notes::default();
        let value = T::deserialize(Tapped(input, &notes))?;
        Ok(Self(value, notes.0.into_inner()))
    }
}

#[derive(Default)]
struct Notes(RefCell<Vec<u8>>);

impl Notes {
    fn add<E: Error>(&self, step: &Step<'_>) -> Result<(), E> {
        postcard::to_io(step, &mut *self.0.borrow_mut()).map(drop).map_err(E::custom)
    }

    fn end_unless<T, E: Error>(&self, item: Option<T>) -> Result<Option<T>, E> {
        item.map_or_else(|| self.add(&Step::End).map(|()| None), |item| Ok(Some(item)))
    }
}

/// Any of serde's parties. All that it hands on is tapped too.
struct Tapped<'n, T>(T, &'n Notes);

macro_rules! ask {
    ($($question:ident $method:ident($($parameter:ident: $type:ty),*)),*) => {$(
        fn $method<V: Visitor<'de>>(self, $($parameter: $type,)* visitor: V) -> Result<V::Value, D::Error> {
            self.1.add::<D::Error>(&Step::Asked(Question::$question))?;
            self.0.$method($($parameter,)* Tapped(visitor, self.1))
        }
    )*};
}

impl<'de, D: Deserializer<'de>> Deserializer<'de> for Tapped<'_, D> {
    type Error = D::Error;

    questions!(ask);
}

macro_rules! answer {
    ($($method:ident($($value:ident: $type:ty)?) $step:ident),*) => {$(
        fn $method<E: Error>(self $(, $value: $type)?) -> Result<V::Value, E> {
            self.1.add::<E>(&Step::$step$(($value))?)?;
            self.0.$method($($value)?)
        }
    )*};
}

macro_rules! answer_in_parts {
    ($($method:ident($access:ident) $step:ident),*) => {$(
        fn $method<A: $access<'de>>(self, parts: A) -> Result<V::Value, A::Error> {
            self.1.add::<A::Error>(&Step::$step)?;
            self.0.$method(Tapped(parts, self.1))
        }
    )*};
}

impl<'de, V: Visitor<'de>> Visitor<'de> for Tapped<'_, V> {
    type Value = V::Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.expecting(f)
    }

    answer! {
        visit_bool(value: bool) Bool, visit_i64(value: i64) Signed, visit_u64(value: u64) Unsigned,
        visit_f64(value: f64) Float, visit_str(value: &str) Text, visit_unit() Unit, visit_none() None
    }

    answer_in_parts! {
        visit_some(Deserializer) Some, visit_newtype_struct(Deserializer) Newtype, visit_seq(SeqAccess) List,
        visit_map(MapAccess) Map, visit_enum(EnumAccess) Enum
    }
}

impl<'de, S: DeserializeSeed<'de>> DeserializeSeed<'de> for Tapped<'_, S> {
    type Value = S::Value;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<S::Value, D::Error> {
        self.0.deserialize(Tapped(input, self.1))
    }
}

impl<'de, A: SeqAccess<'de>> SeqAccess<'de> for Tapped<'_, A> {
    type Error = A::Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, A::Error> {
        self.1.end_unless(self.0.next_element_seed(Tapped(seed, self.1))?)
    }
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for Tapped<'_, A> {
    type Error = A::Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, A::Error> {
        self.1.end_unless(self.0.next_key_seed(Tapped(seed, self.1))?)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, A::Error> {
        self.0.next_value_seed(Tapped(seed, self.1))
    }
}

impl<'de, 'n, A: EnumAccess<'de>> EnumAccess<'de> for Tapped<'n, A> {
    type Error = A::Error;
    type Variant = Tapped<'n, A::Variant>;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Self::Variant), A::Error> {
        let (name, content) = self.0.variant_seed(Tapped(seed, self.1))?;
        Ok((name, Tapped(content, self.1)))
    }
}

impl<'de, A: VariantAccess<'de>> VariantAccess<'de> for Tapped<'_, A> {
    type Error = A::Error;

    fn unit_variant(self) -> Result<(), A::Error> {
        self.0.unit_variant()
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, A::Error> {
        self.0.newtype_variant_seed(Tapped(seed, self.1))
    }

    fn tuple_variant<V: Visitor<'de>>(self, length: usize, visitor: V) -> Result<V::Value, A::Error> {
        self.0.tuple_variant(length, Tapped(visitor, self.1))
    }

    fn struct_variant<V: Visitor<'de>>(self, keys: &'static [&'static str], visitor: V) -> Result<V::Value, A::Error> {
        self.0.struct_variant(keys, Tapped(visitor, self.1))
    }
}
