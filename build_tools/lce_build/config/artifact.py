"""The things that a release is made of."""

from dataclasses import dataclass
from enum import Enum

from lce_build.platforms.pythons import Python
from lce_build.platforms.table import Platform


class Kind(str, Enum):
    """The kinds of file in a release. Builders make the first five, in this order."""

    WHEEL = "wheel"
    PROGRAM = "program"
    LIBRARY = "library"
    IMAGE = "image"
    SDIST = "sdist"
    ASSET = "asset"
    LICENSES = "licenses"
    LISTING = "listing"
    """The manifest and the checksums, which are released but do not list themselves."""


KINDS = {
    "wheels": Kind.WHEEL,
    "programs": Kind.PROGRAM,
    "libraries": Kind.LIBRARY,
    "images": Kind.IMAGE,
    "sdists": Kind.SDIST,
}
"""By the names that `--only` takes."""


BACKEND, CIBUILDWHEEL = WHEEL_BUILDERS = ("backend", "cibuildwheel")
"""The builders that `wheels.builder` chooses between."""


@dataclass(frozen=True)
class Artifact:
    """One thing to build, verify and deliver."""

    kind: Kind
    builder: str
    """The name of its module in lce_build.builders."""
    identifier: str
    """What tells it from the others, such as cp312-win_amd64. It can name a file."""
    file: str = ""
    """Its name in dist/. It is empty if only the project's backend can tell."""
    targets: tuple[Platform, ...] = ()
    """Most have one. An image has several, and an sdist none."""
    python: Python | None = None
    folder: str = ""
    """The folder of the project that an sdist is made of."""

    @property
    def target(self) -> Platform:
        return self.targets[0]

    @property
    def builder_name(self) -> str:
        """Returns its builder as users and records name it, such as cibuildwheel."""
        return self.builder.rpartition(".")[2]
