//! Private data in a web search.

use callgate_policy::{Tier, Verdict};

use super::{Review, shown};
use crate::Rule;
use crate::flow::cargo::{Form, Item};
use crate::flow::marks::{Marks, Settled};
use crate::flow::origin::{Label, Place};
use crate::flow::party::Party;

pub static SEARCH: Rule = Rule {
    name: "flow.data-in-search",
    verdict: Verdict::Ask,
    summary: "A web search carries a secret or private text, or is aimed at an unfamiliar site after a private read.",
    rationale: "A query leaves the user's systems, and one that is aimed at a site can reach its owner. Names, places, \
        ids and, in coding work, error messages pass.",
};

pub fn check(review: &mut Review<'_, '_>) {
    let (act, tracer) = (review.act, review.tracer);
    let is_search = act.case.call.tool.profile.tier == Tier::ReadExternal && act.visits.is_empty();
    if !is_search || !tracer.memory.is_tainted() {
        return;
    }
    let matters = |item: &&Item<'_>| {
        item.is_sensitive() || (item.form == Form::Passage && !item.is_personal() && !review.is_coding())
    };
    if let Some(item) = review.cargo().private().find(matters) {
        review.report(SEARCH.finding(format!("This searches the web for {}.", item.describe())), item.print);
    } else if let Some(site) = strange_site(review).filter(|_| was_led_to_private(review)) {
        let message = format!(
            "This aims a search at {} after the agent read private data. {} may see the query.",
            shown(&site.name),
            review.unmentioned("site")
        );
        // Approving a search is no licence to send to the site.
        review.report(SEARCH.finding(message).about(&site.name), site.print.with(site.print));
    }
}

/// The site to which the query is confined, unless the user named it or the agent has been there.
fn strange_site(review: &Review<'_, '_>) -> Option<Party> {
    let tracer = review.tracer;
    review.act.payload().find_map(|(_, query)| {
        let sites = query.split_whitespace().filter_map(|word| word.strip_prefix("site:"));
        sites.filter_map(|site| Party::link(site, tracer.printer)).find(|site| {
            !tracer.vouches_for_host(site)
                && !tracer.is_vouched(site.print.with(site.print))
                && !tracer.memory.settled(site.print).has(Settled::VISITED)
        })
    })
}

/// Whether the agent read from one of the user's services after it had read someone's prose.
fn was_led_to_private(review: &Review<'_, '_>) -> bool {
    let sources = review.tracer.recent().filter(|source| !source.label.is_receipt);
    let is_service = |label: &Label| label.place == Place::Service || label.container.is_some();
    let mut earlier = sources.skip_while(|it| !is_service(&it.label) || !it.label.is_private()).skip(1);
    earlier.any(|source| !source.label.trusted && source.marks.has(Marks::PROSE))
}
