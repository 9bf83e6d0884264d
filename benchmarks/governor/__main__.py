"""Times the governor against plain builds: `python -m benchmarks.governor [PART...]`."""

import argparse
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from benchmarks.governor.idle_projects import write_instant_project, write_sleeping_project
from benchmarks.governor.lopsided_project import write_project
from benchmarks.governor.memory_cap import CappedRun, run_capped
from benchmarks.governor.simulation import least_seconds, make_tasks, simulate
from benchmarks.governor.stock_bazel import stock_bazel
from lce_build.governor.history import History
from lce_build.system.units import GIB, MIB

CAP_MIB = 1100
JOBS = 2
LCE_BUILD = (sys.executable, "-m", "lce_build")


def show(name: str, run: CappedRun, peer: CappedRun | None = None) -> None:
    ratio = f"{run.seconds / peer.seconds:5.2f}x" if peer else ""
    print(
        f"  {name:24} {run.seconds:6.1f} s {ratio:6}  peak {run.peak_bytes / MIB:5.0f} MiB  "
        f"kills {run.kills}  exit {run.exit_code}",
        flush=True,
    )


def plain(source: Path, build: Path, cap: float, *definitions: str) -> CappedRun:
    script = f'cmake -G Ninja -B "$0" "$@" && ninja -C "$0" -j{JOBS}'
    command = ["sh", "-c", script, str(build), "-S", str(source), *definitions]
    return run_capped(command, cap, build.with_suffix(".log"))


def governed(source: Path, build: Path, cap: float, history: Path, *options: str) -> CappedRun:
    command = [*LCE_BUILD, "cmake", str(source), "-B", str(build), f"--history={history}"]
    return run_capped([*command, f"--jobs={JOBS}", *options], cap, build.with_suffix(".log"))


def require_output(program: Path, expected: int) -> None:
    if not program.exists() or subprocess.check_output([program], text=True) != str(expected):
        sys.exit(f"{program} is missing or wrong")


def cmake_part(scratch: Path, arguments: argparse.Namespace) -> None:
    cap, budget = CAP_MIB * MIB, f"--memory={CAP_MIB}MiB"
    ratios: dict[str, list[float]] = {}
    for seed in range(arguments.seeds):
        folder = scratch / f"seed{seed}"
        source, history = folder / "source", folder / "history.json"
        answer = write_project(source, seed)
        print(f"CMake under a cap of {CAP_MIB} MiB, seed {seed}")
        tuned = plain(source, folder / "tuned", cap, "-DHAND_TUNED=ON")
        show("hand-tuned pool", tuned)
        runs = {"without history": (history, budget), "with history": (history, budget)}
        if seed == 0:
            show(f"ninja -j{JOBS}", plain(source, folder / "plain", cap))
            runs["unaware of the cap"] = (folder / "other.json", "--memory=100%")
        for name, (history_file, memory) in runs.items():
            show(name, run := governed(source, folder / name, cap, history_file, memory), tuned)
            require_output(folder / name / "app", answer)
            ratios.setdefault(name, []).append(run.seconds / tuned.seconds)
    for name, each in ratios.items():
        print(f"  {name}: median ratio {statistics.median(each):.2f}x")


def bazel_part(scratch: Path, _: argparse.Namespace) -> None:
    source = scratch / "source"
    answer = write_project(source, 0)
    print(f"Bazel under a cap of {CAP_MIB} MiB, its server and its start included")

    def build(name: str, *command: str) -> CappedRun:
        with stock_bazel(folder := scratch / name.replace(" ", "-"), source) as env:
            log, pid_file = folder / "log", folder / "output/server/server.pid.txt"
            run = run_capped(command, CAP_MIB * MIB, log, env=env, pid_file=pid_file, cwd=source)
        if not run.exit_code:
            require_output(source / "bazel-bin" / "app", answer)
        return run

    peers = []
    for jobs in range(1, JOBS + 1):
        peers.append(build(f"jobs {jobs}", "bazel", "build", f"--jobs={jobs}", "//:app"))
        show(f"bazel --jobs={jobs}", peers[-1])
    best = min(peers, key=lambda run: (run.exit_code != 0, run.seconds))
    options = [f"--memory={CAP_MIB}MiB", f"--jobs={JOBS}", f"--history={scratch / 'history.json'}"]
    for name in ("without history", "with history"):
        show(name, build(name, *LCE_BUILD, "bazel", *options, "--", "//:app"), best)


def overhead_part(scratch: Path, arguments: argparse.Namespace) -> None:
    print(f"{arguments.project}, with memory to spare")
    ratios = []
    for turn in range(arguments.seeds):
        peer = plain(arguments.project, scratch / f"plain{turn}", math.inf)
        ours = governed(
            arguments.project, scratch / f"ours{turn}", math.inf, scratch / f"{turn}.json"
        )
        show(f"ninja -j{JOBS}", peer)
        show("without history", ours, peer)
        ratios.append(ours.seconds / peer.seconds)
    print(f"  median ratio {statistics.median(ratios):.2f}x")


def cpu_seconds(command: Sequence[str | Path]) -> float:
    before = os.times()
    subprocess.run(command, check=True, capture_output=True)
    after = os.times()
    return sum(after[2:4]) - sum(before[2:4])


def cost_part(scratch: Path, _: argparse.Namespace) -> None:
    print("CPU time for each job, less that of a build with nothing to do")
    for count in (500, 5_000):
        source, peer, ours = (scratch / f"{name}{count}" for name in ("source", "peer", "ours"))
        write_instant_project(source, count)
        subprocess.run(["cmake", "-GNinja", "-B", peer, source], check=True, capture_output=True)
        ninja: list[str | Path] = ["ninja", "-C", peer, f"-j{JOBS}"]
        options = [f"--jobs={JOBS}", f"--history={scratch / f'{count}.json'}"]
        command: list[str | Path] = [*LCE_BUILD, "cmake", source, "-B", ours, *options]
        cpu_seconds([*command, "--target=help"])  # Configures.
        bare, cost = ((cpu_seconds(it) - cpu_seconds(it)) / count * 1e3 for it in (ninja, command))
        print(f"  {count:5} files  {cost:.1f} ms, {cost - bare:.1f} more than Ninja's {bare:.1f}")


def stage_part(scratch: Path, _: argparse.Namespace) -> None:
    print("CPU time for each job, less that of a build with nothing to do")
    for count in (2_000, 20_000):
        write_instant_project(source := scratch / f"source{count}", count)
        costs = []
        for name in ("plain", "staged"):
            folder = scratch / f"{name}{count}"
            options = [f"--jobs={JOBS}", f"--history={folder}.json"]
            command: list[str | Path] = [*LCE_BUILD, "cmake", source, "-B", folder, *options]
            cpu_seconds([*command, "--target=help"])  # Configures.
            saving = [f"--checkpoint={folder}-saved"] if name == "staged" else []
            costs.append((cpu_seconds([*command, *saving]) - cpu_seconds(command)) / count * 1e3)
        saved = json.loads(Path(f"{folder}-saved/checkpoint.json").read_bytes())["content"]
        plain, staged = costs
        print(
            f"  {len(saved['results']):5} of {count:5} jobs traced and saved  {staged:.1f} ms, ",
            end="",
        )
        print(f"{staged - plain:.1f} more than without a checkpoint")


def long_job_part(scratch: Path, _: argparse.Namespace) -> None:
    jobs, seconds = 4, [*[0.5] * 80, 15, *[0.5] * 20]
    ideal = max(*seconds, sum(seconds) / jobs)
    print(f"A job of 15 s, 81st among a hundred of 0.5 s, at -j{jobs}; the ideal is {ideal:.1f} s")
    write_sleeping_project(source := scratch / "source", seconds)
    for name in ("without history", "with history"):
        run = governed(source, scratch / name, math.inf, scratch / "history.json", f"-j{jobs}")
        print(f"  {name:24} {run.seconds:6.1f} s {run.seconds / ideal:5.2f}x  exit {run.exit_code}")


def simulation_part(_: Path, __: argparse.Namespace) -> None:
    cores, room = 64, 64 * GIB
    print(f"Simulated on {cores} cores and {room // GIB} GiB")
    for count in (5_000, 10_000, 20_000):
        tasks, history = make_tasks(count, seed=0), History()
        for name in ("without history", "with history"):
            start = time.process_time()
            result = simulate(tasks, cores, room, history)
            cost = (time.process_time() - start) / count
            print(
                f"  {count:6} jobs {name:16} {cost * 1e6:4.0f} us a job  "
                f"{result.seconds / least_seconds(tasks, cores, room):.2f}x the bound  "
                f"longest wait {result.longest_wait:4.0f} s  stops {result.stops}",
                flush=True,
            )


PARTS = {
    "cmake": cmake_part,
    "bazel": bazel_part,
    "overhead": overhead_part,
    "cost": cost_part,
    "stage": stage_part,
    "long-job": long_job_part,
    "simulation": simulation_part,
}


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of: {', '.join(PARTS)}")
    parser.add_argument("--seeds", type=int, default=3, help="projects or repeats for each part")
    parser.add_argument(
        "--project", type=Path, default=Path("/usr/src/googletest"), help="for `overhead`"
    )
    arguments = parser.parse_args(argv)
    parts = arguments.parts or list(PARTS)
    if not PARTS.keys() >= set(parts) or arguments.seeds < 1:
        parser.error(f"choose parts from {', '.join(PARTS)}, and at least one seed")
    if "overhead" in parts and not (arguments.project / "CMakeLists.txt").is_file():
        parser.error("install Debian's googletest, or name another CMake project with --project")
    # Absolute, since some builds run in another folder.
    os.environ["PYTHONPATH"] = str(Path(__file__).resolve().parents[2] / "build_tools")
    for part in parts:
        with tempfile.TemporaryDirectory() as scratch:
            PARTS[part](Path(scratch), arguments)


if __name__ == "__main__":
    main()
