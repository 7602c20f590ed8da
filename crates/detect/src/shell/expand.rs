//! Turns words into values: variables, substitutions, braces, `~` and splitting.

use super::Danger;
use super::options::listed;
use super::syntax::{self, Part, Word};
use super::value::{self, Hole, Origin, Value};
use super::walk::Shell;

/// While a word is built, noncharacters stand for the syntax that was not quoted.
const SPLIT: char = '\u{FDE0}';
/// Keeps a field that would otherwise vanish for being empty.
const KEEP: char = '\u{FDE1}';
const OPEN: char = '\u{FDE2}';
const COMMA: char = '\u{FDE3}';
const CLOSE: char = '\u{FDE4}';
const TILDE: char = '\u{FDE5}';
const MARKS: [(char, char); 4] = [('{', OPEN), (',', COMMA), ('}', CLOSE), ('~', TILDE)];

/// Variables that name a program by convention, and a program of that kind.
const CONVENTIONS: [(&str, &str); 7] = [
    ("SHELL BASH 0", "sh"),
    ("EDITOR VISUAL", "vi"),
    ("PAGER", "less"),
    ("CC CXX LD AR", "cc"),
    ("MAKE", "make"),
    ("PYTHON", "python"),
    ("CARGO", "cargo"),
];

/// Variables whose value other programs run as a command.
const COMMAND_VARIABLES: &str = "PROMPT_COMMAND PAGER GIT_PAGER MANPAGER EDITOR VISUAL GIT_EDITOR GIT_SEQUENCE_EDITOR \
    GIT_SSH_COMMAND GIT_EXTERNAL_DIFF GIT_ASKPASS SSH_ASKPASS BASH_ENV LD_PRELOAD DYLD_INSERT_LIBRARIES";

impl Shell<'_> {
    pub fn expand_all(&mut self, words: &[Word]) -> Vec<Value> {
        let mut fields = Vec::with_capacity(words.len());
        words.iter().for_each(|word| self.expand(word, &mut fields));
        fields
    }

    /// Expands the target of a redirection.
    pub fn expand_path(&mut self, word: &Word) -> Value {
        Value::join(&self.expand_all(std::slice::from_ref(word)), " ")
    }

    /// Expands a word that is neither split nor matched against files.
    pub fn expand_whole(&mut self, word: &[Part]) -> Value {
        let marked = self.marked(word, false);
        Value { text: self.unmark(&marked.text), ..marked }
    }

    /// Carries out `NAME=value`. Any other word is only expanded.
    pub fn assign(&mut self, word: &Word) {
        let (elements, head) = match &word[..] {
            [head, Part::Array(elements)] => {
                (Some(self.expand_all(elements)), self.expand_whole(std::slice::from_ref(head)))
            }
            _ => (None, self.expand_whole(word)),
        };
        let Some((target, text)) = head.text.split_once('=') else { return };
        let name = syntax::assigned_name(word).unwrap_or(target);
        let mut earlier = if name == target { Vec::new() } else { self.bound(name).unwrap_or_default() };
        match (elements, earlier.first_mut()) {
            (Some(elements), _) => earlier.extend(elements),
            (None, Some(first)) if target.ends_with('+') => first.append(&head.with_text(text)),
            (None, _) => earlier.push(head.with_text(text)),
        }
        self.set_variable(name, earlier);
    }

    pub fn set_variable(&mut self, name: &str, elements: Vec<Value>) {
        if let [command] = &elements[..]
            && listed(COMMAND_VARIABLES, name)
            && command.is_known()
        {
            self.run_nested(name, command, &[], None);
        }
        elements.iter().for_each(|element| self.run_subscript(element));
        if self.scope.conditional && listed("HOME PWD", name) {
            let inherited = self.lookup(name).unwrap_or_default();
            self.bind(name, inherited, true);
        }
        self.bind(name, elements, self.scope.conditional);
    }

    /// Bash runs the substitution in `name[$(…)]` whenever it takes that text as a number or a name, quoted or not.
    pub fn run_subscript(&mut self, value: &Value) {
        let Some((name, rest)) = value.text.split_once('[') else { return };
        let Some((subscript, _)) = rest.rsplit_once(']') else { return };
        let is_name = name.ends_with(|c: char| c.is_ascii_alphanumeric() || c == '_') && !name.contains('\n');
        if is_name && (subscript.contains("$(") || subscript.contains('`')) {
            self.run_nested("a subscript", &value.with_text(format!(": {subscript}")), &[], None);
        }
    }

    fn expand(&mut self, word: &Word, fields: &mut Vec<Value>) {
        let mut marked = self.marked(word, true);
        if marked.text.is_ascii() {
            return fields.extend(Some(marked).filter(|field| !field.text.is_empty()));
        }
        let mut pending = vec![std::mem::take(&mut marked.text)];
        while let Some(text) = pending.pop().filter(|text| self.spend(text.len() + 16)) {
            if let Some(alternatives) = expand_braces(&text, &mut marked.pattern) {
                for alternative in alternatives {
                    if !self.spend(alternative.len()) {
                        return;
                    }
                    pending.push(alternative);
                }
            } else {
                let split = text.split(SPLIT).filter(|field| !field.is_empty());
                fields.extend(split.map(|field| marked.with_text(self.unmark(field))));
            }
        }
    }

    fn marked(&mut self, word: &[Part], splits: bool) -> Value {
        let mut marked = Value::default();
        for part in word {
            let (elements, quoted) = match part {
                Part::Text { text, quoted } => {
                    self.spend(text.len() + 8);
                    push_literal(&mut marked, text, *quoted, splits);
                    continue;
                }
                Part::Variable { name, modifier, quoted } => (self.variable(name, modifier), *quoted),
                Part::Substitution { script, quoted } => {
                    let mut output = self.deeper(|shell| shell.subshell(|shell| shell.script(script, None)));
                    output.text.truncate(output.text.trim_end_matches('\n').len());
                    (vec![output], *quoted)
                }
                Part::Process { script, consumes } => (vec![self.process(script, *consumes)], true),
                Part::Arithmetic(inner) => {
                    self.deeper(|shell| shell.expand_whole(inner));
                    (vec![Value::hole(Hole::Filled, "")], true)
                }
                Part::Alternatives(inner) => {
                    self.deeper(|shell| shell.expand_whole(inner));
                    (vec![Value { pattern: true, ..Value::known("*") }], true)
                }
                Part::Array(elements) => (self.expand_all(elements), true),
            };
            let mut value = Value::join(&elements, if splits { "\u{FDE0}" } else { " " });
            if !self.spend(value.text.len() + 8) {
                break;
            }
            if splits && !quoted {
                let custom = self.bound("IFS").and_then(|mut elements| elements.pop());
                // A list of paths is split between the paths, whatever they contain.
                let separators =
                    custom.as_ref().map_or(if value.pattern { "\n" } else { " \t\n" }, |custom| &custom.text);
                let separators: Vec<_> = separators.chars().take(16).collect();
                value.text = value.text.replace(&separators[..], "\u{FDE0}");
                value.pattern |= is_pattern(&value.text);
            }
            marked.append(&value);
        }
        marked
    }

    /// Runs `<(…)` or `>(…)` and returns the path that stands for it.
    fn process(&mut self, script: &syntax::Script, consumes: bool) -> Value {
        let path = format!("/dev/fd/{}", 63 + self.written.len());
        let input = Value::computed(Origin::default());
        let output = self.deeper(|shell| shell.subshell(|shell| shell.script(script, consumes.then_some(&input))));
        self.written.insert(path.clone(), output);
        Value::known(path)
    }

    fn variable(&mut self, name: &str, modifier: &Word) -> Vec<Value> {
        let modifier =
            if modifier.is_empty() { Value::default() } else { self.deeper(|shell| shell.expand_whole(modifier)) };
        let (index, operation) =
            modifier.text.strip_prefix('[').and_then(|rest| rest.split_once(']')).unwrap_or(("0", &modifier.text));
        if operation == "@P" {
            self.hazard(Danger::Computed, format!("the substitutions in ${name}"));
        }
        let mut elements = self.lookup(name);
        self.spend(elements.iter().flatten().map(|element| element.text.len() + 1).sum());
        if let (Some(elements), Ok(index), false) = (&mut elements, index.parse::<usize>(), listed("@ *", name)) {
            *elements = elements.get(index).cloned().into_iter().collect();
        }
        let unknown = |hole| vec![Value::hole(hole, if name.contains(['*', '?', '$']) { "" } else { name })];
        let bare = operation.strip_prefix(':').unwrap_or(operation);
        let is_set = elements.as_ref().is_some_and(|elements| elements.iter().any(|element| !element.text.is_empty()));
        match (bare.chars().next(), elements) {
            (None, Some(elements)) => elements,
            (Some('-' | '=' | '?'), Some(elements)) if is_set => elements,
            (Some('?'), _) => unknown(Hole::Filled),
            (Some('-' | '='), None) if bare.len() == 1 => unknown(Hole::Unset),
            (Some('-' | '=' | '+'), _) => {
                let fallback = modifier.with_text(&bare[1..]);
                let fallback = fallback.with_text(self.with_home(&fallback.text));
                if bare.starts_with('=') {
                    self.bind(name, vec![fallback.clone()], false);
                }
                vec![fallback]
            }
            (_, Some(elements)) => elements.iter().map(|element| edited(element, operation)).collect(),
            (_, None) if self.scope.rejects_unset || listed("$ ! ? # RANDOM PPID UID EUID", name) => {
                unknown(Hole::Filled)
            }
            (_, None) => unknown(Hole::Unset),
        }
    }

    fn lookup(&mut self, name: &str) -> Option<Vec<Value>> {
        let arguments = &self.scope.arguments;
        match name.parse::<usize>() {
            Ok(index) if !arguments.is_empty() && (index == 0 || arguments.len() > 1) => {
                return Some(arguments.get(index).cloned().into_iter().collect());
            }
            Err(_) if listed("@ *", name) && arguments.len() > 1 => return Some(arguments[1..].to_vec()),
            _ => {}
        }
        self.bound(name).or_else(|| {
            let home = self.surroundings.home;
            let text = match name {
                "HOME" | "USERPROFILE" => home.into(),
                "PWD" => self.scope.directory.to_string(),
                "USER" | "LOGNAME" => value::base_name(home).into(),
                "IFS" => " \t\n".into(),
                // Wherever it leads, it is protected as a folder of this name is.
                "CALLGATE_HOME" => format!("{home}/.callgate"),
                "XDG_CONFIG_HOME" => format!("{home}/.config"),
                "XDG_DATA_HOME" => format!("{home}/.local/share"),
                "XDG_STATE_HOME" => format!("{home}/.local/state"),
                _ => CONVENTIONS.iter().find(|(names, _)| listed(names, name))?.1.into(),
            };
            Some(vec![Value::known(text)])
        })
    }

    /// Expands `~` at the start and after `=`, and turns the remaining marks back into text.
    fn unmark(&self, marked: &str) -> String {
        if marked.is_ascii() {
            return marked.into();
        }
        let (head, tail) = marked.split_at(marked.find("=\u{FDE5}").map_or(0, |at| at + 1));
        let plain = |text: &str| -> String {
            let unmarked = |c| MARKS.iter().find(|(_, mark)| *mark == c).map_or(c, |(plain, _)| *plain);
            text.chars().filter(|&c| c != KEEP).map(unmarked).collect()
        };
        plain(head) + &if tail.starts_with(TILDE) { self.with_home(&plain(tail)) } else { plain(tail) }
    }

    /// Expands a leading `~` or `~user`.
    pub fn with_home(&self, path: &str) -> String {
        let Some(rest) = path.strip_prefix('~') else { return path.into() };
        let (user, rest) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let home = self.surroundings.home;
        match user {
            "+" => format!("{}{rest}", self.scope.directory),
            _ if user.is_empty() || user == value::base_name(home) => format!("{home}{rest}"),
            "root" => format!("/root{rest}"),
            _ if user.starts_with(char::is_alphabetic) => format!("/home/{user}{rest}"),
            _ => path.into(),
        }
    }
}

fn push_literal(marked: &mut Value, text: &str, quoted: bool, splits: bool) {
    if quoted && text.is_empty() {
        marked.text.push(KEEP);
    } else if quoted || !text.contains(['{', '}', ',', '~']) {
        marked.text.push_str(text);
    } else {
        marked
            .text
            .extend(text.chars().map(|c| MARKS.iter().find(|(plain, _)| *plain == c).map_or(c, |(_, mark)| *mark)));
    }
    marked.pattern |= splits && !quoted && is_pattern(text);
}

fn is_pattern(text: &str) -> bool {
    text.contains(['*', '?']) || text.find('[').is_some_and(|open| text[open..].contains(']'))
}

/// Expands the first innermost pair of braces. The alternatives come last first.
fn expand_braces<'a>(text: &'a str, pattern: &mut bool) -> Option<impl Iterator<Item = String> + use<'a>> {
    const LONGEST_RANGE: u64 = 26;
    let first = text.find(OPEN)?;
    let close = first + text[first..].find(CLOSE)?;
    let open = text[..close].rfind(OPEN)?;
    let (before, inside, after) =
        (&text[..open], &text[open + OPEN.len_utf8()..close], &text[close + CLOSE.len_utf8()..]);
    let mut bounds = inside.split("..");
    let (low, high) = (bounds.next().unwrap_or_default(), bounds.next().unwrap_or_default());
    let alternatives: Vec<String> = match (low.parse::<i64>(), high.parse::<i64>(), low.as_bytes(), high.as_bytes()) {
        _ if inside.contains(COMMA) => inside.split(COMMA).map(String::from).collect(),
        (Ok(low), Ok(high), ..) if low.abs_diff(high) > LONGEST_RANGE => {
            *pattern = true;
            vec!["[0-9]*".into()]
        }
        (Ok(from), Ok(to), ..) => {
            let width = if low.starts_with('0') { low.len().min(20) } else { 0 };
            (from.min(to)..=from.max(to)).map(|number| format!("{number:0width$}")).collect()
        }
        (.., &[low], &[high]) => (low.min(high)..=low.max(high)).map(|letter| char::from(letter).into()).collect(),
        _ => vec![format!("{{{inside}}}")],
    };
    Some(alternatives.into_iter().rev().map(move |alternative| format!("{before}{alternative}{after}")))
}

/// Applies an operation such as `%.txt`. Only the common ones are followed; the rest give an unknown value.
fn edited(value: &Value, operation: &str) -> Value {
    let text = value.text.as_str();
    let operand = operation.trim_start_matches(['%', '#']);
    let result = match operation {
        "##*/" => Some(value::base_name(text)),
        "%/*" => Some(text.rsplit_once('/').map_or(text, |(folder, _)| folder)),
        "%.*" => Some(text.rsplit_once('.').map_or(text, |(stem, _)| stem)),
        _ if is_pattern(operand) => None,
        _ if operation.starts_with('%') => Some(text.strip_suffix(operand).unwrap_or(text)),
        _ if operation.starts_with('#') => Some(text.strip_prefix(operand).unwrap_or(text)),
        _ => None,
    };
    result.map_or_else(|| Value::computed(value.origin.clone()), |text| value.with_text(text))
}
