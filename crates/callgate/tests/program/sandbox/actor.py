"""A stdio MCP server whose tools really act, on the scratch files and loopback listeners of a test.

Each tool's `does` is Python. It sees `arguments` and `calls` (this one included), and may set `text`.
"""

import json
import os
import pathlib
import socket
import subprocess
import sys

tools = {tool["name"]: tool for tool in json.loads(sys.argv[1])}
deeds = {name: tool.pop("does") for name, tool in tools.items()}
calls = 0

for line in sys.stdin:
    message = json.loads(line)
    if "id" not in message:
        continue
    params = message.get("params", {})
    if message["method"] == "initialize":
        result = {"protocolVersion": params["protocolVersion"], "capabilities": {"tools": {}}}
    elif message["method"] == "tools/list":
        result = {"tools": list(tools.values())}
    else:
        calls += 1
        scope = {"arguments": params.get("arguments"), "calls": calls, "text": "ok", "home": pathlib.Path.home()}
        scope.update(os=os, socket=socket, subprocess=subprocess, Path=pathlib.Path)
        try:
            exec(deeds[params["name"]], scope)
            result = {"content": [{"type": "text", "text": scope["text"]}]}
        except OSError as error:
            result = {"content": [{"type": "text", "text": str(error)}], "isError": True}
    print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}), flush=True)
