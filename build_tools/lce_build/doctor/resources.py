"""Judges the memory and the CPUs that a build would get."""

from __future__ import annotations

from typing import TYPE_CHECKING

from lce_build.config.units import MIB, format_size
from lce_build.doctor.result import Result

if TYPE_CHECKING:
    from lce_build.memory.budget import Budget, Figure

_ONE_LARGE_COMPILE = 512 * MIB


def check_memory(budget: Budget) -> Result:
    detail = f"a budget of {format_size(budget.memory.value)} ({budget.memory.source})"
    if budget.memory.value >= _ONE_LARGE_COMPILE:
        return Result("memory", "ok", detail)
    if budget.available.value > 2 * budget.memory.value:
        fix = "Raise --memory."
    else:
        fix = "Close other programs, or give this machine or container more memory."
    return Result("memory", "warning", f"{detail} may be too little for one large C++ file", fix)


def check_cpus(cpus: Figure) -> Result:
    return Result("cpus", "ok", f"{cpus.value} ({cpus.source})")
