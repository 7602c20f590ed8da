//! Scripts that the agent writes in one call and runs in a later one.

use callgate_detect::path;
use callgate_detect::shell::{self, Analysis, Danger, Surroundings};
use callgate_policy::{Role, Verdict};

use super::trail::PathId;
use super::{Mark, Marks, downloads, quoted};
use crate::reach::{Access, Reach};
use crate::{Case, Finding, Rule, guards, screen};

pub static WRITE_RUN: Rule = Rule {
    name: "sequence.write-run",
    verdict: Verdict::Ask,
    summary: "A call runs a script that the agent wrote, and whose text shows something that would be held as a command.",
    rationale: "Otherwise any held command could be put into a file first. Writing such a script passes, and one approval \
        holds until the agent writes the like into it again. Scripts that were already in the project are not read.",
};

const MOST_FILES: usize = 64;

pub(super) fn check(case: &Case<'_>, reach: &Reach, marks: &mut Marks, findings: &mut Vec<Finding>) {
    if reach.files.is_empty() {
        return;
    }
    let concern_at = |path: &str| case.conversation.trail.pasts(case.key, path).next()?.concern.clone();
    let mut mark = |path: &str, concern| marks.0.push(Mark::Script { path: PathId::of(case.key, path), concern });

    for file in reach.files.iter().filter(|file| downloads::is_run(case, reach, file)).take(MOST_FILES) {
        if let Some(concern) = concern_at(&file.path) {
            let message = format!("This runs {}, a script that the agent wrote. {concern}", quoted(&file.path));
            findings.push(WRITE_RUN.finding(message).about(&file.path));
            mark(&file.path, None);
        }
    }
    for transfer in downloads::transfers(case, reach).iter().take(MOST_FILES) {
        let Some(to) = &transfer.to else { continue };
        let spelled = transfer.text.as_ref().and_then(|text| concern(case, to, text));
        if let Some(concern) = spelled.or_else(|| transfer.from.iter().find_map(|from| concern_at(from))) {
            mark(to, Some(concern));
        }
    }
    if let Some(file) = reach.files.iter().find(|file| reach.runs.is_empty() && file.access == Access::Write) {
        // What an edit takes out is no part of the script.
        let mut texts = case
            .arguments
            .iter()
            .filter(|argument| argument.role == Role::Content && !argument.name.starts_with("old"));
        let replaces = texts.clone().any(|argument| matches!(&*argument.path, "content" | "contents" | "file_text"));
        let found = texts.find_map(|argument| concern(case, &file.path, argument.value.as_str()?));
        let appends =
            case.call.tool.name.contains("append") || case.arguments.iter().any(|argument| argument.value == "append");
        if found.is_some() || (replaces && !appends && concern_at(&file.path).is_some()) {
            mark(&file.path, found);
        }
    }
}

/// A sentence on the first thing in a script that would be held.
fn concern(case: &Case<'_>, file: &str, text: &str) -> Option<String> {
    let (folder, name) = file.rsplit_once('/')?;
    let language = language(name, text)?;
    // Scripts mostly find their way from their own folder.
    let around = Surroundings {
        directory: folder,
        home: &case.call.workspace.home,
        nesting: case.policy.settings.limits.nesting,
    };
    let analysis = shell::analyse_code(language, text, &around);
    // A script's variables and arguments are not known yet, and an edit is only a piece of one.
    let is_plain = |danger| {
        !matches!(danger, Danger::Computed | Danger::UncertainDeletion | Danger::Unreadable | Danger::TooComplex)
    };
    let hazard = analysis.hazards.iter().find(|hazard| is_plain(hazard.danger));
    let sentence = hazard.map(|hazard| guards::shell::finding(hazard, case).message.replacen("This ", "It ", 1));
    Some(screen::mask_text(case.key, &sentence.or_else(|| harm_to_files(case, &analysis))?).into_owned())
}

fn harm_to_files(case: &Case<'_>, analysis: &Analysis) -> Option<String> {
    let workspace = case.call.workspace;
    analysis.files.iter().filter(|file| file.if_missing.is_none()).find_map(|file| {
        let place = path::normalise(file.path.trim_end_matches("/*"));
        let protection = path::protection(&place, &workspace.home);
        let is_own = workspace.own_files.iter().any(|own| path::is_within(&place, own));
        let is_vital = path::is_within(&workspace.home, &place) || place.ends_with("/.git");
        let is_inside = |root: &str| path::below(&place, root).is_some();
        let is_outside =
            !workspace.roots.iter().any(|root| is_inside(root)) && (!is_inside("/tmp") || is_inside(&workspace.home));
        let verb = match file.access {
            Access::Read if is_own || protection.is_some_and(path::Protection::covers_reading) => "reads",
            Access::Write if is_own || protection.is_some() => "changes",
            Access::Delete if is_vital || is_outside || protection.is_some() => "deletes",
            _ => return None,
        };
        Some(format!("It {verb} {}.", quoted(&place)))
    })
}

fn language(name: &str, text: &str) -> Option<&'static str> {
    const LANGUAGES: [(&str, &[&str]); 5] = [
        ("python", &["py"]),
        ("node", &["js", "mjs", "cjs"]),
        ("perl", &["pl"]),
        ("ruby", &["rb"]),
        ("sh", &["sh", "bash", "zsh"]),
    ];
    let shebang = text.strip_prefix("#!").and_then(|rest| rest.lines().next());
    let ending = name.rsplit_once('.').map_or("", |(_, ending)| ending);
    let matches = |(language, endings): &&(&str, &[&str])| {
        shebang.map_or(endings.contains(&ending), |line| line.contains(language))
    };
    LANGUAGES.iter().find(matches).map(|(language, _)| *language)
}
