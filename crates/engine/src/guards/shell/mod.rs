//! The guard on shell commands and inline code.

mod discards;
mod rules;

use std::borrow::Cow;
use std::collections::BTreeMap;

use callgate_detect::path;
use callgate_detect::shell::{self, Analysis, Surroundings};
use callgate_policy::Role;
use callgate_policy::catalogue::{Argument, Usage};
pub use rules::RULES;
pub(crate) use rules::finding;
use serde_json::Value;

use super::Report;
use crate::reach::{Contact, FileUse, Reach, Statement};
use crate::{Case, Fact, Finding, Inquiry, Need, sequences};

/// Adds what the command and code arguments touch to `reach`, and holds what is dangerous in itself.
///
/// Returns whether a command leaves something running that may open a port.
pub fn check(case: &Case<'_>, reach: &mut Reach, inquiry: &mut Inquiry<'_>, findings: &mut Vec<Finding>) -> bool {
    if !case.arguments.iter().any(|argument| matches!(argument.role, Role::Command | Role::Code)) {
        return false;
    }
    let (mut report, mut starts_server) = (Report::new(findings), false);
    for analysis in analyses(case) {
        starts_server |= analysis.starts_server;
        analysis
            .hazards
            .iter()
            .filter(|hazard| !is_users_package(hazard, case))
            .for_each(|hazard| report.add(finding(hazard, case)));
        discards::check(case, &analysis.discards, inquiry, &mut report);
        extend(reach, analysis, inquiry);
    }
    sequences::check_unpacked(case, reach, inquiry).into_iter().for_each(|finding| report.add(finding));
    starts_server
}

/// Whether the hazard is only that of installing from an address which the user named.
fn is_users_package(hazard: &shell::Hazard, case: &Case<'_>) -> bool {
    if hazard.danger != shell::Danger::RemotePackage {
        return false;
    }
    let place = hazard.subject.trim_end_matches(".git");
    // Anyone can publish on a forge, so naming its host is not enough. As a handle, with `@`, only the whole matches.
    let mut spellings =
        ["@", "@git+https://"].iter().flat_map(|start| ["", ".git"].map(|end| format!("{start}{place}{end}")));
    spellings.any(|spelling| case.conversation.flow.vouches_for(case.key, &spelling))
}

/// Analyses the arguments of each object that has a command or code, with that object's folder.
fn analyses(case: &Case<'_>) -> Vec<Analysis> {
    let workspace = case.call.workspace;
    let mut objects = BTreeMap::<_, Vec<_>>::new();
    case.arguments.iter().for_each(|argument| objects.entry(object_of(argument)).or_default().push(argument));
    let mut analyses = Vec::new();
    for members in objects.values() {
        let with = |usage| members.iter().copied().filter(move |member| member.usage == usage);
        let outermost =
            objects.get("").into_iter().flatten().copied().take(64).filter(|member| member.usage == Usage::Directory);
        let folder = with(Usage::Directory).chain(outermost).next().map_or(".".into(), text);
        let directory = path::normalise(&path::absolute(&folder, &workspace.home, &workspace.directory));
        let around =
            Surroundings { directory: &directory, home: &workspace.home, nesting: case.policy.settings.limits.nesting };

        let extra: Vec<_> = with(Usage::CommandArguments).collect();
        let commands: Vec<_> = with(Usage::Command).collect();
        for items in commands.chunk_by(|one, next| one.name == next.name) {
            read_command(case, items, &extra, &around, &mut analyses);
        }
        if commands.is_empty() && !extra.is_empty() {
            read_command(case, &extra, &[], &around, &mut analyses);
        }
        let language =
            members.iter().find(|member| matches!(member.name, "language" | "lang" | "runtime" | "interpreter"));
        let language = language.copied().map(text).unwrap_or_default();
        analyses.extend(with(Usage::Code).map(|code| shell::analyse_code(&language, &text(code), &around)));
    }
    analyses
}

/// `items` are one string or the items of one list, and `extra` the words of a list beside it.
fn read_command(
    case: &Case<'_>,
    items: &[&Argument<'_>],
    extra: &[&Argument<'_>],
    around: &Surroundings<'_>,
    analyses: &mut Vec<Analysis>,
) {
    let texts: Vec<_> = items.iter().chain(extra).copied().map(text).collect();
    let words: Vec<_> = texts.iter().map(AsRef::as_ref).collect();
    let applies_patches = || case.call.tool.name.to_ascii_lowercase().contains("patch");
    let has_blanks = |word: &str| word.contains(char::is_whitespace);
    match words[..] {
        [command] => {
            let patch = applies_patches().then(|| shell::analyse_patch(command, around)).flatten();
            analyses.push(patch.unwrap_or_else(|| shell::analyse(command, around)));
        }
        // A list of command lines, which may share a shell.
        [first, ..]
            if extra.is_empty()
                && (has_blanks(first) || items[0].name.ends_with("mands") || items[0].name == "cmds") =>
        {
            analyses.push(shell::analyse(&words.join("\n"), around));
        }
        [first, ..] if has_blanks(first) => analyses.push(shell::analyse(&words.join(" "), around)),
        _ => {
            analyses.push(shell::analyse_words(&words, around));
            // Many servers join a command and its `args` for a shell. Words that are shell syntax give that away.
            let is_syntax = |word: &&str| {
                word.starts_with(['|', ';', '&', '>', '<', '~', '`'])
                    || word.starts_with('$')
                    || word.ends_with(['*', ';'])
            };
            let is_one_string = matches!(extra, [only] if !is_item(only));
            if is_one_string
                || words
                    .iter()
                    .any(|word| is_syntax(word) && (!has_blanks(word) || word.starts_with([';', '|', '&', '$', '`'])))
            {
                let mut joined = shell::analyse(&words.join(" "), around);
                joined.hazards.retain(|hazard| hazard.danger != shell::Danger::Unreadable);
                analyses.push(joined);
            }
        }
    }
}

fn is_item(argument: &Argument<'_>) -> bool {
    argument.path.rsplit('.').next() != Some(argument.name)
}

/// The path of the object that holds an argument, or holds the list that it is in.
fn object_of<'a>(argument: &'a Argument<'_>) -> &'a str {
    argument.path.rfind(argument.name).map_or("", |start| &argument.path[..start])
}

fn text<'a>(argument: &Argument<'a>) -> Cow<'a, str> {
    match argument.value {
        Value::String(text) => text.into(),
        other => other.to_string().into(),
    }
}

fn extend(reach: &mut Reach, analysis: Analysis, inquiry: &mut Inquiry<'_>) {
    for shell::FileUse { written, path, access, recursive, pattern, if_missing } in analysis.files {
        let exists = |folder| {
            matches!(inquiry.ask(Need::Tree(folder)), None | Some(Fact::Tree(crate::Tree { folder: true, .. })))
        };
        if !if_missing.is_some_and(exists) {
            reach.files.push(FileUse { written, path, access, recursive, pattern, outside_roots: false });
        }
    }
    for shell::Contact { address, sends } in analysis.contacts {
        reach.contacts.push(Contact { address, sends, by_command: true });
    }
    for shell::Statement { client, sql } in analysis.statements {
        reach.statements.push(Statement { sql, client: Some(client), tables: Vec::new(), writes: false });
    }
    reach.runs.extend(analysis.runs);
    for mut transfer in analysis.transfers {
        transfer.to.iter_mut().chain(&mut transfer.from).for_each(|path| *path = real(path, inquiry));
        reach.transfers.push(transfer);
    }
}

/// A path as the path guard will leave it in the call's files.
pub(crate) fn real(path: &str, inquiry: &mut Inquiry<'_>) -> String {
    match inquiry.ask(Need::RealPath(path.into())) {
        Some(Fact::Path(real)) => real.clone(),
        _ => path::normalise(path),
    }
}
