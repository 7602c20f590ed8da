//! Messages that point into a policy file.

use std::fmt;

use serde::Serialize;
use serde_saphyr::{Error as YamlError, Location, UserMessageFormatter};

/// Serde carries an error as one string, so advice travels behind this mark.
const HELP_MARK: &str = " -- help: ";

const NEAR_MISS: &str = "did you mean";

/// Characters of the line that are shown on each side of the fault.
const SNIPPET_RADIUS: usize = 70;

/// Something wrong with a policy, with its place and a suggestion.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Diagnostic {
    pub file: String,
    /// From 1; 0 if it concerns the whole file.
    pub line: usize,
    pub column: usize,
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub help: Option<String>,
    /// The line, and a caret below the column.
    #[serde(skip)]
    snippet: Option<(String, usize)>,
}

/// Why a policy was rejected, with file, line and a suggestion.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct PolicyError(pub Box<Diagnostic>);

/// A fault whose place is known to the caller.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Fault {
    message: String,
    help: Option<String>,
}

/// A policy file, for pointing into.
#[derive(Clone, Copy)]
pub(crate) struct Source<'a> {
    pub file: &'a str,
    pub text: &'a str,
}

impl Fault {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), help: None }
    }

    pub(crate) fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    /// `word` is no `kind` among the `known` ones.
    pub(crate) fn unknown<'a>(kind: &str, word: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        Self { message: format!("unknown {kind} `{}`", shorten(word)), help: suggest(word, known) }
    }

    pub(crate) fn is_near_miss(&self) -> bool {
        self.help.as_ref().is_some_and(|help| help.starts_with(NEAR_MISS))
    }

    /// Reads a fault back from the message that serde made of it, or of its own.
    pub(crate) fn from_message(message: &str) -> Self {
        if let Some((message, help)) = message.split_once(HELP_MARK) {
            return Self::new(message).help(help);
        }
        let mut quoted = message.split('`').skip(1).step_by(2);
        match quoted.next() {
            Some(word) if message.starts_with("unknown field") => Self::unknown("key", word, quoted),
            Some(word) if message.starts_with("unknown variant") => Self::unknown("value", word, quoted),
            _ => Self::new(message),
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        self.help.iter().try_for_each(|help| write!(f, "{HELP_MARK}{help}"))
    }
}

impl<'a> Source<'a> {
    pub fn new(file: &'a str, text: &'a str) -> Self {
        Self { file, text: text.trim_start_matches('\u{feff}') }
    }

    /// `text` is that of the line `at`.
    pub fn locate(self, at: Option<Location>, text: Option<&str>, fault: Fault) -> Diagnostic {
        let (line, column) = at.map_or((0, 0), |at| (at.line() as usize, at.column() as usize));
        let snippet = text.map(|text| {
            let start = column.saturating_sub(SNIPPET_RADIUS);
            let shown = before_secrets(text).chars().skip(start).take(2 * SNIPPET_RADIUS);
            (shown.map(|c| if c.is_control() { ' ' } else { c }).collect(), column - start)
        });
        let (message, help) = (printable(&fault.message), fault.help.as_deref().map(printable));
        Diagnostic { file: self.file.into(), line, column, message, help, snippet }
    }

    pub fn reject(self, at: Option<Location>, fault: Fault) -> PolicyError {
        PolicyError(Box::new(self.locate(at, at.and_then(|at| self.line(at.line() as usize)), fault)))
    }

    pub fn reject_yaml(self, error: &YamlError) -> PolicyError {
        use serde_saphyr::MessageFormatter;
        let at = error.location();
        let mut fault = match error.original_error() {
            YamlError::SerdeUnknownField { field, expected, .. } => {
                Fault::unknown("key", field, expected.iter().copied())
            }
            YamlError::SerdeUnknownVariant { variant, expected, .. } => {
                Fault::unknown("value", variant, expected.iter().copied())
            }
            YamlError::SerdeMissingField { field, .. } => Fault::new(format!("the key `{field}` is missing")),
            other => Fault::from_message(&UserMessageFormatter.format_message(other)),
        };
        let line = at.and_then(|at| self.line(at.line() as usize)).unwrap_or_default();
        // Text pasted from a web page or a word processor looks right and is not.
        if line.contains(['\u{a0}', '“', '”', '‘', '’']) || fault.message.contains(r"\u{a0}") {
            fault = fault.help("replace no-break spaces and curly quotes here with plain ones");
        }
        fault.help = fault.help.or_else(|| yaml_trap(line).map(String::from));
        self.reject(at, fault)
    }

    fn line(self, number: usize) -> Option<&'a str> {
        self.text.lines().nth(number.checked_sub(1)?)
    }
}

/// `line` up to the first value that may be a receiver's secret: a hook tells the agent why a policy does not load.
fn before_secrets(line: &str) -> &str {
    let keys = ["secret", "token", "slack", "webhook"].into_iter().flat_map(|key| line.match_indices(key));
    let values =
        keys.filter_map(|(at, key)| line[at + key.len()..].trim_start_matches(['"', '\'', ' ']).strip_prefix(':'));
    &line[..line.len() - values.map(str::len).max().unwrap_or(0)]
}

/// Advice for a line that YAML reads otherwise than its author meant.
fn yaml_trap(line: &str) -> Option<&'static str> {
    let content = line.trim_start();
    let starts_value = |sign: char| {
        content.starts_with(sign) || [": ", "- ", "[", ", "].iter().any(|s| line.contains(&format!("{s}{sign}")))
    };
    if line[..line.len() - content.len()].contains('\t') {
        Some("indent with spaces; YAML does not allow tabs there")
    } else if starts_value('*') {
        Some("put a pattern that starts with `*` in quotes")
    } else if starts_value('!') || content.starts_with("when:") {
        Some("put the whole condition in single quotes")
    } else {
        None
    }
}

/// The nearest of the `known` words if one is near, else the first few.
fn suggest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<String> {
    const LISTED: usize = 30;
    let mut known: Vec<&str> = known.into_iter().collect();
    known.sort_unstable();
    known.dedup();
    let word = shorten(word).to_lowercase();
    let scored = known.iter().map(|name| (strsim::normalized_damerau_levenshtein(&word, &name.to_lowercase()), name));
    match scored.max_by(|a, b| a.0.total_cmp(&b.0))? {
        (likeness, nearest) if likeness >= 0.6 => Some(format!("{NEAR_MISS} `{nearest}`?")),
        _ => {
            let more = if known.len() > LISTED { ", …" } else { "" };
            known.truncate(LISTED);
            Some(format!("expected one of: {}{more}", known.join(", ")))
        }
    }
}

fn shorten(word: &str) -> &str {
    &word[..word.floor_char_boundary(100)]
}

/// A project's policy is someone else's text, and its errors reach a terminal.
fn printable(text: &str) -> String {
    text.chars().take(1000).map(|c| if c.is_control() { '\u{fffd}' } else { c }).collect()
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\n  --> {}", self.message, self.file)?;
        if self.line > 0 {
            write!(f, ":{}:{}", self.line, self.column)?;
        }
        if let Some((text, caret)) = &self.snippet {
            write!(f, "\n   | {text}\n   | {:>caret$}", "^")?;
        }
        self.help.iter().try_for_each(|help| write!(f, "\n  help: {help}"))
    }
}
