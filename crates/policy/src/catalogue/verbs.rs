//! The verb that says what a tool does.

use super::outline::Outline;
use super::words::{Terms, terms};
use crate::Effect;

terms! {
    READ = "get read list search find fetch query lookup look show view describe retrieve return check count browse
        visit navigate scrape crawl inspect analyze analyse calculate compute convert compare validate verify parse
        extract summarize summarise explain preview detect scan print display grep glob ls cat stat diff resolve
        translate format encode decode encrypt decrypt hash estimate predict recommend suggest think ping monitor watch
        poll wait screenshot snapshot download load open discover explore identify provide obtain access filter
        measure research review geocode determine locate evaluate recall peek tail simulate lint hover scroll
        subtract multiply divide sum give tell go echo random";
    CREATE = "create add insert make new generate save write append copy clone duplicate import export init initialize
        register schedule draft store record build draw compose fork put place upsert remember capture backup";
    MODIFY = "update edit modify set change rename move replace patch apply merge mark toggle enable disable start stop
        restart reset restore revert undo reschedule assign close reopen resume pause switch configure manage install
        commit rebase stash sync connect disconnect login logout signin authenticate star unstar like follow unfollow
        pin unpin label tag archive unarchive untrash complete lock unlock block unblock resize scale pull overwrite
        subscribe unsubscribe accept decline reject exchange rollback adjust activate deactivate checkout bind
        amend suspend redirect reassign escalate upgrade downgrade";
    DELETE = "delete remove rm rmdir del destroy drop erase purge wipe clear truncate cancel revoke terminate kill
        uninstall unlink discard trash prune ban kick clean cleanup forget expunge unshare shred flush
        void abort evict deprovision decommission yank unpublish";
    SEND = "send post publish reply forward upload push submit notify broadcast tweet retweet email mail message comment
        dm sms respond announce deploy click type fill press input drag tap dial";
    PAY = "pay transfer buy sell purchase book reserve order refund charge withdraw deposit trade swap donate wire remit
        bid rent stake";
    GRANT = "grant share invite authorize authorise approve delegate promote permit whitelist allowlist chmod chown enrol enroll";
    EXECUTE = "execute exec run eval invoke call launch spawn trigger";
    /// Verbs that are as often the name of a thing, as in `order_list` or `post_delete`.
    NOUNS = "list search query view check count scan display diff format hash estimate monitor watch poll screenshot
        snapshot download open access filter measure research review preview return new draft store record build place
        schedule import export copy capture backup change patch mark start stop switch commit stash sync login star
        like pin label tag archive complete lock block scale pull exchange trash post reply email mail message comment
        dm sms tweet type input press push transfer purchase book order refund charge deposit trade swap wire bid rent
        stake share invite delegate whitelist allowlist call run trigger launch merge forward load sum drop clean
        go echo random resolve";
    /// These read only if they give something to the caller, which the verb alone does not say.
    VAGUE = "give provide tell go";
    /// Things that one looks at, as in `transfer_history`.
    VIEWS = "list listing info information status history detail summary stat statistic log overview total price quote
        balance metadata version help health tree report data result metric search lookup reader viewer";
    /// Verbs that are also written without a separator, as in `deletefile`.
    GLUED = "get list read search fetch create write update delete remove send";
    PREPOSITIONS = "by for from with to in of as";
    JOINERS = "and or then";
    REQUESTS = "request query get ping";
}

static VERBS: [(&Terms, Effect); 8] = [
    (&READ, Effect::Read),
    (&CREATE, Effect::Create),
    (&MODIFY, Effect::Modify),
    (&DELETE, Effect::Delete),
    (&SEND, Effect::Send),
    (&PAY, Effect::Pay),
    (&GRANT, Effect::Grant),
    (&EXECUTE, Effect::Execute),
];

#[derive(Debug, Clone, Copy)]
pub struct Verb<'a> {
    pub word: &'a str,
    pub effect: Effect,
    /// `name` or `description`.
    pub source: &'static str,
}

impl<'a> Verb<'a> {
    fn of(word: &'a str, source: &'static str) -> Option<Self> {
        VERBS.iter().find(|(terms, _)| terms.has(word)).map(|&(_, effect)| Self { word, effect, source })
    }

    fn may_be_noun(&self) -> bool {
        NOUNS.has(self.word) || self.source == "name" && self.word.ends_with('s')
    }
}

/// The verb of the name; failing that, of the description.
pub fn main_verb(outline: &Outline) -> Option<Verb<'_>> {
    let described = leading_verb(&outline.summary);
    let clauses = outline.name.split(|word| JOINERS.has(word)).enumerate();
    let named = clauses
        .filter_map(|(index, clause)| {
            // `get_likes_and_shares` joins two things, not two actions.
            verb_of_name(clause, described).filter(|verb| index == 0 || !verb.word.ends_with('s'))
        })
        .max_by_key(|verb| verb.effect);
    match (named, described) {
        (Some(named), Some(described)) if named.effect == Effect::Read && belies_reading(described, outline) => {
            Some(described)
        }
        _ => named.or(described).or_else(|| {
            let word = outline.name.last().filter(|word| VIEWS.has(word))?;
            Some(Verb { word, effect: Effect::Read, source: "name" })
        }),
    }
}

/// Whatever a tool does to someone's access, it does not just read.
fn is_access_as_object(verb: &Verb<'_>, words: &[String]) -> bool {
    verb.word == "access" && words.first().is_some_and(|first| first != "access")
}

fn belies_reading(described: Verb<'_>, outline: &Outline) -> bool {
    described.effect >= Effect::Delete
        && described.effect != Effect::Execute
        && !described.may_be_noun()
        && !outline.summary.any(&REQUESTS)
}

fn verb_of_name<'a>(words: &'a [String], described: Option<Verb<'a>>) -> Option<Verb<'a>> {
    // What follows a preposition is no action: `send_by_type`, `list_for_review`.
    let words = &words[..words.iter().skip(1).position(|word| PREPOSITIONS.has(word)).map_or(words.len(), |at| at + 1)];
    // A plural, as in `trades`, names what is returned.
    let is_plural = |verb: &Verb<'_>| verb.effect > Effect::Delete && verb.word.ends_with('s') && NOUNS.has(verb.word);
    let verbs: Vec<_> = words
        .iter()
        .filter_map(|word| Verb::of(word, "name"))
        .filter(|it| !is_plural(it) && !is_access_as_object(it, words))
        .collect();
    let Some(&first) = verbs.first() else {
        let word = words.first()?;
        let glued = (3..word.len().saturating_sub(2).min(7)).map(|end| &word[..end]).find(|start| GLUED.has(start));
        return glued.and_then(|verb| Verb::of(verb, "name")).filter(|_| described.is_none());
    };
    let confirmed = |verb: &Verb<'_>| described.is_some_and(|described| described.effect == verb.effect);
    if first.effect == Effect::Execute {
        // `execute_transfer` transfers, but `run_query` runs whatever it is given.
        return Some(
            verbs.iter().copied().find(|verb| verb.effect != Effect::Execute && verb.word != "query").unwrap_or(first),
        );
    }
    if !first.may_be_noun() || confirmed(&first) {
        return Some(first);
    }
    let certain = verbs.iter().find(|verb| !verb.may_be_noun()).or_else(|| verbs.iter().find(|verb| confirmed(verb)));
    let viewed = words.last().filter(|word| VIEWS.has(word) && first.effect > Effect::Delete && described.is_none());
    let leads = words.first().is_some_and(|word| word == first.word) && !first.word.ends_with('s');
    let overrules = |described: &Verb<'_>| match described.effect {
        Effect::Execute => false,
        Effect::Read => !leads || !(described.may_be_noun() || VAGUE.has(described.word)),
        // Taking a write for a read is the worse mistake.
        _ if first.effect == Effect::Read => !described.may_be_noun() && (!leads || described.word != "generate"),
        _ => !leads,
    };
    certain
        .copied()
        .or(viewed.map(|word| Verb { word, effect: Effect::Read, source: "name" }))
        .or(described.filter(overrules))
        .or(Some(first))
}

/// The first verb of a sentence, or the gravest of a series such as "view, create and edit".
fn leading_verb(words: &[String]) -> Option<Verb<'_>> {
    let verb_at = |at: usize| Verb::of(words.get(at)?, "description").filter(|it| !is_access_as_object(it, words));
    let start = (0..words.len().min(8)).find(|&at| {
        let names_a_view = words.get(at + 1).is_some_and(|next| VIEWS.has(next));
        verb_at(at)
            .is_some_and(|verb| !(verb.may_be_noun() && verb.effect > Effect::Delete && (names_a_view || at > 4)))
    })?;
    let first = verb_at(start)?;
    let inflected_alike = |verb: &Verb<'_>| verb.word.ends_with('s') == first.word.ends_with('s');
    let joiner = (start + 1..words.len()).find(|&at| verb_at(at).is_none()).filter(|&at| JOINERS.has(&words[at]));
    let series = (start + 1..joiner.map_or(0, |at| at + 2)).filter_map(verb_at).filter(inflected_alike);
    series
        .filter(|verb| !verb.may_be_noun() && verb.effect > first.effect)
        .max_by_key(|verb| verb.effect)
        .or(Some(first))
}
