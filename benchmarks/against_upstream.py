"""Times this engine and each mode of upstream on the same models, in interleaved rounds.

The two share an import name, so each runs in the Python of an environment of its own.
"""

import argparse
import operator
import statistics
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

WORKER = Path(__file__).with_name("timing_worker.py")
UPSTREAM_MODES = (
    (),
    ("use_xnnpack",),
    ("use_indirect_bgemm",),
    ("use_xnnpack", "use_indirect_bgemm"),
)


def measure(commands: dict[str, list[str]], rounds: int) -> dict[str, list[float]]:
    """Each contender's median time in each round, in seconds."""
    with ExitStack() as stack:
        workers = {
            name: stack.enter_context(
                subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
            )
            for name, command in commands.items()
        }

        def reply(name: str, request: bytes) -> bytes:
            worker = workers[name]
            assert worker.stdin and worker.stdout
            worker.stdin.write(request)
            return worker.stdout.readline() or sys.exit(f"{name} failed; its error is above")

        for name in workers:
            reply(name, b"")  # Nothing is timed while any of them is still starting.
        times: dict[str, list[float]] = {name: [] for name in workers}
        for _ in range(rounds):
            for name in workers:
                times[name].append(float(reply(name, b"\n")))
        return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path, metavar="MODEL.tflite")
    parser.add_argument("--ours", required=True, metavar="PYTHON", help="has lce-engine")
    parser.add_argument("--upstream", required=True, metavar="PYTHON", help="has upstream")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=20)
    arguments = parser.parse_args()
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")

    for model in arguments.models:
        if not model.is_file():
            parser.error(f"{model} is not a file")
        job = [str(WORKER), str(model), str(arguments.threads)]
        commands = {"lce-engine": [arguments.ours, *job]} | {
            f"upstream {' '.join(mode) or 'default'}": [arguments.upstream, *job, *mode]
            for mode in UPSTREAM_MODES
        }
        try:
            times = measure(commands, arguments.rounds)
        except OSError as error:
            parser.error(f"{error}; --ours and --upstream each name a Python interpreter")
        print(f"{model.name}, {arguments.threads} thread(s)")
        for name, rounds in times.items():
            median = statistics.median(rounds)
            # Round by round, since a shared machine's speed drifts.
            ratio = statistics.median(map(operator.truediv, rounds, times["lce-engine"]))
            spread = f"({min(rounds) * 1e3:.1f} to {max(rounds) * 1e3:.1f})"
            print(f"  {name:40} {median * 1e3:7.1f} ms {spread:18} {ratio:5.2f}x")


if __name__ == "__main__":
    main()
