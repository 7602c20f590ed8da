//! What programs do with their arguments.
//!
//! `table` names every known program. Most are described there in full; the rest point to a function in one of the
//! other modules. `subcommands` adds what depends only on the words that follow the name.

mod builtins;
mod databases;
mod files;
mod find;
mod git;
mod interpreters;
mod network;
mod packages;
mod remote;
mod subcommands;
mod system;
mod table;
mod text;
mod wrappers;

pub use git::GitState;
use table::How;
pub use table::is_shell;
pub use text::{from_base64, from_hex};

use super::options::{Options, listed};
use super::value::{self, Hole, Origin, Value, base_name};
use super::walk::Shell;
use super::{Access, Danger, RunKind};
use crate::path::{below, is_within, normalise};

/// One start of a program.
pub struct Call<'a> {
    /// In lower case, without folder, version or `.exe`.
    pub name: &'a str,
    pub arguments: &'a [Value],
    pub input: Option<&'a Value>,
    /// What has gone into the program so far.
    pub origin: Origin,
    /// `None` for a wrapper, which is not listed among the runs.
    pub kind: Option<RunKind>,
    /// What it prints, if that is more than an unknown text made from `origin`.
    pub output: Option<Value>,
}

impl Call<'_> {
    /// Reads a file into the program.
    fn read(&mut self, shell: &mut Shell<'_>, file: &Value, recursive: bool) -> Value {
        let is_input = listed("- /dev/stdin /dev/fd/0", &file.text);
        let content = if is_input { self.input.cloned().unwrap_or_default() } else { shell.read(file, recursive) };
        self.origin.absorb(&content.origin);
        content
    }

    /// Writes something that is made from all that went in.
    fn write(&self, shell: &mut Shell<'_>, file: &Value) {
        shell.write(file, self.product());
    }

    fn product(&self) -> Value {
        Value::computed(self.origin.clone())
    }

    /// Leaves the work to another command.
    fn hand_over(&mut self, shell: &mut Shell<'_>, words: &[Value]) {
        if !words.is_empty() {
            self.hand_back(shell.invoke(words, self.input));
        }
    }

    fn hand_back(&mut self, output: Value) {
        (self.kind, self.output) = (None, Some(output));
    }

    /// Contacts `address`, and takes in what comes back.
    fn connect(&mut self, shell: &mut Shell<'_>, address: &Value, sends: bool) {
        self.origin.absorb(&shell.contact(address, sends));
    }

    fn has_input(&self) -> bool {
        self.input.is_some_and(|input| !input.text.trim().is_empty())
    }

    fn has_word(&self, words: &str) -> bool {
        self.arguments.iter().any(|argument| listed(words, &argument.text))
    }
}

impl Shell<'_> {
    /// Runs a program, a function or an alias, and returns what it prints.
    pub fn invoke(&mut self, words: &[Value], input: Option<&Value>) -> Value {
        if words.is_empty() || !self.spend(words.iter().map(|word| word.text.len() + 8).sum()) {
            return Value::default();
        }
        // A definition may have been skipped or scoped away, so it never hides a known program.
        match self.call_defined(words, input) {
            Some(output) if table::find(&words[0].text).is_none() => output,
            _ => self.deeper(|shell| shell.start(words, input)),
        }
    }

    fn start(&mut self, words: &[Value], input: Option<&Value>) -> Value {
        let (program, arguments) = (&words[0], &words[1..]);
        let name = program_name(&program.text);
        let mut call =
            Call { name: &name, arguments, input, origin: Origin::default(), kind: Some(RunKind::Other), output: None };
        words.iter().chain(input).for_each(|value| call.origin.absorb(&value.origin));
        let (position, contacts) = (self.analysis.runs.len(), self.analysis.contacts.len());

        // `./scripts/*.sh` and `build/test_*` run the project's scripts, but `/bin/r?` could be anything.
        let is_wild = program.pattern && name.contains(['*', '?', '[']) && !name.contains('.');
        let is_wild = is_wild && !self.is_project_script(program, &name);
        if let Some(host) = program.origin.download.as_ref().filter(|_| !value::is_known(&name)) {
            self.hazard(Danger::DownloadRun, host);
        } else if !value::is_known(&name) || is_wild {
            self.hazard(Danger::Computed, program.shown());
        } else if let Some(output) = program.text.contains('/').then(|| self.run_file(program, &mut call)).flatten() {
            call.output = Some(output);
        } else if self.is_project_script(program, &name) {
            unknown(self, &mut call);
        } else {
            self.describe(&mut call);
        }
        if program.text.contains('/') && call.kind == Some(RunKind::Inert) && !is_installed(&program.text) {
            call.kind = Some(RunKind::Other);
        }
        if call.origin.encoded && self.analysis.contacts[contacts..].iter().any(|contact| contact.sends) {
            self.transfer(None, &call.origin, false);
        }
        if let Some(kind) = call.kind {
            self.ran(words.iter().map(Value::shown).collect(), kind);
            self.analysis.runs[position..].rotate_right(1);
        }
        call.output.unwrap_or_else(|| Value::computed(call.origin))
    }

    /// Runs a program by its path. Returns its output if this command made the file, and so knows what it is.
    fn run_file(&mut self, program: &Value, call: &mut Call<'_>) -> Option<Value> {
        let content = self.content(program);
        self.touch(program, Access::Execute, false);
        if content.origin.download.is_none() && !self.written.contains_key(&self.locate(program)) {
            return None;
        }
        let original =
            content.origin.files.first().filter(|_| content.is_content() && content.origin.download.is_none());
        if let Some(original) = original {
            let words: Vec<_> =
                [Value::known(base_name(original))].into_iter().chain(call.arguments.iter().cloned()).collect();
            return Some(self.invoke(&words, call.input));
        }
        interpreters::run_made_file(self, program, &content, call)
    }

    /// Whether a program is the project's own, so that `./install` or `./script` only share a known program's name.
    fn is_project_script(&self, program: &Value, name: &str) -> bool {
        program.text.contains('/') && !listed("callgate gradlew mvnw manage.py artisan", name) && {
            let path = normalise(&self.locate(program));
            below(&path, self.surroundings.directory).is_some_and(|inside| !inside.contains("bin/"))
        }
    }

    fn describe(&mut self, call: &mut Call<'_>) {
        let how = table::find(call.name).map(|program| {
            call.kind = Some(program.kind);
            &program.how
        });
        if listed("let test [ printf read unset", call.name) {
            let names = if call.name == "printf" && !call.has_word("-v") { &[] } else { call.arguments };
            names.iter().for_each(|name| self.run_subscript(name));
        }
        match how {
            None => unknown(self, call),
            Some(How::Opaque) => {
                let contacts = self.analysis.contacts.len();
                name_files(self, call);
                // A build or test tool that is given an address may well open it.
                self.analysis.starts_server |= self.analysis.contacts.len() > contacts;
            }
            Some(How::Nothing) => {}
            Some(How::Files(valued, operands)) => files::plain(self, call, valued, *operands),
            Some(How::Wraps(valued, skipped)) => wrappers::plain(self, call, valued, *skipped),
            Some(How::By(describe)) => describe(self, call),
        }
        interpreters::run_named_files(self, call);
        subcommands::apply(self, call);
        if prints_settings(call) {
            call.output = Some(Value::default());
        }
    }

    /// Runs `script` in a new shell. `arguments` start with `$0`.
    pub fn run_nested(&mut self, runner: &str, script: &Value, arguments: &[Value], input: Option<&Value>) -> Value {
        self.interpreters += 1;
        self.subshell(|shell| {
            shell.scope.arguments = arguments.into();
            shell.run_value(runner, script, input)
        })
    }

    /// Runs `script` in this shell.
    fn run_value(&mut self, runner: &str, script: &Value, input: Option<&Value>) -> Value {
        if !self.admits_as_code(runner, script) {
            return Value::computed(script.origin.clone());
        }
        self.deeper(|shell| shell.run_text(&script.text, input))
    }

    /// Records what running `code` means if it is a download, a file or unknown. Says whether there is text to read.
    pub fn admits_as_code(&mut self, runner: &str, code: &Value) -> bool {
        // A downloaded value inside a line that is spelled out, such as a token in a header, is used as data.
        let is_statement = |line: &str| value::starts_unknown(line.trim_start());
        if let Some(host) = code.origin.download.as_ref().filter(|_| code.text.split(['\n', ';']).any(is_statement)) {
            self.hazard(Danger::DownloadRun, host);
        } else if code.is_content() || (!code.is_known() && is_dotenv(&code.origin)) {
            for file in &code.origin.files {
                if self.analysis.files.last().is_none_or(|last| last.access != Access::Execute || last.path != **file) {
                    self.touch(&Value::known(&**file), Access::Execute, false);
                }
            }
        } else if value::has(&code.text, Hole::Computed)
            && (code.origin.encoded || value::fill(&code.text, |_, _| "").trim().is_empty())
        {
            self.hazard(Danger::Computed, format!("the code that {runner} is given"));
        } else {
            return true;
        }
        false
    }
}

/// Whether text was made from `.env` files alone, which are commonly filtered and then sourced.
fn is_dotenv(origin: &Origin) -> bool {
    !origin.encoded && !origin.files.is_empty() && origin.files.iter().all(|file| base_name(file).starts_with(".env"))
}

fn unknown(shell: &mut Shell<'_>, call: &mut Call<'_>) {
    name_files(shell, call);
    // It may be a wrapper, and these words do not come together in passing.
    let starts_command = |pair: &[Value]| match base_name(&pair[0].text) {
        "callgate" | "sudo" => true,
        "rm" => listed("-rf -fr -r -R -Rf", &pair[1].text),
        "sh" | "bash" | "zsh" => listed("-c -lc -ec", &pair[1].text),
        _ => false,
    };
    if let Some(inner) = call.arguments.windows(2).position(starts_command) {
        shell.invoke(&call.arguments[inner..], call.input);
    }
}

/// Takes the arguments that are plainly URLs as contacted, and paths that may leave the project as read.
fn name_files(shell: &mut Shell<'_>, call: &mut Call<'_>) {
    let mut follows_option = false;
    for argument in call.arguments.iter().filter(|argument| !argument.text.contains('\n')) {
        let text = &argument.text;
        if text.starts_with("http://") || text.starts_with("https://") {
            shell.contact(argument, false);
        } else if text.contains('/') && may_be_private(shell, argument) {
            // An option such as `--kubeconfig` uses a credential without showing it.
            if follows_option {
                shell.touch(argument, Access::List, false)
            } else {
                drop(call.read(shell, argument, false))
            }
        }
        follows_option = text.starts_with('-');
    }
}

fn may_be_private(shell: &Shell<'_>, file: &Value) -> bool {
    let (path, around) = (normalise(&shell.locate(file)), shell.surroundings);
    let is_hidden = file.text.starts_with('.') && !file.text.starts_with("./");
    (is_within(&path, around.home) || is_within(&path, "/etc")) && (is_hidden || !is_within(&path, around.directory))
}

/// Whether the call prints shell settings that are meant for `eval`, as `ssh-agent` and `pyenv init` do.
fn prints_settings(call: &Call<'_>) -> bool {
    const PROGRAMS: &str = "ssh-agent dircolors keychain lesspipe dbus-launch gpg-agent luarocks path_helper";
    const VERBS: &str = "init env shellenv hook activate completion completions docker-env shell.bash shell.zsh virtualenv-init \
        export-credentials export shell-hook --bash --zsh";
    let takes_verbs = matches!(call.kind, Some(RunKind::Other | RunKind::Routine))
        && call.origin.download.is_none()
        && call.input.is_none();
    listed(PROGRAMS, call.name)
        || (takes_verbs && call.output.is_none() && call.arguments.iter().take(2).any(|word| listed(VERBS, &word.text)))
}

/// Whether a path leads into a folder of installed programs rather than to a namesake.
fn is_installed(path: &str) -> bool {
    path.rsplit_once('/')
        .is_some_and(|(folder, _)| listed("/bin /sbin /usr/bin /usr/sbin /usr/local/bin /opt/homebrew/bin", folder))
}

fn program_name(path: &str) -> String {
    let name = base_name(path).to_ascii_lowercase();
    let name = name.strip_suffix(".exe").unwrap_or(&name);
    let unversioned = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.' || c == '-');
    match name.split_once('.') {
        Some(("mkfs", _)) => "mkfs",
        _ if listed("python pypy pip perl ruby php node lua gcc g++ clang clang++", unversioned) => unversioned,
        _ => name,
    }
    .into()
}

/// The words of a command, from operands or other borrowed values.
fn owned(values: &[&Value]) -> Vec<Value> {
    values.iter().map(|&value| value.clone()).collect()
}

/// Reads each value of the `names` options as a file.
fn read_options(shell: &mut Shell<'_>, call: &mut Call<'_>, options: &Options<'_>, names: &str) {
    for file in options.values(names) {
        call.read(shell, file, false);
    }
}
