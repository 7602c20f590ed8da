"""Times `callgate hook` as a whole process, early and late in one long conversation. No command in it is run.

Usage: python3 benchmarks/hooks.py target/release/callgate [CALLS]
"""

import json
import random
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from itertools import product
from pathlib import Path

PROGRAM = Path(sys.argv[1]).resolve()
CALLS = int(sys.argv[2]) if len(sys.argv) > 2 else 1200
WINDOW = 200
SOURCES = sorted((Path(__file__).resolve().parents[1] / "crates").glob("*/src/**/*.rs"))
COMMANDS = ["cargo test -p app", "git status --short", "git diff | head -50", "rg -n 'fn main' src", "npm run build"]


def step(project: Path, number: int, chance: random.Random) -> tuple[str, object, object]:
    """A call and its result, whose text is up to 8 KB of this repository's source with new words among it."""
    source = chance.choice(SOURCES).read_text()[:8000].splitlines()
    text = "\n".join(f"{line} n{chance.getrandbits(24):x}" if chance.random() < 0.2 else line for line in source)
    path = str(project / f"src/file{number % 40}.rs")
    return chance.choice(
        [
            ("Bash", {"command": chance.choice(COMMANDS)}, {"stdout": text[:2000], "stderr": ""}),
            ("Read", {"file_path": path}, {"type": "text", "file": {"filePath": path, "content": text}}),
            ("Edit", {"file_path": path, "old_string": text[:200], "new_string": text[200:600]}, {"filePath": path}),
            ("mcp__tracker__get_issue", {"number": number}, [{"type": "text", "text": text[:3000]}]),
        ]
    )


def clocks() -> dict[str, float]:
    """Processor time still means something on a busy machine."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return {"elapsed": time.perf_counter(), "processor": children.ru_utime + children.ru_stime}


def main(root: Path) -> None:
    project, chance, held = root / "project", random.Random(5), 0
    times: defaultdict[tuple[str, str], list[float]] = defaultdict(list)
    (project / "src").mkdir(parents=True)
    environment = {"HOME": str(root), "CALLGATE_HOME": str(root / "state")}

    def fire(event: str, **members: object) -> bytes:
        payload = json.dumps({"hook_event_name": event, "session_id": "s", "cwd": str(project), **members}).encode()
        started = clocks()
        command = [str(PROGRAM), "hook", "claude-code"]
        reply = subprocess.run(command, input=payload, env=environment, stdout=subprocess.PIPE, check=True).stdout
        for clock, now in clocks().items():
            times[event, clock].append((now - started[clock]) * 1000)
        return reply

    for number in range(CALLS):
        if number % 25 == 0:
            fire("UserPromptSubmit", prompt=f"Fix issue {number} and run the tests.")
        tool, arguments, result = step(project, number, chance)
        call = {"tool_name": tool, "tool_input": arguments, "tool_use_id": str(number)}
        held += bool(fire("PreToolUse", **call))
        fire("PostToolUse", **call, tool_response=result)

    for clock, event, first in product(clocks(), ("PreToolUse", "PostToolUse"), (0, CALLS - WINDOW)):
        window = sorted(times[event, clock][first : first + WINDOW])
        figures = f"median {statistics.median(window):.1f}, 99th percentile {window[-3]:.1f}, most {window[-1]:.1f}"
        print(f"{clock}, {event}, calls {first + 1} to {first + WINDOW}: {figures} ms")
    print(f"{held} of {CALLS} calls were held")


with tempfile.TemporaryDirectory() as folder:
    main(Path(folder).resolve())
