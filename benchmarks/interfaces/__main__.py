"""Times a call and its result through every interface, on small and large inputs. Prints medians in milliseconds.

Those of stdio and HTTP are what is added to a direct stdio connection. The log is on disk and every default is on.
"""

import argparse
import statistics
import tempfile
from collections.abc import Callable
from pathlib import Path

from drivers import DRIVERS, Bench, direct
from workloads import Workload, workloads


def median(driver: Callable[[Bench], list[float]], program: Path, workload: Workload) -> float:
    with tempfile.TemporaryDirectory() as root:
        times = driver(Bench(program, workload, Path(root)))[workload.untimed :]
    return statistics.median(times) * 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("--through", nargs="+", choices=DRIVERS, default=list(DRIVERS))
    parser.add_argument("--only", default="", help="workloads whose name holds this")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    program = options.program.resolve()

    print("| Workload |", " | ".join(options.through), "|\n|---|" + "---|" * len(options.through))
    for name, make in workloads(options.seed):
        if options.only not in name:
            continue
        workload, cells = make(), []
        base = median(direct, program, workload)
        for interface in options.through:
            added = median(DRIVERS[interface], program, workload) - base * (interface in ("stdio", "http"))
            cells.append(f"{added:.2g}" if added < 10 else f"{added:.0f}")
        print(f"| {name} |", " | ".join(cells), "|", flush=True)


main()
