"""Uploads a release's wheels, and their sdist, to a package index through twine."""

import importlib.util
import os
import re
import shutil
import sys
import tempfile
import zipfile
from collections.abc import Sequence
from pathlib import Path

from packaging.utils import canonicalize_name

from lce_build.config.artifact import Kind
from lce_build.publish import attestations
from lce_build.publish.gate import ReadyRelease
from lce_build.publish.index_listing import Listing
from lce_build.publish.manifest_file import Entry
from lce_build.publish.retries import TransientError, retry
from lce_build.system.console import say, step
from lce_build.system.errors import BuildError, UsageError
from lce_build.system.process import Outcome, capture
from lce_build.wheels.project_page import has_relative_links

_UPLOAD_SECONDS = 3600  # twine itself would wait for ever.
_UNSPLIT_LINES = {"COLUMNS": "1000", "TERM": "xterm"}
_REFUSED_BY_PYPI = re.compile(r"[-.](linux_(?!armv[67]l\.)\w+)\.")
_STATUS = re.compile(r"^ERROR +(HTTPError: \d+)", re.MULTILINE)
_TRANSIENT = re.compile(r"HTTPError: (409|429|5\d\d)|ConnectionError|Timeout|ChunkedEncodingError")
_UNAUTHORIZED = re.compile(r"HTTPError: 40[13]|NonInteractive|TrustedPublishingFailure")
_TOO_OLD = re.compile(r"releases older than \d+ days")
_NO_PUBLISHER = re.compile(r"invalid-(pending-)?publisher|identities cannot create new projects")


def packages_of(ready: ReadyRelease) -> list[Entry]:
    """Lists the project's wheels and sdist, in the order in which to upload them.

    The sdist is last, so that pip never compiles it for want of a wheel that is on its way.
    """
    project = canonicalize_name(ready.project)
    wheels = [file for file in ready.files if file.name.endswith(".whl")]
    sdists = [file for file in ready.files if file.kind is Kind.SDIST]
    return [
        *(file for file in wheels if canonicalize_name(file.name.partition("-")[0]) == project),
        *(file for file in sdists if canonicalize_name(file.name.rpartition("-")[0]) == project),
    ]


class PackageIndex:
    def __init__(
        self, index: str, listing: str | None, ready: ReadyRelease, *, attest: bool = True
    ) -> None:
        """Prepares an upload to `index`, a name that twine knows or an address."""
        if not importlib.util.find_spec("twine"):
            raise UsageError("this needs twine. Install lce-build with its extra `publish`.")
        from twine import exceptions, repository, utils

        url = index if "://" in index else os.environ.get("TWINE_REPOSITORY_URL")
        try:
            settings = utils.get_repository_from_config(utils.DEFAULT_CONFIG_FILE, index, url)
        except (exceptions.TwineException, KeyError) as error:
            raise UsageError(f"twine cannot use the index '{index}': {error}") from None
        self._option = f"--repository-url={url}" if url else f"--repository={index}"
        self.url = str(settings["repository"])
        self._ready, self._packages = ready, packages_of(ready)
        is_warehouse = self.url.startswith((utils.DEFAULT_REPOSITORY, utils.TEST_REPOSITORY))
        if is_warehouse:
            check_tags_for_pypi([package.name for package in self._packages])
            _warn_of_dead_links(ready.folder / self._packages[0].name)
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
        # PyPI takes attestations only from a trusted publisher.
        is_trusted = is_warehouse and not password and attestations.has_workflow_identity()
        self._attests = attest and is_trusted and _can_attest()

    def check(self) -> None:
        """Fails if the index has other bytes under one of the names."""
        retry(self._missing)

    def upload(self) -> None:
        retry(self._upload, lambda: self._present)

    def _missing(self) -> list[Entry]:
        hashes = self._listing.hashes({package.name for package in self._packages})
        if taken := [
            file.name for file in self._packages if hashes.get(file.name) not in (None, file.sha256)
        ]:
            raise BuildError(
                f"{self.url} has other bytes under the name {', '.join(taken)}. A published "
                "file must never change, so release a new version."
            )
        self._present = len(hashes)
        return [package for package in self._packages if package.name not in hashes]

    def _upload(self) -> None:
        if not (missing := self._missing()):
            return
        twine = [sys.executable, "-m", "twine", "--no-color", "upload", self._option]
        # PyPI gives its reasons in the body of the reply, which only --verbose shows.
        twine += ["--non-interactive", "--disable-progress-bar", "--verbose"]
        with tempfile.TemporaryDirectory() as scratch:
            # Copies, so that a build cannot replace a file between its check and its turn.
            copies = [
                Path(shutil.copy(self._ready.folder / file.name, scratch)) for file in missing
            ]
            for package, copy in zip(missing, copies, strict=True):
                self._ready.check_bytes(package, copy)
            if self._attests:
                twine += [
                    "--attestations",
                    *(f"./{file.name}" for file in attestations.sign(copies)),
                ]
            self._ready.check_records()
            with step(f"Uploading to {self.url}: {', '.join(file.name for file in missing)}"):
                outcome = capture(
                    [*twine, *(f"./{file.name}" for file in missing)],
                    cwd=Path(scratch),
                    env={**os.environ, **_UNSPLIT_LINES},
                    timeout=_UPLOAD_SECONDS,
                )
        if not outcome.succeeded:
            raise _failure(outcome)


def check_tags_for_pypi(names: Sequence[str]) -> None:
    """Refuses the tags that PyPI would, since it would keep the files uploaded before them."""
    for name in names:
        if found := _REFUSED_BY_PYPI.search(name):
            raise UsageError(f"PyPI refuses the tag {found[1]} of {name}. Use a manylinux tag.")


def _warn_of_dead_links(first: Path) -> None:
    """Warns of the links in a wheel's description that would be broken on PyPI."""
    if first.suffix != ".whl":
        return
    with zipfile.ZipFile(first) as wheel:
        names = [
            name for name in wheel.namelist() if re.fullmatch(r"[^/]+\.dist-info/METADATA", name)
        ]
        if any(has_relative_links(wheel.read(name)) for name in names):
            say(
                f"warning: the description in {first.name} has relative links, which lead nowhere "
                "on PyPI. Make them absolute, or, for wheels that Bazel builds, set "
                "`publish.repository`. Then build the wheels again."
            )


def _can_attest() -> bool:
    if not (found := bool(importlib.util.find_spec(attestations.MODULE))):
        say("warning: the files get no attestations. The extra `publish` signs them.")
    return found


def _failure(outcome: Outcome) -> Exception:
    # Some indexes take the token as the user's name.
    output = re.sub(r"(?s)username: .*?password: <\w+>", "", f"{outcome.stdout}\n{outcome.stderr}")
    if outcome.exit_code is None:
        return TransientError("twine ran out of time")
    # The body of a reply may say anything.
    if found := _TRANSIENT.search(" ".join(_STATUS.findall(output)) or outcome.stderr):
        return TransientError(f"twine met {found[0]}")
    remedy = "Correct that, and run the same command again."
    if found := _TOO_OLD.search(output):
        remedy = f"PyPI adds no file to {found[0]}. Yank this version, and release a new one."
    elif _NO_PUBLISHER.search(output):
        remedy = (
            "Register this workflow and its environment as a trusted publisher. Before a project's "
            "first upload, that is a pending publisher, in your account's settings at the index, "
            "with the project's exact name."
        )
    elif _UNAUTHORIZED.search(output):
        remedy = (
            "Set TWINE_PASSWORD to a token that may upload this project, and TWINE_USERNAME if "
            "the index needs one. For trusted publishing instead, let the job write `id-token`, "
            "and register the workflow at the index."
        )
    # After a traceback, only its last line says anything.
    said = outcome.stderr.strip().splitlines()[-1] if "Traceback" in outcome.stderr else output
    return BuildError(f"twine failed:{Outcome(1, said).tail}\n{remedy}")
