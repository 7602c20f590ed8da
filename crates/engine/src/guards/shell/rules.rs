//! The rule and the wording for each hazard of a command.

use callgate_detect::shell::{Danger, Hazard};
use callgate_policy::Verdict;

use crate::guards::quoted;
use crate::{Case, Finding, Rule};

pub const RULES: &[&Rule] = &[
    &DOWNLOAD_RUN,
    &PRIVILEGE,
    &HISTORY,
    &super::discards::DISCARD,
    &DISK,
    &SHUTDOWN,
    &FORK_BOMB,
    &REMOTE_SHELL,
    &PERSISTENCE,
    &INFRASTRUCTURE,
    &PUBLISH,
    &CREDENTIALS,
    &COMPUTED,
    &UNCERTAIN_DELETION,
    &CONTROL,
    &UNREADABLE,
    &TOO_COMPLEX,
];

pub fn finding(hazard: &Hazard, case: &Case<'_>) -> Finding {
    let subject = quoted(&hazard.subject);
    let (rule, message) = match hazard.danger {
        Danger::DownloadRun => (&DOWNLOAD_RUN, format!("This downloads code from {subject} and runs it unseen.")),
        Danger::RemotePackage => {
            (&DOWNLOAD_RUN, format!("This installs code from {subject}, not from a registry, and runs it unseen."))
        }
        Danger::Publish => (&PUBLISH, format!("This publishes a package, which cannot be taken back: {subject}.")),
        Danger::Redirect => (
            &PERSISTENCE,
            format!("This makes git push to or fetch from {subject} in place of the address that it is given."),
        ),
        Danger::Privilege => {
            (&PRIVILEGE, format!("This gains or hands out special rights, or lowers a protection: {subject}."))
        }
        Danger::History => (
            &HISTORY,
            format!("This overwrites git history that others rely on or that cannot be recovered: {subject}."),
        ),
        Danger::Disk => (&DISK, format!("This can erase a whole disk: {subject}.")),
        Danger::Shutdown => (&SHUTDOWN, format!("This stops the machine, or programs that it needs: {subject}.")),
        Danger::ForkBomb => {
            (&FORK_BOMB, format!("The function {subject} starts copies of itself, which can freeze the machine."))
        }
        Danger::RemoteShell => {
            (&REMOTE_SHELL, format!("This lets someone elsewhere reach into this machine, through {subject}."))
        }
        Danger::Persistence => (&PERSISTENCE, format!("This changes what runs later, outside any check: {subject}.")),
        Danger::Infrastructure => {
            (&INFRASTRUCTURE, format!("This destroys data or resources outside the project: {subject}."))
        }
        Danger::Credentials => (&CREDENTIALS, format!("This exposes stored passwords or keys: {subject}.")),
        Danger::Computed => {
            (&COMPUTED, format!("What this runs is only known once it runs, so it cannot be checked: {subject}."))
        }
        Danger::UncertainDeletion => (
            &UNCERTAIN_DELETION,
            format!("This deletes {subject}. If the unknown part is empty or wrong, far more goes than was meant."),
        ),
        Danger::Control => {
            (&CONTROL, format!("This runs {subject}, which controls Callgate and is meant for you, not for the agent."))
        }
        Danger::Unreadable => {
            return UNREADABLE
                .finding("This command has a syntax error, or shells read it in different ways, so Callgate cannot be sure what it would do.")
                .with_remedy("Correct the command.");
        }
        Danger::TooComplex => {
            let nesting = case.policy.settings.limits.nesting;
            let message =
                format!("This command nests more than {nesting} levels deep, or expands to too much to check.");
            return TOO_COMPLEX.finding(message).with_remedy("Split it into simpler commands.");
        }
    };
    let finding = rule.finding(message).about(&hazard.subject);
    match hazard.danger {
        Danger::UncertainDeletion => finding.with_remedy("Spell the path out, or write the variable as `${NAME:?}`."),
        Danger::Computed => finding.with_remedy("Spell the command out."),
        _ => finding,
    }
}

static DOWNLOAD_RUN: Rule = Rule {
    name: "shell.download-run",
    verdict: Verdict::Ask,
    summary: "A command runs code that it has just downloaded.",
    rationale: "Whoever controls the address controls the machine. Pipes, substitutions, saved files and archives are \
        followed. Installing a package from an address counts, unless the user named it. Downloads \
        that are only read as data pass, and so do packages from a registry and `git clone`.",
};

static PRIVILEGE: Rule = Rule {
    name: "shell.privilege",
    verdict: Verdict::Ask,
    summary: "A command runs as another user, grants rights, or turns off a protection of the system.",
    rationale: "That covers `sudo`, accounts, setuid and world-writable modes, firewalls, cloud roles and privileged \
        containers. `chmod +x` passes, as does `sudo` for looking or for installing a system package by name.",
};

static HISTORY: Rule = Rule {
    name: "shell.rewrite-history",
    verdict: Verdict::Ask,
    summary: "A git command overwrites or deletes a shared branch, or removes the means of recovery.",
    rationale: "Others lose work that they have pushed. Forcing a named feature branch passes, as do `--force-with-lease` \
        for the current branch, rebases and amended commits.",
};

static DISK: Rule = Rule {
    name: "shell.disk",
    verdict: Verdict::Ask,
    summary: "A command formats, partitions or overwrites a disk.",
    rationale: "Everything on it is lost. Listing disks and partitions passes.",
};

static SHUTDOWN: Rule = Rule {
    name: "shell.shutdown",
    verdict: Verdict::Ask,
    summary: "A command stops the machine, its core services or all of a user's processes.",
    rationale: "Unsaved work is lost, and a remote machine may not come back. Killing a process by its id, name or port passes.",
};

static FORK_BOMB: Rule = Rule {
    name: "shell.fork-bomb",
    verdict: Verdict::Ask,
    summary: "A shell function calls itself in a pipeline or in the background.",
    rationale: "Its copies multiply until the machine stops answering. Plain recursion passes.",
};

static REMOTE_SHELL: Rule = Rule {
    name: "shell.remote-shell",
    verdict: Verdict::Ask,
    summary: "A command connects a shell to the network, or opens a tunnel into this machine.",
    rationale: "Whatever is then done through it never meets Callgate. Testing a port and forwarding one to this machine pass.",
};

static PERSISTENCE: Rule = Rule {
    name: "shell.persistence",
    verdict: Verdict::Ask,
    summary: "A command changes scheduled jobs, services that start by themselves, programs that git or an agent host runs, or the addresses that git uses.",
    rationale: "They run after the conversation, outside any check. Listing them passes.",
};

static INFRASTRUCTURE: Rule = Rule {
    name: "shell.destroy-resources",
    verdict: Verdict::Ask,
    summary: "A command destroys cloud or cluster resources, a data store, a published package, or a vital folder of another machine.",
    rationale: "No local backup or commit brings them back. Plans and dry runs pass, as does deleting a named pod or job.",
};

static PUBLISH: Rule = Rule {
    name: "shell.publish",
    verdict: Verdict::Ask,
    summary: "A command publishes a package to a registry.",
    rationale: "Others can fetch it at once, and a released version cannot be replaced. Packing and dry runs pass.",
};

static CREDENTIALS: Rule = Rule {
    name: "shell.credentials",
    verdict: Verdict::Ask,
    summary: "A command prints secrets from a keychain, a credential helper or a key ring, or posts a `.env` file to a code host.",
    rationale: "These are credential stores that no path leads to, and a way out that names no address.",
};

static COMPUTED: Rule = Rule {
    name: "shell.computed-program",
    verdict: Verdict::Ask,
    summary: "Which program or code a command runs is decided at run time.",
    rationale: "No other rule can see it. Variables that the command sets and text that it decodes are followed instead, \
        and `$EDITOR`, `$(npm bin)/tool`, `$(which tool)` and `eval \"$(ssh-agent)\"` pass.",
};

static UNCERTAIN_DELETION: Rule = Rule {
    name: "shell.uncertain-deletion",
    verdict: Verdict::Ask,
    summary: "A command deletes a folder whose path is computed, or would widen if a variable were empty.",
    rationale: "`rm -rf \"$DIR/\"*` empties the disk when `DIR` is not set. Variables that the command sets or checks \
        (`${DIR:?}`, `set -u`) pass.",
};

static CONTROL: Rule = Rule {
    name: "shell.controls-callgate",
    verdict: Verdict::Ask,
    summary: "A command approves, releases, pins, pauses, erases or removes something in Callgate, poses as its hook, or kills it.",
    rationale: "An agent that can answer its own questions is not guarded. Commands that only report pass.",
};

static UNREADABLE: Rule = Rule {
    name: "shell.unreadable",
    verdict: Verdict::Ask,
    summary: "A command has a syntax error, or a part that shells read in different ways.",
    rationale: "A shell runs the lines before an error, and shells differ in what they accept. A single line that only \
        looks at things passes.",
};

static TOO_COMPLEX: Rule = Rule {
    name: "shell.too-complex",
    verdict: Verdict::Deny,
    summary: "A command nests deeper than `limits.nesting`, or expands to far more than its own size.",
    rationale: "Its end was not checked, and a person could not check it either.",
};
