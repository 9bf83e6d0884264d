"""Builds libraries, programs and extension modules with Bazel, and packs them in wheels."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from lce_build.build.drivers.bazel_labels import build_labels
from lce_build.build.drivers.bazel_pinned import prepare_bazel, wheel_options
from lce_build.build.drivers.bazel_remote import LOCAL
from lce_build.build.drivers.bazel_server import BazelServer
from lce_build.builders import Context
from lce_build.config.artifact import Artifact, Kind
from lce_build.config.plan import Plan
from lce_build.system.files import write_atomically
from lce_build.toolchains.gcc_projects import project_gcc
from lce_build.toolchains.provision import provision
from lce_build.toolchains.python_repository import STABLE_ABI
from lce_build.toolchains.zig import compiling_runtimes, runtime_marker, runtime_of
from lce_build.wheels.assignment import assign
from lce_build.wheels.bazel_runtimes import refuse_zig_components, with_gcc_runtimes
from lce_build.wheels.packing import pack_wheel
from lce_build.wheels.project_page import repository_page, with_links


def artifacts(plan: Plan) -> Iterator[Artifact]:
    if not (bazel := plan.bazel):
        return
    for target in () if bazel.extensions else plan.targets:
        identifier = f"py3-{target.tag_family}"
        yield Artifact(Kind.WHEEL, __name__, identifier, bazel.file_name(target), (target,))
    for wheel in assign(plan).bazel:
        target, python = wheel.platform, wheel.python
        file = replace(bazel, python=python).file_name(target)
        yield Artifact(Kind.WHEEL, __name__, wheel.identifier, file, (target,), python)


def build(artifacts: Sequence[Artifact], context: Context) -> None:
    plan, options, wheels = context.plan, context.options, context.plan.bazel
    assert wheels
    metadata = wheels.distribution.metadata
    if repository := repository_page(plan):
        metadata = with_links(metadata, wheels.distribution.readme, repository, plan.tag)
    zig = provision(context.lock.tool("zig"))
    runtimes = {}
    for artifact in artifacts:
        target = artifact.target
        if wheels.platform(target).label != target.bazel_platform:
            continue
        if project_gcc(context.lock, target, plan.compiler):
            refuse_zig_components(wheels, target)
        else:
            runtimes[artifact] = runtime_of(target.name)

    def make(artifact: Artifact) -> Path:
        target, own = artifact.target, replace(wheels, python=artifact.python)
        python = own.python.name + (STABLE_ABI if own.is_abi3 else "") if own.python else ""
        settings = wheel_options(own.platform(target).label, python)
        built, linked = build_labels(bazel, own.labels, settings, options, context.remote)
        if linked and artifact in runtimes:
            runtime_marker(zig, runtimes[artifact]).touch()
        wheel = context.folder / artifact.file
        contents, binaries = with_gcc_runtimes(own, target, built, context.lock)
        write_atomically(wheel, pack_wheel(plan.root, contents, target, built, metadata, binaries))
        return wheel

    # A head start can be neither governed nor saved, and a resumed stage may have no link left.
    starts_early = context.remote == LOCAL and not options.checkpoint and options.spare_cpus()
    with compiling_runtimes(zig, [*runtimes.values()] if starts_early else []) as finish:
        bazel = prepare_bazel(plan.root, context.lock, plan.compiler)
        try:
            context.build_each(artifacts, make)
        finally:
            BazelServer(bazel).stop()
        if any(context.folder.glob("*.whl")):
            finish()  # If every link came from a cache, zig's own is not whole yet.
