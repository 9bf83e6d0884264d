"""The schema of release.yaml. docs/release-yaml.md describes it for users."""

import re
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import TypeVar

from lce_build.config.plan import BuildPlan, Library, Plan, Target, VerifyPlan, WheelPlan
from lce_build.config.pyproject import read_distribution
from lce_build.config.units import MOST_JOBS, parse_duration, parse_size
from lce_build.config.yaml_file import Value, read_yaml
from lce_build.errors import UsageError, suggest

_FILE_NAMES = ("release.yaml", "release.yml")
_FORMAT_VERSION = "1"
_MOST_THREADS = 256
_Quantity = TypeVar("_Quantity")


def find_release_file(start: Path) -> Path:
    """The release.yaml in `start`, or in the nearest folder above it that has one."""
    for folder in (start, *start.parents):
        found = sorted(path for path in folder.glob("[rR]*") if path.name.lower() in _FILE_NAMES)
        if len(found) > 1:
            raise UsageError(f"both {found[0]} and {found[1].name} exist. Remove one.")
        if found:
            return found[0]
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
    top = document.fields(["version", "verify"], ["targets", "wheel", "cmake", "build"])
    targets = top["targets"].entries() if "targets" in top else {}
    if "wheel" in top and not targets:
        raise top["wheel"].error("there are no `targets` to build it for. Add one.")
    cmake = top["cmake"].fields(["targets"], ["program"]) if "cmake" in top else {}
    cmake_targets = cmake["targets"].items() if cmake else []
    program = _name(cmake["program"]) if "program" in cmake else None
    return Plan(
        root=root,
        targets=tuple(_target(name, value, program) for name, value in targets.items()),
        cmake_targets=tuple(_name(item) for item in cmake_targets),
        verify=_verify(top["verify"], root),
        wheel=_wheel(top["wheel"], root) if "wheel" in top else None,
        build=_build(top["build"]) if "build" in top else BuildPlan(),
        cmake_program=program,
    )


def _build(value: Value) -> BuildPlan:
    fields = value.fields([], ["memory", "jobs"])
    return BuildPlan(
        memory=_quantity(fields["memory"], parse_size) if "memory" in fields else None,
        jobs=fields["jobs"].integer(1, MOST_JOBS) if "jobs" in fields else None,
    )


def _target(name: str, value: Value, cmake_program: str | None) -> Target:
    if not re.fullmatch(r"[a-z0-9]+-[a-z0-9_-]+", name):
        raise value.error("a target is named SYSTEM-CPU, such as linux-x86_64.")
    fields = value.fields(["bazel_platform", "wheel_platform"], ["program"])
    if "program" in fields and cmake_program is None:
        raise fields["program"].error("say which CMake target this is, in `cmake.program`.")
    tags = _matching(
        fields["wheel_platform"],
        r"[A-Za-z]\w+(\.[A-Za-z]\w+)*",
        "platform tags joined by dots, such as manylinux_2_17_x86_64",
    )
    return Target(
        name=name,
        bazel_platform=_label(fields["bazel_platform"]),
        wheel_platform=".".join(sorted(tags.lower().split("."))),
        program=_name(fields["program"]) if "program" in fields else None,
    )


def _wheel(value: Value, root: Path) -> WheelPlan:
    fields = value.fields(["sources", "libraries"], ["scripts"])
    libraries = [item.fields(["label", "folder"]) for item in fields["libraries"].items()]
    sources = {file for item in fields["sources"].items() for file in _files(item, root)}
    return WheelPlan(
        sources=tuple(sorted(sources)),
        libraries=tuple(Library(_label(it["label"]), _path(it["folder"])) for it in libraries),
        scripts=tuple(map(_label, fields.items_of("scripts"))),
        distribution=read_distribution(root),
    )


def _verify(value: Value, root: Path) -> VerifyPlan:
    fields = value.fields(["known_answers", "threads", "timeout"], ["commands"])
    script = _path(fields["known_answers"])
    if not (root / script).is_file():
        raise _no_such_file(fields["known_answers"], root)
    timeout_seconds = _quantity(fields["timeout"], parse_duration)
    threads = {item.integer(1, _MOST_THREADS) for item in fields["threads"].items()}
    return VerifyPlan(
        known_answers=script,
        threads=tuple(sorted(threads)),
        timeout_seconds=timeout_seconds,
        commands=tuple(map(_command, fields.items_of("commands"))),
    )


def _quantity(value: Value, parse: Callable[[str], _Quantity]) -> _Quantity:
    try:
        return parse(value.text())
    except ValueError as error:
        raise value.error(str(error)) from None


def _command(value: Value) -> tuple[str, ...]:
    program, *arguments = value.items()
    return (_name(program), *(argument.text() for argument in arguments))


def _matching(value: Value, pattern: str, description: str) -> str:
    if not re.fullmatch(pattern, value.text(), re.ASCII):
        raise value.error(f"expected {description}, not '{value.text()}'.")
    return value.text()


def _name(value: Value) -> str:
    return _matching(value, r"\w[\w.+-]*", "a plain name, without spaces or slashes")


def _label(value: Value) -> str:
    return _matching(value, r"//[\w./+-]*:[\w./+-]+", "a Bazel label such as //folder:name")


def _path(value: Value) -> str:
    path = PurePosixPath(value.text().replace("\\", "/"))
    if not path.parts or path.is_absolute() or ".." in path.parts or path.parts[0].endswith(":"):
        raise value.error(f"expected a relative path that stays inside, not '{value.text()}'.")
    return str(path)


def _files(value: Value, root: Path) -> list[str]:
    pattern = _path(value)
    if any("**" in part and part != "**" for part in pattern.split("/")):
        raise value.error(f"in '{pattern}', ** must stand alone between slashes, as in a/**/*.py.")
    # Before Python 3.13, a final ** matches only folders.
    matches = root.glob(f"{pattern}/*" if pattern.endswith("**") else pattern)
    if files := [path.relative_to(root).as_posix() for path in matches if path.is_file()]:
        return files
    raise _no_such_file(value, root)


def _no_such_file(value: Value, root: Path) -> UsageError:
    """Suggests a spelling for the first part of the path that does not exist."""
    folder, hint = root, "Correct it, or remove it."
    for part in _path(value).split("/"):
        if re.search(r"[*?[]", part) or not folder.is_dir():
            break
        if not (folder / part).exists():
            hint = suggest(part, (path.name for path in folder.iterdir()))
            break
        folder /= part
    return value.error(f"no file matches '{value.text()}'. {hint}")
