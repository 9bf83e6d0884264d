"""Runs this machine's pip for another Python, and keeps a wheel's dependencies in the cache."""

import json
import sys
import tempfile
import zipfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from installer.sources import WheelFile
from packaging.metadata import Metadata, parse_email
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from lce_build.config.pins import Pin, Pins, applicable, is_provided, read_pins
from lce_build.platforms.pythons import Python
from lce_build.platforms.table import Platform
from lce_build.system.cache import cache_folder, fill_once
from lce_build.system.console import step
from lce_build.system.disks import raise_if_disk_error
from lce_build.system.environments import PIP_OPTIONS
from lce_build.system.errors import UsageError
from lce_build.system.files import fingerprint
from lce_build.system.process import capture
from lce_build.toolchains.pip_settings import PipSettings, without_credentials
from lce_build.verify.report import Rejected
from lce_build.verify.tags import installable_tags

# With --platform, pip would still choose dependencies by this machine's markers.
_PIP_AS_TARGET = """
import json, sys
from pip._vendor.packaging import markers
own = {**markers.default_environment(), **json.loads(sys.argv.pop(1))}
markers.default_environment = own.copy
from pip._internal.cli.main import main
sys.exit(main())
"""


class Unresolvable(Rejected):
    """pip could not find or install a wheel."""


@dataclass(frozen=True)
class Pip:
    """Chooses and installs wheels as the pip of `python` on `platform` would."""

    python: Python
    platform: Platform
    glibc: tuple[int, int]
    settings: PipSettings = field(default_factory=PipSettings)

    @property
    def markers(self) -> dict[str, str]:
        version = self.python.version
        versions = {"python_version": version, "python_full_version": f"{version}.99"}
        return {**self.platform.markers, **versions}

    def requirements(
        self, metadata: Metadata, more: Iterable[str] = (), extras: Iterable[str] = ()
    ) -> list[Requirement]:
        """The requirements of a package and its `extras`, and `more`, that apply to this Python."""
        declared = [*(metadata.requires_dist or []), *map(Requirement, more)]
        name, wanted = canonicalize_name(metadata.name), {"", *extras}
        while True:  # An extra may ask for the package itself, with other extras.
            needed = [
                requirement
                for extra in wanted
                for requirement in applicable(declared, {**self.markers, "extra": extra})
            ]
            own = [each for each in needed if canonicalize_name(each.name) == name]
            if wanted >= (found := {extra for each in own for extra in each.extras}):
                return [each for each in needed if each not in own]
            wanted |= found

    def install(self, folder: Path, *arguments: str | Path, problem: str = "") -> None:
        # Python compiles the few modules that are imported; pip would compile them all.
        self._run(problem, "install", "--no-compile", "--no-user", f"--target={folder}", *arguments)

    def cached(
        self, requirements: Iterable[Requirement], pins: Path | None, provided: Mapping[str, str]
    ) -> Path:
        """A folder of the cache that holds `requirements`, and keeps their compiled bytecode.

        `pins` is a file that fixes each version and hash. `provided` has the versions of the
        packages that come with the Python.
        """
        needed = (each for each in requirements if not is_provided(each, provided))
        names = sorted({str(requirement).partition(";")[0] for requirement in needed})
        pinned = read_pins(pins, self.markers) if pins else None

        def install(folder: Path) -> None:
            if not names:
                return
            with (
                step(f"Downloading {', '.join(names)} for verification"),
                tempfile.TemporaryDirectory() as scratch,
            ):
                if pinned:
                    wheels = self._download(names, pinned, provided, Path(scratch))
                    self.install(folder, "--no-index", "--no-deps", *wheels)
                else:
                    problem = "cannot download its dependencies. Check the network. "
                    self.install(folder, "--", *names, problem=problem)

        lines = [sorted(map(str, pinned.by_name.values())), provided] if pinned else []
        lines += [*self.settings.sources, *self.settings.constraints]
        key = fingerprint(names, self.python.abi, self.platform.name, self.glibc, *lines)
        return fill_once(cache_folder("dependencies") / key, install)

    def _download(
        self, names: Sequence[str], pins: Pins, provided: Mapping[str, str], folder: Path
    ) -> list[Path]:
        """Downloads only the pins that are needed. Others would hide an undeclared dependency."""
        problem = (
            f"cannot download its dependencies as {pins.path} pins them. Check the network, and "
            "that each pin has the hash of a wheel for this Python. "
        )

        def fetch(wanted: Sequence[Pin]) -> dict[str, list[Requirement]]:
            listing = folder / "requirements.txt"
            listing.write_text("".join(f"{pin}\n" for pin in wanted), encoding="utf-8")
            options = ["--require-hashes", "--no-deps", f"--dest={folder}"]
            self._run(problem, "download", *options, "-r", listing)
            return {
                canonicalize_name(wheel.name.partition("-")[0]): _requirements_of(wheel)
                for wheel in folder.glob("*.whl")
            }

        try:
            pins.follow(map(Requirement, names), "the wheel", fetch, provided)
        except UsageError as error:
            raise Rejected(str(error)) from None
        return sorted(folder.glob("*.whl"))

    def _run(self, problem: str, command: str, *arguments: str | Path) -> None:
        options = [*PIP_OPTIONS, "--only-binary=:all:", "--implementation=cp"]
        options += [f"--platform={tag}" for tag in installable_tags(self.platform, self.glibc)]
        options += [f"--python-version={self.python.version}.99", f"--abi={self.python.abi}"]
        program = [sys.executable, "-c", _PIP_AS_TARGET, json.dumps(self.markers)]
        words, variables = [*program, command, *options, *arguments], self.settings.environment()
        outcome = capture(words, cwd=cache_folder("tools"), env=variables, tied=True)
        if not outcome.succeeded:
            raise_if_disk_error(outcome.stderr)
            raise Unresolvable(without_credentials(f"{problem}pip {outcome.ending}:{outcome.tail}"))


def _requirements_of(wheel: Path) -> list[Requirement]:
    """Reads only Requires-Dist, since a dependency may have flaws in its other metadata."""
    with zipfile.ZipFile(wheel) as archive:
        fields, _ = parse_email(WheelFile(archive).read_dist_info("METADATA"))
    return [Requirement(text) for text in fields.get("requires_dist", [])]
