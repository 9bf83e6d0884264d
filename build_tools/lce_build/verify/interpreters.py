"""Finds the Python that runs a platform's wheels: pinned, built from pins, or this machine's."""

import shutil
import sys
import sysconfig
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from lce_build.config.tool_lock import Lock
from lce_build.platforms.host import host_with_libc
from lce_build.platforms.pythons import Python
from lce_build.platforms.table import Platform
from lce_build.toolchains import musl_python
from lce_build.toolchains.provision import Installed, provision
from lce_build.toolchains.pythons import runnable_python

BUILT = "built"
"""The source of a Python that lce-build compiles."""


@dataclass(frozen=True)
class Interpreter:
    source: str
    """A source of the tool lock, or BUILT, or "machine"."""
    install: Callable[[], Installed]


def interpreter_for(lock: Lock, python: Python, platform: Platform) -> Interpreter | None:
    if (host := host_with_libc()).startswith("musl"):  # No pinned Python starts here.
        if platform.name != host or not (program := _on_this_machine(python)):
            return None
        return Interpreter("machine", partial(Installed, program.parents[1], program))
    if tool := runnable_python(lock, python, platform):
        return Interpreter(tool.source, partial(provision, tool, platform.name))
    if parts := musl_python.parts_of(lock, python, platform):
        return Interpreter(BUILT, partial(musl_python.install, lock, parts, python, platform))
    return None


def _on_this_machine(python: Python) -> Path | None:
    own = Python(bool(sysconfig.get_config_var("Py_GIL_DISABLED")), sys.version_info.minor)
    # That of a virtual environment may be a copy, which would not find its library from ours.
    folder = str(Path(sys.base_prefix, "bin")) if python == own else None
    program = shutil.which(f"python{python.name}", path=folder)
    return Path(program).resolve() if program else None
