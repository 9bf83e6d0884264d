"""Reads a requirements file in which every package has one version and its hashes."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from lce_build.system.errors import UsageError

_HASH = re.compile(r"\s--hash[= ](sha(?:256|384|512):[0-9a-f]+)(?!\S)")
_REMEDY = "Pin it again, with `uv pip compile --universal --generate-hashes`."


@dataclass(frozen=True)
class Pin:
    name: str
    version: str
    hashes: tuple[str, ...]

    def __str__(self) -> str:
        """Formats the pin as a line of a requirements file."""
        return " ".join(
            [f"{self.name}=={self.version}", *(f"--hash={digest}" for digest in self.hashes)]
        )


@dataclass(frozen=True)
class Pins:
    """The pins of a requirements file that apply to one Python."""

    path: Path
    markers: Mapping[str, str]
    by_name: Mapping[str, Pin]

    def follow(
        self,
        requirements: Iterable[Requirement],
        owner: str,
        requirements_of: Callable[[Sequence[Pin]], Mapping[str, Sequence[Requirement]]],
        provided: Mapping[str, str] | None = None,
    ) -> None:
        """Fails unless the pins satisfy `owner`'s requirements, then their own, and so on.

        `requirements_of` is asked once about each pin that is needed, and answers by name.
        `provided` has the versions of packages that need no pin.
        """
        known: dict[str, Sequence[Requirement]] = {}
        seen: set[tuple[str, str]] = set()
        wanted = [(requirement, owner) for requirement in applicable(requirements, self.markers)]
        while wanted:
            found = {
                (self._satisfying(requirement, asker).name, extra)
                for requirement, asker in wanted
                if not is_provided(requirement, provided or {})
                for extra in ("", *requirement.extras)
            }
            if new := sorted({name for name, _ in found} - known.keys()):
                known.update(requirements_of([self.by_name[name] for name in new]))
            wanted = [
                (requirement, name)
                for name, extra in sorted(found - seen)
                for requirement in applicable(known[name], {**self.markers, "extra": extra})
            ]
            seen |= found

    def _satisfying(self, requirement: Requirement, asker: str) -> Pin:
        pin = self.by_name.get(canonicalize_name(requirement.name))
        if pin and requirement.specifier.contains(pin.version, prereleases=True):
            return pin
        found = f"{pin.name} {pin.version}" if pin else f"no {requirement.name} for this Python"
        raise UsageError(
            f"{asker} needs {requirement.name}{requirement.specifier}, but {self.path} pins "
            f"{found}. {_REMEDY}"
        )


def applicable(
    requirements: Iterable[Requirement], markers: Mapping[str, str]
) -> list[Requirement]:
    """Returns the requirements that apply to a Python whose `markers` override this one's."""
    environment = {"extra": "", **markers}
    return [need for need in requirements if not need.marker or need.marker.evaluate(environment)]


def is_provided(requirement: Requirement, versions: Mapping[str, str]) -> bool:
    version = versions.get(canonicalize_name(requirement.name))
    return version is not None and version in requirement.specifier


def read_pins(path: Path, markers: Mapping[str, str] | None = None) -> Pins:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8. Save it in that encoding.") from None
    pins: dict[str, Pin] = {}
    entry, start = "", 0
    for number, line in enumerate([*text.splitlines(), ""], 1):
        start = start if entry else number
        entry += re.sub(r"(^|\s)#.*", "", line).strip()
        if entry.endswith("\\"):
            entry = f"{entry[:-1]} "
        elif entry:
            requirement, pin = _parse(entry, f"{path}:{start}")
            if applicable([requirement], markers or {}) and pins.setdefault(pin.name, pin) != pin:
                raise UsageError(f"{path}:{start}: {pin.name} is pinned twice. {_REMEDY}")
            entry = ""
    return Pins(path, markers or {}, pins)


def _parse(entry: str, where: str) -> tuple[Requirement, Pin]:
    # The line is not quoted, as an index's address may hold a password.
    error = UsageError(f"{where}: expected NAME==VERSION and its --hash options. {_REMEDY}")
    try:
        requirement = Requirement(_HASH.sub("", entry).strip())
    except InvalidRequirement:
        raise error from None
    version = re.fullmatch(r"==([^=*,]+)", str(requirement.specifier))
    if not version or not (hashes := _HASH.findall(entry)):
        raise error
    return requirement, Pin(canonicalize_name(requirement.name), version[1], tuple(hashes))
