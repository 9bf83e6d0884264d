"""Uploads a release's wheels, and their sdist, to a package index through twine."""

import os
import re
import sys
from collections.abc import Sequence

from packaging.utils import canonicalize_name

from lce_build.console import step
from lce_build.errors import BuildError, UsageError
from lce_build.files import sha256_of
from lce_build.process import Outcome, capture
from lce_build.publish.gate import ReadyRelease
from lce_build.publish.index_listing import Listing
from lce_build.publish.manifest_file import Entry, Kind
from lce_build.publish.retries import Setback, persist
from lce_build.publish.sdists import require_extra

_UPLOAD_SECONDS = 3600  # twine itself would wait for ever.
_REFUSED_BY_PYPI = re.compile(r"[-.](linux_(?!armv[67]l\.)\w+)\.")
_MAY_PASS = re.compile(r"HTTPError: (409|429|5\d\d)|ConnectionError|Timeout|ChunkedEncodingError")
_UNAUTHORIZED = re.compile(r"HTTPError: 40[13]|NonInteractive|TrustedPublishingFailure")


def packages_of(ready: ReadyRelease) -> list[Entry]:
    """The sdist is last, so that pip never compiles it for want of a wheel that is on its way."""
    project = canonicalize_name(ready.project)
    wheels = [file for file in ready.files if file.name.endswith(".whl")]
    sdists = [file for file in ready.files if file.kind is Kind.SDIST]
    return [
        *(it for it in wheels if canonicalize_name(it.name.partition("-")[0]) == project),
        *(it for it in sdists if canonicalize_name(it.name.rpartition("-")[0]) == project),
    ]


class PackageIndex:
    def __init__(self, index: str, listing: str | None, ready: ReadyRelease) -> None:
        """`index` is a name that twine knows, or an address to upload to."""
        require_extra("twine")
        from twine import exceptions, repository, utils

        url = index if "://" in index else os.environ.get("TWINE_REPOSITORY_URL")
        try:
            settings = utils.get_repository_from_config(utils.DEFAULT_CONFIG_FILE, index, url)
        except (exceptions.TwineException, KeyError) as error:
            raise UsageError(f"twine cannot use the index '{index}': {error}") from None
        self._option = f"--repository-url={url}" if url else f"--repository={index}"
        self.url = str(settings["repository"])
        self._ready, self._packages = ready, packages_of(ready)
        if self.url.startswith((utils.DEFAULT_REPOSITORY, utils.TEST_REPOSITORY)):
            check_tags_for_pypi([package.name for package in self._packages])
        # PyPI takes uploads at another host than the one that lists them.
        is_pypi = self.url.startswith(utils.DEFAULT_REPOSITORY)
        site = repository.WAREHOUSE_WEB if is_pypi else self.url
        listing = listing or f"{site.rstrip('/').removesuffix('/legacy')}/simple"
        user, password = (
            os.environ.get(f"TWINE_{key.upper()}") or settings.get(key)
            for key in ("username", "password")
        )
        page = f"{listing.rstrip('/')}/{canonicalize_name(ready.project)}/"
        self._listing = Listing(page, (user, password) if user and password else None)
        self._present = 0

    def check(self) -> None:
        """Fails if the index has other bytes under one of the names."""
        persist(self._missing)

    def upload(self) -> None:
        persist(self._upload, lambda: self._present)

    def _missing(self) -> list[Entry]:
        hashes = self._listing.hashes({package.name for package in self._packages})
        if taken := [
            it.name for it in self._packages if hashes.get(it.name) not in (None, it.sha256)
        ]:
            raise BuildError(
                f"{self.url} has other bytes under the name {', '.join(taken)}. A published "
                "file must never change, so release a new version."
            )
        self._present = len(hashes)
        return [package for package in self._packages if package.name not in hashes]

    def _upload(self) -> None:
        paths = {self._ready.folder / it.name: it.sha256 for it in self._missing()}
        if not paths:
            return
        for path, sha256 in paths.items():
            if sha256_of(path) != sha256:
                raise BuildError(f"{path} changed while it was being published. Build it again.")
        names = [f"./{path.name}" for path in paths]
        twine = [sys.executable, "-m", "twine", "--no-color", "upload", self._option]
        with step(f"Uploading to {self.url}: {', '.join(it.name for it in paths)}"):
            outcome = capture(
                [*twine, "--non-interactive", "--disable-progress-bar", *names],
                cwd=self._ready.folder,
                env={**os.environ, "COLUMNS": "1000"},  # So that no message is split.
                timeout=_UPLOAD_SECONDS,
            )
        if not outcome.succeeded:
            raise _failure(outcome)


def check_tags_for_pypi(names: Sequence[str]) -> None:
    """PyPI would take the files before such a wheel, and keep them."""
    for name in names:
        if found := _REFUSED_BY_PYPI.search(name):
            raise UsageError(f"PyPI refuses the tag {found[1]} of {name}. Use a manylinux tag.")


def _failure(outcome: Outcome) -> Exception:
    output = f"{outcome.stdout}\n{outcome.stderr}"
    if outcome.exit_code is None:
        return Setback("twine ran out of time")
    if found := _MAY_PASS.search(output):
        return Setback(f"twine met {found[0]}")
    remedy = "Correct that, and run the same command again."
    if _UNAUTHORIZED.search(output):
        remedy = (
            "Set TWINE_PASSWORD to a token that may upload this project, and TWINE_USERNAME if "
            "the index needs one. For trusted publishing instead, let the job write `id-token`, "
            "and register the workflow at the index."
        )
    # After a traceback, only its last line says anything.
    said = outcome.stderr.strip().splitlines()[-1] if "Traceback" in outcome.stderr else output
    return BuildError(f"twine failed:{Outcome(1, said).tail}\n{remedy}")
