"""Finds release.yaml, and reads it into a plan. docs/release-yaml.md describes it for users."""

from pathlib import Path

from lce_build.config.artifact_sections import (
    read_bazel,
    read_library,
    read_program,
    read_wheel_builders,
)
from lce_build.config.lce_build_source import read_lce_build_source
from lce_build.config.migration import from_version_1
from lce_build.config.plan import (
    BazelPlan,
    BuildPlan,
    Compiler,
    Plan,
    Project,
    PublishPlan,
    VerifyPlan,
)
from lce_build.config.pyproject import named_project
from lce_build.config.release_sections import (
    read_project,
    read_publish,
    read_workflow,
    tag_pattern_in,
)
from lce_build.config.values import existing_file, parsed, pins_file, plain_name, target_named
from lce_build.config.wheel_settings import WHEEL_KEYS, parse_targets, read_wheel_settings
from lce_build.config.yaml_file import Fields, Value, read_yaml
from lce_build.platforms.table import BUILDABLE, Platform
from lce_build.system.errors import UsageError
from lce_build.system.units import MOST_JOBS, parse_duration, parse_size

_FILE_NAMES = ("release.yaml", "release.yml")
_MOST_THREADS = 256
_SECTIONS = (
    *("lce_build", "project", "targets", "wheels", "program", "library", "image", "cmake"),
    *("compiler", "build", "verify", "publish", "workflow"),
)


def release_file_in(folder: Path) -> Path | None:
    found = sorted(path for path in folder.glob("[rR]*") if path.name.lower() in _FILE_NAMES)
    if len(found) > 1:
        raise UsageError(f"both {found[0]} and {found[1].name} exist. Remove one.")
    return found[0] if found else None


def nearest_release_file(start: Path) -> Path | None:
    """Finds the release.yaml in `start`, or in the nearest folder above it that has one."""
    return next(filter(None, map(release_file_in, (start, *start.parents))), None)


def find_release_file(start: Path) -> Path:
    if found := nearest_release_file(start):
        return found
    raise UsageError(
        f"there is no release.yaml in {start} or above. Run `lce-build init` in a project, or "
        "pass --config."
    )


def read_document(path: Path) -> Value:
    """Reads a release.yaml of any released format as one of today's."""
    document = read_yaml(path)
    # First, since a later format will have keys that this one calls unknown.
    version = document.entries().get("version")
    if version and version.text() not in ("1", "2"):
        raise version.error(
            f"this lce-build reads formats 1 and 2, not '{version.text()}'. "
            "Correct it, or upgrade lce-build."
        )
    return from_version_1(document) if version and version.text() == "1" else document


def read_plan(path: Path, root: Path | None = None, dist: Path | None = None) -> Plan:
    """Reads the plan of the project in `root`, which is by default the file's folder."""
    root = root or path.absolute().parent.resolve()
    dist = dist or root / "dist"
    top = read_document(path).fields(["version"], _SECTIONS)
    wheels = (
        top["wheels"].fields([], [*WHEEL_KEYS, "builder", "bazel"]) if "wheels" in top else None
    )
    bazel = read_bazel(wheels.pop("bazel"), root) if wheels and "bazel" in wheels else None
    builder = wheels.pop("builder", None) if wheels else None
    if builder and bazel:
        raise builder.error("`wheels.bazel` has Bazel build these wheels. Remove one of the two.")
    targets = _targets(top.items_of("targets"), bazel)
    project = _project(top, root, dist, bazel)

    def name_for(section: str) -> Project:
        if project is None:
            raise top[section].error("a release needs a name and version. Add a `project` section.")
        return project

    program = library = image = None
    if "program" in top:
        program = read_program(top["program"], targets, lambda: name_for("program").version)
    if "library" in top:
        library = read_library(top["library"], root, name_for("library"))
    if "image" in top:
        if not program:
            raise top["image"].error("an image holds the program. Add a `program` section.")
        fields = top["image"].fields([], ["name"])
        image = plain_name(fields["name"]) if fields else name_for("image").name
    for name in (target.name for target in targets if target.name not in BUILDABLE):
        has_wheel = bazel and name not in bazel.platforms
        has_program = program and name in program.files
        if has_wheel or has_program or (library and name not in library.skip):
            raise top["targets"].error(
                f"{name} can have only the wheels that cibuildwheel builds. Remove it, or leave "
                "it out with `program.files` and `library.skip`."
            )
    cmake = top["cmake"].fields([], ["targets", "options"]) if "cmake" in top else Fields()
    options = cmake["options"].entries(keep_case=True) if "options" in cmake else {}
    return Plan(
        root=root,
        dist=dist,
        project_section=project,
        targets=targets,
        compiler=_compiler(top.get("compiler")),
        wheels=None if wheels is None else read_wheel_settings(wheels),
        wheel_builders=read_wheel_builders(builder) if builder else {},
        bazel=bazel,
        program=program,
        library=library,
        image=image,
        cmake_targets=tuple(map(plain_name, cmake.items_of("targets"))),
        cmake_options={name: value.text() for name, value in options.items()},
        verify_section=_verify(top["verify"], root) if "verify" in top else None,
        build=_build(top["build"]) if "build" in top else BuildPlan(),
        publish=(
            read_publish(top["publish"], root, name_for("publish"))
            if "publish" in top
            else PublishPlan()
        ),
        workflow=read_workflow(top.get("workflow"), targets),
        lce_build=read_lce_build_source(top["lce_build"]) if "lce_build" in top else None,
    )


def compiler_of(folder: Path) -> Compiler:
    """Returns the compiler that the folder's release.yaml chooses, if it has one."""
    file = release_file_in(folder)
    return _compiler(read_document(file).entries().get("compiler") if file else None)


def _compiler(value: Value | None) -> Compiler:
    if value is None:
        return Compiler.GCC
    try:
        return Compiler(value.text().lower())
    except ValueError:
        raise value.error(f"expected gcc or clang, not '{value.text()}'.") from None


def _targets(items: list[Value], bazel: BazelPlan | None) -> tuple[Platform, ...]:
    own = bazel.platforms if bazel else {}
    found = (
        [target_named(item.text(), item)] if item.text() in own else parsed(item, parse_targets)
        for item in items
    )
    return tuple(dict.fromkeys(target for targets in found for target in targets))


def _project(top: Fields, root: Path, dist: Path, bazel: BazelPlan | None) -> Project | None:
    if bazel and "project" in top:
        raise top["project"].error("a wheel's name and version are pyproject.toml's. Remove this.")
    if bazel:
        return bazel.distribution
    tag = tag_pattern_in(top.get("publish"))
    if "project" in top:
        return read_project(top["project"], root, dist, tag)
    return named_project(root, dist, tag)


def _build(value: Value) -> BuildPlan:
    fields = value.fields([], ["memory", "jobs"])
    return BuildPlan(
        memory=parsed(fields["memory"], parse_size) if "memory" in fields else None,
        jobs=fields["jobs"].integer(1, MOST_JOBS) if "jobs" in fields else None,
    )


def _verify(value: Value, root: Path) -> VerifyPlan:
    optional = ["commands", "requirements", "benchmark"]
    fields = value.fields(["known_answers", "threads", "timeout"], optional)
    script = existing_file(fields["known_answers"], root)
    timeout_seconds = parsed(fields["timeout"], parse_duration)
    threads = {item.integer(1, _MOST_THREADS) for item in fields["threads"].items()}
    return VerifyPlan(
        known_answers=script,
        threads=tuple(sorted(threads)),
        timeout_seconds=timeout_seconds,
        commands=tuple(map(_command, fields.items_of("commands"))),
        benchmark=existing_file(fields["benchmark"], root) if "benchmark" in fields else None,
        requirements=pins_file(fields["requirements"], root) if "requirements" in fields else None,
    )


def _command(value: Value) -> tuple[str, ...]:
    program, *arguments = value.items()
    return (plain_name(program), *(argument.text() for argument in arguments))
