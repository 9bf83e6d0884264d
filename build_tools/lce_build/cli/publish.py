"""`lce-build publish`."""

import argparse
import os
import re
from collections.abc import Callable
from dataclasses import replace

from lce_build.cli.plan import add_config_argument, plan_of
from lce_build.config.addresses import parse_index, parse_repository, parse_url
from lce_build.config.plan import PublishPlan
from lce_build.publish.gate import ReadyRelease, pass_gate
from lce_build.publish.github_client import GitHubClient
from lce_build.publish.github_errors import PERMISSION
from lce_build.publish.github_release import GitHubRelease
from lce_build.publish.package_index import PackageIndex, packages_of
from lce_build.system.console import show
from lce_build.system.errors import UsageError

_NO_REPOSITORY = "Pass --repository OWNER/NAME, or set `publish.repository`."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "The GitHub token is read from GITHUB_TOKEN, or else GH_TOKEN."
    add_config_argument(parser)
    parser.add_argument(
        "--dry-run",
        action="store_true",
        help="run the checks offline, and show what would be published",
    )
    parser.add_argument(
        "--repository",
        metavar="OWNER/NAME",
        help="GitHub repository; default: from release.yaml, or GITHUB_REPOSITORY",
    )
    parser.add_argument(
        "--api-url",
        metavar="URL",
        help="API of a GitHub Enterprise Server; default: from release.yaml, or GITHUB_API_URL",
    )
    index = parser.add_mutually_exclusive_group()
    index.add_argument(
        "--index",
        metavar="NAME|URL",
        help="pypi, testpypi, a section of ~/.pypirc or an upload URL; default: from release.yaml",
    )
    index.add_argument("--no-index", action="store_true", help="publish only on GitHub")
    parser.add_argument(
        "--no-attestations",
        action="store_true",
        help="with trusted publishing, do not sign the files for PyPI",
    )


def run(arguments: argparse.Namespace) -> None:
    plan = plan_of(arguments)
    where = _destinations(arguments, plan.publish)
    ready = pass_gate(plan)
    if where.index and not packages_of(ready):
        raise UsageError(
            f"the release has no wheel or sdist of {ready.project} for the index. Remove "
            "`publish.index`, or pass --no-index."
        )
    index = None
    if where.index:
        attest = not arguments.no_attestations
        index = PackageIndex(where.index, where.index_listing, ready, attest=attest)
    if arguments.dry_run:
        show(_describe(ready, where, index))
        return
    if not where.repository:
        raise UsageError(f"there is no repository to publish in. {_NO_REPOSITORY}")
    release = GitHubRelease(GitHubClient(where.repository, where.api_url, _token()), ready)
    # What cannot be taken back comes last, and the release appears only once the rest is done.
    if index:
        index.check()
    release.fill()
    if index:
        index.upload()
    show(f"{ready.tag} is published: {release.publish()}")


def _destinations(arguments: argparse.Namespace, planned: PublishPlan) -> PublishPlan:
    """Resolves where to publish: from a flag, or else release.yaml, or else the environment."""

    def choose(key: str, parse: Callable[[str], str], variable: str = "") -> str | None:
        flag = getattr(arguments, key)
        text = flag if flag is not None else getattr(planned, key) or os.getenv(variable) or None
        try:
            return None if text is None else parse(text.strip())
        except ValueError as error:
            source = variable if flag is None else f"--{key.replace('_', '-')}"
            raise UsageError(f"{source}: {error}") from None

    index = None if arguments.no_index else choose("index", parse_index)
    return replace(
        planned,
        repository=choose("repository", parse_repository, "GITHUB_REPOSITORY"),
        api_url=choose("api_url", parse_url, "GITHUB_API_URL"),
        index=index,
        index_listing=planned.index_listing if planned.index in (None, index) else None,
    )


def _token() -> str:
    token = (os.getenv("GITHUB_TOKEN") or os.getenv("GH_TOKEN") or "").strip()
    if not token:
        raise UsageError(f"there is no token. Put one in GITHUB_TOKEN. {PERMISSION}")
    if not re.fullmatch(r"[!-~]+", token):
        raise UsageError("the token holds a space or an unusual character. Copy it again.")
    return token


def _describe(ready: ReadyRelease, where: PublishPlan, index: PackageIndex | None) -> str:
    kind = "pre-release" if ready.is_prerelease else "release"
    place = where.repository or f"a repository that is not set yet. {_NO_REPOSITORY}"
    lines = [f"Would publish the {kind} {ready.tag} of commit {ready.commit[:10]} in {place}"]
    lines += [f"  through {where.api_url}"] if where.api_url else []
    lines += [f"  {file.size:>13,}  {file.name}" for file in ready.files]
    if index:
        lines.append(f"Would upload to {index.url}")
        lines += [f"  {file.size:>13,}  {file.name}" for file in packages_of(ready)]
    return "\n".join([*lines, "Files that are there already would be skipped.", "", ready.notes])
