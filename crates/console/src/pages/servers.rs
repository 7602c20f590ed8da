//! Servers: their tools' tiers, what they have changed, and how far they are trusted.

use std::collections::BTreeMap;

use askama::Template;
use callgate_engine::Tool;
use callgate_engine::trust::Subject;
use callgate_gate::{Change, Review};
use callgate_policy::{Policy, Tier, Verdict};
use callgate_store::Hour;
use serde_json::Value;

use super::Section;
use super::overview::HOUR;
use crate::parts::{Extent, Findings, Lines, Trust, name, short};
use crate::problem::Result;
use crate::visit::Visit;

const RECENT_HOURS: i64 = 7 * 24;
const TOOLS_A_PAGE: usize = 200;
const MOST_ROLES: usize = 8;

#[derive(Template)]
#[template(path = "servers.html")]
struct Servers {
    servers: BTreeMap<String, Summary>,
}

#[derive(Default)]
struct Summary {
    tiers: BTreeMap<Tier, usize>,
    changes: usize,
    calls: u64,
    stopped: u64,
    trust: Option<Trust>,
}

pub fn list(visit: &Visit) -> Result {
    let (gate, mut servers) = (visit.gate(), BTreeMap::<_, Summary>::new());
    let policy = &gate.rulebook().policy;
    for (server, tools) in gate.pinned_tools()? {
        let tiers = &mut servers.entry(server.clone()).or_default().tiers;
        tools.iter().for_each(|tool| *tiers.entry(Tool::new(policy, &server, tool).profile.tier).or_default() += 1);
    }
    for pin in visit.read(|log| log.waiting_pins())? {
        servers.entry(pin.server).or_default().changes += 1;
    }
    let hours = visit.read(|log| log.activity(gate.now() - RECENT_HOURS * HOUR, gate.now() + 1))?;
    for ((server, _, verdict), calls) in hours.iter().flat_map(Hour::distinct_calls) {
        let summary = servers.entry(server.clone()).or_default();
        summary.calls += calls;
        summary.stopped += if *verdict == Verdict::Allow { 0 } else { calls };
    }
    for (server, (trust, _)) in track_records(visit)? {
        servers.entry(server).and_modify(|summary| summary.trust = Some(trust));
    }
    visit.show(Section::SERVERS, "Servers", &Servers { servers })
}

/// Each server's trust, and what last lowered it.
fn track_records(visit: &Visit) -> Result<BTreeMap<String, (Trust, Option<String>)>> {
    let servers = visit.gate().reputations()?.into_iter().filter(|record| record.kind == Subject::Server);
    Ok(servers.filter_map(|record| Some((record.name?, (Trust { score: record.trust }, record.cause)))).collect())
}

#[derive(Template)]
#[template(path = "server.html")]
struct Server<'a> {
    name: &'a str,
    trust: Option<Trust>,
    cause: Option<String>,
    reviews: Vec<Withheld>,
    may_accept: bool,
    total: usize,
    tools: Vec<ToolRow>,
    next: Option<usize>,
}

struct Withheld {
    identity: String,
    digest: String,
    is_suspect: bool,
    changes: Vec<Difference>,
}

struct Difference {
    kind: &'static str,
    item: String,
    warnings: Findings,
    difference: Lines,
}

struct ToolRow {
    name: String,
    description: String,
    tier: Tier,
    evidence: String,
    roles: Vec<(String, String)>,
}

pub fn show(visit: &Visit) -> Result {
    let (gate, server) = (visit.gate(), visit.required::<String>("name")?);
    let (skip, policy) = (visit.optional("skip")?.unwrap_or(0usize), &gate.rulebook().policy);
    let tools = gate.pinned_tools()?.into_iter().find(|(name, _)| *name == server).unwrap_or_default().1;
    let (trust, cause) = track_records(visit)?.remove(&server).unzip();
    let page = Server {
        name: &server,
        trust,
        cause: cause.flatten(),
        reviews: gate.reviews()?.iter().filter(|review| review.server == server).map(Withheld::of).collect(),
        may_accept: visit.objection(None).is_none(),
        total: tools.len(),
        tools: tools.iter().skip(skip).take(TOOLS_A_PAGE).map(|tool| ToolRow::of(policy, &server, tool)).collect(),
        next: skip.checked_add(TOOLS_A_PAGE).filter(|next| *next < tools.len()),
    };
    visit.show(Section::SERVERS, &name(&server), &page)
}

/// Names exactly the versions in `review`.
pub fn digest(review: &Review) -> String {
    let versions: Vec<_> = review.changes.iter().map(|Change { pin, .. }| [&pin.item, &pin.digest]).collect();
    blake3::hash(serde_json::json!([review.identity, versions]).to_string().as_bytes()).to_string()
}

impl Withheld {
    fn of(review: &Review) -> Self {
        let difference = |change: &Change| Difference {
            kind: if change.before.is_some() { "Changed" } else { "New" },
            item: change.pin.tool().unwrap_or(&change.pin.item).into(),
            warnings: Findings::of(&change.warnings().cloned().collect::<Vec<_>>(), Extent::WHOLE),
            difference: Lines::difference("", change.difference()),
        };
        Self {
            identity: review.identity.clone(),
            digest: digest(review),
            is_suspect: review.suspects() > 0,
            changes: review.changes.iter().map(difference).collect(),
        }
    }
}

impl ToolRow {
    fn of(policy: &Policy, server: &str, definition: &Value) -> Self {
        let Tool { name: tool, profile, .. } = Tool::new(policy, server, definition);
        let roles = profile.declared().into_iter().take(MOST_ROLES);
        Self {
            name: tool,
            description: short(definition["description"].as_str().unwrap_or_default(), 200),
            tier: profile.tier,
            evidence: short(&profile.evidence, 200),
            roles: roles.map(|argument| (name(&argument.path), argument.role.to_string())).collect(),
        }
    }
}
