//! From text to a tree of commands.
//!
//! As in the POSIX description, tokens come first (`tokens`, `words`) and the grammar is applied to them (`grammar`).
//! tree-sitter-bash supplies the grammar but never sees a word, because its own tokens differ from the shell's without
//! reporting an error: it splits a word at a line continuation, runs past the end of `$'\\'`, and misses backticks in
//! here-documents. Each of those would hide a command.

mod grammar;
mod tokens;
mod words;

use std::cell::OnceCell;
use std::rc::Rc;

pub use words::unescape;

/// Parses `text`. Even with a flaw, the script holds every command that could be made out.
pub fn parse(text: &str, nesting: usize) -> (Script, Option<Flaw>) {
    let mut lexer = tokens::Lexer::new(text, nesting);
    let script = lexer.script(None);
    (script, lexer.flaw)
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Flaw {
    Syntax,
    /// Shells disagree on where a piece ends, so what follows may be a command to one and data to another.
    Ambiguous,
    /// Too deep, or too many words.
    Limit,
}

pub type Script = Vec<Pipeline>;

#[derive(Debug)]
pub struct Pipeline {
    pub stages: Vec<Command>,
    /// What joins it to the next one.
    pub joint: Joint,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Joint {
    Then,
    And,
    Or,
    Background,
}

#[derive(Debug)]
pub struct Command {
    pub form: Form,
    pub redirects: Vec<Redirect>,
}

#[derive(Debug)]
pub enum Form {
    /// Assignments, a program and its arguments.
    Simple(Vec<Word>),
    /// Words that are expanded and not run: `[[ … ]]`, `(( … ))` and the patterns of a `case`.
    Test(Vec<Word>),
    Block(Block, Script),
    Function(String, Rc<Command>),
}

#[derive(Debug)]
pub enum Block {
    Subshell,
    Group,
    If,
    While,
    For(String, Vec<Word>),
    Case(Word),
}

#[derive(Debug)]
pub enum Redirect {
    Input(Word),
    Output {
        target: Word,
        appends: bool,
        errors_only: bool,
    },
    /// A here-document or here-string. A document's text comes later in the source than its command.
    Text(Rc<OnceCell<Word>>),
}

pub type Word = Vec<Part>;

#[derive(Debug)]
pub enum Part {
    Text {
        text: String,
        quoted: bool,
    },
    /// `modifier` is whatever follows the name inside `${…}`.
    Variable {
        name: String,
        modifier: Word,
        quoted: bool,
    },
    Substitution {
        script: Script,
        quoted: bool,
    },
    /// `<(…)`, or `>(…)` if it `consumes`.
    Process {
        script: Script,
        consumes: bool,
    },
    Arithmetic(Word),
    /// The inside of an extended pattern such as `!(…)`.
    Alternatives(Word),
    Array(Vec<Word>),
}

/// The text of a word that has nothing to expand.
pub fn literal(word: &[Part]) -> Option<String> {
    word.iter().map(|part| if let Part::Text { text, .. } = part { Some(text.as_str()) } else { None }).collect()
}

/// The name that a word of the form `NAME=…`, `NAME+=…` or `NAME[1]=…` assigns to.
pub fn assigned_name(word: &[Part]) -> Option<&str> {
    let Some(Part::Text { text, quoted: false }) = word.first() else { return None };
    let end = text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|&end| end > 0)?;
    let closes_index = |part: &Part| matches!(part, Part::Text { text, quoted: false } if text.contains("]="));
    let rest = &text[end..];
    let assigns =
        rest.starts_with('=') || rest.starts_with("+=") || (rest.starts_with('[') && word.iter().any(closes_index));
    assigns.then(|| &text[..end])
}
