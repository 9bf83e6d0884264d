"""A `bazel` for the PATH that behaves as a stock one does, host compiler detection included."""

import os
import shlex
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lce_build.build.drivers import bazel_support
from lce_build.config.tool_lock import read_lock
from lce_build.governor.control import write_script
from lce_build.toolchains.provision import provision

_ROOT = Path(__file__).resolve().parents[2]
# All that the auto-configured toolchain asks of rules_cc, which cannot be fetched offline.
_RULES_CC = {
    "MODULE.bazel": 'module(name = "rules_cc")\n',
    "cc/BUILD": "",
    "cc/defs.bzl": "".join(
        f"def {rule}(**arguments):\n    native.{rule}(**arguments)\n"
        for rule in ("cc_toolchain", "cc_toolchain_suite")
    ),
}


@contextmanager
def stock_bazel(folder: Path, workspace: Path) -> Iterator[dict[str, str]]:
    """Yields an environment with it on the PATH. Its state goes in `folder`."""
    bazel = provision(read_lock(_ROOT).tool("bazel"))
    bazel_support.postdate_installation(bazel.root)
    for name, text in _RULES_CC.items():
        (folder / "rules_cc" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "rules_cc" / name).write_text(text)
    modules = [*bazel_support.offline_modules(bazel.root), folder / "rules_cc"]
    overrides = {module.name: module for module in modules}
    settings = [f"--override_module={name}={path}" for name, path in overrides.items()]
    settings += ["--noenable_workspace", "--lockfile_mode=off"]
    (folder / "bazelrc").write_text("".join(f"common {shlex.quote(each)}\n" for each in settings))
    startup = [
        str(bazel.entry),
        f"--output_user_root={bazel_support.user_root(bazel.root)}",
        f"--output_base={folder / 'output'}",
        f"--server_javabase={bazel.root / 'lib' / 'jvm'}",
        f"--bazelrc={folder / 'bazelrc'}",
        "--nohome_rc",
    ]
    program = folder / "bin" / "bazel"
    write_script(program, f'#!/bin/sh\nexec {shlex.join(startup)} "$@"\n')
    try:
        yield {**os.environ, "PATH": f"{program.parent}{os.pathsep}{os.environ['PATH']}"}
    finally:
        subprocess.run([program, "shutdown"], cwd=workspace, check=False)
