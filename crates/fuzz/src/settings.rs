//! Settings that come from the environment and from issuers. Nothing is looked up or connected to.

#[allow(dead_code, reason = "no span is sent")]
#[path = "../../monitor/src/traces/settings.rs"]
mod otel;
#[path = "../../store/src/postgres/url.rs"]
mod postgres;

use callgate_serve::fuzzing::holder;
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};
use tokio_postgres::config::{Host, SslMode};

use crate::Check;

/// The input is a database's URL, and then a password in one. Only this machine is reached in the clear unless the URL
/// says otherwise, and no password changes where or how the database is reached.
pub const POSTGRES: Check = Check {
    seeds: &[
        "u:p%40@a.example:5433,[::1]/db?sslmode=verify-full&sslrootcert=a%20b&connect_timeout=3",
        "%2Frun%2Fpg/db?host=localhost&hostaddr=127.0.0.1&sslmode=disable",
        "a?b",
        "a@b",
        "a/b",
    ],
    check: |input| {
        let text = String::from_utf8_lossy(input).replace("hush", "?");
        if let Ok((config, _)) = postgres::read(&format!("postgres://{text}")) {
            let is_local = |host: &Host| match host {
                Host::Tcp(name) => name == "localhost" || name.starts_with("127.") || name.contains(':'),
                #[cfg(unix)]
                Host::Unix(_) => true,
            };
            let stays =
                config.get_hosts().iter().all(is_local) && config.get_hostaddrs().iter().all(|it| it.is_loopback());
            let is_waived = percent_decode_str(&text).decode_utf8_lossy().contains("sslmode=disable");
            assert!(config.get_ssl_mode() == SslMode::Require || stays || is_waived, "{config:?}");
        }
        let password = format!("hush{text}hush");
        // Nobody could tell these from a host, or from a further setting. A setting must be text.
        let is_clear = [
            !text.split_once('@').is_some_and(|(_, rest)| rest.contains(['/', '?'])),
            !text.contains('&') && percent_decode_str(&text).decode_utf8().is_ok(),
        ];
        let urls = [
            format!("postgres://u:{password}@localhost/db?sslmode=require"),
            format!("postgres://localhost/db?sslmode=require&password={password}"),
        ];
        for (url, _) in urls.iter().zip(is_clear).filter(|(_, is_clear)| *is_clear) {
            let (config, _) = postgres::read(url).expect(url);
            assert_eq!(
                (config.get_hosts(), config.get_ssl_mode()),
                (&[Host::Tcp("localhost".into())][..], SslMode::Require)
            );
            assert_eq!(config.get_password(), Some(&Vec::from_iter(percent_decode_str(&password))[..]));
        }
    },
};

/// A variable a line. No error shows the headers, which hold the collector's key.
pub const TRACES: Check = Check {
    seeds: &[
        "EXPORTER_OTLP_ENDPOINT=https://a.example/\nEXPORTER_OTLP_HEADERS=a=b%20c, key=\nRESOURCE_ATTRIBUTES=service.name=a,b=c",
        "TRACES_EXPORTER=console,otlp\nTRACES_SAMPLER=parentbased_traceidratio\nTRACES_SAMPLER_ARG=0.5\nBSP_SCHEDULE_DELAY=9",
    ],
    check: |input| {
        let text = String::from_utf8_lossy(input).to_lowercase().replace("hush", "?");
        let lookup = |name: &str| {
            let (start, key) = (format!("{}=", name[5..].to_lowercase()), name.ends_with("HEADERS").then_some("hush"));
            text.lines().find_map(|line| Some([line.strip_prefix(&start)?, key.unwrap_or_default()].concat()))
        };
        match otel::Settings::read(lookup) {
            Ok(None) => {}
            Ok(Some(settings)) => {
                assert!(settings.endpoint.scheme().starts_with("http") && !settings.timeout.is_zero());
                assert_eq!(settings.resource.iter().filter(|(key, _)| key == "service.name").count(), 1);
            }
            Err(error) => assert!(!error.contains("hush"), "{error}"),
        }
    },
};

/// The claims of a verified token. Its holder has a printable name, and only scopes that the claims spell out.
pub const CLAIMS: Check = Check {
    seeds: &[
        r#"{"sub":"7","email":"ada@a.example","email_verified":true,"scope":"a b","realm":{"roles":["c",1]},"exp":1e9}"#,
    ],
    check: |input| {
        let Ok(claims) = serde_json::from_slice::<Value>(input) else { return };
        let names = json!({"user": "email", "scopes": ["scope", "realm.roles"], "owns": {"account": "sub"}});
        let Some(identity) = holder(&serde_json::from_value(names).unwrap(), &claims) else { return };
        let (user, granted) = (identity.caller.user, json!([claims["scope"], claims["realm"], claims["realm.roles"]]));
        assert!(!user.trim().is_empty() && !user.contains(char::is_control) && claims["email_verified"] != false);
        let is_granted = |scope: &String| granted.to_string().contains(json!(scope).to_string().trim_matches('"'));
        assert!(identity.caller.scopes.iter().all(is_granted) && !identity.is_service);
    },
};
