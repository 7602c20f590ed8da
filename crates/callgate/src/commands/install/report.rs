//! What `install` and `uninstall` tell the user.

use std::collections::BTreeSet;

use callgate_detect::content;
use callgate_engine::screen::edited;
use callgate_hosts::install::{Installation, Plan, Standing};
use callgate_hosts::{Site, config, health};

use crate::output::{self, say};

/// Shows each change. False if there is none.
pub fn changes(plan: &Plan) -> bool {
    for edit in plan.changes() {
        let note = match (&edit.before, &edit.after) {
            (None, _) => " (new)",
            (_, None) => " (removed)",
            _ => "",
        };
        let diff = edit.diff().replace("\r\n", "\n").replace('\t', "    ").replace('\u{feff}', "");
        let secrets: Vec<_> =
            content::scan(&diff).secrets.into_iter().map(|secret| (secret.span, "…".into())).collect();
        say!("{}{note}\n{}", edit.path.display(), edited(&diff, &secrets));
    }
    let has_changes = plan.changes().next().is_some();
    if !has_changes {
        say!("No file needs a change.\n");
    }
    has_changes
}

/// Lists, for each host, what is guarded and what is not.
pub fn standing(sites: &[Site], installation: &Installation, verb: &str) {
    for host in sites.iter().map(|site| site.host).collect::<BTreeSet<_>>() {
        let hooked = installation.hooked.iter().any(|site| site.host == host);
        let servers: Vec<_> = installation.servers.iter().filter(|outcome| outcome.site.host == host).collect();
        if hooked || servers.iter().any(|outcome| !matches!(outcome.standing, Standing::Bare(_))) {
            say!("{verb} {host}");
        } else {
            say!("Nothing is guarded in {host}");
        }
        if hooked {
            say!("  hooks guard its own tools and see your prompts");
        }
        for outcome in servers {
            match outcome.standing {
                Standing::Bare(reason) => say!("  {}", health::bare_server(&outcome.server.name, hooked, reason)),
                _ => say!("  server `{}` is wrapped", outcome.server.name),
            }
        }
        say!("  not guarded: {}", host.blind_spots());
        installation.advice.iter().filter(|(about, _)| *about == host).for_each(|(_, advice)| say!("  NOTE: {advice}"));
        say!("");
    }
}

/// Names the files that were left alone. True if there are none.
pub fn problems(problems: &[config::Error]) -> bool {
    problems.iter().for_each(|problem| output::warn(&format!("left alone: {problem}")));
    problems.is_empty()
}
