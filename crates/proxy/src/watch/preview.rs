//! Previews: of a wrapped server's call, and of a shell command.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use callgate_engine::conduct::Deed;
use callgate_engine::conduct::preview::{Effects, FileEffect};
use callgate_engine::text::excerpt;
use callgate_engine::{Tool, Workspace};
use callgate_gate::{Gate, Previewer, diff};
use callgate_policy::Role;
use callgate_sandbox::{Change, ChangeKind, CopyError, Launch, Preview, Watching, hindrances};
use parking_lot::Mutex;
use serde_json::Value;

use super::Replica;
use crate::ServerCommand;
use crate::client::ClientError;
use crate::launch::{confine, settings};

const DEFAULT_SECONDS: u32 = 10;
const MOST_FILES: usize = 200;
const MOST_DEEDS: usize = 20;
const MOST_DIFF_CHARACTERS: usize = 4000;
const MOST_DIFFS: usize = 20;

impl ServerCommand {
    /// Previews a call by making it to a replica, so that the server's own reading of the arguments decides.
    /// `variables` are those that the server gets besides ours.
    pub fn previewer(&self, variables: &[(String, String)]) -> Box<Previewer> {
        // One at a time: a burst of questions must not start a burst of servers.
        let (command, variables) = (Mutex::new(self.clone()), variables.to_vec());
        Box::new(move |gate, tool, arguments, workspace| {
            Some(replay(gate, &command.lock(), &variables, tool, arguments, workspace).map_err(|it| it.to_string()))
        })
    }
}

fn replay(
    gate: &Gate,
    command: &ServerCommand,
    variables: &[(String, String)],
    tool: &Tool,
    arguments: &Value,
    workspace: &Workspace,
) -> Result<Effects, super::ReplicaError> {
    let copy = Replica::copy_of(folders(workspace))?;
    let mut replica = Replica::start(gate, command, copy, variables, Watching::Effects, time_limit(tool))?;
    let (result, observed) = replica.call(&tool.name, arguments);
    let mut incomplete: Vec<_> = hindrances(&observed.deeds).into_iter().collect();
    incomplete.extend(match result {
        Ok(result) if result["isError"] != true && result["content"].is_array() => None,
        Err(ClientError::Slow(limit)) => Some(format!("It was stopped after {limit:?}.")),
        _ => Some("The call failed, perhaps only because it ran on a copy.".to_owned()),
    });
    Ok(effects_of(gate, &replica.finish()?, &observed.deeds, &incomplete))
}

/// Previews the calls of a host's own shell tool.
pub fn preview_host_commands() -> Box<Previewer> {
    Box::new(|gate, tool, arguments, workspace| {
        let leaves = tool.profile.arguments(arguments);
        let words = leaves.iter().filter(|leaf| leaf.role == Role::Command).filter_map(|leaf| leaf.value.as_str());
        let words = match words.collect::<Vec<_>>()[..] {
            [] => return None,
            [script] => vec!["bash", "-c", script],
            ref words => words.to_vec(),
        };
        let words: Vec<_> = words.into_iter().map(OsString::from).collect();
        let preview = preview_command(gate, &tool.server, &words, workspace, time_limit(tool));
        Some(preview.map(|it| effects_of(gate, &it.changes, &it.deeds, &it.incomplete)).map_err(|it| it.to_string()))
    })
}

/// Runs a program and its arguments on a copy, confined as the policy confines `server`.
pub fn preview_command(
    gate: &Gate,
    server: &str,
    words: &[OsString],
    workspace: &Workspace,
    limit: Duration,
) -> Result<Preview, CopyError> {
    let launch = Launch::new(words.first().cloned().unwrap_or_default(), words.iter().skip(1));
    let launch = Launch { directory: Some(workspace.directory.clone().into()), ..launch };
    let launch = confine(gate, server, &settings(gate, server), launch);
    callgate_sandbox::preview(launch, b"", &with_home(folders(workspace)), limit)
}

/// A preview as it is shown and recorded: the worst first, cut short, and with secrets masked.
pub fn effects_of(gate: &Gate, changes: &[Change], deeds: &[Deed], incomplete: &[String]) -> Effects {
    let mask = |text: &str| gate.mask(text).into_owned();
    let of_kind = |kind| changes.iter().filter(move |change| change.kind == kind && !change.is_noise);
    let kinds = [(ChangeKind::Deleted, "delete"), (ChangeKind::Changed, "change"), (ChangeKind::Created, "create")];
    let [deleted, changed, created] = kinds.map(|(kind, _)| of_kind(kind).count());
    let mut diffs = 0..MOST_DIFFS;
    let mut diff_of = |Change { notes, texts, .. }: &Change| {
        (texts.is_some() || !notes.is_empty()).then(|| diffs.next())??;
        // Masked first: a hunk can hold lines of a key without the line by which it is known.
        let lines = texts.as_ref().map(|[old, new]| diff::unified(&gate.mask(old), &gate.mask(new), 3));
        let shown = mask(notes) + &lines.unwrap_or_default();
        (!shown.is_empty()).then(|| excerpt(&shown, MOST_DIFF_CHARACTERS).into())
    };
    let listed = kinds.into_iter().flat_map(|(kind, verb)| of_kind(kind).map(move |change| (verb, change)));
    let files = listed.take(MOST_FILES).map(|(verb, change)| FileEffect {
        verb: verb.into(),
        path: mask(&change.path.to_string_lossy()) + if change.is_folder { "/" } else { "" },
        diff: diff_of(change),
    });
    let (stopped, done): (Vec<_>, Vec<_>) = deeds.iter().cloned().partition(|deed| deed.denied);
    let deeds = stopped.into_iter().chain(done.into_iter().filter(|deed| !deed.changes_file())).take(MOST_DEEDS);
    Effects {
        created,
        changed,
        deleted,
        minor: changes.len() - created - changed - deleted,
        files: files.collect(),
        deeds: deeds.map(|deed| Deed { target: mask(&deed.target), ..deed }).collect(),
        incomplete: incomplete.iter().map(|why| mask(why)).collect(),
    }
}

fn time_limit(tool: &Tool) -> Duration {
    Duration::from_secs(tool.policy.settings.sandbox.preview_seconds.map_or(DEFAULT_SECONDS, Into::into).into())
}

fn folders(workspace: &Workspace) -> impl Iterator<Item = PathBuf> {
    workspace.roots.iter().chain([&workspace.directory]).map(PathBuf::from)
}

pub(super) fn with_home(folders: impl IntoIterator<Item = PathBuf>) -> Vec<PathBuf> {
    folders.into_iter().chain(std::env::home_dir()).collect()
}
