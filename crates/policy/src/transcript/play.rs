//! A deserializer that gives the answers of a transcript.

use serde::Deserializer;
use serde::de::value::Error;
use serde::de::{self, DeserializeOwned, DeserializeSeed, EnumAccess, MapAccess, SeqAccess, VariantAccess, Visitor};

use super::{Question, Step, questions};

/// `None` unless `T` asks exactly what was asked then.
pub(crate) fn play<T: DeserializeOwned>(transcript: &[u8]) -> Option<T> {
    let mut player = Player { next: None, rest: transcript };
    player.look_ahead();
    T::deserialize(&mut player).ok().filter(|_| player.next.is_none() && player.rest.is_empty())
}

struct Player<'de> {
    next: Option<Step<'de>>,
    rest: &'de [u8],
}

fn mismatch() -> Error {
    de::Error::custom("the transcript is of something else")
}

impl<'de> Player<'de> {
    fn advance(&mut self) -> Result<Step<'de>, Error> {
        let step = self.next.take().ok_or_else(mismatch)?;
        self.look_ahead();
        Ok(step)
    }

    fn look_ahead(&mut self) {
        if let Ok((next, rest)) = postcard::take_from_bytes(self.rest) {
            (self.next, self.rest) = (Some(next), rest);
        }
    }

    fn ask<V: Visitor<'de>>(&mut self, question: Question, visitor: V) -> Result<V::Value, Error> {
        if self.advance()? == Step::Asked(question) { self.answer(visitor) } else { Err(mismatch()) }
    }

    fn answer<V: Visitor<'de>>(&mut self, visitor: V) -> Result<V::Value, Error> {
        match self.advance()? {
            Step::Bool(value) => visitor.visit_bool(value),
            Step::Signed(value) => visitor.visit_i64(value),
            Step::Unsigned(value) => visitor.visit_u64(value),
            Step::Float(value) => visitor.visit_f64(value),
            Step::Text(value) => visitor.visit_str(value),
            Step::Unit => visitor.visit_unit(),
            Step::None => visitor.visit_none(),
            Step::Some => visitor.visit_some(self),
            Step::Newtype => visitor.visit_newtype_struct(self),
            Step::List => visitor.visit_seq(self),
            Step::Map => visitor.visit_map(self),
            Step::Enum => visitor.visit_enum(self),
            Step::Asked(_) | Step::End => Err(mismatch()),
        }
    }
}

macro_rules! ask {
    ($($question:ident $method:ident($($parameter:ident: $type:ty),*)),*) => {$(
        fn $method<V: Visitor<'de>>(self, $($parameter: $type,)* visitor: V) -> Result<V::Value, Error> {
            self.ask(Question::$question, visitor)
        }
    )*};
}

impl<'de> Deserializer<'de> for &mut Player<'de> {
    type Error = Error;

    questions!(ask);

    /// Tells a condition that it has been checked before.
    fn is_human_readable(&self) -> bool {
        false
    }
}

impl<'de> SeqAccess<'de> for Player<'de> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Error> {
        match self.next {
            Some(Step::End) => self.advance().map(|_| None),
            _ => seed.deserialize(self).map(Some),
        }
    }
}

impl<'de> MapAccess<'de> for Player<'de> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Error> {
        self.next_element_seed(seed)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Error> {
        seed.deserialize(self)
    }
}

impl<'de> EnumAccess<'de> for &mut Player<'de> {
    type Error = Error;
    type Variant = Self;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Self), Error> {
        Ok((seed.deserialize(&mut *self)?, self))
    }
}

impl<'de> VariantAccess<'de> for &mut Player<'de> {
    type Error = Error;

    fn unit_variant(self) -> Result<(), Error> {
        Ok(())
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, Error> {
        seed.deserialize(self)
    }

    fn tuple_variant<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value, Error> {
        self.answer(visitor)
    }

    fn struct_variant<V: Visitor<'de>>(self, _: &'static [&'static str], visitor: V) -> Result<V::Value, Error> {
        self.answer(visitor)
    }
}
