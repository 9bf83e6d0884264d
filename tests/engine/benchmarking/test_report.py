"""What is made of stored results. The fixture's times are made up, to give round ratios."""

import json
import re
from pathlib import Path

import pytest

from benchmarks.engine.__main__ import main
from benchmarks.engine.results import read_results, to_json

FIXTURE = Path(__file__).with_name("results-v1.json")


@pytest.fixture
def show(tmp_path, capsys):
    """Reports the fixture after `edit`: the exit code, the output's rows, and the errors."""

    def run(edit=lambda document: None):
        document = json.loads(FIXTURE.read_bytes())
        edit(document)
        (tmp_path / "in.json").write_text(json.dumps(document), encoding="utf-8-sig")
        code = main(["--show", str(tmp_path / "in.json"), "--output", str(tmp_path)])
        out, errors = capsys.readouterr()
        return code, [re.split(r" {2,}", line) for line in out.splitlines()], errors

    return run


def test_format_1_opens_and_is_what_is_written():
    assert json.loads(to_json(read_results(FIXTURE))) == json.loads(FIXTURE.read_bytes())


def test_each_ratio_compares_the_right_series(show):
    code, rows, _ = show()
    assert code == 0
    assert [row[:3] for row in rows if len(row) > 2 and row[1].startswith("avx2")] == [
        ["Speed-up over upstream's fastest mode (xnnpack)", "avx2, 1 thread", "4.00x"],
        ["Speed-up over LiteRT on the float version", "avx2, 1 thread", "5.00x"],
        ["Time over the bare loop's (400 billion a second)", "avx2, 1 thread", "2.00x"],
        ["The wheel's time over the CMake build's", "avx2, 1 thread", "1.10x"],
        ["Time with 10.0x the pixels", "avx2, 1 thread", "11.00x"],
        ["The program's peak memory with 10.0x the pixels", "avx2, 1 thread", "3.00x"],
        ["Time over the other commit's: no regression shown", "avx2, 1 thread", "0.80x"],
        ["Speed-up over upstream's fastest mode (default)", "avx2, 2 threads", "6.00x"],
        ["Speed-up over one thread", "avx2, 2 threads", "2.00x"],
    ]
    assert ["lce-engine: avx2, 1 thread", "10.00", "9.00 to 11.00", "1.00x"] in [
        row[:4] for row in rows
    ]
    assert ["LceBconv2d", "2", "8.00", "80.0%"] in rows


def test_litert_needs_no_float_version_of_an_ordinary_network(show):
    _, rows, _ = show(lambda document: document["models"][0].update(binary_macs=0))
    assert ["Speed-up over LiteRT", "avx2, 1 thread", "5.00x"] in [row[:3] for row in rows]


def test_a_low_bit_network_is_compared_with_its_binary_twin(show):
    def add_twin(document):
        series = document["models"][0]["series"]
        seconds = [time / 2.5 for time in series[0]["seconds"]]
        series.append({**series[0], "engine": "its binary twin", "seconds": seconds})

    rows = [row[:3] for row in show(add_twin)[1]]
    assert ["Time over its binary twin's", "avx2, 1 thread", "2.50x"] in rows


def test_openvino_is_compared_on_the_same_path_and_layers(show):
    def add_openvino(document):
        series = document["models"][0]["series"]
        ours = {**series[0], "program": None}
        for engine, mode, factor in [
            ("openvino", "int8, avx2", 7),
            ("openvino", "int8, avx512", 2),
            ("lce-engine's binary layers", "avx2", 0.5),
            ("openvino's binary layers", "avx2", 1.5),
            ("openvino's binary layers", "avx512", 0.25),
        ]:
            seconds = [time * factor for time in ours["seconds"]]
            series.append({**ours, "engine": engine, "mode": mode, "seconds": seconds})

    code, rows, _ = show(add_openvino)
    assert code == 0
    assert [row[:3] for row in rows if "OpenVINO" in row[0]] == [
        ["Speed-up over OpenVINO on the int8 version", "avx2, 1 thread", "7.00x"],
        ["Speed-up of the binary layers over OpenVINO's", "avx2, 1 thread", "3.00x"],
    ]


def test_a_regression_fails_after_the_report(show, tmp_path):
    def halve_the_other_commit(document):
        (old,) = (it for it in document["models"][0]["series"] if it["engine"] == "against")
        old["seconds"] = [time / 2 for time in old["seconds"]]

    code, rows, errors = show(halve_the_other_commit)
    assert code == 1
    assert "Net (avx2, 1 thread) takes 60.0% longer" in errors
    assert rows and "a regression" in (tmp_path / "results.html").read_text()


def test_the_page_plots_every_round_and_keeps_names_as_text(show, tmp_path):
    def rename(document):
        model = document["models"][0]
        ours = model["series"][0]
        model["name"] = ours["mode"] = document["facts"]["Machine"] = '"><script>'
        ours["program"]["steps"][0] |= {"op": "<script>", "output": "<script>"}

    assert show(rename)[0] == 0
    page = (tmp_path / "results.html").read_text()
    assert not re.search(r"<script|<link|src=|href=|https?:", page)
    assert "<h2>&quot;&gt;&lt;script&gt;</h2>" in page
    series = read_results(FIXTURE).models[0].series
    assert page.count("<title>Round ") == sum(len(it.seconds) for it in series if not it.large)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda it: it.update(format_version=2), "has format 2, and this checkout reads 1"),
        (lambda it: it.pop("models"), "is not a results.json"),
        (lambda it: it["models"][0]["series"].clear(), "is not a results.json"),
        (lambda it: it["models"][0]["series"][1]["seconds"].pop(), "is not a results.json"),
        (lambda it: it["models"][0]["series"][0].update(seconds=[0]), "is not a results.json"),
    ],
)
def test_other_files_are_refused(show, edit, message):
    code, _, errors = show(edit)
    assert code == 2
    assert message in errors
