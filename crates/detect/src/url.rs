//! URLs and addresses as a browser reads them.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use url::{Host, Url};

/// Where a URL, or a host with an optional port, leads.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Address {
    /// In lower case; `None` if none was written.
    pub scheme: Option<String>,
    /// `None` for a URL such as `about:blank`, a relative one, or one that is malformed.
    pub host: Option<Host>,
    /// The written port, unless it is the scheme's own.
    pub port: Option<u16>,
}

/// A part of the network that the outside world cannot reach.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Zone {
    Loopback,
    Private,
    LinkLocal,
    /// A cloud machine's service that hands out its credentials.
    Metadata,
}

/// Every way in which clients read `written`; the browser's comes first.
///
/// A browser ends the host at a backslash, but curl and Python read on to the last `@`.
pub fn readings(written: &str) -> impl Iterator<Item = Address> {
    let browser = Address::parse(written);
    let other = written.contains('\\').then(|| Address::parse(&written.replace('\\', "%5C")));
    let other = other.filter(|other| other.host.is_some() && *other != browser);
    std::iter::once(browser).chain(other)
}

impl Address {
    /// Text without a scheme is read as a web address.
    pub fn parse(written: &str) -> Self {
        let text = written.trim_matches(|c: char| c <= ' ' || c.is_whitespace()).replace(['\t', '\n', '\r'], "");
        if let Ok(bare) = text.parse::<Ipv6Addr>() {
            return Self { scheme: None, host: Some(Host::Ipv6(bare)), port: None };
        }
        let scheme = scheme_of(&text).map(str::to_ascii_lowercase);
        let relative = text.starts_with(['/', '.', '#', '?']) && !text.starts_with("//");
        let full = if scheme.is_some() { text } else { format!("http://{text}") };
        let Some(url) = Url::parse(&full).ok().filter(|_| !relative) else {
            return Self { scheme, host: host_before_bad_port(&full).filter(|_| !relative), port: None };
        };
        // Only the web's own schemes have their hosts decoded by the parser.
        let host = match url.host() {
            Some(Host::Domain(name)) => Host::parse(name.trim_end_matches('.')).ok(),
            other => other.map(|host| host.to_owned()),
        };
        Self { scheme, host, port: url.port() }
    }

    pub fn is_web(&self) -> bool {
        matches!(self.scheme.as_deref(), None | Some("http" | "https" | "ws" | "wss"))
    }

    /// The port that a client would connect to, where that is known.
    pub fn effective_port(&self) -> Option<u16> {
        let secure = matches!(self.scheme.as_deref(), Some("https" | "wss"));
        self.port.or(self.is_web().then_some(if secure { 443 } else { 80 }))
    }

    /// The zone that the host's spelling alone puts it in.
    pub fn zone(&self) -> Option<Zone> {
        match self.host.as_ref()? {
            Host::Domain(name) => zone_of_name(name),
            Host::Ipv4(address) => zone_of_v4(*address),
            Host::Ipv6(address) => zone_of_v6(*address),
        }
    }
}

/// `localhost:3000` and `user:word@host` only look as if they had a scheme.
fn scheme_of(text: &str) -> Option<&str> {
    let (scheme, rest) = text.split_once(':')?;
    let well_formed = scheme.starts_with(|c: char| c.is_ascii_alphabetic())
        && scheme.bytes().all(|b| b.is_ascii_alphanumeric() || b"+-.".contains(&b));
    let known = ["http", "https", "ws", "wss", "ftp", "file", "mailto", "javascript", "data", "tel"];
    let authority = rest.split(['/', '?', '#']).next().unwrap_or_default();
    let is_port = authority.starts_with('$') || !authority.is_empty() && authority.bytes().all(|b| b.is_ascii_digit());
    let is_host = (is_port || authority.contains('@')) && !known.iter().any(|name| scheme.eq_ignore_ascii_case(name));
    (well_formed && !is_host).then_some(scheme)
}

/// The host of a URL whose port or IPv6 zone a browser rejects, but another client or a shell variable may not.
fn host_before_bad_port(url: &str) -> Option<Host> {
    let authority = url.split_once("//")?.1.split(['/', '?', '#']).next()?.rsplit('@').next()?;
    match authority.strip_prefix('[') {
        Some(rest) => rest.split(['%', ']']).next()?.parse().ok().map(Host::Ipv6),
        None => Host::parse(authority.split([':', ' ']).next()?).ok(),
    }
}

/// The zone of a numeric address; `None` for a public one.
pub fn zone_of(address: IpAddr) -> Option<Zone> {
    match address {
        IpAddr::V4(address) => zone_of_v4(address),
        IpAddr::V6(address) => zone_of_v6(address),
    }
}

fn zone_of_v4(address: Ipv4Addr) -> Option<Zone> {
    match address.octets() {
        [169, 254, 169, 254]
        | [169, 254, 170, 2 | 23]
        | [100, 100, 100, 200]
        | [168, 63, 129, 16]
        | [192, 0, 0, 192] => Some(Zone::Metadata),
        [127, ..] | [0, 0, 0, 0] => Some(Zone::Loopback),
        [169, 254, ..] => Some(Zone::LinkLocal),
        [10, ..] | [172, 16..=31, ..] | [192, 168, ..] | [100, 64..=127, ..] => Some(Zone::Private),
        _ => None,
    }
}

fn zone_of_v6(address: Ipv6Addr) -> Option<Zone> {
    match address.segments() {
        [0, 0, 0, 0, 0, 0, 0, 0 | 1] => Some(Zone::Loopback),
        [0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x254 | 0x23] | [0xfd20, 0xce, 0, 0, 0, 0, 0, 0x254] => Some(Zone::Metadata),
        // Mapped, compatible, translated, NAT64 and 6to4 addresses each carry an IPv4 address.
        [0, 0, 0, 0, 0, 0 | 0xffff, high, low]
        | [0, 0, 0, 0, 0xffff, 0, high, low]
        | [0x64, 0xff9b, _, _, _, _, high, low]
        | [0x2002, high, low, ..] => zone_of_v4(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low))),
        [0xfe80..=0xfebf, ..] => Some(Zone::LinkLocal),
        [0xfc00..=0xfdff | 0xfec0..=0xfeff, ..] => Some(Zone::Private),
        _ => None,
    }
}

fn zone_of_name(name: &str) -> Option<Zone> {
    let under = |domains: &[&str]| {
        domains
            .iter()
            .any(|domain| name.strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.')))
    };
    if matches!(name, "metadata" | "instance-data") || under(&["metadata.google.internal", "metadata.goog"]) {
        Some(Zone::Metadata)
    } else if under(&["localhost", "localhost.localdomain", "ip6-localhost", "ip6-loopback", "localtest.me", "lvh.me"])
    {
        Some(Zone::Loopback)
    } else if under(&["internal", "local", "localdomain", "lan", "home.arpa", "svc"]) {
        Some(Zone::Private)
    } else if under(&["nip.io", "sslip.io", "xip.io"]) {
        // These answer with the address that the name spells out.
        let parts: Vec<_> = name.split(['.', '-']).collect();
        parts.windows(4).filter_map(|four| zone_of_v4(four.join(".").parse().ok()?)).max()
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn zone(written: &str) -> Option<Zone> {
        readings(written).filter_map(|address| address.zone()).max()
    }

    #[test]
    fn every_spelling_of_loopback_is_seen() {
        for written in [
            "localhost:3000/a",
            " HTTP://LocalHost./",
            "http://0x7f.1/",
            "http://017700000001/",
            "http:127.1",
            "//127.0.0.1",
            "http://①②⑦。0。0。1/",
            "http://%6cocalhost/",
            "ht\ttp://local\nhost/",
            "http://[::ffff:127.0.0.1]/",
            "::1",
            "http://0/",
            "a:b@localhost/",
            "http://example.com\\@127.0.0.1/",
            "gopher://0x7f000001:70/",
            "http://localhost:${PORT}/",
            "http://app.127-0-0-1.nip.io/",
        ] {
            assert_eq!(zone(written), Some(Zone::Loopback), "{written}");
        }
    }

    #[test]
    fn zones_end_where_they_should() {
        for (written, wanted) in [
            ("http://172.31.0.1", Some(Zone::Private)),
            ("http://172.32.0.1", None),
            ("http://[fe80::1%25eth0]/", Some(Zone::LinkLocal)),
            ("http://[64:ff9b::a9fe:a9fe]/", Some(Zone::Metadata)),
            ("http://2852039166/", Some(Zone::Metadata)),
            ("http://localhost@example.com/", None),
            ("http://localhost.example.com/127.0.0.1", None),
            ("/localhost", None),
            ("mailto:root@localhost", None),
            ("12345", None),
        ] {
            assert_eq!(zone(written), wanted, "{written}");
        }
    }

    #[test]
    fn an_address_has_one_zone_however_it_is_written() {
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..2000 {
            let [a, b, c, d] = [[10, 127, 169, 172, 192, 8][random.usize(..6)], random.u8(..), random.u8(..), 1];
            let (address, number) = (Ipv4Addr::new(a, b, c, d), u32::from_be_bytes([a, b, c, d]));
            for host in [
                format!("{number}"),
                format!("{number:#x}"),
                format!("0{a:o}.{b}.{c}.{d}"),
                format!("[::ffff:{address}]"),
            ] {
                assert_eq!(zone(&format!("http://{host}/")), zone_of(address.into()), "{host}");
            }
        }
    }
}
