"""Answers that owe nothing to the engine: LiteRT's for builtin ops, and NumPy's for binary ones.

The binary ops are worked out on unpacked +1 and -1 values, with no bit counting.
"""

import numpy as np
from ai_edge_litert import interpreter as litert
from numpy.lib.stride_tricks import sliding_window_view

ACTIVATIONS = {1: (0, np.inf), 2: (-1, 1), 3: (0, 6)}


def run_litert(model, inputs):
    resolver = litert.OpResolverType.BUILTIN_REF
    interpreter = litert.Interpreter(model_content=model, experimental_op_resolver_type=resolver)
    interpreter.allocate_tensors()
    for details, values in zip(interpreter.get_input_details(), inputs, strict=True):
        interpreter.set_tensor(details["index"], values)
    interpreter.invoke()
    return [interpreter.get_tensor(output["index"]) for output in interpreter.get_output_details()]


def pack(negative):
    spare = [(0, 0)] * (negative.ndim - 1) + [(0, -negative.shape[-1] % 32)]
    octets = np.packbits(np.pad(negative, spare), axis=-1, bitorder="little")
    return np.ascontiguousarray(octets).view("<i4")


def unpack(words, channels):
    bits = np.unpackbits(np.ascontiguousarray(words).view(np.uint8), axis=-1, bitorder="little")
    return 1 - 2 * bits[..., :channels].astype(np.float32)


def windows(x, taps, settings, fill):
    """[N, H, W, C] becomes [N, out H, out W, C, taps H, taps W]."""
    strides = settings["stride_height"], settings["stride_width"]
    dilations = [settings.get(f"dilation_{axis}_factor", 1) for axis in ("height", "width")]
    spans = [(k - 1) * d + 1 for k, d in zip(taps, dilations, strict=True)]
    if settings["padding"] == 0:
        totals = [
            max(0, (-(-size // stride) - 1) * stride + span - size)
            for size, stride, span in zip(x.shape[1:3], strides, spans, strict=True)
        ]
        sides = [(total // 2, total - total // 2) for total in totals]
        x = np.pad(x, [(0, 0), *sides, (0, 0)], constant_values=fill)
    view = sliding_window_view(x, spans, axis=(1, 2))
    return view[:, :: strides[0], :: strides[1], :, :: dilations[0], :: dilations[1]]


def quantize(x, zero_point=0):
    return pack(~x if x.dtype == bool else x.astype(np.float64) < zero_point)


def max_pool(x, settings):
    taps = settings["filter_height"], settings["filter_width"]
    return pack(windows(unpack(x, 32 * x.shape[-1]), taps, settings, -1).max(axis=(4, 5)) < 0)


def convolve(x, filters, multiplier, bias, threshold, settings, quantization=None):
    """Packed output if there is a threshold, int8 if there is a quantization, else real values."""
    groups = x.shape[-1] // filters.shape[-1]
    depth = settings["channels_in"] // groups
    weights = unpack(filters, depth)
    patches = windows(
        unpack(x, groups * depth), weights.shape[1:3], settings, settings["pad_values"]
    )
    parts = zip(np.split(patches, groups, axis=3), np.split(weights, groups), strict=True)
    dot = np.concatenate([np.tensordot(p, w, ([3, 4, 5], [3, 1, 2])) for p, w in parts], axis=-1)
    if threshold is not None:
        return pack((weights[0].size - dot.astype(np.float64)) / 2 > threshold)
    bounds = ACTIVATIONS.get(settings["fused_activation_function"], (-np.inf, np.inf))
    y = np.clip(dot.astype(np.float64), *bounds) * multiplier + bias
    if quantization is None:
        return y
    steps = y / quantization[0] + quantization[1]
    return np.clip(np.trunc(steps + np.copysign(0.5, steps)), -128, 127).astype(np.int8)
