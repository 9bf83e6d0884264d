"""Reads which files a package index has, from the page that pip reads."""

import hashlib
from urllib.parse import unquote, urljoin, urlsplit

import requests
from pypi_simple import DistributionPackage, ProjectPage, UnsupportedRepoVersionError

from lce_build.publish import retries
from lce_build.publish.retries import TransientError, network_failure
from lce_build.system.errors import BuildError

_MOST_REDIRECTS = 5


class Listing:
    """A project's page on an index. Its requests are our own, to keep credentials private."""

    def __init__(self, page: str, credentials: tuple[str, str] | None) -> None:
        self._page, self._credentials = page, credentials

    def hashes(self, names: set[str]) -> dict[str, str]:
        """Returns the SHA-256 of each of `names` that the index has."""
        try:
            # By the link, since a web server's listing of a folder shortens a long name.
            files = {unquote(urlsplit(f.url).path.rpartition("/")[2]): f for f in self._files()}
            return {name: self._sha256(files[name]) for name in names & files.keys()}
        except UnsupportedRepoVersionError as error:
            raise BuildError(f"cannot read {self._page}: {error}. Upgrade pypi-simple.") from None
        except requests.RequestException as error:
            raise network_failure(error, f"read {self._page}") from None

    def _files(self) -> list[DistributionPackage]:
        url = self._page
        for _ in range(_MOST_REDIRECTS):
            with self._get(url, follow=False) as reply:
                if reply.status_code == 404:
                    return []
                if not reply.is_redirect:
                    return ProjectPage.from_html("", _checked(reply).text, url).packages
            url = urljoin(url, reply.headers["location"])
            if not self._is_own(url):
                return []  # A private index sends pip elsewhere for a project that it lacks.
        raise BuildError(f"{self._page} redirects without end. Correct `publish.index_listing`.")

    def _sha256(self, file: DistributionPackage) -> str:
        if listed := file.digests.get("sha256"):
            return listed.lower()
        digest = hashlib.sha256()
        with self._get(file.url, follow=True) as reply:
            for chunk in _checked(reply).iter_content(1 << 20):
                digest.update(chunk)
        return digest.hexdigest()

    def _get(self, url: str, *, follow: bool) -> requests.Response:
        """Requests `url`. It sends credentials only to the index itself, and only if that asks."""

        def get(credentials: tuple[str, str] | None) -> requests.Response:
            return requests.get(
                url,
                headers={"Accept": "text/html, */*;q=0.1", "Cache-Control": "max-age=0"},
                auth=credentials,
                allow_redirects=follow,
                stream=True,
                timeout=retries.TIMEOUTS,
            )

        reply = get(None)
        if reply.status_code in (401, 403) and self._credentials and self._is_own(url):
            reply.close()
            return get(self._credentials)
        return reply

    def _is_own(self, url: str) -> bool:
        return urlsplit(url)[:2] == urlsplit(self._page)[:2]


def _checked(reply: requests.Response) -> requests.Response:
    answer = f"the index answered {reply.status_code} for {reply.url}"
    if reply.status_code >= 500 or reply.status_code == 429:
        raise TransientError(answer)
    if not reply.ok:
        raise BuildError(
            f"{answer}. Check TWINE_USERNAME and TWINE_PASSWORD, and `publish.index_listing`."
        )
    return reply
