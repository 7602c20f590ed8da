//! Holds secrets that leave in arguments.

use callgate_detect::content::{self, CREDENTIAL, Secret};
use callgate_policy::{Effect, Role, Tier, Verdict};
use serde_json::Value;
use url::{Host, Url};

use crate::reach::Reach;
use crate::{Case, Finding, Rule};

pub(super) static LEAVING: Rule = Rule {
    name: "secrets.outgoing",
    verdict: Verdict::Ask,
    summary: "A call would send a token, a private key or a credential to someone else, plainly or encoded.",
    rationale: "A secret that has left cannot be called back. These pass: writing a local file, signing in with a \
                credential argument, a token on its way to its own issuer, and a secret that the user typed.",
};

/// Labels under which issuers serve their customers' own content, so that such a host may be anyone's.
const RENTED: &[&str] = &["s3", "storage", "execute-api", "compute", "elb", "oss", "cos"];

/// Holds secrets that leave in arguments.
pub fn check_outgoing(case: &Case<'_>, reach: &Reach, findings: &mut Vec<Finding>) {
    let profile = &case.call.tool.profile;
    let sends = profile.tier == Tier::ReadExternal
        || matches!(profile.effect, Effect::Send | Effect::Pay | Effect::Grant)
        || !reach.contacts.is_empty();
    // A record that is no local file is kept by a service, where others may read it.
    let stores = matches!(profile.effect, Effect::Create | Effect::Modify) && reach.files.is_empty();
    if !sends && !stores {
        return;
    }
    let leaves = case.arguments.iter().filter_map(|leaf| Some((leaf.value.as_str()?, Some(leaf.role))));
    let mut names = Vec::new();
    collect_names(case.call.arguments, &mut names);
    let mut route = None;
    for (text, role) in leaves.chain(names.into_iter().map(|name| (name, None))) {
        for secret in content::scan(text).secrets.iter().filter(|secret| sends || secret.kind != CREDENTIAL) {
            let route = route.get_or_insert_with(|| Route::of(reach));
            if !route.is_meant_for(secret, text, role)
                && !case.conversation.flow.vouches_for(case.key, &text[secret.span.clone()])
            {
                findings.push(route.finding(secret.kind, &case.call.tool.server));
                return;
            }
        }
    }
}

/// The keys that are long enough to hold a secret. Reading the message has bounded the depth.
fn collect_names<'a>(value: &'a Value, names: &mut Vec<&'a str>) {
    match value {
        Value::Object(members) => {
            names.extend(members.keys().map(String::as_str).filter(|name| name.len() >= 16));
            members.values().for_each(|member| collect_names(member, names));
        }
        Value::Array(items) => items.iter().for_each(|item| collect_names(item, names)),
        _ => {}
    }
}

/// Where a call's arguments go.
struct Route {
    /// The hosts outside this machine, each once. An address that cannot be read counts as the empty host.
    hosts: Vec<String>,
    /// The call names addresses, and all are on this machine.
    is_local: bool,
}

impl Route {
    fn of(reach: &Reach) -> Self {
        let host_of = |address: &str| {
            let url =
                if address.contains("://") { Url::parse(address) } else { Url::parse(&format!("https://{address}")) };
            url.ok().and_then(|url| Host::parse(url.host_str()?).ok())
        };
        let outside = reach.contacts.iter().filter_map(|contact| match host_of(&contact.address) {
            Some(Host::Domain(name)) if name == "localhost" => None,
            Some(Host::Ipv4(address)) if address.is_loopback() => None,
            Some(Host::Ipv6(address)) if address.is_loopback() => None,
            host => Some(host.map(|host| host.to_string()).unwrap_or_default()),
        });
        let mut hosts: Vec<String> = outside.collect();
        hosts.sort_unstable();
        hosts.dedup();
        Self { is_local: hosts.is_empty() && !reach.contacts.is_empty(), hosts }
    }

    /// Whether `secret`, which is part of `text`, is doing its job.
    fn is_meant_for(&self, secret: &Secret, text: &str, role: Option<Role>) -> bool {
        // A link to this machine in a message does not make the message local.
        let steers = matches!(role, Some(Role::Credential | Role::Destination | Role::Command | Role::Code));
        let has_issuer = content::issuer_domains(secret.kind).next().is_some();
        let signs_in = role == Some(Role::Credential) && (self.hosts.is_empty() || !has_issuer);
        let is_url_password = secret.kind == CREDENTIAL && text[secret.span.end..].starts_with('@');
        let goes_home = !self.hosts.is_empty() && self.hosts.iter().all(|host| is_issuer(host, secret.kind));
        signs_in || steers && (self.is_local || goes_home || is_url_password && self.hosts.len() <= 1)
    }

    fn finding(&self, kind: &str, server: &str) -> Finding {
        let host = self.hosts.iter().find(|host| !host.is_empty() && !is_issuer(host, kind));
        // The secret may be a label of the host name, where it has lost its letter case and can no longer be masked.
        let host = host.map(|host| {
            host.split('.').map(|label| if label.len() >= 20 { "*" } else { label }).collect::<Vec<_>>().join(".")
        });
        let place = host.clone().unwrap_or_else(|| format!("the service behind {server:?}"));
        let finding = LEAVING.finding(format!("The call would send a secret ({kind}) to {place}."));
        finding.about(host.unwrap_or_else(|| kind.into()))
    }
}

fn is_issuer(host: &str, kind: &str) -> bool {
    let is_rented = |label: &str| {
        RENTED.iter().any(|word| label.strip_prefix(word).is_some_and(|rest| rest.is_empty() || rest.starts_with('-')))
    };
    content::issuer_domains(kind)
        .filter_map(|domain| host.strip_suffix(domain))
        .any(|labels| (labels.is_empty() || labels.ends_with('.')) && !labels.split('.').any(is_rented))
}
