"""Decides who contends on a model, and measures them."""

import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

from benchmarks.engine.contenders import WORKER, Build, Contender, Limit, Peer, interleave
from benchmarks.engine.engines import Engine
from benchmarks.engine.models import BINARY_TWIN, FLOAT, LARGE, Model
from benchmarks.engine.openvino_peer import OpenVino
from benchmarks.engine.peers import UPSTREAM_MODES
from benchmarks.engine.results import LIMIT, LITERT, OPENVINO, TWIN, UPSTREAM, ModelResults, Series
from lce_build.system.console import say, step
from lce_build.system.files import sha256_of


@dataclass(frozen=True)
class Field:
    """Who takes part, and for how long."""

    engines: Sequence[Engine]
    """The checkout's comes first."""
    kernel_paths: Sequence[str]
    threads: Sequence[int]
    peers: Mapping[str, Path]
    """The Python of each."""
    limits: Mapping[str, Path]
    """The bare loop of each kernel path."""
    rounds: int
    seconds: float
    samples: int | None
    """For one more series of the checkout's, with so many in each call."""


def measure(model: Model, field: Field) -> ModelResults:
    binary_macs, other_macs = field.engines[0].count_macs(model.file)
    with step(f"Timing {model.name}") as progress, tempfile.TemporaryDirectory() as scratch:
        progress.detail = "profiling"
        contenders: list[Contender] = [*_builds(model, field), *_peers(model, field)]
        if binary_macs and OPENVINO in field.peers:
            progress.detail = "preparing OpenVINO's models"
            openvino = OpenVino(field.peers[OPENVINO], field.engines[0], model, Path(scratch))
            contenders += openvino.contenders(field.kernel_paths, field.threads)
        if binary_macs:
            contenders += [
                Limit(Series(LIMIT, path, 1), program, binary_macs)
                for path, program in field.limits.items()
            ]
        progress.detail = "starting the peers"
        for number in interleave(contenders, field.rounds, field.seconds):
            progress.detail = f"round {number} of {field.rounds}"
    series = [contender.series for contender in contenders]
    return ModelResults(model.name, sha256_of(model.file), binary_macs, other_macs, series)


def _builds(model: Model, field: Field) -> Iterator[Build]:
    """Builds that are compared are neighbours, so they meet the machine in the same state."""
    for path, threads in product(field.kernel_paths, field.threads):
        entries = [(engine, model.file, False) for engine in field.engines]
        if LARGE in model.variants:
            entries.append((field.engines[0], model.variants[LARGE], True))
        if BINARY_TWIN in model.variants:
            twin = replace(field.engines[0], name=TWIN)
            entries.append((twin, model.variants[BINARY_TWIN], False))
        for engine, file, large in entries:
            program = engine.profile(file, path, threads, field.seconds)
            yield Build(
                Series(engine.name, path, threads, large, program=program),
                [sys.executable, WORKER, "ours", file, str(threads)],
                engine.environment(path),
            )
    for path, threads in product(field.kernel_paths, field.threads) if field.samples else ():
        ours, samples = field.engines[0], field.samples or 1
        yield Build(
            Series(ours.name, path, threads, samples=samples),
            [sys.executable, WORKER, "ours", model.file, str(threads), f"samples={samples}"],
            ours.environment(path),
        )


def _peers(model: Model, field: Field) -> Iterator[Peer]:
    entries: list[tuple[str, str, Path, Sequence[str]]] = []
    if UPSTREAM in field.peers:
        file = model.upstream_file
        entries += [(UPSTREAM, mode, file, flags) for mode, flags in UPSTREAM_MODES.items()]
    if LITERT in field.peers and FLOAT in model.variants:
        entries.append((LITERT, FLOAT, model.variants[FLOAT], ()))
    elif LITERT in field.peers:
        say(f"LiteRT is left out, since there is no {model.name}.{FLOAT}{model.file.suffix}.")
    for threads, (peer, mode, file, flags) in product(field.threads, entries):
        # Isolated, or PYTHONPATH would put this engine in upstream's place.
        command = [field.peers[peer], "-I", WORKER, peer, file, str(threads), *flags]
        yield Peer(Series(peer, mode, threads), [str(part) for part in command])
