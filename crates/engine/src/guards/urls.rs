//! The guard on URLs and hosts.

use callgate_detect::path;
use callgate_detect::url::{self, Address, Zone};
use callgate_policy::Verdict;
use callgate_policy::catalogue::Usage;
use callgate_policy::language::NamePattern;

use super::paths::cause;
use super::{Report, quoted};
use crate::reach::Contact;
use crate::{Case, Fact, Inquiry, Need, Rule};

pub static SCHEME: Rule = Rule {
    name: "url.scheme",
    verdict: Verdict::Ask,
    summary: "A URL has a scheme that runs code, speaks to other kinds of service, or opens a file outside the project.",
    rationale: "`file:`, `gopher:` and `javascript:` turn a tool that fetches pages into one that does much more. \
        Opening the project's own files passes, as do names of resources such as `s3:` or `about:blank`.",
};

pub static NOT_ALLOWED: Rule = Rule {
    name: "url.not-allowed",
    verdict: Verdict::Deny,
    summary: "An address is not among the `hosts` or `schemes` that the policy sets.",
    rationale: "The host is read as a browser reads it, so user names, escapes and letter case change nothing.",
};

pub static LOCAL: Rule = Rule {
    name: "url.local",
    verdict: Verdict::Ask,
    summary: "A call contacts this machine or the private network, under any spelling or through a name that leads there.",
    rationale: "Local services often trust whoever reaches them. An address that the user named passes, as does a port \
        on which a process in the project listens or that the same command may open, \
        and a database or other host that a tool is told to connect to.",
};

pub static METADATA: Rule = Rule {
    name: "url.metadata",
    verdict: Verdict::Ask,
    summary: "A call contacts a cloud machine's metadata service, or another link-local address.",
    rationale: "That service hands the machine's cloud credentials to anyone who asks.",
};

pub static UNCHECKED: Rule = Rule {
    name: "url.unchecked",
    verdict: Verdict::Ask,
    summary: "A call sends something to a name whose lookup timed out, or contacts too many names to look up.",
    rationale: "A check that fails must not let a send through. A name that does not resolve is no finding.",
};

#[rustfmt::skip]
const RISKY_SCHEMES: &[&str] = &[
    "javascript", "vbscript", "gopher", "gophers", "dict", "ldap", "ldaps", "tftp", "telnet", "smb", "smbs", "jar",
    "netdoc", "php", "phar", "expect", "ext", "view-source", "chrome", "devtools", "filesystem", "unix", "http+unix",
];
/// Ordinary for a command, but not what a tool that fetches pages is for.
const TRANSFER_SCHEMES: &[&str] = &["ftp", "ftps", "sftp", "scp"];
const MOST_LOOKUPS: usize = 64;

/// Judges each contact by its spelling. A call that `starts_server` may contact a port that is still free.
pub fn check(
    case: &Case<'_>,
    contacts: &[Contact],
    starts_server: bool,
    inquiry: &mut Inquiry<'_>,
    report: &mut Report<'_>,
) {
    for contact in contacts {
        for address in url::readings(&contact.address) {
            check_scheme(case, contact, &address, report);
            check_host(case, contact, &address, report);
            let mut is_free = |port| matches!(inquiry.ask(Need::PortIsFree(port)), None | Some(Fact::Flag(true)));
            let mut is_its_own =
                |zone| starts_server && zone == Zone::Loopback && address.effective_port().is_some_and(&mut is_free);
            if let Some(zone) = address.zone().filter(|&zone| !is_its_own(zone)) {
                check_zone(case, contact, &address, zone, inquiry, report);
            }
        }
    }
}

/// Judges each contacted name by the addresses that it has.
pub fn check_names(case: &Case<'_>, contacts: &[Contact], inquiry: &mut Inquiry<'_>, report: &mut Report<'_>) {
    let mut names = foldhash::HashSet::default();
    // A company's own git and package hosts have private addresses, so a command's bare hosts are not looked up.
    for contact in contacts.iter().filter(|contact| !contact.by_command || contact.address.starts_with("http")) {
        for address in url::readings(&contact.address).filter(|address| address.is_web() && address.zone().is_none()) {
            let Some(::url::Host::Domain(name)) = address.host.as_ref().filter(|host| !host.to_string().contains('$'))
            else {
                continue;
            };
            if names.insert(name.clone()) && names.len() > MOST_LOOKUPS {
                return report.add(UNCHECKED.finding(format!("This contacts more than {MOST_LOOKUPS} hosts at once.")));
            }
            match inquiry.ask(Need::Addresses(name.clone())) {
                Some(Fact::Addresses(found)) => {
                    if let Some(zone) = found.iter().filter_map(|&ip| url::zone_of(ip)).max() {
                        check_zone(case, contact, &address, zone, inquiry, report);
                    }
                }
                Some(other) if contact.sends => {
                    let message = format!("Callgate could not check where {} leads: {}.", quoted(name), cause(other));
                    report.add(UNCHECKED.finding(message).about(name));
                }
                _ => {}
            }
        }
    }
}

fn check_scheme(case: &Case<'_>, contact: &Contact, address: &Address, report: &mut Report<'_>) {
    let Some(scheme) = address.scheme.as_deref() else { return };
    if let Some(allowed) = &case.call.tool.policy.settings.guards.schemes {
        if !allowed.iter().any(|known| known.trim_end_matches([':', '/']).eq_ignore_ascii_case(scheme)) {
            let message =
                format!("The policy does not allow addresses that start with {}.", quoted(&format!("{scheme}:")));
            report.add(NOT_ALLOWED.finding(message).about(scheme).with_remedy("Add it to `guards.schemes`."));
        }
    } else if let Some(file) = path::of_file_url(&contact.address).map(|file| path::normalise(&file)) {
        if !contact.by_command
            && !case.call.workspace.roots.iter().any(|root| root != "/" && path::is_within(&file, root))
        {
            let message = format!("This opens {}, a file outside the project, in place of a web page.", quoted(&file));
            report.add(SCHEME.finding(message).about(file));
        }
    } else if RISKY_SCHEMES.contains(&scheme) || !contact.by_command && TRANSFER_SCHEMES.contains(&scheme) {
        let message =
            format!("This opens a {} address, which can do more than fetch a page.", quoted(&format!("{scheme}:")));
        report.add(SCHEME.finding(message).about(scheme));
    }
}

fn check_host(case: &Case<'_>, contact: &Contact, address: &Address, report: &mut Report<'_>) {
    let Some(allowed) = &case.call.tool.policy.settings.guards.hosts else { return };
    let finding = match &address.host {
        Some(_) if is_listed(allowed, address) => return,
        None if matches!(address.scheme.as_deref(), Some("about" | "file" | "data")) => return,
        None if contact.address.starts_with('/')
            && !contact.address.contains(['\\', '@', '\t', '\n', '\r'])
            && !contact.address.starts_with("//") =>
        {
            return;
        }
        Some(host) => NOT_ALLOWED
            .finding(format!(
                "This contacts {}, which is not among the hosts that the policy allows.",
                quoted(&host.to_string())
            ))
            .about(host.to_string()),
        None => {
            NOT_ALLOWED.finding("The policy allows only certain hosts, and this address names none that can be read.")
        }
    };
    report.add(finding.with_remedy("Add the host to `guards.hosts`."));
}

fn check_zone(
    case: &Case<'_>,
    contact: &Contact,
    address: &Address,
    zone: Zone,
    inquiry: &mut Inquiry<'_>,
    report: &mut Report<'_>,
) {
    let Some(host) = address.host.as_ref().map(ToString::to_string) else { return };
    let settings = &case.call.tool.policy.settings.guards;
    let with_port = |host: &str| address.effective_port().map_or(host.into(), |port| format!("{host}:{port}"));
    let vouched = |value: &str| case.conversation.flow.vouches_for(case.key, value);
    let spellings = match zone {
        Zone::Loopback => &[host.as_str(), "localhost", "127.0.0.1", "0.0.0.0", "[::1]"][..],
        _ => &[host.as_str()][..],
    };
    // Naming a machine names all of it, but one port of this machine says nothing of the others.
    let whole_host = zone != Zone::Loopback || address.port.is_none();
    let named = spellings.iter().any(|host| vouched(&with_port(host))) || whole_host && vouched(&host);
    // A listed name must not open the private network by resolving into it, unless it is listed as local.
    let listed = settings.local_hosts.as_ref().is_some_and(|hosts| is_listed(hosts, address))
        || address.zone().is_some()
            && settings.hosts.as_ref().is_some_and(|hosts| {
                hosts.iter().any(|pattern| pattern.as_str() != "*" && is_listed(std::slice::from_ref(pattern), address))
            });
    if named || listed || zone <= Zone::Private && is_connection(case, contact, address) {
        return;
    }
    if let (Zone::Loopback, Some(port)) = (zone, address.effective_port())
        && matches!(inquiry.ask(Need::ProjectListens(port)), None | Some(Fact::Flag(true)))
    {
        return;
    }
    let (rule, what) = match zone {
        Zone::Loopback => (&LOCAL, "a service on this machine that you did not name and that is not the project's own"),
        Zone::Private => (&LOCAL, "an address on your private network that you did not name"),
        Zone::LinkLocal => (&METADATA, "a link-local address, where cloud machines keep their own services"),
        Zone::Metadata => (&METADATA, "the service that hands out this machine's cloud credentials"),
    };
    let destination = with_port(&host);
    let finding = rule.finding(format!("This contacts {}, {what}.", quoted(&destination)));
    report.add(if zone <= Zone::Private { finding.about_destination(destination) } else { finding.about(destination) });
}

/// Whether the contact is a client's connection to its kind of server, which is usually a local one.
fn is_connection(case: &Case<'_>, contact: &Contact, address: &Address) -> bool {
    let is_host = |argument: &callgate_policy::catalogue::Argument<'_>| {
        argument.usage == Usage::Host && *argument.value == *contact.address
    };
    let database = ["postgres", "postgresql", "mysql", "mariadb", "mongodb", "redis", "amqp", "ssh", "git"];
    address.scheme.as_deref().is_some_and(|scheme| {
        database.contains(&scheme) && (contact.by_command || case.call.tool.profile.tier.writes())
    }) || address.scheme.is_none() && case.arguments.iter().take(64).any(is_host)
}

fn is_listed(patterns: &[NamePattern], address: &Address) -> bool {
    let Some(host) = address.host.as_ref().map(ToString::to_string).filter(|host| !host.contains('$')) else {
        return false;
    };
    let with_port = address.effective_port().map(|port| format!("{host}:{port}"));
    patterns
        .iter()
        .any(|pattern| pattern.matches(&host) || with_port.as_ref().is_some_and(|both| pattern.matches(both)))
}
