"""The Pythons that wheels are built for."""

from dataclasses import dataclass

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from lce_build.platforms.table import Platform


@dataclass(frozen=True, order=True)
class Python:
    is_free_threaded: bool
    minor: int
    is_pypy: bool = False

    @property
    def version(self) -> str:
        return f"3.{self.minor}"

    @property
    def name(self) -> str:
        """Returns the version as users type it, such as 3.14t or pypy3.11."""
        if self.is_pypy:
            return f"pypy{self.version}"
        return f"{self.version}t" if self.is_free_threaded else self.version

    @property
    def tag(self) -> str:
        return f"pp3{self.minor}" if self.is_pypy else f"cp3{self.minor}"

    @property
    def abi(self) -> str:
        return f"{self.tag}t" if self.is_free_threaded else self.tag

    def meets(self, requires_python: str) -> bool:
        """Tells whether some release of it satisfies a specifier, such as `>=3.10.4`."""
        try:
            specifier = SpecifierSet(requires_python)
        except InvalidSpecifier:
            return True  # The check of the metadata says so.
        return any(f"{self.version}.{micro}" in specifier for micro in (0, 99))

    def module_suffixes(self, platform: Platform) -> list[str]:
        """Lists the suffixes of an extension module on `platform`, this Python's own first."""
        if platform.system == "windows":
            return [f".{self.abi}-{platform.tag_family}.pyd", ".pyd"]
        # Before 3.11, Python did not tell musl from glibc.
        multiarch = platform.multiarch.replace("musl", "musl" if self.minor >= 11 else "gnu")
        return [f".cpython-{self.abi.removeprefix('cp')}-{multiarch}.so", ".abi3.so", ".so"]


_ALL = [Python(False, minor) for minor in range(10, 16)]
_ALL += [Python(True, minor) for minor in range(13, 16)]
PYTHONS = {python.name: python for python in _ALL}
DEFAULT_PYTHONS = tuple(one for one in _ALL if one.name != "3.13t")  # That was an experiment.
RUNNABLE_PYTHONS = {"3.8": Python(False, 8), "3.9": Python(False, 9), **PYTHONS}
PYPYS = (Python(False, 11, is_pypy=True), Python(False, 12, is_pypy=True))
RELEASABLE_PYTHONS = {one.name: one for one in (RUNNABLE_PYTHONS["3.9"], *_ALL, *PYPYS)}
"""The Pythons of a release. Only cibuildwheel builds for those that are not in PYTHONS."""


def python_within(requires_python: str) -> Python | None:
    """Chooses a Python for a package with no preference: first the one with the most wheels."""
    choices = (PYTHONS["3.12"], *PYTHONS.values(), *reversed(RUNNABLE_PYTHONS.values()))
    return next((python for python in choices if python.meets(requires_python)), None)
