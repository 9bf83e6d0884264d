"""Packs the static Linux programs as one container image for all their platforms."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from lce_build.archives.image import pack_image
from lce_build.archives.notices import program_notices
from lce_build.builders import Context
from lce_build.builders.cmake import program_for
from lce_build.config.artifact import Artifact, Kind
from lce_build.config.plan import Plan
from lce_build.platforms.table import Platform
from lce_build.system.files import write_atomically
from lce_build.wheels.project_page import repository_page


def artifacts(plan: Plan) -> Iterator[Artifact]:
    by_platform: dict[str, Platform] = {}
    for target in plan.targets:
        if target.oci and plan.program and target.name in plan.program.files:
            by_platform.setdefault(target.oci, target)  # Static, the C library makes no difference.
    if plan.image and by_platform:
        targets = tuple(by_platform.values())
        yield Artifact(Kind.IMAGE, __name__, "image", f"{plan.image}.oci.tar", targets)


def build(artifacts: Sequence[Artifact], context: Context) -> None:
    plan, revision = context.plan, context.snapshot.revision

    def make(artifact: Artifact) -> Path:
        assert plan.program
        programs = {target: program_for(target, context) for target in artifact.targets}
        notices = context.folder / "notices"
        for name, text in program_notices(plan, artifact.targets).items():
            write_atomically(notices / name, text)
        licenses = sorted(filter(Path.is_file, notices.rglob("*")))
        facts = {
            "source": repository_page(plan),
            "revision": revision.commit if revision and not revision.modified else None,
        }
        labels = {f"org.opencontainers.image.{key}": fact for key, fact in facts.items() if fact}
        image, version = context.folder / artifact.file, plan.project.version
        pack_image(programs, plan.program.cmake_target, licenses, version, labels, image)
        return image

    context.build_each(artifacts, make)
