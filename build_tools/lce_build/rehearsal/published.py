"""Judges what a rehearsal left on its servers, as a user would find it."""

import hashlib
import os
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from lce_build.builders import artifacts_of
from lce_build.config.plan import Plan
from lce_build.platforms.host import host_name
from lce_build.platforms.pythons import DEFAULT_PYTHONS, PYTHONS
from lce_build.platforms.table import PLATFORMS
from lce_build.platforms.wheel_names import covers
from lce_build.publish.manifest_file import CHECKSUMS, MANIFEST
from lce_build.publish.survey import refusal
from lce_build.rehearsal.github_payloads import Release
from lce_build.report.text import counted
from lce_build.system.environments import PIP_OPTIONS
from lce_build.system.errors import BuildError
from lce_build.system.files import write_atomically
from lce_build.system.process import capture
from lce_build.verify.artifact import verify_artifact
from lce_build.verify.machines import clean_variables

_NONE_INSTALLED = "The index has no wheel for this machine, so none was installed."


@dataclass(frozen=True)
class Published:
    releases: Sequence[Release]
    index_url: str
    index_folder: Path
    attested: Mapping[str, str]

    @property
    def packages(self) -> dict[str, bytes]:
        return {path.name: path.read_bytes() for path in self.index_folder.iterdir()}

    @property
    def summary(self) -> str:
        if not self.releases and not self.packages:
            return "Nothing was published."
        drafts = sum(release.draft for release in self.releases)
        return (
            f"GitHub's stand-in has {counted(len(self.releases) - drafts, 'release')} and "
            f"{counted(drafts, 'draft')}, and the index has {counted(len(self.packages), 'file')}."
        )

    def save(self, folder: Path) -> None:
        for release in self.releases:
            write_atomically(folder.with_suffix(".md"), (release.body or "").encode())
            for asset in release.assets:
                write_atomically(folder / asset.name, asset.content)

    def check_nothing(self) -> str:
        if self.releases or self.packages or self.attested:
            raise BuildError(f"a test release must publish and attest nothing. {self.summary}")
        return f"The test release succeeded. {self.summary}"

    def check(self, plan: Plan) -> str:
        """Raises BuildError unless there is exactly one release, and it is whole."""
        if [(release.tag_name, release.draft) for release in self.releases] != [(plan.tag, False)]:
            raise BuildError(
                f"no job failed, yet {plan.tag} is not the one release. {self.summary}"
            )
        files = {asset.name: asset.content for asset in self.releases[0].assets}
        if problems := list(self._problems(plan, files)):
            raise refusal(f"the release {plan.tag} is not whole:", problems)
        whole = f"{plan.tag} is published whole, with {counted(len(files), 'file')}."
        return (
            f"{whole} {self.summary}\n{self._download(plan) if plan.publish.index else ''}".strip()
        )

    def _problems(self, plan: Plan, files: Mapping[str, bytes]) -> Iterator[str]:
        built = [artifact.file for artifact in artifacts_of(plan) if artifact.file]
        hashes = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
        listed = parse_checksums(files.get(CHECKSUMS, b"").decode())
        wanted = {*built, *plan.publish.assets, MANIFEST, CHECKSUMS, *listed}
        yield from (f"{name} is missing." for name in sorted(wanted - files.keys()))
        for name in sorted(files.keys() - {CHECKSUMS}):
            if listed.get(name) != hashes[name]:
                yield f"{name} does not match {CHECKSUMS}."
            if self.attested and self.attested.get(name) != hashes[name]:
                yield f"{name} is not what provenance was asked for."
        wheels = [name for name in {*built, *files} if name.endswith(".whl")]
        for identifier in plan.publish.wheels_for:
            if not any(covers(name, identifier) for name in wheels if name in files):
                yield f"no wheel is for {identifier}."
        wheels = wheels if plan.publish.index else []
        packages = self.packages
        for name in sorted({*wheels, *packages}):
            if name not in packages or packages[name] != files.get(name):
                yield f"the index and the release do not have the same {name}."

    def _download(self, plan: Plan) -> str:
        """Verifies the wheel that pip would choose for a user of this machine."""
        host = PLATFORMS[host_name()]
        wheels = [name for name in self.packages if name.endswith(".whl")]
        for python in PYTHONS.values():
            identifiers = ("any", f"{python.abi}-{host.tag_family}")
            has_wheel = any(covers(wheel, name) for wheel in wheels for name in identifiers)
            if has_wheel and python in ((plan.wheels and plan.wheels.python) or DEFAULT_PYTHONS):
                break
        else:
            return _NONE_INSTALLED
        options = [f"--index-url={self.index_url}simple", "--only-binary=:all:", "--pre"]
        options += [f"--python-version={python.version}.99", f"--abi={python.abi}", "--no-deps"]
        with tempfile.TemporaryDirectory() as scratch:
            pip = [sys.executable, "-m", "pip", "download", *PIP_OPTIONS, f"--dest={scratch}"]
            outcome = capture(
                [*pip, *options, "--no-cache-dir", plan.project.name],
                env={**clean_variables(), "PIP_CONFIG_FILE": os.devnull},
            )
            if not outcome.succeeded:
                raise BuildError(f"pip finds no {plan.project.name} in the index:{outcome.tail}")
            report = verify_artifact(next(Path(scratch).iterdir()), plan)
        if not report.passed:
            raise BuildError(f"the index serves a faulty wheel:\n{report.as_text()}")
        return f"pip chose {report.file} from the index, and it passed verification."


def parse_checksums(text: str) -> dict[str, str]:
    """Reads each file's hash from lines as sha256sum prints them."""
    return {line[66:]: line[:64] for line in text.splitlines()}
