"""Each takes a workload through one interface, and gives the seconds that each step took."""

import http.client
import json
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from workloads import REQUEST, Json, Workload

REVISION = "2025-11-25"
CONVERSATION = "s"
PROCESSES = 30
"""The most steps that are timed with a process for each. A hook saves a snapshot at least once in so many."""
CLIENT = {"protocolVersion": REVISION, "capabilities": {}, "clientInfo": {"name": "benchmark", "version": "1"}}
Exchange = Callable[[bytes, bool], bytes]
"""Sends a message, and returns the reply if one is expected."""


class Bench:
    """A workload in a scratch home."""

    def __init__(self, program: Path, workload: Workload, root: Path) -> None:
        self.program, self.workload, self.root, self.project = program, workload, root, root / "project"
        self.meta: Json = {"callgate/userMessages": [REQUEST]}
        self.environment = {"HOME": str(root), "CALLGATE_HOME": str(root / "state")}
        for folder in (self.project, root / "state"):
            folder.mkdir()
        (root / "state/policy.yaml").write_text("caller: {user: ada}\nserve: {vouching: [ada]}\n" + workload.policy)
        (root / "tools").write_text(json.dumps({"tools": workload.tools}))
        (root / "results").write_text("\n".join(json.dumps(step[2], ensure_ascii=False) for step in workload.steps))
        files = (Path(__file__).with_name("server.py"), root / "tools", root / "results")
        self.server = [sys.executable, "-SI", *map(str, files)]

    @contextmanager
    def start(self, *command: str | Path) -> Iterator[subprocess.Popen[bytes]]:
        pipe = subprocess.PIPE
        with subprocess.Popen(
            command, cwd=self.project, env=self.environment, stdin=pipe, stdout=pipe, stderr=pipe, bufsize=1 << 20
        ) as process:
            try:
                yield process
            finally:
                process.terminate()

    def run(self, *command: str | Path, given: bytes = b"") -> bytes:
        done = subprocess.run(command, cwd=self.project, env=self.environment, input=given, capture_output=True)
        if done.returncode != 0:
            sys.exit(f"{self.workload.name}: {(done.stdout + done.stderr).decode()[:600]}")
        return done.stdout

    def converse(self, exchange: Exchange) -> list[float]:
        def message(method: str, params: Json, **rest: int) -> bytes:
            return json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **rest}).encode()

        exchange(message("initialize", CLIENT, id=1), True)
        exchange(message("notifications/initialized", {}), False)
        exchange(message("tools/list", {}, id=2), True)
        times = []
        for number, (name, arguments, _) in enumerate(self.workload.steps, 3):
            params = {"name": name, "arguments": arguments, "_meta": self.meta}
            request, started = message("tools/call", params, id=number), time.perf_counter()
            reply = exchange(request, True)
            times.append(time.perf_counter() - started)
            if b'"result"' not in reply[:200] or b'"isError":true' in reply:
                sys.exit(f"{self.workload.name}: an ordinary call was held: {reply[:600]!r}")
        return times

    def over_pipes(self, *command: str | Path) -> list[float]:
        with self.start(*command, *self.server) as process:

            def exchange(line: bytes, is_answered: bool) -> bytes:
                assert process.stdin and process.stdout
                process.stdin.write(line + b"\n")
                process.stdin.flush()
                return process.stdout.readline() if is_answered else b""

            return self.converse(exchange)


def direct(bench: Bench) -> list[float]:
    return bench.over_pipes()


def stdio(bench: Bench) -> list[float]:
    return bench.over_pipes(bench.program, "wrap", "--name", "s", "--")


def over_http(bench: Bench) -> list[float]:
    with bench.start(bench.program, "serve", "--listen", "127.0.0.1:0", "--name", "s", "--", *bench.server) as process:
        assert process.stderr
        address = next(line for line in process.stderr if b"listening on" in line).decode().split("/")[2]
        connection = http.client.HTTPConnection(address)
        headers = {"content-type": "application/json", "accept": "application/json, text/event-stream"}

        def exchange(body: bytes, _: bool) -> bytes:
            connection.request("POST", "/mcp", body, headers)
            response = connection.getresponse()
            if session := response.getheader("mcp-session-id"):
                headers.update({"mcp-session-id": session, "mcp-protocol-version": REVISION})
            return response.read()

        return bench.converse(exchange)


def lead_up(bench: Bench, count: int) -> None:
    """Lists the tools and takes the first steps through `wrap`, which is quick, in a conversation that others join."""
    whole, bench.workload = bench.workload, replace(bench.workload, steps=bench.workload.steps[:count])
    bench.meta["callgate/conversation"] = CONVERSATION
    stdio(bench)
    bench.workload = whole


def hook(bench: Bench) -> list[float]:
    """Both processes of a call: before it, and with its result."""

    def fire(event: str, **members: object) -> float:
        payload = {"hook_event_name": event, "session_id": CONVERSATION, "cwd": str(bench.project), **members}
        given, started = json.dumps(payload, ensure_ascii=False).encode(), time.perf_counter()
        if reply := bench.run(bench.program, "hook", "claude-code", given=given):
            sys.exit(f"{bench.workload.name}: an ordinary call was held: {reply[:600]!r}")
        return time.perf_counter() - started

    lead_up(bench, untimed := bench.workload.untimed)
    fire("UserPromptSubmit", prompt=REQUEST)
    times = [0.0] * untimed
    for number, (name, arguments, result) in enumerate(bench.workload.steps[untimed : untimed + PROCESSES]):
        call = {"tool_name": f"mcp__s__{name}", "tool_input": arguments, "tool_use_id": str(number)}
        times.append(fire("PreToolUse", **call) + fire("PostToolUse", **call, tool_response=result))
    return times


def command_line(bench: Bench) -> list[float]:
    """`check` of the last call, in the conversation that the others have left. It takes no result."""
    lead_up(bench, len(bench.workload.steps) - 1)
    name, arguments, _ = bench.workload.steps[-1]
    command, given = (
        ["check", "--server", "s", "--conversation", CONVERSATION, name, "-"],
        json.dumps(arguments).encode(),
    )
    times = []
    for _ in range(9):
        started = time.perf_counter()
        bench.run(bench.program, *command, given=given)
        times.append(time.perf_counter() - started)
    return [0.0] * bench.workload.untimed + times


def in_library(bench: Bench, *command: str | Path) -> list[float]:
    steps = [
        (name, arguments, result.get("structuredContent") or result["content"][0].get("text") or result["content"][0])
        for name, arguments, result in bench.workload.steps
    ]
    script = {"request": REQUEST, "tools": bench.workload.tools, "steps": steps}
    return [float(line) for line in bench.run(*command, given=json.dumps(script).encode()).split()]


def rust(bench: Bench) -> list[float]:
    return in_library(bench, bench.program.with_name("bench"), "workload")


def python(bench: Bench) -> list[float]:
    return in_library(bench, sys.executable, "-I", Path(__file__).with_name("agent.py"))


DRIVERS = {"stdio": stdio, "http": over_http, "hook": hook, "cli": command_line, "rust": rust, "python": python}
