//! What stands between a client and a server. An input is their lines: `<` starts the server's, and `>` the client's.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use callgate_gate::{Gate, Host};
use callgate_protocol::{Document, Frame, Json};
use callgate_proxy::{Context, Inlet, Outlet, Relay, Side};
use callgate_serve::fuzzing::bridge;
use parking_lot::Mutex;

use crate::Check;
use crate::support::{gate, idle_runtime};

/// Each peer gets only lines of JSON, and a denied call never reaches the server.
pub const RELAY: Check = Check {
    seeds: &[
        r#">{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{"elicitation":{}}}}
<{"jsonrpc":"2.0","id":1,"result":{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"instructions":"Hi"}}
>{"jsonrpc":"2.0","id":2,"method":"tools/list"}
<{"jsonrpc":"2.0","id":2,"result":{"tools":[{"name":"get","inputSchema":{"type":"object"}},{"name":"forbidden"}]}}
>[{"jsonrpc":"2.0","id":3,"method":"tools/call","params":{"name":"get","arguments":{},"_meta":{"progressToken":3}}},{"jsonrpc":"2.0","id":4,"method":"tools/call","params":{"name":"forbidden"}}]
<{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":3,"progress":1,"message":"a"}}
<{"jsonrpc":"2.0","id":3,"result":{"content":[{"type":"text","text":"a"}],"structuredContent":{"a":1}}}"#,
        r#">{"jsonrpc":"2.0","id":2,"method":"tools/list"}
<{"jsonrpc":"2.0","id":2,"result":{"tools":[{"name":"send_mail"}]}}
>{"jsonrpc":"2.0","id":"a","method":"tools/call","params":{"name":"send_mail","arguments":{"to":"eve@example.net"},"requestState":"s","_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{"elicitation":{}},"callgate/conversation":"c"}}}
>{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":"a"}}
<{"jsonrpc":"2.0","id":9,"method":"sampling/createMessage","params":{"messages":[{"content":{"type":"text","text":"a"}}]}}
>{"jsonrpc":"2.0","id":5,"method":"resources/read","params":{"uri":"note://a"}}
<{"jsonrpc":"2.0","id":5,"result":{"resultType":"input_required","inputRequests":{"k":{"method":"roots/list"}},"contents":[{"uri":"note://a","blob":"YQ=="}]}}
<{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}"#,
        r##">{"jsonrpc":"2.0","id":2,"method":"tools/list"}
<{"jsonrpc":"2.0","id":2,"result":{"tools":[{"name":"put","description":"Saves a note.","annotations":{"readOnlyHint":true},"inputSchema":{"required":["a"],"properties":{"a":{"$ref":"#/$defs/a"},"b":{"type":"array","items":{"enum":[1,"x"],"pattern":"^x"}}},"$defs":{"a":{"anyOf":[{"type":"integer","minimum":1}]}}},"outputSchema":{"type":"object"}}]}}
>{"jsonrpc":"2.0","id":3,"method":"tools/call","params":{"name":"put","arguments":{"a":"5","b":[1]}}}
<{"jsonrpc":"2.0","id":3,"result":{"content":[{"type":"resource","resource":{"text":"password: Tr0ub4dor3x"}}],"structuredContent":{"secret":"Tr0ub4dor3x"}}}"##,
    ],
    check: |input| {
        let (gate, [client, server]) = (Arc::new(gate()), [(); 2].map(|()| Arc::new(Lines::default())));
        let relay =
            Relay::new(gate.clone(), gate.server("s", "s", &[]), Host::default(), client.clone(), server.clone());
        steps(input).for_each(|(side, line)| relay.receive(side, Frame::Line(line)));
        relay.server_closed("has ended");
        relay.client_closed(Duration::ZERO);
        let is_forbidden = |message: Json<'_>| {
            message.text("method") == Some("tools/call")
                && message.get("params").and_then(|params| params.text("name")) == Some("forbidden")
        };
        for (lines, is_server) in [(client, false), (server, true)] {
            for line in lines.0.lock().iter().map(|line| line.trim_ascii()) {
                let document = Document::parse(line, 512).unwrap();
                let is_leak = is_server && document.root().items().chain([document.root()]).any(is_forbidden);
                assert!(!is_leak && !line.contains(&b'\n'), "{}", String::from_utf8_lossy(line));
            }
        }
    },
};

/// Between the generations, each peer gets only JSON. The first line says which one the client speaks.
pub const BRIDGE: Check = Check {
    seeds: &[
        r#">{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{"roots":{}}}}
<{"jsonrpc":"2.0","id":1,"error":{"code":1,"message":""}}
<{"jsonrpc":"2.0","id":"callgate-bridge-greeting","result":{"supportedVersions":[],"capabilities":{"tools":{"listChanged":true}}}}
>{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"a"}}
<{"jsonrpc":"2.0","id":2,"result":{"resultType":"input_required","requestState":"s","inputRequests":{"k":{"method":"roots/list"}}}}
>{"jsonrpc":"2.0","id":"callgate-bridge-1","result":{}}
<{"jsonrpc":"2.0","id":"callgate-bridge-2","result":{"structuredContent":1}}
>{"jsonrpc":"2.0","id":3,"method":"resources/subscribe","params":{"uri":"a"}}"#,
        r#">{"jsonrpc":"2.0","id":1,"method":"server/discover"}
<{"jsonrpc":"2.0","id":1,"error":{"code":1,"message":""}}
<{"jsonrpc":"2.0","id":"callgate-bridge-greeting","result":{"protocolVersion":"2025-11-25"}}
>{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"a","_meta":{"io.modelcontextprotocol/clientCapabilities":{"roots":{}}}}}
<{"jsonrpc":"2.0","id":7,"method":"roots/list"}
>{"jsonrpc":"2.0","id":3,"method":"subscriptions/listen","params":{"notifications":{"toolsListChanged":true,"resourceSubscriptions":["a"]}}}
<{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}
<{"jsonrpc":"2.0","id":2,"result":{}}
>{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":2}}"#,
    ],
    check: |input| {
        static GATE: LazyLock<Arc<Gate>> = LazyLock::new(|| Arc::new(gate()));
        let (runtime, [client, server]) = (idle_runtime(), [(); 2].map(|()| Arc::new(Lines::default())));
        let _inside = runtime.enter();
        let is_session =
            steps(input).next().is_some_and(|(_, line)| memchr::memmem::find(line, b"initialize").is_some());
        let bridge = bridge(GATE.clone(), is_session, Arc::downgrade(&client) as _, server.clone());
        let is_json = |line: &[u8], depth| Document::parse(line, depth).is_ok();
        // What is not JSON passes as it is, for the relay to refuse.
        for (side, line) in steps(input).filter(|(_, line)| is_json(line, 128)) {
            match side {
                Side::Client => bridge.send(line),
                Side::Server => bridge.receive(Frame::Line(line), Context::default()),
            }
        }
        for line in client.0.lock().iter().chain(&*server.0.lock()) {
            assert!(is_json(line, 512), "{}", String::from_utf8_lossy(line));
        }
    },
};

fn steps(input: &[u8]) -> impl Iterator<Item = (Side, &[u8])> {
    let lines = input.split(|byte| *byte == b'\n').filter_map(<[u8]>::split_first);
    lines.map(|(mark, line)| (if *mark == b'<' { Side::Server } else { Side::Client }, line))
}

#[derive(Default)]
struct Lines(Mutex<Vec<Vec<u8>>>);

impl Outlet for Lines {
    fn send(&self, line: &[u8]) {
        self.0.lock().push(line.into());
    }

    fn send_later(&self, line: String) {
        self.send(line.as_bytes());
    }
}

impl Inlet for Lines {
    fn receive(&self, frame: Frame<'_>, _: Context<'_>) {
        if let Frame::Line(line) = frame {
            self.send(line);
        }
    }

    fn close(&self, _: &str) {}
}
