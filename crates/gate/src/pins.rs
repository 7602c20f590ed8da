//! Vets what a server says about itself, and pins it on first use.

use std::collections::HashMap;

use callgate_engine::event::Order;
use callgate_engine::{Finding, Key, declared, definitions, integrity, screen, strictest};
use callgate_policy::Verdict;
use callgate_store::Pin;
use serde_json::Value;

use crate::server::Listed;
use crate::{Gate, Result, Server};

/// The fields of a tool that reach no model and decide nothing.
const UNPINNED: [&str; 2] = ["_meta", "icons"];

impl Gate {
    /// Takes in a page of tool definitions. Returns for each whether the client may see it.
    ///
    /// While the log is down the scan alone decides, and the tools do not count as listed.
    pub fn vet_tools(&self, server: &Server, definitions: &[Value]) -> Vec<bool> {
        let names: Vec<_> = definitions.iter().map(|tool| tool["name"].as_str().unwrap_or_default()).collect();
        self.pin_tools(server, definitions, &names).unwrap_or_else(|_| {
            server.state.lock().tools.retain(|name, _| !names.contains(&name.as_str()));
            definitions
                .iter()
                .map(|tool| strictest(&definitions::check_tool(tool, &names, &[])) < Verdict::Ask)
                .collect()
        })
    }

    fn pin_tools(&self, server: &Server, definitions: &[Value], names: &[&str]) -> Result<Vec<bool>> {
        let mut vetting = Vetting::new(self, server)?;
        let foreign = self.with_log(|store| store.foreign_tools(&server.name))?;
        let foreign: Vec<_> = foreign.iter().map(String::as_str).collect();
        let (limit, mut shown) = (self.policy().settings.limits.tools, Vec::new());
        for (name, definition) in names.iter().zip(definitions) {
            let mut pinned = definition.clone();
            if let Some(fields) = pinned.as_object_mut() {
                fields.retain(|field, _| !UNPINNED.contains(&field.as_str()));
            }
            let has_room = server.lists(name) || server.state.lock().tools.len() < limit;
            if has_room {
                vetting.consider(Pin::tool_item(name), pinned, || definitions::check_tool(definition, names, &foreign));
                server.state.lock().tools.insert((*name).into(), Listed::new(definition.clone()));
            }
            shown.push(has_room);
        }
        if shown.contains(&false) {
            self.notify(&format!(
                "`{}` lists more than {limit} tools (limits.tools); the rest are left out",
                server.name
            ));
        }
        vetting.save()?;
        Ok(names.iter().zip(shown).map(|(name, shown)| shown && !server.withholds(name)).collect())
    }

    /// Returns whether the client may see the server's instructions.
    pub fn vet_instructions(&self, server: &Server, text: &str) -> bool {
        let scan_alone = |_| strictest(&definitions::check_instructions(text, &[])) < Verdict::Ask;
        self.pin_instructions(server, text).unwrap_or_else(scan_alone)
    }

    fn pin_instructions(&self, server: &Server, text: &str) -> Result<bool> {
        let mut vetting = Vetting::new(self, server)?;
        let foreign = self.with_log(|store| store.foreign_tools(&server.name))?;
        let foreign: Vec<_> = foreign.iter().map(String::as_str).collect();
        vetting.consider(Pin::INSTRUCTIONS.into(), text.into(), || definitions::check_instructions(text, &foreign));
        vetting.save()?;
        Ok(!server.state.lock().withheld.contains_key(Pin::INSTRUCTIONS))
    }

    /// Compares how the server was started with its pin. While that differs, all of its tools are withheld.
    pub fn vet_launch(&self, server: &Server, launch: Value) -> Result<()> {
        let mut vetting = Vetting::new(self, server)?;
        vetting.consider(Pin::LAUNCH.into(), launch, Vec::new);
        vetting.save()
    }

    /// Lets in what a person has accepted meanwhile. Returns whether there was any.
    pub fn reconsider(&self, server: &Server) -> Result<bool> {
        let pins = self.with_log(|store| store.pins(Some(&server.identity)))?;
        let withheld = &mut server.state.lock().withheld;
        let before = withheld.len();
        for pin in pins.iter().filter(|pin| pin.accepted) {
            if withheld.get(&pin.item) == Some(&pin.digest) {
                withheld.remove(&pin.item);
            }
        }
        Ok(withheld.len() < before)
    }

    /// Accepts exactly these versions, which a person has been shown.
    pub fn accept(&self, pins: &[Pin], by: &str) -> Result<()> {
        for pins in pins.chunk_by(|one, next| one.server == next.server) {
            let items = pins.iter().map(|pin| pin.item.clone()).collect();
            self.order(Order::Pin { server: pins[0].server.clone(), items }, by)?;
        }
        let accepted: Vec<_> = pins.iter().map(|pin| Pin { accepted: true, ..pin.clone() }).collect();
        self.with_log(|store| store.save_pins(&accepted))
    }

    /// The newest accepted definition of each tool, by server, for every server seen so far.
    pub fn pinned_tools(&self) -> Result<Vec<(String, Vec<Value>)>> {
        let mut servers = std::collections::BTreeMap::<_, std::collections::BTreeMap<_, _>>::new();
        for pin in self.with_log(|store| store.pins(None))? {
            if pin.accepted && pin.tool().is_some() {
                servers.entry(pin.server).or_default().insert(pin.item, pin.content);
            }
        }
        Ok(servers.into_iter().map(|(server, tools)| (server, tools.into_values().collect())).collect())
    }
}

impl Server {
    /// Whether anything awaits a person's acceptance.
    pub fn withholds_any(&self) -> bool {
        !self.state.lock().withheld.is_empty()
    }

    pub(crate) fn withholds(&self, tool: &str) -> bool {
        let withheld = &self.state.lock().withheld;
        !withheld.is_empty() && (withheld.contains_key(Pin::LAUNCH) || withheld.contains_key(&Pin::tool_item(tool)))
    }
}

/// One comparison of what a server offers with its pins.
struct Vetting<'a> {
    gate: &'a Gate,
    key: &'a Key,
    server: &'a Server,
    /// The accepted digests of each item.
    accepted: HashMap<String, Vec<String>>,
    new: Vec<Pin>,
    withheld: HashMap<String, Option<String>>,
}

impl<'a> Vetting<'a> {
    fn new(gate: &'a Gate, server: &'a Server) -> Result<Self> {
        let mut accepted = HashMap::<_, Vec<_>>::new();
        for pin in gate.with_log(|store| store.pins(Some(&server.identity)))?.into_iter().filter(|pin| pin.accepted) {
            accepted.entry(pin.item).or_default().push(pin.digest);
        }
        Ok(Self { gate, key: gate.key()?, server, accepted, new: Vec::new(), withheld: HashMap::new() })
    }

    /// `scan` runs only on what is not accepted yet.
    fn consider(&mut self, item: String, content: Value, scan: impl FnOnce() -> Vec<Finding>) {
        let digest = self.key.digest(&[], &content);
        let known = self.accepted.entry(item.clone()).or_default();
        let withheld = self.withheld.entry(item.clone()).or_default();
        if known.contains(&digest) {
            return;
        }
        let mut findings = scan();
        if !known.is_empty() {
            findings.push(match item.as_str() {
                Pin::LAUNCH => integrity::LAUNCH_CHANGED.finding("The server is started differently than before."),
                _ => integrity::DEFINITION_CHANGED.finding("It has changed since it was pinned."),
            });
        }
        findings.iter_mut().for_each(|finding| finding.mask(self.key));
        let content = screen::mask_value(self.key, &content);
        let (identity, server) = (self.server.identity.clone(), self.server.name.clone());
        let mut pin = Pin { identity, server, item, digest, accepted: false, seen: self.gate.now(), content, findings };
        if !pin.findings.is_empty() {
            let policy = self.gate.policy().for_tool(&pin.server, pin.tool().unwrap_or_default());
            declared::lift(&policy, &mut pin.findings);
        }
        // What only an exception or shadowing lets through is not accepted, so it is withheld once they are gone.
        pin.accepted = pin.findings.iter().all(|finding| finding.verdict < Verdict::Ask);
        if pin.accepted {
            known.push(pin.digest.clone());
        } else if strictest(&pin.findings) >= Verdict::Ask {
            *withheld = Some(pin.digest.clone());
        }
        self.new.push(pin);
    }

    fn save(self) -> Result<()> {
        let mut newly_withheld = Vec::new();
        let mut state = self.server.state.lock();
        for (item, digest) in self.withheld {
            match digest {
                Some(digest) if state.withheld.get(&item) == Some(&digest) => {}
                Some(digest) => {
                    newly_withheld.extend(state.withheld.insert(item.clone(), digest).is_none().then_some(item))
                }
                None => drop(state.withheld.remove(&item)),
            }
        }
        drop(state);
        if !newly_withheld.is_empty() {
            newly_withheld.sort();
            let (server, items) = (&self.server.name, newly_withheld.join(", "));
            let items = callgate_engine::text::excerpt(&items, 300);
            self.gate.notify(&format!("withholding from `{server}`: {items}. Review with `callgate pin {server}`."));
        }
        if self.new.is_empty() { Ok(()) } else { self.gate.with_log(|store| store.save_pins(&self.new)) }
    }
}
