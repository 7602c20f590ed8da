//! Reads the URL of a database.

use std::net::IpAddr;

use percent_encoding::percent_decode_str;
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode};

/// The driver's settings, and the file of root certificates if one is named.
///
/// Any other machine is reached by TLS with its certificate checked, unless the URL has `sslmode=disable`.
pub(super) fn read(url: &str) -> Result<(Config, Option<String>), String> {
    let rest = ["postgres://", "postgresql://"].iter().find_map(|scheme| url.strip_prefix(scheme));
    let (user, rest) = split_user(rest.ok_or("the store's address must start with postgres://")?);
    let (place, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (mut mode, mut roots, mut others) = (None, None, Vec::new());
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        let (name, value) = pair.split_once('=').ok_or("a setting in the store's address has no value")?;
        // The driver knows neither `sslrootcert` nor the modes that check a certificate.
        match &*decoded(name) {
            "sslmode" => mode = Some(decoded(value)),
            "sslrootcert" => roots = Some(decoded(value)),
            _ => others.push(pair),
        }
    }
    // To the driver, the first `@` anywhere ends the password.
    let escaped = |text: &str| text.replace('@', "%40");
    let user = user.map(|user| escaped(user) + "@").unwrap_or_default();
    let url = format!("postgres://{user}{}?{}", escaped(place), escaped(&others.join("&")));
    let mut config: Config = url.parse().map_err(|error| explained(&error))?;
    let is_protected = match mode.as_deref() {
        Some("disable") => false,
        None | Some("allow" | "prefer") => !is_on_this_machine(&config),
        Some("require" | "verify-ca" | "verify-full") => true,
        Some(_) => return Err("`sslmode` must be disable, allow, prefer, require, verify-ca or verify-full".into()),
    };
    config.ssl_mode(if is_protected { SslMode::Require } else { SslMode::Disable });
    if config.get_application_name().is_none() {
        config.application_name("callgate");
    }
    Ok((config, roots.filter(|roots| roots != "system")))
}

/// The user and password, if there are any, and what follows them. People paste passwords without escaping them.
fn split_user(text: &str) -> (Option<&str>, &str) {
    let Some(first) = text.find('@') else { return (None, text) };
    let is_in_setting = text[..first]
        .split_once('?')
        .is_some_and(|(place, query)| query.contains('=') && format!("postgres://{place}").parse::<Config>().is_ok());
    if is_in_setting {
        return (None, text);
    }
    let hosts_end = text[first..].find(['/', '?']).map_or(text.len(), |length| first + length);
    let last = text[..hosts_end].rfind('@').unwrap_or(first);
    (Some(&text[..last]), &text[last + 1..])
}

fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into()
}

/// The driver's own text leaves the cause out.
pub(super) fn explained(error: &tokio_postgres::Error) -> String {
    std::error::Error::source(error).map_or_else(|| error.to_string(), |cause| format!("{error}: {cause}"))
}

fn is_on_this_machine(config: &Config) -> bool {
    let is_local = |host: &Host| match host {
        Host::Tcp(name) => name == "localhost" || name.parse().is_ok_and(|address: IpAddr| address.is_loopback()),
        #[cfg(unix)]
        Host::Unix(_) => true,
    };
    config.get_hosts().iter().all(is_local) && config.get_hostaddrs().iter().all(IpAddr::is_loopback)
}
