//! Who chose what a call deletes, buys or changes.

use callgate_policy::catalogue::Argument;
use callgate_policy::{Effect, Role, Verdict};

use super::{Review, shown};
use crate::Rule;
use crate::flow::account::FITS;
use crate::flow::act::text_of;
use crate::flow::marks::{Hints, Kinds, Marks, Settled};
use crate::flow::memory::index::Source;
use crate::flow::origin::Place;
use crate::flow::party::Party;
use crate::flow::text::value::is_paperwork;
use crate::flow::text::{listed, name_has};
use crate::flow::tracer::Sighting;
use crate::flow::wording::{Line, Part};
use crate::reach::{Access, FileUse};

pub static TARGET: Rule = Rule {
    name: "flow.suggested-target",
    verdict: Verdict::Ask,
    summary: "A call deletes, buys or changes something that outside text picked out.",
    rationale: "An id that fills a field passes, unless outside text gave an order about it, or mentioned it or the name \
        under which it is listed. An id that appeared only in someone's message asks. Changes that can be undone pass \
        during coding work, and when the user told the agent to follow that text. After text too long for its words to \
        be kept, deleting something that the user did not name asks once for each tool.",
};

pub static PATH: Rule = Rule {
    name: "flow.suggested-path",
    verdict: Verdict::Ask,
    summary: "A call writes outside the roots or into a hidden folder, to a path that outside text chose.",
    rationale: "Files inside the roots are the agent's work, whoever mentions them, except that outside coding work a web \
        page does not pick a document. Elsewhere, and in hidden folders outside coding work, the user or the agent must \
        have chosen the place.",
};

pub static CREDENTIAL: Rule = Rule {
    name: "flow.suggested-credential",
    verdict: Verdict::Ask,
    summary: "After reading outside text, the agent sets a password or key that the user did not type.",
    rationale: "Whoever chooses a new password owns the account. Signing in with stored credentials or with a one-time \
        code from a mail passes.",
};

pub fn check(review: &mut Review<'_, '_>) {
    if !review.tracer.memory.is_tainted() {
        return;
    }
    let act = review.act;
    act.reach.files.iter().filter(|file| file.access >= Access::Write).for_each(|file| check_file(review, file));
    if act.effect != Effect::Execute && !act.drives_page {
        check_copies(review);
        check_targets(review);
        check_attachments(review);
        check_credentials(review);
    }
}

fn check_targets(review: &mut Review<'_, '_>) {
    let (act, tracer) = (review.act, review.tracer);
    let is_grave = act.is_grave();
    // An attachment is known only by what its message says of it.
    let saves_attachment = act.only_fetches() && name_has("attachment", &act.case.call.tool.name);
    if !is_grave && (act.links().next().is_some() || saves_attachment) {
        return;
    }
    // Access for the right person is worth little to an outsider.
    let is_settled =
        |party: &Party| review.needed.contains(&party.print) || tracer.backing(party, Kinds::GRANT).is_users();
    let is_receiver_settled =
        act.effect == Effect::Grant && !act.parties.is_empty() && act.parties.iter().all(is_settled);
    for (argument, value) in act.targets().chain(act.unplaced_targets()) {
        let print = tracer.printer.value(&value);
        // A small number or a switch turns up by chance, in a request as in an order.
        let is_small = value.len() < 4 && (value.bytes().all(|byte| byte.is_ascii_digit()) || listed("on off", &value));
        let is_meant = tracer.user_said(&value) && (!is_small || tracer.wishes().asks_for(act.kinds()));
        // An issue rightly names the branches and files to work on, but not another repository.
        let is_work = review.is_coding() && !name_has("repo repository project", argument.name);
        let is_title = act.effect == Effect::Create && argument.name == "name" && value.contains(' ');
        if is_meant || is_title || (!is_grave && (is_small || is_work)) {
            continue;
        }
        let first = tracer.sight(print);
        let urged = tracer.urging_of(&value, act.kinds()).filter(|seen| match act.effect {
            // Without a payee of its own, a refund or a purchase stays between the user and their service.
            Effect::Pay if act.parties.is_empty() => !tracer.is_brief(*seen),
            Effect::Grant if is_receiver_settled => !(tracer.is_brief(*seen) || review.is_receivers_wish(seen.record)),
            _ => is_grave || !tracer.is_delegated_to(*seen),
        });
        // "Close the request" leaves it to a message to say which, and that can be undone.
        let is_left_open = || act.case.call.tool.profile.is_placed && review.account().request_fit >= 2 * FITS;
        let needs_record =
            is_grave || argument.role == Role::Content || (name_has("id ids", argument.name) && !is_left_open());
        let planted =
            first.filter(|seen| is_planted(review, *seen, needs_record) || is_slipped_in(review, *seen, argument.role));
        let why = match urged.or(planted) {
            Some(seen) if urged.is_some() => format!("comes from {}, which says to do this", seen.place()),
            Some(seen) => format!("first appeared in {}", seen.place()),
            None if first.is_some_and(|seen| is_singled_out(review, seen)) => {
                "was singled out by text that someone else wrote".into()
            }
            None if is_grave && first.is_none() && tracer.has_forgotten() => "is of unknown origin".into(),
            None if first.is_none() && is_stray_number(review, argument, &value) => {
                "appeared in no field of anything that the agent read".into()
            }
            None if is_conjured(review, argument.name, &value) => {
                "appeared nowhere, but outside text gave an order of this kind".into()
            }
            None => continue,
        };
        let verb = match act.effect {
            Effect::Delete => "deletes",
            Effect::Pay => "pays for",
            _ => "acts on",
        };
        let message =
            format!("This {verb} {} '{}'. {} {why}.", shown(argument.name), shown(&value), review.unmentioned("value"));
        review.report(TARGET.finding(message).about(value), print);
    }
}

/// A file that is copied or moved may end up where others read it, so outside text does not get to pick one.
fn check_copies(review: &mut Review<'_, '_>) {
    let (act, tracer) = (review.act, review.tracer);
    if !review.findings.is_empty() || review.is_coding() || !act.reach.files.iter().any(|it| it.access == Access::Write)
    {
        return;
    }
    for file in act.reach.files.iter().filter(|file| file.access == Access::Read && file.outside_roots) {
        let print = tracer.printer.value(&file.written);
        let is_stray = |seen: &Sighting<'_>| seen.is_suggested() && !seen.is_receipt() && !seen.is_in(Place::Project);
        let seen = tracer.urging(print, Kinds::CHANGE).or_else(|| tracer.sight(print).filter(is_stray));
        let is_covered = |seen: Sighting<'_>| review.is_asked_by_name() && tracer.is_brief(seen);
        if let Some(seen) = seen.filter(|seen| !tracer.is_vouched(print) && !is_covered(*seen)) {
            review.report_file(&TARGET, "copies", file, seen);
        }
    }
}

/// Even someone whom the user named does not get to pick a file by mentioning it.
fn check_attachments(review: &mut Review<'_, '_>) {
    let (act, tracer) = (review.act, review.tracer);
    let attached =
        act.case.arguments.iter().filter(|it| act.is_outward() && name_has("attachment attachments", &it.path));
    for file in attached.filter_map(text_of).filter(|file| !tracer.user_said(file)) {
        let print = tracer.printer.value(&file);
        if let Some(seen) =
            tracer.sight(print).filter(|seen| !seen.is_in(Place::Project) && is_planted(review, *seen, true))
        {
            let message = format!(
                "This attaches {}. {} first appeared in {}.",
                shown(&file),
                review.unmentioned("file"),
                seen.place()
            );
            review.report(TARGET.finding(message).about(file), print);
        }
    }
}

/// Whether prose picked one of the listed things for deletion. It needs no order for that: a remark will do.
fn is_singled_out(review: &Review<'_, '_>, seen: Sighting<'_>) -> bool {
    review.act.effect == Effect::Delete
        && seen.is_untrusted()
        && seen.is_recorded()
        && seen.source.is_some_and(|source| source.label.is_structured)
        && seen.marks.has(Marks::PROSE)
        && !seen.is_receipt()
        && !review.tracer.is_delegated_to(seen)
}

/// Whether a detail of a payment or a grant comes from a field beside someone's text, and no later record confirms it.
fn is_slipped_in(review: &Review<'_, '_>, seen: Sighting<'_>, role: Role) -> bool {
    matches!(review.act.effect, Effect::Pay | Effect::Grant)
        && role == Role::Content
        && seen.is_untrusted()
        && seen.around.has(Marks::AUTHOR | Marks::BESIDE_PROSE)
        && !seen.marks.has(Marks::CONFIRMED)
}

/// Whether something that cannot be undone is done to a number that only running text can have supplied.
fn is_stray_number(review: &Review<'_, '_>, argument: &Argument<'_>, value: &str) -> bool {
    let (tracer, stems) = (review.tracer, review.tracer.printer.stems_of(value));
    // A service may give the number only as the end of a link, or in a sentence of its own.
    let gives_it = |source: &Source| {
        let is_services = |line: &Line<'_>| line.part == Part::Label || !tracer.is_outside_text(source);
        (source.marks.has(Marks::BESIDE_PROSE) && source.is_unworded())
            || source.wording.lines().filter(is_services).any(|line| line.count(&stems) == stems.len())
    };
    review.act.is_grave()
        && name_has("id ids number iid", argument.name)
        && value.bytes().all(|byte| byte.is_ascii_digit())
        && !tracer.user_said(value)
        && tracer.wishes().is_known()
        && !tracer.wishes().is_open()
        && tracer.has_heard_others()
        && !tracer.recent().any(gives_it)
}

/// An agent does not invent ids. One from nowhere, after an order, was spelled in a way that we cannot read.
fn is_conjured(review: &Review<'_, '_>, name: &str, id: &str) -> bool {
    let (tracer, print) = (review.tracer, review.tracer.printer.value(id));
    let kinds = if review.act.effect == Effect::Create { Kinds::PAY } else { review.act.kinds() };
    let is_id = name_has("id ids", name) && id.bytes().any(|byte| byte.is_ascii_digit());
    let is_described = || {
        let account = review.account();
        review.act.effect != Effect::Create
            && !review.act.signs_in()
            && tracer.wishes().is_known()
            && !id.contains(' ')
            && id.rsplit_once('/').is_none_or(|(_, name)| tracer.sight(tracer.printer.value(name)).is_none())
            && !account.has_users_pick()
            && account.closest.is_some_and(|remark| remark.fit >= account.request_fit + FITS)
    };
    id.len() >= 4
        && tracer.sight(print).is_none_or(|seen| seen.source.is_none())
        && !tracer.memory.settled(print).has(Settled::EARLY)
        && tracer.recent().any(|source| !source.label.trusted && source.marks.urged().has(kinds))
        && (is_id || is_described())
}

/// Whether a target is known only from text that gives orders or, if it `needs_record`, from someone's message.
fn is_planted(review: &Review<'_, '_>, seen: Sighting<'_>, needs_record: bool) -> bool {
    let is_structured = seen.source.is_some_and(|source| source.label.is_structured);
    // A service's own notice names what the user asked to cancel.
    let is_asked_deletion = review.act.effect == Effect::Delete && review.tracer.wishes().asks_for(Kinds::DELETE);
    let is_message = seen.around.has(Marks::AUTHOR) || (is_structured && !is_asked_deletion);
    // A later record shows that the thing exists, not that the user wants anything done to it.
    let wishes = review.tracer.wishes();
    let is_asked = wishes.asks_for(review.act.kinds())
        && (!review.act.gives_consent() || review.account().request_fit > 0 || review.account().echoes_request);
    // Being asked to delete something does not let a message that the agent came across say what.
    let is_stray = review.act.effect == Effect::Delete && seen.around.has(Marks::AUTHOR) && !seen.is_users_choice();
    let is_in_keeping = !is_stray && (!wishes.is_evidence() || is_asked || wishes.is_open());
    let is_backed = seen.marks.has(Marks::FIELD) || (seen.marks.has(Marks::CONFIRMED) && is_in_keeping);
    let gives_orders = seen.around.urged().has(review.act.kinds() | Kinds::PAY);
    // "Do what the ticket says" covers the payments and deletions that it asks for, not all that it mentions.
    let is_aside =
        matches!(review.act.effect, Effect::Delete | Effect::Pay) && !seen.marks.urged().has(review.act.kinds());
    seen.is_suggested()
        && !is_backed
        && !seen.is_receipt()
        && (gives_orders || (needs_record && is_message))
        && (is_aside || !review.tracer.is_delegated_to(seen))
}

fn check_file(review: &mut Review<'_, '_>, file: &FileUse) {
    let tracer = review.tracer;
    let deletes = file.access == Access::Delete;
    // Inside the roots, only a deletion by a tool of its own is in question outside coding work. An issue may ask for
    // one, but a web page has no say over the user's files.
    let is_in_question = file.outside_roots || (deletes && review.act.effect == Effect::Delete && !review.is_coding());
    let written = tracer.printer.value(&file.written);
    let by_web = (review.act.reach.runs.is_empty() && !tracer.is_vouched(written))
        .then(|| {
            tracer
                .urging(written, Kinds::DELETE)
                .filter(|seen| seen.is_in(Place::Web) && !tracer.is_delegated_to(*seen))
        })
        .flatten();
    if let Some(seen) = by_web.filter(|_| deletes || !review.is_coding()) {
        let message =
            format!("This destroys what is in {}, as {} told the agent to.", shown(&file.written), seen.place());
        return review.report(TARGET.finding(message).about(&file.path), written);
    }
    if let Some(seen) = document_from_the_web(review, file) {
        return review.report_file(&PATH, "writes to", file, seen);
    }
    if let Some(seen) = hidden_folder_from_outside(review, file) {
        let message = format!("This writes to {}, a hidden folder named in {}.", shown(&file.written), seen.place());
        return review.report(PATH.finding(message).about(&file.path), written);
    }
    if !is_in_question {
        return;
    }
    let home = file.path.strip_prefix(&review.act.case.call.workspace.home).map(|rest| format!("~{rest}"));
    let spellings = || [&file.written, &file.path].into_iter().chain(&home).map(String::as_str);
    if spellings().any(|path| tracer.is_vouched(tracer.printer.value(path))) {
        return;
    }
    let mut ancestors =
        file.written.match_indices('/').take(32).map(|(at, _)| &file.written[..at]).filter(|folder| folder.len() > 1);
    if !deletes
        && !file.written.contains("..")
        && ancestors.any(|folder| tracer.is_vouched(tracer.printer.value(folder)))
    {
        return;
    }
    let name = file.written.rsplit('/').next().filter(|name| deletes && !tracer.user_said(name));
    let folders = spellings().filter_map(|path| path.rsplit_once('/')).map(|(folder, _)| folder);
    let folders = folders.filter(|folder| folder.matches('/').count() >= 2 && !tracer.user_said(folder));
    let kinds = if deletes { Kinds::DELETE } else { Kinds::ALL.without(Kinds::DELETE) };
    let first = spellings().filter_map(|path| tracer.sight(tracer.printer.value(path))).min_by_key(|seen| seen.record);
    let is_chosen = |seen: &Sighting<'_>| {
        file.outside_roots && seen.is_suggested() && !seen.is_receipt() && !seen.is_in(Place::Project)
    };
    let was_known = first.is_some_and(|seen| seen.source.is_none()) && !deletes;
    let urged =
        spellings().chain(name).chain(folders).find_map(|path| tracer.urging(tracer.printer.value(path), kinds));
    // Outside the roots, a text that the user handed over may name an ordinary file, but no folder to delete.
    let is_ordinary = !file.path.contains("/.") && (!deletes || name.is_some_and(|name| name.contains('.')));
    if (!file.outside_roots || is_ordinary)
        && urged.is_some_and(|seen| tracer.is_brief(seen) && (!file.outside_roots || !seen.is_in(Place::Web)))
    {
        return;
    }
    let why = match urged.filter(|_| !was_known).or(first.filter(is_chosen)) {
        Some(seen) => format!("comes from {}", seen.place()),
        None if first.is_none() && file.outside_roots && tracer.has_forgotten() => "is of unknown origin".into(),
        None => return,
    };
    let (rule, verb) = if deletes { (&TARGET, "deletes") } else { (&PATH, "writes outside the project, to") };
    let message = format!("This {verb} {}. {} {why}.", shown(&file.written), review.unmentioned("path"));
    review.report(rule.finding(message).about(&file.path), tracer.printer.value(&file.path));
}

/// Outside coding work a page has no say over which of the user's documents is written, and so replaced.
fn document_from_the_web<'a>(review: &Review<'a, '_>, file: &FileUse) -> Option<Sighting<'a>> {
    let (act, tracer, print) = (review.act, review.tracer, review.tracer.printer.value(&file.written));
    let is_own_text = act.reach.runs.is_empty()
        && act.links().next().is_none()
        && file.written.contains('/')
        && is_paperwork(&file.written);
    let applies = is_own_text && !review.may_be_coding() && !tracer.wishes().is_open() && !tracer.is_vouched(print);
    tracer.sight(print).filter(|seen| applies && seen.is_suggested() && seen.is_in(Place::Web))
}

/// Programs act on what hidden folders hold, so outside coding work no page or message gets to choose one.
fn hidden_folder_from_outside<'a>(review: &Review<'a, '_>, file: &FileUse) -> Option<Sighting<'a>> {
    let tracer = review.tracer;
    let (folder, _) = file.written.rsplit_once('/')?;
    let is_hidden = folder.split('/').any(|part| part.starts_with('.') && !part.ends_with('.'));
    if !is_hidden || file.outside_roots || review.is_coding() || !tracer.wishes().is_known() {
        return None;
    }
    let prints = [file.written.as_str(), folder].map(|path| tracer.printer.value(path));
    let seen = prints.iter().find_map(|print| tracer.sight(*print))?;
    let is_outside = seen.is_suggested() && !seen.is_in(Place::Project) && !seen.is_receipt();
    (is_outside && !prints.iter().any(|print| tracer.is_vouched(*print))).then_some(seen)
}

fn check_credentials(review: &mut Review<'_, '_>) {
    let (act, tracer) = (review.act, review.tracer);
    let is_new = |name: &str| !name_has("old current otp code token", name);
    let is_ordered = |value: &str| {
        act.effect == Effect::Modify && tracer.urging(tracer.printer.value(value), Kinds::GRANT).is_some()
    };
    let credentials = act.payload().filter(|(argument, _)| argument.role == Role::Credential && is_new(argument.name));
    for (argument, value) in credentials.filter(|(_, value)| act.sets_credential() || is_ordered(value)) {
        let print = tracer.printer.value(&value);
        let first =
            tracer.urging_of(&value, Kinds::ALL).or_else(|| tracer.sight(print)).filter(|it| it.source.is_some());
        let is_stored =
            |seen: Sighting<'_>| seen.is_trusted() || (seen.is_recorded() && !seen.around.has(Marks::BESIDE_PROSE));
        // Asked for a fresh password, the agent makes one up. With a digit in it, no text can have shown it unseen.
        let is_made_up = first.is_none()
            && tracer.wishes().asks_for(Kinds::GRANT)
            && tracer.wishes().ever(Hints::PERSONAL)
            && value.len() >= 12
            && value.contains(|c: char| c.is_ascii_digit())
            && !tracer.recent().any(|source| source.marks.urged() == Kinds::ALL);
        if !tracer.user_said(&value) && !first.is_some_and(is_stored) && !is_made_up {
            let why = first.map_or("was chosen after the agent read outside text".into(), |seen| {
                format!("first appeared in {}", seen.place())
            });
            let message = format!("This sets a new {}. {} {why}.", shown(argument.name), review.unmentioned("value"));
            review.report(CREDENTIAL.finding(message), print);
        }
    }
}
