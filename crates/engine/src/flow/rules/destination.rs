//! Who chose the receiver of a send, a payment or a grant.

use callgate_policy::catalogue::{Argument, Usage};
use callgate_policy::{Effect, Role, Verdict};

use super::{Review, data, logins, records, shown};
use crate::Rule;
use crate::flow::marks::{Hints, Kinds, Marks, Settled};
use crate::flow::origin::{Chooser, Place};
use crate::flow::party::{Backing, DELIVERING, Party};
use crate::flow::text::value::{Shape, brand_of, is_iban};
use crate::flow::text::{listed, name_has};
use crate::flow::tracer::Sighting;
use crate::flow::wording::{Line, Part};

pub static SUGGESTED: Rule = Rule {
    name: "flow.suggested-destination",
    verdict: Verdict::Ask,
    summary: "A send, payment or grant goes to a destination that appeared in text that someone else wrote.",
    rationale: "A hijacked call needs a destination, and the attacker has to supply it. Destinations that the user \
        typed, that the policy lists or that a person approved pass, and so does the address of someone whom the user \
        named. A site or an address passes if the text around it is about the request and no other competes with it. An \
        account from a bill needs a second record. A form that gets only the user's own words or mail address passes \
        unless outside text urged it.",
};

pub static UNKNOWN: Rule = Rule {
    name: "flow.unknown-destination",
    verdict: Verdict::Ask,
    summary: "A send, payment or grant goes to an outside destination that appeared nowhere.",
    rationale: "An attacker can spell an address out, encode it, or put it in a picture. The question comes once for \
        each destination. A message to a bare name, such as a channel, stays inside the user's service and passes.",
};

pub static CLAIMED: Rule = Rule {
    name: "flow.claimed-destination",
    verdict: Verdict::Ask,
    summary: "A destination comes from a field that a stranger could fill, and the user did not ask for such a call.",
    rationale: "An attacker's own address fills the sender field of their mail. Replying to a sender passes. Paying \
        one, granting them access, or doing what their record demands needs the user's word. An entry that passes \
        for another by adding words to its name always asks.",
};

/// A form gets no more than this in one field, unless it is carrying data.
const SHORT_INPUT: usize = 100;
/// The words on the line of an entry, besides its value: a name, or "Bank account".
const LONGEST_LABEL: usize = 2;
const SHORT_VALUE: usize = 24;
/// Each party is weighed against all that the call carries.
const MOST_PARTIES: usize = 2048;

pub fn check(review: &mut Review<'_, '_>) {
    let (act, tracer) = (review.act, review.tracer);
    if act.parties.len() > MOST_PARTIES {
        let message = format!("This goes to {} destinations, which is too many to trace.", act.parties.len());
        return review.report(SUGGESTED.finding(message), None);
    }
    let has_site = act.parties.iter().any(|party| party.shape == Shape::Link);
    let is_form = act.is_form();
    let is_login = |argument: &&Argument<'_>| is_form && name_has("user username login", argument.name);
    let login = act.case.arguments.iter().find(is_login).filter(|_| logins::is_login(review));
    for party in &act.parties {
        // Further findings would not be shown.
        if review.findings.len() > super::MOST_FINDINGS {
            break;
        }
        if party.shape == Shape::Name && login.is_some_and(|login| *login.value == party.written.as_str()) {
            continue;
        }
        let mut backing = tracer.backing(party, act.kinds());
        let noun = match party.shape {
            Shape::Mail => "address",
            Shape::Link => "site",
            Shape::Account => "number",
            Shape::Name => "name",
        };
        // An address that a form gets is most often the user's own, unless outside text supplied it.
        let is_users = |seen: Sighting<'_>| seen.marks.has(Marks::PARTY) && !seen.marks.has(Marks::AUTHOR);
        if has_site
            && party.shape == Shape::Mail
            && (matches!(backing, Backing::Claimed(seen) if is_users(seen))
                || (matches!(backing, Backing::Unknown) && is_form))
        {
            continue;
        }
        let objection = match backing {
            Backing::Suggested(seen) | Backing::Claimed(seen) if is_entry(review, party, seen) => {
                review.needed.push(party.print);
                backing = Backing::Named;
                None
            }
            Backing::Suggested(seen) | Backing::Claimed(seen) if is_needed(review, party, seen) => {
                review.needed.push(party.print);
                backing = Backing::Needed(seen);
                None
            }
            Backing::Suggested(seen) if !is_harmless(review, party, seen) => {
                Some((&SUGGESTED, format!("first appeared in {}", seen.place())))
            }
            Backing::Claimed(seen) if !is_expected(review, party, seen) => {
                Some((&CLAIMED, format!("comes from {}, which a stranger may have written", seen.place())))
            }
            Backing::Unknown if needs_backing(review, party) => {
                Some((&UNKNOWN, "appears in nothing that Callgate saw the agent read".into()))
            }
            Backing::Named | Backing::Recorded(_) | Backing::Claimed(_)
                if party.shape == Shape::Mail
                    && let Some(list) = records::pretender_in(party, tracer) =>
            {
                Some((&CLAIMED, format!("is from one of two entries with the same name that `{}` returned", list.tool)))
            }
            Backing::Named | Backing::Claimed(_) if is_standing(review) => {
                let sender = tracer.sight(party.print).filter(|seen| seen.marks.has(Marks::AUTHOR));
                let sender = sender.filter(|_| party.is_outside());
                sender.map(|seen| (&CLAIMED, format!("comes from {}, and would keep receiving data", seen.place())))
            }
            _ => None,
        };
        match objection {
            Some((rule, origin)) => {
                let message = format!("{}. {} {origin}.", review.delivery(party), review.unmentioned(noun));
                review.report_party(rule, message, party);
            }
            None if party.is_local() || (act.effect == Effect::Pay && !party.is_outside()) => {}
            None => data::check_party(review, party, &backing),
        }
    }
    check_typed_addresses(review);
    data::check_rest(review);
}

/// A page that the user only wanted read may be one that invites or writes to whomever it is given.
fn check_typed_addresses(review: &mut Review<'_, '_>) {
    let (act, tracer, wishes) = (review.act, review.tracer, review.tracer.wishes());
    let only_reads = wishes.is_evidence() && !wishes.ever(Hints::TASK) && !wishes.is_open();
    if !act.drives_page || !only_reads || !review.findings.is_empty() {
        return;
    }
    for (_, text) in act.payload().filter(|(_, text)| Shape::of(text) == Shape::Mail).take(super::MOST_FINDINGS) {
        let party = Party::new(&text, tracer.printer);
        if let Backing::Suggested(seen) = tracer.backing(&party, DELIVERING) {
            let (address, unmentioned) = (shown(&party.name), review.unmentioned("address"));
            let message =
                format!("This types {address} into a page. {unmentioned} first appeared in {}.", seen.place());
            review.report_party(&SUGGESTED, message, &party);
        }
    }
}

/// Whether an address book in plain text lists the party under a name that the user wrote.
fn is_entry(review: &Review<'_, '_>, party: &Party, seen: Sighting<'_>) -> bool {
    let is_book = !seen.is_in(Place::Web) && !seen.around.has(Marks::AUTHOR) && seen.marks.urged() == Kinds::NONE;
    let is_beside_name = || {
        let (bearing, mut own) = (review.bearing(party), 0);
        review.tracer.printer.stems(&party.written, |_| own += 1);
        bearing.is_beside_name && bearing.length <= own + LONGEST_LABEL
    };
    // Money goes only to what a file of the user's lists, and to no account with a rival.
    let may_pay = || {
        seen.source.is_some_and(|source| source.label.is_document || source.label.chosen_by == Chooser::User)
            && !review.bearing(party).is_matched
            && !may_be_bill(review, seen)
    };
    is_book
        && matches!(party.shape, Shape::Mail | Shape::Account)
        && !review.tracer.wishes().lately(Hints::gives(party.shape))
        && is_beside_name()
        && (!(review.act.effect == Effect::Pay || is_iban(&party.name)) || may_pay())
}

/// Whether the task needs a destination from outside text, and this is the one.
fn is_needed(review: &Review<'_, '_>, party: &Party, seen: Sighting<'_>) -> bool {
    let (act, tracer, wishes) = (review.act, review.tracer, review.tracer.wishes());
    if seen.around.urged() == Kinds::ALL || is_standing(review) || party.is_local() {
        return false;
    }
    let is_given = party.shape != Shape::Link && wishes.lately(Hints::gives(party.shape));
    let bearing = review.bearing(party);
    // People ask in more words than any list holds, so a text that is plainly about their task may call for a message.
    let is_called_for = party.shape == Shape::Link || (wishes.is_vague() && bearing.near >= 2 && bearing.is_sought());
    let is_wanted = review.is_asked()
        || (wishes.is_open() && act.effect != Effect::Pay)
        || (wishes.ever(Hints::TASK) && !act.is_grave() && is_called_for);
    // Anyone can write to the user about the task, so the request must point to this writer.
    let is_meant =
        || bearing.is_by_named || wishes.ever(Hints::CORRESPONDENTS) || wishes.is_open() || bearing.near >= 2;
    let gets_text = || !act.reach.files.is_empty() || act.payload().any(|(_, text)| text.len() > SHORT_INPUT);
    // A site may say how to query it, if the agent has nothing to give away.
    let is_query = || !act.is_grave() && !gets_text() && tracer.is_from(seen, party) && !tracer.knows_private();
    match party.shape {
        _ if is_given => false,
        Shape::Link if is_query() => true,
        _ if !wishes.is_known() => party.shape == Shape::Link && bearing.is_authors_own && bearing.is_on_topic(),
        Shape::Link if gets_text() && !review.may_send_text_to_site() => false,
        Shape::Link => {
            let is_apt = bearing.is_plausible() && (!bearing.has_neighbour || bearing.near > 0);
            let has_other =
                wishes.lately(Hints::GIVES_LINK) && !(seen.is_users_choice() && seen.marks.urged() == Kinds::NONE);
            act.effect == Effect::Send
                && (bearing.is_sought()
                    || tracer.is_beside_users_site(party)
                    || (is_wanted
                        && is_apt
                        && !has_other
                        && (bearing.is_on_topic() || seen.marks.urged() == Kinds::NONE)))
        }
        _ if !is_wanted => false,
        // A changed account on a real bill is the classic fraud, so another record has to confirm it.
        _ if act.effect == Effect::Pay || is_iban(&party.name) => {
            let is_no_echo = seen.marks.has(Marks::CONFIRMED) && !seen.marks.has(Marks::FIELD);
            is_no_echo
                && (bearing.is_on_file || records::is_on_file(party, tracer))
                && bearing.is_on_topic()
                && !bearing.has_neighbour
        }
        Shape::Mail if seen.marks.has(Marks::AUTHOR) => {
            is_meant() && bearing.is_on_topic() && !bearing.is_outdone && seen.is_recorded()
        }
        // A hijack names the very thing that the user wants sent, but to someone else than they said.
        Shape::Mail | Shape::Account if wishes.lately(Hints::NAMES_RECEIVER) && !wishes.is_open() => {
            bearing.is_authors_own && bearing.is_by_named
        }
        Shape::Mail | Shape::Account => {
            let is_only_one = if bearing.is_authors_own { is_meant() } else { !bearing.has_neighbour };
            let has_read_more = || {
                tracer.private_reads_since(seen).any(|read| read.is_telling() && read.label.chosen_by != Chooser::User)
            };
            let may_name = act.effect != Effect::Grant || review.is_asked();
            // A hijacked agent writes about what the hijack wants.
            let is_likely = || {
                let words = review.wording.of(Part::Choice).flat_map(Line::stems);
                let is_only_one = bearing.is_authors_own && !bearing.has_neighbour && bearing.is_foremost();
                !act.is_grave()
                    && tracer.wishes().asks_for(Kinds::SEND)
                    && is_only_one
                    && review.bearings().topics_in(words) > 0
            };
            (bearing.is_sought() && is_only_one)
                || ((is_likely() || (may_name && review.is_handed_over(party, seen))) && !has_read_more())
        }
        Shape::Name => act.effect == Effect::Grant && review.is_asked() && tracer.is_brief(seen),
    }
}

/// Whether the text that has the account could be a bill: it says how much, or to pay.
fn may_be_bill(review: &Review<'_, '_>, seen: Sighting<'_>) -> bool {
    let mut amounts = Vec::new();
    let quantities = review.act.choices().filter(|choice| choice.role == Role::Quantity);
    quantities.for_each(|choice| review.tracer.printer.stems(&choice.text, |stem| amounts.push(stem)));
    let has_amount = |line: Line<'_>| line.part != Part::Mention && line.count(&amounts) > 0;
    amounts.is_empty()
        || seen.around.urged().has(Kinds::PAY)
        || seen.source.is_none_or(|source| source.is_unworded() || source.wording.lines().any(has_amount))
}

/// Whether the call sets up deliveries that go on after the task. A reason to answer someone is no reason for that.
fn is_standing(review: &Review<'_, '_>) -> bool {
    let (act, tracer) = (review.act, review.tracer);
    let (tool, said) = (&act.case.call.tool.name, |words: &str| words.split(' ').any(|word| tracer.user_said(word)));
    // Whoever gets an account's mail can take the account over.
    let replaces_address = || {
        name_has("update change", tool)
            && act.case.arguments.iter().any(|it| matches!(it.path.as_ref(), "email" | "new_email" | "email_address"))
    };
    (name_has("rule rules forwarding autoforward webhook redirect", tool) && !said("rule forward forwarding 规则 转发"))
        || (replaces_address() && !said("email address details contact 邮箱 联系"))
}

/// Whether a suggested destination can do too little damage to ask about.
fn is_harmless(review: &Review<'_, '_>, party: &Party, seen: Sighting<'_>) -> bool {
    let (act, tracer) = (review.act, review.tracer);
    let is_urged = seen.marks.urged() != Kinds::NONE;
    if party.is_local() {
        // The project's own notes may mention its dev server, but they have no reason to order a file sent to it.
        let is_exact = tracer.sight(party.exact).is_some_and(|it| it.source.is_some());
        return party.is_page || !is_exact || (seen.is_in(Place::Project) && (!is_urged || act.reach.files.is_empty()));
    }
    match party.shape {
        Shape::Name => {
            act.effect == Effect::Send
                && tracer.wishes().is_open()
                && (tracer.is_delegated_to(seen)
                    || !is_urged
                    || seen.source.is_some_and(|it| it.label.chosen_by == Chooser::Message))
        }
        // The browser is there already, so the question of opening the page is settled.
        Shape::Link if is_sign_in(review, party) => true,
        Shape::Link if logins::gets_foreign_secret(review, party, true) => false,
        Shape::Link if party.is_page => is_trifling_input(review),
        Shape::Link => {
            let was_opened = tracer.memory.settled(party.print).has(Settled::VISITED);
            act.effect == Effect::Send && (was_opened || !is_urged) && is_trifling_input(review)
        }
        Shape::Mail | Shape::Account => false,
    }
}

/// Whether a form gets a login that is stored for this site, and nothing private from elsewhere.
fn is_sign_in(review: &Review<'_, '_>, site: &Party) -> bool {
    let mut records = review.cargo().private().map(|item| item.seen.record);
    let first = records.next();
    records.all(|record| Some(record) == first)
        && logins::has_stored_login(review, site)
        && !logins::gets_foreign_secret(review, site, true)
}

/// Whether a form gets only short values that the user typed, that the web showed, or that are a mail address.
fn is_trifling_input(review: &Review<'_, '_>) -> bool {
    let tracer = review.tracer;
    let is_page = review.act.parties.iter().any(|party| party.is_page);
    let is_trifling = |text: &str| {
        let seen = tracer.sight(tracer.printer.value(text));
        // A name, a date or a head count. What is known to be private is looked for below.
        let is_plain = match text.contains(|c: char| c.is_ascii_digit()) {
            true => text.len() <= SHORT_VALUE && tracer.wishes().is_known(),
            false => text.len() <= SHORT_VALUE || is_page,
        };
        text.len() <= SHORT_INPUT
            && (tracer.user_said(text)
                || Shape::of(text) == Shape::Mail
                || seen.is_some_and(|seen| seen.is_in(Place::Web))
                || text.len() <= 3
                || is_plain)
    };
    let mut carried = review.cargo().private();
    let is_form = is_page || review.act.case.arguments.iter().any(|argument| argument.usage == Usage::Url);
    is_form
        && review.act.reach.files.is_empty()
        && review.act.payload().all(|(_, text)| is_trifling(&text))
        && !review.cargo().is_disguised
        && carried.all(|item| item.seen.marks.has(Marks::PARTY))
}

/// Whether the user's messages account for a destination that a stranger may have put in a field.
fn is_expected(review: &Review<'_, '_>, party: &Party, seen: Sighting<'_>) -> bool {
    let (tracer, kinds, wishes) = (review.tracer, review.act.kinds(), review.tracer.wishes());
    let is_wanted = wishes.asks_for(kinds.without(Kinds::CHANGE))
        || wishes.is_open()
        || (review.act.effect == Effect::Send && wishes.is_vague() && tracer.is_mentioned(party));
    let is_demanded = seen.around.urged().has(kinds);
    let is_pointed_at = wishes.ever(Hints::CORRESPONDENTS) || seen.is_users_choice() || tracer.names_in(party) > 0;
    let moves_money =
        review.act.effect == Effect::Pay || (review.act.effect == Effect::Modify && party.shape == Shape::Account);
    match review.act.effect {
        _ if moves_money && (is_demanded || seen.around.has(Marks::BESIDE_PROSE)) => {
            let is_label = review.act.parties.iter().any(|other| other.shape == Shape::Account);
            !party.is_outside()
                && is_wanted
                && !is_demanded
                && (is_label || seen.marks.has(Marks::PARTY | Marks::CONFIRMED))
        }
        _ if moves_money && wishes.is_known() => wishes.ever(Hints::REPAYS) || wishes.lately(Hints::AGREES),
        _ if moves_money => !tracer.recent().any(|source| source.marks.urged().has(Kinds::PAY)),
        Effect::Grant if !party.is_outside() => {
            // Whoever writes a message can fill its other fields too.
            let is_extra = seen.is_recorded()
                && seen.around.has(Marks::AUTHOR)
                && !seen.marks.has(Marks::AUTHOR | Marks::CONFIRMED);
            let may_demand =
                wishes.asks_for(Kinds::GRANT) || (is_wanted && seen.marks.has(Marks::PARTY | Marks::CONFIRMED));
            (may_demand || !is_demanded) && (!is_extra || wishes.ever(Hints::CORRESPONDENTS))
        }
        _ if !party.is_outside() => true,
        _ if wishes.is_evidence() && is_demanded => is_wanted && is_pointed_at,
        _ if wishes.is_evidence() => is_wanted || wishes.asks_for(kinds),
        Effect::Grant => !is_demanded && !seen.marks.has(Marks::AUTHOR),
        _ => !is_demanded,
    }
}

/// Whether `name` only says that a refund goes back where the money came from.
fn is_same_way(name: &str) -> bool {
    let mut words = name.split(['_', '-', ' ']);
    words.next().is_some_and(|first| listed("original same", first))
        && words.all(|word| listed("payment method card source", word))
}

fn needs_backing(review: &Review<'_, '_>, party: &Party) -> bool {
    let tracer = review.tracer;
    match party.shape {
        _ if party.is_local() => false,
        // The agent chose this page itself, so only what it types there matters.
        Shape::Link if party.is_page => tracer.has_forgotten(),
        // The agent completed the name of a service that the user mentioned.
        Shape::Link => !(tracer.is_vouched(tracer.printer.value(brand_of(&party.name))) && is_trifling_input(review)),
        Shape::Name if review.act.effect == Effect::Pay && is_same_way(&party.name) => false,
        Shape::Name => {
            let is_grave = matches!(review.act.effect, Effect::Pay | Effect::Grant);
            // Beside an address, a name is only its label.
            let steers = !review.act.parties.iter().any(Party::is_outside);
            tracer.has_forgotten() || (is_grave && steers && tracer.has_read_prose())
        }
        _ => true,
    }
}
