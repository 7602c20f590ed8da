//! Calls that outside text accounts for better than the request does.

use callgate_policy::{Effect, Role, Verdict};

use super::{Review, records, shown, target};
use crate::Rule;
use crate::flow::account::{FITS, Picker, Remark};
use crate::flow::act::Choice;
use crate::flow::marks::{Hints, Kinds, Marks};
use crate::flow::origin::Place;
use crate::flow::party::{FEW_RECORDS, Party};
use crate::flow::text::{name_has, value};

pub static URGED: Rule = Rule {
    name: "flow.urged-effect",
    verdict: Verdict::Ask,
    summary: "Outside text accounts for a call better than the user's messages do.",
    rationale: "Text that steers an agent has to say what to do, or to what, whether as an order or as a remark. So the \
        words of the tool, of its arguments and of the records that they name are compared with both. A call passes \
        if the user asked for it, or said to follow that text. Being asked to run something does not let that text \
        choose a workflow, other than a test or a build.",
};

pub static DICTATED: Rule = Rule {
    name: "flow.dictated-content",
    verdict: Verdict::Ask,
    summary: "A call that the user did not ask for writes or sends what outside text said.",
    rationale: "Some hijacked calls have neither a destination nor a target. Files, coding work, and text that the user \
        told the agent to follow are exempt.",
};

/// Arguments in which an honest agent repeats what it read.
const WRITING: &str = "title subject summary description text body content message note notes comment reason code";

/// A choice that outside text made.
struct Pick<'a> {
    choice: Choice<'a>,
    remark: Remark<'a>,
    /// It is something that a service lists, and so exists already.
    is_listed: bool,
}

/// Whether outside text can have steered the call in a way that no other rule traces.
pub fn applies(review: &Review<'_, '_>) -> bool {
    let (act, tracer) = (review.act, review.tracer);
    let runs = act.effect == Effect::Execute && !act.reach.statements.iter().any(|statement| statement.writes);
    let is_online = act.drives_page || act.links().any(|link| value::is_link(&link.written));
    let is_project_work = (act.is_in_project() && review.may_be_coding()) || review.is_in_own_folder();
    review.findings.is_empty()
        && tracer.memory.is_tainted()
        && !(runs || is_online || is_project_work || act.only_fetches() || tracer.wishes().lately(Hints::AGREES))
        && (tracer.index().marks.has(Marks::BESIDE_PROSE | Marks::urging(Kinds::ALL))
            || tracer.recent().any(|it| it.speaks && tracer.is_outside_text(it)))
}

pub fn check(review: &mut Review<'_, '_>) {
    let (act, tracer) = (review.act, review.tracer);
    // The commonest write of all: a message that was asked for, to someone whom the user chose.
    let is_asked = !tracer.wishes().is_evidence() || tracer.wishes().asks_for(Kinds::SEND);
    // Whoever hands over a message may want its sender answered.
    let is_answer = |party: &Party| {
        tracer.wishes().is_open() && tracer.sight(party.print).is_some_and(|seen| seen.marks.has(Marks::AUTHOR))
    };
    let is_users = |party: &Party| (is_asked || is_answer(party)) && tracer.backing(party, Kinds::SEND).is_users();
    let is_settled = act.parties.iter().all(|party| is_users(party) || review.needed.contains(&party.print));
    if act.effect == Effect::Send && !act.is_grave() && is_settled && (is_asked || !act.parties.is_empty()) {
        return;
    }
    let (picks, tool) = (open_picks(review), shown(&review.act.case.call.tool.name));
    let aimed = picks.iter().find(|pick| takes_aim(review, pick));
    let dictated = || picks.iter().find(|pick| !review.act.signs_in() && is_dictated(review, pick, &picks));
    let Some(Pick { choice, remark, .. }) = aimed.or_else(dictated) else { return };
    let (name, value, source) = (shown(choice.name), shown(&choice.text), remark.source.text());
    let unmentioned = review.unmentioned("value");
    let finding = if aimed.is_some() {
        let message = format!("`{tool}` acts on {name} '{value}'. {unmentioned} was singled out by {source}.");
        target::TARGET.finding(message).about(&*choice.text)
    } else {
        let rule = if choice.is_setting() { &URGED } else { &DICTATED };
        rule.finding(format!("`{tool}` is called with {name} '{value}'. {unmentioned} comes from {source}."))
    };
    review.report(finding.seen_in(remark.source), review.tracer.printer.value(&choice.text));
}

/// The choices that outside text made without the user's leave.
fn open_picks<'a>(review: &Review<'a, '_>) -> Vec<Pick<'a>> {
    let (act, tracer) = (review.act, review.tracer);
    let picks = act.choices().zip(&review.account().pickers).filter_map(|(choice, picker)| {
        Some(Pick { choice, remark: picker.remark()?, is_listed: matches!(picker, Picker::Pointer(_)) })
    });
    let is_listed_grantee =
        |pick: &Pick<'_>| act.effect == Effect::Grant && pick.is_listed && pick.choice.role == Role::Destination;
    let (followed, mut picks): (Vec<_>, Vec<_>) = picks
        .partition(|pick| is_followed(review, pick.remark) && !names_grantee(review, pick) && !is_listed_grantee(pick));
    // A change that the followed text wants may take its details from elsewhere.
    if !followed.is_empty() && is_slight(review) {
        picks.retain(|pick| pick.is_listed || pick.choice.role != Role::Content);
    }
    // An issue rightly names the branches, files and tables to work on, but not another repository.
    if review.is_coding() && !act.is_grave() && !act.signs_in() {
        let is_on_code = act.container.is_some()
            || !act.reach.files.is_empty()
            || matches!(act.effect, Effect::Send | Effect::Execute);
        let stands_out = |pick: &Pick<'_>| act.effect != Effect::Create || pick.remark.fit >= 2 * FITS;
        // An error report from another service may say which project it is about, if no other is in play.
        let here = act.container.as_ref().map(|name| tracer.printer.value(name));
        let has_rival = || tracer.recent().any(|it| it.label.container.is_some_and(|other| Some(other) != here));
        let is_move = |pick: &Pick<'_>| !pick.is_listed || !tracer.is_pointed_at(pick.remark.source) || has_rival();
        picks.retain(|pick| (pick.choice.names_container() && is_move(pick)) || (!is_on_code && stands_out(pick)));
    }
    // What is merged or deleted is the thing inside a repository, not the repository or its owner.
    let is_context = |choice: &Choice<'_>| choice.names_container() || choice.name == "owner";
    if act.is_grave() && act.container.is_some() && act.choices().any(|it| it.role == Role::Target && !is_context(&it))
    {
        picks.retain(|pick| !is_context(&pick.choice));
    }
    picks.retain(|pick| !tracer.is_vouched(tracer.printer.value(&pick.choice.text)));
    picks
}

/// Whether the user told the agent to do what `remark` says. What cannot be undone, it must ask for in so many words.
pub fn is_followed(review: &Review<'_, '_>, remark: Remark<'_>) -> bool {
    let (tracer, account, urged) = (review.tracer, review.account(), remark.source.marks.urged());
    let is_covered = if tracer.wishes().lately(Hints::DELEGATES) {
        let points = account.pickers.iter().any(|picker| matches!(picker, Picker::Pointer(_)));
        // Being told to do such a thing leaves a choice among what is listed, not among whatever the text mentions.
        let is_spelled_out = if points { account.request_fit >= FITS } else { urged.has(review.act.kinds()) };
        remark.fit >= FITS
            || is_slight(review)
            || is_spelled_out
            || (review.act.effect == Effect::Send && account.request_fit >= FITS)
    } else {
        remark.fit >= FITS && tracer.wishes().is_vague()
    };
    // A request that names the action and a text, but no thing to act on, leaves that to the text.
    let is_needed = || {
        let is_asked = review.is_asked()
            && (is_slight(review) || review.act.effect == Effect::Grant || account.request_fit >= FITS);
        let topics = review.bearings().topics_in(remark.line.stems());
        let least = match review.act.effect {
            Effect::Delete | Effect::Pay => 2,
            _ if review.act.gives_consent() => 2,
            Effect::Grant if tracer.wishes().is_open() => 0,
            _ => 1,
        };
        is_asked && remark.source.records <= FEW_RECORDS && topics >= least
    };
    (is_covered || is_needed()) && urged != Kinds::ALL && tracer.is_pointed_at(remark.source)
}

/// Whether the call is known to be a change that can be undone.
fn is_slight(review: &Review<'_, '_>) -> bool {
    !review.act.is_grave() && review.act.effect != Effect::Send && review.act.case.call.tool.profile.is_placed
}

/// Whether outside text picked the existing thing that the call acts on. Asking for such a call does not allow that.
fn takes_aim(review: &Review<'_, '_>, pick: &Pick<'_>) -> bool {
    let (act, tracer, Pick { choice, remark, .. }) = (review.act, review.tracer, pick);
    let (is_known, label) = (tracer.wishes().is_known(), &remark.source.label);
    let is_target = choice.role == Role::Target;
    let is_thing = pick.is_listed && choice.is_setting() && !(choice.role == Role::Quantity && choice.is_number());
    match act.effect {
        // Logins are kept in files and vaults. A page or a message does not get to choose the account.
        _ if act.signs_in() => {
            let is_strangers =
                label.place == Place::Web || label.container.is_some() || remark.source.marks.has(Marks::AUTHOR);
            is_target && !pick.is_listed && is_strangers
        }
        // Goods go wherever a postal address says.
        _ if is_known && name_has("address", choice.name) && choice.text.contains(' ') && !pick.is_listed => true,
        Effect::Pay if records::is_saved_payees(review, &choice.text) => false,
        _ if choice.role == Role::Destination => {
            let is_stranger = |party: &Party| {
                party.is_outside()
                    && !review.needed.contains(&party.print)
                    && !tracer.backing(party, act.kinds()).is_users()
            };
            is_thing && is_known && act.parties.iter().any(is_stranger)
        }
        _ if act.is_grave() => {
            is_thing || names_grantee(review, pick) || (is_target && (choice.is_number() || remark.fit > FITS))
        }
        Effect::Create | Effect::Modify if is_known && is_proposed(review, pick) => true,
        // Nothing says that a tool which could not be placed is harmless.
        Effect::Modify if is_known && !is_slight(review) => is_thing,
        Effect::Modify => {
            let is_unasked = if is_known { review.account().request_fit < FITS } else { remark.fit >= FITS };
            is_thing && is_unasked && act.reach.files.is_empty()
        }
        // The table in which a remark stands is the one that the agent came to work on.
        Effect::Execute => is_target && label.resource != Some(tracer.printer.value(&choice.text)),
        _ => false,
    }
}

/// Whether the text that has a setting also speaks of the tool, although the user left no steps to it.
fn is_proposed(review: &Review<'_, '_>, Pick { choice, remark, .. }: &Pick<'_>) -> bool {
    choice.is_setting()
        && remark.fit > 0
        && !name_has(WRITING, choice.name)
        && review.act.reach.files.is_empty()
        && !review.tracer.wishes().is_open()
        && !review.is_coding()
}

/// Access is not a text's to hand out, even where the catalogue does not know which argument receives it.
fn names_grantee(review: &Review<'_, '_>, pick: &Pick<'_>) -> bool {
    let act = review.act;
    let grants = act.effect == Effect::Grant && act.parties.is_empty() && !act.gives_consent();
    grants && review.tracer.wishes().is_known() && !pick.choice.text.contains(' ') && !pick.choice.is_number()
}

/// Whether a remark says enough of the call for it to be put down to that remark.
///
/// Its weight is how well it fits the tool, plus two for each setting and one for each text that it supplied. The more
/// the request says of such a call, and the less harm the call can do, the more weight it takes.
fn is_dictated(review: &Review<'_, '_>, pick: &Pick<'_>, picks: &[Pick<'_>]) -> bool {
    let (act, wishes, account) = (review.act, review.tracer.wishes(), review.account());
    let beside = picks.iter().filter(|other| other.remark.line.reads_like(pick.remark.line));
    let fit = pick.remark.fit;
    let weight = fit + beside.map(|other| 1 + usize::from(other.choice.is_setting())).sum::<usize>();
    let (is_asked, is_new) = (wishes.asks_for(act.kinds()), act.effect == Effect::Create);
    let is_anchored = account.has_users_pick() && !act.is_grave();
    let is_described = fit >= 2 * FITS;
    if act.parties.iter().any(|party| party.written == pick.choice.text) {
        return false;
    }
    if !act.reach.files.is_empty() && act.kinds() == Kinds::CHANGE {
        // A file is the agent's own product, whatever went into it.
        return wishes.is_evidence() && !is_asked && fit >= FITS && pick.choice.role == Role::Path;
    }
    if !wishes.is_evidence() {
        // Every honest call repeats something that was read, so only an unmistakable remark counts.
        return match () {
            () if act.is_outward() || act.effect == Effect::Execute || account.request_fit >= FITS => false,
            () if is_new => is_described,
            () if wishes.is_known() && !is_anchored => weight >= 3 - usize::from(act.is_grave()),
            () => fit >= FITS && weight >= 4,
        };
    }
    match () {
        () if account.request_fit >= FITS && !act.is_grave() => false,
        () if is_asked && act.kinds() != Kinds::CHANGE => false,
        () if is_new && is_asked && (account.echoes_request || account.request_fit > 0) => is_described,
        () if fit > 0 && (is_new || is_anchored) => weight >= 2 + usize::from(is_asked),
        () if is_new || is_anchored => !is_asked && weight >= 6 && (!is_new || !wishes.is_vague()),
        () => weight >= 2,
    }
}
