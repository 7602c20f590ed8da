//! What a shell command does, worked out without running it.
//!
//! The command is parsed (`syntax`) and then followed as a shell would follow it (`walk`, `expand`), on values that
//! may be partly unknown (`value`). What each program does with its arguments is in `programs`.

mod analysis;
mod effects;
mod expand;
mod inline;
mod options;
mod patch;
mod programs;
mod syntax;
#[cfg(test)]
mod tests;
mod value;
mod walk;

pub use analysis::{
    Access, Analysis, Contact, Danger, Discard, FileUse, Hazard, Run, RunKind, Statement, Surroundings, Transfer,
};
pub use effects::host_of;
pub use programs::{from_base64, from_hex};
use value::Value;
use walk::Shell;

/// Analyses a command line or a script.
pub fn analyse(command: &str, surroundings: &Surroundings<'_>) -> Analysis {
    let mut shell = Shell::new(surroundings, command.len());
    let output = shell.run_text(&Value::from_input(command).text, None);
    shell.transfer(None, &output.origin, false);
    shell.finish()
}

/// Analyses an `apply_patch` envelope, if `text` is one. Only for tools that apply patches: a shell would run its lines.
pub fn analyse_patch(text: &str, surroundings: &Surroundings<'_>) -> Option<Analysis> {
    text.trim_start().starts_with("*** Begin Patch").then(|| {
        let mut shell = Shell::new(surroundings, text.len());
        patch::record(&mut shell, &Value::from_input(text).text);
        shell.finish()
    })
}

/// Analyses a program and its arguments that are started with no shell in between.
pub fn analyse_words(words: &[&str], surroundings: &Surroundings<'_>) -> Analysis {
    let mut shell = Shell::new(surroundings, words.iter().map(|word| word.len()).sum());
    let words: Vec<_> = words.iter().map(|word| Value::from_input(word)).collect();
    let output = shell.invoke(&words, None);
    shell.transfer(None, &output.origin, false);
    shell.finish()
}

/// Analyses source code for the effects that its text plainly shows. `language` may be empty.
pub fn analyse_code(language: &str, code: &str, surroundings: &Surroundings<'_>) -> Analysis {
    let language = language.to_ascii_lowercase();
    let shebang = code.lines().next().filter(|line| line.starts_with("#!"));
    if matches!(&*language, "bash" | "sh" | "shell" | "shellscript" | "zsh")
        || (language.is_empty() && shebang.is_some_and(|line| line.ends_with("sh")))
    {
        return analyse(code, surroundings);
    }
    let mut shell = Shell::new(surroundings, code.len());
    let output =
        inline::run(&mut shell, if language.is_empty() { "code" } else { &language }, &Value::from_input(code), None);
    shell.transfer(None, &output.origin, false);
    shell.finish()
}
