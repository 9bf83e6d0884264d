"""Gives an older Wine the DLL from which all Rust code takes its random bytes."""

import tempfile
from collections.abc import Mapping
from pathlib import Path

from lce_build.config.tool_lock import Lock
from lce_build.system.errors import BuildError
from lce_build.system.files import write_atomically
from lce_build.system.process import capture
from lce_build.toolchains.provision import provision

_NAME = "bcryptprimitives.dll"
_FORWARDER = "ProcessPrng=advapi32.SystemFunction036"


def add_missing_dlls(wine_variables: Mapping[str, str], lock: Lock) -> None:
    dll = Path(wine_variables["WINEPREFIX"], "drive_c/windows/system32", _NAME)
    if dll.exists():
        return
    zig = provision(lock.tool("zig")).entry
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "empty.s").touch()  # The linker wants some object.
        compile_arguments = ["clang", "-target", "x86_64-windows-gnu", "-c", "empty.s"]
        link_arguments = [
            "lld-link",
            "-dll",
            "-noentry",
            f"-export:{_FORWARDER}",
            "empty.o",
            f"-out:{_NAME}",
        ]
        for arguments in (compile_arguments, link_arguments):
            if not (outcome := capture([zig, *arguments], cwd=Path(scratch))).succeeded:
                raise BuildError(f"zig cannot make {_NAME} for Wine:{outcome.tail}")
        write_atomically(dll, Path(scratch, _NAME).read_bytes())
