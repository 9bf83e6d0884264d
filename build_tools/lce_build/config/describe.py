"""Shows a plan, to people and to programs."""

from dataclasses import asdict
from typing import Any

from lce_build.config.plan import Plan
from lce_build.toolchains.lock import Lock

_FORMAT_VERSION = 1


def plan_as_json(plan: Plan, lock: Lock) -> dict[str, Any]:
    wheel = plan.wheel
    return {
        "version": _FORMAT_VERSION,
        "targets": [
            {**asdict(target), "wheel": wheel.file_name(target) if wheel else None}
            for target in plan.targets
        ],
        "wheel": wheel
        and {
            "name": wheel.distribution.name,
            "version": wheel.distribution.version,
            "sources": wheel.sources,
            "libraries": [asdict(library) for library in wheel.libraries],
            "scripts": wheel.scripts,
        },
        "cmake": {"targets": plan.cmake_targets},
        "build": {"memory": plan.build.memory and plan.build.memory.text, "jobs": plan.build.jobs},
        "verify": asdict(plan.verify),
        "tools": {tool.name: tool.requires for tool in lock.tools},
    }


def plan_as_text(plan: Plan, lock: Lock) -> str:
    rows: list[tuple[str, str]] = []
    if wheel := plan.wheel:
        rows.append(("project", f"{wheel.distribution.name} {wheel.distribution.version}"))
        rows += [(target.name, f"dist/{wheel.file_name(target)}") for target in plan.targets]
        rows.append(("sources", f"{len(wheel.sources)} files"))
        rows += [("library", f"{each.label} in {each.folder}/") for each in wheel.libraries]
        rows += [("script", label) for label in wheel.scripts]
    if plan.cmake_targets:
        rows.append(("cmake", ", ".join(plan.cmake_targets)))
    memory = plan.build.memory.text if plan.build.memory else "as available"
    rows.append(("build", f"memory {memory}; jobs {plan.build.jobs or 'as available'}"))
    verify = plan.verify
    limits = f"threads {', '.join(map(str, verify.threads))}; timeout {verify.timeout_seconds:g} s"
    rows.append(("verify", f"{verify.known_answers} ({limits})"))
    rows += [("verify", " ".join(command)) for command in verify.commands]
    rows += [(tool.name, ", ".join(tool.requires)) for tool in lock.tools]
    width = max(len(label) for label, _ in rows)
    return "\n".join(f"{label:{width}}  {text}" for label, text in rows)
