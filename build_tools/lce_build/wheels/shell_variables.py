"""Decides which of the variables that the user has exported reach a wheel's build."""

import os
import re
from collections.abc import Collection, Iterator

# These reach it, as they would reach pip's build.
_FLAGS = re.compile(r"(C|CXX|CPP|F|FC|LD|ARCH|AR)FLAGS|CMAKE_ARGS|MACOSX_DEPLOYMENT_TARGET")
# These name this machine's compilers, headers or libraries.
_FOR_THIS_MACHINE = re.compile(
    r"CC|CXX|CPP|FC|LD|AR|RANLIB|STRIP|LD(CXX)?SHARED|(C|C_INCLUDE_|CPLUS_INCLUDE_|LIBRARY_)PATH"
    r"|PKG_CONFIG\w*|CMAKE_(\w*PATH|\w*LAUNCHER|TOOLCHAIN_FILE)|_PYTHON\w*"
    r"|SDKROOT|SETUPTOOLS_EXT_SUFFIX|GCC_EXEC_PREFIX|COMPILER_PATH"
)
# These set up the user's own Python and ccache. An isolated build has others.
_FOR_OTHER_TOOLS = re.compile(r"PYTHON[A-Z]+|CONDA_(?!CHANNEL_ALIAS)\w*|CCACHE_\w*")


def inherited() -> dict[str, str]:
    """Returns the variables that a toolchain's own are added to."""
    return {
        name: value
        for name, value in os.environ.items()
        if not _FOR_THIS_MACHINE.fullmatch(name) and not _FOR_OTHER_TOOLS.fullmatch(name)
    }


def overriding(passed: Collection[str]) -> dict[str, str]:
    """Returns the variables that replace a toolchain's own: flags, and those that are `passed`."""
    return {
        name: value
        for name, value in os.environ.items()
        if name in passed or _FLAGS.fullmatch(name)
    }


def warnings(passed: Collection[str]) -> Iterator[str]:
    """Yields what to say about exported variables that `environment_pass` does not name."""
    names = sorted(name for name, value in os.environ.items() if value and name not in passed)
    if used := [name for name in names if _FLAGS.fullmatch(name)]:
        yield f"wheels are built with this shell's {', '.join(used)}."
    if dropped := [name for name in names if _FOR_THIS_MACHINE.fullmatch(name)]:
        yield (
            f"wheels are built without this shell's {', '.join(dropped)}, which would describe "
            "this machine. To use one, list it under `wheels.environment_pass` in release.yaml."
        )
