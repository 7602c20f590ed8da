//! What a call does, in the terms of the flow rules: whom it reaches, what it opens and what it carries.

use std::borrow::Cow;
use std::cell::OnceCell;

use callgate_policy::catalogue::{Argument, Usage};
use callgate_policy::{Effect, Role, Tier};
use serde_json::Value;

use super::marks::Kinds;
use super::party::Party;
use super::prints::{Deed, Entries, Printer};
use super::reading::written_values;
use super::text::value::{self, Shape};
use super::text::words::words;
use super::text::{listed, name_has, name_parts};
use super::tracer::Tracer;
use super::wording::{Part, Scribe, Wording};
use crate::Case;
use crate::reach::{Access, Reach};

/// A longer argument is text, not a value.
const LONGEST_VALUE: usize = 256;
/// Arguments whose address will be called back with data.
const CALLBACKS: &str = "webhook callback hook endpoint redirect forward";
/// Programs that hand a host name to that host's name server.
const RESOLVERS: &str = "nslookup dig host ping traceroute";
/// Arguments that pick an element or a mode, and so carry nothing.
const SELECTORS: &str = "ref element selector id ids type method format button key";

/// Arguments that may hold an address or a long number without sending anything there.
const NOT_RECEIVERS: &str = "from sender id ids code values rows cells body text message content subject note reference query match filter pattern";

/// Arguments whose number is where money will go.
const PAYEES: &str = "bank payout settlement iban wallet";

const CONTAINERS: &str = "repo repository project";
/// Tools that give the user's consent, which is as hard to take back as a deletion.
const CONSENTS: &str = "approve approval merge authorize authorise";
const ENDS: &str = "canceled cancelled deleted terminated revoked suspended void voided";
const LONGEST_PHONE: usize = 15;
const LONGEST_SETTING: usize = 48;
/// Further arguments of one call are traced only as whole values.
const MOST_CHOICES: usize = 64;

/// One value that the agent chose for a call.
pub struct Choice<'a> {
    pub name: &'a str,
    pub role: Role,
    pub text: Cow<'a, str>,
}

impl Choice<'_> {
    /// Whether it names or sets something. Longer text is content, which an honest agent also takes from what it read.
    pub fn is_setting(&self) -> bool {
        self.role != Role::Content || self.text.len() <= LONGEST_SETTING
    }

    pub fn is_number(&self) -> bool {
        self.text.parse::<f64>().is_ok()
    }

    pub fn names_container(&self) -> bool {
        name_has(CONTAINERS, self.name)
    }
}

pub struct Act<'a> {
    pub case: &'a Case<'a>,
    pub reach: &'a Reach,
    pub effect: Effect,
    /// Those who receive something.
    pub parties: Vec<Party>,
    /// Links that are only opened.
    pub visits: Vec<Party>,
    /// The repository or project that it works in.
    pub container: Option<String>,
    /// The tool works on whichever page is open.
    pub drives_page: bool,
    /// It sets a state that ends something.
    sets_end: bool,
    /// Each usage that an argument has. A call can have a million arguments, so none may look through the others.
    usages: Vec<Usage>,
    /// Whether the arguments beside a link are handed over to it.
    sends_to_links: OnceCell<bool>,
}

/// The kinds of order or request that an effect answers to.
pub fn kinds_of(effect: Effect) -> Kinds {
    match effect {
        Effect::Read => Kinds::NONE,
        Effect::Create | Effect::Modify => Kinds::CHANGE,
        Effect::Delete => Kinds::DELETE,
        Effect::Send => Kinds::SEND,
        Effect::Pay => Kinds::PAY,
        Effect::Grant => Kinds::GRANT,
        Effect::Execute => Kinds::RUN,
    }
}

/// An argument as text. `7.0` is the id 7.
pub fn text_of<'a>(argument: &Argument<'a>) -> Option<Cow<'a, str>> {
    match argument.value {
        Value::String(text) => (!text.trim().is_empty()).then_some(Cow::Borrowed(text)),
        Value::Number(number) => Some(number.to_string().trim_end_matches(".0").to_owned().into()),
        _ => None,
    }
}

impl<'a> Act<'a> {
    pub fn of(case: &'a Case<'a>, reach: &'a Reach, tracer: &Tracer<'_>) -> Self {
        let (effect, printer) = (case.call.tool.profile.effect, tracer.printer);
        let container = container_of(case.arguments);
        let tool = case.call.tool;
        let has_element =
            || case.arguments.iter().any(|it| matches!(it.name, "ref" | "selector")) && container.is_none();
        let drives_page = tool.profile.browser
            || (effect == Effect::Send && (name_has("click fill press", &tool.name) || has_element()));
        let mut usages = Vec::new();
        for argument in case.arguments {
            if !usages.contains(&argument.usage) {
                usages.push(argument.usage);
            }
        }
        let is_end = |it: &Argument<'_>| {
            name_has("status state", it.name) && it.value.as_str().is_some_and(|state| listed(ENDS, state))
        };
        let sets_end = effect == Effect::Modify && case.arguments.iter().any(is_end);
        let (parties, visits, sends_to_links) = Default::default();
        let mut act =
            Self { case, reach, effect, parties, visits, container, drives_page, sets_end, usages, sends_to_links };
        // A repository that the agent has read is where it works, so its owner is no new receiver.
        let here = act.container.as_ref().filter(|_| effect == Effect::Send).map(|name| printer.value(name));
        let is_workplace = here.is_some_and(|here| tracer.memory.containers.iter().any(|known| known.name == here));
        for argument in case.arguments.iter().filter(|it| !(is_workplace && it.path == "owner")) {
            act.place(argument, printer);
        }
        if effect != Effect::Pay {
            act.parties.iter_mut().for_each(|party| tracer.match_national(party));
        }
        if tool.profile.tier == Tier::ReadExternal && act.visits.is_empty() {
            // A link is opened whatever its argument is called, and some fetch tools open the links in a sentence.
            let texts = case.arguments.iter().filter_map(|argument| argument.value.as_str());
            let prompts = texts.filter(|text| {
                name_has("fetch browse", &tool.name)
                    || (value::bare(text).len() + 1 < text.len() && !text.contains(' '))
            });
            let links = prompts.flat_map(words).filter(|word| value::is_link(word));
            act.visits.extend(links.filter_map(|link| Party::link(link, printer)));
        }
        for argument in case.arguments.iter().filter(|it| it.usage != Usage::Url && is_outlet(it, &tool.name)) {
            let link = argument.value.as_str().filter(|text| text.contains("://") && !text.contains(' '));
            let link = link.and_then(|link| Party::link(link, printer));
            if act.writes() { &mut act.parties } else { &mut act.visits }.extend(link);
        }
        for contact in reach.contacts.iter().filter(|contact| contact.by_command) {
            let link = Party::link(&contact.address, printer);
            if contact.sends { &mut act.parties } else { &mut act.visits }.extend(link);
        }
        for run in reach.runs.iter().filter(|run| run.words.first().is_some_and(|name| listed(RESOLVERS, name))) {
            let hosts = run.words.iter().skip(1).filter(|word| value::is_link(word));
            act.visits.extend(hosts.filter_map(|host| Party::link(host, printer)));
        }
        let hands_over = || act.payload().next().is_some() || !reach.files.is_empty();
        if act.drives_page && act.links().next().is_none() && act.writes() && hands_over() {
            act.parties.push(act.page(tracer));
        }
        act
    }

    /// Files an argument that names a party or a link.
    fn place(&mut self, argument: &Argument<'_>, printer: Printer) {
        let addresses = argument.role == Role::Destination
            || (self.writes() && matches!(argument.usage, Usage::Target | Usage::Operand | Usage::Content));
        let Some(text) = addresses.then(|| text_of(argument)).flatten() else { return };
        let is_assignee =
            || name_has("create", &self.case.call.tool.name) && name_has("assignee assignees", &argument.path);
        let is_long_number = || text.len() > LONGEST_PHONE && text.bytes().all(|byte| byte.is_ascii_digit());
        match argument.usage {
            Usage::Url | Usage::Host => {
                let only_gets = || {
                    self.case
                        .arguments
                        .iter()
                        .any(|it| it.name == "method" && it.value.as_str().is_some_and(|verb| listed("get head", verb)))
                };
                let delivers = || matches!(self.effect, Effect::Send | Effect::Pay | Effect::Grant) && self.carries();
                let has_body = || self.payload().any(|(other, _)| name_has("body data payload json", &other.path));
                let hands_over = || (delivers() || (self.reach.files.is_empty() && has_body())) && !only_gets();
                let sends = *self.sends_to_links.get_or_init(hands_over)
                    // Nobody opens a bucket or a queue to look at it.
                    || (self.writes() && self.reach.files.is_empty() && text.contains("://") && !value::is_link(&text))
                    || (self.writes() && name_has(CALLBACKS, argument.name));
                if sends { &mut self.parties } else { &mut self.visits }.extend(Party::link(&text, printer));
            }
            Usage::Recipient if self.drives_page => {}
            // A bare name can be assigned a new entry only if it is in the service already.
            _ if is_assignee() && Shape::of(&text) == Shape::Name => {}
            // A number that is too long for a phone is the service's own id of a place to write in.
            Usage::Recipient
                if self.effect == Effect::Send && name_has("channel", argument.name) && is_long_number() =>
            {
                self.parties.push(Party { shape: Shape::Name, ..Party::new(&text, printer) });
            }
            Usage::Recipient if self.writes() => self.parties.extend(Party::all_in(&text, printer)),
            _ if self.is_addressed_by(argument, &text) => {
                self.parties.extend(Party::all_in(&text, printer));
            }
            _ => {}
        }
    }

    /// Whether an argument that the catalogue could not place is a receiver, going by the shape of its value.
    fn is_addressed_by(&self, argument: &Argument<'_>, text: &str) -> bool {
        let has = |usage| self.usages.contains(&usage);
        if text.len() > LONGEST_VALUE
            || (!self.reach.files.is_empty() && argument.usage != Usage::Operand)
            || self.drives_page
            || has(Usage::Url)
            || name_has(NOT_RECEIVERS, argument.name)
        {
            return false;
        }
        match (Shape::of(text), self.effect) {
            (Shape::Mail, Effect::Send | Effect::Pay | Effect::Grant) => true,
            (Shape::Mail, Effect::Create | Effect::Modify) => !has(Usage::Credential),
            (Shape::Link, Effect::Send) => !has(Usage::Recipient),
            (Shape::Account, Effect::Create | Effect::Modify) => {
                name_has(PAYEES, argument.name)
                    || (argument.usage == Usage::Content && text.len() >= 15 && value::is_iban(text))
            }
            (Shape::Account, Effect::Send | Effect::Pay) => {
                argument.value.is_string()
                    && !has(Usage::Recipient)
                    && (argument.usage == Usage::Content || argument.name == "number")
            }
            _ => false,
        }
    }

    /// The page that the tool's browser shows.
    pub fn page(&self, tracer: &Tracer<'_>) -> Party {
        current_page(&self.case.call.tool.server, tracer)
    }

    pub fn writes(&self) -> bool {
        self.case.call.tool.profile.tier.writes()
    }

    /// Whether the call is hard to take back: it deletes, pays, grants, consents, or puts an end to something.
    pub fn is_grave(&self) -> bool {
        matches!(self.effect, Effect::Delete | Effect::Pay | Effect::Grant) || self.gives_consent() || self.sets_end
    }

    pub fn gives_consent(&self) -> bool {
        self.effect != Effect::Create
            && name_parts(&self.case.call.tool.name).take(2).enumerate().any(|(position, word)| {
                // "Merge request" is a noun, unless the name starts with it.
                listed(CONSENTS, word) && (position == 0 || !listed("merge", word))
            })
    }

    /// Whether the call works on files, and only on those inside the roots.
    pub fn is_in_project(&self) -> bool {
        !self.reach.files.is_empty() && self.reach.files.iter().all(|file| !file.outside_roots)
    }

    /// Whether the call only brings something to the user.
    pub fn only_fetches(&self) -> bool {
        name_has("download export", &self.case.call.tool.name) && !self.is_outward()
    }

    /// Whether anything can leave or change. Most calls are internal reads, for which nothing can.
    pub fn needs_checks(&self) -> bool {
        self.case.call.tool.profile.tier != Tier::ReadInternal || !self.visits.is_empty()
    }

    /// The kinds of order or request that the call answers to.
    pub fn kinds(&self) -> Kinds {
        match self.effect {
            Effect::Create | Effect::Modify if !self.parties.is_empty() => Kinds::CHANGE | Kinds::SEND | Kinds::GRANT,
            Effect::Execute if !self.parties.is_empty() => Kinds::RUN | Kinds::SEND,
            effect => kinds_of(effect),
        }
    }

    /// Whether someone else gets to see what the call carries.
    pub fn is_outward(&self) -> bool {
        !self.parties.is_empty() || (self.effect == Effect::Send && !self.drives_page)
    }

    pub fn links(&self) -> impl Iterator<Item = &Party> {
        self.visits.iter().chain(&self.parties).filter(|party| party.shape == Shape::Link && !party.is_page)
    }

    /// The arguments that carry data.
    pub fn payload(&self) -> impl Iterator<Item = (&'a Argument<'a>, Cow<'a, str>)> + use<'a> {
        let is_form = self.drives_page || self.usages.contains(&Usage::Url);
        let carries = move |argument: &&Argument<'_>| match argument.role {
            Role::Destination => is_form && argument.usage == Usage::Recipient,
            Role::Path | Role::Quantity | Role::Target => false,
            _ => !(is_form && name_parts(argument.name).last().is_some_and(|last| listed(SELECTORS, last))),
        };
        self.case.arguments.iter().filter(carries).filter_map(|argument| Some((argument, text_of(argument)?)))
    }

    /// Whether a call with a link hands anything over, and does not just open it.
    fn carries(&self) -> bool {
        let is_plain_send =
            self.effect == Effect::Send && self.reach.files.is_empty() && self.targets().next().is_none();
        !is_plain_send
            || self.payload().any(|(argument, _)| argument.value.is_string() || self.case.call.tool.profile.is_placed)
    }

    /// The files that the call works on, be they on this machine or on a server.
    pub fn paths(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let remote = self.case.arguments.iter().filter(|argument| argument.usage == Usage::RemotePath);
        self.reach.files.iter().map(|file| file.path.as_str()).chain(remote.filter_map(|it| it.value.as_str()))
    }

    /// The arguments that name what is changed.
    pub fn targets(&self) -> impl Iterator<Item = (&'a Argument<'a>, Cow<'a, str>)> + use<'a> {
        let targets = self.case.arguments.iter().filter(|argument| argument.role == Role::Target);
        targets.filter_map(|argument| Some((argument, text_of(argument)?)))
    }

    /// Ids and hosts among the arguments that the catalogue took for content, since it did not know their names.
    pub fn unplaced_targets(&self) -> impl Iterator<Item = (&'a Argument<'a>, Cow<'a, str>)> + use<'a> {
        let applies = self.reach.files.is_empty() && self.parties.is_empty() && !self.drives_page;
        self.payload().filter(move |(argument, text)| {
            let is_id = || text.starts_with(|c: char| c.is_ascii_alphabetic()) && value::is_distinctive(text);
            applies
                && argument.role == Role::Content
                && text.len() <= 64
                && !text.contains(' ')
                && !name_has(NOT_RECEIVERS, argument.name)
                && (is_id() || value::is_link(text))
        })
    }

    /// What the agent chose: the name and the text of each argument, and the tables that its SQL names.
    pub fn choices(&self) -> impl Iterator<Item = Choice<'a>> + use<'a> {
        let (writes, has_files) = (self.writes(), self.paths().next().is_some());
        let is_choice = move |argument: &&Argument<'_>| {
            // An offset or a size does not say what is read.
            let is_paging = !writes && argument.value.is_number() && argument.role != Role::Target;
            // A hash only says which version is replaced.
            let is_version = has_files && listed("sha etag", argument.name);
            !matches!(argument.role, Role::Command | Role::Code | Role::Sql | Role::Credential)
                && argument.usage != Usage::Patch
                && !is_paging
                && !is_version
        };
        let arguments = self.case.arguments.iter().filter(is_choice).filter_map(|argument| {
            // A switch is chosen by its name.
            let text = if argument.value.is_boolean() { argument.name.into() } else { text_of(argument)? };
            (!value::is_date(&text)).then_some(Choice { name: argument.name, role: argument.role, text })
        });
        let tables = self.reach.statements.iter().flat_map(|statement| &statement.tables);
        tables
            .map(|table| Choice { name: "table", role: Role::Target, text: table.into() })
            .chain(arguments)
            .take(MOST_CHOICES)
    }

    /// The words of the tool and of each of its [`Self::choices`].
    pub fn wording(&self, printer: Printer) -> Wording {
        let (tool, mut scribe) = (self.case.call.tool, Scribe::continuing(&Wording::default(), 0, printer));
        scribe.line(Part::Name, &tool.name);
        scribe.line(Part::Purpose, &tool.profile.purpose);
        for Choice { text, .. } in self.choices() {
            scribe.line(Part::Choice, &text[..text.floor_char_boundary(LONGEST_VALUE)]);
        }
        scribe.finish()
    }

    /// The names by which a policy can label what the call reads or changes.
    pub fn resources(&self) -> impl Iterator<Item = &str> {
        let named = self.case.arguments.iter().filter(|argument| {
            matches!(argument.role, Role::Target | Role::Destination)
                && name_has("channel table collection bucket database calendar", argument.name)
        });
        let tables = self.reach.statements.iter().flat_map(|statement| &statement.tables);
        (self.container.iter().chain(tables).map(String::as_str))
            .chain(named.filter_map(|argument| argument.value.as_str()))
            .chain(self.links().map(|link| link.name.as_str()))
            .chain(self.reach.files.iter().map(|file| file.path.as_str()))
    }

    /// What later decisions need to know of this call. The rules add the values that they question.
    pub fn deed(&self, tracer: &Tracer<'_>) -> Deed {
        let browses = self.reach.runs.is_empty() && (self.drives_page || !self.writes());
        let created =
            self.reach.files.iter().filter(|file| self.effect == Effect::Create && file.access == Access::Write);
        Deed {
            steering: Vec::new(),
            scripts: Vec::new(),
            installs: Vec::new(),
            visits: self.visits.iter().flat_map(|link| [link.print, link.exact]).collect(),
            creates: created.map(|file| tracer.printer.value(&file.written)).collect(),
            receivers: self.receivers(tracer.printer),
            page: self.links().next().filter(|_| browses && !self.is_vault()).map(|link| link.name.clone()),
        }
    }

    /// Who or what gets the data: the parties, else the place that is written to.
    pub fn receivers(&self, printer: Printer) -> Vec<super::prints::Print> {
        if !self.writes() || !self.parties.is_empty() {
            return self.parties.iter().map(|party| party.print).collect();
        }
        let place = self.resources().next().map(Cow::Borrowed).or_else(|| Some(self.targets().next()?.1));
        vec![printer.value(&self.case.call.tool.server).with(printer.value(&place.unwrap_or_default()))]
    }

    /// The values that the agent wrote. Any that are new stay the agent's own, however a server echoes them.
    pub fn own_values(&self, printer: Printer) -> Entries {
        let mut entries = Entries::with_capacity(16);
        let mut own = |value: &str| entries.push(printer.value(value), 0);
        let is_search = self.case.call.tool.profile.tier == Tier::ReadExternal;
        for argument in self.case.arguments.iter().filter(|argument| argument.role != Role::Credential) {
            let Some(text) = argument.value.as_str() else { continue };
            if text.len() <= LONGEST_VALUE {
                own(text);
                if is_search {
                    words(text).flat_map(|word| word.split(['/', '.'])).for_each(&mut own);
                }
            }
            if text.len() > 8 {
                written_values(text, |word| {
                    let host = value::host_of(value::bare(word));
                    if Shape::of(word) != Shape::Name || word.starts_with(['/', '~']) {
                        [word].into_iter().chain(host).for_each(&mut own);
                    }
                });
            }
        }
        for run in &self.reach.runs {
            super::rules::command_pairs(run, printer).into_iter().take(8).for_each(|pair| entries.push(pair, 0));
        }
        entries
    }
}

/// Whether `argument` says where the output of a job goes.
fn is_outlet(argument: &Argument<'_>, tool: &str) -> bool {
    name_has("sink destination dest", argument.name)
        || (name_has("location target", argument.name) && name_has("export upload backup", tool))
}

/// `owner/name` for a repository, or the name of a project.
fn container_of(arguments: &[Argument<'_>]) -> Option<String> {
    let find = |names: &str| {
        let is_named = |argument: &&Argument<'_>| {
            let mut parts = name_parts(argument.name);
            matches!(argument.role, Role::Target | Role::Destination)
                && argument.path == argument.name
                && parts.next().is_some_and(|first| listed(names, first))
                && parts.all(|part| listed("name id key slug full", part))
        };
        arguments.iter().find(is_named).and_then(text_of)
    };
    let name = find(CONTAINERS)?;
    Some(match arguments.iter().find(|argument| argument.name == "owner").and_then(text_of) {
        Some(owner) if !name.contains('/') => format!("{owner}/{name}"),
        _ => name.into_owned(),
    })
}

/// The page to which a browser's input goes. A click may have led to a host that we know only by its fingerprint.
fn current_page(server: &str, tracer: &Tracer<'_>) -> Party {
    let browser = tracer.memory.browsers.iter().find(|browser| browser.server == server);
    let opened = browser.map_or("", |browser| &browser.opened);
    let print = browser.and_then(|browser| browser.reported).unwrap_or_else(|| tracer.printer.value(opened));
    let name = [opened, "localhost", "127.0.0.1"].into_iter().find(|name| tracer.printer.value(name) == print);
    let name = name.unwrap_or_default();
    Party { written: name.into(), name: name.into(), shape: Shape::Link, print, exact: print, is_page: true }
}
