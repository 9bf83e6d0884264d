"""Rewrites a wheel's metadata for its page on an index, where relative links lead nowhere."""

import os
import posixpath
import re
from collections.abc import Callable
from urllib.parse import quote, unquote

from markdown_it import MarkdownIt
from markdown_it.common.utils import unescapeAll
from markdown_it.token import Token
from packaging.metadata import parse_email

from lce_build.config.addresses import parse_repository
from lce_build.config.plan import Plan
from lce_build.system.errors import UsageError

# What follows `](`, `[label]:`, `href="` or `src="`.
_DESTINATION = re.compile(
    r"""\][(:]\s*(?:<([^>\n]+)>|((?:[^\s<>()]|\([^\s()]*\))+))|\b(?:href|src)=["']([^"']+)"""
)
_RELATIVE = re.compile(r"(?![a-zA-Z][\w+.-]*:|//)[^?#]+")


def repository_page(plan: Plan) -> str | None:
    """Returns the address of the repository that the release goes to, if that is known yet."""
    if not (repository := plan.publish.repository or os.getenv("GITHUB_REPOSITORY")):
        return None
    api_url = (plan.publish.api_url or "").rstrip("/")
    enterprise = api_url.endswith("/api/v3") and api_url.removesuffix("/api/v3")
    site = enterprise or os.getenv("GITHUB_SERVER_URL") or "https://github.com"
    try:
        return f"{site.rstrip('/')}/{parse_repository(repository.strip())}"
    except ValueError as error:
        raise UsageError(f"GITHUB_REPOSITORY: {error}") from None


def with_links(metadata: bytes, readme: str, repository: str, tag: str) -> bytes:
    """Points relative links at the tag, and adds project URLs unless there are some."""

    def absolute(destination: str, is_image: bool) -> str:
        relative = re.split("[?#]", destination)[0]
        rest, folder = destination.removeprefix(relative), posixpath.dirname(readme)
        path = posixpath.normpath(posixpath.join("/", folder, unquote(relative)))
        return f"{repository}/{'raw' if is_image else 'blob'}/{quote(tag)}{quote(path)}{rest}"

    fields = parse_email(metadata)[0]
    headers, _, description = metadata.decode().partition("\n\n")
    lines = [headers.rstrip("\n")]
    if "project_urls" not in fields:
        pages = {"Source": "", "Issues": "/issues", "Release notes": f"/releases/tag/{quote(tag)}"}
        lines += [f"Project-URL: {label}, {repository}{path}" for label, path in pages.items()]
    if _is_markdown(metadata):
        description = _rewrite_relative_links(description, absolute)
    return "\n".join([*lines, "", description]).encode()


def has_relative_links(metadata: bytes) -> bool:
    text = parse_email(metadata)[0].get("description", "")
    return _is_markdown(metadata) and bool(_relative_links(MarkdownIt().parse(text)))


def _is_markdown(metadata: bytes) -> bool:
    return parse_email(metadata)[0].get("description_content_type", "").startswith("text/markdown")


def _relative_links(blocks: list[Token]) -> dict[str, bool]:
    """Maps the destination of each relative link to whether it is an image."""
    found: list[tuple[str, object]] = []
    for token in [*blocks, *(child for block in blocks for child in block.children or [])]:
        found += token.attrs.items()
        if token.type.startswith("html"):
            found += re.findall(r"""\b(href|src)=["']([^"']+)""", token.content)
    links = {unquote(str(value)): name == "src" for name, value in found if name in ("href", "src")}
    return {link: is_image for link, is_image in links.items() if _RELATIVE.match(link)}


def _rewrite_relative_links(text: str, rewrite: Callable[[str, bool], str]) -> str:
    """Rewrites each relative link in Markdown text, except in code.

    The parser only finds the links, since it cannot write Markdown back.
    """
    blocks = MarkdownIt().parse(text)
    links = _relative_links(blocks)
    code = {
        n
        for block in blocks
        if block.type in ("fence", "code_block")
        for n in range(*block.map or [0])
    }

    def replace(found: re.Match[str]) -> str:
        written = found[found.lastindex or 0]
        destination = unescapeAll(written)
        if unquote(destination) not in links or text.count("\n", 0, found.start()) in code:
            return found[0]
        before, _, after = found[0].rpartition(written)
        return before + rewrite(destination, links[unquote(destination)]) + after

    return _DESTINATION.sub(replace, text)
