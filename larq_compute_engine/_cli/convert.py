"""Convert a Larq model to a .tflite file, and check the result against it."""

import argparse
import importlib
import logging
import os
import sys
import warnings
from pathlib import Path

from larq_compute_engine._cli.inspect import format_size
from larq_compute_engine._library import Unsupported
from larq_compute_engine.converter import TARGETS, Settings, convert_frozen


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", type=Path, help="a .h5 file, a .keras file or a SavedModel's folder")
    add("-o", "--output", type=Path, metavar="FILE", help="default: the model's name, as .tflite")
    for side in ("input", "output"):
        add(f"--{side}-type", choices=("float32", "int8"), default="float32")
    add("--target", choices=TARGETS, default="arm", help="arm suits every CPU")
    add(
        "--default-int8-range",
        nargs=2,
        type=float,
        metavar=("MIN", "MAX"),
        help="make the whole model int8, to measure its speed; skips the check",
    )
    add("--strict", action="store_true", help="fail if a quantized layer gets no binary op")
    add("--no-check", action="store_true", help="do not compare the result with the model")
    add(
        "--import",
        dest="modules",
        action="append",
        default=[],
        metavar="MODULE",
        help="first import a module that registers custom Keras objects",
    )


def run(arguments: argparse.Namespace) -> None:
    default_range = arguments.default_int8_range
    settings = Settings(
        arguments.input_type,
        arguments.output_type,
        arguments.target,
        default_range,
        arguments.strict,
    )
    model = arguments.model.expanduser()
    output = _output_path(model, arguments.output)

    os.environ["TF_USE_LEGACY_KERAS"] = "1"
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    logging.getLogger("larq").setLevel(logging.ERROR)  # Its advice is about training.
    from larq_compute_engine._graph import write
    from larq_compute_engine.converter.frontend import check, loading

    sys.path.append(str(Path.cwd()))
    for module in arguments.modules:
        importlib.import_module(module)
    source = loading.load(model)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("ignore")
        warnings.simplefilter("always", UserWarning)
        graph = convert_frozen(source, settings)
    for warning in caught:
        print(f"lce convert: warning: {warning.message}", file=sys.stderr)
    contents = write(graph)

    if not (arguments.no_check or default_range):
        try:
            agreement = check.check(source, graph, contents)
        except (check.Mismatch, Unsupported) as error:
            verb = (
                "does not match" if isinstance(error, check.Mismatch) else "was not compared with"
            )
            raise RuntimeError(
                f"the result {verb} {model}: {error}. Nothing was written; --no-check writes it."
            ) from None
        print(
            f"It matches the source at {agreement.quantizers} quantizers, and at the outputs "
            f"within {agreement.output_error:.1e} (allowed: {agreement.tolerance:g})."
        )
    _write_whole(output, contents)
    binary_ops = sum(op.kind == "LceBconv2d" for op in graph.ops)
    print(f"Wrote {output}: {format_size(len(contents))}, {binary_ops} binary layers.")


def _output_path(model: Path, chosen: Path | None) -> Path:
    """Fails before the slow part, if it is going to."""
    model.stat()
    named = (
        model.resolve().parent if model.stem.lower() == "saved_model" and model.is_file() else model
    )
    named = named if named.name not in ("", "..") else named.resolve()
    stem = named.name if named.is_dir() else named.stem
    output = chosen.expanduser() if chosen else named.with_name(f"{stem}.tflite")
    if output.is_dir():
        output /= f"{stem}.tflite"
    output.parent.stat()
    if output.exists() and output.samefile(model):
        raise ValueError(f"{output} is the model to convert; name another file with --output")
    return output


def _write_whole(path: Path, contents: bytes) -> None:
    if path.exists() and not path.is_file():  # A device or a pipe must not be replaced.
        path.write_bytes(contents)
        return
    path = path.resolve()
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        partial.write_bytes(contents)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
