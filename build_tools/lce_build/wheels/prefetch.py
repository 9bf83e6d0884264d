"""Installs the tools that wheels will need, beside the build that is about to ask for them.

Each is still asked for where it is used, which also reports any failure to install it.
"""

import os
import pickle
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from lce_build.config.tool_lock import Lock, Tool
from lce_build.config.wheel_builds import WheelBuild
from lce_build.platforms.host import host_name
from lce_build.platforms.table import QEMU
from lce_build.system.background import BackgroundCommands
from lce_build.system.errors import exit_code_of
from lce_build.system.process import module_command, on_termination, stop_with
from lce_build.toolchains.provision import is_installed, provision
from lce_build.toolchains.pythons import source_of_headers

_HELPERS = ("wheel-tools", "cmake", "ninja")


def tools_for(build: WheelBuild, lock: Lock) -> list[tuple[Tool, str]]:
    """Lists a wheel's tools and the system of each, in the order in which to install them."""
    platform, host = build.platform, host_name()
    compilers = [f"gcc-{platform.name}"] if platform.gcc_triple else ["zig", "llvm"]
    wanted = [(name, host) for name in (*compilers, build.python.abi, *_HELPERS)]
    wanted.append(source_of_headers(build.python, platform))
    emulator = QEMU.get(platform.name)
    if platform.gcc_triple and emulator and emulator.find():
        # Verification tests on the first of these, and imports on the second.
        systems = (max(build.oldest_system, (2, 28)), build.oldest_system)
        names = [f"glibc-2_{minor}-{platform.name}" for _, minor in systems]
        wanted += [(name, platform.name) for name in names[1 if build.is_native else 0 :]]
    pinned = {(tool.name, system): tool for tool in lock.tools for system in tool.hosts}
    return [(pinned[name, system], system) for name, system in wanted if (name, system) in pinned]


@contextmanager
def prefetching(
    builds: Sequence[WheelBuild], lock: Lock, scratch: Path, at_once: int
) -> Iterator[None]:
    """Installs tools until the block ends. With `at_once` 0, as memory is short, it does not."""
    wanted = {
        f"{tool.name}-{system}": (tool, system)
        for build in (builds if at_once else ())
        for tool, system in tools_for(build, lock)
    }
    with BackgroundCommands(at_once or 1) as commands:
        for name, (tool, system) in wanted.items():
            if not is_installed(tool, system):
                (request := scratch / f"{name}.pickle").write_bytes(pickle.dumps((tool, system)))
                commands.start([*module_command(__name__), request, str(os.getpid())], os.environ)
        yield


def _install(request: Path) -> None:
    with on_termination(signal.default_int_handler):
        provision(*pickle.loads(request.read_bytes()))


if __name__ == "__main__":
    stop_with(int(sys.argv[2]))
    sys.exit(exit_code_of(lambda: _install(Path(sys.argv[1]))))
