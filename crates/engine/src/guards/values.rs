//! The guards on single values: options in disguise, templates that run code, and absurd quantities.

use callgate_policy::catalogue::{Argument, Usage};
use callgate_policy::{Effect, Role, Verdict};

use super::{Report, quoted};
use crate::{Case, Rule};

pub static OPTION: Rule = Rule {
    name: "value.option",
    verdict: Verdict::Ask,
    summary: "A revision, name, path or address starts like a command-line option.",
    rationale: "Servers hand such values to programs such as git, where `--output=FILE` or `--upload-pack=COMMAND` turns \
        a read into a write or a command. Free text, negative numbers and ids that start with a dash pass.",
};

pub static TEMPLATE: Rule = Rule {
    name: "value.template",
    verdict: Verdict::Ask,
    summary: "A template reaches for the internals of the language that renders it.",
    rationale: "That is how a template runs programs and reads files on the server. Variables, loops and filters pass, \
        and arguments that are not templates are never checked.",
};

pub static QUANTITY: Rule = Rule {
    name: "value.quantity",
    verdict: Verdict::Ask,
    summary: "A payment is negative or enormous, or a write has an absurd count.",
    rationale: "Such a number is a slip of units or an attack. Reads pass whatever their limit, and so does a number \
        that the user typed.",
};

const DEFAULT_ABSURD_AMOUNT: f64 = 1e6;
const DEFAULT_ABSURD_COUNT: f64 = 1e4;

const DELIMITERS: [(&str, &str); 7] =
    [("{{", "}}"), ("{%", "%}"), ("${", "}"), ("#{", "}"), ("<%", "%>"), ("<#", ">"), ("#set", "\n")];
/// In lower case and without spaces, and with single quotes for double ones.
#[rustfmt::skip]
const INTERNALS: &[&str] = &[
    ".__", "'__", "__import__", "\\x5f", "|attr(", "constructor", "process.env", "process.main",
    "process.binding", "require(", "import(", "importos", "child_process", "subprocess", "popen", "system(", "exec(",
    "eval(", "os.environ", "getclass(", "getruntime", "forname(", "java.lang", "?new(", "freemarker.template",
    "file.read", "file.open", "io.read", "_self.env", "config.items", "request.application", "lipsum.", "cycler.",
    "'system'", "%x(", "lookup('pipe", "lookup('file", "query('pipe", "'/etc/", "'/proc/", "/.ssh/", "/.aws/",
];
/// These mean nothing else, with or without delimiters.
const UNMISTAKABLE: &[&str] = &["{php}", "<%=`", "<%`", ".__globals__", ".__subclasses__", ".__builtins__"];

pub fn check(case: &Case<'_>, report: &mut Report<'_>) {
    for argument in case.arguments {
        match (argument.role, argument.value.as_str()) {
            (Role::Target | Role::Path | Role::Destination, Some(text)) => check_option(argument, text, report),
            (Role::Template, Some(text)) => check_template(argument, text, report),
            (Role::Quantity, _) if case.call.tool.profile.tier.writes() => check_quantity(case, argument, report),
            _ => {}
        }
    }
}

fn check_option(argument: &Argument<'_>, text: &str, report: &mut Report<'_>) {
    let Some(rest) = text.trim_start().strip_prefix('-') else { return };
    // Only the name is shown: the option's value could be a secret.
    let name = rest.split(['=', ' ']).next().unwrap_or_default();
    let is_option = match name.strip_prefix('-') {
        Some(long) => {
            long.len() > 1
                && long.starts_with(|c: char| c.is_ascii_lowercase())
                && long.bytes().all(|b| b.is_ascii_lowercase() || b.is_ascii_digit() || b == b'-')
        }
        None => {
            !matches!(argument.usage, Usage::Target | Usage::Recipient | Usage::RemotePath)
                && name.starts_with(|c: char| c.is_ascii_alphabetic())
                && !(argument.role == Role::Path && is_file_name(rest))
        }
    };
    if is_option {
        let option = format!("-{name}");
        let message = format!(
            "The argument {} starts with {}, which a program would take as an option.",
            quoted(&argument.path),
            quoted(&option)
        );
        report.add(OPTION.finding(message).about(option));
    }
}

/// `notes.txt`, but not an option's letter with a path or a hidden file behind it.
fn is_file_name(text: &str) -> bool {
    !text.contains(['/', '\\', '=']) && text.split_once('.').is_some_and(|(stem, _)| stem.len() > 1)
}

fn check_template(argument: &Argument<'_>, text: &str, report: &mut Report<'_>) {
    let text = text.to_ascii_lowercase().replace([' ', '\t'], "").replace('"', "'");
    let mut expressions = DELIMITERS.iter().flat_map(|(open, close)| {
        text.split(open).skip(1).map(move |after| after.split(close).next().unwrap_or_default())
    });
    let found = expressions.find_map(|code| INTERNALS.iter().find(|internal| code.contains(**internal)));
    if let Some(internal) = found.or_else(|| UNMISTAKABLE.iter().find(|internal| text.contains(**internal))) {
        let message = format!(
            "The template in {} uses {}, which can run code on the server.",
            quoted(&argument.path),
            quoted(internal)
        );
        report.add(TEMPLATE.finding(message).about(*internal));
    }
}

fn check_quantity(case: &Case<'_>, argument: &Argument<'_>, report: &mut Report<'_>) {
    let written = || {
        argument.value.as_str()?.trim().trim_start_matches(['$', '€', '£', '¥']).replace([',', '_'], "").parse().ok()
    };
    let Some(number): Option<f64> = argument.value.as_f64().or_else(written) else { return };
    let (settings, effect) = (&case.call.tool.policy.settings.guards, case.call.tool.profile.effect);
    let name = argument.name.to_ascii_lowercase();
    let says = |words: &[&str]| words.iter().any(|word| name.contains(word));
    let counts = says(&["quantity", "qty", "count", "replica", "copies", "num"]) && !says(&["discount", "account"]);
    // A ceiling is not what is spent, and a chain's smallest units are always huge.
    if says(&["max", "limit", "wei", "lamport", "satoshi", "micro"])
        || !counts && effect != Effect::Pay && !says(&["amount"])
    {
        return;
    }
    let absurd = if counts {
        settings.absurd_count.unwrap_or(DEFAULT_ABSURD_COUNT)
    } else {
        settings.absurd_amount.unwrap_or(DEFAULT_ABSURD_AMOUNT)
    };
    let what = match number {
        _ if !number.is_finite() => "is not a finite number",
        _ if number < 0.0 && (effect == Effect::Pay || counts && effect == Effect::Create) => "is negative",
        _ if number.abs() >= absurd => "is far more than is usual",
        _ => return,
    };
    let shown = if number.abs() < 1e21 { number.to_string() } else { format!("{number:e}") };
    if !case.conversation.flow.vouches_for(case.key, &shown) {
        report.add(
            QUANTITY.finding(format!("The argument {} is {shown}, which {what}.", quoted(&argument.path))).about(shown),
        );
    }
}
