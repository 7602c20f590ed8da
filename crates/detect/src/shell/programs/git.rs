//! git: what it throws away, what it rewrites and where it sends.

use std::collections::HashMap;

use super::{Call, builtins, remote};
use crate::shell::options::{Options, listed};
use crate::shell::value::Value;
use crate::shell::walk::{Machine, Shell};
use crate::shell::{Access, Danger, Discard, RunKind};

/// Branches that others build on, by their name up to any `/` or `-`.
const SHARED_BRANCHES: &str =
    "main master trunk develop development dev release releases prod production stable staging next";

/// Settings whose value git runs, by the last part of their name.
const COMMAND_SETTINGS: &str =
    "pager editor sshcommand fsmonitor askpass external textconv clean smudge helper command cmd driver";

/// What earlier git commands of the same script have done.
#[derive(Default)]
pub struct GitState {
    remotes: HashMap<String, Value>,
    /// Changes to tracked files were stashed or committed.
    changes_saved: bool,
    /// A shared branch was checked out.
    on_shared_branch: bool,
}

pub fn git(shell: &mut Shell<'_>, call: &mut Call<'_>) {
    let (global, rest) = Options::leading(call.arguments, "-C -c --git-dir --work-tree --namespace");
    let Some((verb, arguments)) = rest.split_first() else { return };
    call.arguments = rest;
    shell.subshell(|shell| {
        global.values("-C --work-tree").for_each(|folder| builtins::change_directory(shell, folder));
        for setting in global.values("-c") {
            let (key, text) = setting.text.split_once('=').unwrap_or_default();
            check_redirect(shell, key, text);
            run_setting(shell, key, &setting.with_text(text));
        }
        if verb.is_known() {
            subcommand(shell, call, &verb.text, arguments);
        } else {
            shell.hazard(Danger::Computed, format!("git {}", verb.shown()));
        }
        Value::default()
    });
}

fn subcommand(shell: &mut Shell<'_>, call: &mut Call<'_>, verb: &str, arguments: &[Value]) {
    let valued = match verb {
        "commit" | "tag" | "merge" | "stash" => "-m -F --message --file",
        "clean" => "-e --exclude",
        "clone" => "-b --branch --depth -o --origin -c --config -u --upload-pack",
        "config" => "-f --file --type",
        "rebase" => "-x --exec",
        _ => "-b -B -c -C -s -o --source --output --push-option --repo --upload-pack --receive-pack",
    };
    let options = Options::parse(arguments, valued);
    options
        .values("-x --exec --upload-pack --receive-pack")
        .for_each(|command| drop(shell.run_nested("git", command, &[], None)));
    options.values("--output").for_each(|file| call.write(shell, file));
    let (first, here) = (options.operand(0), Value::known("."));
    let paths = if options.operands.is_empty() { &[&here][..] } else { &options.operands };
    if listed("checkout switch", verb) {
        shell.git.on_shared_branch = is_shared(first) && !options.has("-b -B -c -C");
    }
    match verb {
        "push" => push(shell, call, &options),
        "clone" | "fetch" | "pull" | "ls-remote" | "submodule" | "remote" => {
            if options.operands.iter().any(|word| word.text.starts_with("ext::")) {
                shell.hazard(Danger::Computed, "the command in git's ext:: address");
            }
            for url in options.operands.iter().filter(|word| is_url(word)) {
                contact(shell, url, false);
                if verb == "remote" {
                    shell.git.remotes.insert(options.operand(1).into(), (*url).clone());
                }
            }
            match (verb, first) {
                ("clone", _) => {
                    options.operands_from(1).iter().for_each(|folder| shell.touch(folder, Access::Write, false))
                }
                ("submodule", "foreach") => drop(shell.run_nested(
                    "git",
                    &Value::join(options.operands_from(1).iter().copied(), " "),
                    &[],
                    None,
                )),
                ("remote", "" | "show" | "get-url") => call.kind = Some(RunKind::Inert),
                _ => {}
            }
        }
        "reset" if options.has("--hard") => discard(shell, "git reset --hard", None, false),
        "read-tree" if options.has("-u") && options.has("--reset") => discard(shell, "git read-tree", None, false),
        "checkout-index" if options.has("-f --force") => discard(shell, "git checkout-index", Some(paths), false),
        "reset" => call.kind = Some(RunKind::Routine),
        "checkout" | "switch" if options.has("-f --force --discard-changes") => {
            discard(shell, "git checkout --force", None, false)
        }
        // A branch is told from a path by the disk: nothing is uncommitted below a path that does not exist.
        "checkout" if !options.has("-b -B --orphan --ours --theirs -p --patch") => {
            discard(shell, "git checkout", Some(&options.operands), false)
        }
        "restore" if !options.has("-S --staged --ours --theirs") || options.has("-W --worktree") => {
            discard(shell, "git restore", Some(&options.operands), false)
        }
        "clean" if !options.has("-n --dry-run -X") => discard(shell, "git clean", Some(paths), true),
        "rm" if options.has("-f --force") && !options.has("--cached") => {
            discard(shell, "git rm --force", Some(paths), false)
        }
        "worktree" if first == "remove" && options.has("-f --force") => {
            discard(shell, "git worktree remove --force", Some(options.operands_from(1)), false);
        }
        "ls-files" if !options.has("-d -o -m -i --deleted --others --modified --ignored") => {
            let files = paths.iter().map(|path| {
                Value::known(format!("{}{}\n", path.text, if path.text.contains('*') { "" } else { "/*" }))
            });
            call.output = Some(Value { pattern: true, ..Value::join(&files.collect::<Vec<_>>(), "") });
        }
        "stash" => match first {
            "clear" => shell.hazard(Danger::History, "git stash clear"),
            "drop" => {
                shell.git.changes_saved = false;
                discard(shell, "git stash drop", None, false);
            }
            "" | "push" | "save" => shell.git.changes_saved = options.operands.len() <= 1,
            _ => shell.git.changes_saved = false,
        },
        "commit" => {
            shell.git.changes_saved |= options.has("-a --all");
            super::read_options(shell, call, &options, "-F --file");
        }
        "filter-branch" | "filter-repo" => shell.hazard(Danger::History, format!("git {verb}")),
        "reflog" if listed("expire delete", first) => shell.hazard(Danger::History, format!("git reflog {first}")),
        "update-ref" if options.has("-d") && is_shared(first) => {
            shell.hazard(Danger::History, format!("git update-ref -d {first}"))
        }
        "bisect" if first == "run" => drop(shell.invoke(&arguments[1..], None)),
        "config" => config(shell, call, &options),
        "diff" if options.has("--no-index") => {
            options.operands.iter().for_each(|file| drop(call.read(shell, file, true)))
        }
        "rev-parse" if options.has("--show-toplevel") => call.output = Some(Value::known(&*shell.scope.directory)),
        _ => {}
    }
}

/// With no `paths`, the whole repository is affected.
fn discard(shell: &mut Shell<'_>, command: &'static str, paths: Option<&[&Value]>, untracked: bool) {
    if shell.scope.machine != Machine::Local || (shell.git.changes_saved && !untracked) {
        return;
    }
    for path in paths.unwrap_or(&[&Value::known(".")]) {
        // A pattern stands for its folder, and a name that is unknown is more likely a branch.
        let fixed = path
            .text
            .find(['*', '?', '[', ':'])
            .map_or(&*path.text, |wild| path.text[..wild].rsplit_once('/').map_or(".", |(folder, _)| folder));
        let path = shell.locate(&Value::known(fixed));
        if crate::shell::value::is_known(&path) && shell.spend(path.len()) {
            shell.analysis.discards.push(Discard { command, path, untracked, whole: paths.is_none() });
        }
    }
}

fn push(shell: &mut Shell<'_>, call: &mut Call<'_>, options: &Options<'_>) {
    if options.has("-n --dry-run") {
        return;
    }
    let remote = options.operands.first().copied().or(options.value("--repo"));
    match remote
        .and_then(|remote| Some(remote).filter(|remote| is_url(remote)).or(shell.git.remotes.get(&remote.text)))
        .cloned()
    {
        Some(url) => contact(shell, &url, true),
        None => call.kind = Some(RunKind::Routine),
    }
    let (blind, leased) = (options.has("-f --force"), options.has("--force-with-lease"));
    let references = options.operands_from(1);
    if options.has("--mirror --prune") || (leased && options.has("--all --branches")) {
        shell.hazard(Danger::History, "git push over every branch");
    } else if (blind || (leased && shell.git.on_shared_branch)) && references.is_empty() {
        shell.hazard(Danger::History, "git push --force without naming a branch");
    }
    for reference in references {
        let branch = reference.text.trim_start_matches('+').rsplit(':').next().unwrap_or_default();
        let blind = blind || reference.text.starts_with('+');
        let deletes = options.has("-d --delete") || reference.text.starts_with(':');
        let is_unnamed = listed("HEAD @", branch) || branch.contains('*') || !reference.is_known();
        if (is_shared(branch) && (blind || leased || deletes)) || (is_unnamed && blind) {
            let action = if deletes { "--delete" } else { "--force" };
            shell.hazard(Danger::History, format!("git push {action} {}", Value::known(branch).shown()));
        }
    }
}

fn is_shared(reference: &str) -> bool {
    let branch = reference.trim_start_matches("refs/").trim_start_matches("heads/");
    listed(SHARED_BRANCHES, branch)
        || branch.split_once(['/', '-']).is_some_and(|(family, _)| listed("release releases stable", family))
}

fn config(shell: &mut Shell<'_>, call: &mut Call<'_>, options: &Options<'_>) {
    let [key, value, ..] = options.operands_from(usize::from(listed("set get", options.operand(0)))) else {
        call.kind = Some(RunKind::Inert).filter(|_| !options.has("--unset --edit -e")).or(call.kind);
        return;
    };
    check_redirect(shell, &key.text, &value.text);
    let is_choice = listed("core.editor core.pager credential.helper", &key.text) && !value.text.starts_with('!');
    if run_setting(shell, &key.text, value) && !is_choice
        || listed("core.hookspath include.path init.templatedir", &key.text.to_ascii_lowercase())
    {
        shell.hazard(Danger::Persistence, format!("git config {}", key.shown()));
    }
    for url in [
        value.text.as_str(),
        key.text.strip_prefix("url.").and_then(|rest| rest.rsplit_once('.')).map_or("", |(url, _)| url),
    ] {
        Some(Value::known(url)).filter(is_url).iter().for_each(|url| contact(shell, url, false));
    }
}

/// Holds `url.NEW.insteadOf OLD`, unless it only picks a secure way to reach the same place.
fn check_redirect(shell: &mut Shell<'_>, key: &str, old: &str) {
    let Some((section, (new, name))) =
        key.split_once('.').and_then(|(first, rest)| Some((first, rest.rsplit_once('.')?)))
    else {
        return;
    };
    let rewrites = section.eq_ignore_ascii_case("url") && listed("insteadof pushinsteadof", &name.to_ascii_lowercase());
    let is_secure = ["https://", "ssh://", "git@"].iter().any(|start| new.starts_with(start));
    if rewrites && !(is_secure && place_of(new) == place_of(old)) {
        shell.hazard(Danger::Redirect, Value::known(place_of(new)).shown());
    }
}

/// `host/path`, without scheme or credentials, for a URL or for `user@host:path`.
pub fn place_of(address: &str) -> String {
    let rest = address.split_once("://").map_or_else(|| address.replacen(':', "/", 1), |(_, rest)| rest.into());
    let authority = rest.split(['/', '\\', '?', '#']).next().unwrap_or_default();
    rest[authority.rfind('@').map_or(0, |sign| sign + 1)..].into()
}

/// Follows a setting whose value is a command, and says whether it is one.
fn run_setting(shell: &mut Shell<'_>, key: &str, value: &Value) -> bool {
    let name = key.rsplit('.').next().unwrap_or(key).to_ascii_lowercase();
    let is_command =
        value.text.starts_with('!') || (listed(COMMAND_SETTINGS, &name) && !listed("true false", &value.text));
    if is_command {
        shell.run_nested("git", &value.with_text(value.text.trim_start_matches('!')), &[], None);
    }
    is_command && !key.starts_with("alias.")
}

pub fn is_url(word: &Value) -> bool {
    (word.text.contains("://") && !word.text.starts_with("file:"))
        || word.text.split_once(':').is_some_and(|(host, _)| host.contains('@') && !host.contains('{'))
}

fn contact(shell: &mut Shell<'_>, url: &Value, sends: bool) {
    let address = if url.text.starts_with("http") { Some(url.clone()) } else { remote::remote_host(url) };
    address.iter().for_each(|address| drop(shell.contact(address, sends)));
}
