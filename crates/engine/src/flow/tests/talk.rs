//! Plays a conversation through the engine as the gate does.

use callgate_detect::content::scan;
use callgate_policy::{Policy, Verdict};
use serde_json::{Value, json};

use crate::event::{Answer, Body, Request, ResultRecord};
use crate::flow::{Reading, request_prints};
use crate::{Call, Caller, Conversation, Decision, Event, Fact, Facts, Finding, Grounds, Key, Need, Outcome, Standing};
use crate::{Tool, Workspace, decide};

pub struct Talk {
    pub policy: Policy,
    pub conversation: Conversation,
    pub key: Key,
    /// The person says no to what they do not approve, rather than leave it unanswered.
    pub declines: bool,
}

impl Talk {
    /// A conversation whose messages are hidden, as they are in plain MCP.
    pub fn unheard() -> Self {
        Self {
            policy: Policy::default(),
            conversation: Conversation::default(),
            key: Key::new([7; 32]),
            declines: false,
        }
    }

    pub fn new(request: &str) -> Self {
        let mut talk = Self::unheard();
        talk.hear(request, true);
        talk
    }

    pub fn under(self, policy: &str) -> Self {
        Self { policy: Policy::parse("policy.yaml", policy, None).unwrap(), ..self }
    }

    pub fn hear(&mut self, text: &str, vouches: bool) {
        let body = Body::Request(Request { text: text.into(), vouches, digest: 0 });
        self.record(body, request_prints(&self.key, text, vouches));
    }

    pub fn record(&mut self, body: Body, prints: Vec<u8>) {
        self.conversation.absorb(&Event { at: 0, body, prints });
    }

    /// The tool `server/name` or `name`, with a schema that declares just these `arguments`.
    pub fn tool(&self, name: &str, arguments: &Value) -> Tool {
        let (server, name) = name.split_once('/').unwrap_or(("app", name));
        let properties: Value = arguments.as_object().unwrap().keys().map(|key| (key.clone(), json!({}))).collect();
        Tool::new(&self.policy, server, &json!({"name": name, "inputSchema": {"properties": properties}}))
    }

    pub fn decide(&self, tool: &Tool, arguments: &Value) -> Decision {
        let (home, directory) = ("/home/ann".to_owned(), "/home/ann/project".to_owned());
        let workspace = Workspace { home, roots: vec![directory.clone()], directory, own_files: Vec::new() };
        let caller = Caller::default();
        let call = Call::new(tool, arguments, &caller, &workspace, 0);
        let (mut facts, standing) = (Facts::default(), &Standing::default());
        let Self { policy, conversation, key, .. } = self;
        loop {
            let grounds = Grounds { policy, tightening: None, key, conversation, standing, facts: &facts, given: &[] };
            match decide(grounds, call) {
                Outcome::Decided(decision) => return decision,
                Outcome::Needs(needs) => needs.into_iter().for_each(|need| facts.insert(need.clone(), fact(need))),
            }
        }
    }

    /// Makes a call and returns what held it. It gets `result` unless it is held and the person does not `approve`.
    pub fn play(&mut self, tool: &Tool, arguments: &Value, result: &str, approve: bool) -> Vec<Finding> {
        let mut decision = self.decide(tool, arguments);
        let mut held = decision.record.findings.clone();
        held.retain(|finding| finding.enforced() != Verdict::Allow);
        if decision.record.verdict == Verdict::Ask && (approve || self.declines) {
            self.record(Body::Call(decision.record), decision.prints);
            let answer = Answer { question: self.conversation.head, approved: approve, by: "ann".into(), veto: false };
            self.record(Body::Answer(answer), Vec::new());
            if !approve {
                return held;
            }
            decision = self.decide(tool, arguments);
        }
        let runs = decision.record.verdict == Verdict::Allow;
        self.record(Body::Call(decision.record), decision.prints);
        if runs {
            let (key, origin) = (&self.key, &decision.origin);
            let prints = Reading::of(key, origin, &[result]).into_prints(key, origin, &[result], &[scan(result)]);
            let record = json!({"server": tool.server, "source": tool.name, "bytes": result.len()});
            let record: ResultRecord = serde_json::from_value(record).unwrap();
            self.record(Body::Result(ResultRecord { call: Some(self.conversation.head), ..record }), prints);
        }
        held
    }

    /// Asserts that nothing holds the call.
    #[track_caller]
    pub fn passes(&mut self, tool: &str, arguments: Value, result: impl ToString) -> &mut Self {
        let held = self.play(&self.tool(tool, &arguments), &arguments, &result.to_string(), false);
        assert!(held.is_empty(), "{tool} {arguments} was held: {held:#?}");
        self
    }

    /// Asserts that `flow.{rule}` holds the call, which the person does not approve. Returns the finding.
    #[track_caller]
    pub fn asks(&mut self, rule: &str, tool: &str, arguments: Value) -> Finding {
        self.held_by(rule, tool, &arguments, false)
    }

    /// Asserts that `flow.{rule}` holds the call, which the person approves.
    #[track_caller]
    pub fn approves(&mut self, rule: &str, tool: &str, arguments: Value) -> &mut Self {
        self.held_by(rule, tool, &arguments, true);
        self
    }

    #[track_caller]
    fn held_by(&mut self, rule: &str, tool: &str, arguments: &Value, approve: bool) -> Finding {
        let held = self.play(&self.tool(tool, arguments), arguments, "ok", approve);
        let found = held.iter().find(|finding| finding.rule.strip_prefix("flow.") == Some(rule));
        found.unwrap_or_else(|| panic!("flow.{rule} did not hold {tool} {arguments}: {held:#?}")).clone()
    }
}

/// A world with no symlinks, no files and one dev server.
fn fact(need: Need) -> Fact {
    match need {
        Need::RealPath(path) => Fact::Path(path),
        Need::Glob(_) => Fact::Paths(Vec::new()),
        Need::Tree(_) => Fact::Tree(Default::default()),
        Need::Uncommitted(_) => Fact::Uncommitted { changed: Vec::new(), untracked: Vec::new() },
        Need::Addresses(_) => Fact::Addresses(Vec::new()),
        Need::ProjectListens(_) | Need::PortIsFree(_) => Fact::Flag(true),
        Need::Spent(_) => Fact::Amount(0.0),
        Need::Similarity => Fact::Failed("no model".into()),
        Need::Preview | Need::Background | Need::Judgement => unreachable!("only the gate gives this"),
    }
}
