//! Programs that pass text on, recode it or run a small language over it.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;

use super::{Call, read_options};
use crate::shell::options::{Options, listed};
use crate::shell::value::Value;
use crate::shell::walk::Shell;
use crate::shell::{Access, RunKind, inline};

pub fn cat(shell: &mut Shell<'_>, call: &mut Call<'_>) {
    call.output = Some(gather(shell, call, &Options::parse(call.arguments, "").operands));
}

/// The content of `files`, or else the input.
fn gather(shell: &mut Shell<'_>, call: &mut Call<'_>, files: &[&Value]) -> Value {
    let mut content = call.input.filter(|_| files.is_empty()).cloned().unwrap_or_default();
    files.iter().for_each(|file| content.append(&call.read(shell, file, false)));
    content
}

pub fn recode(shell: &mut Shell<'_>, call: &mut Call<'_>) {
    let options =
        Options::parse(call.arguments, if call.name == "tr" { "" } else { "-w -o -l -s -c -A -t -N --wrap --output" });
    let (files, target) = match (call.name, &options.operands[..]) {
        ("tr", _) => (&[][..], None),
        ("xxd", [_, target]) => (&options.operands[..1], Some(*target)),
        (_, files) => (files, options.value("-o --output")),
    };
    let content = gather(shell, call, files);
    let decodes = options.has("-d -D --decode -r") || call.name == "uudecode";
    let known = match call.name {
        _ if !content.is_known() => None,
        "base64" if decodes => from_base64(&content.text),
        "xxd" if decodes => from_hex(&content.text),
        "rev" => Some(content.text.lines().flat_map(|line| line.chars().rev().chain(['\n'])).collect()),
        // A list of paths with other separators is the same list.
        "tr" if content.pattern && listed("\\n \\0", options.operand(0)) => Some(content.text.clone()),
        _ => None,
    };
    let rotates = call.name == "tr" && options.operand(1).matches('-').count() > 1;
    call.origin.encoded |= rotates || call.name != "tr";
    let output = known.map_or_else(|| call.product(), |text| content.with_text(text));
    match target {
        Some(target) => shell.write(target, output),
        None => call.output = Some(output),
    }
}

pub fn from_base64(text: &str) -> Option<String> {
    let digits: Vec<_> = text.bytes().filter(|byte| !byte.is_ascii_whitespace() && *byte != b'=').collect();
    String::from_utf8(STANDARD_NO_PAD.decode(digits).ok()?).ok()
}

pub fn from_hex(text: &str) -> Option<String> {
    let digits: Vec<_> = text.chars().filter(|c| !c.is_whitespace()).map(|c| c.to_digit(16)).collect::<Option<_>>()?;
    String::from_utf8(digits.chunks_exact(2).map(|pair| (pair[0] * 16 + pair[1]) as u8).collect()).ok()
}

pub fn openssl(shell: &mut Shell<'_>, call: &mut Call<'_>) {
    let options = Options::parse(call.arguments, "-in -out -keyout -connect -k -pass -subj -key");
    read_options(shell, call, &options, "-in");
    let verb = options.operand(0);
    call.origin.encoded |= listed("enc base64 smime cms pkeyutl rsautl", verb) || verb.starts_with("aes");
    if let Some(address) = options.value("-connect") {
        call.connect(shell, address, call.has_input());
    }
    options.values("-out -keyout").for_each(|file| call.write(shell, file));
}

pub fn encrypt(shell: &mut Shell<'_>, call: &mut Call<'_>) {
    let options = Options::parse(call.arguments, "-o -r -i -u --output --recipient --passphrase --keyserver");
    gather(shell, call, &options.operands);
    call.origin.encoded |= call.name == "age" || options.has("-c -e -d --symmetric --encrypt --decrypt --enarmor");
    let beside = options
        .operands
        .first()
        .filter(|_| options.has("-c -e --symmetric --encrypt"))
        .map(|file| file.with_text(format!("{}.gpg", file.text)));
    options.value("-o --output").or(beside.as_ref()).into_iter().for_each(|file| call.write(shell, file));
}

pub fn sed(shell: &mut Shell<'_>, call: &mut Call<'_>) {
    // The suffix of `-i` is attached to it, or on BSD is an empty word after it.
    let mut words: Vec<_> = call.arguments.iter().filter(|word| !word.text.is_empty()).cloned().collect();
    words.iter_mut().filter(|word| word.text.starts_with("-i")).for_each(|word| word.text.truncate(2));
    let options = Options::parse(&words, "-e -f -l --expression --file");
    let mut scripts: Vec<_> = options.values("-e --expression").collect();
    let is_given = !scripts.is_empty() || options.value("-f --file").is_some();
    scripts.extend(options.operands.first().filter(|_| !is_given));
    let files = options.operands_from(usize::from(!is_given));
    gather(shell, call, files);
    if options.has("-i --in-place") {
        call.kind = Some(RunKind::Routine);
        files.iter().for_each(|file| shell.touch(file, Access::Write, false));
    }
    for script in scripts {
        for line in script.text.lines() {
            sed_command(shell, call, &script.with_text(line));
        }
    }
}

/// Follows the `e`, `r` and `w` commands and flags, which take the rest of their line.
fn sed_command(shell: &mut Shell<'_>, call: &mut Call<'_>, line: &Value) {
    let mut rest = line.text.as_str();
    loop {
        rest = rest.trim_start_matches(|c: char| c.is_ascii_digit() || " \t;{}$,!~+pdDgGhHnNxqQ=Iz".contains(c));
        let mut chars = rest.chars();
        let Some(command) = chars.next() else { return };
        let operand = line.with_text(if "erRwW".contains(command) { chars.as_str().trim() } else { "" });
        match command {
            '/' => rest = after_delimiter(chars.as_str(), '/'),
            's' | 'y' => {
                let delimiter = chars.next().unwrap_or('/');
                rest = after_delimiter(after_delimiter(chars.as_str(), delimiter), delimiter)
                    .trim_start_matches(['g', 'i', 'm']);
            }
            'e' => {
                call.kind = Some(RunKind::Other);
                let script = if operand.text.is_empty() { call.product() } else { operand };
                return drop(shell.run_nested(call.name, &script, &[], None));
            }
            'r' | 'R' => return drop(call.read(shell, &operand, false)),
            'w' | 'W' => return call.write(shell, &operand),
            _ => return,
        }
    }
}

fn after_delimiter(text: &str, delimiter: char) -> &str {
    let mut chars = text.chars();
    while let Some(c) = chars.next().filter(|&c| c != delimiter) {
        if c == '\\' {
            chars.next();
        }
    }
    chars.as_str()
}

pub fn awk(shell: &mut Shell<'_>, call: &mut Call<'_>) {
    let options = Options::parse(call.arguments, "-F -v -f -i --file --assign");
    let program = options.operands.first().filter(|_| options.value("-f --file").is_none());
    let files: Vec<_> = options
        .operands_from(usize::from(program.is_some()))
        .iter()
        .copied()
        .filter(|file| !file.text.contains('='))
        .collect();
    gather(shell, call, &files);
    if options.value("-i").is_some_and(|extension| extension.text == "inplace") {
        files.iter().for_each(|file| shell.touch(file, Access::Write, false));
    }
    if let Some(program) = program {
        inline::run_awk(shell, program, &call.product());
    }
}

pub fn vi(shell: &mut Shell<'_>, call: &mut Call<'_>) {
    let options = Options::parse(call.arguments, "-c --cmd -s -r -u");
    let (orders, files): (Vec<&Value>, Vec<_>) = options.operands.iter().partition(|word| word.text.starts_with('+'));
    files.iter().for_each(|file| shell.touch(file, Access::Write, false));
    for order in options.values("-c --cmd").chain(orders) {
        let verb = order.text.trim_start_matches(['+', ':', '%', ' ']).trim_start_matches("silent ");
        if let Some(command) = verb.strip_prefix('!') {
            shell.run_nested(call.name, &order.with_text(command), &[], None);
        }
    }
}
