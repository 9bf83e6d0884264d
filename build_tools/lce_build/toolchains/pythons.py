"""Each target's pinned Pythons: one to run, or only the headers to compile against."""

import re
import shutil
from pathlib import Path

from lce_build.config.tool_lock import Lock, Tool
from lce_build.platforms.pythons import Python
from lce_build.platforms.table import Platform
from lce_build.toolchains.provision import provision

# How 32-bit Arm's pyconfig.h differs from AArch64's, in what Python's headers go by.
_ARMV7 = {
    **dict.fromkeys(["ALIGNOF_LONG", "ALIGNOF_SIZE_T", "SIZEOF_LONG", "SIZEOF_PTHREAD_T"], 4),
    **dict.fromkeys(["SIZEOF_SIZE_T", "SIZEOF_TIME_T", "SIZEOF_UINTPTR_T", "SIZEOF_VOID_P"], 4),
    **dict.fromkeys(["ALIGNOF_MAX_ALIGN_T", "SIZEOF_LONG_DOUBLE"], 8),
    "HAVE_LARGEFILE_SUPPORT": 1,
}


def runnable_python(lock: Lock, python: Python, platform: Platform) -> Tool | None:
    names = (f"{python.abi}-{platform.name}", python.abi)
    found = (tool for name in names for tool in lock.tools if tool.name == name)
    return next((tool for tool in found if platform.name in tool.hosts), None)


def copy_headers(lock: Lock, python: Python, platform: Platform, folder: Path) -> None:
    """Copies a Python's headers to `folder`/include, and Windows's libraries to `folder`/libs."""
    if platform.system == "windows":
        root = provision(lock.tool(f"{python.abi}-{platform.name}")).root
        for name in ("include", "libs"):
            shutil.copytree(root / name, folder / name)
        return
    # musl's Python has the same ABI as glibc's.
    donor = "linux-aarch64" if platform.cpu == "armv7" else platform.code
    tool = lock.tool(f"{python.abi}-macos" if platform.system == "macos" else python.abi)
    headers = provision(tool, donor).root / "include" / f"python{python.name}"
    shutil.copytree(headers, folder / "include")
    if platform.cpu == "armv7":
        config = folder / "include" / "pyconfig.h"
        pattern = rf"(?m)^#define ({'|'.join(_ARMV7)}|HAVE_GCC_UINT128_T) .*"
        own = "".join(f"#define {name} {value}\n" for name, value in _ARMV7.items())
        config.write_text(own + re.sub(pattern, "", config.read_text()))
