//! What a call's arguments touch by their roles alone.

use callgate_detect::path;
use callgate_policy::catalogue::Usage;
use callgate_policy::{Effect, Role};

use percent_encoding::percent_decode_str;

use super::paths::LONGEST_PATH;
use crate::Case;
use crate::reach::{Access, Contact, FileUse, Reach, Statement};

/// Names of arguments that hold content in some tools and the path to it in others.
const SOURCES: &[&str] =
    &["document", "image", "audio", "video", "pdf", "input", "source", "src", "location", "config"];

pub fn reach(case: &Case<'_>) -> Reach {
    let mut reach = Reach::default();
    let mut files = Files { case, bases: Vec::new(), found: Vec::new() };
    // What is moved may be a folder, which then replaces its destination whole.
    let moves_trees = case.arguments.iter().any(|argument| argument.usage == Usage::Moved);
    let sends = matches!(case.call.tool.profile.effect, Effect::Send | Effect::Pay | Effect::Grant);
    for argument in case.arguments {
        let Some(text) = argument.value.as_str().filter(|text| !text.is_empty()) else { continue };
        let contact = || Contact { address: text.into(), sends, by_command: false };
        match argument.usage {
            Usage::Content if SOURCES.contains(&argument.name) => files.add_if_protected(text, false),
            Usage::Content | Usage::Credential | Usage::Quantity | Usage::Template => {}
            Usage::Command | Usage::CommandArguments | Usage::Code => {}
            Usage::Sql => {
                reach.statements.push(Statement { sql: text.into(), client: None, tables: Vec::new(), writes: false });
            }
            Usage::Patch => patched_files(text).for_each(|(name, access)| files.add(name, access, false)),
            Usage::Url if path::of_file_url(text).is_some() || text.starts_with("~/") => {
                files.add(text, Access::Read, false);
                reach.contacts.push(contact());
            }
            Usage::Url | Usage::Host => reach.contacts.push(contact()),
            // Tools that take a file often take a URL in its place. With `..` in it, it can still be a path.
            _ if is_web_url(text) && !(text.contains("/../") && argument.role == Role::Path) => {
                reach.contacts.push(contact());
            }
            Usage::Directory => {
                files.add(text, Access::List, false);
                files.add_if_protected(text, false);
            }
            Usage::Listed => files.add(text, Access::List, false),
            Usage::Read => files.add(text, Access::Read, false),
            Usage::ReadTree => files.add(text, Access::Read, true),
            Usage::Written => files.add(text, Access::Write, moves_trees),
            // A project that is moved away is as good as deleted.
            Usage::Moved if takes_project(case, text) => files.add(text, Access::Delete, true),
            Usage::Moved => [Access::Read, Access::Write].into_iter().for_each(|access| files.add(text, access, true)),
            Usage::Deleted => files.add(text, Access::Delete, true),
            Usage::Target | Usage::Operand | Usage::RemotePath => {
                files.add_if_protected(text, case.call.tool.profile.tier.writes());
            }
            Usage::Recipient => {}
        }
    }
    reach.files = files.found;
    reach
}

fn takes_project(case: &Case<'_>, written: &str) -> bool {
    let workspace = case.call.workspace;
    let moved = path::normalise(&path::absolute(written, &workspace.home, &workspace.directory));
    workspace.roots.iter().any(|root| path::is_within(root, &moved))
}

fn is_web_url(text: &str) -> bool {
    ["http://", "https://"]
        .iter()
        .any(|start| text.get(..start.len()).is_some_and(|own| own.eq_ignore_ascii_case(start)))
}

/// The files that the headers of a unified diff, or of the `*** Begin Patch` format, name.
fn patched_files(patch: &str) -> impl Iterator<Item = (&str, Access)> {
    const HEADERS: [(&str, Access); 7] = [
        ("*** Add File: ", Access::Write),
        ("*** Update File: ", Access::Write),
        ("*** Move to: ", Access::Write),
        ("*** Delete File: ", Access::Delete),
        ("+++ b/", Access::Write),
        ("+++ ", Access::Write),
        ("rename to ", Access::Write),
    ];
    patch.lines().filter_map(|line| {
        let (name, access) =
            HEADERS.iter().find_map(|&(header, access)| Some((line.trim_start().strip_prefix(header)?, access)))?;
        Some((name.split('\t').next()?.trim(), access)).filter(|(name, _)| *name != "/dev/null")
    })
}

struct Files<'a> {
    case: &'a Case<'a>,
    /// The folders that a relative path may start from; empty until one is needed.
    bases: Vec<String>,
    found: Vec<FileUse>,
}

impl Files<'_> {
    fn add(&mut self, written: &str, access: Access, recursive: bool) {
        if self.bases.is_empty() {
            self.bases = self.find_bases();
        }
        let first = self.found.len();
        // Servers differ in whether they trim a path, and those written in C end it at a NUL.
        let trimmed = written.split('\0').next().unwrap_or_default().trim();
        // Some only cut `file://` off, which leaves `//..` to the kernel and not to a URL parser.
        let cut = trimmed
            .strip_prefix("file://")
            .filter(|rest| rest.starts_with('/'))
            .map(|rest| percent_decode_str(rest).decode_utf8_lossy());
        // On Windows, and in servers that cater for it, a backslash separates folders.
        let slashed = trimmed.contains('\\').then(|| trimmed.replace('\\', "/"));
        let spellings = [Some(written), (trimmed != written).then_some(trimmed), cut.as_deref(), slashed.as_deref()];
        for (base, spelling) in
            self.bases.iter().flat_map(|base| spellings.iter().flatten().map(move |spelling| (base, spelling)))
        {
            let path = path::absolute(spelling, &self.case.call.workspace.home, base);
            if !self.found[first..].iter().any(|known| known.path == path) {
                // Only a tool that sweeps or deletes is likely to expand wildcards.
                let pattern = recursive && access != Access::Write && spelling.contains('*');
                self.found.push(FileUse {
                    written: written.into(),
                    path,
                    access,
                    recursive,
                    pattern,
                    outside_roots: false,
                });
            }
        }
    }

    /// Whatever an argument seemed to be, a protected file of this machine is no id and no path in a service.
    fn add_if_protected(&mut self, text: &str, writes: bool) {
        let workspace = self.case.call.workspace;
        if text.len() > LONGEST_PATH || !["/", "~/", "../", "file:"].iter().any(|start| text.starts_with(start)) {
            return;
        }
        let absolute = path::normalise(&path::absolute(text, &workspace.home, &workspace.directory));
        match path::protection(&absolute, &workspace.home) {
            Some(kind) if kind.covers_reading() => self.add(text, Access::Read, false),
            Some(_) if writes && path::is_within(&absolute, &workspace.home) => self.add(text, Access::Write, false),
            _ => {}
        }
    }

    fn find_bases(&self) -> Vec<String> {
        let workspace = self.case.call.workspace;
        let mut bases = vec![workspace.directory.clone()];
        // A server that was started on a folder takes relative paths from there.
        if !workspace.roots.iter().any(|root| path::is_within(&workspace.directory, root)) {
            bases.extend(workspace.roots.first().cloned());
        }
        let named = self.case.arguments.iter().find(|argument| argument.usage == Usage::Directory);
        if let Some(folder) = named.and_then(|argument| argument.value.as_str()) {
            bases.push(path::absolute(folder, &workspace.home, &workspace.directory));
        }
        bases
    }
}
