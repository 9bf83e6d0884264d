"""Times QuickNet with the installed wheel's program, and prints a table in Markdown.

`lce-build verify --benchmark` runs this. The network has QuickNet's layers and random weights, so
that it needs neither a download nor TensorFlow.
"""

import json
import os
import shutil
import statistics
import subprocess
import tempfile
from pathlib import Path

import numpy as np

import larq_compute_engine as lce
from larq_compute_engine._graph import Graph, Op, Tensor, schema, write

RANDOM = np.random.default_rng(0)
STARTS = 3
OPS = []  # In the order that they are made, which is one that they can run in.


def constant(*shape, scale):
    return Tensor("constant", shape, data=RANDOM.normal(0, scale, shape).astype(np.float32))


def apply(kind, inputs, shape, type="float32", relu=False, **options):
    if kind != "LceQuantize":
        options["fused_activation_function"] = schema.RELU if relu else schema.NO_ACTIVATION
    output = Tensor(kind.lower(), shape, type)
    OPS.append(Op(kind, inputs, [output], options, is_custom=kind in schema.LCE_OPS))
    return output


def window(stride=1, padding=schema.SAME):
    return {"padding": padding, "stride_height": stride, "stride_width": stride}


UNDILATED = {"dilation_height_factor": 1, "dilation_width_factor": 1}


def convolve(x, channels, taps=1, stride=1, kind="CONV_2D", **options):
    side, depth = -(-x.shape[1] // stride), x.shape[3]
    shape = (channels, taps, taps, depth) if kind == "CONV_2D" else (1, taps, taps, depth)
    inputs = [x, constant(*shape, scale=(taps * taps * depth) ** -0.5), constant(channels, scale=1)]
    return apply(kind, inputs, (1, side, side, channels), **window(stride), **UNDILATED, **options)


def halve(x):
    return convolve(x, x.shape[3], 3, 2, "DEPTHWISE_CONV_2D", depth_multiplier=1)


def pool(kind, x, taps):
    side, sizes = x.shape[1] - taps + 1, {"filter_height": taps, "filter_width": taps}
    return apply(kind, [x], (1, side, side, x.shape[3]), **window(1, schema.VALID), **sizes)


def block(x, relu):
    channels = x.shape[3]
    bits = apply("LceQuantize", [x], (*x.shape[:3], channels // 32), "int32")
    words = RANDOM.integers(-(2**31), 2**31, (channels, 3, 3, channels // 32), np.int32)
    scales, shifts = constant(channels, scale=0.01), constant(channels, scale=0.1)
    inputs = [bits, Tensor("filter", words.shape, "int32", data=words), scales, shifts, None]
    options = {**window(), **UNDILATED, "channels_in": channels, "pad_values": 1}
    y = apply("LceBconv2d", inputs, x.shape, relu=True, **options)
    return apply("ADD", [y, x], x.shape, relu=relu)


def quicknet():
    """It lacks only the final softmax, which takes a microsecond."""
    image = Tensor("image", (1, 224, 224, 3))
    x = halve(convolve(image, 16, 3, 2, relu=True))
    for channels in (64, 128, 256, 512):
        x = convolve(x if channels == 64 else halve(pool("MAX_POOL_2D", x, 2)), channels)
        for number in range(4):
            x = block(x, relu=number == 3)
    scores = convolve(pool("AVERAGE_POOL_2D", x, 7), 1000)
    return write(Graph([image], [scores], OPS))


def run(model, path, threads):
    flags = [f"--graph={model}", f"--num_threads={threads}", "--json", "--num_runs=5"]
    command = [
        shutil.which("lce_benchmark_model"),
        *flags,
        "--min_secs=0.3",
        "--warmup_min_secs=0.1",
    ]
    environment = {**os.environ, "LCE_ISA": path}
    return json.loads(
        subprocess.run(command, env=environment, capture_output=True, check=True).stdout
    )


def main():
    print("| QuickNet on | Threads | Median, ms | Fastest, ms | Load, ms | Peak, MiB |")
    print("|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        (model := Path(folder, "quicknet.tflite")).write_bytes(quicknet())
        *slower, best = lce.kernel_paths()
        threads = sorted({1, min(os.cpu_count() or 1, 4)})
        for path, count in [*((path, 1) for path in slower), *((best, n) for n in threads)]:
            runs = [run(model, path, count) for _ in range(STARTS)]
            figures = [
                statistics.median(each["inference"]["median_us"] for each in runs) / 1000,
                min(each["inference"]["min_us"] for each in runs) / 1000,
                statistics.median(each["init_us"] for each in runs) / 1000,
                max(each["peak_memory_mib"] for each in runs),
            ]
            print(f"| `{path}` | {count} |", *(f"{figure:.2f} |" for figure in figures))


if __name__ == "__main__":
    main()
