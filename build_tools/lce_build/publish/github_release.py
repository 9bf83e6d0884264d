"""Takes a GitHub release from whatever state it is in to complete, and only then to published.

Nothing is kept between runs. Every try starts by asking GitHub what it has, so a retry and a rerun
are the same thing.
"""

from dataclasses import dataclass

from github3.repos.release import Asset, Release

from lce_build.publish.gate import ReadyRelease
from lce_build.publish.github_client import GitHubClient
from lce_build.publish.manifest_file import Entry
from lce_build.publish.notes import MARK, with_notes
from lce_build.publish.retries import TransientError, pause, retry
from lce_build.system.console import say, step
from lce_build.system.errors import BuildError

# GitHub's list of releases can lag behind a write.
_WAITS_FOR_A_NEW_DRAFT = (2, 8, 20)


@dataclass(frozen=True)
class _Difference:
    missing: list[Entry]
    """Files with no intact copy in the release."""
    damaged: list[Asset]
    """Half uploaded, or with other content than the file of that name."""
    foreign: list[Asset]


class GitHubRelease:
    def __init__(self, client: GitHubClient, ready: ReadyRelease) -> None:
        self._client, self._ready = client, ready
        self._may_have_made_draft = self._made_draft = False
        self._intact_files = 0

    def fill(self) -> None:
        """Uploads whatever the draft lacks. The public sees none of it."""
        retry(self._fill, lambda: self._intact_files)

    def publish(self) -> str:
        """Completes and publishes the release, and returns the URL of its page."""
        return retry(self._publish, lambda: self._intact_files)

    def _publish(self) -> str:
        release = self._fill()  # Which now only looks, unless someone has meddled.
        if not release.draft:
            return str(release.html_url)
        self._ready.check_records()
        notes = with_notes(release.body, self._ready.notes)
        return self._client.publish(release, notes, self._ready.is_prerelease)

    def _fill(self) -> Release:
        ready = self._ready
        if (commit := self._client.commit_of_tag(ready.tag)) != ready.commit:
            raise BuildError(
                f"{ready.tag} is at {commit[:10]} in {self._client.name}, but this release was "
                f"built from {ready.commit[:10]}. Fetch the tag, and build from it."
            )
        release = self._find() or self._create()
        difference = self._compare(release)
        if not release.draft:
            self._refuse_if_different(release, difference)
            return release
        if difference.foreign:
            names = ", ".join(asset.name for asset in difference.foreign)
            raise BuildError(
                f"the draft {release.html_url} holds files that are not of this release: {names}. "
                "Delete them there, or list them in `publish.assets`."
            )
        for asset in difference.damaged:
            say(f"Deleting the draft's {asset.name}, which is incomplete or out of date")
            self._client.delete(asset)
        for file in difference.missing:
            self._upload(release, file)
        return release

    def _find(self) -> Release | None:
        releases = self._client.releases(self._ready.tag)
        for wait in _WAITS_FOR_A_NEW_DRAFT:
            if not releases and self._may_have_made_draft:
                pause(wait)
                releases = self._client.releases(self._ready.tag)
        if published := [release for release in releases if not release.draft]:
            return published[0]
        # Two runs at once can each make a draft. One that holds nothing is no loss.
        worth_keeping = [draft for draft in releases if not _is_blank(draft)] or releases[:1]
        if len(worth_keeping) > 1:
            pages = " and ".join(draft.html_url for draft in worth_keeping)
            raise BuildError(f"{self._ready.tag} has several drafts: {pages}. Keep only one.")
        for draft in releases:
            if draft is not worth_keeping[0]:
                self._client.delete(draft)
        return worth_keeping[0] if worth_keeping else None

    def _create(self) -> Release:
        if self._made_draft:
            raise TransientError("GitHub does not list the draft that this run made")
        say(f"Creating a draft of {self._ready.tag} in {self._client.name}")
        self._may_have_made_draft = True
        draft = self._client.create_draft(self._ready.tag, self._ready.notes)
        self._made_draft = True
        return draft

    def _compare(self, release: Release) -> _Difference:
        missing = {file.name: file for file in self._ready.files}
        damaged, foreign = [], []
        for asset in self._client.assets(release):
            if asset.name in missing and self._is_intact(asset, missing[asset.name]):
                del missing[asset.name]
            elif asset.name in missing or asset.state != "uploaded":
                damaged.append(asset)
            else:
                foreign.append(asset)
        self._intact_files = len(self._ready.files) - len(missing)
        return _Difference(list(missing.values()), damaged, foreign)

    def _is_intact(self, asset: Asset, file: Entry) -> bool:
        looks_right = (asset.name, asset.state, asset.size) == (file.name, "uploaded", file.size)
        return looks_right and self._client.sha256_of(asset) == file.sha256

    def _upload(self, draft: Release, file: Entry) -> None:
        self._ready.check_records()
        self._ready.check_bytes(file)
        with step(f"Uploading {file.name} ({file.size:,} bytes)") as progress:
            progress.detail = "sending"
            asset = self._client.upload(draft, self._ready.folder / file.name)
            is_intact = self._is_intact(asset, file)
        if not is_intact:
            self._ready.check_bytes(file)
            raise TransientError(f"GitHub's copy of {file.name} differs from the file")
        self._intact_files += 1

    def _refuse_if_different(self, release: Release, difference: _Difference) -> None:
        if difference.missing:
            names = ", ".join(file.name for file in difference.missing)
            raise BuildError(
                f"{release.html_url} is published already, and lacks these files or has other "
                f"bytes for them: {names}. It was left as it is. Release a new version."
            )


def _is_blank(draft: Release) -> bool:
    return not draft.original_assets and (draft.body or "").startswith(MARK)
