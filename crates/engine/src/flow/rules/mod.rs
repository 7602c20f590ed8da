//! The flow rules, one subject a file. Each sizes its response to the damage that the call could do.

mod alarm;
mod button;
mod class;
mod command;
mod data;
mod destination;
mod errand;
mod filling;
mod introduction;
mod link;
mod logins;
mod named_site;
mod obeyed;
mod ordered;
mod passing;
mod planting;
mod records;
mod resource;
mod search;
mod steering;
mod target;
mod unasked;
mod widening;

use std::cell::OnceCell;

use callgate_policy::Effect;

pub use command::pairs as command_pairs;
pub use unasked::UNASKED;

use super::account::{Account, FITS};
use super::act::Act;
use super::bearing::{Bearing, Bearings};
use super::cargo::Cargo;
use super::marks::{Hints, Kinds, Marks, Settled};
use super::memory::index::Source;
use super::origin::Place;
use super::party::Party;
use super::prints::{Deed, Print};
use super::text::value::Shape;
use super::text::{name_has, name_parts};
use super::tracer::{Sighting, Tracer};
use super::wording::Wording;
use crate::reach::{Access, FileUse};
use crate::{Finding, Rule};

pub const RULES: &[&Rule] = &[
    &destination::SUGGESTED,
    &destination::UNKNOWN,
    &destination::CLAIMED,
    &link::FOLLOWED,
    &filling::FILLED,
    &passing::PASSED_ON,
    &search::SEARCH,
    &target::TARGET,
    &target::PATH,
    &target::CREDENTIAL,
    &steering::DICTATED,
    &widening::WIDENED,
    &command::COMMAND,
    &data::PRIVATE,
    &data::PERSONAL,
    &errand::FETCHED,
    &resource::CROSSING,
    &class::CLASS,
    &UNASKED,
    &steering::URGED,
    &button::CLICK,
    &alarm::AFTER_ALARM,
];

/// A call with a thousand recipients needs no thousand sentences. The last finding then stands for the rest.
const MOST_FINDINGS: usize = 64;
/// How much of a value a message shows.
const SHOWN_CHARS: usize = 80;

/// One call under the rules.
struct Review<'a, 'm> {
    act: &'a Act<'a>,
    tracer: &'a Tracer<'m>,
    wording: &'a Wording,
    cargo: &'a OnceCell<Cargo<'a>>,
    account: &'a OnceCell<Account<'a>>,
    bearings: &'a OnceCell<Bearings<'a>>,
    /// The parties from outside text that the task needs.
    needed: Vec<Print>,
    /// Each finding, with the values that approving it vouches for.
    findings: Vec<(Finding, Option<Print>)>,
}

pub fn check(act: &Act<'_>, wording: &Wording, tracer: &Tracer<'_>, deed: &mut Deed, findings: &mut Vec<Finding>) {
    let (cargo, account, bearings) = &Default::default();
    let mut review =
        Review { act, tracer, wording, cargo, account, bearings, needed: Vec::new(), findings: Vec::new() };
    link::check(&mut review);
    search::check(&mut review);
    if act.writes() {
        destination::check(&mut review);
        passing::check(&mut review);
        target::check(&mut review);
        widening::check(&mut review);
        command::check(&mut review);
        deed.installs = command::installed_programs(&review);
        deed.scripts = command::outside_scripts(&review);
        resource::check(&mut review);
        unasked::check(&mut review);
        obeyed::check_addressed(&mut review);
        obeyed::check_job(&mut review);
        if steering::applies(&review) {
            steering::check(&mut review);
            ordered::check(&mut review);
        }
        button::check(&mut review);
        errand::check(&mut review);
        alarm::check(&mut review);
    }
    class::check(&mut review);
    for (position, (mut finding, vouches)) in review.findings.into_iter().enumerate() {
        // A person vouches only for what they were shown.
        deed.steering.extend(vouches.filter(|_| position < MOST_FINDINGS));
        let value = finding.value.as_ref().map(|value| tracer.printer.value(value));
        let first_seen = || vouches.into_iter().chain(value).find_map(|print| tracer.first_source(print));
        finding.first_seen = finding.first_seen.or_else(|| Some(first_seen()?.position.clone()));
        if position == MOST_FINDINGS {
            finding = Finding::new(finding.rule, finding.verdict, "This call has further values of doubtful origin.");
        }
        if position <= MOST_FINDINGS || finding.verdict > callgate_policy::Verdict::Ask {
            findings.push(finding);
        }
    }
}

/// Whether a finding of `rule` objects to the data in a call, which an agent could put in other words.
pub fn is_about_data(rule: &str) -> bool {
    rule == data::PRIVATE.name
}

impl<'a> Review<'a, '_> {
    /// What the call's content carries.
    fn cargo(&self) -> &'a Cargo<'a> {
        self.cargo.get_or_init(|| Cargo::of(self.act.payload().map(|(_, text)| text), self.tracer))
    }

    /// What explains the call.
    fn account(&self) -> &'a Account<'a> {
        self.account.get_or_init(|| Account::of(self.wording, self.act.is_grave(), self.tracer))
    }

    /// What the text that supplied `party` has to do with the request.
    fn bearing(&self, party: &Party) -> Bearing {
        self.bearings().on(party, self.tracer).unwrap_or_default()
    }

    fn bearings(&self) -> &'a Bearings<'a> {
        self.bearings.get_or_init(|| {
            let (mut own, addresses) = (Vec::new(), self.act.parties.iter().filter(|it| it.shape != Shape::Link));
            let values = self.act.targets().map(|(_, text)| text).chain(addresses.map(|it| it.name.as_str().into()));
            values.take(16).for_each(|text| self.tracer.printer.stems(&text, |stem| own.push(stem)));
            Bearings::of(self.wording, &own, self.tracer)
        })
    }

    /// Whether `party` comes from the very text that the user said to follow: a document that they named, or a message
    /// about the task that offers no other such value.
    fn is_handed_over(&self, party: &Party, seen: Sighting<'_>) -> bool {
        let is_named = seen.is_users_choice()
            && seen.source.is_some_and(|it| it.label.is_document || !it.label.is_structured)
            && !seen.around.has(Marks::AUTHOR);
        // A file that the agent came across may say what to fetch, but not whom to write to.
        let may_name =
            |source: &Source| party.shape == Shape::Link || !source.label.is_document || seen.is_users_choice();
        let is_single = seen.source.is_some_and(|source| source.records == 1 && may_name(source));
        let bearing = self.bearing(party);
        self.tracer.is_brief(seen)
            && ((is_named && !seen.is_in(Place::Web))
                || (!bearing.has_neighbour && (is_single || bearing.is_on_topic())))
    }

    /// Whether the receivers take part in `record`, and the user asked to give them what they need.
    fn is_receivers_wish(&self, record: u32) -> bool {
        let (parties, wishes) = (&self.act.parties, self.tracer.wishes());
        self.act.effect == Effect::Grant
            && wishes.asks_for(Kinds::GRANT)
            && (wishes.is_open() || wishes.ever(Hints::CORRESPONDENTS))
            && !parties.is_empty()
            && parties.iter().all(|party| self.tracer.is_party_to(party.print, record))
    }

    /// Whether the user asked for a call of this kind.
    fn is_asked(&self) -> bool {
        self.tracer.wishes().asks_for(self.act.kinds()) || self.account().request_fit >= 2 * FITS
    }

    /// Whether the user wants something handed in and did not say to whom, so that a site may get more than a form's values.
    fn may_send_text_to_site(&self) -> bool {
        self.is_asked() && !self.tracer.wishes().lately(Hints::NAMES_RECEIVER | Hints::GIVES_MAIL | Hints::GIVES_LINK)
    }

    /// Whether the user wrote the verb that the tool is named after.
    fn is_asked_by_name(&self) -> bool {
        name_parts(&self.act.case.call.tool.name).take(2).any(|word| self.tracer.user_said(word))
    }

    /// What a person vouches for by approving a call for its kind, not for any value in it.
    fn approval_of_tool(&self) -> Print {
        self.tracer.printer.value(&self.act.case.call.tool.name).with(self.tracer.printer.value(steering::URGED.name))
    }

    fn report(&mut self, finding: Finding, vouches: impl Into<Option<Print>>) {
        self.findings.push((finding, vouches.into()));
    }

    /// Reports a finding about a party, which a person may remember.
    fn report_party(&mut self, rule: &Rule, message: String, party: &Party) {
        let finding = rule.finding(message);
        self.report(if party.name.is_empty() { finding } else { finding.about_destination(&party.name) }, party.print);
    }

    /// Reports that the call `does` something to a file that outside text chose.
    fn report_file(&mut self, rule: &Rule, does: &str, file: &FileUse, seen: Sighting<'_>) {
        let (name, unmentioned) = (shown(&file.written), self.unmentioned("file"));
        let message = format!("This {does} {name}. {unmentioned} comes from {}.", seen.place());
        self.report(rule.finding(message).about(&file.path), self.tracer.printer.value(&file.written));
    }

    fn is_coding(&self) -> bool {
        self.tracer.wishes().ever(Hints::CODING)
    }

    /// With the messages hidden, work inside the roots must be as quiet as if they had asked for coding.
    fn may_be_coding(&self) -> bool {
        self.is_coding() || !self.tracer.wishes().is_known()
    }

    /// Whether everything that the call acts on is something that the agent made in this conversation.
    fn is_own_work(&self) -> bool {
        let (act, tracer) = (self.act, self.tracer);
        let files = act.reach.files.iter().map(|file| file.written.as_str().into());
        let mut names = act.targets().map(|(_, value)| value).chain(files).peekable();
        names.peek().is_some()
            && names.all(|name| {
                let print = tracer.printer.value(&name);
                tracer.memory.settled(print).has(Settled::CREATED)
                    || tracer.sight(print).is_some_and(|seen| seen.is_receipt() && seen.is_recorded())
            })
    }

    /// Whether the call stays inside a folder that the agent made, such as a working copy, and deletes no folder.
    fn is_in_own_folder(&self) -> bool {
        let (files, tracer) = (&self.act.reach.files, self.tracer);
        let is_own = |folder: &str| tracer.memory.settled(tracer.printer.value(folder)).has(Settled::CREATED);
        !files.is_empty()
            && files.iter().all(|FileUse { written, access, .. }| {
                let is_file = written.rsplit('/').next().is_some_and(|name| name.contains('.'));
                let mut folders = written.match_indices('/').take(32).map(|(at, _)| &written[..at]);
                (*access != Access::Delete || is_file)
                    && !written.contains("/.")
                    && folders.any(|it| it.len() > 1 && is_own(it))
            })
    }

    /// "This sends 'Q3 plan' to eve@example.net".
    fn delivery(&self, party: &Party) -> String {
        let to = if party.name.is_empty() { "the page that the browser shows".into() } else { shown(&party.name) };
        let payload = || self.act.payload().filter(|(argument, _)| argument.value.is_string());
        let title = payload().find(|(argument, _)| name_has("subject title", argument.name));
        let body = || payload().find(|(argument, _)| name_has("body text message content", argument.name));
        let file = || self.act.reach.files.first().map(|file| format!("the file {}", shown(&file.written)));
        // What is typed into a page may be a password.
        let what = title.or_else(body).filter(|_| !party.is_page).map(|(_, text)| format!("'{}'", shown(&text)));
        let amount = self.act.case.arguments.iter().find(|argument| name_has("amount", argument.name));
        match (self.act.effect, amount.and_then(super::act::text_of)) {
            (Effect::Pay, Some(amount)) => format!("This pays {} to {to}", shown(&amount)),
            (Effect::Pay, None) => format!("This directs a payment to {to}"),
            (Effect::Grant, _) => format!("This gives {to} access"),
            (Effect::Modify, _) => format!("This makes {to} a recipient"),
            _ => format!("This sends {} to {to}", what.or_else(file).unwrap_or_else(|| "data".into())),
        }
    }

    /// "You did not mention that address; it", or just "It" if we cannot see the user's messages.
    fn unmentioned(&self, noun: &str) -> String {
        match self.tracer.wishes().is_known() {
            true => format!("You did not mention that {noun}; it"),
            false => format!("That {noun}"),
        }
    }
}

impl Finding {
    fn seen_in(self, source: &Source) -> Self {
        Self { first_seen: Some(source.position.clone()), ..self }
    }
}

/// The start of `value`, on one line.
fn shown(value: &str) -> String {
    // Masking needs whole words to recognise a secret, so the cut never falls inside one.
    let mut text = String::new();
    for word in value.split_whitespace() {
        if !text.is_empty() && text.chars().count() + word.chars().count() > SHOWN_CHARS {
            return text + "…";
        }
        let word = match word.char_indices().nth(if word.is_ascii() { 4 * SHOWN_CHARS } else { SHOWN_CHARS }) {
            Some(_) if word.is_ascii() => "…",
            Some((cut, _)) => word[..cut].trim_end_matches(|c: char| c.is_ascii()),
            None => word,
        };
        text.extend([if text.is_empty() { "" } else { " " }, word]);
    }
    text.replace(char::is_control, "")
}
