"""Sets up the pinned Bazel, with the pinned compilers and headers."""

import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from lce_build.build.drivers import bazel_support
from lce_build.build.drivers.bazel_server import Bazel, Facts
from lce_build.build.drivers.bazel_versions import pinned_bazel
from lce_build.config.plan import Compiler
from lce_build.config.tool_lock import Lock
from lce_build.platforms.table import BUILDABLE
from lce_build.system.cache import cache_entry
from lce_build.system.files import fingerprint, write_atomically
from lce_build.toolchains.gcc_projects import repository_command, uses_gcc
from lce_build.toolchains.provision import provision
from lce_build.toolchains.python_repository import python_command
from lce_build.toolchains.zig import zig_cache

_NO_OTHER_RC = ("--nosystem_rc", "--nohome_rc", "--noworkspace_rc")
_SETTINGS = (
    # Every tool is pinned, so Bazel has nothing to detect.
    ("common", "--lockfile_mode=off"),
    ("common", "--repo_env=BAZEL_DO_NOT_DETECT_CPP_TOOLCHAIN=1"),
    ("build", "--compilation_mode=opt"),
    ("build", "--incompatible_strict_action_env"),
    # A folder for each target, so that building one keeps the objects of the others.
    ("build", "--experimental_platform_in_output_dir"),
    ("build", "--experimental_convenience_symlinks=ignore"),
    # A private /tmp would hide the tools from the sandbox whenever the cache is under /tmp.
    ("build", "--sandbox_add_mount_pair=/tmp"),
)


@dataclass(frozen=True)
class Preset:
    """What a project that knows nothing of lce-build is built with, whatever its .bazelrc says."""

    output_base: Path
    options: Sequence[str]


def wheel_options(platform: str, python: str = "") -> list[str]:
    """Returns the options for a wheel's build. Only its extension modules depend on `python`."""
    options = [f"--platforms={platform}", "--features=lce_release"]
    if python:
        toolchain = "--extra_toolchains=@lce_toolchains//:python_toolchain"
        options += [f"--repo_env=LCE_PYTHON={python}", toolchain]
    return options


def prepare_bazel(
    workspace: Path, lock: Lock, compiler: Compiler = Compiler.GCC, preset: Preset | None = None
) -> Bazel:
    """Installs the tools, and writes this machine's paths into an rc file of its own."""
    tool, version = pinned_bazel(workspace, lock)
    bazel, zig = provision(tool), provision(lock.tool("zig"))
    modules = [bazel_support.toolchains_module()]
    has_workspace_file = bazel_support.has_workspace_rules(workspace)
    if version.major == 7 and not (
        has_workspace_file or bazel_support.needs_the_registry(workspace)
    ):
        modules += bazel_support.offline_modules(bazel.root)
    bazel_support.postdate_installation(bazel.root)
    if preset:
        output_base = preset.output_base
    else:
        output_base = cache_entry("bazel", f"output-{fingerprint(workspace)}", checkout=workspace)
    if not any(uses_gcc(lock, target, compiler) for target in BUILDABLE.values()):
        compiler = Compiler.CLANG
    tools = {"ZIG": zig.root, **_tools_named_in(workspace, lock)}
    settings = [
        *_SETTINGS,
        *([] if has_workspace_file else [("common", "--noenable_workspace")]),
        ("startup", f"--output_user_root={bazel_support.user_root(bazel.root)}"),
        ("startup", f"--output_base={output_base}"),
        ("startup", f"--server_javabase={bazel.root / 'lib' / 'jvm'}"),
        # The optimizing JIT costs a small build more than it saves.
        ("startup", "--host_jvm_args=-XX:TieredStopAtLevel=1"),
        *(("common", f"--override_module={module.name}={module}") for module in modules),
        ("build", f"--define=lce_compiler={compiler.value}"),
        ("common", f"--repo_env=LCE_INSTALL_GCC={repository_command(workspace, lock)}"),
        ("common", f"--repo_env=LCE_INSTALL_PYTHON={python_command(workspace, lock)}"),
        *(("common", f"--repo_env=LCE_TOOL_{name}={root}") for name, root in tools.items()),
        ("build", f"--sandbox_writable_path={zig_cache(zig)}"),
    ]
    # Later files override earlier ones.
    files = [_write_rc(output_base.with_suffix(".bazelrc"), settings), *workspace.glob(".bazelrc")]
    if preset:
        last = [("common", "--enable_bzlmod"), *(("build", option) for option in preset.options)]
        files.append(_write_rc(output_base.with_suffix(".preset"), last))
    install_base = bazel_support.install_base(bazel.root)
    return Bazel(
        folder=workspace,
        # Another project's settings in ~/.bazelrc must not shape a release.
        launcher=(bazel.entry, *_NO_OTHER_RC, *(f"--bazelrc={file}" for file in files)),
        environment={**os.environ, **bazel_support.locale_variables(workspace, output_base)},
        facts=Facts(*map(str, (workspace, output_base, install_base, version))),
    )


def _tools_named_in(workspace: Path, lock: Lock) -> dict[str, Path]:
    """Installs each pinned tool that MODULE.bazel names as LCE_TOOL_NAME."""
    named = re.findall(r"LCE_TOOL_(\w+)", bazel_support.module_text(workspace))
    tools = {tool.name.upper().replace("-", "_"): tool for tool in lock.tools}
    return {name: provision(tools.get(name) or lock.tool(name.lower())).root for name in named}


def _write_rc(file: Path, settings: Sequence[tuple[str, str]]) -> Path:
    text = "".join(f"{command} {shlex.quote(option)}\n" for command, option in settings)
    write_atomically(file, os.fsencode(text))
    return file
