"""Plans the wheels that depend on the Python: one for each target and Python."""

import configparser
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from packaging.metadata import parse_email
from packaging.utils import parse_wheel_filename

from lce_build.config.cibuildwheel import settings_of
from lce_build.config.cibuildwheel_options import Options, matches
from lce_build.config.plan import Plan
from lce_build.config.toml_file import read_pyproject
from lce_build.config.wheel_settings import WheelSettings
from lce_build.platforms.host import host_name
from lce_build.platforms.pythons import DEFAULT_PYTHONS, Python
from lce_build.platforms.table import Platform
from lce_build.system.errors import UsageError


@dataclass(frozen=True)
class WheelBuild:
    platform: Platform
    python: Python
    settings: WheelSettings

    @classmethod
    def of(cls, plan: Plan, platform: Platform, python: Python) -> "WheelBuild":
        """Resolves one wheel's settings: release.yaml's, and then [tool.cibuildwheel]'s."""
        own = cls(platform, python, plan.wheels or WheelSettings())
        return cls(platform, python, own.settings.over(settings_of(own.options_in(plan.root))))

    def options_in(self, project: Path) -> Options:
        """Returns the options that cibuildwheel would build it with."""
        ignored = self.settings.ignore_cibuildwheel or ()
        return Options(project, self.identifier, self.platform.system, ignored)

    @property
    def identifier(self) -> str:
        return f"{self.python.abi}-{self.platform.tag_family}"

    @property
    def is_selected(self) -> bool:
        build, skip = self.settings.build or ["*"], self.settings.skip or ()
        return matches(self.identifier, build) and not matches(self.identifier, skip)

    @property
    def is_native(self) -> bool:
        return self.platform.name == host_name()

    @property
    def oldest_system(self) -> tuple[int, int]:
        """Returns the version of the C library, or of macOS, that the wheel will need."""
        has_glibc = self.platform.system == "linux" and not self.platform.is_musl
        return (has_glibc and self.settings.glibc) or self.platform.oldest

    @property
    def tags(self) -> list[str]:
        return self.platform.tags_from(self.oldest_system)

    def is_served_by(self, wheel: str) -> bool:
        """Tells whether an earlier wheel of its target, being abi3 or py3-none, serves it too."""
        return any(
            (tag.abi == "none" and tag.interpreter == "py3")
            or (tag.abi == "abi3" and not self.python.is_free_threaded)
            for tag in parse_wheel_filename(Path(wheel).name)[3]
        )


def planned_builds(plan: Plan) -> list[WheelBuild]:
    """Lists each target's builds from the oldest Python on, whether they are selected or not."""
    if plan.wheels is None or (plan.bazel and not plan.bazel.extensions) or not plan.targets:
        return []
    required = required_python(plan.root)
    wanted = sorted({*(plan.wheels.python or DEFAULT_PYTHONS)})
    if not (pythons := [python for python in wanted if python.meets(required)]):
        raise UsageError(f"the project requires Python {required}. Choose another with --python.")
    return [WheelBuild.of(plan, target, python) for target in plan.targets for python in pythons]


def required_python(project: Path) -> str:
    """Reads the Pythons that a project supports. If only setup.py says, its wheels will show it."""

    def statements() -> Iterator[object]:
        yield os.environ.get("CIBW_PROJECT_REQUIRES_PYTHON")
        yield read_pyproject(project).get("project", {}).get("requires-python")
        if (project / "PKG-INFO").is_file():
            yield parse_email((project / "PKG-INFO").read_bytes())[0].get("requires_python")
        setup = configparser.ConfigParser(interpolation=None)
        try:
            setup.read(project / "setup.cfg", encoding="utf-8-sig")
        except (configparser.Error, UnicodeDecodeError):
            return
        yield setup.get("options", "python_requires", fallback=None)

    return str(next(filter(None, statements()), ""))
