"""The `bazel` that a project's setup.py finds: `PROGRAM TOOLCHAIN ARGUMENTS...`.

It is the pinned Bazel, set to the wheel's target and Python. It has no server, so it is one more
process of the build, whose governor its actions ask.
"""

import os
import pickle
import signal
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from lce_build.build.drivers.bazel_hook import hooked_install_base
from lce_build.build.drivers.bazel_options import build_options, disk_cache_options, memory_options
from lce_build.build.drivers.bazel_pinned import Preset, prepare_bazel, wheel_options
from lce_build.build.drivers.bazel_server import workspace_of
from lce_build.build.drivers.bazel_support import OUR_DEPENDENCY
from lce_build.build.drivers.bazel_versions import pinned_bazel
from lce_build.governor.launcher import GOVERNOR_VARIABLE
from lce_build.system.console import say
from lce_build.system.errors import UsageError, exit_code_of
from lce_build.system.process_tree import Command, ProcessTree
from lce_build.wheels.compilers.common import REFUSED
from lce_build.wheels.toolchain import BAZEL_CACHE, BAZEL_LIMITS, Toolchain

_ATTEMPTS = 3
_CANNOT_START_AN_ACTION = 36


def _run(toolchain: Toolchain, arguments: Sequence[str]) -> int:
    build, work, workspace = toolchain.build, toolchain.work, workspace_of(Path.cwd())
    try:
        _, version = pinned_bazel(workspace, toolchain.lock)
    except UsageError as error:
        (work / REFUSED).write_text(str(error))
        raise
    if [*arguments] == ["--version"]:  # Bazel takes that only with no other option.
        print(f"bazel {version}")
        return 0
    offered, memory = map(int, (work.parent / BAZEL_LIMITS).read_text().split())
    options = [
        *wheel_options(build.platform.bazel_platform, build.python.name),
        *build_options(offered, str(version)),
        *disk_cache_options(work.parent / BAZEL_CACHE),
        "--experimental_convenience_symlinks=normal",
    ]
    if glibc := build.settings.glibc:
        options.append(f"--repo_env=LCE_GLIBC={glibc[0]}.{glibc[1]}")
    with _using_our_toolchains(workspace):
        preset = Preset(toolchain.bazel_folder / "output", options)
        bazel = prepare_bazel(workspace, toolchain.lock, preset=preset)
        assert bazel.facts
        real, socket = Path(bazel.facts.install_base), Path(os.environ[GOVERNOR_VARIABLE])
        base = hooked_install_base(real, toolchain.bazel_folder, socket)
        startup = ["--batch", f"--install_base={base}", *memory_options(memory)]
        return _run_until_spared([*bazel.launcher, *startup, *arguments], bazel.environment)


def _run_until_spared(command: Command, environment: Mapping[str, str]) -> int:
    """Runs Bazel again if it is killed, as the largest process is when memory runs out."""
    for _ in range(_ATTEMPTS):
        # Tied, or its actions would go on writing in the sandboxes of the next attempt.
        with ProcessTree(command, env=environment, tied=True) as bazel:
            code = bazel.wait()
        if code not in (-signal.SIGKILL, _CANNOT_START_AN_ACTION):
            break
        say("lce-build: Bazel seems to have been killed. Its finished work is kept.")
    return code if code >= 0 else 128 - code


@contextmanager
def _using_our_toolchains(workspace: Path) -> Iterator[None]:
    """Makes the workspace depend on lce_toolchains, but only while Bazel runs."""
    file = workspace / "MODULE.bazel"
    before = file.read_bytes() if file.exists() else None
    if b"lce_toolchains" not in (before or b""):
        file.write_bytes((before or b"") + f"\n{OUR_DEPENDENCY}\n".encode())
    try:
        yield
    finally:
        if before is None:
            file.unlink()
        else:
            file.write_bytes(before)


if __name__ == "__main__":
    toolchain = pickle.loads(Path(sys.argv[1]).read_bytes())
    sys.exit(exit_code_of(lambda: _run(toolchain, sys.argv[2:])))
