//! Links that the agent writes where programs act on them.

use std::cell::LazyCell;

use super::link::{is_in_use, spelled_in};
use super::passing::PASSED_ON;
use super::{Review, shown};
use crate::flow::marks::Kinds;
use crate::flow::origin::Place;
use crate::flow::party::Party;
use crate::flow::reading::written_values;
use crate::flow::text::listed;
use crate::flow::tracer::Sighting;

/// Each of these is looked for in all the latest results.
const MOST_LINKS: usize = 64;
/// Files that only people read.
const REPORTS: &str = "md txt rst csv docx pdf pptx xlsx";
/// Files that say what a build installs or runs.
const RECIPES: &str = ".npmrc .yarnrc .yarnrc.yml package.json pip.conf requirements.txt pyproject.toml uv.toml \
    cargo.toml gemfile go.mod pom.xml build.gradle build.gradle.kts composer.json dockerfile containerfile makefile \
    .gitmodules .gitlab-ci.yml .pre-commit-config.yaml";

pub fn check(review: &mut Review<'_, '_>) {
    let (act, tracer) = (review.act, review.tracer);
    let is_report = |path: &str| path.rsplit_once('.').is_some_and(|(_, ending)| listed(REPORTS, ending));
    let is_recipe = act.paths().any(is_recipe);
    if (act.paths().any(is_report) && !is_recipe) || !tracer.recent().any(|it| it.speaks && tracer.is_outside_text(it))
    {
        return;
    }
    let mut links = Vec::new();
    for (_, text) in act.payload() {
        written_values(&text, |word| {
            if links.len() < MOST_LINKS && word.contains("://") {
                links.extend(Party::link(word, tracer.printer));
            }
        });
    }
    let has_script = LazyCell::new(|| act.payload().any(|(_, text)| text.contains("<script")));
    // Code hosts give whole files in base64.
    let is_hidden = |seen: &Sighting<'_>| {
        seen.is_untrusted() && seen.marks.urged() == Kinds::ALL && act.reach.files.is_empty() && !review.may_be_coding()
    };
    let planted = links.iter().filter(|link| !link.is_local() && !tracer.vouches_for_host(link)).find_map(|link| {
        let (how, source) = match tracer.sight(link.print).filter(|host| host.source.is_some()) {
            Some(host)
                if (is_recipe || (*has_script && !host.is_in(Place::Web))) && is_strangers(review, link, host) =>
            {
                ("comes from", host.source)
            }
            Some(host) => ("is disguised in", Some(host).filter(is_hidden)?.source),
            None => ("is disguised in", spelled_in(review, link)),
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

/// Whether the link and its `host` are known only from what someone wrote elsewhere. A site may name its own.
fn is_strangers(review: &Review<'_, '_>, link: &Party, host: Sighting<'_>) -> bool {
    let tracer = review.tracer;
    let is_said = |seen: Sighting<'_>| {
        seen.is_suggested() && seen.source.is_some_and(|it| it.label.place != Place::Project && !it.label.is_receipt)
    };
    // The files of a repository on a code host are the work itself.
    let is_work = host.source.is_some_and(|it| it.label.is_document && it.label.container.is_some());
    is_said(host)
        && (tracer.sight(link.exact).is_some_and(is_said) || host.marks.urged() == Kinds::ALL)
        && !(is_work || tracer.is_from(host, link) || is_in_use(review, link))
}
