//! Shells and interpreters: where their code comes from.

use super::{Call, builtins, program_name, subcommands, table, text};
use crate::shell::options::{Options, listed};
use crate::shell::value::{self, Hole, Value};
use crate::shell::walk::Shell;
use crate::shell::{Access, Danger, RunKind, inline};

/// For each language: the options that carry code, and the other options that take a value.
const LANGUAGES: [(&str, &str, &str); 6] = [
    ("python pypy py", "-c", "-W -X"),
    ("node nodejs deno tsx ts-node", "-e -p --eval --print", "-r --require --import --loader"),
    ("perl", "-e -E", "-I -M -m -F"),
    ("ruby", "-e", "-I -r -C -F"),
    ("php", "-r", "-d -c -S -t"),
    ("lua rscript osascript", "-e", "-l"),
];

pub fn shell(shell: &mut Shell<'_>, call: &mut Call<'_>) {
    let words: Vec<_> = call
        .arguments
        .iter()
        .map(|word| match word.text.strip_prefix('+') {
            Some(letters) if letters.len() == 1 => {
                word.with_text(format!("-{}", letters.replace(['e', 'u', 'n'], "x")))
            }
            _ => word.clone(),
        })
        .collect();
    let (options, rest) = Options::leading(&words, "-o -O --rcfile --init-file");
    if options.has("-n") && !options.has("-i") && !call.has_word("+n") {
        call.kind = Some(RunKind::Inert);
        return;
    }
    if let Some(peer) = shell.socket.clone().filter(|_| rest.is_empty() && call.input.is_none()) {
        shell.hazard(Danger::RemoteShell, peer);
    }
    let (script, arguments, input) = match rest.split_first() {
        Some((script, arguments)) if options.has("-c --command") => {
            call.kind = None;
            (script.clone(), arguments, call.input)
        }
        Some((file, _)) if !options.has("-s") => (load(shell, call, file), rest, call.input),
        _ => (call.input.cloned().unwrap_or_default(), &[][..], None),
    };
    call.output = Some(shell.subshell(|shell| {
        (shell.scope.exits_on_error, shell.scope.rejects_unset) = (false, false);
        builtins::apply_shell_options(shell, &options);
        shell.run_nested(call.name, &script, arguments, input)
    }));
}

/// The code in a script file, as far as this command shows it.
pub fn load(shell: &mut Shell<'_>, call: &Call<'_>, file: &Value) -> Value {
    if listed("- /dev/stdin /dev/fd/0 /proc/self/fd/0", &file.text) {
        return call.input.cloned().unwrap_or_default();
    }
    shell.touch(file, Access::Execute, false);
    let content = shell.content(file);
    // A script that a tool generated into a file is a project script like any other, unless it was decoded.
    let is_generated =
        value::has(&content.text, Hole::Computed) && content.origin.download.is_none() && !content.origin.encoded;
    if is_generated && !file.text.starts_with("/dev/fd/") && value::fill(&content.text, |_, _| "").trim().is_empty() {
        return Value::default();
    }
    content
}

/// Programs that run or install a file whose language we do not read. It still matters where the file came from.
pub fn run_named_files(shell: &mut Shell<'_>, call: &mut Call<'_>) {
    let (option, endings) = match call.name {
        "make" | "gmake" | "awk" | "gawk" => ("-f", ""),
        "java" => ("-jar", "java"),
        "installer" => ("-pkg", ""),
        "dpkg" | "rpm" | "apt" | "apt-get" | "dnf" => ("", "deb rpm"),
        "go" | "bun" if call.has_word("run -") || call.name == "bun" => ("", "go js ts -"),
        _ => return,
    };
    for (index, file) in call.arguments.iter().enumerate() {
        let follows_option = index > 0 && !option.is_empty() && call.arguments[index - 1].text == option;
        if follows_option || listed(endings, file.text.rsplit('.').next().unwrap_or_default()) {
            let code = load(shell, call, file);
            shell.admits_as_code(call.name, &code);
        }
    }
}

/// Runs a file that this command has written, by its `#!` line.
pub fn run_made_file(shell: &mut Shell<'_>, file: &Value, content: &Value, call: &Call<'_>) -> Option<Value> {
    let shebang = content.text.lines().next().and_then(|line| line.strip_prefix("#!")).unwrap_or("sh");
    let interpreter = shebang.split_ascii_whitespace().find(|word| !word.ends_with("env") && !word.starts_with('-'))?;
    let words: Vec<_> = [Value::known(program_name(interpreter)), file.clone()]
        .into_iter()
        .chain(call.arguments.iter().cloned())
        .collect();
    Some(shell.invoke(&words, call.input))
}

/// PowerShell and cmd. Their simple commands read well enough as a POSIX shell's.
pub fn windows_shell(shell: &mut Shell<'_>, call: &mut Call<'_>) {
    for (index, word) in call.arguments.iter().enumerate() {
        let (option, rest) = (word.text.to_ascii_lowercase(), &call.arguments[index + 1..]);
        let abbreviates = |name: &str| option.len() > 1 && name.starts_with(&option);
        let script = if abbreviates("-command") || listed("/c /k", &option) {
            Value::join(rest, " ")
        } else if let Some(encoded) = rest.first().filter(|_| abbreviates("-encodedcommand") || option == "-ec") {
            let decoded = text::from_base64(&encoded.text).map(|wide| encoded.with_text(wide.replace('\0', "")));
            decoded.unwrap_or_else(|| call.product())
        } else {
            continue;
        };
        return call.hand_back(shell.run_nested(call.name, &script, &[], call.input));
    }
    if let Some(script) = call.input.filter(|_| call.arguments.iter().all(|word| word.text.starts_with('-'))) {
        shell.run_nested(call.name, script, &[], None);
    }
}

pub fn language(shell: &mut Shell<'_>, call: &mut Call<'_>) {
    let Some((names, carriers, others)) = LANGUAGES.iter().find(|(names, ..)| listed(names, call.name)) else { return };
    shell.interpreters += 1;
    if names.starts_with("python")
        && let Some(at) =
            call.arguments.iter().take_while(|word| word.text.starts_with('-')).position(|word| word.text == "-m")
    {
        return module(shell, call, &call.arguments[at + 1..]);
    }
    let subcommand = call
        .arguments
        .first()
        .map(|word| word.text.as_str())
        .filter(|word| call.name == "deno" && listed("run eval", word));
    // `-pi.bak` and `-0777` carry text that is no further option.
    let mut words = call.arguments[usize::from(subcommand.is_some())..].to_vec();
    for word in
        words.iter_mut().take_while(|word| word.text.starts_with('-')).filter(|_| listed("perl ruby", call.name))
    {
        word.text.truncate(word.text.find("i.").filter(|&at| at < 5).map_or(word.text.len(), |at| at + 1));
    }
    let (options, rest) = Options::leading(&words, &format!("{carriers} {others}"));
    let mut pieces: Vec<_> = options.values(carriers).collect();
    // In `node -pe CODE`, the `e` was taken for the code.
    if subcommand == Some("eval") || matches!(pieces[..], [only] if only.text == "e") {
        pieces = rest.iter().take(1).collect();
    }

    if !pieces.is_empty() {
        for file in rest.iter().filter(|_| listed("perl ruby", call.name) && options.has("-n -p -i")) {
            call.read(shell, file, false);
            if options.has("-i") {
                call.write(shell, file);
            }
        }
        call.hand_back(inline::run(shell, call.name, &Value::join(pieces, "\n"), call.input));
    } else if let Some(file) = rest.first().filter(|file| file.text != "-") {
        if file.text.starts_with("http") && file.text.contains("://") {
            let host = shell.contact(file, false).download.unwrap_or_default();
            return shell.hazard(Danger::DownloadRun, host);
        }
        let code = load(shell, call, file);
        if !code.text.is_empty() {
            inline::run(shell, call.name, &code, call.input);
        }
        call.arguments = &call.arguments[call.arguments.len() - rest.len() + 1..];
        super::name_files(shell, call);
        subcommands::apply_to_script(shell, rest);
    } else if let Some(code) = call.input {
        call.hand_back(inline::run(shell, call.name, code, None));
    }
}

/// `python -m NAME` does what a program of that name does.
fn module(shell: &mut Shell<'_>, call: &mut Call<'_>, words: &[Value]) {
    if words.first().is_some_and(|name| table::find(&name.text).is_some()) {
        call.hand_over(shell, words);
    } else {
        super::name_files(shell, call);
        subcommands::apply_to_script(shell, words);
    }
}
