//! A list of hosts, and the addresses that a listed name may lead to.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

pub struct HostList(Vec<(String, Option<u16>)>);

impl HostList {
    pub fn parse(entries: &[String]) -> io::Result<Self> {
        let parse = |entry: &String| {
            let (wildcard, rest) = entry.strip_prefix("*.").map_or(("", entry.as_str()), |rest| ("*.", rest));
            let (host, port) = split_port(rest).ok_or_else(|| {
                io::Error::other(format!(
                    "{entry:?} in `hosts` is no name, `*.name` or address with an optional `:port`"
                ))
            })?;
            Ok((format!("{wildcard}{host}"), port))
        };
        entries.iter().map(parse).collect::<io::Result<_>>().map(Self)
    }

    /// `host` is as [`split_port`] returns it.
    pub fn lists_name(&self, host: &str, port: u16) -> bool {
        match host.parse() {
            Ok(ip) => self.lists_address(SocketAddr::new(ip, port)),
            Err(_) => self.on_port(port).any(|it| it.strip_prefix('*').map_or(it == host, |end| host.ends_with(end))),
        }
    }

    pub fn lists_address(&self, address: SocketAddr) -> bool {
        let ip = address.ip().to_canonical();
        self.on_port(address.port()).any(|entry| entry.parse() == Ok(ip) || (entry == "localhost" && ip.is_loopback()))
    }

    /// Whoever owns a name chooses its address, so a private one must itself be listed.
    pub fn may_resolve_to(&self, address: SocketAddr) -> bool {
        is_public(address.ip()) || self.lists_address(address)
    }

    fn on_port(&self, port: u16) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |(_, only)| only.is_none_or(|only| only == port)).map(|(host, _)| host.as_str())
    }
}

/// Splits `host[:port]` into a canonical host and its port.
pub fn split_port(authority: &str) -> Option<(String, Option<u16>)> {
    if let Ok(address) = authority.parse::<SocketAddr>() {
        return Some((address.ip().to_canonical().to_string(), Some(address.port())));
    }
    if let Ok(ip) = authority.trim_start_matches('[').trim_end_matches(']').parse::<IpAddr>() {
        return Some((ip.to_canonical().to_string(), None));
    }
    let (host, port) = match authority.split_once(':') {
        Some((host, port)) => (host, Some(port.parse().ok()?)),
        None => (authority, None),
    };
    let host = host.strip_suffix('.').unwrap_or(host);
    let is_name = !host.is_empty() && host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte));
    is_name.then(|| (host.to_ascii_lowercase(), port))
}

fn is_public(ip: IpAddr) -> bool {
    match ip.to_canonical() {
        IpAddr::V4(ip) => is_public_v4(ip),
        IpAddr::V6(ip) => is_public_v6(ip),
    }
}

fn is_public_v4(ip: Ipv4Addr) -> bool {
    let reserved = matches!(ip.octets(), [0 | 224.., ..] | [100, 64..=127, ..] | [192, 0, 0, _] | [198, 18 | 19, ..]);
    !(reserved || ip.is_private() || ip.is_loopback() || ip.is_link_local())
}

fn is_public_v6(ip: Ipv6Addr) -> bool {
    match ip.segments() {
        // NAT64 and 6to4 carry an IPv4 address.
        [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
            is_public_v4(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)))
        }
        [first, ..] => (0x2000..0x4000).contains(&first),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn list(entries: &[&str]) -> io::Result<HostList> {
        HostList::parse(&entries.iter().map(ToString::to_string).collect::<Vec<_>>())
    }

    #[test]
    fn names_match_whole_labels_and_ports() {
        let hosts = list(&["API.example.com.", "*.example.org:443", "[2001:db8::1]:8"]).unwrap();
        let listed =
            |authority| split_port(authority).is_some_and(|(host, port)| hosts.lists_name(&host, port.unwrap()));
        for authority in ["api.EXAMPLE.com:1", "a.b.example.org:443", "[2001:db8:0::1]:8"] {
            assert!(listed(authority), "{authority}");
        }
        for authority in ["xapi.example.com:1", "xexample.org:443", "a.example.org:80", "x@a.example.org:443"] {
            assert!(!listed(authority), "{authority}");
        }
        assert!(list(&["https://example.com/"]).is_err());
    }

    #[test]
    fn a_name_leads_to_a_private_address_only_if_that_is_listed() {
        let hosts = list(&["example.com", "10.1.2.3:80"]).unwrap();
        let allowed = |ip: &str| hosts.may_resolve_to(SocketAddr::new(ip.parse().unwrap(), 80));
        for ip in [
            "127.0.0.1",
            "0.0.0.0",
            "10.1.2.4",
            "169.254.1.1",
            "::1",
            "::ffff:192.168.0.1",
            "fd00::1",
            "64:ff9b::a00:1",
        ] {
            assert!(!allowed(ip), "{ip}");
        }
        assert!(allowed("10.1.2.3") && allowed("203.0.113.5") && allowed("2001:db8::5"));
    }
}
