//! Programs that start another one.

use super::{Call, builtins};
use crate::shell::options::{Options, listed};
use crate::shell::syntax::unescape;
use crate::shell::value::Value;
use crate::shell::walk::Shell;
use crate::shell::{Access, Danger, Run, RunKind, inline};

pub fn plain(shell: &mut Shell<'_>, call: &mut Call<'_>, valued: &str, skipped: usize) {
    let rest = Options::leading(call.arguments, valued).1;
    let words = assign_leading(shell, rest.get(skipped..).unwrap_or_default());
    call.hand_over(shell, words);
}

/// Carries out the `NAME=value` words that come before a command, and returns the command.
fn assign_leading<'a>(shell: &mut Shell<'_>, mut words: &'a [Value]) -> &'a [Value] {
    while let Some((first, rest)) = words.split_first()
        && let Some((name, text)) =
            first.text.split_once('=').or(Some(("", "")).filter(|_| listed("- --", &first.text)))
    {
        // It holds for this command only, so the earlier value stays possible.
        let conditional = std::mem::replace(&mut shell.scope.conditional, true);
        shell.set_variable(name, vec![first.with_text(text)]);
        shell.scope.conditional = conditional;
        words = rest;
    }
    words
}

pub fn command(shell: &mut Shell<'_>, call: &mut Call<'_>) {
    match Options::leading(call.arguments, "") {
        (options, words) if options.has("-v -V") => call.output = words.first().map(builtins::installed),
        (_, words) => call.hand_over(shell, words),
    }
}

pub fn env(shell: &mut Shell<'_>, call: &mut Call<'_>) {
    let (options, rest) = Options::leading(call.arguments, "-u -C -S -a --unset --chdir --split-string");
    shell.subshell(|shell| {
        options.values("-C --chdir").for_each(|folder| builtins::change_directory(shell, folder));
        if let Some(line) = options.value("-S --split-string") {
            let arguments: Vec<_> = [Value::known("env")].into_iter().chain(rest.iter().cloned()).collect();
            call.hand_back(shell.run_nested(
                "env",
                &line.with_text(format!("env {} \"$@\"", line.text)),
                &arguments,
                call.input,
            ));
        } else {
            let words = assign_leading(shell, rest);
            call.hand_over(shell, words);
        }
        Value::default()
    });
}

pub fn sudo(shell: &mut Shell<'_>, call: &mut Call<'_>) {
    let (options, rest) = Options::leading(call.arguments, "-u -g -h -p -C -D -R -T -U -r -t --user --group --prompt");
    let opens_session = options.has("-i --login -s --shell -e --edit");
    if options.has("-l --list") || (options.has("-V -k -K -v") && rest.is_empty() && !opens_session) {
        return;
    }
    let (runs, files, interpreters) = (shell.analysis.runs.len(), shell.analysis.files.len(), shell.interpreters);
    let words = assign_leading(shell, rest);
    call.hand_over(shell, words);

    // Looking, and installing from the system's own repositories, are what development needs root for.
    let is_everyday = |run: &Run| {
        let is_plain = |word: &String| !word.contains(['/', ':']) && !word.ends_with(".deb") && !word.ends_with(".rpm");
        let installs = listed("apt apt-get dnf yum apk zypper pacman", &run.words[0]) && run.words.iter().all(is_plain);
        // As root, these set what they otherwise show.
        let configures = listed("ip ifconfig route arp date hostname", &run.words[0]);
        (run.kind == RunKind::Inert && !configures) || (installs && run.kind != RunKind::Other)
    };
    let runs = &shell.analysis.runs[runs..];
    let only_reads =
        shell.analysis.files[files..].iter().all(|file| !matches!(file.access, Access::Write | Access::Delete));
    // A shell or an interpreter also runs start-up files and modules that the command does not show.
    let interprets = opens_session || shell.interpreters > interpreters;
    if runs.is_empty() || !runs.iter().all(is_everyday) || !only_reads || interprets || options.has("-S --stdin") {
        let program = words.first().map(Value::shown).unwrap_or_default();
        shell.hazard(Danger::Privilege, format!("{} {program}", call.name).trim_end());
    }
}

/// Programs that take a command line as `-c`, or a command after one operand.
pub fn with_command_option(shell: &mut Shell<'_>, call: &mut Call<'_>) {
    const VALUED: &str = "-c --command --run -s -w -E -u -g --timeout";
    if listed("su runuser sg", call.name) {
        shell.hazard(Danger::Privilege, call.name);
    }
    let (leading, rest) = Options::leading(call.arguments, VALUED);
    let trailing = Options::leading(rest.get(1..).unwrap_or_default(), VALUED);
    if let Some(script) = leading.value("-c --command --run").or(trailing.0.value("-c --command --run")) {
        call.hand_back(shell.run_nested(call.name, script, &[], call.input));
    } else if !trailing.1.is_empty() {
        call.hand_over(shell, trailing.1);
    } else if let Some(typed) = call.input {
        call.hand_back(shell.run_nested(call.name, typed, &[], None));
    }
}

/// Programs that give their operands to a shell, again and again.
pub fn repeat(shell: &mut Shell<'_>, call: &mut Call<'_>) {
    let words = Options::leading(call.arguments, "-n --interval -w --warmup --runs --names").1;
    let separator = if listed("hyperfine concurrently", call.name) { "\n" } else { " " };
    call.hand_back(shell.run_nested(call.name, &Value::join(words, separator), &[], None));
}

pub fn xargs(shell: &mut Shell<'_>, call: &mut Call<'_>) {
    const VALUED: &str = "-I -J -n -P -L -s -d -E -a -j --max-args --max-procs --delimiter --arg-file --jobs";
    let (options, words) = Options::leading(call.arguments, VALUED);
    let (words, inline) = words.split_at(words.iter().position(|word| word.text == ":::").unwrap_or(words.len()));
    let source = match options.value("-a --arg-file") {
        Some(file) => call.read(shell, file, false),
        None if inline.is_empty() => call.input.cloned().unwrap_or_else(|| call.product()),
        None => Value::join(&inline[1..], "\n"),
    };
    let replaces =
        options.has("-i --replace") || (call.name == "parallel" && words.iter().any(|word| word.text.contains("{}")));
    let placeholder = options.value("-I -J --replace").map(|marker| marker.text.as_str()).or(replaces.then_some("{}"));
    let separators: &[char] =
        if placeholder.is_some() || source.pattern { &['\n', '\0'] } else { &['\n', '\0', ' ', '\t'] };
    let items: Vec<_> =
        source.text.split(separators).filter(|item| !item.is_empty()).map(|item| source.with_text(item)).collect();

    let output = match placeholder {
        _ if words.is_empty() && call.name == "xargs" => Value::join(&items, " "),
        Some(placeholder) => {
            let outputs: Vec<_> =
                items.iter().map(|item| run_each(shell, call.name, words, placeholder, item)).collect();
            Value::join(&outputs, "")
        }
        None => start(shell, call.name, &words.iter().cloned().chain(items).collect::<Vec<_>>()),
    };
    call.hand_back(output);
}

/// Runs `words` with `item` in place of the placeholder.
pub fn run_each(shell: &mut Shell<'_>, runner: &str, words: &[Value], placeholder: &str, item: &Value) -> Value {
    let mut filled = Vec::new();
    for word in words {
        let count = if placeholder.is_empty() { 0 } else { word.text.matches(placeholder).count() };
        if !shell.spend(word.text.len() + 8 + count * item.text.len()) {
            return Value::default();
        }
        filled.push(if count == 0 { word.clone() } else { item.with_text(word.text.replace(placeholder, &item.text)) });
    }
    start(shell, runner, &filled)
}

fn start(shell: &mut Shell<'_>, runner: &str, words: &[Value]) -> Value {
    if runner == "parallel" {
        shell.run_nested(runner, &Value::join(words, " "), &[], None)
    } else {
        shell.invoke(words, None)
    }
}

/// Terminal multiplexers, which start commands and type into shells.
pub fn terminal(shell: &mut Shell<'_>, call: &mut Call<'_>) {
    const TYPES: &str = "send-keys send stuff set-buffer";
    const STARTS: &str = "new-session new new-window neww split-window splitw run-shell run respawn-pane display-popup";
    for words in call.arguments.split(|word| word.text == ";") {
        let verb = words.iter().position(|word| listed(TYPES, &word.text) || listed(STARTS, &word.text));
        let Some(verb) = verb else {
            if call.name == "screen" && !call.has_word("-X -r -x -ls -list") {
                call.hand_over(shell, Options::leading(words, "-S -c -t -p").1);
            }
            continue;
        };
        let rest = Options::leading(&words[verb + 1..], "-t -s -n -c -e -x -y -N").1;
        if listed(TYPES, &words[verb].text) {
            let key = |word: &Value| match &*word.text {
                "Enter" | "ENTER" | "C-m" | "C-j" | "KPEnter" => word.with_text("\n"),
                "Space" => word.with_text(" "),
                text if text.starts_with("C-") => Value::default(),
                text => word.with_text(unescape(text).replace('\r', "\n").replace("^M", "\n")),
            };
            type_into_shell(shell, call.name, &Value::join(&rest.iter().map(key).collect::<Vec<_>>(), ""));
        } else if let [line] = rest {
            shell.run_nested(call.name, line, &[], None);
        } else {
            shell.invoke(rest, None);
        }
    }
}

/// Keys may go to an editor or a REPL instead, so a syntax error in them is no finding.
fn type_into_shell(shell: &mut Shell<'_>, runner: &str, keys: &Value) {
    for line in keys.text.lines() {
        let malformed = shell.malformed;
        shell.run_nested(runner, &keys.with_text(line), &[], None);
        shell.malformed = malformed;
    }
}

pub fn expect(shell: &mut Shell<'_>, call: &mut Call<'_>) {
    let options = Options::parse(call.arguments, "-c -f");
    let mut scripts: Vec<_> = options.values("-c").cloned().collect();
    match options.value("-f").or(options.operands.first().copied()) {
        Some(file) => scripts.push(super::interpreters::load(shell, call, file)),
        None => scripts.extend(call.input.cloned()),
    }
    for script in scripts {
        if !shell.admits_as_code(call.name, &script) {
            continue;
        }
        for statement in script.text.split(['\n', ';', '{', '}']) {
            match statement.trim().split_once(' ') {
                Some(("spawn" | "exec" | "system", line)) => {
                    shell.run_nested(call.name, &script.with_text(line.trim_start_matches("-noecho")), &[], None);
                }
                Some(("send", keys)) => {
                    let keys = inline::first_string(keys).unwrap_or_default().replace('\r', "\n");
                    type_into_shell(shell, call.name, &script.with_text(keys));
                }
                _ => {}
            }
        }
    }
}
