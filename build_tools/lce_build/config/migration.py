"""Turns a release.yaml of format 1 into format 2. No other module knows of format 1.

Values keep their lines, so an error still points into the user's file.
"""

from lce_build.config.artifact import BACKEND
from lce_build.config.plan import BazelPlatform
from lce_build.config.values import parsed
from lce_build.config.wheel_settings import WHEEL_KEYS, parse_targets
from lce_build.config.yaml_file import Fields, Value
from lce_build.platforms.table import PLATFORMS

_UNCHANGED = ("lce_build", "project", "build", "verify", "publish")


def from_version_1(document: Value) -> Value:
    old = document.fields(
        ["version"], [*_UNCHANGED, "targets", "wheel", "wheels", "cmake", "workflow"]
    )
    targets = {
        name: value.fields(["bazel_platform", "wheel_platform"], ["program"])
        for name, value in (old["targets"].entries() if "targets" in old else {}).items()
    }
    wheels = old["wheels"].fields([], ["targets", *WHEEL_KEYS]) if "wheels" in old else Fields()
    listed = wheels.items_of("targets") if "wheel" not in old else []
    for_backend = [target.name for item in listed for target in parsed(item, parse_targets)]
    wheels.pop("targets", None)

    new: dict[str, object] = {"version": "2", **{key: old[key] for key in _UNCHANGED if key in old}}
    if names := [*dict.fromkeys([*targets, *for_backend])]:
        new["targets"] = (old.get("targets") or old["wheels"]).with_content(names)
    if "wheel" in old:
        new["wheels"] = {**wheels, "bazel": _bazel(old["wheel"], targets)}
    elif "wheels" in old:
        # A target that was listed for its program alone has no wheel.
        others = [PLATFORMS[name] for name in targets.keys() & PLATFORMS.keys() - {*for_backend}]
        skip = [*wheels.items_of("skip"), *sorted(f"*-{other.tag_family}" for other in others)]
        # Its releases were cross-compiled, and its workflow has no job for cibuildwheel.
        new["wheels"] = {**wheels, "builder": BACKEND, **({"skip": skip} if skip else {})}
    new |= _cmake(old.get("cmake"), targets)
    if "wheel" in old or "cmake" in old:
        new["compiler"] = "clang"  # Its flags and its `components` were written for zig.
    if "workflow" in old:
        new["workflow"] = _workflow(old["workflow"], "programs" if targets else "wheels")
    return document.with_content(new)


def _bazel(wheel: Value, targets: dict[str, Fields]) -> Value:
    if not targets:
        raise wheel.error("there are no `targets` to build it for. Add one.")
    own = {}
    for name, fields in targets.items():
        label, tags = fields["bazel_platform"], fields["wheel_platform"]
        stated = BazelPlatform(label.text(), tags.text())
        if name not in PLATFORMS or stated != BazelPlatform.of(PLATFORMS[name]):
            own[name] = {"label": label, "tags": tags}
    fields = wheel.fields(["sources", "libraries"], ["scripts", "components"])
    return wheel.with_content({**fields, **({"platforms": own} if own else {})})


def _cmake(cmake: Value | None, targets: dict[str, Fields]) -> dict[str, object]:
    fields = cmake.fields(["targets"], ["program"]) if cmake else {}
    sections: dict[str, object] = {"cmake": {"targets": fields["targets"]}} if fields else {}
    if files := {name: keys["program"] for name, keys in targets.items() if "program" in keys}:
        if "program" not in fields:
            first = next(iter(files.values()))
            raise first.error("say which CMake target this is, in `cmake.program`.")
        sections["program"] = {"cmake_target": fields["program"], "files": files}
    return sections


def _workflow(workflow: Value, kind: str) -> Value:
    fields = workflow.fields(["builder"], ["verifiers", "staged"])
    # Only the runners that it named verified, and only a project with `targets` had dev versions.
    new: dict[str, object] = {"verifiers": {}, **fields}
    new["dev_versions"] = "true" if kind == "programs" else "false"
    if staged := fields.get("staged"):
        new["staged"] = [
            chain.with_content({**chain.fields(["target", "runner", "time_limit"]), "only": kind})
            for chain in (staged.items() if staged.is_list else [staged])
        ]
    return workflow.with_content(new)
