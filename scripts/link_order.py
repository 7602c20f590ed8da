"""Rewrites crates/callgate/link-order.ld from the functions that `wrap` runs before its first call.

It needs valgrind, and a release build with symbols: CARGO_PROFILE_RELEASE_STRIP=false cargo build --release
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[1]
SCRIPT = """/* Made by scripts/link_order.py. A name that no longer exists does no harm. */
SECTIONS {{
.init : {{ KEEP(*(.init)) }}
.plt : {{ *(.plt) }}
.text.start : {{
*crt*.o(.text)
{}}}
}} INSERT BEFORE .text;
"""
CALLGRIND = ["valgrind", "-q", "--tool=callgrind", "--demangle=no", "--compress-strings=no", "--separate-recs=1"]
# Valgrind cannot confine a server, so the supervisor runs outside it and its code is taken whole.
SUPERVISOR = ["*callgate_sandbox*", "*landlock*", "*signal_hook*"]
OWN_PATH, NATIVE_PATH = b"/proc/self/exe", b"./native-build"
TOOL = {
    "name": "read_note",
    "description": "Read a note.",
    "annotations": {"readOnlyHint": True},
    "inputSchema": {"type": "object", "properties": {"id": {"type": "string"}, "lines": {"type": "integer"}}},
}


def greet(wrap: list[str], folder: Path) -> None:
    """Does what a host does when it starts."""
    (folder / "tools").write_text(json.dumps({"tools": [TOOL]}))
    server = [sys.executable, "-SI", str(PROJECT / "benchmarks/interfaces/server.py"), "tools", "tools"]
    environment = {"HOME": str(folder), "CALLGATE_HOME": str(folder / "state"), "PATH": "/usr/bin:/bin"}
    pipe = subprocess.PIPE
    with subprocess.Popen(wrap + server, cwd=folder, env=environment, stdin=pipe, stdout=pipe, text=True) as process:

        def send(**message: object) -> None:
            print(json.dumps({"jsonrpc": "2.0", **message}), file=process.stdin, flush=True)

        assert process.stdout
        send(id=1, method="initialize", params={"capabilities": {"roots": {}, "elicitation": {}}})
        process.stdout.readline()
        send(method="notifications/initialized")
        send(id=json.loads(process.stdout.readline())["id"], result={"roots": [{"uri": folder.as_uri()}]})
        send(id=2, method="tools/list", params={})
        assert "read_note" in process.stdout.readline()


def functions_run(program: Path) -> tuple[set[str], set[str]]:
    """Those of any process of the program, and those of `wrap` with a new log and with a used one."""
    with tempfile.TemporaryDirectory() as root:
        folder, traced = Path(root), Path(root, "traced")
        (folder / NATIVE_PATH.decode()).symlink_to(program)
        traced.write_bytes(program.read_bytes().replace(OWN_PATH, NATIVE_PATH))
        traced.chmod(0o700)
        command = [*CALLGRIND, f"--callgrind-out-file={root}/calls.%p", str(traced)]

        def so_far() -> set[str]:
            return {name for it in folder.glob("calls.*") for name in re.findall(r"^c?fn=(.+)", it.read_text(), re.M)}

        subprocess.run([*command, "--callgate-supervisor"], check=False)
        of_any = so_far()
        for _ in range(2):
            greet([*command, "wrap", "--"], folder)
        return of_any, so_far()


def pattern(symbol: str) -> str:
    """Without the hashes, which change from build to build."""
    return re.sub(r"17h[0-9a-f]{16}E.*", "17h*", re.sub(r"Cs\w{9,11}?_(?=\d)", "Cs*_", symbol))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    program = parser.parse_args().program.resolve()
    listing = subprocess.run(["nm", "--defined-only", program], capture_output=True, text=True, check=True).stdout
    symbols = set(re.findall(r" [tT] (\S+)", listing))
    instances = Counter(map(pattern, symbols))

    def ordered(names: set[str]) -> list[str]:
        """The pattern of a generic function takes its idle instances along, so those come last."""
        return sorted({pattern(name) for name in names & symbols}, key=lambda it: (instances[it] > 3, it))

    of_any, of_wrap = functions_run(program)
    patterns = dict.fromkeys([*ordered(of_any), *SUPERVISOR, *ordered(of_wrap)])
    lines = "".join(f"*(.text*.{it})\n" for it in patterns)
    (PROJECT / "crates/callgate/link-order.ld").write_text(SCRIPT.format(lines))


main()
