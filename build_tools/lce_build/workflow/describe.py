"""Shows a plan, to people and to programs."""

from dataclasses import asdict
from typing import Any

from lce_build.builders import artifacts_of
from lce_build.config.artifact import CIBUILDWHEEL, Kind
from lce_build.config.plan import BazelPlatform, Plan
from lce_build.config.tool_lock import Lock
from lce_build.platforms.table import Platform
from lce_build.wheels.assignment import assign, older_pythons, omissions
from lce_build.workflow.jobs import job_matrix, runner_of

_FORMAT_VERSION = 1


def plan_as_json(plan: Plan, lock: Lock) -> dict[str, Any]:
    bazel = plan.bazel
    return {
        "version": _FORMAT_VERSION,
        "project": plan.project_section
        and {"name": plan.project.name, "version": plan.project.version, "tag": plan.tag},
        "artifacts": [
            {
                "identifier": artifact.identifier,
                "kind": artifact.kind,
                "targets": [target.name for target in artifact.targets],
                "file": artifact.file or None,
                "builder": artifact.builder_name,
            }
            for artifact in artifacts_of(plan)
        ],
        "left_out": {**older_pythons(plan), **assign(plan).left_out},
        "targets": [_target(target, plan) for target in plan.targets],
        "wheel": bazel
        and {
            "name": bazel.distribution.name,
            "version": bazel.distribution.version,
            "sources": bazel.sources,
            "libraries": [asdict(library) for library in bazel.libraries],
            "extensions": [asdict(extension) for extension in bazel.extensions],
            "scripts": bazel.scripts,
        },
        "cmake": {"targets": plan.cmake_targets},
        "build": {"memory": plan.build.memory and plan.build.memory.text, "jobs": plan.build.jobs},
        "verify": plan.verify_section and asdict(plan.verify),
        "publish": asdict(plan.publish),
        "matrix": job_matrix(plan),
        "tools": {tool.name: tool.requires for tool in lock.tools},
    }


def _target(target: Platform, plan: Plan) -> dict[str, str | None]:
    platform = plan.bazel.platform(target) if plan.bazel else BazelPlatform.of(target)
    return {
        "name": target.name,
        "bazel_platform": platform.label,
        "wheel_platform": platform.tags,
        "program": plan.program.files.get(target.name) if plan.program else None,
        "wheel": plan.bazel.file_name(target) if plan.bazel and not plan.bazel.extensions else None,
    }


def plan_as_text(plan: Plan, lock: Lock) -> str:
    rows: list[tuple[str, str]] = []
    if project := plan.project_section:
        rows.append(("project", f"{project.name} {project.version}, tagged {plan.tag}"))
    for artifact in artifacts_of(plan):
        unnamed = artifact.folder if artifact.kind is Kind.SDIST else artifact.identifier
        if artifact.builder_name == CIBUILDWHEEL:
            unnamed += f", by cibuildwheel on {runner_of(artifact, plan)}"
        rows.append((artifact.kind.value, f"dist/{artifact.file}" if artifact.file else unnamed))
    rows += [("left out", line) for line in omissions(plan)]
    publish = plan.publish
    rows += [("asset", f"dist/{name}") for name in (*publish.assets, *publish.asset_patterns)]
    rows += [("wheel for", identifier) for identifier in publish.wheels_for]
    if bazel := plan.bazel:
        rows.append(("sources", f"{len(bazel.sources)} files"))
        rows += [("bazel", f"{each.label} in {each.folder}/") for each in bazel.libraries]
        rows += [("bazel", f"{each.label} as {each.module}") for each in bazel.extensions]
        rows += [("bazel", f"{label} as a script") for label in bazel.scripts]
    if plan.cmake_targets:
        rows.append(("cmake", ", ".join(plan.cmake_targets)))
    memory = plan.build.memory.text if plan.build.memory else "as available"
    rows.append(("build", f"memory {memory}; jobs {plan.build.jobs or 'as available'}"))
    if verify := plan.verify_section:
        threads = ", ".join(map(str, verify.threads))
        limits = f"threads {threads}; timeout {verify.timeout_seconds:g} s"
        rows.append(("verify", f"{verify.known_answers} ({limits})"))
        rows += [("verify", " ".join(command)) for command in verify.commands]
    rows += [(tool.name, ", ".join(tool.requires)) for tool in lock.tools]
    width = max(len(label) for label, _ in rows)
    return "\n".join(f"{label:{width}}  {text}" for label, text in rows)
