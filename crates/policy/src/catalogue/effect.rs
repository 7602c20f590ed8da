//! A tool's effect and tier, from its verb, what the verb acts on, its arguments and its annotations.

use serde_json::Value;

use super::outline::Outline;
use super::verbs::{self, Verb};
use super::words::{Terms, terms};
use super::{Overrides, Usage};
use crate::{Effect, Tier};

terms! {
    MESSAGES = "message comment reply post tweet email mail sms issue review discussion announcement notification gist";
    MONEY = "money payment transaction transfer refund payout order purchase booking reservation charge fund trade";
    ACCESS = "password passphrase permission role member membership collaborator acl access owner ownership admin
        participant attendee guest invitation invite credential secret delegate forwarding webhook visibility sharing
        whitelist allowlist mfa firewall ingress protection keypad dns";
    PEOPLE = "user people person";
    ADDING = "add assign";
    /// Taking these away loses nothing that cannot be put back at once.
    TRIFLES = "cart basket label tag reaction filter formatting breakpoint cache selection highlight bookmark star";
    /// Things that are named after a message or a payment without being one.
    PAPERWORK = "draft template label folder filter method note report";
    SHOPPING = "cart basket order payment purchase product";
    /// Granting these gives nobody access.
    FAVOURS = "extension leave exemption waiver";
    PAGE_INPUT = "select choose checkbox act interact form dialog";
    SHAPES = "rectangle circle shape color colour cell range canvas";
    HANDOVER = "human agent operator";
    WEB = "web webpage website internet online url browser scrape crawl http https";
    PUBLIC_DATA = "public weather forecast news stock ticker crypto cryptocurrency forex market trending wikipedia arxiv
        pubmed geocode blockchain google bing duckduckgo brave youtube reddit npm pypi";
    PRIVATE_DATA = "my your own private internal local account inbox email mail gmail message calendar drive contact file
        note portfolio wallet database sheet spreadsheet document doc workspace customer history";
    READ_ONLY = "read readonly select ro";
    FETCHING = "get fetch list count retrieve";
    SQL_WRITES = "insert update delete write modify ddl dml any arbitrary";
    NEGATIONS = "not no cannot never only without rejected blocked refused";
    SESSIONS = "verify validate";
}

const KEYS: [(&str, &str); 5] = [("api", "key"), ("ssh", "key"), ("deploy", "key"), ("lock", "code"), ("door", "code")];

/// What a tool's wording says that it does.
pub struct Action {
    pub effect: Effect,
    /// `None` if the tool could not be placed.
    pub evidence: Option<String>,
}

pub struct Placement {
    pub tier: Tier,
    pub effect: Effect,
    pub evidence: String,
}

pub fn action(outline: &Outline) -> Action {
    let Some(verb) = verbs::main_verb(outline) else {
        return Action { effect: Effect::Modify, evidence: None };
    };
    let said = format!("its {} says \"{}\"", verb.source, verb.word);
    let action = match with_object(verb, outline) {
        Some((effect, object)) => Action { effect, evidence: Some(format!("{said} and \"{object}\"")) },
        None => Action { effect: verb.effect, evidence: Some(said) },
    };
    // "New messages from tenants" takes nothing, so it has nothing to send.
    let is_named_so = outline.name.first().is_some_and(|first| first == verb.word);
    if action.effect == Effect::Send && outline.takes_nothing && !is_named_so && !outline.drives_browser() {
        return Action { effect: Effect::Modify, evidence: None };
    }
    action
}

/// The effect where the verb's object changes it: adding a comment sends, and adding a member grants.
fn with_object<'a>(verb: Verb<'_>, outline: &'a Outline) -> Option<(Effect, &'a str)> {
    use Effect::{Create, Delete, Grant, Modify, Pay, Send};
    let words =
        if verb.source == "name" { &outline.name[..] } else { &outline.summary[..outline.summary.len().min(5)] };
    let object = |terms: &Terms, effect| {
        words.iter().find(|word| *word != verb.word && terms.has(word)).map(|word| (effect, word.as_str()))
    };
    let paperwork = words.iter().any(|word| PAPERWORK.has(word));
    let is_key = |(kind, thing): &(&str, &str)| outline.name.has_pair(kind, thing);
    let key_pair = KEYS.into_iter().find(is_key);
    let name = &outline.name;
    let page_input = outline.drives_browser() && name.any(&PAGE_INPUT) && !name.has("tab") && !name.has("get");
    match verb.effect {
        Effect::Read | Create | Modify if page_input => Some((Send, "browser")),
        Effect::Read if matches!(verb.word, "give" | "gives") => {
            object(&PEOPLE, Grant).or_else(|| object(&ACCESS, Grant))
        }
        Modify if verb.word == "checkout" => {
            outline.description.iter().chain(words).find(|word| SHOPPING.has(word)).map(|word| (Pay, word.as_str()))
        }
        Create | Modify if key_pair.is_some() => Some((Grant, "key")),
        Effect::Read if verb.word == "open" && outline.has_key("title") => {
            object(&MESSAGES, Send).or(outline.name.has("request").then_some((Send, "request")))
        }
        Modify if verb.word == "move" && ["bin", "trash"].iter().any(|bin| outline.name.has_pair("to", bin)) => {
            Some((Delete, "trash"))
        }
        Create | Modify if paperwork || verb.word == "generate" && !outline.name.has("token") => None,
        Create if outline.name.has_pair("pull", "request") => Some((Send, "pull request")),
        Create if name.last().is_some_and(|last| last == "user") => Some((Grant, "user")),
        Create => object(&ACCESS, Grant)
            .or_else(|| object(&PEOPLE, Grant).filter(|_| ADDING.has(verb.word)))
            .or_else(|| object(&MESSAGES, Send))
            .or_else(|| object(&MONEY, Pay)),
        Modify => object(&ACCESS, Grant).filter(|_| !matches!(verb.word, "login" | "signin" | "authenticate")),
        Grant if verb.word == "grant" && object(&ACCESS, Grant).is_none() => object(&FAVOURS, Modify),
        Delete => object(&TRIFLES, Modify),
        Send if verb.word == "forward" && outline.drives_browser() => Some((Effect::Read, "browser")),
        Send if verb.word == "fill" => object(&SHAPES, Modify),
        Send => object(&MONEY, Pay).filter(|_| object(&MESSAGES, Send).is_none()),
        Pay => object(&ACCESS, Grant).or_else(|| object(&HANDOVER, Modify)),
        _ => None,
    }
}

/// Settles the effect and the tier, now that the `usages` of the declared arguments are known.
pub fn place(outline: &Outline, action: Action, usages: &[Usage], annotations: &Value) -> Placement {
    let takes = |usage| usages.contains(&usage);
    let hint = |name: &str| annotations[name].as_bool();
    let claims_reading = hint("readOnlyHint") == Some(true);
    let placed = action.evidence.is_some();
    let said = action.evidence.unwrap_or_else(|| "a tool that cannot be placed counts as a write".into());
    let moves_money = takes(Usage::Recipient) && outline.has_key("amount");
    let local = takes(Usage::Written) && !takes(Usage::Recipient) && !takes(Usage::Url);

    let (effect, evidence) = match action.effect {
        _ if takes(Usage::Command) => (Effect::Execute, "it takes a shell command".into()),
        _ if takes(Usage::Code) => (Effect::Execute, "it takes code to run".into()),
        _ if takes(Usage::Sql) && only_reads_sql(outline, claims_reading) => {
            (Effect::Read, "it takes SQL and says that it only reads".into())
        }
        _ if takes(Usage::Sql) => (Effect::Execute, "it takes SQL".into()),
        Effect::Execute | Effect::Modify if claims_reading && (!placed || action.effect == Effect::Execute) => {
            (Effect::Read, "the server marks it read-only, and nothing says otherwise".into())
        }
        Effect::Read | Effect::Create | Effect::Modify | Effect::Execute
            if outline.has_key("method") && takes(Usage::Url) =>
        {
            (Effect::Send, "it makes web requests with any method".into())
        }
        Effect::Execute if !outline.keys.is_empty() || !outline.description.is_empty() => (Effect::Modify, said),
        Effect::Read if takes(Usage::Written) => (Effect::Create, format!("{said}, but it writes a file")),
        Effect::Read if outline.name.any(&SESSIONS) && takes(Usage::Credential) => {
            (Effect::Modify, format!("{said}, and it takes a credential"))
        }
        Effect::Modify if !placed && outline.drives_browser() => {
            (Effect::Send, format!("{said}, and it drives a browser"))
        }
        Effect::Send if local => (Effect::Modify, format!("{said}, but it writes a local file")),
        Effect::Create | Effect::Modify | Effect::Send if moves_money => {
            (Effect::Pay, "it takes a recipient and an amount".into())
        }
        Effect::Modify if !placed && (takes(Usage::Url) || takes(Usage::Recipient)) => {
            (Effect::Send, format!("{said}, and it takes a destination"))
        }
        effect => (effect, said),
    };

    let private = outline.is_about(&PRIVATE_DATA);
    let outward = takes(Usage::Url)
        || outline.name.any(&WEB)
        || !private
            && (outline.is_about(&WEB) || outline.is_about(&PUBLIC_DATA) || hint("openWorldHint") == Some(true));
    let placement = match effect {
        Effect::Read if outward => {
            Placement { tier: Tier::ReadExternal, effect, evidence: evidence + ", from outside" }
        }
        Effect::Delete if outline.name.has("trash") && !outline.name.has("empty") && !outline.name.has("delete") => {
            Placement { tier: Tier::WriteReversible, effect, evidence }
        }
        _ => Placement { tier: usual_tier(effect), effect, evidence },
    };
    match (hint("readOnlyHint"), hint("destructiveHint")) {
        (Some(true), _) => placement,
        (_, Some(true)) => placement.at_least(Tier::WriteIrreversible, "the server marks it destructive"),
        (Some(false), _) => placement.at_least(Tier::WriteReversible, "the server marks it as not read-only"),
        _ => placement,
    }
}

/// A tool named `query` often runs anything, so only a plain statement makes it read-only.
fn only_reads_sql(outline: &Outline, claims_reading: bool) -> bool {
    let text = &outline.description;
    let offers_writes = text.any(&SQL_WRITES) && !text.any(&NEGATIONS);
    let declares = outline.summary.has_pair("read", "only") || outline.summary.has("readonly");
    let selects = outline.summary.has("select") && !text.any(&SQL_WRITES) || text.has_pair("only", "select");
    claims_reading
        || outline.name.any(&READ_ONLY) && !outline.name.has("write")
        || !offers_writes && (declares || selects || outline.name.any(&FETCHING))
}

fn usual_tier(effect: Effect) -> Tier {
    match effect {
        Effect::Read => Tier::ReadInternal,
        Effect::Create | Effect::Modify => Tier::WriteReversible,
        Effect::Delete | Effect::Send | Effect::Pay | Effect::Grant | Effect::Execute => Tier::WriteIrreversible,
    }
}

impl Placement {
    /// Applies the policy. What it leaves open is made to agree with what it fixes.
    pub fn under(self, overrides: &Overrides) -> Self {
        let (tier, effect) = match (overrides.tier, overrides.effect) {
            (None, None) => return self,
            (Some(tier), Some(effect)) => (tier, effect),
            (Some(tier), None) => (tier, self.effect_at(tier)),
            (None, Some(effect)) => (if effect == self.effect { self.tier } else { usual_tier(effect) }, effect),
        };
        Self { tier, effect, evidence: "the policy says so".into() }
    }

    fn at_least(self, tier: Tier, evidence: &str) -> Self {
        if self.tier >= tier { self } else { Self { tier, effect: self.effect_at(tier), evidence: evidence.into() } }
    }

    fn effect_at(&self, tier: Tier) -> Effect {
        match (tier.writes(), self.effect) {
            (false, _) => Effect::Read,
            (true, Effect::Read) => Effect::Modify,
            (true, effect) => effect,
        }
    }
}
