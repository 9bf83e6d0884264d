"""A plug-in that has setuptools compile an extension's sources side by side.

The commands and the order of the objects stay the same. A compiler class that a project has
changed is left serial, since its own steps may share state.
"""

import copy
import importlib
import os
from concurrent.futures import ThreadPoolExecutor
from typing import Any


def adapt(distribution: object) -> None:
    base: Any = importlib.import_module("distutils.ccompiler").CCompiler
    compile_in_turn = base.compile
    if not _is_stock(compile_in_turn):
        return

    def compile_side_by_side(compiler: Any, *arguments: Any, **options: Any) -> Any:
        has_own_steps = any(map(callable, vars(compiler).values()))
        if has_own_steps or not all(map(_is_stock, (type(compiler), compiler._compile))):
            return compile_in_turn(compiler, *arguments, **options)
        steps: list[tuple[Any, ...]] = []
        planner = copy.copy(compiler)
        planner._compile = lambda *step: steps.append(step)
        objects = compile_in_turn(planner, *arguments, **options)
        # C++ modules are compiled in order, and of two sources for one object the last counts.
        is_ordered = "-fmodule" in repr([steps, vars(compiler)]) or len({*objects}) < len(objects)
        at_once = 1 if is_ordered else int(os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or 1)
        with ThreadPoolExecutor(at_once) as pool:
            list(pool.map(lambda step: compiler._compile(*step), steps))
        return objects

    base.compile = compile_side_by_side


def _is_stock(code: object) -> bool:
    return code.__module__.startswith(("distutils.", "setuptools._distutils."))
