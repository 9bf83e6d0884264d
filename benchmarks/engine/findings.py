"""The ratios that a run's series yield."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

from benchmarks.engine import paired
from benchmarks.engine.results import (
    AGAINST,
    LIMIT,
    LITERT,
    OPENVINO,
    OPENVINO_LAYERS,
    OUR_LAYERS,
    OURS,
    TWIN,
    UPSTREAM,
    WHEEL,
    ModelResults,
    Results,
    Series,
    int8_mode,
)


@dataclass(frozen=True)
class Finding:
    setting: str
    what: str
    ratio: paired.Ratio
    is_regression: bool = False


def findings_of(model: ModelResults, results: Results) -> list[Finding]:
    comparisons = sum(len(each.select(AGAINST)) for each in results.models)
    findings = [
        finding
        for ours in model.select(OURS)
        for finding in (*_ratios(model, ours), *_changes(model, ours, comparisons))
    ]
    return findings + [
        finding for many in model.series if many.samples > 1 for finding in _threading(model, many)
    ]


def regressions(results: Results) -> list[str]:
    return [
        f"{model.name} ({finding.setting}) takes {finding.ratio.value - 1:.1%} longer"
        for model in results.models
        for finding in findings_of(model, results)
        if finding.is_regression
    ]


def _ratios(model: ModelResults, ours: Series) -> Iterator[Finding]:
    def over(what: str, top: Series, bottom: Series) -> Finding:
        return Finding(ours.setting, what, paired.ratio(top.seconds, bottom.seconds))

    if modes := model.select(UPSTREAM, threads=ours.threads):
        each = (over(f"Speed-up over upstream's fastest mode ({m.mode})", m, ours) for m in modes)
        yield min(each, key=lambda it: it.ratio.value)
    for litert in model.select(LITERT, threads=ours.threads):
        version = " on the float version" if model.binary_macs else ""
        yield over(f"Speed-up over LiteRT{version}", litert, ours)
    for int8 in model.select(OPENVINO, mode=int8_mode(ours.mode), threads=ours.threads):
        yield over("Speed-up over OpenVINO on the int8 version", int8, ours)
    alike = {"mode": ours.mode, "threads": ours.threads}
    for layers in product(
        model.select(OPENVINO_LAYERS, **alike), model.select(OUR_LAYERS, **alike)
    ):
        yield over("Speed-up of the binary layers over OpenVINO's", *layers)
    yield from _threading(model, ours)
    for limit in model.select(LIMIT, **alike):
        rate = model.binary_macs / limit.median / 1e9
        yield over(f"Time over the bare loop's ({rate:,.0f} billion a second)", ours, limit)
    for twin in model.select(TWIN, **alike):
        yield over("Time over its binary twin's", ours, twin)
    for wheel in model.select(WHEEL, **alike):
        yield over("The wheel's time over the CMake build's", wheel, ours)
    for large in model.select(OURS, large=True, **alike):
        pixels = f"with {(large.input_values or 0) / (ours.input_values or 1):.1f}x the pixels"
        yield over(f"Time {pixels}", large, ours)
        if large.program and ours.program and ours.program.peak_mib:
            memory = paired.Ratio(large.program.peak_mib / ours.program.peak_mib, None, None)
            yield Finding(ours.setting, f"The program's peak memory {pixels}", memory)


def _threading(model: ModelResults, ours: Series) -> Iterator[Finding]:
    if ours.threads > 1:
        for single in model.select(OURS, mode=ours.mode, threads=1, samples=ours.samples):
            speed_up = paired.ratio(single.seconds, ours.seconds)
            yield Finding(ours.setting, "Speed-up over one thread", speed_up)


def _changes(model: ModelResults, ours: Series, comparisons: int) -> Iterator[Finding]:
    for old in model.select(AGAINST, mode=ours.mode, threads=ours.threads):
        change = paired.change(ours.seconds, old.seconds, comparisons)
        slower = paired.is_regression(change)
        verdict = "a regression" if slower else "no regression shown"
        yield Finding(ours.setting, f"Time over the other commit's: {verdict}", change, slower)
