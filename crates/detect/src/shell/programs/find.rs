//! `find` and `fd`. What they find is described by patterns, which the path guard can match against the disk.

use super::{Call, wrappers};
use crate::shell::options::{Options, listed};
use crate::shell::value::Value;
use crate::shell::walk::Shell;
use crate::shell::{Access, RunKind};

/// Tests and options that are followed by one value.
const VALUED: &str = "-name -iname -path -ipath -wholename -regex -iregex -regextype -type -xtype -maxdepth -mindepth -size \
    -mtime -mmin -atime -amin -ctime -cmin -newer -newermt -perm -user -group -links -inum -lname -printf -fstype";

/// What the tests seen so far let through. It is never narrower than the truth.
#[derive(Default)]
struct Selection<'a> {
    /// The names of the finished alternatives, and of the current one.
    names: Vec<&'a str>,
    current: Option<&'a str>,
    /// A test other than the name holds some files back.
    filtered: bool,
    shallow: bool,
    only_empty: bool,
}

impl Selection<'_> {
    fn paths(&self, starts: &[Value]) -> Vec<Value> {
        const MAX_NAMES: usize = 16;
        let mut names: Vec<_> = self.names.iter().copied().chain(self.current).take(MAX_NAMES + 1).collect();
        if names.is_empty() || names.len() > MAX_NAMES {
            names = vec!["*"];
        }
        let depth = if self.shallow { "" } else { "**/" };
        let below = |start: &Value, name| Value {
            pattern: true,
            ..start.with_text(format!("{}/{depth}{name}", start.text.trim_end_matches('/')))
        };
        starts.iter().flat_map(|start| names.iter().map(move |name| below(start, name))).collect()
    }

    fn is_everything(&self) -> bool {
        self.names.is_empty() && self.current.is_none() && !self.filtered && !self.shallow
    }
}

pub fn find(shell: &mut Shell<'_>, call: &mut Call<'_>) {
    let words =
        &call.arguments[call.arguments.iter().take_while(|word| listed("-H -L -P -E -x", &word.text)).count()..];
    let (starts, mut rest) =
        words.split_at(words.iter().take_while(|word| !word.text.starts_with(['-', '(', '!'])).count());
    let here = [Value::known(".")];
    let starts = if starts.is_empty() { &here[..] } else { starts };
    starts.iter().for_each(|start| shell.touch(start, Access::List, true));

    let (mut selection, mut negated, mut output) = (Selection::default(), false, None::<Value>);
    let mut groups = Vec::new();
    while let Some((word, after)) = rest.split_first().filter(|_| shell.spend(starts.len() * 16)) {
        let (test, value) = (word.text.as_str(), after.first().map_or("", |value| &value.text));
        rest = &after[usize::from(listed(VALUED, test) && !after.is_empty())..];
        let excluded = negated || groups.last() == Some(&true);
        match test {
            "(" => groups.push(excluded),
            ")" => drop(groups.pop()),
            "-name" | "-iname" if !excluded => selection.current = Some(value),
            "-o" | "-or" if !excluded => {
                let name = selection.current.take();
                selection.names.push(name.unwrap_or("*"));
                // Until the next alternative names something, it may be anything.
                (selection.current, selection.only_empty) = (Some("*"), false);
            }
            // What is pruned is not what the rest acts on.
            "-prune" if listed("-o -or", value) => {
                selection = Selection { filtered: true, shallow: selection.shallow, ..Selection::default() };
                rest = &after[1..];
            }
            "-maxdepth" => selection.shallow = value == "1",
            "-empty" if !excluded => selection.only_empty = selection.names.is_empty(),
            "-delete" => {
                call.kind = Some(RunKind::Other);
                if selection.is_everything() && !selection.only_empty {
                    starts.iter().for_each(|start| shell.touch(start, Access::Delete, true));
                } else if !selection.only_empty {
                    selection.paths(starts).iter().for_each(|path| shell.touch(path, Access::Delete, false));
                }
            }
            "-exec" | "-execdir" | "-ok" | "-okdir" => {
                let (command, tail) =
                    after.split_at(after.iter().position(|word| listed("; +", &word.text)).unwrap_or(after.len()));
                rest = tail;
                for path in selection.paths(starts) {
                    output.get_or_insert_default().append(&wrappers::run_each(shell, call.name, command, "{}", &path));
                }
            }
            "-fprint" | "-fprint0" | "-fprintf" | "-fls" => {
                after.iter().take(1).for_each(|file| call.write(shell, file))
            }
            "-printf" | "-ls" => output.get_or_insert_default().append(&call.product()),
            "-type" | "-mindepth" | "-depth" | "-xdev" => {}
            _ => selection.filtered |= listed(VALUED, test),
        }
        negated = listed("! -not", test);
    }
    call.output = output.or_else(|| Some(lines(&selection.paths(starts))));
}

pub fn fd(shell: &mut Shell<'_>, call: &mut Call<'_>) {
    let at = call.arguments.iter().position(|word| listed("-x -X --exec --exec-batch", &word.text));
    let (words, command) = call.arguments.split_at(at.unwrap_or(call.arguments.len()));
    let options = Options::parse(words, "-e -t -d -E --extension --type --max-depth --exclude");
    let name = match (options.value("-e --extension"), options.operand(0)) {
        (Some(extension), _) => format!("*.{}", extension.text),
        (None, part) if part.chars().all(|c| c.is_alphanumeric() || "_-".contains(c)) && !part.is_empty() => {
            format!("*{part}*")
        }
        _ => "*".into(),
    };
    let mut starts = super::owned(options.operands_from(1));
    starts.extend(starts.is_empty().then(|| Value::known(".")));
    let paths = Selection { current: Some(&name), ..Selection::default() }.paths(&starts);
    call.output = Some(lines(&paths));
    if let [_, command @ ..] = command {
        let mut command = command.to_vec();
        command.extend((!command.iter().any(|word| word.text.contains("{}"))).then(|| Value::known("{}")));
        let outputs: Vec<_> =
            paths.iter().map(|path| wrappers::run_each(shell, call.name, &command, "{}", path)).collect();
        call.output = Some(Value::join(&outputs, ""));
    }
}

fn lines(paths: &[Value]) -> Value {
    let mut lines = Value::join(paths, "\n");
    lines.text.push('\n');
    lines
}
