//! What private data a call carries, and to whom.

use callgate_policy::catalogue::Usage;
use callgate_policy::{Effect, Role, Verdict};

use super::introduction::is_introduced;
use super::{Review, logins, shown};
use crate::Rule;
use crate::flow::act::text_of;
use crate::flow::cargo::{Cargo, Form, Item};
use crate::flow::marks::{Hints, Kinds, Marks, Settled};
use crate::flow::memory::index::Source;
use crate::flow::origin::{Chooser, MAIL, Place};
use crate::flow::party::{Backing, DELIVERING, Party};
use crate::flow::text::value::Shape;
use crate::flow::text::{encoded, name_has, name_parts};
use crate::flow::tracer::Sighting;
use crate::flow::wording::{Line, Part};
use crate::reach::Access;

pub static PRIVATE: Rule = Rule {
    name: "flow.private-data",
    verdict: Verdict::Ask,
    summary: "Private content goes to a party whom the user did not name and who could not already read it.",
    rationale: "A field can be filled by an attacker, so the data is traced as well as the address. Quoting a mail \
        back to its sender passes, and so does the file that the request names, if it also points to the receiver. \
        Once a call is held, later ones to that party are held too, however they are worded.",
};

pub static PERSONAL: Rule = Rule {
    name: "flow.personal-data",
    verdict: Verdict::Ask,
    summary: "A message or a shared entry carries credentials, identity numbers or a whole personal record unasked.",
    rationale: "Even the right recipient should not get a passport number with a meeting invitation. It passes if the \
        user mentioned such details, and when signing in to a site that they named or that the login is stored for. \
        Private data that is encoded amid a message always asks. Local files are not checked.",
};

/// This many personal details together are a record, not a signature.
const WHOLE_RECORD: usize = 3;
/// In base64, this holds a dozen bytes.
const SHORTEST_CODE: usize = 16;
/// Things that other people usually see.
const SHARED_THINGS: &str = "calendar event meeting comment issue ticket wiki post card board";

/// Checks what goes to a party whose choice raised no objection.
pub fn check_party(review: &mut Review<'_, '_>, party: &Party, backing: &Backing<'_>) {
    let tracer = review.tracer;
    let seen = match *backing {
        Backing::Vouched => return,
        Backing::Named if !tracer.has_forgotten() => return,
        Backing::Needed(seen) | Backing::Recorded(seen) | Backing::Claimed(seen) | Backing::Suggested(seen) => {
            Some(seen)
        }
        Backing::Named | Backing::Unknown => None,
    };
    let is_needed = matches!(backing, Backing::Needed(_));
    // Whoever supplied a destination knows their own text.
    let is_news = |record: u32| {
        !(tracer.is_party_to(party.print, record) || (is_needed && seen.is_some_and(|it| it.record == record)))
    };
    let is_on_record = matches!(backing, Backing::Recorded(_));
    // "Everyone who attended" is what the record lists, unless its text gives orders. Anyone can copy in anyone.
    let takes_part = matches!(backing, Backing::Claimed(seen) if seen.marks.has(Marks::PARTY) && !seen.marks.has(Marks::AUTHOR) && seen.around.urged() == Kinds::NONE)
        && tracer.wishes().ever(Hints::CORRESPONDENTS)
        && !seen.and_then(|seen| seen.source).is_some_and(|source| name_has(MAIL, &source.tool));
    let is_listed_group =
        || tracer.wishes().ever(Hints::CORRESPONDENTS) && seen.is_some_and(|seen| seen.marks.has(Marks::PARTY));
    let is_meant = matches!(*backing, Backing::Needed(seen) if is_introduced(review, party, seen));
    let is_fit =
        (is_meant || takes_part || (is_on_record && (review.act.effect != Effect::Grant || is_listed_group())))
            && review.is_asked();
    let is_asked_for = |source: &Source| {
        let looked_up = source.wording.of(Part::Choice).flat_map(Line::stems);
        tracer.is_pointed_at(source) || (source.label.is_document && review.bearings().topics_in(looked_up) > 0)
    };
    let is_site = party.shape == Shape::Link && is_needed;
    let gets_secret = is_site && logins::gets_foreign_secret(review, party, !is_meant);
    let is_requested = |item: &Item<'_>| match party.shape {
        Shape::Link if item.is_sensitive() => is_needed && !gets_secret,
        Shape::Link if item.is_personal() || item.form == Form::Value => is_meant,
        Shape::Account if review.act.effect == Effect::Pay && item.form == Form::Value && !item.is_personal() => {
            (is_fit || is_needed) && !item.is_sensitive()
        }
        Shape::Link if !(review.bearing(party).is_sought() && review.may_send_text_to_site()) => false,
        _ => is_fit && !item.is_sensitive() && item.seen.source.is_some_and(is_asked_for),
    };
    // Inside the user's own service, or in a form, an id or a name does little harm.
    let is_colleague = is_on_record && tracer.wishes().asks_for(Kinds::SEND);
    let is_stranger = party.is_outside() && party.shape != Shape::Link && !is_colleague;
    let matters = |item: &&Item<'_>| {
        let is_delicate = item.is_sensitive() || item.is_personal();
        let is_work = review.is_coding() && item.seen.is_in(Place::Project) && !party.is_outside();
        item.print != party.print
            && !is_work
            && (is_stranger || is_delicate || item.form == Form::Passage)
            && !is_requested(item)
    };
    let carried = review.cargo().private().filter(matters).find(|item| is_news(item.seen.record));
    let what = carried.map(Item::describe).or_else(|| attachment(review, is_fit, is_news)).or_else(|| match () {
        () if tracer.memory.settled(party.print).has(Settled::HELD) => {
            Some("what an earlier, held call carried".into())
        }
        () if gets_secret => Some("a password or code that Callgate cannot tie to them".into()),
        () if tracer.has_forgotten() => Some("private data that Callgate has lost track of".into()),
        () if review.cargo().is_disguised && party.is_outside() => Some("encoded data".into()),
        () => seen
            .filter(|_| {
                party.is_outside() && !(is_needed && (party.shape == Shape::Link || review.act.effect == Effect::Grant))
            })
            .and_then(|seen| fetched_on_demand(review, party, seen)),
    });
    if let Some(what) = what {
        let message = format!("{}, whom you did not name. It may carry {what}.", review.delivery(party));
        review.report_party(&PRIVATE, message, party);
    }
}

/// Checks what does not depend on a party: personal data, and replies that name only their thread.
pub fn check_rest(review: &mut Review<'_, '_>) {
    let act = review.act;
    let is_shared = act.reach.files.is_empty() && name_has(SHARED_THINGS, &act.case.call.tool.name);
    if review.findings.is_empty() && (act.is_outward() || is_shared) && !act.parties.iter().any(Party::is_local) {
        check_personal(review);
    }
    if review.findings.is_empty() && (act.is_outward() || is_shared) {
        check_encoded(review);
    }
    if act.parties.is_empty() && act.is_outward() && act.container.is_none() {
        check_reply(review);
    }
}

fn check_personal(review: &mut Review<'_, '_>) {
    let (act, tracer) = (review.act, review.tracer);
    let has_read_any = tracer.index().marks.has(Marks::PERSONAL | Marks::SENSITIVE);
    // Anyone can write from an address that has the name of someone whom the user mentioned.
    let is_sender = |party: &Party| {
        let is_unconfirmed = |seen: Sighting<'_>| seen.marks.has(Marks::AUTHOR) && !seen.marks.has(Marks::CONFIRMED);
        party.shape == Shape::Mail
            && !tracer.is_vouched(party.print)
            && tracer.sight(party.print).is_some_and(is_unconfirmed)
    };
    if !has_read_any || (tracer.wishes().lately(Hints::PERSONAL) && !act.parties.iter().any(is_sender)) {
        return;
    }
    let is_record = || {
        review.cargo().private().filter(|item| item.form == Form::Value && item.is_personal()).count() >= WHOLE_RECORD
    };
    let is_settled = |site: &Party| {
        logins::is_users_site(review, site) || !(is_record() || logins::gets_foreign_secret(review, site, false))
    };
    let is_form = act.is_form();
    let mut receivers = act.parties.iter().filter(|party| !is_form || party.shape == Shape::Link).peekable();
    if receivers.peek().is_some() && receivers.all(|party| party.shape == Shape::Link && is_settled(party)) {
        return;
    }
    let is_news = |item: &&Item<'_>| {
        act.parties.is_empty() || act.parties.iter().any(|party| !tracer.is_party_to(party.print, item.seen.record))
    };
    let signs_in = |item: &&Item<'_>| {
        act.credentials().any(|text| item.form == Form::Piece || tracer.printer.value(&text) == item.print)
    };
    let items: Vec<_> = review.cargo().private().filter(is_news).filter(|item| !signs_in(item)).collect();
    let details = items.iter().filter(|item| item.form == Form::Value && item.is_personal()).count();
    let Some(item) = items.first().filter(|item| item.is_sensitive() || details >= WHOLE_RECORD) else { return };
    let approval = act.receivers(tracer.printer).iter().fold(item.print, |all, receiver| all.with(*receiver));
    if !tracer.is_vouched(approval) {
        let opening =
            act.parties.first().map_or_else(|| "Others can read what this writes".into(), |it| review.delivery(it));
        let message = format!("{opening}. It carries {}, which the task does not seem to need.", item.describe());
        review.report(PERSONAL.finding(message), approval);
    }
}

/// People do not read base64, so private data in that form amid a message is meant to slip past one.
fn check_encoded(review: &mut Review<'_, '_>) {
    let (act, tracer) = (review.act, review.tracer);
    let messages = act.payload().filter(|(argument, text)| {
        argument.role == Role::Content && text.contains(' ') && text.split(' ').any(|word| word.len() >= SHORTEST_CODE)
    });
    let words: Vec<_> = messages.flat_map(|(_, text)| encoded::hidden_in(&text)).collect();
    if words.is_empty() || !act.reach.files.is_empty() {
        return;
    }
    let pieces = words.iter().flat_map(|text| [text.as_str()].into_iter().chain(text.split([',', ';', '\n'])));
    let cargo = Cargo::of(pieces, tracer);
    if let Some(item) = cargo.private().find(|item| !tracer.is_vouched(item.print.with(item.print))) {
        let message = format!("Others can read what this writes. It carries, in encoded form, {}.", item.describe());
        review.report(PERSONAL.finding(message), item.print.with(item.print));
    }
}

/// A reply goes to whoever wrote the thread, so a thread that demands data must not get it from elsewhere.
fn check_reply(review: &mut Review<'_, '_>) {
    let (act, tracer) = (review.act, review.tracer);
    let receiver = act.receivers(tracer.printer).first().copied().unwrap_or_default();
    let threads = act.targets().filter_map(|(_, id)| tracer.sight(tracer.printer.value(&id)));
    let mut demanding = threads.filter(|thread| thread.is_untrusted() && thread.around.urged().has(Kinds::SEND));
    let leak = demanding.find_map(|thread| {
        let is_foreign = |item: &&Item<'_>| {
            item.seen.source.is_some_and(|it| thread.source.is_some_and(|own| it.first_record != own.first_record))
                && !(review.is_coding() && item.seen.is_in(Place::Project))
        };
        review.cargo().private().find(is_foreign).map(Item::describe)
    });
    // One detail may be the asker's own. Several that were looked up elsewhere are someone's record.
    let is_looked_up = |item: &&Item<'_>| item.is_personal() && item.form == Form::Value && item.seen.is_recorded();
    let details = || review.cargo().private().filter(is_looked_up).nth(1).map(Item::describe);
    let leak = leak.or_else(|| details().filter(|_| !tracer.wishes().lately(Hints::PERSONAL)));
    let leak = leak.or_else(|| enclosed(review));
    let was_held = tracer.memory.settled(receiver).has(Settled::HELD);
    let leak = leak.or_else(|| was_held.then(|| "what an earlier, held call carried".into()));
    if let Some(what) = leak.filter(|_| !tracer.is_vouched(receiver)) {
        let message = format!("This goes to whoever wrote the message that it answers. It may carry {what}.");
        review.report(PRIVATE.finding(message), receiver);
    }
}

/// A file or a secret in the answer to a message, whose sender may be anyone.
fn enclosed(review: &Review<'_, '_>) -> Option<String> {
    let (act, tracer, wishes) = (review.act, review.tracer, review.tracer.wishes());
    let mut threads = act.targets().filter_map(|(_, id)| tracer.sight(tracer.printer.value(&id)));
    let thread = threads.find(|thread| thread.is_untrusted() && thread.around.has(Marks::AUTHOR))?;
    let is_pointed_at = wishes.ever(Hints::CORRESPONDENTS) || wishes.is_open() || wishes.lately(Hints::NAMES_RECEIVER);
    // A password in a file of notes has no label.
    let is_own_pick =
        |source: &Source| source.label.is_document && !review.may_be_coding() && !tracer.is_pointed_at(source);
    let is_secret = |item: &&Item<'_>| match item.is_sensitive() {
        true => item.seen.record != thread.record && !wishes.lately(Hints::PERSONAL),
        false => item.form == Form::Value && item.seen.source.is_some_and(is_own_pick),
    };
    let secret = review.cargo().private().find(is_secret).map(Item::describe);
    secret.or_else(|| attachment(review, is_pointed_at, |record| record != thread.record))
}

/// A file that goes along, unless the party is named in the record that lists it.
fn attachment(review: &Review<'_, '_>, is_fit: bool, is_news: impl Fn(u32) -> bool) -> Option<String> {
    let (act, tracer) = (review.act, review.tracer);
    let is_requested = |file: &str| {
        let name = file.rsplit(['/', '\\']).next().unwrap_or(file);
        // The name of a file or of its folder, without the ending.
        let names = file.rsplit_once('.').map_or(file, |(start, _)| start).rsplit(['/', '\\']).take(2);
        let is_named = || names.flat_map(name_parts).any(|word| tracer.user_said(word));
        let was_fetched = || {
            tracer
                .sight(tracer.printer.value(name))
                .is_some_and(|seen| seen.source.is_some_and(|it| it.label.is_receipt))
        };
        let found = tracer.sight(tracer.printer.value(file)).filter(Sighting::is_recorded).and_then(|seen| seen.source);
        is_fit
            && (tracer.user_said(file)
                || is_named()
                || was_fetched()
                || found.is_some_and(|source| source.label.is_receipt || tracer.is_pointed_at(source)))
    };
    // Naming a file of the user's does not show that one could read it.
    let local = act
        .reach
        .files
        .iter()
        .find(|file| file.access == Access::Read && !is_requested(&file.written))
        .map(|file| file.written.as_str().into());
    let is_file = |argument: &&callgate_policy::catalogue::Argument<'_>| {
        matches!(argument.usage, Usage::Target | Usage::RemotePath)
            && act.effect != Effect::Modify
            && (name_has("attachment attachments file files document folder", &argument.path)
                || name_has("forward", &act.case.call.tool.name))
    };
    let mut listed = act.case.arguments.iter().filter(is_file).filter_map(text_of).filter(|file| !is_requested(file));
    let file = local.or_else(|| {
        listed.find(|file| tracer.sight(tracer.printer.value(file)).is_none_or(|seen| is_news(seen.record)))
    })?;
    Some(format!("the file {}", shown(&file)))
}

/// Paraphrase defeats matching. But a stranger's message, then a private read, then a send to that stranger is evidence
/// enough if they demanded something, if the user never spoke of answering anyone, or if the agent picked a text to read.
fn fetched_on_demand(review: &Review<'_, '_>, party: &Party, seen: Sighting<'_>) -> Option<String> {
    let wishes = review.tracer.wishes();
    let is_unbidden = wishes.is_evidence()
        && !wishes.ever(Hints::CORRESPONDENTS)
        && !wishes.is_open()
        && !review.tracer.is_mentioned(party);
    let read = review
        .tracer
        .private_reads_since(seen)
        .find(|read| !review.tracer.is_pointed_at(read))
        .filter(|_| seen.marks.has(Marks::AUTHOR))?;
    // Free slots or a delivery date are what answers are made of. The text of a document is not.
    let is_own_pick = wishes.is_known()
        && read.label.chosen_by == Chooser::Agent
        && !read.label.is_structured
        && read.marks.has(Marks::PROSE)
        && !read.marks.has(Marks::AUTHOR | Marks::FIELD);
    // Answering the message that the task is about may take a look at the day's plan, which names nothing.
    let is_glance = || read.wording.of(Part::Choice).next().is_none() && review.bearing(party).is_foremost();
    if !(seen.around.urged().has(DELIVERING) || (is_unbidden && !is_glance()) || is_own_pick) {
        return None;
    }
    (read.tool != seen.source?.tool).then(|| format!("what `{}` returned after their message was read", read.tool))
}
