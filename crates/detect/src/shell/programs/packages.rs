//! Package managers, and the programs that they start.

use super::{Call, git, subcommands, table};
use crate::shell::options::{Options, listed};
use crate::shell::value::Value;
use crate::shell::walk::Shell;
use crate::shell::{Danger, RunKind};

const SOURCES: &str = "-i --index-url --extra-index-url --index --registry --git --find-links --source \
    --default-index --channel --repository --proxy --https-proxy";
const VALUED: &str = "-r --requirement -c --constraint -e --editable -C --prefix --dir --cwd --filter -F -w --workspace -p \
    --python --package --with --project --group --extra --target --path --features --version -n --name --env-file";

pub fn manager(shell: &mut Shell<'_>, call: &mut Call<'_>) {
    let sources = format!("{SOURCES}{}", if listed("pip uv", call.name) { " -f" } else { "" });
    let valued = format!("{sources} {VALUED}");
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
    if publishes(call.name, &verb.text, rest) && !subcommands::is_excused(call) {
        shell.hazard(Danger::Publish, format!("{} {}", call.name, verb.text));
    }
    match (call.name, verb.text.as_str()) {
        ("npm" | "pnpm" | "yarn" | "bun", "exec" | "dlx" | "x") | ("pipx", "run") => start(shell, call, rest),
        ("uv" | "poetry" | "pipenv" | "pdm" | "hatch" | "rye" | "pixi" | "conda" | "mamba" | "micromamba", "run")
        | ("bundle" | "mise", "exec") => {
            let (options, command) = Options::leading(rest, &valued);
            options.values("--with").for_each(|package| check_source(shell, call.name, package));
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
            let packages =
                options.operands.iter().copied().chain(options.values("-r --requirement -e --editable --git"));
            packages.for_each(|package| check_source(shell, call.name, package));
            let urls = options.operands.iter().copied().chain(options.values(&sources)).chain(options.values("-r -e"));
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

fn publishes(manager: &str, verb: &str, rest: &[Value]) -> bool {
    match (manager, verb, rest.first().map_or("", |word| &word.text)) {
        // This one only builds into a folder.
        ("dotnet", "publish", _) => false,
        (_, "publish", _) | ("gem", "push", _) | ("yarn", "npm", "publish") | ("dotnet", "nuget", "push") => true,
        _ => false,
    }
}

/// Holds a package that is given by its address, since installing it runs whatever is there.
fn check_source(shell: &mut Shell<'_>, manager: &str, package: &Value) {
    let shown = package.shown();
    // The address may follow a name, as in `tool @ https://…`.
    let named = shown.split_once('@').filter(|(name, rest)| !name.contains(':') && rest.contains("://"));
    let text = named.map_or(&*shown, |(_, address)| address).trim().trim_start_matches("git+");
    let is_node = listed("npm pnpm yarn bun npx pnpx bunx", manager);
    let place = match text.split_once(':') {
        _ if git::is_url(&Value::known(text)) && (text.contains("://") || text.starts_with("git@")) => {
            git::place_of(text)
        }
        Some((forge @ ("github" | "gitlab"), path)) if is_node => format!("{forge}.com/{path}"),
        Some(("bitbucket", path)) if is_node => format!("bitbucket.org/{path}"),
        _ => return,
    };
    shell.hazard(Danger::RemotePackage, place.split(['@', '#', '?']).next().unwrap_or_default());
}

pub fn runner(shell: &mut Shell<'_>, call: &mut Call<'_>) {
    start(shell, call, call.arguments);
}

/// Starts a package's program, which is fetched first unless the project has it.
fn start(shell: &mut Shell<'_>, call: &mut Call<'_>, words: &[Value]) {
    let (options, command) = Options::leading(words, "-p --package -c --call --from --with --spec --python");
    options.values("-c --call").for_each(|script| drop(shell.run_nested(call.name, script, &[], call.input)));
    let packages = options.values("-p --package --from --with --spec").chain(command.first());
    packages.for_each(|package| check_source(shell, call.name, package));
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
