"""Converts binary networks of PyTorch's, checks them, and times them against their sources.

It needs `pip install torch brevitas onnxoptimizer 'lce-engine[onnx]'`.
"""

import argparse
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import onnxruntime
import torch

import larq_compute_engine as lce
from benchmarks.engine.paired import ratio
from benchmarks.pytorch import networks
from larq_compute_engine._graph import write
from larq_compute_engine._graph.bit_planes import low_bit_layers
from larq_compute_engine.converter import Settings, check, convert_source
from larq_compute_engine.converter.from_onnx.loading import read_model
from larq_compute_engine.converter.from_onnx.translating import translate

_ROUNDS, _RUNS_IN_A_ROUND = 15, 3


def _from_brevitas(name: str) -> Any:
    from brevitas_examples import bnn_pynq

    return getattr(bnn_pynq, name)(pretrained=False)


# Each with its input's shape, and the number of its layers whose input and weights are binary.
NETWORKS: dict[str, tuple[Callable[[], Any], tuple[int, ...], int]] = {
    "BiRealNet18": (networks.bi_real_net_18, (3, 224, 224), 16),
    "ReActNetA": (networks.react_net_a, (3, 224, 224), 31),
    "CNV": (partial(_from_brevitas, "cnv_1w1a"), (3, 32, 32), 8),
    "TFC": (partial(_from_brevitas, "tfc_1w1a"), (1, 28, 28), 4),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NETWORK", help=", ".join(NETWORKS))
    parser.add_argument("--twin", type=Path, help="Larq's BiRealNet.tflite, to time BiRealNet18 by")
    parser.add_argument("--legacy", action="store_true", help="export through TorchScript")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    for name in arguments.names or NETWORKS:
        with tempfile.TemporaryDirectory() as scratch:
            _measure(name, Path(scratch, "model.onnx"), arguments)


def _measure(name: str, file: Path, arguments: argparse.Namespace) -> None:
    make, shape, binary_layers = NETWORKS[name]
    torch.manual_seed(0)
    module, x = networks.with_statistics(make(), torch.rand(4, *shape)), torch.rand(1, *shape)
    runs: dict[str, Callable[[], object]] = {"PyTorch": torch.inference_mode()(partial(module, x))}
    if is_qonnx := isinstance(make, partial):
        from brevitas.export import export_qonnx

        export_qonnx(module, x, file, dynamo=not arguments.legacy)
    else:
        torch.onnx.export(module, (x,), file, dynamo=not arguments.legacy, verbose=False)
        runs["ONNX Runtime"] = _in_onnx_runtime(file, x.numpy())
    if arguments.twin and name == "BiRealNet18":
        twin = lce.Interpreter(arguments.twin)
        runs["its Larq twin"] = partial(twin.predict, x.permute(0, 2, 3, 1).contiguous().numpy())

    for zero_is_positive in (False,) if is_qonnx else (False, True):
        source = translate(read_model(file), None, zero_is_positive)
        contents = write(
            graph := convert_source(source, Settings("float32", "float32", "arm", None, False))
        )
        agreement = check.check(source, graph, contents, [[x.numpy()]])
        if (found := len(low_bit_layers(graph))) != binary_layers:
            raise SystemExit(f"{name} has {found} layers on bits, and should have {binary_layers}")
        print(
            f"{name}{', with 0 as +1' if zero_is_positive else ''}: {len(contents) / 1e6:.2f} MB, "
            f"{found} layers on bits. It matches at {agreement.quantizers} quantizers, with "
            f"{agreement.forgiven} ties."
        )
        _compare(partial(lce.Interpreter(contents).predict, x.numpy()), runs)


def _in_onnx_runtime(file: Path, x: Any) -> Callable[[], object]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(file, options, providers=["CPUExecutionProvider"])
    return partial(session.run, None, {session.get_inputs()[0].name: x})


def _compare(ours: Callable[[], object], peers: dict[str, Callable[[], object]]) -> None:
    def seconds(run: Callable[[], object]) -> float:
        start = time.perf_counter()
        run()
        return time.perf_counter() - start

    rounds = [
        [min(seconds(run) for _ in range(_RUNS_IN_A_ROUND)) for run in (ours, *peers.values())]
        for _ in range(_ROUNDS)
    ]
    own, *others = zip(*rounds, strict=True)
    for name, times in zip(peers, others, strict=True):
        found = ratio(times, own)
        print(f"  {name} takes {found.value:.2f}x as long ({found.low:.2f} to {found.high:.2f})")


if __name__ == "__main__":
    main()
