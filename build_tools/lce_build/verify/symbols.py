"""Finds the missing symbols of code that cannot be run here, which a linker lets pass."""

import re
from collections.abc import Sequence

from lce_build.config.tool_lock import Lock
from lce_build.platforms.table import Platform
from lce_build.toolchains import provision, zig
from lce_build.verify.binaries import some
from lce_build.verify.binary import Binary
from lce_build.verify.python_api import PYTHON_SYMBOL
from lce_build.verify.report import NotRun, Rejected

_UNVERSIONED = re.compile(r"lib(z|GL|X11|expat)\b")


def check_symbols(binaries: Sequence[Binary], platform: Platform, lock: Lock) -> str:
    if any(_UNVERSIONED.match(name) for binary in binaries for name in binary.libraries):
        raise NotRun("it uses a library of the system whose symbols have no versions")
    provided = {name for binary in binaries for name in binary.exports}
    if platform.system == "linux":  # With glibc too, Python has loaded what was not linked.
        provided |= zig.musl_symbols(provision.provision(lock.tool("zig")))
    for binary in binaries:
        needed = {name for name in binary.unbound if not PYTHON_SYMBOL.fullmatch(name)}
        if missing := needed - provided:
            raise Rejected(f"{binary.name} needs {some(missing)}, which nothing provides")
    return "each is Python's, the system's or the wheel's own"
