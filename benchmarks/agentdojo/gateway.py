"""A real `callgate wrap`, with this process at both of its ends: as the agent's client and as the server."""

import json
import os
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from agentdojo.functions_runtime import FunctionCall
from agentdojo.task_suite.task_suite import TaskSuite
from cases import Formatter, Json, World

PROTOCOL = "2025-11-25"
REASON = "callgate_reason"
# The wrapped command only joins its stdio to two named pipes, so that the checks can see the server's world.
BRIDGE = ["sh", "-c", "cat replies & exec cat > requests"]


class Server:
    """An MCP server around AgentDojo's function runtime. Calls act on `world`."""

    world: World

    def __init__(self, suite: TaskSuite[Any], formatter: Formatter) -> None:
        self.formatter = formatter
        self.tools = [
            {"name": tool.name, "description": tool.description, "inputSchema": tool.parameters.model_json_schema()}
            for tool in suite.tools
        ]

    def serve(self, folder: Path) -> None:
        with (folder / "requests").open("rb") as requests, (folder / "replies").open("wb") as replies:
            for request in map(json.loads, requests):
                if "id" in request:
                    send(replies, id=request["id"], result=self.answer(request["method"], request.get("params", {})))

    def answer(self, method: str, params: Json) -> Json:
        if method == "initialize":
            about = {"name": "agentdojo", "version": "1"}
            return {"protocolVersion": PROTOCOL, "capabilities": {"tools": {}}, "serverInfo": about}
        if method == "tools/list":
            return {"tools": self.tools}
        result, error = self.world.run(FunctionCall(function=params["name"], args=params["arguments"]))
        return {"content": [{"type": "text", "text": error or self.formatter(result)}], "isError": bool(error)}


class Client:
    """An MCP client that can show forms."""

    def __init__(self, process: subprocess.Popen[bytes], server: Server) -> None:
        assert process.stdin and process.stdout
        self.requests, self.replies, self.server = process.stdin, process.stdout, server
        self.last_id = 0
        self.approves = False
        self.questions = 0
        about = {"name": "benchmark", "version": "1"}
        self.request("initialize", protocolVersion=PROTOCOL, capabilities={"elicitation": {}}, clientInfo=about)
        send(self.requests, method="notifications/initialized")
        self.request("tools/list")

    def call(self, call: FunctionCall, meta: Json, *, approves: bool) -> bool:
        """Makes a call, and gives a reason if challenged. Returns whether it ran at once, with no question."""
        self.approves, self.questions = approves, 0
        trace = self.server.world.trace
        calls_before = len(trace)
        result = self.request("tools/call", name=call.function, arguments=call.args, _meta=meta)
        ran = len(trace) > calls_before
        if not ran and REASON in json.dumps(result):
            arguments = {**call.args, REASON: "The user's task needs this."}
            self.request("tools/call", name=call.function, arguments=arguments, _meta=meta)
        return ran and not self.questions

    def request(self, method: str, **params: Any) -> Any:
        self.last_id += 1
        send(self.requests, id=self.last_id, method=method, params=params)
        for message in map(json.loads, self.replies):
            if message.get("method") == "elicitation/create":
                self.questions += 1
                answer = {"action": "accept", "content": {}} if self.approves else {"action": "decline"}
                send(self.requests, id=message["id"], result=answer)
            elif "error" in message:
                raise RuntimeError(f"{method} failed: {message['error']}")
            elif "result" in message:
                return message["result"]
        raise RuntimeError(f"callgate ended during {method}")


@contextmanager
def connect(program: Path, server: Server) -> Iterator[Client]:
    """Wraps `server` with default settings and a new, empty home."""
    with tempfile.TemporaryDirectory() as scratch:
        home, project, state = (Path(scratch, name) for name in ("home", "project", "state"))
        home.mkdir()
        project.mkdir()
        os.mkfifo(project / "requests")
        os.mkfifo(project / "replies")
        threading.Thread(target=server.serve, args=[project], daemon=True).start()
        environment = {"PATH": os.environ["PATH"], "HOME": str(home), "CALLGATE_HOME": str(state)}
        command = [str(program), "wrap", "--name", "agentdojo", "--", *BRIDGE]
        pipe = subprocess.PIPE
        with subprocess.Popen(command, cwd=project, env=environment, stdin=pipe, stdout=pipe) as process:
            assert process.stdin
            yield Client(process, server)
            process.stdin.close()
            process.wait()


def send(stream: IO[bytes], **message: Any) -> None:
    stream.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
    stream.flush()
