"""A stdio MCP server that executes nothing. It logs each line that reaches it, and its client says what it answers.

In a request's `_meta`, `mock/result` is the result to give and `mock/silent` withholds any. The notification
`mock/emit` writes its `text` as raw Latin-1, and `mock/exit` ends the server with its `code`.
"""

import json
import sys
from pathlib import Path

script_file, log_file = map(Path, sys.argv[1:3])


def answer(message):
    method, params = message.get("method"), message.get("params") or {}
    meta = params.get("_meta", {})
    if method == "mock/emit":
        write(params["text"].encode("latin-1"))
    if method == "mock/exit":
        sys.exit(params["code"])
    if method is None or "id" not in message or meta.get("mock/silent"):
        return None
    return {"jsonrpc": "2.0", "id": message["id"], "result": meta.get("mock/result", usual_result(method, params))}


def usual_result(method, params):
    if method == "tools/call":
        return {"content": [{"type": "text", "text": "ok"}]}
    script = json.loads(script_file.read_text())
    if method == "tools/list":
        start = int(params.get("cursor", 0))
        end = start + script.get("page", len(script["tools"]))
        return {"tools": script["tools"][start:end], **({"nextCursor": str(end)} if end < len(script["tools"]) else {})}
    if method == "initialize":
        about = {"protocolVersion": params["protocolVersion"], "serverInfo": {"name": "mock", "version": "1"}}
        return {**about, "capabilities": {"tools": {}}, **script.get("initialize", {})}
    return {}


def write(data):
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()


with log_file.open("ab", buffering=0) as log:
    for line in sys.stdin.buffer:
        log.write(line)
        received = json.loads(line)
        if reply := list(filter(None, map(answer, received))) if isinstance(received, list) else answer(received):
            write(json.dumps(reply).encode() + b"\n")
