//! Rules whose evidence only the gate has: pins, and the secrets behind placeholders.

use callgate_policy::Verdict;

use crate::Rule;

pub const RULES: &[&Rule] = &[&DEFINITION_CHANGED, &LAUNCH_CHANGED, &WITHHELD, &MISPLACED];

pub static DEFINITION_CHANGED: Rule = Rule {
    name: "pin.definition-changed",
    verdict: Verdict::Ask,
    summary: "A tool's definition or a server's instructions differ from those pinned on first use.",
    rationale: "A server can behave until it is trusted and then rewrite what the model reads. The new text is \
                withheld until `callgate pin` has shown the difference and a person has accepted it.",
};

pub static LAUNCH_CHANGED: Rule = Rule {
    name: "pin.launch-changed",
    verdict: Verdict::Ask,
    summary: "A server is started by another program, package or version than the pinned one.",
    rationale: "A package update can change what tools do and leave every definition as it was. The server's tools \
                are withheld until a person accepts the upgrade with `callgate pin`.",
};

pub static WITHHELD: Rule = Rule {
    name: "pin.withheld",
    verdict: Verdict::Deny,
    summary: "The called tool is withheld.",
    rationale: "A client can call a tool that it remembers from an earlier list, so hiding it is not enough.",
};

pub static MISPLACED: Rule = Rule {
    name: "secret.misplaced",
    verdict: Verdict::Deny,
    summary: "A call holds the placeholder of a masked secret that did not come from where the call goes.",
    rationale: "A placeholder is restored only on its way back to the file, host or record that it came from. \
                Anywhere else, restoring it would leak the secret, and leaving it could overwrite the real one.",
};
