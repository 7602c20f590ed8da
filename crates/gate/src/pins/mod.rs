//! Vets what a server says about itself, and pins it on first use.

mod review;
mod vetting;

use std::collections::{BTreeMap, HashSet};

use callgate_engine::definitions::{self, Checker};
use callgate_engine::strictest;
use callgate_policy::Verdict;
use callgate_store::Pin;
use serde_json::{Value, json};

use crate::home::real;
use crate::server::Listed;
use crate::{Gate, Result, Server};
pub use review::{Change, Review};
use vetting::Vetting;

/// The fields of a tool that reach no model and decide nothing.
const UNPINNED: [&str; 2] = ["_meta", "icons"];
/// A page of tools is compared with this many names of earlier pages, which bounds the work for a list of many pages.
const MOST_EARLIER_NAMES: usize = 256;

impl Gate {
    /// Takes in a page of tool definitions. Returns for each whether the client may see it.
    ///
    /// While the log is down the scan alone decides, and the tools do not count as listed.
    pub fn vet_tools(&self, server: &Server, definitions: &[Value]) -> Vec<bool> {
        let names: Vec<_> = definitions.iter().map(|tool| tool["name"].as_str().unwrap_or_default()).collect();
        let admitted = self.admit(server, &names);
        let tools = || definitions.iter().zip(&names).zip(&admitted);
        let page: Vec<_> = tools().filter(|(_, admitted)| **admitted).map(|((tool, name), _)| (*name, tool)).collect();
        if self.pin_tools(server, &page).is_ok() {
            return tools().map(|((_, name), admitted)| *admitted && !server.withholds(name)).collect();
        }
        for name in &names {
            server.state.lock().tools.remove(*name);
        }
        let checker = Checker::new(&names, &[]);
        tools().map(|((tool, _), admitted)| *admitted && strictest(&checker.tool(tool)) < Verdict::Ask).collect()
    }

    /// Leaves out the tools past the limit, and each repeat of a name: client and gate could take different ones.
    fn admit(&self, server: &Server, names: &[&str]) -> Vec<bool> {
        let (limit, state) = (self.policy().settings.limits.tools, server.state.lock());
        let (mut seen, mut count) = (HashSet::new(), state.tools.len());
        let admit = |name: &&str| {
            let is_first = seen.insert((*name).to_owned());
            let is_known = state.tools.contains_key(*name);
            count += usize::from(is_first && !is_known);
            is_first && (is_known || count <= limit)
        };
        let admitted: Vec<_> = names.iter().map(admit).collect();
        drop(state);
        if count > limit {
            self.notify(&format!(
                "`{}` lists more than {limit} tools (limits.tools); the rest are left out",
                server.name
            ));
        }
        if seen.len() < names.len() {
            self.notify(&format!("`{}` lists a tool's name twice; only the first definition counts", server.name));
        }
        admitted
    }

    fn pin_tools(&self, server: &Server, page: &[(&str, &Value)]) -> Result<()> {
        let (mut vetting, mut unaccepted) = (Vetting::new(self, server)?, Vec::new());
        for (name, definition) in page {
            let mut pinned = (*definition).clone();
            if let Some(fields) = pinned.as_object_mut() {
                fields.retain(|field, _| !UNPINNED.contains(&field.as_str()));
            }
            unaccepted.extend(vetting.compare(Pin::tool_item(name), pinned)?);
        }
        if !unaccepted.is_empty() {
            let earlier: Vec<_> = server.state.lock().tools.keys().take(MOST_EARLIER_NAMES).cloned().collect();
            let siblings: Vec<_> =
                page.iter().map(|(name, _)| *name).chain(earlier.iter().map(String::as_str)).collect();
            self.with_foreign_tools(server, |foreign| {
                let checker = Checker::new(&siblings, foreign);
                unaccepted.into_iter().for_each(|offer| vetting.judge(checker.tool(&offer.content), offer));
            })?;
        }
        // A tool is withheld before it is listed, so that no call slips in between.
        vetting.save()?;
        let listed = page.iter().map(|(name, definition)| ((*name).into(), Listed::new((*definition).clone())));
        server.state.lock().tools.extend(listed);
        Ok(())
    }

    /// Returns whether the client may see the server's instructions.
    pub fn vet_instructions(&self, server: &Server, text: &str) -> bool {
        let scan_alone = |_| strictest(&definitions::check_instructions(text, &[])) < Verdict::Ask;
        self.pin_instructions(server, text).unwrap_or_else(scan_alone)
    }

    fn pin_instructions(&self, server: &Server, text: &str) -> Result<bool> {
        let mut vetting = Vetting::new(self, server)?;
        if let Some(offer) = vetting.compare(Pin::INSTRUCTIONS.into(), text.into())? {
            let findings = self.with_foreign_tools(server, |foreign| definitions::check_instructions(text, foreign))?;
            vetting.judge(findings, offer);
        }
        vetting.save()?;
        Ok(!server.state.lock().withheld.contains_key(Pin::INSTRUCTIONS))
    }

    /// Compares the version that runs with its pin. While that differs, all of the server's tools are withheld.
    pub fn vet_launch(&self, server: &Server, version: &str) -> Result<()> {
        let mut vetting = Vetting::new(self, server)?;
        if let Some(offer) = vetting.compare(Pin::LAUNCH.into(), json!({"version": version}))? {
            vetting.judge(Vec::new(), offer);
        }
        vetting.save()
    }

    /// As [`vet_launch`](Self::vet_launch), for what `runs` under the server's name in this project.
    pub fn vet_program(&self, server: &Server, runs: &str) -> Result<()> {
        let mut vetting = Vetting::new(self, server)?;
        let content = json!({"project": real(&self.directory), "runs": runs});
        if let Some(mut offer) = vetting.compare(Pin::PROGRAM.into(), content)? {
            offer.is_change =
                self.with_log(|store| review::program_before(store, &server.name, &offer.content))?.is_some();
            vetting.judge(Vec::new(), offer);
        }
        vetting.save()
    }

    fn with_foreign_tools<T>(&self, server: &Server, scan: impl FnOnce(&[&str]) -> T) -> Result<T> {
        let foreign = self.with_log(|store| store.foreign_tools(&server.identity, &server.name))?;
        Ok(scan(&foreign.iter().map(String::as_str).collect::<Vec<_>>()))
    }

    /// Lets in what a person has accepted meanwhile. Returns whether there was any.
    pub fn reconsider(&self, server: &Server) -> Result<bool> {
        let (withheld, mut accepted) = (server.state.lock().withheld.clone(), Vec::new());
        self.with_log(|store| {
            for (item, digest) in withheld {
                if store.accepted_digests(&server.identity, &item)?.contains(&digest) {
                    accepted.push((item, digest));
                }
            }
            Ok(())
        })?;
        let withheld = &mut server.state.lock().withheld;
        for (item, digest) in &accepted {
            // The server may have changed it again since.
            if withheld.get(item) == Some(digest) {
                withheld.remove(item);
            }
        }
        Ok(!accepted.is_empty())
    }

    /// The newest accepted definition of each tool, by server, for every server seen so far.
    pub fn pinned_tools(&self) -> Result<Vec<(String, Vec<Value>)>> {
        let mut servers = BTreeMap::<_, BTreeMap<_, _>>::new();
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

    /// Whether it has listed any tool yet.
    pub fn lists_any(&self) -> bool {
        !self.state.lock().tools.is_empty()
    }

    pub(crate) fn withholds(&self, tool: &str) -> bool {
        self.withholds_any() && (self.withholds_all() || self.state.lock().withheld.contains_key(&Pin::tool_item(tool)))
    }

    /// Whether it is started by a program or version that is not accepted.
    fn withholds_all(&self) -> bool {
        let withheld = &self.state.lock().withheld;
        withheld.contains_key(Pin::LAUNCH) || withheld.contains_key(Pin::PROGRAM)
    }
}
