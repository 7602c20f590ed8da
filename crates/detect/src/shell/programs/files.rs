//! Programs that read, copy, pack and delete files.

use super::table::Operands;
use super::{Call, read_options};
use crate::path::{is_within, normalise};
use crate::shell::options::{Options, listed};
use crate::shell::value::{Value, base_name};
use crate::shell::walk::Shell;
use crate::shell::{Access, RunKind};

/// Programs that print some of the lines that they are given.
const SELECTORS: &str = "head tail sort shuf uniq tac grep egrep fgrep rg";

pub fn plain(shell: &mut Shell<'_>, call: &mut Call<'_>, valued: &str, operands: Operands) {
    let options = Options::parse(call.arguments, valued);
    let here = Value::known(".");
    match operands {
        Operands::Listed => list(shell, call, &options),
        Operands::Read => {
            let recursive = call.name == "diff" && options.has("-r --recursive");
            options.operands.iter().for_each(|file| drop(call.read(shell, file, recursive)));
            if listed("sort shuf iconv", call.name) {
                options.values("-o --output").for_each(|file| call.write(shell, file));
            }
        }
        Operands::Searched => {
            let is_filter = call.name.ends_with('q');
            let recursive = !is_filter && (options.has("-r -R --recursive") || listed("rgrep rg ag ack", call.name));
            let has_pattern = options.value("-e -f --regexp --file --from-file").is_some() || options.has("--files");
            let mut files = options.operands_from(usize::from(!has_pattern)).to_vec();
            if files.is_empty() && recursive && call.input.is_none() {
                files.push(&here);
            }
            read_options(shell, call, &options, "-f --file --from-file");
            options.values("--pre").for_each(|program| drop(shell.invoke(std::slice::from_ref(program), None)));
            // Only names and counts come out.
            if !is_filter
                && options.has("-l -L -c -q --files-with-matches --files-without-match --count --quiet --files")
            {
                files.iter().for_each(|file| shell.touch(file, Access::List, recursive));
                return;
            }
            files.iter().for_each(|file| drop(call.read(shell, file, recursive)));
            files
                .iter()
                .filter(|_| call.name == "yq" && options.has("-i --inplace"))
                .for_each(|file| call.write(shell, file));
        }
        Operands::Transformed => {
            options.operands.iter().take(1).for_each(|file| drop(call.read(shell, file, false)));
            options.operands_from(1).iter().for_each(|file| call.write(shell, file));
        }
        Operands::Changed => options.operands.iter().for_each(|file| shell.touch(file, Access::Write, false)),
        Operands::Deleted => {
            let recursive = options.has("-r -R --recursive") || listed("trash trash-put rimraf rd", call.name);
            options.operands.iter().for_each(|file| shell.touch(file, Access::Delete, recursive));
            call.output = Some(Value::default());
        }
    }
    // Some of a list of paths are still among those paths.
    if listed(SELECTORS, call.name) && !options.has("-o") {
        call.output = call
            .input
            .filter(|input| input.pattern)
            .map(|input| Value { origin: call.origin.clone(), ..input.clone() });
    }
}

fn list(shell: &mut Shell<'_>, call: &mut Call<'_>, options: &Options<'_>) {
    options.operands.iter().for_each(|file| shell.touch(file, Access::List, false));
    if call.name == "ls" && !options.has("-l -R") {
        call.output = match options.operands[..] {
            [] => Some(Value { pattern: true, ..Value::known("*") }),
            [files] if files.pattern => Some(files.clone()),
            _ => None,
        };
    }
}

pub fn mkdir(shell: &mut Shell<'_>, call: &mut Call<'_>) {
    for folder in Options::parse(call.arguments, "-m --mode").operands {
        // An empty folder changes nothing; whatever is put into it is judged then.
        shell.touch(folder, Access::List, false);
        shell.folders.entry(shell.locate(folder)).or_default();
    }
    call.output = Some(Value::default());
}

pub fn truncate(shell: &mut Shell<'_>, call: &mut Call<'_>) {
    let options = Options::parse(call.arguments, "-s -r --size --reference");
    let empties = options.value("-s --size").is_some_and(|size| size.text == "0");
    for file in &options.operands {
        shell.touch(file, Access::Write, false);
        if empties {
            shell.touch(file, Access::Delete, false);
        }
    }
}

pub fn tee(shell: &mut Shell<'_>, call: &mut Call<'_>) {
    let options = Options::parse(call.arguments, "");
    let content = call.input.cloned().unwrap_or_default();
    for file in &options.operands {
        if options.has("-a --append") { shell.append(file, &content) } else { shell.write(file, content.clone()) }
    }
    call.output = Some(content);
}

pub fn copy(shell: &mut Shell<'_>, call: &mut Call<'_>) {
    let options = Options::parse(call.arguments, "-t -m -o -g -S --target-directory --mode --owner --group");
    let (here, folder) = (Value::known("."), options.value("-t --target-directory"));
    let (target, sources) = match (folder, &options.operands[..]) {
        (Some(folder), sources) => (folder, sources),
        (None, sources @ [_]) if call.name == "ln" => (&here, sources),
        (None, [sources @ .., target]) => (*target, sources),
        (None, []) => return,
    };
    if let Some(mode) = options.value("-m --mode") {
        super::system::check_mode(shell, &mode.text, target);
    }
    let moves = call.name.starts_with('m');
    for source in sources {
        let content = call.read(shell, source, moves || options.has("-r -R -a --recursive --archive"));
        if source.text == "/dev/null" && call.name == "cp" {
            shell.touch(target, Access::Delete, false);
        }
        if moves {
            // What leaves its place for another can be brought back, unless that upsets home, project or repository.
            let path = shell.locate(source);
            let takes_home = is_within(shell.surroundings.home, path.trim_end_matches(['*', '/']));
            let takes_project = is_within(shell.surroundings.directory, &normalise(&path));
            let is_lost = target.text == "/dev/null" || takes_home || takes_project || base_name(&path) == ".git";
            shell.touch(source, if is_lost { Access::Delete } else { Access::Write }, true);
        }
        if call.name == "ln" && options.has("-s --symbolic") && shell.spend(shell.links.len() * 256) {
            let link = shell.locate(target);
            let folder = link.rsplit_once('/').map_or("", |(folder, _)| folder);
            let leads_to =
                if source.text.starts_with('/') { source.text.clone() } else { format!("{folder}/{}", source.text) };
            // `ln -s a b c/` and `ln -s a .` put their links inside the target.
            shell.links.extend((sources.len() == 1 && !target.text.ends_with(['/', '.'])).then_some((link, leads_to)));
        }
        place(shell, source, target, content, folder.is_some() || sources.len() > 1);
    }
}

/// Puts `content` at `target`, or below it under the name of `source` if it is known to be a folder.
pub fn place(shell: &mut Shell<'_>, source: &Value, target: &Value, content: Value, is_folder: bool) {
    let path = shell.locate(target);
    let is_folder = is_folder
        || target.text.ends_with(['/', '.'])
        || shell.folders.contains_key(&path)
        || path == shell.surroundings.home
        || listed("/tmp /var/tmp /etc /usr/bin /usr/local/bin", &path);
    if is_folder {
        let inside = format!("{}/{}", target.text.trim_end_matches('/'), base_name(&source.text));
        shell.write(&Value { pattern: source.pattern, ..target.with_text(inside) }, content);
    } else {
        shell.write(target, content);
    }
}

pub fn dd(shell: &mut Shell<'_>, call: &mut Call<'_>) {
    let operand =
        |key| call.arguments.iter().rev().find_map(|word| word.text.strip_prefix(key).map(|path| word.with_text(path)));
    let (source, target) = (operand("if="), operand("of="));
    let content = call.read(shell, &source.unwrap_or_else(|| Value::known("-")), false);
    match target {
        Some(target) => shell.write(&target, content),
        None => call.output = Some(content),
    }
}

pub fn tar(shell: &mut Shell<'_>, call: &mut Call<'_>) {
    const COMMANDS: &str = "-I --use-compress-program --to-command --checkpoint-action";
    let mut words = call.arguments.to_vec();
    if let Some(first) = words.first_mut().filter(|first| !first.text.starts_with('-')) {
        // In the old style, `f` takes the next word wherever it stands among the letters.
        first.text = format!("-{}{}", first.text.replace('f', ""), if first.text.contains('f') { "f" } else { "" });
    }
    let options = Options::parse(&words, &format!("-f -C -T -X --file --directory --exclude --files-from {COMMANDS}"));
    for command in options.values(COMMANDS) {
        shell.run_nested(call.name, &command.with_text(command.text.trim_start_matches("exec=")), &[], None);
    }
    let (standard, here) = (Value::known("-"), Value::known("."));
    let archive = options.value("-f --file").unwrap_or(&standard);
    let folder = options.value("-C --directory").unwrap_or(&here);
    if options.has("-c -r -u --create --append --update") {
        for member in &options.operands {
            let member = if member.text.starts_with('/') {
                (*member).clone()
            } else {
                member.with_text(format!("{}/{}", folder.text, member.text))
            };
            call.read(shell, &member, true);
            if options.has("--remove-files") {
                shell.touch(&member, Access::Delete, true);
            }
        }
        call.write(shell, archive);
    } else {
        call.read(shell, archive, false);
        if !options.has("-x --extract --get") {
            call.kind = Some(RunKind::Inert);
        } else if !options.has("-O --to-stdout") {
            shell.unpack(folder, &call.origin);
        }
    }
}

pub fn zip(shell: &mut Shell<'_>, call: &mut Call<'_>) {
    let options = Options::parse(call.arguments, if call.name.starts_with('7') { "-o -p" } else { "-d -P -x" });
    let has_verb = !call.name.ends_with("zip");
    let [archive, members @ ..] = options.operands_from(usize::from(has_verb)) else { return };
    if call.name == "zip" || (has_verb && options.operand(0) == "a") {
        for member in members {
            call.read(shell, member, true);
            if options.has("-m") {
                shell.touch(member, Access::Delete, true);
            }
        }
        call.origin.encoded |= options.has("-e -P -p");
        call.write(shell, archive);
    } else {
        call.read(shell, archive, false);
        let only_lists = options.has("-l -t -p") || (has_verb && listed("l t", options.operand(0)));
        if !only_lists {
            shell.unpack(options.value("-d -o").unwrap_or(&Value::known(".")), &call.origin);
        }
    }
}

pub fn compress(shell: &mut Shell<'_>, call: &mut Call<'_>) {
    let options = Options::parse(call.arguments, "-o -S");
    let expands = call.name.contains("un") || options.has("-d --decompress");
    for file in &options.operands {
        call.read(shell, file, options.has("-r"));
        if !options.has("-c --stdout -l -t") {
            let stem = file.text.rsplit_once('.').map_or(&*file.text, |(stem, _)| stem);
            let suffix = [("gzip", "gz"), ("bzip2", "bz2"), ("zstd", "zst")]
                .iter()
                .find(|(name, _)| *name == call.name)
                .map_or(call.name, |pair| pair.1);
            let named = file.with_text(if expands { stem.into() } else { format!("{}.{suffix}", file.text) });
            call.write(shell, options.value("-o").unwrap_or(&named));
        }
    }
}

pub fn split(shell: &mut Shell<'_>, call: &mut Call<'_>) {
    let options = Options::parse(call.arguments, "-a -b -C -l -n -f --filter");
    options.operands.iter().take(1).for_each(|file| drop(call.read(shell, file, false)));
    options.values("--filter").for_each(|filter| drop(shell.run_nested(call.name, filter, &[], Some(&call.product()))));
    let prefix = options.operands.get(1).filter(|_| call.name == "split").map_or("x", |prefix| &prefix.text);
    call.write(shell, &Value::known(format!("{prefix}aa")));
}

pub fn patch(shell: &mut Shell<'_>, call: &mut Call<'_>) {
    let options = Options::parse(call.arguments, "-p -i -o -d --input --output --directory");
    read_options(shell, call, &options, "-i --input");
    let headers = call.input.iter().flat_map(|diff| diff.text.lines()).filter_map(|line| line.strip_prefix("+++ "));
    let named = headers.map(|path| Value::known(path.split('\t').next().unwrap_or(path).trim_start_matches("b/")));
    let given = options.operands.first().copied().into_iter().chain(options.value("-o --output")).cloned();
    given.chain(named).for_each(|file| shell.touch(&file, Access::Write, false));
}

pub fn apply_patch(shell: &mut Shell<'_>, call: &mut Call<'_>) {
    if let Some(patch) = call.arguments.first().or(call.input) {
        crate::shell::patch::record(shell, &patch.text);
    }
    call.hand_back(Value::default());
}
