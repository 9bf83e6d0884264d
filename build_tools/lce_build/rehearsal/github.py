"""Models one repository's releases, as GitHub's REST documentation describes them."""

import itertools
import json
import re
from collections.abc import Callable, Mapping, Sequence
from email.message import Message
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, urlsplit

from lce_build.rehearsal import github_payloads as payloads
from lce_build.rehearsal.github_payloads import Asset, Json, Release

TOKEN, READ_ONLY_TOKEN = "a-token-that-may-write", "a-token-that-may-read"
REPOSITORY = "acme/tool"


class Reply(NamedTuple):
    status: int
    body: object = None
    headers: tuple[tuple[str, object], ...] = ()


def failure(status: int, message: str, **headers: object) -> Reply:
    return Reply(status, {"message": message}, tuple(headers.items()))


NOT_FOUND = failure(404, "Not Found")


class GitHubModel:
    """A model of GitHub's API. It too allows several drafts of a tag, and edits once published."""

    def __init__(self, origin: str) -> None:
        self._origin = origin
        self.api_url = f"{origin}/api/v3"
        self._url = f"{self.api_url}/repos/{REPOSITORY}"
        self._uploads = f"{origin}/api/uploads/repos/{REPOSITORY}"
        self._ids = itertools.count(1)
        self.tags: dict[str, str] = {}
        self.releases: list[Release] = []
        self.gives_digests, self.page_size = True, 100
        self.lag = 0
        """How many listings leave out a release that was just made."""
        self._unlisted: dict[int, int] = {}

    def add_release(
        self, tag_name: str, files: Mapping[str, bytes | None] | None = None, **fields: Any
    ) -> Release:
        release = Release(next(self._ids), tag_name, **fields)
        self.releases.append(release)
        for name, content in (files or {}).items():
            self.add_asset(release, name, content)
        return release

    def add_asset(self, release: Release, name: str, content: bytes | None) -> Asset:
        """Adds an asset to a release. Content of None makes what a broken upload leaves."""
        state = "starter" if content is None else "uploaded"
        release.assets.append(Asset(next(self._ids), name, content or b"", state))
        return release.assets[-1]

    def handle(self, method: str, target: str, headers: Message, body: bytes | None) -> Reply:
        path, query = urlsplit(target).path, dict(parse_qsl(urlsplit(target).query))
        token = headers.get("Authorization", "").partition(" ")[2]
        if path.startswith("/storage/"):
            if token:
                return failure(400, "Only one auth mechanism allowed")
            return Reply(200, self._asset(path.rpartition("/")[2])[1].content)
        if token not in (TOKEN, READ_ONLY_TOKEN):
            return failure(401, f"Bad credentials {token}")
        if method != "GET" and token != TOKEN:
            return failure(403, "Resource not accessible by integration")
        if not (found := re.fullmatch(f"/api/(v3|uploads)/repos/{REPOSITORY}(.*)", path)):
            return NOT_FOUND
        try:
            match [found[1], method, *found[2].split("/")[1:]]:
                case "v3", "GET":
                    return Reply(200, payloads.repository(self._url))
                case "v3", "GET", "git", "ref", "tags", *name:
                    return self._reference("/".join(name))
                case "v3", "GET", "git", "tags", sha:
                    return self._annotated_tag(sha)
                case "v3", "GET", "releases":
                    return self._page(self._listed(token), self._release_json, path, query)
                case "v3", "POST", "releases":
                    release = self.add_release(**json.loads(body or b"{}"))
                    self._unlisted[release.id] = self.lag
                    return Reply(201, self._release_json(release))
                case "v3", "PATCH", "releases", number:
                    return self._edit(self._release(number), json.loads(body or b"{}"))
                case "v3", "DELETE", "releases", number:
                    self.releases.remove(self._release(number))
                    return Reply(204)
                case "v3", "GET", "releases", number, "assets":
                    return self._page(self._release(number).assets, self._asset_json, path, query)
                case "v3", "GET", "releases", "assets", number:
                    if headers["Accept"] != "application/octet-stream":
                        return Reply(200, self._asset_json(self._asset(number)[1]))
                    return Reply(302, None, (("Location", f"{self._origin}/storage/{number}"),))
                case "v3", "DELETE", "releases", "assets", number:
                    release, asset = self._asset(number)
                    release.assets.remove(asset)
                    return Reply(204)
                case "uploads", "POST", "releases", number, "assets":
                    return self._upload(self._release(number), query["name"], body)
        except LookupError:
            pass
        return NOT_FOUND

    def _reference(self, name: str) -> Reply:
        """Returns a tag's reference. It is annotated, and its hash is its commit's reversed."""
        target = {"type": "tag", "sha": self.tags[name][::-1], "url": ""}
        return Reply(200, {"ref": f"refs/tags/{name}", "url": "", "object": target})

    def _annotated_tag(self, sha: str) -> Reply:
        name = {commit[::-1]: name for name, commit in self.tags.items()}[sha]
        target = {"type": "commit", "sha": self.tags[name], "url": ""}
        fields = {"sha": sha, "tag": name, "url": "", "message": "", "tagger": {}}
        return Reply(200, {**fields, "object": target})

    def _listed(self, token: str) -> list[Release]:
        hidden = {number for number, listings in self._unlisted.items() if listings > 0}
        self._unlisted = {number: listings - 1 for number, listings in self._unlisted.items()}
        newest_first = (release for release in reversed(self.releases) if release.id not in hidden)
        return [release for release in newest_first if token == TOKEN or not release.draft]

    def _page(
        self, items: Sequence[Any], as_json: Callable[[Any], Json], path: str, query: dict[str, str]
    ) -> Reply:
        size, page = min(int(query.get("per_page", 30)), self.page_size), int(query.get("page", 1))
        link = f'<{self._origin}{path}?per_page={size}&page={page + 1}>; rel="next"'
        shown = [as_json(item) for item in items[(page - 1) * size : page * size]]
        return Reply(200, shown, (("Link", link),) if items[page * size :] else ())

    def _edit(self, release: Release, changes: Json) -> Reply:
        others = [other for other in self.releases if other is not release and not other.draft]
        if not changes.get("draft", True) and any(
            other.tag_name == release.tag_name for other in others
        ):
            return _already_exists("Release", "tag_name")
        vars(release).update(changes)
        return Reply(200, self._release_json(release))

    def _upload(self, release: Release, name: str, content: bytes | None) -> Reply:
        if name in release.files():
            return _already_exists("ReleaseAsset", "name")
        return Reply(201, self._asset_json(self.add_asset(release, name, content)))

    def _release(self, number: str) -> Release:
        return {release.id: release for release in self.releases}[int(number)]

    def _asset(self, number: str) -> tuple[Release, Asset]:
        pairs = ((release, asset) for release in self.releases for asset in release.assets)
        return {asset.id: (release, asset) for release, asset in pairs}[int(number)]

    def _release_json(self, release: Release) -> Json:
        return payloads.release(self._url, self._uploads, release, self.gives_digests)

    def _asset_json(self, asset: Asset) -> Json:
        return payloads.asset(self._url, asset, self.gives_digests)


def _already_exists(resource: str, field: str) -> Reply:
    errors = [{"resource": resource, "code": "already_exists", "field": field}]
    return Reply(422, {"message": "Validation Failed", "errors": errors})
