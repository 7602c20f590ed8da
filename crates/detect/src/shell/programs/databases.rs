//! Database clients, and the statements that they are given.

use super::Call;
use crate::shell::options::{Options, listed};
use crate::shell::value::{Value, fill};
use crate::shell::walk::Shell;
use crate::shell::{Danger, Statement};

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
            match line.trim_start().split_once(' ').unwrap_or((line.trim(), "")) {
                ("\\!" | ".shell" | ".system", command) => {
                    drop(shell.run_nested(call.name, &script.with_text(command), &[], None))
                }
                (directive, _) if directive.starts_with('\\') || (is_embedded && directive.starts_with('.')) => {}
                _ => sql.extend([line, "\n"]),
            }
        }
        // An unknown piece most often stands for a name or a value, and a name parses as either.
        if !fill(&sql, |_, _| "").trim().is_empty() {
            let sql = fill(sql.trim().trim_end_matches("\\G"), |_, _| "unknown");
            shell.analysis.statements.push(Statement { client: call.name.into(), sql });
        }
    }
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
