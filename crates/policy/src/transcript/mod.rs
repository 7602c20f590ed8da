//! Spares a short-lived process the reading of a large policy.
//!
//! A transcript holds each question that the policy's types put to the YAML reader, and its answer. Playing it back
//! builds the very same values, so the language needs no second format that could drift from the first. If the types
//! ask anything else, the playback fails and the text is read.

mod play;
mod record;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

pub(crate) use play::play;
pub(crate) use record::Recorded;

/// Keeps transcripts between processes. Whoever can change one can change the policy.
pub trait Transcripts {
    /// What was kept for exactly this `text` of `file`.
    fn find(&self, file: &str, text: &str) -> Option<Vec<u8>>;

    fn keep(&self, file: &str, text: &str, transcript: &[u8]);
}

#[derive(PartialEq, Serialize, Deserialize)]
enum Step<'a> {
    Asked(Question),
    Bool(bool),
    Signed(i64),
    Unsigned(u64),
    Float(f64),
    Text(&'a str),
    Unit,
    None,
    Some,
    Newtype,
    List,
    Map,
    Enum,
    /// A list or map has no more.
    End,
}

/// Passes each method of a deserializer to `$then`, with the parameters that come before its visitor.
macro_rules! questions {
    ($then:ident) => {
        $then! {
            Any deserialize_any(), Bool deserialize_bool(), Char deserialize_char(),
            I8 deserialize_i8(), I16 deserialize_i16(), I32 deserialize_i32(), I64 deserialize_i64(),
            U8 deserialize_u8(), U16 deserialize_u16(), U32 deserialize_u32(), U64 deserialize_u64(),
            I128 deserialize_i128(), U128 deserialize_u128(), F32 deserialize_f32(), F64 deserialize_f64(),
            Str deserialize_str(), String deserialize_string(), Identifier deserialize_identifier(),
            Bytes deserialize_bytes(), ByteBuf deserialize_byte_buf(), Ignored deserialize_ignored_any(),
            Option deserialize_option(), Unit deserialize_unit(), Seq deserialize_seq(), Map deserialize_map(),
            Tuple deserialize_tuple(_length: usize),
            UnitStruct deserialize_unit_struct(_name: &'static str),
            NewtypeStruct deserialize_newtype_struct(_name: &'static str),
            TupleStruct deserialize_tuple_struct(_name: &'static str, _length: usize),
            Struct deserialize_struct(_name: &'static str, _fields: &'static [&'static str]),
            Enum deserialize_enum(_name: &'static str, _variants: &'static [&'static str])
        }
    };
}
use questions;

macro_rules! declare {
    ($($question:ident $method:ident $parameters:tt),*) => {
        #[derive(PartialEq, Serialize, Deserialize)]
        enum Question { $($question),* }
    };
}
questions!(declare);
