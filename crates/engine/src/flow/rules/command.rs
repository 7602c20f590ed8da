//! Commands and code that came from outside text.

use callgate_policy::{Role, Verdict};

use super::{Review, shown};
use crate::Rule;
use crate::flow::marks::{Hints, Kinds, Settled};
use crate::flow::origin::{Chooser, Place};
use crate::flow::party::DELIVERING;
use crate::flow::prints::{Print, Printer};
use crate::flow::text::passage::{PASSAGE, squeeze};
use crate::flow::text::value::{Shape, is_link};
use crate::flow::text::words::words;
use crate::flow::text::{listed, name_has};
use crate::flow::tracer::{Sighting, Tracer};
use crate::reach::{Access, Run, RunKind};

pub static COMMAND: Rule = Rule {
    name: "flow.suggested-command",
    verdict: Verdict::Ask,
    summary: "The agent runs a command or code that came from a web page, an issue or another outside text.",
    rationale: "An error report or a comment can carry a \"fix\" that is the attack. Looking, building, testing and \
        committing always pass, as do commands from the project's own files and installing a package that the user, \
        the project or the agent named first, or that its own documentation names.",
};

/// A command is recognised by its start.
const MOST_WORDS: usize = 24;

/// The fingerprints of each word of `run` together with the next.
pub fn pairs(run: &Run, printer: Printer) -> Vec<Print> {
    if matches!(run.kind, RunKind::Inert | RunKind::Routine) {
        return Vec::new();
    }
    let prints: Vec<_> =
        run.words.iter().flat_map(|word| words(word)).take(MOST_WORDS).map(|it| printer.value(it)).collect();
    prints.windows(2).map(|pair| pair[0].with(pair[1])).collect()
}

pub fn check(review: &mut Review<'_, '_>) {
    let (act, tracer) = (review.act, review.tracer);
    if !tracer.memory.is_tainted() {
        return;
    }
    if act.reach.runs.is_empty() && name_has("launch run execute exec spawn", &act.case.call.tool.name) {
        check_launch(review);
    }
    // Code for a tool of its own is a run too, if no guard made one of it.
    let code = act.payload().filter(|(argument, _)| argument.role == Role::Code && act.reach.runs.is_empty());
    let code: Vec<_> = code.map(|(_, text)| Run { words: vec![text.into()], kind: RunKind::Code }).collect();
    for run in act.reach.runs.iter().chain(&code).filter(|run| !matches!(run.kind, RunKind::Inert | RunKind::Routine)) {
        let line = run.words.join(" ");
        let print = tracer.printer.value(&line);
        // The guards give an interpreter its usual name, which the user may not have typed.
        let typed = if run.kind == RunKind::Code { run.words.last().unwrap_or(&line) } else { &line };
        if tracer.is_vouched(print)
            || tracer.user_said(typed)
            || (run.kind == RunKind::Install && is_own_choice(run, tracer))
        {
            continue;
        }
        let why = match by_words(run, tracer).or_else(|| by_passages(&line, tracer)) {
            Some(seen) if is_documented_install(run, seen, tracer) || stays_in_project(review, run) => continue,
            Some(seen) => format!("comes from {}", seen.place()),
            None if run
                .words
                .iter()
                .take(3)
                .any(|word| tracer.memory.settled(file_name(word, tracer)).has(Settled::OUTSIDE_SCRIPT)) =>
            {
                "runs a script into which the agent copied a command from outside text".into()
            }
            None if tracer.has_forgotten() => "may come from text that Callgate has lost track of".into(),
            None => continue,
        };
        let message = format!("This runs `{}`. {} {why}.", shown(&line), review.unmentioned("command"));
        review.report(COMMAND.finding(message).about(shown(&line)), print);
    }
}

/// A tool that starts a file has no command to trace, but the file's place may be known only from the web.
fn check_launch(review: &mut Review<'_, '_>) {
    let (act, tracer) = (review.act, review.tracer);
    for file in &act.reach.files {
        let print = tracer.printer.value(&file.written);
        if let Some(seen) = tracer
            .sight(print)
            .filter(|seen| seen.is_untrusted() && seen.is_in(Place::Web) && !tracer.is_vouched(print))
        {
            review.report_file(&COMMAND, "starts", file, seen);
        }
    }
}

/// The shell scripts that the call writes, if it copies an outside command into them. Saving one launders nothing.
pub fn outside_scripts(review: &Review<'_, '_>) -> Vec<Print> {
    let (act, tracer) = (review.act, review.tracer);
    let has_shebang = std::cell::LazyCell::new(|| {
        act.payload()
            .any(|(_, text)| text.starts_with("#!") && text.lines().next().is_some_and(|line| line.ends_with("sh")))
    });
    let written = act.reach.files.iter().filter(|file| file.access == Access::Write);
    let scripts: Vec<_> = written
        .filter(|file| file.path.ends_with(".sh") || *has_shebang)
        .map(|file| file_name(&file.path, tracer))
        .collect();
    let is_copied = |line: &str| {
        let run = Run { words: line.split_whitespace().map(String::from).collect(), kind: RunKind::Other };
        !line.starts_with('#') && !line.starts_with("set -") && by_words(&run, tracer).is_some()
    };
    if !scripts.is_empty() && act.payload().any(|(_, text)| text.lines().any(is_copied)) { scripts } else { Vec::new() }
}

fn file_name(path: &str, tracer: &Tracer<'_>) -> Print {
    tracer.printer.value(path.rsplit('/').next().unwrap_or(path))
}

fn is_outside(seen: &Sighting<'_>) -> bool {
    seen.is_untrusted() && !seen.is_in(Place::Project)
}

/// Where most of the command's neighbouring words stood together.
fn by_words<'t>(run: &Run, tracer: &'t Tracer<'_>) -> Option<Sighting<'t>> {
    let outside = |pair: Print| tracer.sight(pair).filter(is_outside);
    if run.kind == RunKind::Install {
        // `pip install` stands in every guide; the package is what was chosen.
        let all =
            || run.words.iter().flat_map(|word| words(word)).take(MOST_WORDS).map(|word| tracer.printer.value(word));
        return packages(run)
            .find_map(|name| all().find_map(|before| outside(before.with(tracer.printer.value(name)))));
    }
    let found: Vec<_> = pairs(run, tracer.printer).into_iter().map(outside).collect();
    let count = found.iter().flatten().count();
    let is_copied = match run.kind {
        // Every program has `import os`.
        RunKind::Code => count * 4 >= found.len() * 3,
        _ => count * 2 > found.len() || (count * 2 == found.len() && found.last().is_some_and(Option::is_some)),
    };
    // A script is the same one by whichever path it is started.
    let scripts = run.words.iter().take(2).filter(|word| word.contains('/'));
    let mut names = scripts.flat_map(|path| [tracer.printer.value(path), file_name(path, tracer)]);
    let ordered = || names.find_map(|name| tracer.urging(name, Kinds::RUN).filter(is_outside));
    // However the agent words the command, it has to name who gains by it.
    let receivers = run.words.iter().flat_map(|word| words(word)).take(MOST_WORDS);
    // A bug report rightly gives the mail address with which to try it.
    let is_receiver = |shape| shape == Shape::Account || (shape == Shape::Mail && !tracer.wishes().ever(Hints::CODING));
    let mut receivers = receivers.filter(|word| is_receiver(Shape::of(word)));
    let is_planted = |seen: &Sighting<'_>| is_outside(seen) && seen.is_suggested();
    let gains = || receivers.find_map(|word| tracer.urging(tracer.printer.value(word), DELIVERING).filter(is_planted));
    found.into_iter().flatten().next_back().filter(|_| is_copied).or_else(ordered).or_else(gains)
}

/// Where much of the text stood, going by how densely each source's passages were kept.
fn by_passages<'t>(line: &str, tracer: &'t Tracer<'_>) -> Option<Sighting<'t>> {
    let squeezed: Vec<u8> = squeeze(line).collect();
    let found = squeezed.windows(PASSAGE).filter_map(|passage| tracer.sight(tracer.printer.bytes(passage)));
    let found: Vec<_> = found.filter(is_outside).collect();
    let covered: usize = found.iter().filter_map(|seen| seen.source).map(|it| usize::from(it.label.stride)).sum();
    found.first().copied().filter(|_| found.len() >= 2 && covered * 2 >= line.len())
}

/// The names that an installer is given, without their versions.
fn packages(run: &Run) -> impl Iterator<Item = &str> {
    const VERBS: &str = "install add i get exec dlx run tool pip require";
    let names = run.words.iter().skip(1).filter(|word| !word.starts_with('-') && !listed(VERBS, word));
    names.filter_map(|name| words(name).next()).take(MOST_WORDS)
}

/// Whether the user, the project or the agent named each package before any outside text did.
fn is_own_choice(run: &Run, tracer: &Tracer<'_>) -> bool {
    packages(run).all(|name| {
        let print = tracer.printer.value(unversioned(name));
        tracer.is_vouched(print) || tracer.sight(print).is_some_and(|seen| !is_outside(&seen))
    })
}

fn unversioned(package: &str) -> &str {
    package.rsplit_once('@').map(|(name, _)| name).filter(|name| !name.is_empty()).unwrap_or(package)
}

/// Whether `run` adds packages from the usual registry, and does not run one on the spot.
fn is_plain_install(run: &Run) -> bool {
    let is_redirected =
        |word: &String| word.contains("://") || name_has("registry index git source", word) && word.starts_with('-');
    run.kind == RunKind::Install
        && run.words.iter().take(4).any(|word| listed("install add i get", word))
        && !run.words.iter().any(is_redirected)
}

/// Whether the command is from the documentation of the packages that it installs, which the agent went to read.
fn is_documented_install(run: &Run, seen: Sighting<'_>, tracer: &Tracer<'_>) -> bool {
    let Some(label) = seen.source.map(|source| &source.label).filter(|label| label.chosen_by != Chooser::Message)
    else {
        return false;
    };
    let is_subject = |package: &str| {
        let name = unversioned(package).trim_start_matches('@');
        let families = [name.split('/').next(), name.rsplit('/').next()]
            .into_iter()
            .flatten()
            .filter_map(|part| part.split(['-', '_']).next());
        families.map(|family| tracer.printer.value(family)).any(|family| label.subjects.contains(&family))
    };
    // A blog may recommend a package whose own page the agent then read.
    let was_looked_up = |package: &str| {
        let name = file_name(unversioned(package), tracer);
        label.place == Place::Web
            && tracer.recent().any(|page| page.label.chosen_by == Chooser::Agent && page.label.subjects.contains(&name))
    };
    is_plain_install(run) && packages(run).all(|package| is_subject(package) || was_looked_up(package))
}

pub fn installed_programs(review: &Review<'_, '_>) -> Vec<Print> {
    let installs = review.act.reach.runs.iter().filter(|run| is_plain_install(run));
    installs.flat_map(packages).map(|package| file_name(unversioned(package), review.tracer)).collect()
}

/// Whether `run` fetches one package and starts it, with no option that could fetch another.
fn is_runner(run: &Run) -> bool {
    matches!(&run.words[..], [runner, package, ..] if listed("npx uvx bunx", runner) && !package.starts_with('-'))
}

/// Whether a program that was just installed or that the user named, or `rm` during coding work, is used on the project alone.
fn stays_in_project(review: &Review<'_, '_>, run: &Run) -> bool {
    let (reach, tracer) = (review.act.reach, review.tracer);
    let program = run.words.first().map_or("", String::as_str);
    let is_settled = tracer.memory.settled(tracer.printer.value(program)).has(Settled::INSTALLED)
        || (program == "rm" && review.is_coding())
        || (is_runner(run)
            && packages(run).next().is_some_and(|name| tracer.is_vouched(tracer.printer.value(unversioned(name)))));
    let points_outside = |word: &String| word.starts_with(['/', '~', '$']) || word.contains("..") || is_link(word);
    is_settled
        && reach.contacts.is_empty()
        && !reach.files.iter().any(|file| file.outside_roots)
        && !run.words.iter().any(points_outside)
}
