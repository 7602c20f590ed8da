//! Compares a probe with the one that was accepted before.

use std::collections::{BTreeMap, BTreeSet};
use std::{fs, io};

use anyhow::{Context, Result};
use callgate_engine::conduct::probe::DRIFT;
use callgate_engine::conduct::{Deed, DeedKind};
use callgate_gate::Gate;

use super::Report;

/// The kinds of deed of each tool. The time outside calls has the empty name.
type Baseline = BTreeMap<String, BTreeSet<(DeedKind, String)>>;

/// Adds a finding for each new kind of deed. A tool that is seen for the first time sets its own baseline.
pub fn compare(gate: &Gate, server: &str, reports: &mut [Report], accept: bool) -> Result<()> {
    let home = gate.home().context("there is nowhere to keep the probe")?;
    let file = home.folder().join("probes").join(format!("{}.json", gate.key()?.hash("probe", server.as_bytes())));
    let mut baseline: Baseline = match fs::read(&file) {
        Ok(bytes) if !accept => serde_json::from_slice(&bytes)
            .with_context(|| format!("{} is damaged; `--accept` replaces it", file.display()))?,
        Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error.into()),
        _ => Baseline::new(),
    };
    for report in reports {
        let deeds = report.deeds.iter().filter(|deed| deed.kind != DeedKind::Read);
        let name = report.tool.clone().unwrap_or_default();
        let mut known = baseline.entry(name).or_insert_with(|| deeds.clone().map(signature).collect()).clone();
        report.findings.extend(deeds.filter(|deed| known.insert(signature(deed))).map(|deed| {
            let finding = DRIFT.finding(format!("The server {deed}, which is new since it was first probed."));
            finding.about(&deed.target).with_remedy("If that is right, probe again with `--accept`.")
        }));
    }
    let folder = file.parent().unwrap_or(&file);
    fs::create_dir_all(folder)?;
    let draft = tempfile::NamedTempFile::new_in(folder)?;
    serde_json::to_writer(&draft, &baseline)?;
    draft.persist(&file)?;
    Ok(())
}

/// File names and the folders of programs differ between honest runs; hosts and the names of programs do not.
fn signature(deed: &Deed) -> (DeedKind, String) {
    let detail = match deed.kind {
        DeedKind::Connect => &deed.target,
        DeedKind::Run => deed.target.rsplit('/').next().unwrap_or_default(),
        _ => "",
    };
    (deed.kind, detail.into())
}
