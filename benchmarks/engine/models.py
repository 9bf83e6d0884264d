"""Finds the models to time: files as given, and known architectures from the cache."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.engine import ROOT
from benchmarks.engine.engines import Engine
from benchmarks.engine.peers import python_of_peer
from benchmarks.engine.results import UPSTREAM
from benchmarks.zoo import ARCHITECTURES
from lce_build.system.cache import cache_folder
from lce_build.system.console import step
from lce_build.system.errors import BuildError, UsageError, suggest
from lce_build.system.files import exclusive, fingerprint, sha256_of
from lce_build.system.process import capture

DEFAULT_MODELS = ("QuickNet", "QuickNetLarge", "BiRealNet")
FLOAT, LARGE, BINARY_TWIN = "float", "large", "twin"

# These have no binary layer, so LiteRT runs the very same file.
_STOCK = [
    architecture + precision
    for architecture in ("MobileNetV2", "MobileNetV3Large", "MobileNetV3Small", "EfficientNetLite0")
    for precision in ("", "-float16", "-int8")
]
_INT8 = [f"{name}-int8" for name in ARCHITECTURES if "Quick" in name]
# Upstream leaves binary layers of these in float, so each engine runs its own converter's file.
_OWN = ("UNet", "Transformer", "BinaryVGG", "TernaryVGG", "TwoBitVGG")
_TWINS = {"TernaryVGG": "BinaryVGG", "TwoBitVGG": "BinaryVGG"}
_NAMES = (*ARCHITECTURES, *_INT8, *_OWN, *_STOCK)
_BINARY = "binary"
_CACHE_VERSION = 1
"""Raise it when make_model.py, or the zoo's weights, would give other files."""


@dataclass(frozen=True)
class Model:
    name: str
    file: Path
    variants: dict[str, Path]
    upstream_file: Path


def check_name(text: str, variants: Sequence[str]) -> str | Path:
    """A file, or else an architecture's proper name."""
    if (path := Path(text).expanduser()).is_file():
        if LARGE in variants and not (large := _beside(path, LARGE)).is_file():
            raise UsageError(f"--scaling needs {large}: the same model, with a larger input.")
        return path.absolute()
    if name := {name.lower(): name for name in _NAMES}.get(text.lower()):
        if LARGE in variants and name in _STOCK:
            raise UsageError(
                f"--scaling is for binary networks. Leave it out, or leave out {name}."
            )
        return name
    hint = "Check the path." if path.suffix else suggest(text, _NAMES)
    raise UsageError(f"'{text}' is neither a file nor a known architecture. {hint}")


def find_model(source: str | Path, variants: Sequence[str], ours: Engine | None = None) -> Model:
    """Without `ours`, this project converts nothing."""
    if isinstance(source, Path):
        beside = {name: _beside(source, name) for name in variants}
        return Model(source.stem, source, {k: v for k, v in beside.items() if v.is_file()}, source)
    folder = cache_folder("benchmark") / f"models-{_CACHE_VERSION}" / source
    stems = {name: FLOAT if source in _STOCK else name for name in (_BINARY, *variants)}
    stems[UPSTREAM] = stems[_BINARY]
    own = [name for name in (_BINARY, LARGE) if name in stems] if ours and source in _OWN else []
    stems |= {name: f"{name}.own-{_converter_digest()}" for name in own}
    files = {name: folder / f"{stem}.tflite" for name, stem in stems.items()}
    with exclusive(folder):
        for names, converter in ((files.keys() - own, None), (own, ours)):
            if missing := {files[name].stem for name in names if not files[name].exists()}:
                _make(source, folder, sorted(missing), converter)
    if source in _TWINS:
        files[BINARY_TWIN] = find_model(_TWINS[source], (), ours).file
    return Model(source, files.pop(_BINARY), files, files.pop(UPSTREAM))


def _converter_digest() -> str:
    package = ROOT / "larq_compute_engine"
    sources = sorted([*package.glob("converter/**/*.py"), *package.glob("_graph/*.py")])
    return fingerprint(*map(sha256_of, sources))


def _beside(model: Path, variant: str) -> Path:
    return model.with_suffix(f".{variant}{model.suffix}")


def _make(architecture: str, folder: Path, variants: Sequence[str], ours: Engine | None) -> None:
    folder.mkdir(exist_ok=True)
    python, script = python_of_peer(UPSTREAM), Path(__file__).with_name("make_model.py")
    with step(f"Making {architecture} ({', '.join(variants)}), once") as progress:
        progress.detail = "TensorFlow is converting"
        outcome = capture(
            [python, "-s" if ours else "-I", script, architecture, folder, *variants],
            env={**(ours.environment() if ours else os.environ), "TF_USE_LEGACY_KERAS": "1"},
        )
    if not outcome.succeeded:
        raise BuildError(
            f"making {architecture} {outcome.ending}:{outcome.tail}\n"
            "Name a .tflite file instead, or another architecture."
        )
