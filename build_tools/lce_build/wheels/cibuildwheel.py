"""The pinned cibuildwheel: what it can build, and how release.yaml's settings reach it."""

import configparser
import re
import shlex
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from lce_build.config.cibuildwheel_options import COMMANDS
from lce_build.config.plan import Plan
from lce_build.config.tool_lock import SHIPPED
from lce_build.config.wheel_builds import WheelBuild
from lce_build.config.wheel_settings import WheelSettings
from lce_build.platforms.table import Platform
from lce_build.system.environments import pinned_python
from lce_build.system.errors import UsageError

# Planning must not download it, so these facts are its own data's. A test compares them.
_PYPY_TARGETS = ("linux-x86_64", "linux-aarch64", "macos-x86_64", "macos-arm64", "windows-x86_64")
_IMAGES = {(2, 17): "manylinux2014", (2, 28): "manylinux_2_28", (2, 34): "manylinux_2_34"}
_ARMV7_IMAGES = {(2, 31): "manylinux_2_31", (2, 35): "manylinux_2_35"}


def interpreter() -> Path:
    """Returns the Python of the environment that holds cibuildwheel, and installs that once."""
    if sys.version_info < (3, 11):
        raise UsageError("cibuildwheel needs Python 3.11 or newer. Run lce-build with one.")
    return pinned_python(SHIPPED / "requirements" / "cibuildwheel.txt")


def command() -> list[str]:
    # Without -P, it would import the project's build.py in place of its own dependency.
    return [str(interpreter()), "-P", "-m", "cibuildwheel"]


def pinned_image(name: str, target: Platform) -> str:
    """Returns the address and digest of one of its container images, such as musllinux_1_2."""
    pattern = "**/cibuildwheel/resources/pinned_docker_images.cfg"
    images = configparser.ConfigParser(inline_comment_prefixes=["#"])
    images.read(next(interpreter().parents[1].glob(pattern)), encoding="utf-8")
    return images[target.machine][name]


def can_build(build: WheelBuild) -> bool:
    if build.python.is_pypy:
        return build.platform.name in _PYPY_TARGETS
    return build.python.name != "3.13t"


def manylinux_images(target: Platform) -> dict[tuple[int, int], str]:
    """Returns cibuildwheel's name for each image that it pins for `target`, by version of glibc."""
    return _ARMV7_IMAGES if target.cpu == "armv7" else _IMAGES


def refusal(plan: Plan, target: Platform) -> str:
    """Names the settings of release.yaml that cibuildwheel cannot honour for `target`, if any."""
    own = plan.wheels or WheelSettings()

    def problems() -> Iterator[str]:
        if own.libraries:
            yield "`wheels.libraries`"
        if own.test_timeout:
            yield "`wheels.test_timeout`"
        if own.glibc and _has_glibc(target) and own.glibc not in manylinux_images(target):
            yield "this `wheels.glibc`"
        variables = {"environment": own.environment, "test_environment": own.test_environment}
        for key, text in {**_commands(own), **variables}.items():
            if re.search("LCE_BUILD_(PREFIX|TRIPLE)", text or ""):
                yield f"the LCE_BUILD_ variables in `wheels.{key}`"
        if re.search(r"\{(project|package)\}", f"{own.environment} {own.test_environment}"):
            yield "a placeholder in the value of a variable"

    return f"it cannot honour {found}" if (found := " or ".join(problems())) else ""


def options(target: Platform) -> list[str]:
    return [f"--platform={target.system}", f"--archs={target.machine}", "--enable=pypy"]


def variables(own: WheelSettings, target: Platform, identifiers: Sequence[str]) -> dict[str, str]:
    """Returns the variables that select `identifiers`, and put release.yaml's settings first.

    cibuildwheel reads the project's [tool.cibuildwheel] for itself.
    """
    pairs = (own.config_settings or {}).items()
    settings = {
        "ENVIRONMENT": _double_quoted(own.environment or ""),
        "TEST_ENVIRONMENT": _double_quoted(own.test_environment or ""),
        "ENVIRONMENT_PASS": " ".join(own.environment_pass or ()),
        "CONFIG_SETTINGS": shlex.join(f"{key}={item}" for key, items in pairs for item in items),
        "TEST_REQUIRES": shlex.join(own.test_requires or ()),
        "TEST_EXTRAS": ",".join(own.test_extras or ()),
        "TEST_SOURCES": shlex.join(own.test_sources or ()),
    }
    if own.glibc and _has_glibc(target):
        for cpu in (target.machine.upper(), f"PYPY_{target.machine.upper()}"):
            settings[f"MANYLINUX_{cpu}_IMAGE"] = manylinux_images(target)[own.glibc]
    # The name with the system outranks the one without.
    found = {f"CIBW_{key}_{target.system.upper()}": text for key, text in settings.items() if text}
    for key, text in _commands(own).items():  # An empty one replaces the project's too.
        found[f"CIBW_{key.upper()}_{target.system.upper()}"] = text
    if own.test_skip:
        found["CIBW_TEST_SKIP"] = " ".join(own.test_skip)
    return {**found, "CIBW_BUILD": " ".join(identifiers), "CIBW_SKIP": ""}


def _commands(own: WheelSettings) -> dict[str, str]:
    keys = (key.replace("-", "_") for key in COMMANDS)
    return {key: text for key in keys if (text := getattr(own, key)) is not None}


def _double_quoted(assignments: str) -> str:
    """Quotes literal values anew. cibuildwheel misreads a word that is quoted in several parts."""
    escaped = (re.sub(r'[\\"$`]', r"\\\g<0>", word) for word in shlex.split(assignments))
    return " ".join(word.replace("=", '="', 1) + '"' for word in escaped)


def _has_glibc(target: Platform) -> bool:
    return target.system == "linux" and not target.is_musl
