//! The file, and its entries for servers and tools.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_saphyr::Spanned;

use super::shapes::{OrVerdict, Partial, filled};
use super::{ArgumentPath, Budget, CallerEntry, Constraint, Cost, Entries, Example, Exception, List};
use super::{NamePattern, Override, Profile, Rate, Risk, Rule};
use crate::settings::general::{Approvals, Audit, Breaker, Limits};
use crate::settings::{
    Overlay, Settings, flow::Flow, guards::Guards, remote::Remote, results::Results, sandbox::Sandbox,
};
use crate::{Effect, Tier, Verdict};

/// Declares the keys that every level shares once, as `Scope`, and then each level with its own keys added.
/// Serde's `flatten` would lose line numbers and typos.
macro_rules! levels {
    (@scope { $($(#[$meta:meta])* $field:ident: $type:ty,)* }) => {
        /// What one entry says about the tools that it matches.
        #[derive(Debug, Default)]
        pub(crate) struct Scope {
            $(pub $field: $type,)*
            pub sandbox: Option<Sandbox>,
        }
    };
    (@level { $($(#[$meta:meta])* $field:ident: $type:ty,)* } $(#[$doc:meta])* $name:ident { $($own:tt)* }) => {
        #[derive(Debug, Default, Deserialize, JsonSchema)]
        $(#[$doc])*
        #[serde(default, deny_unknown_fields)]
        pub(crate) struct $name {
            $($(#[$meta])* $field: $type,)*
            $($own)*
        }

        impl $name {
            pub fn take_scope(&mut self, sandbox: Option<Sandbox>) -> Scope {
                Scope { $($field: std::mem::take(&mut self.$field),)* sandbox }
            }
        }
    };
    ($shared:tt $($(#[$doc:meta])* struct $name:ident $own:tt)*) => {
        levels!(@scope $shared);
        $(levels!(@level $shared $(#[$doc])* $name $own);)*
    };
}

levels! {
    {
        profile: Option<Profile>,
        tier: Option<Tier>,
        effect: Option<Effect>,
        risk: Option<Risk>,
        /// Labels for sensitive operations, such as `payments`, which rules can select.
        tags: Option<List<String>>,
        /// Skip scoring and the judge. Every rule still applies.
        fast_path: Option<bool>,
        /// The caller needs all of these scopes.
        scopes: Option<List<String>>,
        /// Only these users may call.
        #[serde(deserialize_with = "filled")]
        users: Option<List<super::ValuePattern>>,
        /// The caller needs all of these context flags.
        context: Option<List<String>>,
        /// A rule for every call here. The strictest rule wins, so a narrower entry cannot lift it.
        verdict: Option<Verdict>,
        /// The verdict on a call that no `allow`, `challenge` or `ask` rule matches.
        default: Option<Verdict>,
        /// Limits on arguments, by name or by a path such as `edits.*.path`.
        arguments: Entries<ArgumentPath, Constraint>,
        /// The most calls by one user, across conversations.
        rate: Option<List<Rate>>,
        budget: Option<Budget>,
        cost: Option<Cost>,
        /// Another verdict, or `shadow`, for rules by name.
        overrides: Entries<NamePattern, Override>,
        guards: Option<Guards>,
        flow: Option<Flow>,
        results: Option<Results>,
        remote: Option<Remote>,
    }

    /// A Callgate policy.
    #[schemars(title = "Callgate policy")]
    struct Document {
        pub sandbox: Option<Sandbox>,
        /// Entries for servers, by name or pattern.
        pub servers: Entries<NamePattern, OrVerdict<ServerEntry>>,
        /// Entries for the tools of any server, by name or pattern.
        pub tools: Entries<NamePattern, OrVerdict<ToolEntry>>,
        /// Your own rules, by name. Their order never matters.
        pub rules: Entries<String, Box<Rule>>,
        #[schemars(with = "Option<Vec<Exception>>")]
        pub exceptions: Option<Vec<Spanned<Exception>>>,
        pub caller: Option<CallerEntry>,
        pub limits: Partial<Limits>,
        pub audit: Partial<Audit>,
        pub approvals: Partial<Approvals>,
        pub breaker: Partial<Breaker>,
        pub auth: Partial<crate::settings::auth::Auth>,
        pub judge: Partial<crate::settings::judge::Judge>,
        pub monitor: Partial<crate::settings::monitor::Monitor>,
        pub serve: Partial<crate::settings::serve::Serve>,
        pub trust: Partial<crate::settings::trust::Trust>,
        /// Changes that apply only in the named environment.
        pub environments: Entries<String, Document>,
        /// Examples for `callgate policy test`, by name.
        pub tests: Entries<String, Example>,
    }

    /// What applies to the tools of a server.
    struct ServerEntry {
        pub sandbox: Option<Sandbox>,
        /// Entries for this server's tools, by name or pattern.
        pub tools: Entries<NamePattern, OrVerdict<ToolEntry>>,
    }

    /// What applies to a tool.
    struct ToolEntry {}
}

impl Scope {
    pub fn of_verdict(verdict: Verdict) -> Self {
        Self { verdict: Some(verdict), ..Self::default() }
    }

    /// Applies the same entry of a later layer, key by key.
    pub fn overlay(&mut self, later: Self) {
        overlay_set!(self, later: profile, tier, effect, risk, tags, fast_path, scopes, users, context);
        overlay_set!(self, later: verdict, default, rate, cost);
        if let Some(budget) = &later.budget {
            self.budget.get_or_insert_default().overlay(budget);
        }
        for (path, constraint) in later.arguments.0 {
            match self.arguments.0.iter_mut().find(|(own, _)| own.value == path.value) {
                Some((_, own)) => own.overlay(&constraint),
                None => self.arguments.0.push((path, constraint)),
            }
        }
        self.overrides.0.extend(later.overrides.0);
        overlay_section(&mut self.guards, later.guards);
        overlay_section(&mut self.flow, later.flow);
        overlay_section(&mut self.results, later.results);
        overlay_section(&mut self.remote, later.remote);
        overlay_section(&mut self.sandbox, later.sandbox);
    }

    pub fn apply_sections(&self, settings: &mut Settings) {
        self.guards.iter().for_each(|section| settings.guards.overlay(section));
        self.flow.iter().for_each(|section| settings.flow.overlay(section));
        self.results.iter().for_each(|section| settings.results.overlay(section));
        self.remote.iter().for_each(|section| settings.remote.overlay(section));
        self.sandbox.iter().for_each(|section| settings.sandbox.overlay(section));
    }
}

fn overlay_section<T: Overlay>(own: &mut Option<T>, later: Option<T>) {
    match (own.as_mut(), later) {
        (Some(own), Some(later)) => own.overlay(&later),
        (None, later) => *own = later,
        (Some(_), None) => {}
    }
}
