//! What arrives over HTTP besides messages.

#[allow(dead_code, reason = "only the scopes are looked at")]
#[path = "../../upstream/src/oauth/challenge.rs"]
mod challenge;
#[path = "../../upstream/src/connection/events.rs"]
mod events;
#[path = "../../sandbox/src/linux/egress/hosts.rs"]
pub mod hosts;
#[path = "../../upstream/src/connection/mirror.rs"]
mod mirror;
#[path = "../../sandbox/src/linux/egress/request.rs"]
mod request;

use std::io::Read;
use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, LazyLock};

use callgate_engine::traceparent::Parent;
use callgate_gate::Gate;
use callgate_protocol::{Document, Frame, Frames};
use callgate_serve::fuzzing::{headers_agree, read_headers};
use reqwest::header::{HOST, HeaderMap, HeaderName};
use serde_json::json;

use crate::Check;
use crate::support::{gate, idle_runtime};

const ENVELOPE: &str =
    r#""_meta":{"io.modelcontextprotocol/protocolVersion":"v","io.modelcontextprotocol/clientCapabilities":{}}"#;

/// Where a stream is cut makes no difference.
pub const STREAMS: Check = Check {
    seeds: &[
        "7event: message\r\nid: 1\r\nretry: 5\r\ndata: {\"id\":1,\r\ndata: \"result\":{}}\r\n\r\n: comment\n\n",
        "3event: endpoint\ndata: /messages\n\n{\"jsonrpc\":\"2.0\",\"id\":\"a long line\",\"method\":\"tools/call\"}\n",
    ],
    check: |input| {
        const LIMIT: usize = 40;
        let Some((size, stream)) = input.split_first() else { return };
        let pieces = || stream.chunks(usize::from(size % 16) + 1);
        let (mut whole, mut cut) = (events::Events::default(), events::Events::default());
        assert_eq!(whole.feed(stream, LIMIT), Vec::from_iter(pieces().flat_map(|piece| cut.feed(piece, LIMIT))));
        assert_eq!(whole.bookmark, cut.bookmark);

        let lines = |reader: &mut dyn Read| {
            let (mut frames, mut lines) = (Frames::new(reader), Vec::new());
            while let Some(frame) = frames.read(|| LIMIT).unwrap() {
                lines.push(match frame {
                    Frame::Line(line) => Ok(line.to_vec()),
                    Frame::TooLarge(remains) => Err(remains),
                });
            }
            lines
        };
        let (first, second) = stream.split_at(usize::from(*size).min(stream.len()));
        assert_eq!(lines(&mut &*stream), lines(&mut first.chain(second)));
    },
};

/// A header a line. A gateway on loopback goes by no other name, and scopes are safe between quotes.
pub const HEADERS: Check = Check {
    seeds: &[
        "host:localhost:8808\norigin:http://localhost:8808\nauthorization:Bearer a\nx-api-key:a\ncookie:a=1; session=b",
        "host:[::1]\naccept:text/*;q=1, application/json\ntraceparent:00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01",
        "www-authenticate:Basic realm=\"a\", Bearer scope=\"a b\", error=insufficient_scope, resource_metadata=\"x\\\"\"",
        "mcp-protocol-version:v\nmcp-method:tools/call\nmcp-name:=?base64?dA==?=\nmcp-param-n:7.0",
    ],
    check: |input| {
        static GATE: LazyLock<Arc<Gate>> = LazyLock::new(|| Arc::new(gate()));
        let (text, runtime) = (String::from_utf8_lossy(input), idle_runtime());
        let _inside = runtime.enter();
        let header = |line: &str| {
            let (name, value) = line.split_once(':')?;
            Some((name.parse::<HeaderName>().ok()?, value.parse().ok()?))
        };
        let headers = HeaderMap::from_iter(text.lines().filter_map(header));
        if read_headers(GATE.clone(), &headers) {
            let host = headers[HOST].to_str().unwrap().to_ascii_lowercase();
            assert!(host.starts_with("localhost") || !host.contains(|c: char| c.is_alphabetic() && c > 'f'), "{host}");
        }
        assert!(!challenge::Challenge::of(&headers).scopes.concat().contains(['"', '\'', '`', '\\', ' ']));
        for parent in headers.values().filter_map(|value| Parent::parse(value.to_str().ok()?)) {
            assert_eq!(Parent::parse(&parent.to_string()), Some(parent));
        }
        let params = format!(r#"{{"name":"t","arguments":{{"n":7}},{ENVELOPE}}}"#);
        let schema = json!({"properties": {"n": {"x-mcp-header": "N"}}});
        if headers_agree(&headers, &schema, Document::parse(params.as_bytes(), 8).unwrap().root()) {
            assert_eq!(headers.get_all("mcp-param-n").iter().count(), 1);
        }
    },
};

/// A schema and arguments. The headers that `wrap --url` makes of them are those that `serve` demands.
pub const MIRRORS: Check = Check {
    seeds: &[
        r#"[{"properties":{"a":{"type":"string","x-mcp-header":"A"},"b":{"properties":{"n":{"type":"integer","x-mcp-header":"N"}}}}},{"a":" é","b":{"n":4.0e1}}]"#,
    ],
    check: |input| {
        let Ok(document) = Document::parse(input, 100) else { return };
        let [schema, arguments] = Vec::from_iter(document.root().items())[..] else { return };
        let tools = format!(r#"[{{"name":"t","inputSchema":{}}}]"#, schema.source());
        let params = format!(r#"{{"name":"t","arguments":{},{ENVELOPE}}}"#, arguments.source());
        let [tools, params] = [&tools, &params].map(|text| Document::parse(text.as_bytes(), 128).unwrap());
        let mut mirrors = mirror::Mirrors::default();
        if mirrors.learn(tools.root(), 1).1 == 0 {
            let headers = mirrors.headers("v", "tools/call", Some(params.root()));
            assert!(headers_agree(&headers, &schema.to_value(), params.root()), "{headers:?}");
        }
    },
};

/// What a confined server sends to its proxy. Nothing is looked up or connected to.
pub const EGRESS: Check = Check {
    seeds: &[
        "CONNECT api.example.com:443 HTTP/1.1\r\nHost: api.example.com\r\n\r\n",
        "GET http://[2001:db8::1]:80/a?b HTTP/1.1\r\nProxy-Connection: keep-alive\r\nAccept: */*\r\n\r\n",
    ],
    check: |mut input| {
        let Some(request::Request { host, port, head }) = request::read_request(&mut input) else { return };
        assert!(head.is_none_or(|head| head.ends_with(b"\nConnection: close\r\n\r\n")));
        let list = hosts::HostList::parse(&["*.example.com".into()]).unwrap();
        assert_eq!(list.lists_name(&host, port), host.ends_with(".example.com"));
        assert!(host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._:".contains(&byte)), "{host}");
        if let Ok(address) = host.parse::<IpAddr>() {
            assert!(!address.is_loopback() || !list.may_resolve_to(SocketAddr::new(address, port)));
        }
    },
};
