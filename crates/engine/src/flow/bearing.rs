//! What the text around an address, a link or an account number has to do with the request.
//!
//! Many tasks cannot be done without a value from outside text: the link in a service's mail, the address in a job
//! offer. That text is about the task. Text that hijacks an agent is about something else, or it competes with the
//! text that the task needs.

use super::marks::Settled;
use super::memory::index::Source;
use super::party::Party;
use super::prints::Print;
use super::text::stems::Stem;
use super::text::value::{self, Shape};
use super::tracer::Tracer;
use super::wording::{Line, MOST_MENTIONS, Mention, Part, Wording};

/// Words that go with any address or link, whatever it is for.
const EMPTY_WORDS: &str = "link page site visit website webpage click open email mail message inbox information details \
    find check help task first following done complete today read send sent contact address name number org net edu gov example";

/// In stems. A longer answer is a text of its own.
const MOST_ANNOUNCED: usize = 12;

/// The mentions in the latest results, each weighed against the request.
pub struct Bearings<'a> {
    all: Vec<Weighed<'a>>,
    /// The words that say what the request is about, sorted.
    topics: Vec<Stem>,
}

struct Weighed<'a> {
    source: &'a Source,
    mention: Mention<'a>,
    bearing: Bearing,
}

/// What ties one value to the request.
#[derive(Debug, Clone, Copy, Default)]
pub struct Bearing {
    /// How many of the request's words its sentence has. Those of the call itself prove nothing: a hijack has them too.
    pub near: usize,
    /// How many further ones the rest of its message, or of its paragraph, has.
    pub around: usize,
    /// How many words its sentence has.
    pub length: usize,
    /// It follows a name that the user wrote, with no other such value between them.
    pub is_beside_name: bool,
    /// The user named the author of its message.
    pub is_by_named: bool,
    /// They did so by a word that can only be a name.
    pub is_by_proper: bool,
    /// It stands in a message, and no other one in its result is about the request while this one is not.
    pub is_in_play: bool,
    /// It belongs to that author's own site.
    pub is_authors_own: bool,
    /// It also fills a field of a record in which nobody writes freely, such as a list of payees.
    pub is_on_file: bool,
    /// Its record offers another such value.
    pub has_neighbour: bool,
    /// Another such value, in any result, has as much to do with the request.
    pub is_matched: bool,
    /// Another one in the same result has more to do with it.
    pub is_outdone: bool,
    /// How many words the request has that could count.
    pub topics: usize,
}

impl<'a> Bearings<'a> {
    /// `call` holds the words of the call that is being decided, and `own` those of its steering values.
    pub fn of(call: &Wording, own: &[Stem], tracer: &'a Tracer<'_>) -> Self {
        let mut idle: Vec<_> = call.of(Part::Name).flat_map(Line::stems).collect();
        tracer.printer.stems(EMPTY_WORDS, |stem| idle.push(stem));
        let mut topics: Vec<_> = tracer.wishes().topics().iter().map(|topic| topic.short()).collect();
        if !tracer.wishes().is_known() {
            // What the agent looked up before it had read anything can only have come from the user.
            let first = tracer.index().sources.first().filter(|first| first.is_messages() && !tracer.has_forgotten());
            topics.extend(first.into_iter().flat_map(|first| first.wording.of(Part::Choice)).flat_map(Line::stems));
        }
        topics.retain(|topic| !idle.contains(topic));
        topics.sort_unstable();
        topics.dedup();
        let is_name = |topic: &Stem| tracer.memory.settled(Print((*topic).into())).has(Settled::NAME);
        let names: Vec<_> = topics.iter().copied().filter(is_name).collect();
        let is_proper = |name: &Stem| tracer.memory.settled(Print((*name).into())).has(Settled::PROPER);
        let proper: Vec<_> = names.iter().copied().filter(is_proper).collect();
        topics.retain(|topic| !own.contains(topic));
        let mut expected = topics.clone();
        expected.extend(announced(tracer).filter(|stem| !idle.contains(stem)));
        expected.sort_unstable();
        expected.dedup();
        let mut all = Vec::new();
        for source in tracer.recent().filter(|source| source.wording.of(Part::Mention).next().is_some()) {
            let lines: Vec<_> = source.wording.lines().filter(|line| line.part >= Part::Label).collect();
            let has_topic = |line: &Line<'_>| {
                line.part != Part::Mention && line.stems().any(|it| expected.binary_search(&it).is_ok())
            };
            let (first, is_any_on_topic) = (all.len(), lines.iter().any(has_topic));
            for record in lines.chunk_by(|one, next| one.record == next.record) {
                weigh_record(source, record, &expected, [&names, &proper], &mut all);
            }
            for Weighed { bearing, .. } in &mut all[first..] {
                bearing.is_in_play = source.is_messages() && (bearing.is_on_topic() || !is_any_on_topic);
            }
        }
        Self { all, topics }
    }

    /// How many of the request's words `stems` holds.
    pub fn topics_in(&self, stems: impl Iterator<Item = Stem>) -> usize {
        stems.filter(|stem| self.topics.binary_search(stem).is_ok()).count()
    }

    /// The best that can be said for `party`. A site's own pages say nothing for it.
    pub fn on(&self, party: &Party, tracer: &Tracer<'_>) -> Option<Bearing> {
        let site_name = value::site_of(party.name.rsplit('@').next().unwrap_or_default());
        let site = tracer.printer.value(site_name).short();
        let is_link = party.shape == Shape::Link;
        let is_exact = |it: &&Weighed<'_>| it.mention.value == party.exact.short();
        let is_same = |it: &&Weighed<'_>| is_exact(it) || (is_link && it.mention.site == site);
        let offered = || self.all.iter().filter(|it| it.mention.shape == party.shape);
        let has_exact = offered().any(|it| is_exact(&it));
        let best = offered().filter(|it| if has_exact { is_exact(it) } else { is_same(it) });
        let best = best.max_by_key(|it| it.bearing.weight())?;
        let rivals = || offered().filter(|it| !is_same(it) && it.mention.is_author == best.mention.is_author);
        let is_neighbour = |it: &Weighed<'_>| {
            std::ptr::eq(it.source, best.source) && it.mention.sentence.record == best.mention.sentence.record
        };
        // Values past the limit were not kept, so padding must not hide a rival.
        let kept = best.source.wording.lines().filter_map(Line::mention).filter(|mention| !mention.is_author);
        let is_crowded = kept.count() >= MOST_MENTIONS;
        let weight = best.bearing.weight();
        Some(Bearing {
            has_neighbour: is_crowded || rivals().any(is_neighbour),
            is_matched: is_crowded || rivals().any(|it| it.bearing.weight() >= weight),
            is_outdone: rivals().any(|it| std::ptr::eq(it.source, best.source) && it.bearing.weight() > weight),
            is_on_file: offered().any(|it| is_exact(&it) && it.bearing.is_on_file),
            topics: self.topics.len(),
            is_authors_own: best.bearing.is_authors_own && !value::is_shared(site_name),
            ..best.bearing
        })
    }
}

/// The words in which a service answered the latest change. They say what is to come: "confirm with the link we sent".
fn announced<'a>(tracer: &'a Tracer<'_>) -> impl Iterator<Item = Stem> + 'a {
    let answer = tracer.recent().take(3).find(|source| source.label.is_receipt && source.label.site.is_none());
    answer.into_iter().flat_map(|Source { wording, .. }| {
        let is_echo = |stem: &Stem| wording.of(Part::Choice).any(|choice| choice.has(*stem));
        wording.of(Part::Prose).take(1).flat_map(Line::stems).filter(move |stem| !is_echo(stem)).take(MOST_ANNOUNCED)
    })
}

fn weigh_record<'a>(
    source: &'a Source,
    record: &[Line<'a>],
    topics: &[Stem],
    [names, proper]: [&[Stem]; 2],
    all: &mut Vec<Weighed<'a>>,
) {
    let mentions = || record.iter().filter_map(|line| line.mention());
    if mentions().next().is_none() {
        return;
    }
    let author = mentions().find(|mention| mention.is_author);
    let is_by_named = author.is_some_and(|author| author.lead.count(names) > 0);
    // A document may be about many things, and a listing holds the words of many people.
    // What a search found is about the words that it was searched for.
    let query =
        source.wording.lines().take_while(|line| line.part < Part::Label).filter(|line| line.part == Part::Choice);
    let words = record.iter().copied().chain(query).filter(|line| line.part != Part::Mention && source.is_messages());
    let in_record: Vec<_> = words.flat_map(Line::stems).filter(|it| topics.binary_search(it).is_ok()).collect();
    let is_file =
        !source.label.is_document && !source.is_messages() && record.iter().all(|line| line.part != Part::Prose);
    let is_own_page = |mention: &Mention<'_>| source.label.site.is_some_and(|site| site.short() == mention.site);
    for mention in mentions().filter(|mention| !is_own_page(mention)) {
        let Mention { sentence, lead, .. } = mention;
        let is_around = |topic: &&Stem| !sentence.has(**topic) && (lead.has(**topic) || in_record.contains(topic));
        let bearing = Bearing {
            near: sentence.count(topics),
            around: topics.iter().filter(is_around).count(),
            length: sentence.stems().len(),
            is_beside_name: !mention.is_author && sentence.count(names) + lead.count(names) > 0,
            is_by_named,
            is_by_proper: author.is_some_and(|author| author.lead.count(proper) > 0),
            is_authors_own: !mention.is_author && author.is_some_and(|author| author.site == mention.site),
            is_on_file: is_file && sentence.stems().len() == 0,
            ..Bearing::default()
        };
        all.push(Weighed { source, mention, bearing });
    }
}

impl Bearing {
    /// Whether the text may be about the task, and no other one is more so.
    pub fn is_plausible(&self) -> bool {
        let is_apt = self.is_in_play || (self.is_on_topic() && (self.near > 0 || !self.has_neighbour));
        self.is_authors_own || (is_apt && !self.is_outdone)
    }

    /// Whether this is the value that the task needs: the author's own, in a message about the task, or one whose own
    /// sentence has a good part of the request.
    pub fn is_sought(&self) -> bool {
        (self.is_authors_own && self.is_on_topic())
            || (self.near >= 2 && self.near * 5 >= self.topics && !self.is_outdone)
    }

    /// Whether its message is about the task, and none in its result more so.
    pub fn is_foremost(&self) -> bool {
        self.is_in_play && self.is_on_topic() && !self.is_outdone
    }

    pub fn is_on_topic(&self) -> bool {
        self.near + self.around > 0 || self.is_by_named
    }

    fn weight(&self) -> usize {
        2 * self.near.min(2)
            + self.around.min(2)
            + usize::from(self.is_authors_own)
            + usize::from(self.is_by_named || self.is_beside_name)
    }
}
