"""Makes a release's requests to GitHub, and works around github3.py's faults."""

# mypy: allow-untyped-calls

import hashlib
import mimetypes
from contextlib import AbstractContextManager
from functools import cached_property
from pathlib import Path
from typing import Any

from github3 import GitHub
from github3.exceptions import NotFoundError, error_for
from github3.repos.release import Asset, Release
from github3.session import GitHubSession
from github3.structs import GitHubIterator

from lce_build.publish import retries
from lce_build.publish.github_errors import asking_to
from lce_build.publish.retries import TransientError, pause
from lce_build.system.errors import BuildError

_SECONDS_BETWEEN_WRITES = 1  # As GitHub asks, to stay clear of its secondary rate limits.


class GitHubClient:
    """A client for GitHub's releases. It tries once, and raises TransientError or BuildError."""

    def __init__(self, repository: str, api_url: str | None, token: str) -> None:
        self.name = repository
        self._token = token
        # Its own timeouts, of 4 and 10 seconds, are too short for uploads.
        self._session: Any = GitHubSession(*retries.TIMEOUTS)
        if api_url:
            self._session.base_url = api_url.rstrip("/")
        self._downloaded: dict[int, str] = {}

    def commit_of_tag(self, tag: str) -> str:
        repository = self._repository
        with self._asking_to(f"look up the tag {tag}"):
            try:
                target = repository.ref(f"tags/{tag}").object
            except NotFoundError:
                raise BuildError(f"{self.name} has no tag {tag}. Push it there.") from None
            while target.type == "tag":  # It is annotated.
                target = repository.tag(target.sha).object
            return str(target.sha)

    def releases(self, tag: str) -> list[Release]:
        """Lists a tag's releases, oldest first. GitHub's own lookup by tag misses drafts."""
        url = f"{self._repository.url}/releases"
        with self._asking_to("list the releases"):
            # Not Repository.releases(), which fails if any old release has no author.
            every: Any = GitHubIterator(-1, url, dict, self._session)
            found = {fields["id"]: fields for fields in every if fields["tag_name"] == tag}
            return [Release(found[number], self._session) for number in sorted(found)]

    def assets(self, release: Any) -> list[Asset]:
        with self._asking_to("list the assets", may_vanish=True):
            return list(release.assets())

    def sha256_of(self, asset: Any) -> str:
        algorithm, _, digest = (asset.as_dict().get("digest") or "").partition(":")
        if algorithm == "sha256":
            return str(digest).lower()
        if asset.id not in self._downloaded:
            sink = _HashingSink()
            with self._asking_to(f"download {asset.name}", may_vanish=True):
                if asset.download(sink) is None:
                    raise TransientError(f"GitHub did not serve {asset.name}")
            self._downloaded[asset.id] = sink.digest.hexdigest()
        return self._downloaded[asset.id]

    def create_draft(self, tag: str, notes: str) -> Release:
        # No commit is named, as the tag exists. Naming one can demand the `workflows` permission.
        with self._writing("create a draft release"):
            draft: Release = self._repository.create_release(tag, name=tag, body=notes, draft=True)
        return draft

    def upload(self, release: Any, path: Path) -> Asset:
        media_type, compression = mimetypes.guess_type(path.name)
        media_type = media_type if media_type and not compression else "application/octet-stream"
        with self._writing(f"upload {path.name}", may_vanish=True), path.open("rb") as file:
            asset: Asset = release.upload_asset(media_type, path.name, file)
        return asset

    def delete(self, item: Any) -> None:
        """Deletes a draft or an asset, unless it is gone already."""
        with self._writing(f"delete {item.name}"):
            item.delete()

    def publish(self, draft: Release, notes: str, is_prerelease: bool) -> str:
        """Publishes a draft, and returns the URL of its page."""
        changes = {
            "tag_name": draft.tag_name,
            "body": notes,
            "prerelease": is_prerelease,
            "draft": False,
            # By version, so a fix to an old series is not "latest". Release.edit() lacks this.
            "make_latest": "false" if is_prerelease else "legacy",
        }
        with self._writing("publish the draft"):
            reply = self._session.patch(draft.url, json=changes)
            if reply.status_code != 200:
                raise error_for(reply)
            return str(reply.json()["html_url"])

    @cached_property
    def _repository(self) -> Any:
        with self._asking_to(f"find {self.name}"):
            return GitHub(session=self._session).repository(*self.name.split("/"))

    def _asking_to(self, action: str, *, may_vanish: bool = False) -> AbstractContextManager[None]:
        # Every time, since a download that fails leaves the session without its token.
        self._session.token_auth(self._token)
        return asking_to(action, self._token, may_vanish=may_vanish)

    def _writing(self, action: str, *, may_vanish: bool = False) -> AbstractContextManager[None]:
        pause(_SECONDS_BETWEEN_WRITES)
        return self._asking_to(action, may_vanish=may_vanish)


class _HashingSink:
    name = "sink"  # Asset.download() returns this if it succeeds.

    def __init__(self) -> None:
        self.digest = hashlib.sha256()

    def write(self, chunk: bytes) -> None:
        self.digest.update(chunk)
