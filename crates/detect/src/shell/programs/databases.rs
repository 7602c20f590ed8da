//! Database clients, and the statements that they are given.

use super::Call;
use crate::shell::options::{Options, listed};
use crate::shell::value::{Value, fill};
use crate::shell::walk::Shell;
use crate::shell::{Access, Danger, Statement};

/// For each family: the options that carry SQL, those that name a file of it, and the others that take a value.
const CLIENTS: [(&str, &str, &str, &str); 5] = [
    ("psql pgcli", "-c --command", "-f --file", "-h -p -U -d -v -F -P -o --host --port --username --dbname"),
    ("mysql mariadb mycli", "-e --execute", "", "-h -P -u -D -S --host --port --user --database"),
    ("sqlite3 sqlite duckdb", "-c -cmd -s", "-init", "-separator -newline -nullvalue"),
    ("sqlcmd", "-Q -q", "-i", "-S -U -P -d"),
    ("clickhouse-client", "-q --query", "--queries-file", "-h --host --port -u --user -d"),
];

pub fn sql(shell: &mut Shell<'_>, call: &mut Call<'_>) {
    let Some((names, carriers, files, others)) = CLIENTS.iter().find(|(names, ..)| listed(names, call.name)) else {
        return;
    };
    let is_embedded = names.starts_with("sqlite");
    // These clients spell long options with one dash, which would read as clusters of short ones.
    let is_kept = |word: &&Value| {
        !is_embedded
            || !word.text.starts_with('-')
            || [carriers, files, others].iter().any(|names| listed(names, &word.text))
    };
    let words: Vec<_> = call.arguments.iter().filter(is_kept).cloned().collect();
    let options = Options::parse(&words, &format!("{carriers} {files} {others}"));
    let mut scripts: Vec<_> = options.values(carriers).chain(call.input).cloned().collect();
    scripts.extend(options.values(files).map(|file| call.read(shell, file, false)));
    if is_embedded {
        options.operands.iter().take(1).for_each(|database| drop(call.read(shell, database, false)));
        scripts.extend(super::owned(options.operands_from(1)));
    }
    for script in scripts {
        let mut sql = String::new();
        for line in script.text.lines() {
            // psql takes a directive after a statement too.
            let starts = [" \\g", ";\\", "; \\"].iter().filter(|_| names.starts_with("psql"));
            let trailing = starts.filter_map(|start| Some(line.find(start)? + start.find('\\')?)).min();
            let is_directive = line.trim_start().starts_with(if is_embedded { '.' } else { '\\' });
            let (statement, rest) = line.split_at(if is_directive { 0 } else { trailing.unwrap_or(line.len()) });
            sql.extend([statement, "\n"]);
            directive(shell, call, &script.with_text(rest.trim()));
        }
        // An unknown piece most often stands for a name or a value, and a name parses as either.
        if !fill(&sql, |_, _| "").trim().is_empty() {
            let sql = fill(sql.trim().trim_end_matches("\\G"), |_, _| "unknown");
            shell.analysis.statements.push(Statement { client: call.name.into(), sql });
        }
    }
}

/// Follows a line that is for the client itself, where it runs a program or touches a file.
fn directive(shell: &mut Shell<'_>, call: &mut Call<'_>, line: &Value) {
    let (name, rest) = line.text.split_once(' ').unwrap_or((&line.text, ""));
    let quoted = |text: &str| line.with_text(text.split('\'').nth(1).unwrap_or(text.trim()));
    let mut commands: Vec<_> = rest.split('`').skip(1).step_by(2).map(|command| line.with_text(command)).collect();
    match name {
        // SQLite takes any start of a name that is long enough to tell it apart.
        _ if name == "\\!" || name.len() > 2 && [".shell", ".system"].iter().any(|full| full.starts_with(name)) => {
            commands.push(line.with_text(rest))
        }
        "\\gexec" => shell.hazard(Danger::Computed, "the SQL that \\gexec runs"),
        _ if rest.trim_matches(['\'', '"']).starts_with('|') => {
            commands.push(line.with_text(&rest.trim_matches(['\'', '"'])[1..]));
        }
        "\\copy" => {
            let lower = rest.to_ascii_lowercase();
            let after = |word: &str| lower.rfind(word).map(|at| quoted(&rest[at + word.len()..]));
            match (after(" program "), after(" to "), after(" from ")) {
                (Some(command), ..) => commands.push(command),
                (_, Some(file), _) if !file.text.to_ascii_lowercase().starts_with("stdout") => call.write(shell, &file),
                (_, None, Some(file)) => drop(call.read(shell, &file, false)),
                _ => {}
            }
        }
        "\\o" | "\\out" | "\\g" | "\\w" | ".output" | ".once" | ".backup" | ".save" => call.write(shell, &quoted(rest)),
        "\\i" | ".read" | ".restore" | ".import" => {
            call.read(shell, &quoted(rest.split(' ').find(|word| !word.starts_with('-')).unwrap_or(rest)), false);
        }
        ".load" => shell.touch(&quoted(rest), Access::Execute, false),
        _ => {}
    }
    commands.iter().for_each(|command| drop(shell.run_nested(call.name, command, &[], None)));
}

pub fn mongo(shell: &mut Shell<'_>, call: &mut Call<'_>) {
    for script in Options::parse(call.arguments, "--eval").values("--eval").chain(call.input) {
        let code = script.text.replace(char::is_whitespace, "");
        if let Some(method) = [".dropDatabase()", ".drop()", ".deleteMany({})", ".remove({})"]
            .iter()
            .find(|method| code.contains(**method))
        {
            shell.hazard(Danger::Infrastructure, format!("{} {method}", call.name));
        }
    }
}
