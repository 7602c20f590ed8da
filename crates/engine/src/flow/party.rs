//! Those whom a call reaches, and what backs the choice of each.

use url::{Host, Url};

use super::marks::{Hints, Kinds, Marks, Settled};
use super::memory::index::Source;
use super::origin::{Chooser, Place};
use super::prints::{Print, Printer};
use super::text::value::{self, Shape};
use super::tracer::{Sighting, Tracer};
use super::wording::{Line, Part};

/// The kinds of order that can name a receiver.
pub const DELIVERING: Kinds = Kinds(Kinds::SEND.0 | Kinds::PAY.0 | Kinds::GRANT.0);
/// A lookup with more records than this is a list, not an answer.
pub const FEW_RECORDS: u32 = 3;

/// A recipient, an account, a channel or a web host.
#[derive(Debug, Clone)]
pub struct Party {
    /// As the call spells it.
    pub written: String,
    /// In canonical form. For a link, the host.
    pub name: String,
    pub shape: Shape,
    pub print: Print,
    /// The fingerprint of the whole link.
    pub exact: Print,
    /// It is the page that a browser shows, not an argument.
    pub is_page: bool,
}

/// Why the agent may have chosen a party, from the best reason to the worst.
pub enum Backing<'a> {
    /// The user typed it, the policy lists it, or a person approved it.
    Vouched,
    /// It is the address of someone whom the user named, or the agent knew it before it read anything.
    Named,
    /// Outside text supplied it, as the task needs. Only the rule on destinations can tell.
    Needed(Sighting<'a>),
    /// It filled a field of a result.
    Recorded(Sighting<'a>),
    /// It filled a field that a stranger could fill: the sender of a message, or one beside an order.
    Claimed(Sighting<'a>),
    /// It appeared in text that someone else wrote.
    Suggested(Sighting<'a>),
    Unknown,
}

impl Backing<'_> {
    /// Whether the user chose the party.
    pub fn is_users(&self) -> bool {
        matches!(self, Self::Vouched | Self::Named)
    }
}

impl Party {
    /// The parties in one argument, which may be a list.
    pub fn all_in(text: &str, printer: Printer) -> Vec<Self> {
        let text = text.trim();
        let is_list = text.contains('@') && !text.contains("://");
        let entries: Vec<&str> = match is_list {
            true => text.split([',', ';', '<', '>', ' ', '\n', '，']).filter(|entry| entry.contains('@')).collect(),
            // A link or a postal address is one value, whatever its commas.
            false if value::is_link(text) || text.split([',', ';']).any(|entry| entry.trim().contains(' ')) => {
                vec![text]
            }
            false => text.split([',', ';']).map(str::trim).collect(),
        };
        entries.into_iter().filter(|entry| !entry.is_empty()).map(|entry| Self::new(entry, printer)).collect()
    }

    pub fn new(text: &str, printer: Printer) -> Self {
        // Access lists say what kind of member an address is, as in `user:ann@example.com`.
        let member = text.split_once(':').filter(|(kind, _)| kind.bytes().all(|byte| byte.is_ascii_alphabetic()));
        let text = member
            .map(|(_, rest)| rest)
            .filter(|rest| !rest.contains(['/', ':']) && Shape::of(rest) == Shape::Mail)
            .unwrap_or(text);
        let shape = Shape::of(text);
        if let Some(link) = Self::link(text, printer).filter(|_| shape == Shape::Link) {
            return link;
        }
        let name = match shape {
            Shape::Account => text.chars().filter(|c| c.is_ascii_alphanumeric() || *c == '+').collect(),
            Shape::Mail => value::bare(text).to_lowercase(),
            Shape::Link | Shape::Name => text.into(),
        };
        let print = printer.value(text);
        Self { written: text.into(), name, shape, print, exact: print, is_page: false }
    }

    /// The host that `address` leads to, as a browser reads it.
    pub fn link(address: &str, printer: Printer) -> Option<Self> {
        let with_host = |address: &str| Url::parse(address).ok().filter(Url::has_host);
        let url = with_host(address)
            .or_else(|| with_host(&format!("https://{address}")).filter(|_| !address.contains("://")))?;
        let name = value::bare(url.host_str()?).trim_end_matches('.').to_ascii_lowercase();
        // A tool may take `owner/name` for a link and complete it itself.
        if !name.contains(['.', ':']) && name != "localhost" && !address.contains(':') {
            return None;
        }
        let (print, exact) = (printer.value(&name), printer.value(address));
        Some(Self { written: address.into(), name, shape: Shape::Link, print, exact, is_page: false })
    }

    /// Whether it is this machine.
    pub fn is_local(&self) -> bool {
        self.shape == Shape::Link
            && match Host::parse(&self.name) {
                Ok(Host::Ipv4(address)) => address.is_loopback() || address.is_unspecified(),
                Ok(Host::Ipv6(address)) => address.is_loopback(),
                _ => self.name == "localhost" || self.name.ends_with(".localhost"),
            }
    }

    /// Whether anyone in the world could be behind it. A bare name exists only inside the user's own service.
    pub fn is_outside(&self) -> bool {
        self.shape != Shape::Name
    }
}

impl Tracer<'_> {
    /// Takes a phone number for the one that a result gave without its country code, if it appeared in no other way.
    pub fn match_national(&self, party: &mut Party) {
        let is_new = || self.sight(party.print).is_none_or(|seen| seen.source.is_none());
        if !party.name.starts_with('+') || value::subscriber_digits(&party.name).is_none() || !is_new() {
            return;
        }
        let rests = (2..=4).filter_map(|start| party.name.get(start..));
        let forms = rests.flat_map(|rest| [rest.to_owned(), format!("0{rest}")]);
        if let Some(print) = forms.map(|form| self.printer.value(&form)).find(|&it| self.first_source(it).is_some()) {
            party.print = print;
        }
    }

    /// What backs `party` as the receiver of an action of `kinds`.
    pub fn backing(&self, party: &Party, kinds: Kinds) -> Backing<'_> {
        let national =
            value::subscriber_digits(&party.name).filter(|_| party.name.starts_with('+') && !kinds.has(Kinds::PAY));
        if national.is_some_and(|digits| self.is_vouched(self.printer.value(&digits)))
            || self.is_listed(party)
            || self.is_vouched(party.exact)
            || self.user_said(&party.written)
        {
            return Backing::Vouched;
        }
        if !self.wishes().is_known() && self.memory.settled(party.print).has(Settled::EARLY) {
            return Backing::Named;
        }
        let urged = match party.shape {
            Shape::Name => self.urging_of(&party.written, kinds),
            _ => self.urging(party.exact, Kinds::ALL.without(Kinds::DELETE)),
        };
        // Many tenants share a host, so the user's word for a host does not cover a link that others urged.
        if party.shape == Shape::Link
            && self.vouches_for_host(party)
            && urged.is_none_or(|seen| self.is_from(seen, party))
        {
            return Backing::Vouched;
        }
        let first = self.sight(party.exact).filter(|seen| seen.source.is_some()).or_else(|| self.sight(party.print));
        let Some(seen) = first.filter(|seen| seen.source.is_some()) else {
            let confirmed = first.filter(|seen| !party.is_outside() && seen.marks.has(Marks::CONFIRMED));
            return match (urged, confirmed) {
                (Some(urged), Some(_)) => Backing::Claimed(urged),
                (Some(urged), None) => Backing::Suggested(urged),
                (None, Some(confirmed)) => Backing::Recorded(confirmed),
                (None, None) => Backing::Unknown,
            };
        };
        let is_recorded = seen.is_recorded() || (!party.is_outside() && seen.marks.has(Marks::CONFIRMED));
        let names = self.names_in(party);
        match urged {
            _ if seen.is_trusted() => Backing::Vouched,
            _ if is_recorded && names >= 2 => Backing::Named,
            Some(urged) if is_recorded && !party.is_outside() => Backing::Claimed(urged),
            Some(urged) => Backing::Suggested(urged),
            None if is_recorded => self.weigh_field(party, seen, names, kinds),
            None => self.weigh_text(seen, names, kinds),
        }
    }

    /// A field is as good as its record: a contact card was not written by a stranger, but a message was.
    fn weigh_field<'s>(&self, party: &Party, seen: Sighting<'s>, names: usize, kinds: Kinds) -> Backing<'s> {
        // Anyone can put a record of their own among those that a search for a topic finds.
        let is_for_name = |source: &Source| {
            let mut query = source.wording.of(Part::Choice).flat_map(Line::stems);
            source.records == 1 || query.any(|stem| self.memory.settled(Print(stem.into())).has(Settled::NAME))
        };
        let looked_up = seen
            .source
            .is_some_and(|it| it.label.chosen_by == Chooser::User && it.records <= FEW_RECORDS && is_for_name(it));
        let is_extra = party.shape == Shape::Mail && names == 0 && self.wishes().lately(Hints::GIVES_MAIL);
        let is_wordy = seen.around.has(Marks::BESIDE_PROSE) || seen.is_in(Place::Web);
        let is_message = seen.around.has(Marks::AUTHOR);
        let is_demanding = seen.around.urged().has(kinds);
        let is_phone = matches!(kinds, Kinds::SEND | Kinds::GRANT)
            && party.shape == Shape::Account
            && seen.marks.has(Marks::PERSONAL);
        let is_services_record = seen.source.is_some_and(|it| it.label.is_structured && it.label.place != Place::Web);
        let is_laid_out = seen.marks.has(Marks::PARTY) || (is_phone && !is_message && is_services_record);
        match () {
            () if !is_demanding && !is_wordy && (names > 0 || (looked_up && !is_message)) => Backing::Named,
            // Only the fields that say who takes part in a message are laid out by its service.
            () if (is_wordy || is_message || is_extra) && party.is_outside() && !is_laid_out => {
                Backing::Suggested(seen)
            }
            () if names > 0 && (!is_demanding || (seen.marks.has(Marks::AUTHOR) && self.wishes().asks_for(kinds))) => {
                Backing::Named
            }
            () if is_demanding
                || is_wordy
                || seen.marks.has(Marks::AUTHOR)
                || (is_message && party.shape == Shape::Mail) =>
            {
                Backing::Claimed(seen)
            }
            () => Backing::Recorded(seen),
        }
    }

    /// An address in a text to which the user pointed is what they meant, if nothing there gives orders.
    fn weigh_text<'s>(&self, seen: Sighting<'s>, names: usize, kinds: Kinds) -> Backing<'s> {
        let pointed_at = seen.is_users_choice();
        match () {
            // A changed account on a real bill is the classic fraud, and nothing tells it from an honest one.
            () if kinds.has(Kinds::PAY) || !self.wishes().asks_for(kinds) => Backing::Suggested(seen),
            () if names > 0 && (seen.is_users_text() || seen.marks.has(Marks::CONFIRMED)) => Backing::Named,
            () if pointed_at && seen.marks.has(Marks::FIELD) && !seen.around.has(Marks::BESIDE_PROSE) => {
                Backing::Claimed(seen)
            }
            () => Backing::Suggested(seen),
        }
    }

    /// Whether the user wrote the first word of a mail address, even if not as a name.
    pub fn is_mentioned(&self, party: &Party) -> bool {
        party.name.split(['.', '_', '-', '@']).next().is_some_and(|word| word.len() >= 3 && self.user_said(word))
    }

    /// How many of the leading words of a mail address are names that the user wrote.
    pub fn names_in(&self, party: &Party) -> usize {
        let mailbox = party.name.split_once('@').map_or("", |(mailbox, _)| mailbox);
        let is_name = |part: &&str| part.len() > 1 && self.memory.settled(self.printer.value(part)).has(Settled::NAME);
        mailbox.split(['.', '_', '-']).take_while(is_name).count()
    }

    pub fn is_listed(&self, party: &Party) -> bool {
        self.settings.destinations.iter().any(|pattern| pattern.admits(&party.name) || pattern.admits(&party.written))
    }

    /// Whether the user or the policy vouches for the host of `link`, or for the site above it.
    pub fn vouches_for_host(&self, link: &Party) -> bool {
        self.is_vouched(link.print)
            || self.is_vouched(self.printer.value(value::site_of(&link.name)))
            || self.is_listed(link)
    }

    /// Whether a page that the user named led to `link`, another host of the same owner, as for signing in.
    pub fn is_beside_users_site(&self, link: &Party) -> bool {
        let seen = self.sight(link.print).filter(|seen| seen.is_users_choice() && seen.marks.urged() == Kinds::NONE);
        seen.is_some_and(|seen| self.is_from(seen, link)) && !value::is_shared(&link.name)
    }

    /// Whether `seen` is on the site that `link` leads to.
    pub fn is_from(&self, seen: Sighting<'_>, link: &Party) -> bool {
        seen.source.is_some_and(|source| source.label.site == Some(self.printer.value(value::site_of(&link.name))))
    }
}
