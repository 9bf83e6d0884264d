"""Fuzzing, and ThreadSanitizer. LCE_FUZZ_SECONDS turns the short seeded run into a long one."""

import itertools
import os
import re

import numpy as np
import pytest

from tests.engine.runtime import (
    test_detection_ops,
    test_layer_norms,
    test_layout_ops,
    test_reducing_ops,
)
from tests.engine.runtime.test_binary_ops import normalized_parts, random_convolution
from tests.engine.runtime.test_builtin_ops import (
    FLOAT_CASES,
    convolution_with_quantized_weights,
    one_op_model,
)
from tests.engine.runtime.test_file_layout import wide_integers, with_data_outside
from tests.engine.runtime.test_input_shapes import (
    binary_block,
    flattening,
    ops_on_shapes,
    segment_product,
)
from tests.engine.runtime.test_int8_ops import (
    CONVERSIONS,
    INT8_MODELS,
    LAYERS,
    layer,
    sum_with_float16,
)
from tests.engine.runtime.test_low_bit_ops import fuzz_seeds as low_bit_models
from tests.engine.runtime.test_names_and_batches import signed
from tests.engine.runtime.tflite_files import MODELS

from .support import CLANG, ROOT, build, build_for_host, has_clang, run

pytestmark = [pytest.mark.slow, pytest.mark.extended]


@pytest.fixture
def clang(require):
    require(has_clang(), "Clang and its sanitizers (on Debian, clang and libclang-rt-dev)")


def seeds():
    """Every op, with its outputs' shapes left open, so that a changed size still loads."""
    yield from (path.read_bytes() for path in sorted(MODELS.glob("*.tflite")))
    yield from (one_op_model(*case) for case in FLOAT_CASES)
    cases = [*test_layout_ops.CASES, test_layout_ops.RESCALING, *test_reducing_ops.CASES]
    yield from {str(case): case.model() for case in cases}.values()
    yield from (case.model() for case in test_detection_ops.CASES)
    yield from (test_layer_norms.model_of(form) for form in test_layer_norms.FORMS)
    yield normalized_parts()[0].bytes()
    yield from (flattening().bytes(), signed().bytes(), segment_product(), wide_integers(4))
    yield from (ops_on_shapes(dtype).bytes() for dtype in (np.int32, np.int64))
    yield with_data_outside(binary_block((1, 4, 4, 40))[0], 1)
    yield convolution_with_quantized_weights()
    yield from (writer.bytes() for writer in [*INT8_MODELS, *CONVERSIONS])
    yield from (layer(*case, quantized=False).bytes() for case in LAYERS)
    yield sum_with_float16(np.ones((1, 9), np.float16)).bytes()
    yield from low_bit_models()
    modes = itertools.product(["float32", "int8", "int32"], ["valid", "ones", "zeros"])
    for seed, mode in enumerate(modes):
        writer = random_convolution(seed, *mode)[0]
        writer.graph.tensors[-1].shape = []
        yield writer.bytes()


def coverage_of(result):
    return int(re.search(r"DONE +cov: (\d+)", result.stderr)[1])


@pytest.mark.xdist_group("sanitized")
def test_fuzzing_finds_nothing(clang, build_tools, tmp_path):
    fuzzer = build_for_host(build_tools, "lce_fuzzer")
    corpus = tmp_path / "corpus"
    corpus.mkdir()
    for number, model in enumerate(seeds()):
        (corpus / f"{number}.tflite").write_bytes(model)
    seconds = int(os.environ.get("LCE_FUZZ_SECONDS", 0))
    length = [f"-max_total_time={seconds}"] if seconds else ["-runs=10000", "-seed=1"]
    findings = f"-artifact_prefix={ROOT}/build/tests/"
    options = [*length, findings, "-timeout=120", "-malloc_limit_mb=64", "-print_final_stats=1"]
    result = run([fuzzer, *options, corpus], timeout=seconds + 900)
    print(result.stderr[-6000:])
    assert result.returncode == 0
    # It must get far beyond what is reached by files that are refused at once.
    assert coverage_of(result) > 10 * coverage_of(run([fuzzer, "-runs=100", "-seed=1"]))


def test_threads_do_not_race(clang, build_tools):
    tests = build(build_tools, "threads", *CLANG, flags="-fsanitize=thread", program="lce_races")
    result = run([tests], LCE_TEST_SEEDS="5", TSAN_OPTIONS="halt_on_error=1")
    assert result.returncode == 0, result.stdout + result.stderr
    assert int(re.search(r"test cases: *\d+ \| *(\d+) passed", result.stdout)[1]) >= 4
