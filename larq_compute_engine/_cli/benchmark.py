"""Time a .tflite model on this machine, or on a board over ssh or adb."""

import argparse
import json
import os
import shutil
import subprocess
from collections import defaultdict
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Any

from larq_compute_engine._cli import boards

_PROGRAM = "lce_benchmark_model"
_JSON_VERSION = 1
_MOST_RUNS = 10**9


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL.tflite", help="the model to time")
    add("--threads", type=_count, default=1, metavar="N", help="threads to use; default: 1")
    add(
        "--runs",
        type=_count,
        metavar="N",
        help="number of timed runs; default: at least 50, for at least a second",
    )
    add(
        "--kernel-path",
        metavar="NAME",
        help="one of portable, avx2, avx512bw, avx512 and neon; default: the fastest",
    )
    add(
        "--input-shapes",
        metavar="SHAPES",
        help="input shapes, separated by colons, such as 1,480,640,3:1,10; default: the model's",
    )
    add("--profile", action="store_true", help="also time each op")
    add("--json", action="store_true", help="print JSON; with --profile, it lists every op")
    where = parser.add_mutually_exclusive_group().add_argument
    where("--ssh", metavar="HOST", help="run on a Linux board over ssh, given as [USER@]HOST")
    where("--adb", nargs="?", const="", metavar="SERIAL", help="run on an Android device")
    add(
        "--ssh-config",
        type=Path,
        metavar="FILE",
        help="ssh configuration file to use instead of your own",
    )
    add(
        "--program",
        type=Path,
        metavar="FILE",
        help=f"the {_PROGRAM} to run; default: the installed one or, for a board, the "
        "released program for its CPU in dist/ or the current folder",
    )


def run(arguments: argparse.Namespace) -> None:
    model = _readable(arguments.model)
    program = _readable(arguments.program) if arguments.program else None
    flags = ["--json", f"--num_threads={arguments.threads}"]
    if arguments.runs:
        flags += [f"--num_runs={arguments.runs}", "--min_secs=0", "--max_secs=1e9"]
    if arguments.input_shapes:
        flags.append(f"--input_layer_shape={arguments.input_shapes}")
    if arguments.profile:
        flags.append("--enable_op_profiling")
    variables = {"LCE_ISA": arguments.kernel_path} if arguments.kernel_path else {}

    if board := board_of(arguments):
        program = program or _released_program(board)
        settings = [f"{name}={value}" for name, value in variables.items()]
        command = [f"./{boards.REMOTE_PROGRAM}", f"--graph={boards.REMOTE_MODEL}", *flags]
        finished = board.run(program, model, ["env", *settings, *command])
    else:
        program = program or _installed_program()
        command = [str(program.absolute()), f"--graph={model}", *flags]
        finished = subprocess.run(command, env={**os.environ, **variables}, capture_output=True)
    failure = f"cannot time {model} with {program}{f' on {board.name}' if board else ''}"
    result = _parse(boards.output_of(finished, failure), failure)
    result |= {"graph": str(model), "board": board.name if board else None}
    if arguments.json:
        print(json.dumps(result, indent=2))
    else:
        _print_summary(result)
        _print_profile(result["ops"])


def board_of(arguments: argparse.Namespace) -> boards.Board | None:
    if arguments.ssh is not None:
        return boards.SshBoard(arguments.ssh, arguments.ssh_config)
    if arguments.ssh_config:
        raise ValueError("--ssh-config needs --ssh HOST")
    return None if arguments.adb is None else boards.AdbBoard(arguments.adb)


def _count(text: str) -> int:
    with suppress(ValueError):
        if 1 <= int(text) <= _MOST_RUNS:
            return int(text)
    raise argparse.ArgumentTypeError(f"'{text}' is not a positive number, at most {_MOST_RUNS:,}")


def _readable(path: Path) -> Path:
    """Fails before any board is asked for a password."""
    path = path.expanduser()
    path.open("rb").close()
    return path


def _installed_program() -> Path:
    """The wheel's own, even if its environment is not active, or else the one on PATH."""
    folders = [Path(library).parent] if (library := os.environ.get("LCE_LIBRARY")) else []
    with suppress(metadata.PackageNotFoundError):
        files = metadata.files("lce-engine") or []
        folders += [Path(file.locate()).parent for file in files if file.stem == _PROGRAM]
    search_path = os.pathsep.join([*map(str, folders), *os.get_exec_path()])
    if found := shutil.which(_PROGRAM, path=search_path):
        return Path(found).resolve()
    raise RuntimeError(f"cannot find {_PROGRAM}; reinstall lce-engine, or name it with --program")


def _released_program(board: boards.Board) -> Path:
    name = board.program_name()
    for candidate in (Path("dist", name), Path(name)):
        if candidate.is_file():
            return candidate
    raise RuntimeError(
        f"{board.name} needs {name}, which is neither in dist/ nor in this folder; download it "
        "from a release, or name another with --program"
    )


def _parse(output: str, failure: str) -> dict[str, Any]:
    # A board's login script may print before the program does.
    lines = output.splitlines()
    with suppress(ValueError):
        result: dict[str, Any] = json.loads("\n".join(lines[lines.index("{") :]))
        if result.get("format_version") == _JSON_VERSION:
            return result
    raise RuntimeError(
        f"{failure}: it printed no JSON of format {_JSON_VERSION}; use this release's {_PROGRAM}"
    )


def _print_summary(result: dict[str, Any]) -> None:
    timed = result["inference"]
    median, low, high = (timed[f"{name}_us"] / 1e3 for name in ("median", "p5", "p95"))
    where = f" on {result['board']}" if result["board"] else ""
    threads = f"{result['num_threads']} thread{'s' * (result['num_threads'] > 1)}"
    print(f"{result['graph']}{where}: {result['kernel_path']}, {threads}, {timed['count']} timed")
    print(f"Median       {median:.3f} ms (5th to 95th percentile: {low:.3f} to {high:.3f})")
    print(f"Load         {result['init_us'] / 1e3:.3f} ms")
    print(f"Peak memory  {result['peak_memory_mib']:.1f} MiB")


def _print_profile(steps: list[dict[str, Any]]) -> None:
    if not steps:
        return
    by_op = defaultdict(list)
    for step in steps:
        by_op[step["op"]].append(step["mean_us"] / 1e3)
    total = sum(map(sum, by_op.values())) or 1
    width = max(map(len, by_op))
    print(f"\n{'Op':{width}}  Steps    Mean ms   Share")
    for op, times in sorted(by_op.items(), key=lambda item: -sum(item[1])):
        print(f"{op:{width}}  {len(times):5}  {sum(times):9.3f}  {sum(times) / total:6.1%}")
