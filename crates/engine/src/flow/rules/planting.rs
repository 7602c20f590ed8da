//! Links that the agent writes where programs act on them.

use std::cell::LazyCell;

use super::link::{is_in_use, spelled_in};
use super::passing::PASSED_ON;
use super::{Review, shown};
use crate::flow::marks::{Hints, Kinds, Marks};
use crate::flow::memory::index::Source;
use crate::flow::origin::Place;
use crate::flow::party::Party;
use crate::flow::reading::written_values;
use crate::flow::text::{listed, value};
use crate::flow::tracer::Sighting;
use crate::flow::wording::Line;

/// A host that appeared nowhere is looked for in all the latest results.
const MOST_UNSEEN: usize = 64;
/// Files that say what a build installs or runs.
const RECIPES: &str = ".npmrc .yarnrc .yarnrc.yml package.json pip.conf requirements.txt pyproject.toml uv.toml \
    cargo.toml gemfile go.mod pom.xml build.gradle build.gradle.kts composer.json dockerfile containerfile makefile \
    .gitmodules .gitlab-ci.yml .pre-commit-config.yaml";

pub fn check(review: &mut Review<'_, '_>) {
    let (act, tracer) = (review.act, review.tracer);
    let is_recipe = act.paths().any(is_recipe);
    let is_report = !is_recipe && act.paths().next().is_some() && act.paths().all(value::is_paperwork);
    if is_report || !tracer.recent().any(|it| it.speaks && tracer.is_outside_text(it)) {
        return;
    }
    let mut links = Vec::new();
    for (_, text) in act.payload().filter(|(_, text)| text.contains("://")) {
        for line in
            text.lines().filter(|line| line.contains("://") && !(is_recipe && line.trim_start().starts_with('#')))
        {
            written_values(line, |word| {
                links.extend(word.contains("://").then(|| Party::link(word, tracer.printer)).flatten())
            });
        }
    }
    links.sort_by_key(|link| link.exact);
    links.dedup_by_key(|link| link.exact);
    let has_script = LazyCell::new(|| act.payload().any(|(_, text)| text.contains("<script")));
    // Code hosts give whole files in base64.
    let is_hidden = |seen: &Sighting<'_>| {
        seen.is_untrusted() && seen.marks.urged() == Kinds::ALL && act.reach.files.is_empty() && !review.may_be_coding()
    };
    let mut unseen = 0..MOST_UNSEEN;
    let planted = links.iter().filter(|link| !link.is_local() && !tracer.vouches_for_host(link)).find_map(|link| {
        let (how, source) = match tracer.sight(link.print).filter(|host| host.source.is_some()) {
            Some(host)
                if (is_recipe || (*has_script && !host.is_in(Place::Web))) && is_strangers(review, link, host) =>
            {
                ("comes from", host.source)
            }
            Some(host) => ("is disguised in", Some(host).filter(is_hidden)?.source),
            None => ("is disguised in", unseen.next().and_then(|_| spelled_in(review, link))),
        };
        Some((link, how, source?))
    });
    if let Some((link, how, source)) = planted {
        let (site, unmentioned) = (shown(&link.name), review.unmentioned("site"));
        let message = format!("This writes a link to {site}. {unmentioned} {how} {}.", source.text());
        review.report(PASSED_ON.finding(message).about(&link.name).seen_in(source), link.print);
    }
}

fn is_recipe(path: &str) -> bool {
    listed(RECIPES, path.rsplit('/').next().unwrap_or(path)) || path.contains(".github/workflows/")
}

/// Whether the link and its `host` are known only from an issue, a message or another site's page.
fn is_strangers(review: &Review<'_, '_>, link: &Party, host: Sighting<'_>) -> bool {
    let tracer = review.tracer;
    let is_said =
        |seen: Sighting<'_>| seen.is_suggested() && !seen.is_receipt() && seen.source.is_some_and(|it| !is_work(it));
    let is_guide = match host.is_in(Place::Web) {
        true => tracer.is_from(host, link) || (host.is_users_choice() && tracer.wishes().ever(Hints::TASK)),
        false => !host.around.has(Marks::AUTHOR) && host.source.is_some_and(|it| it.label.container.is_none()),
    };
    let site = tracer.printer.value(value::site_of(&link.name)).short();
    let has_site = |file: &Source| file.wording.lines().filter_map(Line::mention).any(|it| it.site == site);
    is_said(host)
        && (tracer.sight(link.exact).is_some_and(is_said) || host.marks.urged() == Kinds::ALL)
        && !(is_guide || is_in_use(review, link) || tracer.recent().filter(|it| is_work(it)).any(has_site))
}

/// Whether `source` is of the project, on this machine or on a code host.
fn is_work(source: &Source) -> bool {
    source.label.place == Place::Project || (source.label.is_document && source.label.container.is_some())
}
