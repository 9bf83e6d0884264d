"""lce_benchmark_model: what it prints and refuses, never how fast it is."""

import csv
import json
import re
import subprocess

import numpy as np
import pytest

from .tflite_files import MODELS, ModelWriter

GRAPH = f"--graph={MODELS / 'residual.tflite'}"
BRIEF = ["--num_runs=3", "--min_secs=0", "--warmup_min_secs=0"]


@pytest.fixture
def tool(engine_build):
    def run(*arguments):
        command = [engine_build / "lce_benchmark_model", *BRIEF, *arguments]
        return subprocess.run(command, capture_output=True, errors="replace", timeout=60)

    return run


def test_prints_upstreams_lines_in_order(tool):
    result = tool(GRAPH, "--report_peak_memory_footprint=true", "--enable_op_profiling")
    real = r"[\d.]+(e[+-]\d+)?"
    lines = [
        "STARTING!",
        r"Graph: \[.*residual.tflite\]",
        "Loaded model .*residual.tflite",
        r"The input model file size \(MB\): 0.029288",
        rf"Initialized session in {real}ms\.",
        r"count=1 curr=\d+",
        rf"count=3 first=\d+ curr=\d+ min=\d+ max=\d+ avg={real} std=\d+ p5=\d+ median=\d+ p95=\d+",
        rf"Inference timings in us: Init: \d+, First inference: \d+, Warmup \(avg\): {real}, "
        rf"Inference \(avg\): {real}",
        rf"Memory footprint delta from the start of the tool \(MB\): init={real} overall={real}",
        rf"Overall peak memory footprint \(MB\) via periodic monitoring: {real}",
    ]
    assert result.returncode == 0
    assert re.search(r"(?:.*\n)*".join(f"INFO: {line}\n" for line in lines), result.stdout)
    assert re.search(r"Run Order(?s:.*)\t *CONV_2D\t(?s:.*)Top by Computation Time", result.stdout)


def test_json(tool):
    flags = ["--json", "--enable_op_profiling=1", "--num_threads", "2", "--use_reference_bconv"]
    report = json.loads(tool(GRAPH, *flags).stdout)
    assert (report["format_version"], report["num_threads"]) == (1, 2)
    assert report["kernel_path"] == "reference"
    timed = report["inference"]
    assert timed["count"] == 3
    assert 0 < timed["min_us"] <= timed["median_us"] <= timed["max_us"]
    assert [op["op"] for op in report["ops"][:4]] == ["CONV_2D", "LceQuantize", "LceBconv2d", "ADD"]
    assert 0 < sum(op["mean_us"] for op in report["ops"]) <= timed["max_us"]


def test_dry_run_and_max_secs_cut_the_runs_short(tool):
    assert json.loads(tool(GRAPH, "--json", "--dry_run").stdout)["inference"] is None
    assert json.loads(tool(GRAPH, "--json", "--max_secs=0").stdout)["inference"]["count"] == 1


def test_names_stay_text(tool, tmp_path):
    writer = ModelWriter()
    writer.op("ABS", [writer.input((1, 2))], [writer.output()])
    writer.graph.tensors[1].name = '=SUM("é",\x1b\\'.encode() + b"\xff"
    model, table = tmp_path / "a é.tflite", tmp_path / "profile é.csv"
    model.write_bytes(writer.bytes())
    result = tool(f"--graph={model}", f"--profiling_output_csv_file={table}", "--json")
    report = json.loads(result.stdout)
    assert report["graph"] == str(model)
    assert report["ops"][0]["output"] == '=SUM("é",?\\\ufffd'
    (row,) = csv.DictReader(table.read_text(errors="replace").splitlines())
    assert row["name"] == "'" + report["ops"][0]["output"]
    assert sorted(tmp_path.iterdir()) == [model, table]


def test_unknown_flags_only_warn(tool):
    result = tool(GRAPH, "--use_gpu=true", "--use_xnnpack=true", "--use_indirect_bgemm=true")
    assert result.returncode == 0
    assert result.stderr == "WARN: ignoring '--use_gpu=true'; --help lists the flags\n"


def test_inputs_from_a_file(tool, tmp_path):
    values = tmp_path / "image.bin"
    flags = ["--input_layer=x", "--input_layer_shape=1,20,20,3"]
    flags.append(f"--input_layer_value_files=x:{values}")
    np.zeros((20, 20, 3), np.float32).tofile(values)
    assert tool(GRAPH, *flags).returncode == 0
    np.zeros((20, 20, 3), np.float64).tofile(values)
    assert "must hold exactly the 4800 raw bytes" in tool(GRAPH, *flags).stderr


@pytest.mark.parametrize(
    ("names", "shapes", "second"),
    [
        ("", "1,2:1,3", "b"),
        ("b,a", "1,3:1,2", "b"),
        ("t1,t0", "1,3:1,2", "t1"),
        ("p,q", "1,2:1,3", "q"),
    ],
)
def test_shapes_in_order_or_by_name(tool, tmp_path, names, shapes, second):
    writer = ModelWriter()
    writer.graph.outputs += [writer.input((1, -1)), writer.input((1, -1))]
    model, given, saved = (tmp_path / name for name in ("model.tflite", "x.bin", "y.bin"))
    model.write_bytes(writer.sign({"a": 0, "b": 1}, {}).bytes())
    np.float32([7, 8, 9]).tofile(given)
    flags = [f"--input_layer={names}", f"--input_layer_shape={shapes}"]
    flags += [f"--input_layer_value_files={second}:{given}", f"--output_filepath={saved}"]
    assert tool(f"--graph={model}", *flags).returncode == 0
    assert np.fromfile(saved, np.float32)[2:].tolist() == [7, 8, 9]


@pytest.mark.parametrize(("dtype", "values"), [(np.uint8, 256), (np.int32, 2), (np.int64, 2)])
def test_random_integers_are_any_pixel_or_a_small_index(tool, tmp_path, dtype, values):
    writer = ModelWriter()
    writer.graph.outputs.append(writer.input((1, 5000), dtype))
    model, saved = tmp_path / "model.tflite", tmp_path / "y.bin"
    model.write_bytes(writer.bytes())
    assert tool(f"--graph={model}", f"--output_filepath={saved}").returncode == 0
    assert set(np.fromfile(saved, dtype)) == set(range(values))


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ([], "name the model with --graph"),
        (["--graph"], "--graph needs a value"),
        (["--graph=absent.tflite"], "absent.tflite: cannot read the file: No such file"),
        ([f"--graph={__file__}"], "not a TFLite model"),
        ([GRAPH, "--num_runs=many"], "--num_runs is 'many', but must be a whole number"),
        ([GRAPH, "--min_secs=nan"], "must be a number"),
        ([GRAPH, "--dry_run=maybe"], "must be true or false"),
        ([GRAPH, "--num_threads=1000"], "choose from 1 to 256"),
        ([GRAPH, "--input_layer_shape=1,8,8,4"], "The file has [[1, 20, 20, 3]]"),
        ([GRAPH, "--input_layer_shape=1,8,8,3:1"], "has 1 inputs, but got 2 shapes"),
        ([GRAPH, "--input_layer_shape=1,-1,8,3"], "must be positive sizes"),
        ([GRAPH, "--input_layer_shape=1,8x8,3"], "must be positive sizes"),
        ([GRAPH, "--input_layer_shape=1,4294967304,8,3"], "must be positive sizes"),
        ([GRAPH, "--input_layer=a,b", "--input_layer_shape=1,8,8,3"], "a shape for each name"),
        ([GRAPH, "--input_layer=a,b"], "must name all 1 inputs"),
        ([GRAPH, f"--profiling_output_csv_file={__file__}/a.csv"], "cannot write"),
    ],
)
def test_failure_gives_the_reason_and_exits_1(tool, arguments, reason):
    result = tool(*arguments)
    assert result.returncode == 1
    assert reason in result.stderr
    assert result.stderr.endswith("Benchmarking failed.\n")
