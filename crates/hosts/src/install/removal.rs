//! Takes Callgate out of hosts' files.

use super::receipts::{Receipt, Receipts, content};
use super::{Plan, hook_entries, wrapping};
use crate::config::{Cause, Change, Document, file, lookup};
use crate::{Holds, Launch, Server, Site, Transport};

/// Plans the removal of Callgate from `sites`. A file that nobody has edited since gets its original bytes back.
pub fn uninstall(sites: &[Site], receipts: Receipts) -> Plan {
    let mut plan = Plan::new(receipts);
    for site in sites {
        if plan.edit(site, |document, receipt| clear(document, site, receipt)).is_some() {
            plan.receipts.sites.remove(site);
        }
    }
    for (real, edit) in &mut plan.edits {
        let Some(receipt) = plan.receipts.files.get_mut(real).filter(|_| edit.before != edit.after) else { continue };
        let left = content(&edit.path, edit.after.as_deref());
        if edit.before == receipt.written {
            if left == content(&edit.path, receipt.original.as_deref()) {
                edit.after.clone_from(&receipt.original);
            }
            receipt.written.clone_from(&edit.after);
        }
    }
    let kept: Vec<_> = plan.receipts.sites.iter().map(|site| file::resolve(&site.path)).collect();
    plan.receipts.files.retain(|real, _| kept.contains(real));
    plan
}

/// Makes the backup of an edited file that file without Callgate, so that a later `uninstall` keeps the edits.
pub(super) fn renew_backup(receipt: &mut Receipt, current: Option<&str>, sites: &[&Site]) -> Result<(), Cause> {
    let (Some(current), Some(site)) = (current, sites.first()) else {
        receipt.original = None;
        return Ok(());
    };
    let mut document = Document::parse(&site.path, current)?;
    let (unchanged, mut scratch) = (document.value(), receipt.clone());
    sites.iter().try_for_each(|site| clear(&mut document, site, &mut scratch))?;
    receipt.original = match document.value() {
        left if left == unchanged => Some(current.into()),
        _ => Some(document.text()),
    };
    Ok(())
}

fn clear(document: &mut Document, site: &Site, receipt: &mut Receipt) -> Result<(), Cause> {
    let original = content(&site.path, receipt.original.as_deref());
    if let (Holds::Hooks, Some(dialect)) = (site.holds, site.host.dialect()) {
        return hook_entries::remove(document, dialect, &original);
    }
    let config = document.value();
    for server in Server::all(&config).iter().filter(|server| site.covers(server)) {
        let keys = server.keys();
        let wrapped_by_user = Launch::of(lookup(&original, &keys)).is_some_and(|old| old.wrap_options().is_some());
        let Transport::Stdio(launch) = &server.transport else { continue };
        if receipt.overrides.remove(&super::owned(&keys)) && launch.wrap_options().is_some() {
            document.change(&keys, Change::Remove)?;
            hook_entries::prune(document, &original, &keys[..keys.len() - 1])?;
        } else if launch.is_pinned() && !wrapped_by_user {
            wrapping::unwrap(document, &config, &original, server, launch)?;
        }
    }
    Ok(())
}
