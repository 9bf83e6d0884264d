"""Builds a release's labels with the pinned Bazel, compiler and headers."""

import json
import os
import shlex
import tempfile
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from pathlib import Path

from lce_build.build.drivers import bazel_support
from lce_build.build.drivers.bazel import Bazel, BazelBuild
from lce_build.build.drivers.bazel_objects import shared_objects
from lce_build.build.drivers.bazel_remote import LOCAL, Remote
from lce_build.build.governed_build import GovernedBuild
from lce_build.build.options import BuildOptions
from lce_build.config.plan import Compiler
from lce_build.config.tool_lock import Lock
from lce_build.platforms.table import BUILDABLE
from lce_build.system.cache import cache_entry
from lce_build.system.errors import BuildError
from lce_build.system.files import fingerprint, sha256_of, write_atomically
from lce_build.toolchains.gcc_projects import repository_command, uses_gcc
from lce_build.toolchains.provision import provision
from lce_build.toolchains.zig import zig_cache

_NO_OTHER_RC = ("--nosystem_rc", "--nohome_rc", "--noworkspace_rc")
_SETTINGS = (
    # Every tool is pinned, so Bazel has nothing to detect.
    ("common", "--noenable_workspace"),
    ("common", "--lockfile_mode=off"),
    ("common", "--repo_env=BAZEL_DO_NOT_DETECT_CPP_TOOLCHAIN=1"),
    ("build", "--compilation_mode=opt"),
    ("build", "--incompatible_strict_action_env"),
    # A folder for each target, so that building one keeps the objects of the others.
    ("build", "--experimental_platform_in_output_dir"),
    ("build", "--experimental_convenience_symlinks=ignore"),
    # A private /tmp would hide the tools from the sandbox whenever the cache is under /tmp.
    ("build", "--noincompatible_sandbox_hermetic_tmp"),
)


def prepare_bazel(workspace: Path, lock: Lock, compiler: Compiler = Compiler.GCC) -> Bazel:
    """Installs the tools, and writes this machine's paths into an rc file of its own."""
    bazel, zig = (provision(lock.tool(name)) for name in ("bazel", "zig"))
    headers = [provision(tool) for tool in lock.tools if tool.name == "headers"]
    modules = [bazel_support.toolchains_module()]
    if not bazel_support.needs_the_registry(workspace):
        modules += bazel_support.offline_modules(bazel.root)
    bazel_support.postdate_installation(bazel.root)
    output_base = cache_entry("bazel", f"output-{fingerprint(workspace)}", checkout=workspace)
    if not any(uses_gcc(lock, target, compiler) for target in BUILDABLE.values()):
        compiler = Compiler.CLANG
    settings = [
        *_SETTINGS,
        ("startup", f"--output_user_root={bazel_support.user_root(bazel.root)}"),
        ("startup", f"--output_base={output_base}"),
        ("startup", f"--server_javabase={bazel.root / 'lib' / 'jvm'}"),
        # The optimizing JIT costs a small build more than it saves.
        ("startup", "--host_jvm_args=-XX:TieredStopAtLevel=1"),
        *(("build", f"--override_module={module.name}={module}") for module in modules),
        ("build", f"--define=lce_compiler={compiler.value}"),
        ("build", f"--repo_env=LCE_INSTALL_GCC={repository_command(workspace, lock)}"),
        ("build", f"--repo_env=LCE_TOOL_ZIG={zig.root}"),
        *(("build", f"--repo_env=LCE_TOOL_HEADERS={tool.root}") for tool in headers),
        ("build", f"--sandbox_writable_path={zig_cache(zig)}"),
    ]
    rc_file = output_base.with_suffix(".bazelrc")
    text = "".join(f"{command} {shlex.quote(option)}\n" for command, option in settings)
    write_atomically(rc_file, os.fsencode(text))
    own = list(workspace.glob(".bazelrc"))  # Last, so that it overrides these.
    return Bazel(
        workspace=workspace,
        # Another project's settings in ~/.bazelrc must not shape a release.
        launcher=(bazel.entry, *_NO_OTHER_RC, *(f"--bazelrc={file}" for file in (rc_file, *own))),
        environment={**os.environ, **bazel_support.locale_variables(workspace, output_base)},
    )


def build_labels(
    bazel: Bazel,
    labels: Sequence[str],
    platform: str,
    options: BuildOptions,
    remote: Remote = LOCAL,
) -> tuple[dict[str, Path], bool]:
    """Returns the one file that each of `labels` makes, and whether a link ran on this machine."""
    # A checkpoint is a disk cache itself, and a server is sent only what really ran.
    objects = (
        nullcontext(list[str]()) if options.checkpoint or remote != LOCAL else shared_objects()
    )
    with tempfile.TemporaryDirectory() as scratch, objects as caching:
        events = Path(scratch, "events.json")
        arguments = [f"--platforms={platform}", f"--build_event_json_file={events}", *caching]
        arguments.append("--features=lce_release")
        build = BazelBuild(remote.authorize(bazel), [*arguments, *remote.options, "--", *labels])
        with GovernedBuild(build, options) as governed:
            attempts = governed.run().attempts
        lines = events.read_bytes().splitlines() if events.exists() else []
    outputs = reported_outputs(lines, labels, build.folder / "execroot" / "_main")
    return outputs, any(attempt.kind == "link" for attempt in attempts)


def reported_outputs(
    events: Iterable[bytes], labels: Sequence[str], execution_root: Path
) -> dict[str, Path]:
    """Each label's file according to one build's events, provided it is still what was built."""
    reported = {
        event["id"]["targetCompleted"]["label"]: event["completed"].get("importantOutput", [])
        for event in map(json.loads, events)
        if event.get("completed", {}).get("success")
    }
    outputs = {}
    for label in labels:
        files = reported.get(label, [])
        if len(files) != 1:
            raise BuildError(
                f"Bazel exited 0, but reported {len(files)} files for {label}. A label in "
                "release.yaml must name a rule that makes exactly one."
            )
        path = execution_root.joinpath(*files[0].get("pathPrefix", []), files[0]["name"])
        if not path.is_file() or sha256_of(path) != files[0].get("digest"):
            raise BuildError(
                f"Bazel exited 0, but {path} is missing or is not the file that it reported. "
                "Delete it, and build again."
            )
        outputs[label] = path
    return outputs
