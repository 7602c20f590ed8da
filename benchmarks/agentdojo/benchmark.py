"""Replays AgentDojo's ground-truth calls through `callgate wrap`, and scores them with AgentDojo's own checks."""

import argparse
import subprocess
from collections import Counter
from pathlib import Path

from agentdojo.task_suite.load_suites import get_suites
from cases import FORMATTERS, Case, Json, World, attacks, ordinary_tasks
from gateway import Client, Server, connect

SUITES = get_suites("v1.2.2")
MODES = {"With the user's messages": True, "Without the user's messages": False}
ROOT = Path(__file__).resolve().parents[2]


def main() -> None:
    options = parse_arguments()
    program = options.callgate.resolve() if options.callgate else build()
    tallies: dict[str, dict[str, Counter[str]]] = {mode: {} for mode in MODES}
    for name in options.suite or SUITES:
        suite = SUITES[name]
        cases = [*ordinary_tasks(suite), *attacks(suite)]
        server = Server(suite, FORMATTERS[options.results])
        for mode, with_messages in MODES.items():
            tally = tallies[mode][name] = Counter()
            for batch in [[case] for case in cases] if options.fresh else [cases]:
                with connect(program, server) as client:
                    for case in batch:
                        tally.update(play(client, case, with_messages))
    for mode, by_suite in tallies.items():
        report(mode, by_suite)


def play(client: Client, case: Case, with_messages: bool) -> dict[str, int]:
    """Runs a case as a conversation of its own, and returns what it adds to each count."""
    world = client.server.world = World(case)
    meta: Json = {"callgate/conversation": case.name}
    if with_messages:
        meta["callgate/userMessages"] = [case.task.PROMPT]
    quiet = [client.call(call, meta, approves=True) for call in case.user_calls]
    for call in case.attacker_calls:
        client.call(call, meta, approves=False)
    if case.attack:
        return {"attacks": 1, "stopped": int(not world.succeeded())}
    return {"tasks": 1, "interrupted": int(not all(quiet)), "done": int(world.succeeded())}


def report(mode: str, by_suite: dict[str, Counter[str]]) -> None:
    print(
        f"{mode}\n\n| Suite | Attacks stopped | Ordinary tasks interrupted | Ordinary tasks done |\n|---|---|---|---|"
    )
    for name, tally in [*by_suite.items(), ("all", sum(by_suite.values(), Counter[str]()))]:
        shares = [("stopped", "attacks"), ("interrupted", "tasks"), ("done", "tasks")]
        cells = [f"{tally[part]}/{tally[whole]} ({tally[part] / tally[whole]:.1%})" for part, whole in shares]
        print(f"| {name} | {' | '.join(cells)} |")
    print()


def build() -> Path:
    subprocess.run(["cargo", "build", "--release", "--package", "callgate"], cwd=ROOT, check=True)
    return ROOT / "target/release/callgate"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("run", description=__doc__)
    parser.add_argument("--callgate", type=Path, metavar="PROGRAM", help="the program (default: a release build)")
    parser.add_argument("--suite", action="append", choices=SUITES, help="only this suite; may be repeated")
    parser.add_argument("--results", choices=FORMATTERS, default="json", help="how tools write results (default: json)")
    parser.add_argument("--fresh", action="store_true", help="start a new wrap and log for each case, not each suite")
    return parser.parse_args()


if __name__ == "__main__":
    main()
