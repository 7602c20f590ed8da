//! The JSON-RPC envelope.

use std::fmt;

use serde_json::Value;

use crate::Json;

/// A request's id. `1` and `1.0` are the same id, as they are to a JavaScript peer.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Id {
    Number(i128),
    Text(String),
}

impl Id {
    pub fn of(value: Json<'_>) -> Option<Self> {
        if let Some(text) = value.as_str() {
            return Some(Self::Text(text.into()));
        }
        let whole = |number: f64| (number.fract() == 0.0 && number.abs() < 9e15).then_some(number as i128);
        value.source().parse().ok().or_else(|| whole(value.source().parse().ok()?)).map(Self::Number)
    }

    /// The same digits with the other JSON type, which lenient peers take for this id.
    pub fn twin(&self) -> Option<Self> {
        match self {
            Self::Number(number) => Some(Self::Text(number.to_string())),
            Self::Text(text) => text.parse().ok().map(Self::Number),
        }
    }
}

/// Shows the id as JSON.
impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Text(text) => Value::from(text.as_str()).fmt(f),
        }
    }
}

/// Why valid JSON is not an acceptable message.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Invalid {
    #[error("it is not a JSON-RPC 2.0 object")]
    NotJsonRpc,
    /// Some peers match without regard to case, and would read a different message than we did.
    #[error("it spells `{0}` in another letter case")]
    OtherCase(&'static str),
    #[error("its id is neither a string nor an integer")]
    BadId,
    #[error("it must have exactly one of `method`, `result` and `error`")]
    Ambiguous,
}

/// A checked envelope.
#[derive(Debug, Clone)]
pub struct Message<'d> {
    pub json: Json<'d>,
    pub kind: Kind<'d>,
}

#[derive(Debug, Clone)]
pub enum Kind<'d> {
    /// A notification has no id.
    Request { id: Option<Id>, method: &'d str, params: Option<Json<'d>> },
    /// `body` is the result or the error. Only an error can lack an id.
    Response { id: Option<Id>, body: Json<'d>, failed: bool },
}

impl<'d> Message<'d> {
    pub fn read(json: Json<'d>) -> Result<Self, Invalid> {
        const KEYS: [&str; 6] = ["jsonrpc", "id", "method", "params", "result", "error"];
        let mut fields = [None; KEYS.len()];
        for (key, value) in json.members() {
            match KEYS.iter().position(|known| *known == key) {
                Some(index) => fields[index] = Some(value),
                None => reject_other_case([key], &KEYS)?,
            }
        }
        let [version, id, method, params, result, error] = fields;
        if version.and_then(Json::as_str) != Some("2.0") {
            return Err(Invalid::NotJsonRpc);
        }
        // Some libraries write the absent half of a response as null.
        let error = error.filter(|error| !error.is_null());
        let result = result.filter(|result| error.is_none() || !result.is_null());
        let id = id.filter(|id| error.is_none() || !id.is_null());
        let id = id.map(|id| Id::of(id).ok_or(Invalid::BadId)).transpose()?;
        let kind = match (method, result, error) {
            (Some(method), None, None) => {
                Kind::Request { id, method: method.as_str().ok_or(Invalid::NotJsonRpc)?, params }
            }
            (None, Some(_), None) if id.is_none() => return Err(Invalid::BadId),
            (None, Some(body), None) => Kind::Response { id, body, failed: false },
            (None, None, Some(body)) => Kind::Response { id, body, failed: true },
            _ => return Err(Invalid::Ambiguous),
        };
        Ok(Self { json, kind })
    }
}

/// Fails if one of `names` is a `reserved` word in another letter case.
pub fn reject_other_case<'a>(
    names: impl IntoIterator<Item = &'a str>,
    reserved: &[&'static str],
) -> Result<(), Invalid> {
    // Going through upper case also folds the long s and the dotless i.
    let fold = |character: char| character.to_uppercase().flat_map(char::to_lowercase);
    for name in names.into_iter().filter(|name| !reserved.contains(name)) {
        if let Some(word) = reserved.iter().find(|word| name.chars().flat_map(fold).eq(word.chars().flat_map(fold))) {
            return Err(Invalid::OtherCase(word));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Document;

    fn read(fields: &str) -> Result<(), Invalid> {
        let text = format!(r#"{{"jsonrpc":"2.0",{fields}}}"#);
        Message::read(Document::parse(text.as_bytes(), 8).unwrap().root()).map(drop)
    }

    #[test]
    fn accepts_each_kind_of_message() {
        for fields in [
            r#""id":1,"method":"m","extra":0"#,
            r#""method":"m""#,
            r#""id":"a","result":null"#,
            r#""id":2.0,"result":{},"error":null"#,
            r#""id":null,"error":{}"#,
        ] {
            assert_eq!(read(fields), Ok(()), "{fields}");
        }
    }

    #[test]
    fn refuses_what_two_readers_could_take_differently() {
        assert_eq!(read(r#""id":1,"method":"ping","Method":"tools/call""#), Err(Invalid::OtherCase("method")));
        assert_eq!(read(r#""id":1,"method":"m","paramſ":{}"#), Err(Invalid::OtherCase("params")));
        assert_eq!(read(r#""id":1,"method":"m","result":{}"#), Err(Invalid::Ambiguous));
        for id in ["null", "1.5", "[1]"] {
            assert_eq!(read(&format!(r#""id":{id},"method":"m""#)), Err(Invalid::BadId));
        }
    }
}
