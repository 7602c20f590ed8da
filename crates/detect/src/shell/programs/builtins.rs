//! Commands that change the shell's own state, and those whose output can be foreseen.

use super::{Call, interpreters};
use crate::shell::options::{Options, listed};
use crate::shell::syntax::unescape;
use crate::shell::value::{self, Hole, Value, base_name};
use crate::shell::walk::{Body, Shell};

pub fn silent(_: &mut Shell<'_>, call: &mut Call<'_>) {
    if !listed("history compgen write-host write-output dirs", call.name) {
        call.output = Some(Value::default());
    }
}

pub fn cd(shell: &mut Shell<'_>, call: &mut Call<'_>) {
    let target = match Options::parse(call.arguments, "").operands.first() {
        None => Value::known(shell.surroundings.home),
        Some(back) if back.text == "-" => previous_directory(shell),
        Some(&target) => target.clone(),
    };
    change_directory(shell, &target);
    silent(shell, call);
}

pub fn popd(shell: &mut Shell<'_>, call: &mut Call<'_>) {
    let previous = previous_directory(shell);
    change_directory(shell, &previous);
    silent(shell, call);
}

fn previous_directory(shell: &mut Shell<'_>) -> Value {
    shell.bound("OLDPWD").and_then(|mut elements| elements.pop()).unwrap_or_else(|| Value::hole(Hole::Unset, "OLDPWD"))
}

pub fn change_directory(shell: &mut Shell<'_>, target: &Value) {
    // Unlike the kernel, `cd` takes `..` to undo the component before it.
    let located = shell.locate(target);
    let mut components = Vec::new();
    for component in located.split('/') {
        match components.last() {
            Some(&"") if component == ".." => {}
            Some(last) if component == ".." && value::is_known(last) => drop(components.pop()),
            _ => components.push(component),
        }
    }
    let directory = if components == [""] { "/".into() } else { components.join("/") };
    shell.spend(directory.len());
    shell.bind("OLDPWD", vec![Value::known(&*shell.scope.directory)], false);
    // Keeping only the fallbacks of the last move bounds them, and an absolute move makes them moot.
    shell.scope.fallbacks.retain(|(_, missing)| missing.is_none() && !target.text.starts_with('/'));
    shell.scope.directory = directory.into();
}

pub fn echo(_: &mut Shell<'_>, call: &mut Call<'_>) {
    let is_option = |word: &&Value| {
        word.text
            .strip_prefix('-')
            .is_some_and(|letters| !letters.is_empty() && letters.chars().all(|c| "neE".contains(c)))
    };
    let (options, words) = call.arguments.split_at(call.arguments.iter().take_while(is_option).count());
    let has = |letter| options.iter().any(|option| option.text.contains(letter));
    let mut output = Value::join(words, " ");
    // Some shells' `echo` interprets escapes unasked, so assume it wherever they spell characters by number.
    if has('e') || output.text.contains("\\x") || output.text.contains("\\0") {
        output.text = unescape(&output.text);
    }
    output.text.push_str(if has('n') { "" } else { "\n" });
    call.output = Some(output);
}

pub fn printf(shell: &mut Shell<'_>, call: &mut Call<'_>) {
    let (options, words) = Options::leading(call.arguments, "-v");
    let Some((format, mut rest)) = words.split_first() else { return };
    let (template, mut output) = (unescape(&format.text), format.with_text(""));
    while shell.spend(template.len() + 1) {
        let (left, mut text) = (rest.len(), template.as_str());
        while let Some((before, after)) = text.split_once('%') {
            output.text.push_str(before);
            let mut letters = after.trim_start_matches(|c: char| c.is_ascii_digit() || "-+ #.".contains(c)).chars();
            match (letters.next(), rest.split_first()) {
                (Some('%'), _) => output.text.push('%'),
                (letter, Some((argument, others))) => {
                    output.append(&if letter == Some('b') {
                        argument.with_text(unescape(&argument.text))
                    } else {
                        argument.clone()
                    });
                    rest = others;
                }
                _ => {}
            }
            text = letters.as_str();
        }
        output.text.push_str(text);
        if rest.is_empty() || rest.len() == left {
            break;
        }
    }
    if let Some(name) = options.value("-v") {
        shell.set_variable(&name.text, vec![std::mem::take(&mut output)]);
    }
    call.output = Some(output);
}

pub fn read(shell: &mut Shell<'_>, call: &mut Call<'_>) {
    let options =
        Options::parse(call.arguments, if call.name == "read" { "-a -d -n -N -p -t -u" } else { "-d -n -s -u" });
    let names: Vec<_> = options.operands.iter().copied().chain(options.value("-a")).collect();
    for name in &names {
        match call.input.filter(|input| names.len() == 1 && !value::has(&input.text, Hole::Content)) {
            // Each line is a candidate, as if a loop read them all.
            Some(input) => {
                for (index, line) in input.text.lines().enumerate() {
                    shell.bind(&name.text, vec![input.with_text(line)], index > 0);
                }
            }
            None => shell.bind(&name.text, vec![call.product()], false),
        }
    }
    silent(shell, call);
}

pub fn set(shell: &mut Shell<'_>, call: &mut Call<'_>) {
    let (options, words) = Options::leading(call.arguments, "-o");
    apply_shell_options(shell, &options);
    if words.first().is_some_and(|word| !word.text.starts_with('+')) {
        shell.scope.arguments = [Value::known("sh")].into_iter().chain(words.iter().cloned()).collect();
    } else if !words.is_empty() {
        (shell.scope.exits_on_error, shell.scope.rejects_unset) = (false, false);
    }
}

pub fn apply_shell_options(shell: &mut Shell<'_>, options: &Options<'_>) {
    let is_on = |letter, name| options.has(letter) || options.values("-o").any(|option| option.text == name);
    shell.scope.exits_on_error |= is_on("-e", "errexit");
    shell.scope.rejects_unset |= is_on("-u", "nounset");
}

pub fn shift(shell: &mut Shell<'_>, call: &mut Call<'_>) {
    let count = call.arguments.first().and_then(|count| count.text.parse().ok()).unwrap_or(1usize);
    let arguments = shell.scope.arguments.clone();
    shell.spend(arguments.iter().map(|argument| argument.text.len() + 8).sum());
    shell.scope.arguments =
        arguments.iter().take(1).chain(arguments.iter().skip(count.saturating_add(1))).cloned().collect();
    silent(shell, call);
}

pub fn unset(shell: &mut Shell<'_>, call: &mut Call<'_>) {
    for name in Options::parse(call.arguments, "").operands {
        shell.set_variable(&name.text, Vec::new());
    }
    silent(shell, call);
}

pub fn alias(shell: &mut Shell<'_>, call: &mut Call<'_>) {
    for (name, text) in call.arguments.iter().filter_map(|word| word.text.split_once('=')) {
        shell.define(name, Body::Alias(text.into()));
    }
}

/// `hash -p PROGRAM NAME` makes an alias in all but name.
pub fn hash(shell: &mut Shell<'_>, call: &mut Call<'_>) {
    let options = Options::parse(call.arguments, "-p");
    if let Some(program) = options.value("-p") {
        shell.define(options.operand(0), Body::Alias(program.text.as_str().into()));
    }
}

pub fn trap(shell: &mut Shell<'_>, call: &mut Call<'_>) {
    if let [action, _, ..] = Options::leading(call.arguments, "").1 {
        shell.run_nested("trap", action, &[], None);
    }
}

pub fn eval(shell: &mut Shell<'_>, call: &mut Call<'_>) {
    let words = Options::leading(call.arguments, "").1;
    let script = if words.is_empty() && call.name != "eval" {
        call.input.cloned().unwrap_or_default()
    } else {
        Value::join(words, " ")
    };
    call.hand_back(shell.run_value(call.name, &script, call.input));
}

pub fn source(shell: &mut Shell<'_>, call: &mut Call<'_>) {
    if let Some(file) = call.arguments.first() {
        let script = interpreters::load(shell, call, file);
        call.output = Some(shell.run_value(call.name, &script, None));
    }
}

/// Programs whose output is commonly built into a path or a command.
pub fn answer(shell: &mut Shell<'_>, call: &mut Call<'_>) {
    let options = Options::parse(call.arguments, "-p -s --tmpdir --suffix");
    let first = options.operands.first();
    call.output = match (call.name, first) {
        ("pwd", _) => Some(Value::known(&*shell.scope.directory)),
        ("whoami", _) => Some(Value::known(base_name(shell.surroundings.home))),
        ("date" | "seq" | "nproc", _) => Some(Value::hole(Hole::Filled, "")),
        ("mktemp", _) => {
            let path = format!("/tmp/tmp.XXXXXX{}", shell.folders.len());
            shell.folders.insert(path.clone(), call.origin.clone());
            Some(Value::known(path))
        }
        ("which", Some(name)) => Some(installed(name)),
        ("dirname", Some(path)) if path.is_known() || path.text.contains('/') => {
            let folder = path.text.trim_end_matches('/').rsplit_once('/').map_or(".", |(folder, _)| folder);
            Some(path.with_text(if folder.is_empty() { "/" } else { folder }))
        }
        ("basename", Some(path)) => Some(path.with_text(base_name(&path.text).trim_end_matches(options.operand(1)))),
        ("realpath" | "readlink", Some(path)) => Some(path.with_text(shell.locate(path))),
        _ => None,
    };
}

/// Where a program of this name might be installed.
pub fn installed(name: &Value) -> Value {
    name.with_text(format!("/usr/bin/{}", base_name(&name.text)))
}
