"""Measures what `wrap` adds to the real filesystem server when its tools take 200 ms.

Usage: python3 benchmarks/slow_tool.py target/release/callgate [SECONDS]

The server is the one that tests/interop pins, with `delay.mjs` on both paths. Direct and wrapped connections take
turns, one call every 26 ms, so that both meet the same machine. There are several of each only to get enough samples:
each has its own server, project and log, with every default on. A connection idles for 200 ms before a call and again
before its result, so cold caches and waking cores are part of the figure.

The first call of each tool on a connection is reported apart, as it would otherwise make up the whole last percent. The
exit code is 1 if the 99th percentile grows by 1% or more.
"""

import json
import os
import random
import select
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path
from pydoc_data.topics import topics

PROGRAM = Path(sys.argv[1]).resolve()
SECONDS = float(sys.argv[2]) if len(sys.argv) > 2 else 60
PACKAGES = Path(__file__).resolve().parents[1] / "tests/interop/node_modules"
SERVER = (PACKAGES / "@modelcontextprotocol/server-filesystem/dist/index.js").resolve(strict=True)
DELAY = Path(__file__).resolve().with_name("delay.mjs")
PAIRS = 8
# An answer then arrives between two calls, and the client is never busy with another.
TICK = 0.026
TOOLS = ["read_text_file", "list_directory", "read_text_file", "write_file"]
FILE_BYTES = 4096
LINES = "\n".join(topics.values()).splitlines()

Times = defaultdict[tuple[str, bool], list[float]]
"""Milliseconds, by what was called and whether through `wrap`."""


class Connection:
    def __init__(self, stack: ExitStack, root: Path, seed: int, is_wrapped: bool) -> None:
        self.project, self.is_wrapped, self.chance = root / "project", is_wrapped, random.Random(seed)
        self.calls, self.label, self.expected, self.started = 0, "", "", 0.0
        (self.project / "docs").mkdir(parents=True)
        self.files = [self.project / f"docs/{number}.txt" for number in range(int(SECONDS / TICK / PAIRS / 2) + 2)]
        for file in self.files:
            file.write_text(f"Page {file.stem}.\n{self.prose()}")
        command = ["node", "--import", DELAY.as_uri(), str(SERVER), str(self.project)]
        process = subprocess.Popen(
            [str(PROGRAM), "wrap", "--name", "files", "--", *command] if is_wrapped else command,
            cwd=self.project,
            env={"PATH": os.environ["PATH"], "HOME": str(root), "CALLGATE_HOME": str(root / "state")},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=stack.enter_context((root / "errors").open("w")),
        )
        stack.enter_context(process)
        stack.callback(process.terminate)
        assert process.stdin and process.stdout
        self.input, self.output, self.errors = process.stdin, process.stdout, root / "errors"

    def fileno(self) -> int:
        return self.output.fileno()

    def prose(self) -> str:
        return "\n".join(self.chance.choices(LINES, k=FILE_BYTES // 20))[:FILE_BYTES]

    def send(self, method: str, params: object, **rest: object) -> None:
        line = json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **rest}).encode() + b"\n"
        self.started = time.perf_counter()
        self.input.write(line)
        self.input.flush()

    def receive(self) -> float:
        line = self.output.readline()
        taken = (time.perf_counter() - self.started) * 1000
        result = json.loads(line or "{}").get("result")
        if result is None or result.get("isError") or self.expected not in json.dumps(result):
            sys.exit(f"An ordinary request failed: {line[:600]!r}\n{self.errors.read_text()}")
        return taken

    def call(self) -> None:
        tool, file, new = TOOLS[self.calls % len(TOOLS)], self.files[self.calls], self.project / f"{self.calls}.txt"
        arguments, self.expected = {
            "read_text_file": ({"path": str(file)}, f"Page {file.stem}."),
            "list_directory": ({"path": str(file.parent)}, file.name),
            "write_file": ({"path": str(new), "content": self.prose()}, "Successfully wrote"),
        }[tool]
        self.label = tool if tool in TOOLS[: self.calls] else "first calls"
        self.calls += 1
        self.send("tools/call", {"name": tool, "arguments": arguments}, id=self.calls)


def greet(connections: list[Connection]) -> None:
    client = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "benchmark", "version": "1"}}
    for connection in connections:
        connection.send("initialize", client, id="hello")
    for connection in connections:
        connection.receive()
        connection.send("notifications/initialized", {})
        connection.send("tools/list", {}, id="list")
    for connection in connections:
        connection.receive()


def measure(connections: list[Connection]) -> Times:
    times: Times = defaultdict(list)
    busy: set[Connection] = set()

    def collect(patience: float | None) -> None:
        for connection in select.select(busy, [], [], patience)[0]:
            times[connection.label, connection.is_wrapped].append(connection.receive())
            busy.remove(connection)

    for turn in range(int(SECONDS / TICK)):
        connection, due = connections[turn % len(connections)], time.perf_counter() + TICK
        while connection in busy:
            collect(None)
        connection.call()
        busy.add(connection)
        while (left := due - time.perf_counter()) > 0:
            collect(left)
    while busy:
        collect(None)
    return times


def row(label: str, direct: list[float], wrapped: list[float]) -> float:
    """Prints a comparison, and returns the share by which the 99th percentile grows."""
    (middle, high), (wrapped_middle, wrapped_high) = (
        [sorted(times)[len(times) * percent // 100] for percent in (50, 99)] for times in (direct, wrapped)
    )
    medians, share = f"{middle:.2f} | {wrapped_middle - middle:.2f}", wrapped_high / high - 1
    print(f"| {label} | {len(wrapped)} | {medians} | {high:.2f} | {wrapped_high - high:.2f} | {share:.2%} |")
    return share


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        root = Path(folder).resolve()
        connections = [Connection(stack, root / str(at), at // 2, at % 2 == 1) for at in range(2 * PAIRS)]
        greet(connections)
        times = measure(connections)
    print("| Milliseconds | Calls | Direct median | Added | Direct p99 | Added | Share |\n" + "|---" * 7 + "|")
    tools = dict.fromkeys(TOOLS)
    for label in ("first calls", *tools):
        row(label, times[label, False], times[label, True])
    direct, wrapped = ([time for tool in tools for time in times[tool, path]] for path in (False, True))
    sys.exit(row("all but the first", direct, wrapped) >= 0.01)


main()
