//! Follows a script as a shell would, taking every branch.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::hash::Hash;
use std::rc::Rc;

use super::options::listed;
use super::syntax::{self, Block, Command, Flaw, Form, Joint, Pipeline, Redirect, Script, Word};
use super::value::{Hole, Origin, Value};
use super::{Access, Analysis, Danger, RunKind, Surroundings};

/// Work is counted in bytes handled, so that expansions, loops and functions cannot multiply without bound.
const BASE_FUEL: usize = 4 << 20;
const FUEL_PER_BYTE: usize = 16;
const FUEL_PER_COMMAND: usize = 64;
const MAX_CANDIDATES: usize = 8;

/// The state of the shell, and what it has been seen to do.
pub struct Shell<'a> {
    pub surroundings: &'a Surroundings<'a>,
    pub analysis: Analysis,
    pub scope: Scope,
    /// What this command has put into files, by path.
    pub written: HashMap<String, Value>,
    /// Folders that this command has created or unpacked into, and the origin of what it put there.
    pub folders: HashMap<String, Origin>,
    /// The symbolic links that this command has made, each with its target.
    pub links: Vec<(String, String)>,
    /// The host that a redirection has connected this shell to.
    pub socket: Option<String>,
    pub definitions: BTreeMap<String, Definition>,
    /// Which candidate of each variable is being tried, and how many there are.
    pub choice: (usize, usize),
    /// How many shells and interpreters have been started.
    pub interpreters: usize,
    pub git: super::programs::GitState,
    variables: HashMap<String, Candidates>,
    /// Earlier bindings, to restore when a subshell ends.
    undo: Vec<(String, Option<Candidates>)>,
    /// The functions being run, each with the number of forks at its start.
    calls: Vec<(String, usize)>,
    forks: usize,
    depth: usize,
    fuel: usize,
    /// A one-line script had a syntax error.
    pub malformed: bool,
}

/// The values that a variable may have, each a list of elements.
type Candidates = Rc<[Vec<Value>]>;

/// What a subshell inherits and cannot hand back.
#[derive(Clone, Default)]
pub struct Scope {
    pub directory: Rc<str>,
    /// Where the shell still is if a `cd` was skipped, or failed because the given folder is missing.
    pub fallbacks: Vec<(Rc<str>, Option<Rc<str>>)>,
    /// `$0`, `$1` and so on.
    pub arguments: Rc<[Value]>,
    pub exits_on_error: bool,
    pub rejects_unset: bool,
    /// The current command may be skipped.
    pub conditional: bool,
    pub machine: Machine,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Machine {
    #[default]
    Local,
    Container,
    Remote,
}

/// A function or an alias.
#[derive(Clone)]
pub struct Definition {
    pub body: Body,
    pub used: bool,
}

#[derive(Clone)]
pub enum Body {
    Function(Rc<Command>),
    Alias(Rc<str>),
}

impl<'a> Shell<'a> {
    pub fn new(surroundings: &'a Surroundings<'a>, size: usize) -> Self {
        Self {
            surroundings,
            analysis: Analysis::default(),
            scope: Scope { directory: surroundings.directory.into(), ..Scope::default() },
            written: HashMap::new(),
            folders: HashMap::new(),
            links: Vec::new(),
            socket: None,
            definitions: BTreeMap::new(),
            choice: (0, 1),
            interpreters: 0,
            git: Default::default(),
            variables: HashMap::new(),
            undo: Vec::new(),
            calls: Vec::new(),
            forks: 0,
            depth: surroundings.nesting,
            fuel: BASE_FUEL + size.saturating_mul(FUEL_PER_BYTE),
            malformed: false,
        }
    }

    pub fn finish(mut self) -> Analysis {
        // A shell that outlives this command can run its definitions later, under an innocent name.
        let unused = self.definitions.iter().filter(|(_, definition)| !definition.used);
        for name in unused.map(|(name, _)| Value::known(name)).collect::<Vec<_>>() {
            self.call_defined(&[name], None);
        }
        // Bash runs no part of a line with a syntax error, but another shell may read it differently.
        let Analysis { files, runs, contacts, .. } = &self.analysis;
        let only_looks = runs.iter().all(|run| run.kind == RunKind::Inert || run.words[0].starts_with('-'))
            && files.iter().all(|file| matches!(file.access, Access::List | Access::Read))
            && contacts.is_empty();
        if self.malformed && !only_looks {
            self.hazard(Danger::Unreadable, "");
        }
        self.transfer_texts();
        let mut analysis = self.analysis;
        keep_first(&mut analysis.files);
        keep_first(&mut analysis.contacts);
        keep_first(&mut analysis.statements);
        keep_first(&mut analysis.runs);
        keep_first(&mut analysis.discards);
        keep_first(&mut analysis.hazards);
        keep_first(&mut analysis.transfers);
        analysis
    }

    /// Parses and runs `text` in this shell. Like every step here, it returns what is printed.
    pub fn run_text(&mut self, text: &str, input: Option<&Value>) -> Value {
        if !self.spend(text.len()) {
            return Value::default();
        }
        let (script, flaw) = syntax::parse(text, self.depth);
        match flaw {
            Some(Flaw::Limit) => self.give_up(),
            Some(Flaw::Ambiguous) => self.hazard(Danger::Unreadable, ""),
            // The lines before the error do run.
            Some(Flaw::Syntax) if text.trim().contains('\n') => self.hazard(Danger::Unreadable, ""),
            Some(Flaw::Syntax) => self.malformed = true,
            None => {}
        }
        self.script(&script, input)
    }

    pub fn script(&mut self, script: &Script, input: Option<&Value>) -> Value {
        let (mut output, conditional) = (Value::default(), self.scope.conditional);
        let mut left = Vec::new();
        for (index, pipeline) in script.iter().enumerate() {
            let before = self.scope.directory.clone();
            output.append(&self.pipeline(pipeline, input));
            let stops_on_failure =
                self.scope.exits_on_error || (pipeline.joint == Joint::Or && script.get(index + 1).is_some_and(exits));
            if before != self.scope.directory && matches!(pipeline.stages[0].form, Form::Simple(_)) {
                let after = self.scope.directory.clone();
                if self.scope.conditional {
                    left.push((before, None));
                } else if !stops_on_failure && !self.folders.contains_key(&*after) {
                    left.push((before, Some(after)));
                }
            }
            self.scope.conditional = conditional || matches!(pipeline.joint, Joint::And | Joint::Or);
            // What `&&` joins to a `cd` runs only where the `cd` led.
            if pipeline.joint != Joint::And {
                let room = MAX_CANDIDATES.saturating_sub(self.scope.fallbacks.len());
                self.scope.fallbacks.extend(left.drain(..).take(room));
            }
        }
        output
    }

    fn pipeline(&mut self, pipeline: &Pipeline, input: Option<&Value>) -> Value {
        if let ([command], false) = (&pipeline.stages[..], pipeline.joint == Joint::Background) {
            return self.command(command, input);
        }
        self.forks += 1;
        let (runs, contacts) = (self.analysis.runs.len(), self.analysis.contacts.len());
        let mut data = input.cloned();
        for stage in &pipeline.stages {
            data = Some(self.subshell(|shell| shell.command(stage, data.as_ref())));
        }
        self.forks -= 1;
        self.analysis.starts_server |= pipeline.joint == Joint::Background
            && self.analysis.contacts.len() == contacts
            && self.analysis.runs[runs..].iter().any(|run| run.kind != RunKind::Inert);
        data.unwrap_or_default()
    }

    /// Runs `command` once for each value that its variables may have.
    fn command(&mut self, command: &Command, input: Option<&Value>) -> Value {
        let outer = std::mem::replace(&mut self.choice, (0, 1));
        let mut output = Value::default();
        while self.choice.0 < self.choice.1 && self.spend(FUEL_PER_COMMAND) {
            let conditional = self.scope.conditional;
            self.scope.conditional |= self.choice.0 > 0;
            output.append(&self.redirected(command, input));
            self.scope.conditional = conditional;
            self.choice.0 += 1;
        }
        self.choice = outer;
        self.spend(output.text.len());
        output
    }

    fn redirected(&mut self, command: &Command, input: Option<&Value>) -> Value {
        let mut redirected = None;
        for redirect in &command.redirects {
            match redirect {
                Redirect::Input(source) => {
                    let source = self.expand_path(source);
                    redirected = Some(self.read(&source, false));
                }
                Redirect::Text(text) => redirected = text.get().map(|text| self.expand_whole(text)),
                Redirect::Output { .. } => {}
            }
        }
        let input = redirected.as_ref().or(input);
        let runs_before = self.analysis.runs.len();
        let mut output = match &command.form {
            Form::Simple(words) if words.is_empty() => redirected.clone().unwrap_or_default(),
            Form::Simple(words) => self.simple(words, input),
            Form::Test(words) => {
                self.expand_all(words).iter().for_each(|operand| self.run_subscript(operand));
                Value::default()
            }
            Form::Block(block, body) => self.deeper(|shell| shell.block(block, body, input)),
            Form::Function(name, body) => {
                self.define(name, Body::Function(body.clone()));
                Value::default()
            }
        };
        let mut diverted = false;
        for redirect in &command.redirects {
            if let Redirect::Output { target, appends, errors_only } = redirect {
                let target = self.expand_path(target);
                let content = if *errors_only { Value::default() } else { output.clone() };
                self.redirect_output(&target, content, *appends, runs_before);
                diverted |= !errors_only && !matches!(&*target.text, "/dev/stdout" | "/dev/fd/1");
            }
        }
        if diverted {
            output = Value::default();
        }
        output
    }

    fn block(&mut self, block: &Block, body: &Script, input: Option<&Value>) -> Value {
        let conditional = self.scope.conditional;
        self.scope.conditional |= !matches!(block, Block::Subshell | Block::Group);
        let output = match block {
            Block::Subshell => self.subshell(|shell| shell.script(body, input)),
            Block::Group | Block::If => self.script(body, input),
            Block::While => {
                let bindings = self.undo.len();
                let output = self.script(body, input);
                // The second round sees what the first one assigned.
                if self.undo.len() > bindings { self.script(body, input) } else { output }
            }
            Block::Case(subject) => {
                self.expand_whole(subject);
                self.script(body, input)
            }
            Block::For(name, words) => {
                let mut values = self.expand_all(words);
                if values.is_empty() {
                    values.push(Value::hole(Hole::Unset, name));
                }
                let mut output = Value::default();
                for value in values {
                    self.bind(name, vec![value], false);
                    output.append(&self.script(body, input));
                }
                output
            }
        };
        self.scope.conditional = conditional;
        output
    }

    fn simple(&mut self, words: &[Word], input: Option<&Value>) -> Value {
        let count = words.iter().take_while(|word| syntax::assigned_name(word).is_some()).count();
        let (assignments, words) = words.split_at(count);
        let program = words.first().and_then(|word| syntax::literal(word)).unwrap_or_default();
        if words.is_empty() || listed("export declare typeset local readonly", &program) {
            let conditional = self.scope.conditional;
            // What `local` hides comes back when the function returns.
            self.scope.conditional |= program == "local";
            assignments.iter().chain(words).for_each(|word| self.assign(word));
            self.scope.conditional = conditional;
            if words.iter().any(|word| syntax::literal(word).is_some_and(|option| option == "-n")) {
                let references = words.iter().filter_map(|word| syntax::assigned_name(word));
                references.for_each(|name| self.bind(name, vec![Value::computed(Origin::default())], false));
            }
            return Value::default();
        }
        // The arguments are expanded before the assignments take effect.
        let (values, start) = (self.expand_all(words), self.undo.len());
        assignments.iter().for_each(|word| self.assign(word));
        let temporary: Vec<_> = self.undo.drain(start..).collect();
        let output = self.invoke(&values, input);
        self.restore(temporary);
        output
    }

    pub fn define(&mut self, name: &str, body: Body) {
        if self.definitions.get(name).is_some_and(|earlier| !earlier.used) {
            self.subshell(|shell| shell.call_defined(&[Value::known(name)], None).unwrap_or_default());
        }
        self.definitions.insert(name.into(), Definition { body, used: false });
    }

    /// Runs the function or alias that `words` name, if there is one.
    pub fn call_defined(&mut self, words: &[Value], input: Option<&Value>) -> Option<Value> {
        let name = &words.first()?.text;
        let definition = self.definitions.get_mut(name)?;
        definition.used = true;
        let body = definition.body.clone();
        if let Some(&(_, forks)) = self.calls.iter().find(|(running, _)| running == name) {
            if self.forks > forks && matches!(body, Body::Function(_)) {
                self.hazard(Danger::ForkBomb, name);
            }
            return Some(Value::default());
        }
        self.calls.push((name.clone(), self.forks));
        let outer = std::mem::replace(&mut self.scope.arguments, words.into());
        let output = self.deeper(|shell| match &body {
            Body::Function(body) => shell.command(body, input),
            Body::Alias(text) if words.len() == 1 => shell.run_text(text, input),
            Body::Alias(text) => shell.run_text(&format!("{text} \"$@\""), input),
        });
        self.scope.arguments = outer;
        self.calls.pop();
        Some(output)
    }

    /// Sets a variable to a list of elements. If the assignment `may_be_skipped`, earlier values stay possible.
    pub fn bind(&mut self, name: &str, elements: Vec<Value>, may_be_skipped: bool) {
        let earlier = self.variables.get(name).filter(|_| may_be_skipped).cloned().unwrap_or_default();
        let mut candidates = vec![elements];
        candidates.extend(earlier.iter().filter(|&other| *other != candidates[0]).cloned().collect::<Vec<_>>());
        if candidates.len() > MAX_CANDIDATES {
            candidates.splice(MAX_CANDIDATES - 1.., [vec![Value::computed(Origin::default())]]);
        }
        self.spend(candidates.iter().flatten().map(|element| element.text.len() + 1).sum());
        self.undo.push((name.into(), self.variables.insert(name.into(), candidates.into())));
    }

    /// The elements of a variable that this command has set.
    pub fn bound(&mut self, name: &str) -> Option<Vec<Value>> {
        let candidates = self.variables.get(name)?;
        self.choice.1 = self.choice.1.max(candidates.len());
        candidates.get(self.choice.0).or(candidates.first()).cloned()
    }

    fn restore(&mut self, bindings: Vec<(String, Option<Candidates>)>) {
        for (name, earlier) in bindings.into_iter().rev() {
            match earlier {
                Some(earlier) => self.variables.insert(name, earlier),
                None => self.variables.remove(&name),
            };
        }
    }

    pub fn subshell(&mut self, run: impl FnOnce(&mut Self) -> Value) -> Value {
        let (scope, start) = (self.scope.clone(), self.undo.len());
        let output = run(self);
        let bindings = self.undo.split_off(start);
        self.restore(bindings);
        self.scope = scope;
        output
    }

    pub fn deeper(&mut self, run: impl FnOnce(&mut Self) -> Value) -> Value {
        if self.depth == 0 {
            self.give_up();
            return Value::default();
        }
        self.depth -= 1;
        let output = run(self);
        self.depth += 1;
        output
    }

    /// Accounts for work, and says whether to go on.
    pub fn spend(&mut self, amount: usize) -> bool {
        if amount >= self.fuel {
            self.give_up();
            return false;
        }
        self.fuel -= amount;
        true
    }

    fn give_up(&mut self) {
        if std::mem::take(&mut self.fuel) > 0 {
            self.hazard(Danger::TooComplex, "");
        }
    }
}

/// Whether a pipeline ends the script, as in `cd build || exit 1`.
fn exits(pipeline: &Pipeline) -> bool {
    match &pipeline.stages[0].form {
        Form::Simple(words) => {
            words.first().and_then(|word| syntax::literal(word)).is_some_and(|name| listed("exit return", &name))
        }
        Form::Block(Block::Group, body) => body.last().is_some_and(exits),
        _ => false,
    }
}

fn keep_first<T: Eq + Hash>(items: &mut Vec<T>) {
    if items.len() > 1 {
        let mut seen = HashSet::new();
        let mut is_first = items.iter().map(|item| seen.insert(item)).collect::<Vec<_>>().into_iter();
        items.retain(|_| is_first.next().unwrap_or(true));
    }
}
