//! Puts `callgate wrap` in front of a server's command, and takes it away again.

use std::path::Path;

use serde_json::Value;

use super::Program;
use crate::config::{Cause, Change, Document, lookup};
use crate::{Launch, Server};

/// Some hosts clear their servers' environment, so each entry names the state folder that the hooks use.
pub const HOME_VARIABLE: &str = "CALLGATE_HOME";

impl Launch {
    /// The server's own command, if this one runs it through `callgate wrap`.
    pub fn unwrapped(&self) -> Option<Self> {
        let (command, args) = self.args.get(self.wrap_options()?.len() + 1..)?.split_first()?;
        Some(Self { command: command.clone(), args: args.into(), ..self.clone() })
    }

    /// If this runs `callgate wrap`, its arguments up to the server's command.
    pub fn wrap_options(&self) -> Option<&[String]> {
        let named = Path::new(&self.command).file_stem().is_some_and(|name| name.eq_ignore_ascii_case("callgate"));
        let options = self.args.split(|arg| arg == "--").next()?;
        ((named || self.is_pinned()) && options.first()? == "wrap").then_some(options)
    }

    /// Whether it names Callgate's state folder, as every entry that `install` wrapped does.
    pub(super) fn is_pinned(&self) -> bool {
        self.env.contains_key(HOME_VARIABLE)
    }
}

/// Where the parts of an entry's command are.
struct Layout<'a> {
    holder: Vec<&'a str>,
    program: &'static str,
}

impl<'a> Layout<'a> {
    fn of(server: &'a Server, config: &Value) -> Self {
        let mut holder = server.keys();
        let nested = lookup(config, &holder)["command"].is_object();
        holder.extend(nested.then_some("command"));
        Self { holder, program: if nested { "path" } else { "command" } }
    }

    fn keys(&self, rest: &[&'a str]) -> Vec<&'a str> {
        [&self.holder, rest].concat()
    }
}

/// Wraps `server`, or points its `wrap` at `program`. Its own arguments and their comments are not touched.
pub fn wrap(
    document: &mut Document,
    config: &Value,
    server: &Server,
    launch: &Launch,
    program: &Program,
) -> Result<Launch, Cause> {
    let layout = Layout::of(server, config);
    let mut wrapped = Launch { command: program.path.clone(), ..launch.clone() };
    if launch.wrap_options().is_none() {
        let front = [front(server), vec!["--".into(), launch.command.clone()]].concat();
        for (index, word) in front.iter().enumerate() {
            document.change(&layout.keys(&["args"]), Change::Insert(index, &word.as_str().into()))?;
        }
        wrapped.args.splice(..0, front);
    }
    if launch.command != program.path {
        document.change(&layout.keys(&[layout.program]), Change::Set(&program.path.as_str().into()))?;
    }
    if wrapped.env.insert(HOME_VARIABLE.into(), program.home.clone()).as_ref() != Some(&program.home) {
        document.change(&layout.keys(&["env", HOME_VARIABLE]), Change::Set(&program.home.as_str().into()))?;
    }
    Ok(wrapped)
}

/// The first arguments of every wrapped entry.
pub(super) fn front(server: &Server) -> Vec<String> {
    match &server.name {
        name if name.starts_with('-') => vec!["wrap".into(), format!("--name={name}")],
        name => vec!["wrap".into(), "--name".into(), name.clone()],
    }
}

/// Undoes [`wrap`]. `original` is the file before any wrapping, which tells whether an emptied member was there.
pub fn unwrap(
    document: &mut Document,
    config: &Value,
    original: &Value,
    server: &Server,
    launch: &Launch,
) -> Result<(), Cause> {
    let Some(inner) = launch.unwrapped() else { return super::remote::restore(document, original, server, launch) };
    let layout = Layout::of(server, config);
    document.change(&layout.keys(&[layout.program]), Change::Set(&inner.command.into()))?;
    for _ in inner.args.len()..launch.args.len() {
        document.change(&layout.keys(&["args", "0"]), Change::Remove)?;
    }
    let home = layout.keys(&["env", HOME_VARIABLE]);
    let own_home = lookup(original, &home);
    document.change(&home, if own_home.is_null() { Change::Remove } else { Change::Set(own_home) })?;
    for (member, emptied) in [("args", inner.args.is_empty()), ("env", own_home.is_null() && launch.env.len() == 1)] {
        match lookup(original, &layout.holder).get(member) {
            None if emptied => document.change(&layout.keys(&[member]), Change::Remove)?,
            Some(null @ Value::Null) if emptied => document.change(&layout.keys(&[member]), Change::Set(null))?,
            _ => {}
        }
    }
    Ok(())
}
