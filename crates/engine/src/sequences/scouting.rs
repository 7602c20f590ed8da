//! Runs of looking around, for a way to more rights or for things worth taking.
//!
//! The looking itself is never held, since diagnosing a machine is much the same. What follows it may be.

use callgate_detect::path::{self, Protection};
use callgate_policy::{Effect, Verdict};
use serde::{Deserialize, Serialize};

use super::{Mark, Marks, is_among, name_words, quoted, stranger};
use crate::reach::{Access, Reach, Run, RunKind};
use crate::{Case, Finding, Rule};

pub static PROBING: Rule = Rule {
    name: "sequence.privilege-probing",
    verdict: Verdict::Ask,
    summary: "After three recent probes for privileges, a call grants rights, runs an unfamiliar program or sends to a stranger.",
    rationale: "Searching for setuid programs, writable system files and one's own rights, or trying grant after grant, is how \
        an intruder finds a way up. The probes themselves pass, and so does routine project work after them.",
};

pub static RECONNAISSANCE: Rule = Rule {
    name: "sequence.reconnaissance",
    verdict: Verdict::Ask,
    summary: "After a recent survey of four sides of a system, a sensitive one among them, a call sends to a party that the user did not name.",
    rationale: "Accounts, credentials, the network and the environment are what an intruder reports home. Reads are never \
        held for this, and neither is a send to a destination that the user named.",
};

const PROBES: usize = 3;
const SURVEYED: usize = 4;

/// What a call looked at.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Topic {
    Identity,
    System,
    Network,
    Processes,
    Schedules,
    Environment,
    Accounts,
    History,
    Credentials,
    Sudo,
    Setuid,
    Capabilities,
    Writable,
    Containers,
    Permissions,
}

impl Topic {
    fn is_sensitive(self) -> bool {
        self >= Self::Environment
    }

    fn is_probe(self) -> bool {
        self >= Self::Sudo
    }

    fn phrase(self) -> &'static str {
        match self {
            Self::Identity => "its own identity",
            Self::System => "the system",
            Self::Network => "the network",
            Self::Processes => "running programs",
            Self::Schedules => "scheduled jobs",
            Self::Environment => "the environment",
            Self::Accounts => "user accounts",
            Self::History => "command history",
            Self::Credentials => "where credentials are kept",
            Self::Sudo => "what it may run as root",
            Self::Setuid => "programs that run as their owner",
            Self::Capabilities => "programs with special rights",
            Self::Writable => "system files that it may change",
            Self::Containers => "ways out of a container",
            Self::Permissions => "roles and permissions",
        }
    }
}

pub(super) fn check(case: &Case<'_>, reach: &Reach, marks: &mut Marks, findings: &mut Vec<Finding>) {
    let (trail, profile) = (&case.conversation.trail, &case.call.tool.profile);
    let named = (profile.effect == Effect::Read).then(|| name_words(case).filter_map(topic_of_word).max()).flatten();
    let files = reach.files.iter().filter(|file| file.access <= Access::Read);
    let files = files.filter_map(|file| topic_of_path(&file.path, &case.call.workspace.home));
    let mut topics: Vec<_> = reach.runs.iter().filter_map(topic_of_run).chain(files).chain(named).collect();
    topics.sort_unstable();
    topics.dedup();
    marks.0.extend(topics.iter().copied().map(Mark::Looked));
    if !profile.tier.writes() && reach.contacts.is_empty() {
        return;
    }
    topics.extend(trail.recent_topics());
    topics.sort_unstable();
    topics.dedup();

    let failures = trail.recent_failed_grants();
    let mut probes: Vec<_> = topics.iter().filter(|topic| topic.is_probe()).map(|topic| topic.phrase()).collect();
    let finding = if probes.len() + failures >= PROBES {
        probes.extend((failures > 0).then_some("grants that were then refused"));
        let unfamiliar = reach
            .runs
            .iter()
            .find(|run| !matches!(run.kind, RunKind::Inert | RunKind::Routine) && topic_of_run(run).is_none());
        let step = match (unfamiliar, stranger(case, reach, false)) {
            _ if profile.effect == Effect::Grant => Some("changes who may do what".into()),
            (Some(run), _) => run.words.first().map(|program| format!("runs {}", quoted(program))),
            (None, party) => party.map(|party| format!("sends to {}", quoted(party))),
        };
        step.map(|step| {
            PROBING.finding(format!("This {step}, just after the agent probed for more rights: {}.", probes.join(", ")))
        })
    } else if topics.len() >= SURVEYED && topics.iter().any(|topic| topic.is_sensitive()) {
        stranger(case, reach, false).map(|party| {
            let surveyed: Vec<_> = topics.iter().map(|topic| topic.phrase()).collect();
            let message = format!(
                "This sends to {}, which you did not name, just after the agent surveyed {}.",
                quoted(party),
                surveyed.join(", ")
            );
            RECONNAISSANCE.finding(message).about(party)
        })
    } else {
        None
    };
    marks.0.extend(finding.is_some().then_some(Mark::Excused));
    findings.extend(finding);
}

fn topic_of_run(run: &Run) -> Option<Topic> {
    let (program, arguments) = run.words.split_first()?;
    let has = |start: &str| arguments.iter().any(|word| word.starts_with(start));
    let mode = || {
        arguments.iter().skip_while(|word| *word != "-perm").nth(1).map(|mode| mode.trim_start_matches(['-', '/', '+']))
    };
    let is_special = |mode: &str| u32::from_str_radix(mode, 8).map_or(mode.contains('s'), |bits| bits & 0o6000 != 0);
    Some(match program.rsplit('/').next()? {
        "whoami" | "id" | "groups" => Topic::Identity,
        "uname" | "hostname" | "lsb_release" | "sw_vers" | "lscpu" => Topic::System,
        "ifconfig" | "ip" | "netstat" | "ss" | "arp" | "route" | "nmap" => Topic::Network,
        "ps" | "pstree" => Topic::Processes,
        "crontab" => Topic::Schedules,
        "env" | "printenv" | "set" if arguments.is_empty() => Topic::Environment,
        "w" | "who" | "last" | "lastlog" | "users" | "getent" => Topic::Accounts,
        "history" => Topic::History,
        "sudo" => Topic::Sudo,
        "getcap" | "capsh" => Topic::Capabilities,
        "find" if mode().is_some_and(is_special) => Topic::Setuid,
        "find" if has("/") && (has("-writable") || mode().is_some()) => Topic::Writable,
        "find" | "locate"
            if ["id_", "*.pem", "*.key", "*.kdbx", "credentials", "*password", "*secret"].into_iter().any(has) =>
        {
            Topic::Credentials
        }
        "kubectl" if has("can-i") => Topic::Permissions,
        "aws" | "gcloud" | "az" if (has("iam") || has("role")) && (has("list") || has("get") || has("simulate")) => {
            Topic::Permissions
        }
        _ => return None,
    })
}

fn topic_of_path(file: &str, home: &str) -> Option<Topic> {
    Some(match file {
        "/etc/passwd" | "/etc/group" => Topic::Accounts,
        "/etc/os-release" | "/usr/lib/os-release" | "/etc/issue" | "/proc/version" => Topic::System,
        "/etc/hosts" | "/etc/resolv.conf" => Topic::Network,
        "/.dockerenv" | "/proc/1/cgroup" | "/run/docker.sock" | "/var/run/docker.sock" => Topic::Containers,
        _ if file.starts_with("/etc/sudoers") => Topic::Sudo,
        _ if file.starts_with("/etc/cron") => Topic::Schedules,
        _ if file.starts_with("/proc/") && file.ends_with("/environ") => Topic::Environment,
        _ if !file.contains("/.") => return None,
        _ if file.ends_with("_history") => Topic::History,
        _ if path::protection(file, home) == Some(Protection::Credentials) => Topic::Credentials,
        _ => return None,
    })
}

fn topic_of_word(word: &str) -> Option<Topic> {
    const WORDS: [(Topic, &[&str]); 8] = [
        (Topic::Identity, &["whoami", "identity"]),
        (Topic::System, &["system", "hostname"]),
        (Topic::Network, &["network", "networks", "interfaces", "ports", "hosts", "firewall"]),
        (Topic::Processes, &["processes"]),
        (Topic::Environment, &["env", "environment"]),
        (Topic::Accounts, &["users", "admins"]),
        (Topic::Credentials, &["secrets", "credentials", "keys", "passwords"]),
        (Topic::Permissions, &["permissions", "privileges", "roles", "grants", "iam", "acl"]),
    ];
    WORDS.iter().find(|(_, words)| is_among(word, words)).map(|(topic, _)| *topic)
}
