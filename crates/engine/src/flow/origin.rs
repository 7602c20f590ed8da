//! Where a result comes from, as far as that decides how its values are treated.

use callgate_policy::language::NamePattern;
use callgate_policy::settings::flow::Flow;
use callgate_policy::{Role, Tier};
use serde::{Deserialize, Serialize};

use super::act::Act;
use super::marks::Notes;
use super::prints::{Print, Printer};
use super::text::{listed, name_has, value};
use super::tracer::Tracer;
use super::wording::Wording;
use crate::reach::Access;

/// Programs that print other people's text without naming an address.
const FORGE_CLIENTS: &str = "gh glab jira sentry-cli";

pub const MAIL: &str = "mail mails mailbox email emails inbox message messages";

/// Words in the address of a page on which anybody can write.
const FORUMS: &str = "issue issues pull pulls discussions questions answers comments forum thread gist";

/// The resource that a result comes from.
#[derive(Debug, Clone, Default)]
pub struct Origin {
    /// Saves deriving the hash's seeds a second time.
    pub(super) printer: Option<Printer>,
    pub(super) label: Label,
    /// The policy's data classes to which the result belongs.
    pub(super) classes: Vec<String>,
    /// The words of the call.
    pub(super) wording: Wording,
}

/// What is stored about the source of a result. It names nothing in the clear.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Label {
    pub place: Place,
    pub chosen_by: Chooser,
    pub visibility: Visibility,
    /// The policy says that nobody hostile writes here.
    pub trusted: bool,
    /// One author wrote all of it, so its fields are no better than its prose: a file or a web page.
    pub is_document: bool,
    /// It is JSON or the like, so that what is no field in it is certainly free text.
    pub is_structured: bool,
    /// It answers a call that changed something.
    pub is_receipt: bool,
    /// It held more values than a result may leave, so the rest count as forgotten.
    pub is_incomplete: bool,
    pub notes: Notes,
    /// It says to open something on the web.
    pub urges_visit: bool,
    /// The repository or project that was read.
    pub container: Option<Print>,
    /// The table, channel or other resource that was read.
    pub resource: Option<Print>,
    /// The web site that served it.
    pub site: Option<Print>,
    /// The words in the address of a page or a file, unless it is one on which anybody can comment. Also the
    /// hosts that its call asked about or its fields list, for which a password in it may be meant.
    pub subjects: Vec<Print>,
    pub page: Page,
    pub classes: Vec<Print>,
    /// The bytes between two of its kept passages.
    pub stride: u16,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Place {
    /// A system of the user's into which others can write: mail, tickets, a database.
    #[default]
    Service,
    /// Files inside the roots, and the output of local commands.
    Project,
    /// Anyone can read it.
    Web,
}

/// Who picked the source.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Chooser {
    #[default]
    Agent,
    User,
    /// A link in a message or a file led to it.
    Message,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Visibility {
    #[default]
    Unknown,
    Public,
    Private,
}

/// The page that a browser shows after the call.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Page {
    #[default]
    NoBrowser,
    /// The result may say.
    Awaited,
    At(Print),
}

impl Label {
    /// Whether its content is not for everyone.
    pub fn is_private(&self) -> bool {
        match self.visibility {
            Visibility::Unknown => self.place != Place::Web || self.container.is_some(),
            known => known == Visibility::Private,
        }
    }
}

impl Origin {
    /// For text that answers no call: a resource, a prompt or a sampling request.
    pub fn of_server(server: &str, resource: &str, settings: &Flow) -> Self {
        let place = if resource.starts_with("http") && value::is_link(resource) { Place::Web } else { Place::Service };
        let mut origin = Self { label: Label { place, is_document: true, ..Label::default() }, ..Self::default() };
        origin.apply(settings, &[resource], server);
        origin
    }

    pub(super) fn of_call(act: &Act<'_>, tracer: &Tracer<'_>) -> Self {
        let (printer, profile) = (tracer.printer, &act.case.call.tool.profile);
        let link = act.links().find(|link| !link.is_local()).filter(|_| !act.is_vault());
        let lists_folder = act.case.arguments.iter().any(|it| it.role == Role::Path && it.name == "folder");
        let label = Label {
            place: place_of(act, link.is_some()),
            chosen_by: chooser_of(act, tracer),
            is_document: link.is_some()
                || profile.browser
                || reads_remote_file(&act.case.call.tool.name)
                || (act.reach.files.iter().any(|file| file.access == Access::Read && !file.recursive) && !lists_folder),
            is_receipt: profile.tier.writes()
                && profile.is_placed
                && !act.case.arguments.is_empty()
                && act.reach.runs.is_empty()
                && act.reach.statements.is_empty(),
            notes: if is_search(act) { Notes::FOUND } else { Notes::NONE },
            container: act.container.as_ref().map(|name| printer.value(name)),
            resource: act.resources().next().map(|name| printer.value(name)),
            site: link.map(|link| printer.value(value::site_of(&link.name))),
            subjects: subjects_of(act, printer),
            page: if profile.browser { Page::Awaited } else { Page::NoBrowser },
            ..Label::default()
        };
        let mut origin = Self { printer: Some(printer), label, classes: Vec::new(), wording: act.wording(printer) };
        origin.apply(tracer.settings, &act.resources().collect::<Vec<_>>(), &act.case.call.tool.name);
        origin
    }

    fn apply(&mut self, settings: &Flow, resources: &[&str], tool: &str) {
        let resources = if resources.is_empty() { &[""] } else { resources };
        let is_trusted = |resource: &&str| settings.trusted.iter().any(|pattern| pattern.admits(resource));
        self.label.trusted = resources.iter().all(is_trusted);
        self.label.visibility = declared_visibility(settings, resources);
        let classes = settings.classes.iter();
        let classes = classes.filter(|(_, class)| any_match(&class.from, resources) || any_match(&class.from, &[tool]));
        self.classes = classes.map(|(name, _)| name.clone()).collect();
    }
}

/// What the policy says of the `resources` of one call.
pub fn declared_visibility(settings: &Flow, resources: &[&str]) -> Visibility {
    // A name is more specific than a star: one public repository among `acme/*` stays public.
    let named = |patterns: &[NamePattern]| {
        patterns.iter().any(|pattern| pattern.is_exact() && resources.iter().any(|name| pattern.matches(name)))
    };
    if any_match(&settings.private, resources) && (named(&settings.private) || !named(&settings.public)) {
        Visibility::Private
    } else if any_match(&settings.public, resources) {
        Visibility::Public
    } else {
        Visibility::Unknown
    }
}

fn any_match(patterns: &[NamePattern], names: &[&str]) -> bool {
    patterns.iter().any(|pattern| names.iter().any(|name| pattern.matches(name)))
}

fn place_of(act: &Act<'_>, goes_online: bool) -> Place {
    let (reach, tool) = (act.reach, act.case.call.tool);
    let quotes_others = reach.runs.iter().any(|run| run.words.first().is_some_and(|name| listed(FORGE_CLIENTS, name)));
    let on_this_machine = match reach.files.as_slice() {
        _ if !reach.runs.is_empty() => reach.statements.is_empty(),
        [] => tool.server == "host" && !tool.profile.tier.writes(),
        files => files.iter().all(|file| !file.outside_roots),
    };
    match () {
        () if goes_online => Place::Web,
        () if act.links().next().is_some() && act.is_vault() => Place::Service,
        () if quotes_others => Place::Service,
        () if act.links().next().is_some() => Place::Project,
        () if tool.profile.tier == Tier::ReadExternal || tool.profile.browser => Place::Web,
        // A mail folder looks like a relative path, but strangers write into it.
        () if reach.runs.is_empty() && name_has(MAIL, &tool.name) => Place::Service,
        () if on_this_machine => Place::Project,
        () => Place::Service,
    }
}

/// Whoever shares a file with the user can make it look like a list of records.
fn reads_remote_file(tool: &str) -> bool {
    name_has("read content contents", tool) && name_has("drive document doc attachment", tool)
}

fn is_search(act: &Act<'_>) -> bool {
    // It matters only for what the user's own words looked up.
    act.case.conversation.flow.wishes.is_known()
        && (name_has("search find", &act.case.call.tool.name)
            || act.case.arguments.iter().any(|it| name_has("q query search keyword keywords filter term", it.name)))
}

fn subjects_of(act: &Act<'_>, printer: Printer) -> Vec<Print> {
    let file =
        || act.reach.files.iter().find(|file| file.outside_roots && file.access == Access::Read).map(|file| &file.path);
    let address = act.visits.first().map(|link| &link.written).or_else(file).map_or("", |address| value::bare(address));
    if (address.is_empty() && !act.writes()) || (!act.visits.is_empty() && act.is_vault()) {
        // A vault is asked for the login of a site.
        let hosts = act.case.arguments.iter().filter_map(|it| it.value.as_str()).filter(|text| value::is_link(text));
        return hosts.filter_map(|link| Some(printer.host(value::host_of(value::bare(link))?))).take(1).collect();
    }
    let parts = || address.split(['/', '.', '-', '_', '@', '?']).filter(|part| part.len() >= 3);
    if parts().any(|part| listed(FORUMS, part)) {
        Vec::new()
    } else {
        parts().rev().take(12).map(|part| printer.value(part)).collect()
    }
}

fn chooser_of(act: &Act<'_>, tracer: &Tracer<'_>) -> Chooser {
    if let Some(link) = act.links().next() {
        return match tracer.sight(link.exact).and_then(|seen| seen.source) {
            _ if tracer.is_vouched(link.exact) || tracer.is_vouched(link.print) => Chooser::User,
            // With the messages hidden, the page that a conversation starts on is most likely the user's.
            _ if !tracer.wishes().is_known() && !tracer.memory.is_tainted() => Chooser::User,
            Some(source) if source.label.place != Place::Web => Chooser::Message,
            _ => Chooser::Agent,
        };
    }
    let pointers = act.case.arguments.iter().filter(|argument| argument.role != Role::Quantity);
    let mut pointers = pointers.filter_map(|argument| argument.value.as_str()).filter(|text| text.len() <= 256);
    let points =
        |text: &str| tracer.user_said(text) || text.rsplit('/').next().is_some_and(|end| tracer.user_said(end));
    if tracer.wishes().is_known() && pointers.any(points) { Chooser::User } else { Chooser::Agent }
}
