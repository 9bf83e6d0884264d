"""The JSON objects of GitHub's REST API, with the fields that its schema requires."""

import hashlib
from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]

_TIME = "2026-01-01T00:00:00Z"
_USER_LINKS = """avatar events followers following gists html organizations received_events repos
    starred subscriptions"""
_REPOSITORY_LINKS = """archive assignees blobs branches clone collaborators comments commits compare
    contents contributors deployments downloads events forks git git_commits git_refs git_tags hooks
    html issue_comment issue_events issues keys labels languages merges milestones mirror
    notifications pulls releases ssh stargazers statuses subscribers subscription svn tags teams
    trees"""
_REPOSITORY_FLAGS = """archived fork has_downloads has_issues has_pages has_projects has_wiki
    private"""
_REPOSITORY_COUNTS = """forks_count network_count open_issues_count size stargazers_count
    subscribers_count watchers_count"""

_USER = {
    **{f"{name}_url": "" for name in _USER_LINKS.split()},
    "id": 1,
    "login": "acme",
    "type": "User",
    "url": "",
    "gravatar_id": "",
}


@dataclass
class Asset:
    id: int
    name: str
    content: bytes
    state: str = "uploaded"


@dataclass
class Release:
    id: int
    tag_name: str
    name: str | None = None
    body: str | None = None
    draft: bool = False
    prerelease: bool = False
    make_latest: str = "true"
    has_author: bool = True
    assets: list[Asset] = field(default_factory=list)

    def files(self) -> dict[str, bytes | None]:
        return {
            asset.name: asset.content if asset.state == "uploaded" else None
            for asset in self.assets
        }


def repository(url: str) -> Json:
    return {
        **{f"{name}_url": "" for name in _REPOSITORY_LINKS.split()},
        **dict.fromkeys(_REPOSITORY_FLAGS.split(), False),
        **dict.fromkeys(_REPOSITORY_COUNTS.split(), 0),
        **dict.fromkeys(["description", "homepage", "language"]),
        **dict.fromkeys(["created_at", "pushed_at", "updated_at"], _TIME),
        "id": 1,
        "name": "tool",
        "full_name": "acme/tool",
        "default_branch": "main",
        "owner": _USER,
        "url": url,
    }


def release(url: str, uploads: str, state: Release, with_digest: bool) -> Json:
    return {
        "id": state.id,
        "url": f"{url}/releases/{state.id}",
        "html_url": f"https://github.invalid/acme/tool/releases/{state.id}",
        "assets_url": f"{url}/releases/{state.id}/assets",
        "upload_url": f"{uploads}/releases/{state.id}/assets{{?name,label}}",
        "tarball_url": None,
        "zipball_url": None,
        "tag_name": state.tag_name,
        "target_commitish": "main",
        "name": state.name,
        "body": state.body,
        "draft": state.draft,
        "prerelease": state.prerelease,
        "created_at": _TIME,
        "published_at": None if state.draft else _TIME,
        "author": _USER if state.has_author else None,
        "assets": [asset(url, each, with_digest) for each in state.assets],
    }


def asset(url: str, state: Asset, with_digest: bool) -> Json:
    has_digest = with_digest and state.state == "uploaded"
    return {
        "id": state.id,
        "url": f"{url}/releases/assets/{state.id}",
        "browser_download_url": f"https://github.invalid/acme/tool/download/{state.name}",
        "name": state.name,
        "label": None,
        "state": state.state,
        "content_type": "application/octet-stream",
        "size": len(state.content),
        "digest": f"sha256:{hashlib.sha256(state.content).hexdigest()}" if has_digest else None,
        "download_count": 0,
        "created_at": _TIME,
        "updated_at": _TIME,
    }
