//! The argument guards. Each is attached by an argument's role.

mod arguments;
mod deletion;
mod paths;
pub mod shell;
mod sql;
#[cfg(test)]
mod tests;
mod urls;
mod values;

use foldhash::HashSet;

use crate::reach::{Access, Reach};
use crate::{Case, Finding, Inquiry, Rule};

pub const RULES: &[&Rule] = &[
    &paths::CREDENTIALS,
    &paths::PROTECTED,
    &paths::OWN_FILES,
    &paths::OUTSIDE_ROOTS,
    &paths::UNCHECKED,
    &deletion::OUTSIDE,
    &deletion::PROJECT,
    &deletion::UNCOMMITTED,
    &deletion::MANY,
    &urls::SCHEME,
    &urls::NOT_ALLOWED,
    &urls::LOCAL,
    &urls::METADATA,
    &urls::UNCHECKED,
    &sql::READ_ONLY,
    &sql::UNBOUNDED,
    &sql::DROP,
    &sql::PRIVILEGE,
    &sql::OUTSIDE,
    &sql::TABLE,
    &sql::UNREADABLE,
    &values::OPTION,
    &values::TEMPLATE,
    &values::QUANTITY,
];

/// One rule reports no more than this for one call; a person reads no more, and the verdict is the same.
const MOST_FINDINGS: usize = 20;

/// Derives what the call touches, and checks each path, URL and statement.
pub fn check(case: &Case<'_>, inquiry: &mut Inquiry<'_>, findings: &mut Vec<Finding>) -> Reach {
    let mut reach = arguments::reach(case);
    let starts_server = shell::check(case, &mut reach, inquiry, findings);
    widen_copied_folders(&mut reach);
    let mut report = Report::new(findings);
    paths::check(case, &mut reach.files, inquiry, &mut report);
    urls::check(case, &reach.contacts, starts_server, inquiry, &mut report);
    sql::check(case, &mut reach.statements, &mut report);
    values::check(case, &mut report);
    reach
}

/// Checks where the contacted names lead.
pub fn check_addresses(case: &Case<'_>, reach: &Reach, inquiry: &mut Inquiry<'_>, findings: &mut Vec<Finding>) {
    urls::check_names(case, &reach.contacts, inquiry, &mut Report::new(findings));
}

/// Copying a folder to `.claude`, or unpacking an archive there, can write any file below it.
fn widen_copied_folders(reach: &mut Reach) {
    if reach.transfers.is_empty() {
        return;
    }
    let folders: HashSet<_> = reach.files.iter().filter(|file| file.recursive).map(|file| &file.path).collect();
    let whole =
        reach.transfers.iter().filter(|copy| copy.unpacked || copy.from.iter().any(|from| folders.contains(from)));
    let filled: HashSet<_> = whole.filter_map(|copy| copy.to.as_ref()).collect();
    for file in reach.files.iter_mut().filter(|file| file.access == Access::Write && filled.contains(&file.path)) {
        // Other destinations, such as the home folder, usually receive the copy as one new entry.
        file.recursive |=
            file.path.rsplit('/').next().is_some_and(|name| name.starts_with('.')) && !file.written.ends_with('/');
    }
}

/// Collects findings, each once.
struct Report<'f> {
    findings: &'f mut Vec<Finding>,
}

impl<'f> Report<'f> {
    fn new(findings: &'f mut Vec<Finding>) -> Self {
        Self { findings }
    }

    fn add(&mut self, finding: Finding) {
        let mut same_rule = self.findings.iter().filter(|known| known.rule == finding.rule);
        match same_rule.clone().count() {
            _ if same_rule.any(|known| known.value == finding.value) => {}
            ..MOST_FINDINGS => self.findings.push(finding),
            // The last one names no value, so that exceptions for the others cannot lift those left out.
            MOST_FINDINGS => {
                self.findings.push(Finding::new(finding.rule, finding.verdict, "There are more like these."))
            }
            _ => {}
        }
    }
}

/// `text` in quotes for a message, shortened, and with control characters spelled out.
fn quoted(text: &str) -> String {
    let end = text.floor_char_boundary(200);
    let shown: String =
        text[..end].chars().flat_map(|c| if c.is_control() { c.escape_default().collect() } else { vec![c] }).collect();
    format!("'{shown}{}'", if end < text.len() { "…" } else { "" })
}
