"""`nox -s benchmark`: builds, measures and reports."""

import argparse
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from benchmarks.engine import ROOT, engines, instructions
from benchmarks.engine.facts import describe
from benchmarks.engine.findings import regressions
from benchmarks.engine.limit import compile_limit
from benchmarks.engine.measure import Field, measure
from benchmarks.engine.models import FLOAT, LARGE, check_name, find_model
from benchmarks.engine.on_board import time_on_board
from benchmarks.engine.options import parse
from benchmarks.engine.page import render_page
from benchmarks.engine.peers import REQUIREMENTS, python_of_peer
from benchmarks.engine.results import LIMIT, LITERT, Results, read_results, to_json
from benchmarks.engine.tables import render_text
from lce_build.build.options import BuildOptions
from lce_build.config.release_file import read_plan
from lce_build.release.in_place import build_cmake
from lce_build.system.console import say, show
from lce_build.system.errors import BuildError, exit_code_of
from lce_build.system.files import write_atomically


def run(options: argparse.Namespace, scratch: Path) -> None:
    options.output.mkdir(parents=True, exist_ok=True)
    if options.show:
        report(read_results(options.show), options.output)
        return

    # Whatever can be refused is, before anything slow.
    variants = [FLOAT] * (LITERT not in options.without) + [LARGE] * options.scaling
    sources = [check_name(text, variants) for text in options.models]
    commit = None if options.against is None else engines.find_commit(options.against)
    others = [engines.wheel_engine(options.wheel, scratch / "wheel")] if options.wheel else []
    qemu = instructions.find_qemu() if options.count_instructions else None

    plan, build_options = read_plan(ROOT / "release.yaml"), BuildOptions()
    cmake_build = options.build or build_cmake(plan, build_options)
    ours = engines.checkout_engine(cmake_build)
    models = [find_model(source, variants, ours) for source in sources]
    if options.on_board:
        time_on_board(options, models, ours, plan, build_options)
        return
    if qemu:
        program = build_cmake(plan, build_options, instructions.TARGET) / engines.PROGRAM
        instructions.report_instructions(models, ours, qemu, program)
        return

    loads = [
        ours.run_program(model.file, path, "--dry_run")
        for path in options.kernel_paths
        for model in models
    ]
    paths = list(dict.fromkeys(load["kernel_path"] for load in loads))
    if commit:
        others.insert(0, engines.commit_engine(commit, build_options))
    limited = [] if LIMIT in options.without else paths
    field = Field(
        engines=[ours, *others],
        kernel_paths=paths,
        threads=options.threads,
        peers={peer: python_of_peer(peer) for peer in REQUIREMENTS if peer not in options.without},
        limits={path: compile_limit(cmake_build, path, scratch) for path in limited},
        rounds=options.rounds,
        seconds=options.seconds,
        samples=options.samples,
    )
    measured = [measure(model, field) for model in models]
    results = Results(describe(options, commit, measured), measured)
    write_atomically(options.output / "results.json", to_json(results))
    report(results, options.output)


def report(results: Results, folder: Path) -> None:
    write_atomically(folder / "results.html", render_page(results).encode())
    show(render_text(results))
    say(f"\nThe results are in {folder}")
    if slower := regressions(results):
        raise BuildError(f"slower than the other commit, beyond the noise: {'; '.join(slower)}.")


def main(argv: Sequence[str] | None = None) -> int:
    options = parse(argv)
    with tempfile.TemporaryDirectory() as scratch:
        return exit_code_of(lambda: run(options, Path(scratch)))


if __name__ == "__main__":
    sys.exit(main())
