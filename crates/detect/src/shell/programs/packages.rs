//! Package managers, and the programs that they start.

use super::{Call, table};
use crate::shell::RunKind;
use crate::shell::options::{Options, listed};
use crate::shell::value::Value;
use crate::shell::walk::Shell;

const SOURCES: &str = "-i --index-url --extra-index-url --index --registry --git --find-links --source";
const VALUED: &str = "-r --requirement -c --constraint -e --editable -C --prefix --dir --cwd --filter -F -w --workspace -p \
    --python --package --with --project --group --extra --target --path --features --version -n --name --env-file";

pub fn manager(shell: &mut Shell<'_>, call: &mut Call<'_>) {
    let valued = format!("{SOURCES} {VALUED}");
    let mut words = Options::leading(call.arguments, &valued).1;
    while let [group, rest @ ..] = words
        && (listed("pip tool global", &group.text) || group.text.starts_with('+'))
    {
        words = rest;
    }
    let Some((verb, rest)) = words.split_first() else {
        call.kind = Some(RunKind::Routine);
        return;
    };
    match (call.name, verb.text.as_str()) {
        ("npm" | "pnpm" | "yarn" | "bun", "exec" | "dlx" | "x") | ("pipx", "run") => start(shell, call, rest),
        ("uv" | "poetry" | "pipenv" | "pdm" | "hatch" | "rye" | "pixi" | "conda" | "mamba" | "micromamba", "run")
        | ("bundle" | "mise", "exec") => {
            let (options, command) = Options::leading(rest, &valued);
            call.hand_over(shell, command);
            if options.has("--with") {
                call.kind = Some(RunKind::Install);
            }
        }
        ("go", "run") if rest.iter().any(|word| word.text.contains('@')) => call.kind = Some(RunKind::Install),
        (_, "install" | "i" | "add" | "get" | "require" | "update" | "upgrade" | "create" | "reinstall")
        | ("pacman", _) => {
            let options = Options::parse(call.arguments, &valued);
            let named = Options::parse(rest, &valued).operands.iter().any(|word| !word.text.starts_with('.'))
                || call.name == "pacman";
            let urls = options.operands.iter().copied().chain(options.values(SOURCES)).chain(options.values("-r -e"));
            let urls: Vec<_> = urls.filter(|url| url.text.contains("://")).collect();
            urls.iter().for_each(|url| drop(shell.contact(&url.with_text(url.text.trim_start_matches("git+")), false)));
            call.kind = Some(if named || !urls.is_empty() { RunKind::Install } else { RunKind::Routine });
        }
        // This only changes the project's own list of dependencies.
        ("npm" | "pnpm" | "yarn" | "bun", "uninstall" | "remove" | "rm")
        | ("cargo" | "uv" | "poetry" | "pdm" | "bundle" | "composer", "remove")
            if !call
                .arguments
                .iter()
                .any(|word| listed("-g --global global --location --location=global", &word.text)) =>
        {
            call.kind = Some(RunKind::Routine);
        }
        (_, "publish" | "config" | "set") => {
            for url in rest.iter().filter_map(|word| word.text.find("http").map(|at| word.with_text(&word.text[at..])))
            {
                shell.contact(&url, verb.text == "publish");
            }
        }
        (_, "exec" | "develop" | "shell") => super::unknown(shell, call),
        _ => {}
    }
}

pub fn runner(shell: &mut Shell<'_>, call: &mut Call<'_>) {
    start(shell, call, call.arguments);
}

/// Starts a package's program, which is fetched first unless the project has it.
fn start(shell: &mut Shell<'_>, call: &mut Call<'_>, words: &[Value]) {
    let (options, command) = Options::leading(words, "-p --package -c --call --from --with --spec --python");
    options.values("-c --call").for_each(|script| drop(shell.run_nested(call.name, script, &[], call.input)));
    let mut command = command.to_vec();
    let Some(package) = command.first_mut() else { return };
    if package.text.contains("://") {
        shell.contact(package, false);
    }
    package.text.truncate(package.text.rfind('@').filter(|&at| at > 0).unwrap_or(package.text.len()));
    let is_known = table::find(&package.text).is_some() && !options.has("-p --package --from --with --spec");
    let runs = shell.analysis.runs.len();
    call.hand_over(shell, &command);
    if !is_known {
        shell.analysis.runs.truncate(runs);
        call.kind = Some(RunKind::Install);
    }
}
