"""The schema of release.yaml. docs/release-yaml.md describes it for users."""

import re
from pathlib import Path

from lce_build.config.components import read_components
from lce_build.config.lce_build_source import read_lce_build_source
from lce_build.config.plan import (
    BuildPlan,
    Library,
    Plan,
    Project,
    PublishPlan,
    Target,
    VerifyPlan,
    WheelPlan,
)
from lce_build.config.pyproject import read_distribution
from lce_build.config.release_sections import read_project, read_publish, read_workflow
from lce_build.config.values import (
    existing_file,
    inner_path,
    matching,
    matching_files,
    parsed,
    pins_file,
    plain_name,
)
from lce_build.config.wheel_settings import WheelSettings, read_wheel_settings
from lce_build.config.yaml_file import Fields, Value, read_yaml
from lce_build.system.errors import UsageError
from lce_build.system.units import MOST_JOBS, parse_duration, parse_size

_FILE_NAMES = ("release.yaml", "release.yml")
_FORMAT_VERSION = "1"
_MOST_THREADS = 256
_SECTIONS = (
    *("project", "targets", "wheel", "wheels", "cmake", "build", "verify", "publish", "workflow"),
    "lce_build",
)


def release_file_in(folder: Path) -> Path | None:
    found = sorted(path for path in folder.glob("[rR]*") if path.name.lower() in _FILE_NAMES)
    if len(found) > 1:
        raise UsageError(f"both {found[0]} and {found[1].name} exist. Remove one.")
    return found[0] if found else None


def nearest_release_file(start: Path) -> Path | None:
    """The release.yaml in `start`, or in the nearest folder above it that has one."""
    return next(filter(None, map(release_file_in, (start, *start.parents))), None)


def find_release_file(start: Path) -> Path:
    if found := nearest_release_file(start):
        return found
    raise UsageError(
        f"there is no release.yaml in {start} or above. Run this in a project, or pass --config."
    )


def read_plan(path: Path) -> Plan:
    root = path.absolute().parent.resolve()
    document = read_yaml(path)
    # First, since a later format will have keys that this one calls unknown.
    if (version := document.entries().get("version")) and version.text() != _FORMAT_VERSION:
        raise version.error(
            f"this lce-build reads format {_FORMAT_VERSION}, not '{version.text()}'. "
            "Correct it, or upgrade lce-build."
        )
    top = document.fields(["version"], _SECTIONS)
    named_targets = top["targets"].entries() if "targets" in top else {}
    if "wheel" in top and not named_targets:
        raise top["wheel"].error("there are no `targets` to build it for. Add one.")
    cmake = top["cmake"].fields(["targets"], ["program"]) if "cmake" in top else {}
    cmake_targets = cmake["targets"].items() if cmake else []
    program = plain_name(cmake["program"]) if "program" in cmake else None
    targets = tuple(_target(name, value, program) for name, value in named_targets.items())
    if "verify" not in top and any(target.program for target in targets):
        raise top["targets"].error("their programs must be verified. Add a `verify` section.")
    wheel = _wheel(top["wheel"], root, targets) if "wheel" in top else None
    project = _project(top, root, wheel)
    wheels = read_wheel_settings(top["wheels"]) if "wheels" in top else WheelSettings()
    return Plan(
        root=root,
        targets=targets,
        cmake_targets=tuple(plain_name(item) for item in cmake_targets),
        verify_section=_verify(top["verify"], root) if "verify" in top else None,
        wheel=wheel,
        build=_build(top["build"]) if "build" in top else BuildPlan(),
        cmake_program=program,
        project_section=project,
        publish=(
            read_publish(top["publish"], root, project)
            if project and "publish" in top
            else PublishPlan()
        ),
        workflow=read_workflow(top["workflow"], targets, wheels.target_names)
        if "workflow" in top
        else None,
        wheels=wheels,
        lce_build=read_lce_build_source(top["lce_build"]) if "lce_build" in top else None,
    )


def _project(top: Fields, root: Path, wheel: WheelPlan | None) -> Project | None:
    if wheel and "project" in top:
        raise top["project"].error("a wheel's name and version are pyproject.toml's. Remove this.")
    if wheel:
        return wheel.distribution
    if "project" in top:
        return read_project(top["project"], root, top.get("publish"))
    if "publish" in top and not (root / "pyproject.toml").is_file():
        raise top["publish"].error("a release needs a name and version. Add a `project` section.")
    return read_distribution(root) if "publish" in top else None


def _build(value: Value) -> BuildPlan:
    fields = value.fields([], ["memory", "jobs"])
    return BuildPlan(
        memory=parsed(fields["memory"], parse_size) if "memory" in fields else None,
        jobs=fields["jobs"].integer(1, MOST_JOBS) if "jobs" in fields else None,
    )


def _target(name: str, value: Value, cmake_program: str | None) -> Target:
    if not re.fullmatch(r"[a-z0-9]+-[a-z0-9_-]+", name):
        raise value.error("a target is named SYSTEM-CPU, such as linux-x86_64.")
    fields = value.fields(["bazel_platform", "wheel_platform"], ["program"])
    if "program" in fields and cmake_program is None:
        raise fields["program"].error("say which CMake target this is, in `cmake.program`.")
    tags = matching(
        fields["wheel_platform"],
        r"[A-Za-z]\w+(\.[A-Za-z]\w+)*",
        "platform tags joined by dots, such as manylinux_2_17_x86_64",
    )
    return Target(
        name=name,
        bazel_platform=_label(fields["bazel_platform"]),
        wheel_platform=".".join(sorted(tags.lower().split("."))),
        program=plain_name(fields["program"]) if "program" in fields else None,
    )


def _wheel(value: Value, root: Path, targets: tuple[Target, ...]) -> WheelPlan:
    fields = value.fields(["sources", "libraries"], ["scripts", "components"])
    libraries = [item.fields(["label", "folder"]) for item in fields["libraries"].items()]
    sources = {file for item in fields["sources"].items() for file in matching_files(item, root)}
    return WheelPlan(
        sources=tuple(sorted(sources)),
        libraries=tuple(Library(_label(it["label"]), inner_path(it["folder"])) for it in libraries),
        scripts=tuple(map(_label, fields.items_of("scripts"))),
        distribution=read_distribution(root),
        components=read_components(fields.items_of("components"), root, targets),
    )


def _verify(value: Value, root: Path) -> VerifyPlan:
    fields = value.fields(["known_answers", "threads", "timeout"], ["commands", "requirements"])
    script = existing_file(fields["known_answers"], root)
    timeout_seconds = parsed(fields["timeout"], parse_duration)
    threads = {item.integer(1, _MOST_THREADS) for item in fields["threads"].items()}
    return VerifyPlan(
        known_answers=script,
        threads=tuple(sorted(threads)),
        timeout_seconds=timeout_seconds,
        commands=tuple(map(_command, fields.items_of("commands"))),
        requirements=pins_file(fields["requirements"], root) if "requirements" in fields else None,
    )


def _command(value: Value) -> tuple[str, ...]:
    program, *arguments = value.items()
    return (plain_name(program), *(argument.text() for argument in arguments))


def _label(value: Value) -> str:
    return matching(
        value, r"(@[\w.-]+)?//[\w./+-]*:[\w./+-]+", "a Bazel label such as //folder:name"
    )
