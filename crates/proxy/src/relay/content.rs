//! Finds the text in a server's message that can reach the model, and puts the screened text back.

use std::borrow::Cow;
use std::collections::HashSet;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use callgate_detect::content::is_plain_word;
use callgate_engine::conduct::Conduct;
use callgate_engine::screen::Part;
use callgate_gate::{Gate, Output, Refusal, Server, Ticket};
use callgate_protocol::{Edits, Json};

/// Values that the client only hands back, and that must not change by a byte.
const HANDLES: [&str; 6] = ["requestState", "nextCursor", "taskId", "progressToken", "requestId", "elicitationId"];
/// The protocol's own short words.
const KEYWORDS: [&str; 9] =
    ["type", "mimeType", "resultType", "cacheScope", "role", "status", "method", "createdAt", "lastUpdatedAt"];
const LONGEST_KEYWORD: usize = 32;
/// The error code that carries sign-in links.
const SIGN_IN_NEEDED: &str = "-32042";

/// Everything is taken for text unless it is known not to be, so a new field is screened from the start.
#[derive(Default)]
pub struct Content<'d> {
    pieces: Vec<Piece<'d>>,
    structured: Option<Json<'d>>,
    is_error: bool,
    /// Where each form starts.
    forms: HashSet<usize>,
}

struct Piece<'d> {
    place: Json<'d>,
    form: Form,
    text: Cow<'d, str>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    Prose,
    /// The source of a JSON value.
    Json,
    /// A file in base64 that turned out to be text.
    Blob,
}

impl<'d> Content<'d> {
    pub fn of(body: Json<'d>) -> Self {
        let mut content = Self { is_error: body.get("isError").is_some_and(Json::is_true), ..Self::default() };
        // Forms are for the person, and their sign-in links must work.
        let wants_input = [body.text("resultType"), body.text("status")].contains(&Some("input_required"));
        let requests = body.get("inputRequests").filter(|_| wants_input).into_iter().flat_map(Json::members);
        let forms =
            requests.map(|(_, request)| request).filter(|request| request.text("method") == Some("elicitation/create"));
        let links = body.get("data").filter(|_| body.get("code").is_some_and(|code| code.source() == SIGN_IN_NEEDED));
        content.forms =
            forms.chain(links.and_then(|data| data.get("elicitations"))).map(|form| form.span().start).collect();
        content.collect("", body);
        content
    }

    pub fn is_empty(&self) -> bool {
        self.pieces.is_empty()
    }

    fn collect(&mut self, key: &str, value: Json<'d>) {
        let mut add = |form, text| self.pieces.push(Piece { place: value, form, text });
        match (key, value.as_str()) {
            ("structuredContent", _) => {
                add(Form::Json, value.source().into());
                self.structured.get_or_insert(value);
            }
            (_, None) if self.forms.contains(&value.span().start) => {}
            (_, None) => {
                let is_media = matches!(value.text("type"), Some("image" | "audio"));
                value.items().for_each(|item| self.collect(key, item));
                for (name, member) in value.entries() {
                    let key = name.as_str().unwrap_or_default();
                    if !is_field_name(key) {
                        self.collect("", name);
                    }
                    if !(is_media && key == "data") {
                        self.collect(key, member);
                    }
                }
            }
            ("text" | "message", Some(text)) => add(Form::Prose, text.into()),
            ("blob", Some(blob)) => match STANDARD.decode(blob).map(String::from_utf8) {
                Ok(Ok(text)) => add(Form::Blob, text.into()),
                Ok(Err(_binary)) => {}
                Err(_) => add(Form::Json, value.source().into()),
            },
            (_, Some(text)) if HANDLES.contains(&key) || (KEYWORDS.contains(&key) && text.len() <= LONGEST_KEYWORD) => {
            }
            (_, Some(_)) => add(Form::Json, value.source().into()),
        }
    }

    /// Passes the content through the gate. `interim` says that its call goes on.
    pub fn screen(
        &self,
        gate: &Gate,
        ticket: &Ticket,
        watched: Option<(&Server, &Conduct)>,
        failed: bool,
        interim: bool,
    ) -> Result<Edits, Refusal> {
        let parts: Vec<_> =
            self.pieces.iter().map(|piece| Part { text: &piece.text, json: piece.form == Form::Json }).collect();
        let structured = self.structured.map(|value| move || value.to_value());
        let structured = structured.as_ref().map(|make| make as _);
        let output =
            Output { parts: &parts, structured, failed: failed || self.is_error, interim, ..Output::default() };
        let given = watched.map(|(server, conduct)| server.review(ticket, conduct, output)).unwrap_or_default();
        let changed =
            gate.screen(ticket, Output { given: &given, conduct: watched.map(|(_, conduct)| conduct), ..output })?;
        Ok(self.edits(changed))
    }

    /// Only masks secrets.
    pub(super) fn mask(&self, gate: &Gate) -> Edits {
        let mut edits = Edits::default();
        for piece in self.pieces.iter().filter(|piece| piece.form != Form::Blob) {
            if let Some(Cow::Owned(masked)) = piece.place.as_str().map(|text| gate.mask(text)) {
                edits.replace_text(piece.place, &masked);
            }
        }
        edits
    }

    fn edits(&self, changed: Vec<Option<String>>) -> Edits {
        let mut edits = Edits::default();
        for (piece, text) in self.pieces.iter().zip(changed).filter_map(|(piece, text)| Some((piece, text?))) {
            match piece.form {
                Form::Prose => edits.replace_text(piece.place, &text),
                Form::Json => edits.replace(piece.place, text),
                Form::Blob => edits.replace_text(piece.place, &STANDARD.encode(text)),
            }
        }
        edits
    }
}

fn is_field_name(key: &str) -> bool {
    is_plain_word(key.strip_prefix("io.modelcontextprotocol/").unwrap_or(key))
}
