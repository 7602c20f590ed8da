//! Sees through the programs that start a server, to its package, image or script.

use std::path::{Path, PathBuf};

use super::installed;
use super::source::{Kind, Source};

const MOST_LAYERS: usize = 16;
/// Packages that only relay to the address among their arguments.
const BRIDGES: [&str; 3] = ["mcp-remote", "mcp-proxy", "supergateway"];
/// Packages that run the script among their arguments.
const SCRIPT_RUNNERS: [&str; 6] = ["tsx", "ts-node", "vite-node", "nodemon", "mcp", "fastmcp"];
const SCRIPT_ENDINGS: [&str; 7] = ["py", "js", "mjs", "cjs", "ts", "mts", "sh"];

// The options of each launcher that take a value.
const NPM: &str = "-p --package -c --call --registry --cache --prefix -C --dir --cwd --userconfig --loglevel -w \
    --workspace --filter --node-options";
const UV: &str = "--from --spec -w --with --with-editable --with-requirements -p --python --directory --project \
    --package --extra --group --env-file --index --default-index -i --index-url --extra-index-url -f --find-links \
    --index-strategy --keyring-provider -c --constraints --overrides --cache-dir --config-file --exclude-newer \
    --prerelease --resolution --refresh-package --reinstall-package -P --upgrade-package --link-mode --color \
    --python-preference --allow-insecure-host --pip-args -C";
const INTERPRETER: &str = "-m -c -e --eval -p --print -r --require --import --loader --experimental-loader --env-file \
    --conditions --config --cwd -W -X -cp -classpath --class-path";
const ENV: &str = "-u --unset -C --chdir";
/// Docker has a hundred options with a value, so these are the ones without.
const CONTAINER_SWITCHES: &str = "--rm --init --interactive --tty --detach --privileged --read-only --quiet --debug \
    --publish-all --no-healthcheck --oom-kill-disable --sig-proxy --replace --rmi --tls --tlsverify --remote \
    -i -t -d -q -P -D";

/// What the command in `words` runs when it is started in `directory`.
pub(super) fn source(words: &[&str], directory: &Path) -> Source {
    let mut source = behind(words, directory, MOST_LAYERS);
    if SCRIPT_RUNNERS.contains(&source.name().as_str())
        && let Some(script) = words.iter().flat_map(|word| word.split(':')).rfind(|word| is_script(word))
    {
        let mut after_option = words.iter().skip_while(|word| **word != "--directory").skip(1);
        source = Source::local(&directory.join(after_option.next().unwrap_or(&"")).join(script));
    }
    if BRIDGES.contains(&source.name().as_str()) {
        let address = words.iter().filter(|word| word.starts_with("http")).find_map(|word| url::Url::parse(word).ok());
        source.upstream = address.map(|url| url[url::Position::BeforeHost..url::Position::AfterPort].into());
    }
    source
}

fn behind(words: &[&str], directory: &Path, layers: usize) -> Source {
    let Some((program, arguments)) = words.split_first() else { return Source::local(directory) };
    let name = program.rsplit(['/', '\\']).next().unwrap_or(program).to_ascii_lowercase();
    let name = name.trim_end_matches(".exe").trim_end_matches(".cmd");
    let launched = match name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.') {
        _ if layers == 0 => None,
        "npx" | "pnpx" | "bunx" => npm_package(arguments, directory),
        "npm" | "pnpm" | "yarn" | "bun" => npm_command(arguments, directory),
        "uvx" => python_tool(arguments, directory),
        "uv" | "pipx" | "poetry" | "pdm" | "pipenv" => python_command(name, arguments, directory, layers - 1),
        "docker" | "podman" | "nerdctl" => image(arguments),
        "python" | "pythonw" | "py" | "pypy" | "node" | "nodejs" | "deno" | "tsx" | "ts-node" | "ruby" | "perl"
        | "php" | "java" | "dotnet" => script(arguments, directory),
        "sh" | "bash" | "zsh" | "dash" | "cmd" => shell(arguments, directory, layers - 1),
        "go" | "cargo" if arguments.first() == Some(&"run") => Some(Source::local(directory)),
        "op" | "doppler" | "dotenv" | "dotenvx" | "infisical" | "aws-vault" | "mise" => {
            let start = arguments.iter().position(|word| *word == "--");
            start.map(|start| behind(&arguments[start + 1..], directory, layers - 1))
        }
        "env" | "exec" => {
            let Parsed { rest, .. } = Parsed::of(arguments, ENV);
            Some(behind(without_assignments(rest), directory, layers - 1))
        }
        _ => None,
    };
    launched.unwrap_or_else(|| installed_program(program, directory))
}

fn npm_package(arguments: &[&str], directory: &Path) -> Option<Source> {
    let parsed = Parsed::of(arguments, NPM);
    Some(Source::npm(parsed.value("-p --package").or(parsed.rest.first().copied())?, directory))
}

fn npm_command(arguments: &[&str], directory: &Path) -> Option<Source> {
    let parsed = Parsed::of(arguments, NPM);
    let directory = directory.join(parsed.value("--prefix -C --dir --cwd").unwrap_or_default());
    match parsed.rest {
        ["exec" | "x" | "dlx", rest @ ..] => match parsed.value("-p --package") {
            Some(package) => Some(Source::npm(package, &directory)),
            None => npm_package(rest, &directory),
        },
        // A script of the project is named like a file in it.
        ["run" | "run-script", rest @ ..] | rest => {
            Some(Source::local(&directory.join(Parsed::of(rest, NPM).rest.first()?)))
        }
    }
}

fn python_tool(arguments: &[&str], directory: &Path) -> Option<Source> {
    let parsed = Parsed::of(arguments, UV);
    Some(Source::python(parsed.value("--from --spec").or(parsed.rest.first().copied())?, directory))
}

fn python_command(launcher: &str, arguments: &[&str], directory: &Path, layers: usize) -> Option<Source> {
    let outer = Parsed::of(arguments, UV);
    let inner = match outer.rest {
        ["tool", "run" | "uvx", rest @ ..] => return python_tool(rest, directory),
        ["run", rest @ ..] if launcher == "pipx" => return python_tool(rest, directory),
        ["run", rest @ ..] => Parsed::of(rest, UV),
        _ => return None,
    };
    let project = [&outer, &inner].into_iter().find_map(|parsed| parsed.value("--directory --project -C"));
    let (directory, command) = (directory.join(project.unwrap_or_default()), inner.rest.first()?);
    Some(match command {
        _ if is_script(command) => Source::local(&directory.join(command)),
        _ if command.starts_with("python") => behind(inner.rest, &directory, layers),
        _ if installed::is_own_module(&directory, &command.replace('-', "_")) => {
            Source::local(&directory.join(command))
        }
        // Only a command that comes from a package has a version; the folder tells projects' own commands apart.
        _ if inner.value("-w --with").is_some() || installed::in_project_environment(&directory, command) => {
            Source::python(command, &directory)
        }
        _ => Source::local(&directory.join(command)),
    })
}

fn image(arguments: &[&str]) -> Option<Source> {
    // More than one letter after a dash is a group of switches, or an option with its value attached.
    let takes_value =
        |option: &str| !has(CONTAINER_SWITCHES, option) && (option.starts_with("--") || option.len() == 2);
    let operands = |words| Parsed::with(words, takes_value).rest;
    match operands(arguments) {
        ["run", rest @ ..] | ["container", "run", rest @ ..] => Some(Source::image(operands(rest).first()?)),
        _ => None,
    }
}

fn script(arguments: &[&str], directory: &Path) -> Option<Source> {
    let parsed = Parsed::of(arguments.strip_prefix(&["run"]).unwrap_or(arguments), INTERPRETER);
    if let Some(module) = parsed.value("-m") {
        let package = module.split('.').next().unwrap_or(module);
        let is_own = installed::is_own_module(directory, package);
        return Some(if is_own { Source::local(&directory.join(package)) } else { Source::python(package, directory) });
    }
    // Code on the command line is no name, and may hold anything.
    if parsed.value("-c -e --eval -p --print").is_some() {
        return Some(Source::local(directory));
    }
    Some(match *parsed.rest.first()? {
        spec if spec.starts_with("npm:") => Source::npm(spec, directory),
        file => Source::elsewhere(file, directory).unwrap_or_else(|| Source::local(&directory.join(file))),
    })
}

/// The last command of a shell's line is the one that stays running.
fn shell(arguments: &[&str], directory: &Path, layers: usize) -> Option<Source> {
    let is_command_option = |word: &&str| {
        word.eq_ignore_ascii_case("/c") || (word.starts_with('-') && !word.starts_with("--") && word.ends_with('c'))
    };
    let mut options = arguments.iter().take_while(|word| word.starts_with('-') || word.len() == 2);
    let line = match options.position(is_command_option) {
        Some(index) if arguments[index].starts_with('/') => arguments[index + 1..].join(" "),
        Some(index) => (*arguments.get(index + 1)?).into(),
        None => return Some(Source::local(&directory.join(Parsed::of(arguments, "-o").rest.first()?))),
    };
    let (mut directory, mut last) = (directory.to_owned(), Vec::new());
    for command in commands(&line) {
        match command.as_slice() {
            ["cd", folder] => directory.push(folder),
            ["tee" | "cat" | "grep", ..] | [] => {}
            _ => last = command,
        }
    }
    Some(behind(without_assignments(&last), &directory, layers))
}

/// The words of each command in a shell's line. Quotes hold a word together, so no part of a value passes for a name.
fn commands(line: &str) -> Vec<Vec<&str>> {
    let (mut commands, mut quote) = (vec![Vec::new()], None);
    let ends_word = |character: char| {
        match (quote, character) {
            (None, '"' | '\'') => quote = Some(character),
            (None, '(') => quote = Some(')'),
            (Some(closing), _) if closing == character => quote = None,
            _ => {}
        }
        quote.is_none() && (character.is_whitespace() || character == ';')
    };
    for piece in line.split_inclusive(ends_word) {
        let word = piece.trim_end_matches([' ', '\t', '\n', ';']).trim_matches(['"', '\'']);
        let is_operator = matches!(word, "&&" | "||" | "|");
        if let Some(command) = commands.last_mut().filter(|_| !is_operator && !word.is_empty()) {
            command.push(word);
        }
        if is_operator || piece.ends_with([';', '\n']) {
            commands.push(Vec::new());
        }
    }
    commands
}

/// A program that a package manager installed stands for its package.
fn installed_program(program: &str, directory: &Path) -> Source {
    let on_path = || {
        let folders: Vec<PathBuf> = std::env::split_paths(&std::env::var_os("PATH")?).collect();
        folders.into_iter().map(|folder| directory.join(folder).join(program)).find(|path| path.is_file())
    };
    let path = if program.contains(['/', '\\']) { None } else { on_path() }.unwrap_or_else(|| directory.join(program));
    let real = path.canonicalize().unwrap_or_else(|_| path.clone());
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    match Source::local(&real) {
        package if package.kind == Kind::Npm => package,
        _ if installed::python_version(&real, &installed::python_name(&stem)).is_some() => {
            Source::python(&stem, directory)
        }
        _ => Source::local(&path),
    }
}

fn without_assignments<'w>(words: &'w [&'w str]) -> &'w [&'w str] {
    &words[words.iter().take_while(|word| word.contains('=')).count()..]
}

fn is_script(word: &str) -> bool {
    word.rsplit_once('.').is_some_and(|(_, ending)| SCRIPT_ENDINGS.contains(&ending))
}

fn has(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

/// A launcher's leading options, and the words after them.
struct Parsed<'w> {
    options: Vec<(&'w str, &'w str)>,
    rest: &'w [&'w str],
}

impl<'w> Parsed<'w> {
    fn of(words: &'w [&'w str], valued: &str) -> Self {
        Self::with(words, |option| has(valued, option))
    }

    fn with(mut rest: &'w [&'w str], takes_value: impl Fn(&str) -> bool) -> Self {
        let mut options = Vec::new();
        while let [option, others @ ..] = rest
            && option.starts_with('-')
        {
            rest = others;
            match (option.split_once('='), others) {
                _ if *option == "--" => break,
                (Some(pair), _) => options.push(pair),
                (None, [value, others @ ..]) if takes_value(option) => {
                    options.push((option, value));
                    rest = others;
                }
                _ => {}
            }
        }
        Self { options, rest }
    }

    /// The value of the first option that is one of `names`.
    fn value(&self, names: &str) -> Option<&'w str> {
        self.options.iter().find(|(option, _)| has(names, option)).map(|(_, value)| *value)
    }
}
