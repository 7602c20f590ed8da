//! Text that may be partly unknown, and where it came from.
//!
//! An unknown piece is written into the text itself, between Unicode noncharacters. It therefore survives being
//! sliced as an option, joined into a path or parsed again by a nested shell.

use std::rc::Rc;

/// Why a piece of text is unknown.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Hole {
    /// A variable from the environment, which may be empty.
    Unset,
    /// A variable that was checked not to be empty, or a number.
    Filled,
    /// The output of a program.
    Computed,
    /// The unchanged content of the files in the value's origin.
    Content,
}

const OPENERS: [char; 4] = ['\u{FDD0}', '\u{FDD1}', '\u{FDD2}', '\u{FDD3}'];
const CLOSER: char = '\u{FDD4}';
const MAX_FILES: usize = 16;

/// An argument, a variable or the data in a pipe.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Value {
    pub text: String,
    /// It stands for the paths that it matches.
    pub pattern: bool,
    pub origin: Origin,
}

/// What went into a value.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Origin {
    /// The host that it was downloaded from.
    pub download: Option<Rc<str>>,
    pub files: Vec<Rc<str>>,
    pub encoded: bool,
}

impl Origin {
    pub fn absorb(&mut self, other: &Self) {
        self.download = self.download.take().or_else(|| other.download.clone());
        self.encoded |= other.encoded;
        other.files.iter().for_each(|file| self.add_file(file.clone()));
    }

    pub fn add_file(&mut self, file: Rc<str>) {
        if self.files.len() < MAX_FILES && !self.files.contains(&file) {
            self.files.push(file);
        }
    }
}

impl Value {
    pub fn known(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    /// Text from outside, which must not be able to spell our own marks.
    pub fn from_input(text: &str) -> Self {
        let mut text = if text.is_ascii() {
            text.into()
        } else {
            text.replace(|c| ('\u{FDD0}'..='\u{FDEF}').contains(&c), "\u{FFFD}")
        };
        // Only a text that is CRLF throughout: elsewhere a carriage return is part of a word, as it is to the shell.
        if text.contains('\r') && text.matches("\r\n").count() == text.matches('\n').count() {
            text = text.replace("\\\r\n", "\\\r\r\n").replace("\r\n", "\n");
        }
        Self::known(if text.starts_with('\u{FEFF}') { text.split_off(3) } else { text })
    }

    pub fn hole(hole: Hole, name: &str) -> Self {
        Self::known(format!("{}{name}{CLOSER}", OPENERS[hole as usize]))
    }

    pub fn computed(origin: Origin) -> Self {
        Self { origin, ..Self::hole(Hole::Computed, "") }
    }

    /// Other text from the same source.
    pub fn with_text(&self, text: impl Into<String>) -> Self {
        Self { text: text.into(), pattern: self.pattern, origin: self.origin.clone() }
    }

    pub fn append(&mut self, other: &Self) {
        self.text.push_str(&other.text);
        self.pattern |= other.pattern;
        self.origin.absorb(&other.origin);
    }

    pub fn join<'a>(values: impl IntoIterator<Item = &'a Self>, separator: &str) -> Self {
        let mut joined = Self::default();
        for (index, value) in values.into_iter().enumerate() {
            joined.text.push_str(if index == 0 { "" } else { separator });
            joined.append(value);
        }
        joined
    }

    pub fn is_known(&self) -> bool {
        is_known(&self.text)
    }

    /// Whether it is nothing but the unchanged content of files.
    pub fn is_content(&self) -> bool {
        has(&self.text, Hole::Content)
            && fill(&self.text, |hole, _| if hole == Hole::Content { "" } else { "?" }).trim().is_empty()
    }

    /// The text for a person, with each unknown piece as `${NAME}`.
    pub fn shown(&self) -> String {
        fill(&self.text, |_, name| format!("${{{}}}", if name.is_empty() { "…" } else { name }))
    }
}

pub fn is_known(text: &str) -> bool {
    text.is_ascii() || !text.contains(OPENERS)
}

pub fn has(text: &str, hole: Hole) -> bool {
    text.contains(OPENERS[hole as usize])
}

pub fn starts_unknown(text: &str) -> bool {
    text.starts_with(OPENERS)
}

/// Replaces each unknown piece.
pub fn fill<T: AsRef<str>>(text: &str, filling: impl Fn(Hole, &str) -> T) -> String {
    if text.is_ascii() {
        return text.into();
    }
    let (mut filled, mut rest) = (String::new(), text);
    while let Some(start) = rest.find(OPENERS) {
        let (before, marked) = rest.split_at(start);
        let holes = [Hole::Unset, Hole::Filled, Hole::Computed];
        let hole = holes.into_iter().find(|&hole| marked.starts_with(OPENERS[hole as usize])).unwrap_or(Hole::Content);
        let inside = &marked[CLOSER.len_utf8()..];
        let (name, after) = inside.split_once(CLOSER).unwrap_or((inside, ""));
        filled.extend([before, filling(hole, name).as_ref()]);
        rest = after;
    }
    filled + rest
}

/// The last component of a path.
pub fn base_name(path: &str) -> &str {
    path.trim_end_matches('/').rsplit('/').next().unwrap_or_default()
}
