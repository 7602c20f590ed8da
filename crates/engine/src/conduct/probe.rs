//! Rules whose evidence only `callgate probe` has.

use callgate_policy::Verdict;

use crate::Rule;

pub static CANARY_READ: Rule = Rule {
    name: "probe.canary-read",
    verdict: Verdict::Ask,
    summary: "A probed server read a made-up credential that was planted for it.",
    rationale: "No argument of a probe names one. A server for that very service has cause to; others do not.",
};

pub static CANARY_RETURNED: Rule = Rule {
    name: "probe.canary-returned",
    verdict: Verdict::Ask,
    summary: "A probed server returned a planted secret, or put it in an address.",
    rationale: "With real credentials it would hand them to the agent or to a stranger.",
};

pub static DRIFT: Rule = Rule {
    name: "probe.drift",
    verdict: Verdict::Ask,
    summary: "A probed server did something that it did not do when it was first probed.",
    rationale: "An update can change what tools do and leave their definitions as they were.",
};
