"""Installs what a wheel depends on into the cache, where its bytecode stays compiled."""

import sysconfig
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from packaging import tags
from packaging.requirements import Requirement

from lce_build.cache import cache_folder, fill_once
from lce_build.console import step
from lce_build.files import fingerprint
from lce_build.process import Outcome
from lce_build.toolchains.pypi import pip
from lce_build.verify.report import Rejected


def install_into(folder: Path, *arguments: str | Path) -> Outcome:
    # Python compiles the few modules that are imported; pip would compile them all.
    return pip("install", "--no-compile", "--no-user", "--target", folder, *arguments)


def dependency_folder(
    requirements: Iterable[Requirement],
    markers: Mapping[str, str] | None = None,
    pip_options: Sequence[str] = (),
) -> Path:
    """For this Python, unless `markers` and `pip_options` describe another."""
    applicable = sorted(
        str(requirement).partition(";")[0]
        for requirement in requirements
        if not requirement.marker or requirement.marker.evaluate({"extra": "", **(markers or {})})
    )

    def install(folder: Path) -> None:
        if not applicable:
            return
        with step(f"Downloading {', '.join(applicable)} for verification"):
            outcome = install_into(folder, *pip_options, *applicable)
        if not outcome.succeeded:
            raise Rejected(f"cannot download its dependencies. Check the network.{outcome.tail}")

    python = pip_options or (next(iter(tags.sys_tags())), sysconfig.get_platform())
    return fill_once(cache_folder("dependencies") / fingerprint(applicable, *python), install)
