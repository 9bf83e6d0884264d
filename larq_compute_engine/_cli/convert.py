"""Convert a model to a .tflite file with binary ops, and check the result against it."""

import argparse
import importlib
import logging
import os
import sys
import warnings
import zipfile
import zlib
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from larq_compute_engine._cli.inspect import format_size
from larq_compute_engine._graph.bit_planes import low_bit_layers
from larq_compute_engine.converter import TARGETS, Settings, convert_source

if TYPE_CHECKING:
    from larq_compute_engine.converter.sources import Source


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", type=Path, help="a .onnx, .tflite, .h5 or .keras file, or a SavedModel's folder")
    add(
        "-o",
        "--output",
        type=Path,
        metavar="FILE",
        help="file to write; default: the model's name with .tflite, or with .lce.tflite",
    )
    for side in ("input", "output"):
        add(
            f"--{side}-type",
            choices=("float32", "int8"),
            default="float32",
            help=f"type of the model's {side}s; default: float32",
        )
    add(
        "--target",
        choices=TARGETS,
        default="arm",
        help="default: arm, which runs on every CPU, including x86, and in upstream too; lce adds "
        "ops that only this engine has, for transposed, depthwise and other low-bit layers",
    )
    add(
        "--input-shape",
        dest="input_shapes",
        action="append",
        type=_shape,
        metavar="N,H,W,C",
        help="an input's shape, such as 1,any,any,3, where 'any' is chosen at load; once per input",
    )
    add(
        "--calibrate",
        type=Path,
        metavar="FILE",
        help="quantize the float layers to int8, using the sample inputs in this .npy or .npz file",
    )
    add(
        "--default-int8-range",
        nargs=2,
        type=float,
        metavar=("MIN", "MAX"),
        help="quantize to int8 with this assumed range, only to measure speed; skips the check",
    )
    add(
        "--zero-is-positive",
        action="store_true",
        help="have the sign of 0 be +1, not 0 as in PyTorch, which can halve the binary work",
    )
    add("--strict", action="store_true", help="fail if a quantized layer would run in float")
    add(
        "--no-check",
        action="store_true",
        help="do not compare the converted model's outputs with the original's",
    )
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
        arguments.calibrate and _read_samples(arguments.calibrate.expanduser()),
        arguments.input_shapes,
    )
    model = arguments.model.expanduser()
    output = _output_path(model, arguments.output)

    from larq_compute_engine._graph import write
    from larq_compute_engine.converter import check, dataset, reporting

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("ignore")
        warnings.filterwarnings("always", category=UserWarning, module="larq_compute_engine")
        source = _load(model, arguments)
        graph = convert_source(source, settings)
    for warning in caught:
        _warn(str(warning.message))
    contents = write(graph)

    if not (arguments.no_check or default_range):
        batches = None
        if arguments.calibrate:
            batches = dataset.batches(settings.dataset, source.ports)
        try:
            agreement = check.check(source, graph, contents, batches)
        except RuntimeError as error:
            verb = (
                "does not match" if isinstance(error, check.Mismatch) else "was not compared with"
            )
            raise RuntimeError(
                f"the result {verb} {model}: {error}. Nothing was written; --no-check writes it."
            ) from None
        print(reporting.summary(agreement))
        if concern := reporting.concern(agreement):
            _warn(concern)
    _write_whole(output, contents)
    binary_ops = len(low_bit_layers(graph))
    noun = "layer" if binary_ops == 1 else "layers"
    print(f"Wrote {output}: {format_size(len(contents))}, {binary_ops} binary {noun}.")


def _warn(message: str) -> None:
    print(f"lce convert: warning: {message}", file=sys.stderr)


def _load(model: Path, arguments: argparse.Namespace) -> "Source":
    kind, shapes = model.suffix.lower(), arguments.input_shapes
    if kind in (".pt", ".pth"):
        raise ValueError(
            f"{model} is PyTorch's, and needs its code. Call convert_torch_module, or export the "
            "module with torch.onnx.export"
        )
    if kind == ".onnx":
        from larq_compute_engine.converter.from_onnx import loading as onnx_loading
        from larq_compute_engine.converter.from_onnx.translating import translate

        return translate(onnx_loading.read_model(model), shapes, arguments.zero_is_positive)
    if kind == ".tflite":
        from larq_compute_engine.converter import from_tflite

        if shapes:
            raise ValueError("a .tflite file has its shapes already; leave out --input-shape")
        return from_tflite.load(model.read_bytes(), arguments.zero_is_positive)
    if arguments.zero_is_positive:
        raise ValueError("--zero-is-positive is not for Keras; use one of Larq's quantizers there")

    os.environ["TF_USE_LEGACY_KERAS"] = "1"
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    logging.getLogger("larq").setLevel(logging.ERROR)  # Its advice is about training.
    from larq_compute_engine.converter.frontend import loading, source

    sys.path.append(str(Path.cwd()))
    for module in arguments.modules:
        importlib.import_module(module)
    return source.source_of(loading.load(model, shapes))


def _shape(text: str) -> list[int | None]:
    sizes = [part.strip() for part in text.lower().split(",")]
    if not all(size in ("any", "-1") or (size.isdecimal() and int(size)) for size in sizes):
        raise argparse.ArgumentTypeError(f"'{text}' is not a shape such as 1,any,any,3")
    return [int(size) if size.isdecimal() else None for size in sizes]


def _read_samples(path: Path) -> Any:
    """One array needs no name."""
    try:
        loaded = np.load(path, mmap_mode="r")
        if isinstance(loaded, np.ndarray):
            return loaded
        with loaded:
            return dict(loaded) if len(loaded) != 1 else loaded[loaded.files[0]]
    except (EOFError, ValueError, zipfile.BadZipFile, zlib.error):
        raise ValueError(
            f"{path} does not hold arrays of numbers; save the samples with numpy.save, or with "
            "numpy.savez under the names of the model's inputs"
        ) from None


def _output_path(model: Path, chosen: Path | None) -> Path:
    """Fails before the slow part, if it is going to."""
    model.stat()
    named = (
        model.resolve().parent if model.stem.lower() == "saved_model" and model.is_file() else model
    )
    named = named if named.name not in ("", "..") else named.resolve()
    stem = named.name if named.is_dir() else named.stem
    stem += ".lce" if named.suffix.lower() == ".tflite" else ""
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
