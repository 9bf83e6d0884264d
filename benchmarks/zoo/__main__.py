"""Converts Larq Zoo on two versions of TensorFlow, and compares with Keras and with upstream."""

import argparse
import json
import os
import statistics
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.zoo import ARCHITECTURES
from lce_build.build.options import BuildOptions
from lce_build.config.release_file import read_plan
from lce_build.release.in_place import build_cmake
from lce_build.system.environments import pinned_python
from lce_build.system.errors import BuildError, UsageError, exit_code_of
from lce_build.system.process import capture

ROOT = Path(__file__).resolve().parents[2]
VERSIONS = ("oldest", "newest")
UPSTREAM_CRASHES_ON = "DoReFaNet"

MAX_SIZE_RATIO = 1.02
MAX_BYTES = dict.fromkeys(("XNORNet", "DoReFaNet"), 30_000_000)
MAX_TIME_RATIO = 0.7


def python_of(label: str) -> Path:
    return pinned_python(ROOT / "requirements" / f"zoo-{label}.txt")


@dataclass(frozen=True)
class Zoo:
    folder: Path
    library: Path

    def file(self, name: str, label: str) -> Path:
        return self.folder / f"{name}.{label}.tflite"

    def run(self, label: str, module: str, *arguments: str | Path) -> Any:
        """Returns the line of JSON that a module of this package prints."""
        # Upstream must see this package, but not the checkout's larq_compute_engine beside it.
        launch = f"import runpy, sys; sys.path.append({str(ROOT)!r}); "
        launch += f"runpy.run_module('benchmarks.zoo.{module}', run_name='__main__')"
        settings = {"TF_USE_LEGACY_KERAS": "1", "TF_CPP_MIN_LOG_LEVEL": "2", "PYTHONPATH": ""}
        environment = {**os.environ, **settings, "LCE_LIBRARY": str(self.library)}
        command = [python_of(label), "-c", launch, *arguments]
        outcome = capture(command, cwd=self.folder, env=environment)
        if not outcome.succeeded:
            raise BuildError(f"{module} failed in the {label} environment:{outcome.tail}")
        return json.loads(next(x for x in outcome.stdout.splitlines() if x.startswith('{"')))

    def convert(self, name: str, label: str, job: str) -> Any:
        return self.run(label, "convert", name, self.folder, label, job)


def check(zoo: Zoo, name: str) -> list[str]:
    """Prints what it finds for one architecture, and returns the limits that it breaks."""
    theirs = None if name == UPSTREAM_CRASHES_ON else zoo.file(name, "upstream")
    if theirs and not theirs.exists():
        zoo.convert(name, "upstream", "convert")
    broken = []
    for label in VERSIONS:
        found = zoo.convert(name, label, "check")
        size = zoo.file(name, label).stat().st_size
        ratio = size / theirs.stat().st_size if theirs else None
        print(
            f"{name}, {label} TensorFlow: {found['binary_ops']} binary ops; matches Keras at "
            f"{found['checked']} quantizers, then within {found['error']:.0e}; {size / 1e6:.2f} MB"
            + (f", {ratio:.3f}x upstream's" if ratio else ""),
            flush=True,
        )
        if found["binary_ops"] < found["binary_layers"] or found["checked"] < found["quantizers"]:
            broken.append(f"{name}, {label}: a layer is left in float or unchecked: {found}")
        if (ratio or 0) > MAX_SIZE_RATIO or size >= MAX_BYTES.get(name, sys.maxsize):
            broken.append(f"{name}, {label}: the file is too large")
    files = [*(zoo.file(name, label) for label in VERSIONS), *filter(None, [theirs])]
    errors = zoo.run("oldest", "cross_run", python_of("upstream"), *files)
    print(f"{name}: both engines run {len(files)} files, each op within {max(errors.values()):.0e}")
    return broken


def compare_times(zoo: Zoo, rounds: int) -> list[str]:
    """Each conversion is the first of a new process, as a user's is."""
    times = [
        {label: zoo.convert("QuickNet", label, "time") for label in ("upstream", *VERSIONS)}
        for _ in range(rounds)
    ]

    def median(label: str, clock: str) -> float:
        return float(statistics.median(each[label][clock] for each in times))

    broken = []
    for label in ("upstream", *VERSIONS):
        seconds, cpu = median(label, "seconds"), median(label, "cpu")
        ratio, cpu_ratio = seconds / median("upstream", "seconds"), cpu / median("upstream", "cpu")
        print(
            f"QuickNet, {label}: {seconds:.1f} s ({ratio:.2f}x); CPU {cpu:.1f} s ({cpu_ratio:.2f}x)"
        )
        if label in VERSIONS and ratio > MAX_TIME_RATIO:
            broken.append(f"QuickNet, {label}: converting is too slow")
    return broken


def main() -> int:
    parser = argparse.ArgumentParser(prog="nox -s zoo --", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="ARCHITECTURE", help="default: all")
    parser.add_argument("--only-time", action="store_true", help="only time QuickNet's conversion")
    parser.add_argument("--rounds", type=int, default=3, help="of timing; 0 skips it")
    parser.add_argument(
        "--folder", type=Path, default=ROOT / "build" / "zoo", help="keeps weights and files"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(ARCHITECTURES):
        parser.error(f"{', '.join(unknown)}: choose from {', '.join(ARCHITECTURES)}")
    if arguments.rounds < arguments.only_time:
        parser.error("--rounds is too small")
    if sys.version_info >= (3, 13):
        raise UsageError("Larq and upstream need Python 3.12 or older; run this with one of those.")

    arguments.folder.mkdir(parents=True, exist_ok=True)
    build = os.environ.get("LCE_TEST_BUILD") or build_cmake(
        read_plan(ROOT / "release.yaml"), BuildOptions()
    )
    zoo = Zoo(arguments.folder.resolve(), Path(build, "liblce.so").resolve())
    names = [] if arguments.only_time else arguments.names or ARCHITECTURES
    broken = [problem for name in names for problem in check(zoo, name)]
    if arguments.rounds:
        broken += compare_times(zoo, arguments.rounds)
    if broken:
        raise BuildError("\n".join(broken))
    return 0


if __name__ == "__main__":
    sys.exit(exit_code_of(main))
