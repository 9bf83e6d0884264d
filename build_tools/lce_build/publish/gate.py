"""Decides whether dist/ may be published. It asks nothing of the network."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

from lce_build.config.artifact import Kind
from lce_build.config.plan import Plan
from lce_build.publish.contents import contents_of, require_version
from lce_build.publish.history import commit_of_tag, is_shallow
from lce_build.publish.manifest_file import (
    CHECKSUMS,
    MANIFEST,
    Entry,
    Manifest,
    read_manifest,
)
from lce_build.publish.notes import write_notes
from lce_build.publish.survey import describe_failure, entry_of, refusal, survey
from lce_build.system.errors import BuildError
from lce_build.system.files import sha256_of
from lce_build.system.revision import Revision, revision_of
from lce_build.verify.records import failure_among, read_records

_HEADING = "nothing was sent, as this release is not ready:"
_REFRESH = "Run `lce-build manifest` again."


@dataclass(frozen=True)
class ReadyRelease:
    """A release that has passed the gate."""

    project: str
    tag: str
    commit: str
    is_prerelease: bool
    notes: str
    folder: Path
    files: tuple[Entry, ...]

    def check_records(self) -> None:
        """Fails if a verification has failed since the gate, as publishing can take an hour."""
        records = read_records(self.folder)
        for file in self.files:
            if failure := failure_among(records, file.sha256):
                raise BuildError(f"{file.name} {describe_failure(failure)}")

    def check_bytes(self, file: Entry, copy: Path | None = None) -> None:
        """Fails unless the file, or its `copy`, is still what passed the gate."""
        path = self.folder / file.name
        if sha256_of(copy or path) != file.sha256:
            raise BuildError(f"{path} changed while it was being published. Build it again.")


def pass_gate(plan: Plan) -> ReadyRelease:
    """Returns the release, or raises one error that lists everything that is wrong."""
    project = plan.project
    require_version(plan)
    manifest = read_manifest(plan.dist)
    head = revision_of(plan.root)
    if head is None:
        raise refusal(_HEADING, [f"{plan.root} is not a git checkout, or git is not installed."])
    files, problems = survey(plan, manifest.sdists)
    problems += _checkout_problems(plan, head)
    problems += _manifest_problems(plan, manifest, files, head)
    problems += _origin_problems(plan, files, head)
    problems = problems or list(_surplus_entries(manifest, files))
    if problems:
        raise refusal(_HEADING, problems)
    listings = [entry_of(plan.dist / name, Kind.LISTING) for name in (MANIFEST, CHECKSUMS)]
    return ReadyRelease(
        project=project.name,
        tag=plan.tag,
        commit=head.commit,
        is_prerelease=Version(project.version).is_prerelease,
        notes=write_notes(plan, files),
        folder=plan.dist,
        files=(*files, *listings),
    )


def _checkout_problems(plan: Plan, head: Revision) -> Iterator[str]:
    tag, version = plan.tag, plan.project.version
    if Version(version).local:
        yield f"{version} is the version of a test release, which is never published."
    elif (tagged := commit_of_tag(plan.root, tag)) is None:
        yield f"the version is {version}, and there is no tag {tag}. Make it, and push it."
    elif tagged != head.commit:
        yield f"{tag} is at {tagged[:10]}, and the checkout at {head.commit[:10]}. Check out {tag}."
    if head.modified:
        yield "the checkout has changes or untracked files. See `git status`, and ignore dist/."
    if is_shallow(plan.root):
        yield "the clone is shallow, so the notes would lack commits. Run `git fetch --unshallow`."


def _manifest_problems(
    plan: Plan, manifest: Manifest, files: Sequence[Entry], head: Revision
) -> Iterator[str]:
    described = f"{manifest.project} {manifest.project_version}"
    if described != (wanted := f"{plan.project.name} {plan.project.version}"):
        yield f"{MANIFEST} is of {described}, not {wanted}. Build the release again."
    if origin := _wrong_origin(manifest.revision, head):
        yield f"{MANIFEST} was made {origin}. Build the release again."
    if set(manifest.sdists) != set(plan.publish.sdists):
        yield f"{MANIFEST} has other sdists than release.yaml asks for. {_REFRESH}"
    listed = {file.name: file for file in manifest.files}
    for file in files:
        if file.name not in listed:
            yield f"{file.name} is not in {MANIFEST}. {_REFRESH}"
        elif file.sha256 != listed[file.name].sha256:
            yield f"{file.name} has changed since {MANIFEST} was made. Build the release again."
        elif not _agrees(listed[file.name], file):
            yield f"{file.name} has other records than {MANIFEST} says. {_REFRESH}"
    checksums = plan.dist / CHECKSUMS
    expected = manifest.checksums(sha256_of(plan.dist / MANIFEST))
    if not checksums.is_file() or checksums.read_bytes() != expected:
        yield f"{CHECKSUMS} is missing, or disagrees with {MANIFEST}. {_REFRESH}"


def _agrees(listed: Entry, file: Entry) -> bool:
    """Tells whether a manifest's entry matches the file. It may leave out the verification."""
    return listed in (file, Entry(file.name, listed.kind, file.sha256, file.size))


def _surplus_entries(manifest: Manifest, files: Sequence[Entry]) -> Iterator[str]:
    listed = Counter(file.name for file in manifest.files)
    for name in listed - Counter(file.name for file in files):
        yield f"{MANIFEST} lists {name}, which dist/ or release.yaml lacks. {_REFRESH}"


def _origin_problems(plan: Plan, files: Sequence[Entry], head: Revision) -> Iterator[str]:
    """Checks each file's commit. Other tools record none, so only our own files need one."""
    own = {file.name for file in contents_of(plan, {})[0] if file.is_built}
    for file in files:
        if (file.built_from or file.name in own) and (
            origin := _wrong_origin(file.built_from, head)
        ):
            yield f"{file.name} was built {origin}. Build it again."


def _wrong_origin(origin: Revision | None, head: Revision) -> str | None:
    if origin is None:
        return "from no known commit"
    if origin.commit != head.commit:
        return f"from commit {origin.commit[:10]}, not {head.commit[:10]}"
    return "from a checkout with uncommitted changes" if origin.modified else None
