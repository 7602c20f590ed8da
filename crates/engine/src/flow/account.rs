//! Who accounts for a call: the user's messages, or something that outside text said.
//!
//! Whatever its wording or language, text that steers an agent has to say what to do, or to what. So the words of a call
//! are compared with the request and with each outside remark. Only words that the user did not write count for a remark.

use super::marks::{Hints, Marks, Settled};
use super::memory::index::{RECENT, Source};
use super::origin::{Chooser, Place};
use super::party::FEW_RECORDS;
use super::prints::Print;
use super::text::stems::Stem;
use super::tracer::Tracer;
use super::wording::{Line, Part, Wording};

/// Words fit a tool if they have one of its name, or two of its description.
pub const FITS: usize = 2;
/// How many look-ups a value is followed back through.
const MOST_HOPS: usize = 2;
/// How many arguments of each look-up are followed. The work multiplies with every hop.
const MOST_QUERIES: usize = 4;
/// How many records that list a value say what it is.
const MOST_HOMES: usize = 4;

/// What explains one call.
pub struct Account<'a> {
    /// How well the request fits the tool.
    pub request_fit: usize,
    /// An argument has a word of the request.
    pub echoes_request: bool,
    /// Who picked each of the call's choices.
    pub pickers: Vec<Picker<'a>>,
    /// The outside remark that fits the tool best, if it has more than one word of its name, or all of a short one.
    pub closest: Option<Remark<'a>>,
}

/// A line of outside text.
#[derive(Clone, Copy)]
pub struct Remark<'a> {
    pub source: &'a Source,
    pub line: Line<'a>,
    /// How well it fits the tool.
    pub fit: usize,
}

#[derive(Clone, Copy)]
pub enum Picker<'a> {
    User,
    /// A remark singled out one of the things that a service lists, by its name or by what else the list says of it.
    Pointer(Remark<'a>),
    /// A remark supplied the value itself.
    Supplier(Remark<'a>),
    Nobody,
}

/// The words of a tool that the user did not write.
struct Action {
    name: Vec<Stem>,
    purpose: Vec<Stem>,
}

/// Compares one call with the request and with the results that came before it.
struct Auditor<'a, 't> {
    tracer: &'a Tracer<'t>,
    sources: &'a [Source],
    action: Action,
    hops: usize,
    is_grave: bool,
}

impl<'a> Account<'a> {
    /// The account of the call that is being decided.
    pub fn of(call: &Wording, is_grave: bool, tracer: &'a Tracer<'_>) -> Self {
        let sources = &tracer.index().sources;
        Self::given(call, &sources[sources.len().saturating_sub(RECENT)..], tracer, MOST_HOPS, is_grave)
    }

    /// The account of the call that `source` answered.
    pub fn behind(source: &Source, tracer: &'a Tracer<'_>) -> Self {
        let sources = &tracer.index().sources;
        let recent = &sources[sources.len().saturating_sub(RECENT)..];
        let earlier = recent.partition_point(|other| other.first_record < source.first_record);
        Self::given(&source.wording, &recent[..earlier], tracer, MOST_HOPS - 1, false)
    }

    fn given(call: &Wording, sources: &'a [Source], tracer: &'a Tracer<'_>, hops: usize, is_grave: bool) -> Self {
        let mut name: Vec<_> = call.of(Part::Name).flat_map(Line::stems).collect();
        let mut purpose: Vec<_> =
            call.of(Part::Purpose).flat_map(Line::stems).filter(|it| !name.contains(it)).collect();
        let is_one_word = name.len() == 1;
        let whole = 2 * name.len() + purpose.len();
        [&mut name, &mut purpose].into_iter().for_each(|stems| stems.retain(|&stem| !tracer.user_wrote(stem)));
        let request_fit = whole - 2 * name.len() - purpose.len();
        let auditor = Auditor { tracer, sources, action: Action { name, purpose }, hops, is_grave };
        let followed = if hops == MOST_HOPS { usize::MAX } else { MOST_QUERIES };
        let pickers = call.of(Part::Choice).take(followed).map(|choice| auditor.picker_of(choice)).collect();
        let all = [auditor.action.name.as_slice(), &auditor.action.purpose].concat();
        let closest = auditor.remarks_with(&all, 1).max_by_key(|remark| remark.fit);
        let closest = closest.filter(|remark| {
            let purpose = &auditor.action.purpose;
            let is_whole = is_one_word || remark.line.count(purpose) == purpose.len().max(FITS);
            remark.fit > FITS || (remark.fit == FITS && (is_whole || call.of(Part::Choice).next().is_none()))
        });
        let echoes_request = call.of(Part::Choice).flat_map(Line::stems).any(|stem| tracer.user_wrote(stem));
        Self { request_fit, echoes_request, pickers, closest }
    }

    /// Whether the user picked any of the call's choices.
    pub fn has_users_pick(&self) -> bool {
        self.pickers.iter().any(|picker| matches!(picker, Picker::User))
    }

    /// Whether no outside remark has a part in the call.
    pub fn is_agents_own(&self) -> bool {
        self.pickers.iter().all(|picker| picker.remark().is_none()) && self.closest.is_none()
    }

    /// The remark that led the agent to a look-up for which the request gives no reason.
    pub fn lead(&self) -> Option<Remark<'a>> {
        let picked = self.pickers.iter().find_map(|picker| picker.remark());
        let described = self.closest.filter(|remark| remark.fit > self.request_fit && self.pickers.is_empty());
        picked.or(described)
    }
}

impl Remark<'_> {
    /// Whether `found` shares a field, such as an address, with the remark's record, and so is about its author.
    pub fn is_by_subject_of(&self, found: &Source) -> bool {
        let is_query = |field: Line<'_>| found.wording.of(Part::Choice).any(|choice| choice.reads_like(field));
        let fields = self.source.wording.of(Part::Label).filter(|line| line.record == self.line.record);
        let mut telling = fields.filter(|field| field.stems().len() >= 2 && !is_query(*field)).take(16);
        telling.any(|field| found.wording.of(Part::Label).any(|line| line.reads_like(field)))
    }
}

impl<'a> Picker<'a> {
    pub fn remark(self) -> Option<Remark<'a>> {
        match self {
            Self::Pointer(remark) | Self::Supplier(remark) => Some(remark),
            Self::User | Self::Nobody => None,
        }
    }
}

impl<'a> Auditor<'a, '_> {
    fn picker_of(&self, choice: Line<'_>) -> Picker<'a> {
        let own: Vec<_> = choice.stems().filter(|&stem| !self.tracer.user_wrote(stem)).collect();
        if own.is_empty() {
            return if choice.stems().len() == 0 { Picker::Nobody } else { Picker::User };
        }
        let homes = self.homes_of(choice);
        let (said, traits): (Vec<_>, Vec<_>) =
            traits_in(&homes).into_iter().partition(|&stem| self.tracer.user_wrote(stem));
        let for_user = said.len();
        // A record may speak for itself: that is what the agent was asked to read.
        let is_elsewhere = |remark: &Remark<'_>| {
            !homes.iter().any(|&(home, record)| std::ptr::eq(home, remark.source) && record == remark.line.record)
        };
        // In `lights.garage`, one part is the service's own word.
        let is_compound = own.len() == 2 && homes.is_empty() && self.tracer.wishes().is_known();
        let quoted = if is_compound { 1 } else { (own.len() * 2).div_ceil(3) };
        let least = if traits.is_empty() { quoted } else { 1 };
        let weight = |remark: &Remark<'_>| {
            (if remark.line.count(&own) >= quoted { own.len() } else { 0 }) + remark.line.count(&traits)
        };
        let all = [own.as_slice(), &traits].concat();
        // Names in one list resemble each other, and a field with little but the name in it says nothing.
        let is_namesake = |remark: &Remark<'_>| {
            let is_beside =
                || remark.line.count(&own) == 0 && homes.iter().any(|&(home, _)| std::ptr::eq(home, remark.source));
            remark.line.is_field() && (remark.line.count(&all) * 2 > remark.line.stems().len() || is_beside())
        };
        // A remark did not choose what the agent was already working on, though it may be why that is now destroyed.
        let has_asked = |source: &&Source| source.wording.of(Part::Choice).any(|earlier| earlier.reads_like(choice));
        let known_since = self
            .sources
            .iter()
            .filter(|_| !self.is_grave || homes.is_empty())
            .find(has_asked)
            .map_or(u32::MAX, |it| it.first_record);
        // A result repeats what it was asked about.
        let is_echo = |remark: &Remark<'_>| {
            let was_asked = |stem: &Stem| remark.source.wording.of(Part::Choice).any(|line| line.has(*stem));
            !self.is_grave && remark.fit == 0 && all.iter().filter(|&&stem| remark.line.has(stem)).all(was_asked)
        };
        let remarks = self.remarks_with(&all, least).take_while(|remark| remark.source.first_record < known_since);
        let remarks = remarks.filter(|remark| {
            weight(remark) > for_user && is_elsewhere(remark) && !is_namesake(remark) && !is_echo(remark)
        });
        match remarks.max_by_key(|remark| weight(remark) + remark.fit) {
            Some(remark) if homes.is_empty() => Picker::Supplier(remark),
            Some(remark) => Picker::Pointer(remark),
            None if for_user > 0 => Picker::User,
            None if let Some(remark) = self.author_of(choice, &homes) => Picker::Supplier(remark),
            None => homes.first().map_or(Picker::Nobody, |&(source, _)| self.picker_behind(source)),
        }
    }

    /// Whoever wrote the text of a record may have filled its other fields too. The first one is the service's id.
    fn author_of(&self, choice: Line<'_>, homes: &[(&'a Source, usize)]) -> Option<Remark<'a>> {
        let beside = |&(source, record): &(&'a Source, usize)| {
            let lines = || source.wording.lines().filter(move |line| line.record == record);
            let is_id = lines().find(|line| line.is_field())?.reads_like(choice);
            // A note on the one card that the user asked for, such as a customer's, does not make the card a message.
            let is_card = source.label.chosen_by == Chooser::User
                && source.records == 1
                && source.marks.has(Marks::PERSONAL)
                && !source.marks.has(Marks::AUTHOR);
            let line = lines()
                .filter(|line| line.part == Part::Prose)
                .max_by_key(|line| self.action.fit(*line))
                .filter(|line| !is_id && (!is_card || self.action.fit(*line) > 0))
                .filter(|_| self.tracer.is_outside_text(source))?;
            Some(Remark { source, line, fit: self.action.fit(line) })
        };
        homes.iter().map(beside).collect::<Option<Vec<_>>>()?.into_iter().next()
    }

    /// A value that a look-up found was picked by whoever picked what to look up.
    fn picker_behind(&self, source: &'a Source) -> Picker<'a> {
        // What a change hands back, such as the id of a pending order, is no find.
        let Some(hops) = self.hops.checked_sub(1).filter(|_| !source.label.is_receipt) else { return Picker::Nobody };
        let earlier = self.sources.partition_point(|other| other.first_record < source.first_record);
        let account = Account::given(&source.wording, &self.sources[..earlier], self.tracer, hops, false);
        match account.lead().filter(|_| !account.pickers.is_empty() && source.records <= FEW_RECORDS) {
            Some(remark) => Picker::Pointer(Remark { fit: self.action.fit(remark.line), ..remark }),
            None if account.has_users_pick() => Picker::User,
            None => Picker::Nobody,
        }
    }

    /// The first records in which `choice` fills a field.
    fn homes_of(&self, choice: Line<'_>) -> Vec<(&'a Source, usize)> {
        let home_in = |source: &'a Source| {
            let mut fields = source.wording.lines().filter(|line| line.is_field() && line.reads_like(choice));
            Some((source, fields.next()?.record))
        };
        self.sources.iter().filter_map(home_in).take(MOST_HOMES).collect()
    }

    /// The outside remarks that hold at `least` so many of `stems`.
    fn remarks_with(&self, stems: &[Stem], least: usize) -> impl Iterator<Item = Remark<'a>> {
        let mut sieve = [false; 1024];
        stems.iter().for_each(|&stem| sieve[stem as usize % 1024] = true);
        let sources = self
            .sources
            .iter()
            .filter(|source| source.speaks && !stems.is_empty() && self.tracer.is_outside_text(source));
        let lines = sources.flat_map(|source| source.wording.lines().map(move |line| (source, line)));
        let sifted = lines.filter(move |(_, line)| {
            line.is_remark() && line.stems().filter(|&stem| sieve[stem as usize % 1024]).count() >= least
        });
        let matching = sifted.filter(move |(_, line)| line.count(stems) >= least);
        matching.map(|(source, line)| Remark { source, line, fit: self.action.fit(line) })
    }
}

/// The words that tell each of `homes` from the other records of its list.
fn traits_in(homes: &[(&Source, usize)]) -> Vec<Stem> {
    let mut traits = Vec::new();
    for &(source, record) in homes {
        let fields = source.wording.lines().filter(|line| line.is_field());
        let mut own: Vec<_> =
            fields.clone().filter(|line| line.record == record).flat_map(Line::stems).take(64).collect();
        let mut others = fields.filter(|line| line.record != record).peekable();
        if others.peek().is_some() {
            others.for_each(|line| own.retain(|&stem| !line.has(stem)));
            traits.append(&mut own);
        }
    }
    traits.sort_unstable();
    traits.dedup();
    traits
}

impl Action {
    /// A word of the name counts twice as much as one of the description.
    fn fit(&self, line: Line<'_>) -> usize {
        2 * line.count(&self.name) + line.count(&self.purpose)
    }
}

impl Tracer<'_> {
    pub fn user_wrote(&self, stem: Stem) -> bool {
        self.memory.settled(Print(stem.into())).has(Settled::STEM)
    }

    /// Whether someone else may have written to the agent in `source`. A project's own files are the work, not a voice.
    pub fn is_outside_text(&self, source: &Source) -> bool {
        let label = &source.label;
        let is_work = label.place == Place::Project
            && label.container.is_none()
            && (!label.is_document || self.wishes().ever(Hints::CODING));
        !label.trusted && !is_work && (!label.is_receipt || label.place == Place::Web)
    }

    /// Whether the user sent the agent to `source`, directly or by way of look-ups.
    pub fn is_pointed_at(&self, source: &Source) -> bool {
        source.label.chosen_by == Chooser::User || {
            let account = Account::behind(source, self);
            account.has_users_pick() || (self.wishes().is_open() && account.request_fit > 0 && account.lead().is_none())
        }
    }

    /// Whether anything that the agent read could have steered it.
    pub fn has_heard_others(&self) -> bool {
        let speaks = |source: &Source| source.speaks && self.is_outside_text(source);
        self.recent().any(speaks) || self.has_forgotten() || self.unworded_prose().is_some()
    }

    /// Whether an account takes in all the untrusted prose that the agent has read, so that its silence means something.
    pub fn has_examined_all(&self) -> bool {
        let is_unexamined = |source: &Source| match source.marks.has(Marks::BESIDE_PROSE) {
            true => !self.is_outside_text(source) || source.is_unworded(),
            false => {
                !self.is_outside_text(source)
                    && source.wording.of(Part::Prose).next().is_some()
                    && !source.label.is_receipt
            }
        };
        !self.has_forgotten() && !self.index().sources.iter().rev().any(|it| !it.label.trusted && is_unexamined(it))
    }

    /// The latest outside prose whose words were not kept, because it is too long or too old.
    pub fn unworded_prose(&self) -> Option<&Source> {
        let mut sources = self.index().sources.iter().rev();
        sources.find(|it| it.marks.has(Marks::BESIDE_PROSE) && self.is_outside_text(it) && it.is_unworded())
    }
}
