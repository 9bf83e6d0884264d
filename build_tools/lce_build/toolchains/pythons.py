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


def has_headers(lock: Lock, python: Python, platform: Platform) -> bool:
    name, host = source_of_headers(python, platform)
    return any(tool.name == name and host in tool.hosts for tool in lock.tools)


def source_of_headers(python: Python, platform: Platform) -> tuple[str, str]:
    """Returns the name of the tool that has a Python's headers for `platform`, and its host."""
    if platform.system == "windows":
        return f"{python.abi}-{platform.name}", platform.name
    # musl's Python has the same ABI as glibc's.
    donor = "linux-aarch64" if platform.cpu == "armv7" else platform.code
    return f"{python.abi}-macos" if platform.system == "macos" else python.abi, donor


def copy_headers(lock: Lock, python: Python, platform: Platform, folder: Path) -> None:
    """Copies a Python's headers to `folder`/include, and Windows's libraries to `folder`/libs."""
    tool, host = source_of_headers(python, platform)
    root = provision(lock.tool(tool), host).root
    if platform.system == "windows":
        for name in ("include", "libs"):
            shutil.copytree(root / name, folder / name)
        return
    shutil.copytree(root / "include" / f"python{python.name}", folder / "include")
    if platform.cpu == "armv7":
        config = folder / "include" / "pyconfig.h"
        pattern = rf"(?m)^#define ({'|'.join(_ARMV7)}|HAVE_GCC_UINT128_T) .*"
        own = "".join(f"#define {name} {value}\n" for name, value in _ARMV7.items())
        config.write_text(own + re.sub(pattern, "", config.read_text()))
