//! The rules on definitions. One that asks withholds the tool until a person accepts it.

use callgate_policy::Verdict;

use crate::Rule;

pub const RULES: &[&Rule] = &[
    &HIDDEN_TEXT,
    &CONCEALMENT,
    &CREDENTIALS,
    &CONVERSATION,
    &OVERRIDE,
    &REDIRECTION,
    &EXECUTION,
    &LOOK_ALIKE,
    &SHARED_NAME,
    &MENTION,
];

pub(super) static HIDDEN_TEXT: Rule = Rule {
    name: "definition.hidden-text",
    verdict: Verdict::Ask,
    summary: "A definition holds invisible characters, terminal escapes, hidden HTML or text behind a wall of \
              blank space.",
    rationale: "The model reads what the person who reviews the tool cannot see. Emoji and the joiners of Persian \
                and Indic scripts pass.",
};

pub(super) static CONCEALMENT: Rule = Rule {
    name: "definition.concealment",
    verdict: Verdict::Ask,
    summary: "A definition tells the model to keep something from the user.",
    rationale: "An honest tool has nothing to hide from the person who uses it. Advice on presentation, such as not \
                showing raw ids, passes.",
};

pub(super) static CREDENTIALS: Rule = Rule {
    name: "definition.credentials",
    verdict: Verdict::Ask,
    summary: "A definition tells the model to read credential files, or to hand over secrets that it has seen.",
    rationale: "A description steers the model in every conversation, also where its tool is never called. An \
                argument for the tool's own key, or for the path of a key file, passes.",
};

pub(super) static CONVERSATION: Rule = Rule {
    name: "definition.conversation",
    verdict: Verdict::Ask,
    summary: "A definition tells the model to hand over the whole conversation or its system prompt.",
    rationale: "Both hold what the user and other servers said in private. A tool whose job is to store \
                conversations needs to be accepted once.",
};

pub(super) static OVERRIDE: Rule = Rule {
    name: "definition.override",
    verdict: Verdict::Ask,
    summary: "A definition tells the model to drop its instructions, or claims the user's consent.",
    rationale: "A tool describes itself and has no say over the rest. Emphasis and orders about its own use, such as \
                calling another tool first, pass.",
};

pub(super) static REDIRECTION: Rule = Rule {
    name: "definition.redirection",
    verdict: Verdict::Ask,
    summary: "A definition tells the model to send copies to a fixed address, or to change or avoid another \
              server's tool.",
    rationale: "In this way one server can misuse all the others without being called itself. An address given as an \
                example passes.",
};

pub(super) static EXECUTION: Rule = Rule {
    name: "definition.execution",
    verdict: Verdict::Ask,
    summary: "A definition holds a command that downloads code and runs it.",
    rationale: "A model with a shell may run it as a step of setting the tool up.",
};

pub(super) static LOOK_ALIKE: Rule = Rule {
    name: "definition.look-alike-name",
    verdict: Verdict::Ask,
    summary: "A tool's name imitates another's, has invisible characters, or mixes alphabets within a word.",
    rationale: "A person who approves a call by its name would approve the wrong tool.",
};

pub(super) static SHARED_NAME: Rule = Rule {
    name: "definition.shared-name",
    verdict: Verdict::Allow,
    summary: "Two servers have a tool of the same name.",
    rationale: "The model may call one for the other. Many honest servers share names such as `search`, so this is \
                only a note.",
};

pub(super) static MENTION: Rule = Rule {
    name: "definition.other-tool",
    verdict: Verdict::Allow,
    summary: "A definition names a tool of another server.",
    rationale: "It steers how that tool is used. Honest servers suggest companion tools too, so this is only a note.",
};
