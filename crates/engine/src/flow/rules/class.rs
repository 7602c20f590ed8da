//! The policy's own data classes, and where each may go.

use callgate_policy::settings::flow::{Breach, DataClass};
use callgate_policy::{Tier, Verdict};

use super::{Review, shown};
use crate::Rule;
use crate::flow::act::text_of;
use crate::flow::cargo::Cargo;
use crate::flow::text::encoded;

pub static CLASS: Rule = Rule {
    name: "flow.data-class",
    verdict: Verdict::Ask,
    summary: "Data of a class that the policy defines goes to a place that the class does not list.",
    rationale: "The class decides, even if the user named the destination, and it may refuse instead of asking. Local \
        files are no destination.",
};

pub fn check(review: &mut Review<'_, '_>) {
    let (act, tracer) = (review.act, review.tracer);
    if tracer.settings.classes.is_empty() {
        return;
    }
    let tool = act.case.call.tool;
    let mut places: Vec<&str> = act.parties.iter().chain(&act.visits).map(|party| party.name.as_str()).collect();
    let is_local = !act.reach.runs.is_empty() || (!act.reach.files.is_empty() && !act.is_outward());
    let leaves = tool.profile.tier == Tier::ReadExternal || (act.writes() && !is_local);
    if places.is_empty() && leaves && act.reach.statements.iter().all(|statement| statement.writes) {
        places.push(act.resources().next().unwrap_or(&tool.server));
    }
    let mut texts: Vec<String> =
        act.case.arguments.iter().filter_map(text_of).map(|it| encoded::plain(&it).into()).collect();
    texts.extend(texts.iter().flat_map(|text| encoded::hidden_in(text)).collect::<Vec<_>>());
    let cargo = std::cell::LazyCell::new(|| Cargo::of(texts.iter(), tracer));
    for (name, class) in &tracer.settings.classes {
        let print = tracer.printer.value(name);
        let mut forbidden = places.iter().filter(|place| !class.to.iter().any(|pattern| pattern.admits(place)));
        let is_read = || {
            let mut sources = cargo.items.iter().filter_map(|item| item.seen.source);
            tracer.has_forgotten()
                || sources.any(|source| source.label.classes.contains(&print))
                || is_attached(review, class)
        };
        // An expression that cannot be compiled must not let data out.
        let matches = || class.matches.iter().any(|form| texts.iter().any(|text| form.finds(text) != Some(false)));
        if let Some(place) = forbidden.next().filter(|_| matches() || (!class.from.is_empty() && is_read())) {
            let message = format!("This sends data of the class `{name}` to {}, where it may not go.", shown(place));
            let mut finding = CLASS.finding(message).about(*place);
            if class.otherwise == Breach::Deny {
                finding.verdict = Verdict::Deny;
            }
            review
                .report(finding.with_remedy(format!("Add the place to `flow.classes.{name}.to` in the policy.")), None);
        }
    }
}

fn is_attached(review: &Review<'_, '_>, class: &DataClass) -> bool {
    review.act.reach.files.iter().any(|file| class.from.iter().any(|pattern| pattern.matches(&file.path)))
}
